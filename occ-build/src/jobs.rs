//! Runs jobs in parallel, within the limit that cargo's job server sets.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock, mpsc};
use std::thread;

use jobserver::Client;

/// Cargo's job server, or else one with a token for each further core.
static SERVER: LazyLock<Option<Client>> = LazyLock::new(|| {
    // SAFETY: cargo opens the descriptors that its variable names for the whole life of a build script. `from_env`
    // checks that they are pipes, and works on duplicates.
    let inherited = unsafe { Client::from_env() };
    inherited.or_else(|| Client::new(thread::available_parallelism().ok()?.get() - 1).ok())
});

/// The result of `job` for each item, in order.
pub(crate) fn map<T: Sync, R: Send + Sync>(items: &[T], job: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let results: Vec<_> = items.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let work = || {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { break };
            results[index].get_or_init(|| job(item));
        }
    };

    thread::scope(|scope| {
        // This thread works on the token that the process came with, so that no job waits for one that never comes.
        let (sender, tokens) = mpsc::channel();
        let helper = SERVER.clone().and_then(|server| {
            let forward = move |token| drop(sender.send(token));
            server.into_helper_thread(forward).ok()
        });
        if let Some(helper) = &helper {
            (1..items.len()).for_each(|_| helper.request_token());
        }
        scope.spawn(move || {
            for token in tokens.into_iter().flatten() {
                scope.spawn(move || {
                    work();
                    drop(token);
                });
            }
        });
        work();
    });
    let results = results.into_iter().map(OnceLock::into_inner);
    results.map(|it| it.expect("every job has run")).collect()
}
