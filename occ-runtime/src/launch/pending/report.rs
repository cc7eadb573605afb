//! What became of the calls of a run.

use std::fmt;

/// Why a call was in no graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Why {
    NotHeld(&'static str),
    OtherPool(&'static str),
    OtherStream,
    LoadsAddress,
    UsesTensorMap,
    UsesRuntime,
    UnknownCode,
    AddressAsNumber,
    CudarcModule,
    Captured,
    Debugged,
    #[cfg_attr(not(feature = "tune"), allow(dead_code))]
    Measured,
    DefaultStream,
    NotCapturable,
    New,
    Alone,
    Full,
    Refused,
    AfterFailure,
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotHeld(name) => {
                return write!(f, "`{name}` is neither held nor pooled; give it to `run`, or take it from a `Pool`");
            }
            Self::OtherPool(name) => return write!(f, "`{name}` is of a pool on another stream; give it to `run`"),
            Self::OtherStream => "it is on another stream than the run",
            Self::LoadsAddress => "it may reach memory through a texture or an address that it loads; declare that memory with `#[reaches]`",
            Self::UsesTensorMap => "it uses a tensor map; pass a `TensorMap`, or declare the memory with `#[reaches]`",
            Self::UsesRuntime => "it calls `printf` or `malloc`",
            Self::UnknownCode => "occ cannot tell what its code touches; declare that memory with `#[reaches]`",
            Self::AddressAsNumber => "a value may be an address; pass a buffer, or declare the memory with `#[reaches]`",
            Self::CudarcModule => "cudarc loaded its module; load it with `Module::load`",
            Self::Captured => "the stream is being captured",
            Self::Debugged => "it is checked, or `OCC_DEBUG` makes the host wait for it",
            Self::Measured => "`tune` measured it, this one time",
            Self::DefaultStream => "the default stream cannot be captured; use a stream of your own",
            Self::NotCapturable => "its work cannot be captured, as when it waits or allocates",
            Self::New => "its sequence of calls is new, and gets a graph when it comes again",
            Self::Alone => "no other call was pending with it",
            Self::Full => "the `Graph` keeps as many calls as it may",
            Self::Refused => "the driver could not build the graph",
            Self::AfterFailure => "an earlier call of the run failed",
        })
    }
}

/// How many calls of a [`Graph`](crate::Graph)'s last run were in graphs, and why each other one was not.
///
/// ```text
/// 238 of 240 calls were in 4 graphs
///   2 x `gather`: it may reach memory through a texture or an address that it loads; declare that memory with `#[reaches]`
/// ```
///
/// The wording may change.
#[derive(Clone, Debug, Default)]
pub struct GraphReport {
    in_graphs: usize,
    graphs: usize,
    /// A binding, a reason and a count, in the order that they came.
    direct: Vec<(&'static str, Why, usize)>,
    /// How often other work needed the pending calls to be launched.
    interruptions: usize,
    /// The library calls that were captured anew.
    captures: usize,
}

impl GraphReport {
    /// How many calls the run made. That counts bindings, [`library_call`](crate::library_call), and a pool's copies and fills.
    pub fn calls(&self) -> usize {
        self.in_graphs + self.direct.iter().map(|&(.., count)| count).sum::<usize>()
    }

    /// How many of those calls were launched as part of a graph.
    pub fn in_graphs(&self) -> usize {
        self.in_graphs
    }

    pub(super) fn clear(&mut self) {
        self.direct.clear();
        (
            self.in_graphs,
            self.graphs,
            self.interruptions,
            self.captures,
        ) = (0, 0, 0, 0);
    }

    pub(super) fn add_graph(&mut self, calls: usize) {
        self.in_graphs += calls;
        self.graphs += 1;
    }

    pub(super) fn add_direct(&mut self, name: &'static str, why: Why) {
        match self
            .direct
            .iter_mut()
            .find(|known| (known.1, known.0) == (why, name))
        {
            Some((.., count)) => *count += 1,
            None => self.direct.push((name, why, 1)),
        }
    }

    pub(super) fn add_capture(&mut self) {
        self.captures += 1;
    }

    pub(super) fn add_interruption(&mut self) {
        self.interruptions += 1;
    }
}

impl fmt::Display for GraphReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = |count| if count == 1 { "" } else { "s" };
        let (calls, graphs) = (self.calls(), self.graphs);
        write!(
            f,
            "{} of {calls} call{} were in {graphs} graph{}",
            self.in_graphs,
            plural(calls),
            plural(graphs)
        )?;
        for (name, why, count) in &self.direct {
            write!(f, "\n  {count} x `{name}`: {why}")?;
        }
        if self.captures > 0 {
            let count = self.captures;
            write!(
                f,
                "\n  {count} x a library's work was captured, because its key or an address was new"
            )?;
        }
        if self.interruptions > 0 {
            write!(
                f,
                "\n  {} x other work launched the pending calls early, such as a copy or a library's use of a buffer; \
                 `Pool::copy` and `library_call` keep those in the graph",
                self.interruptions
            )?;
        }
        Ok(())
    }
}
