//! The names that a function declares, in nested scopes.
//!
//! This is a chained hash table whose newest entry hides older ones, so leaving a scope only pops
//! entries. Every operand is looked up, and `HashMap` is many times slower when unoptimised.

/// No name lies deeper in its chain, which keeps a look-up quick whatever the input.
const MAX_CHAIN: usize = 512;
const NONE: usize = usize::MAX;

pub(super) struct Scopes<'a, T> {
    /// The newest entry of each chain. Its length is a power of two.
    heads: Vec<usize>,
    entries: Vec<Link<'a, T>>,
    /// How many entries there were when each open scope began.
    open: Vec<usize>,
}

struct Link<'a, T> {
    name: &'a [u8],
    /// The `n` of `name<n>`.
    count: Option<usize>,
    value: T,
    chain: usize,
    older: usize,
}

impl<'a, T: Copy> Scopes<'a, T> {
    pub fn new(text_len: usize) -> Self {
        Self {
            heads: vec![NONE; (text_len / 32).max(64).next_power_of_two()],
            entries: Vec::new(),
            open: Vec::new(),
        }
    }

    pub fn enter(&mut self) {
        self.open.push(self.entries.len());
    }

    pub fn leave(&mut self) {
        let kept = self.open.pop().unwrap_or(self.entries.len());
        for entry in self.entries.drain(kept..).rev() {
            self.heads[entry.chain] = entry.older;
        }
    }

    pub fn declare(&mut self, name: &'a [u8], count: Option<usize>, value: T) {
        let chain = self.chain(name);
        let older = std::mem::replace(&mut self.heads[chain], self.entries.len());
        self.entries.push(Link {
            name,
            count,
            value,
            chain,
            older,
        });
    }

    /// The innermost declaration of `name`, and the name's number within a `name<n>`.
    pub fn find(&self, name: &[u8]) -> Option<(T, usize)> {
        let entries = &self.entries[..];
        let mut at = self.heads[self.chain(name)];
        let mut steps = 0;
        while at != NONE && steps < MAX_CHAIN {
            let entry = &entries[at];
            match (number_after(entry.name, name), entry.count) {
                (Some(NONE), None) => return Some((entry.value, 0)),
                (Some(number), Some(count)) if number < count => {
                    return Some((entry.value, number));
                }
                _ => (at, steps) = (entry.older, steps + 1),
            }
        }
        None
    }

    /// Hashes a name without its last digits, so that `%r7` lands in the chain of `%r<9>`.
    fn chain(&self, name: &[u8]) -> usize {
        let (mut at, mut hash) = (name.len(), 0_usize);
        while at > 0 && name[at - 1].is_ascii_digit() {
            at -= 1;
        }
        while at > 0 {
            at -= 1;
            hash = (hash * 31 + name[at] as usize) & 0xff_ffff;
        }
        hash & (self.heads.len() - 1)
    }
}

/// The number that follows `prefix` in `name`, or `NONE` if the two are equal.
fn number_after(prefix: &[u8], name: &[u8]) -> Option<usize> {
    let (shared, len) = (prefix.len(), name.len());
    if len < shared || len - shared > 9 {
        return None;
    }
    let (mut at, mut number) = (0, 0);
    while at < len {
        match name[at] {
            byte if at < shared && byte == prefix[at] => {}
            byte @ b'0'..=b'9' if at >= shared => number = number * 10 + (byte - b'0') as usize,
            _ => return None,
        }
        at += 1;
    }
    Some(if len == shared { NONE } else { number })
}
