//! What a checked or guarded launch found.

use std::fmt;

/// A fault that a checked or `bounded` launch found. Of the accesses that a checked launch skipped, it is the first of the
/// first thread that made one.
///
/// ```text
/// `blur` wrote element 1000 of `out`, which has 1000 (block 3, thread 232, blur.cu:14); the write was dropped
/// ```
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stray {
    /// The binding's name, followed by the entry's where they differ.
    pub kernel: String,
    /// What was wrong.
    pub kind: StrayKind,
    /// Whether it was a store or an atomic.
    pub writes: bool,
    /// The parameter, or the kernel's variable, that the access belongs to. `None` if occ cannot tell.
    pub parameter: Option<String>,
    /// The first element that it should not have touched, which is negative before the start.
    ///
    /// A buffer counts in the binding's elements, and a variable in the values that the instruction moves.
    /// Without a `parameter`, this is the address.
    pub element: i64,
    /// How many elements the parameter or variable has.
    pub len: usize,
    /// `blockIdx`.
    pub block: [u32; 3],
    /// `threadIdx`.
    pub thread: [u32; 3],
    /// The source file and line, if the PTX was compiled with `-lineinfo`.
    pub line: Option<(String, u32)>,
    /// The other thread, if the fault takes two.
    pub other: Option<Rival>,
    /// The width of the access.
    pub(crate) bytes: u32,
    /// The width of the values that it moves, and that of an element.
    pub(crate) sizes: (usize, usize),
}

/// What was wrong with a [`Stray`] access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StrayKind {
    /// It reached outside its buffer or variable.
    OutOfBounds,
    /// Its address is no multiple of its width.
    Misaligned,
    /// It went through a null pointer, such as a buffer that is `None`.
    Null,
    /// It wrote to a `&[T]`.
    ReadOnly,
    /// Another thread touched the same element, one of the two wrote it, and nothing orders them.
    Race,
    /// Only some threads of a block reached a barrier. It concerns no element.
    DivergentBarrier,
    /// The mask of a shuffle, a vote or a `__syncwarp` does not fit the lanes that take part. It concerns no element.
    WrongMask,
    /// It read memory that nothing had written.
    Uninitialized,
    /// The kernel left an element of an `#[out]` buffer unwritten. It concerns no thread and no line.
    Unwritten,
    /// It stored a NaN into a buffer of floats.
    NaN,
}

/// The other side of a [`Stray`] that takes two threads: the second access of a race, a thread at another barrier, or
/// the lane that a shuffle reads.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rival {
    /// Whether it was a store or an atomic.
    pub writes: bool,
    /// `blockIdx`.
    pub block: [u32; 3],
    /// `threadIdx`.
    pub thread: [u32; 3],
    /// The source file and line, if the PTX was compiled with `-lineinfo`.
    pub line: Option<(String, u32)>,
}

// A failing test prints its error with `Debug`, so that starts with the message too.
impl fmt::Debug for Stray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stray")
            .field("message", &self.to_string())
            .field("kernel", &self.kernel)
            .field("kind", &self.kind)
            .field("writes", &self.writes)
            .field("parameter", &self.parameter)
            .field("element", &self.element)
            .field("len", &self.len)
            .field("block", &self.block)
            .field("thread", &self.thread)
            .field("line", &self.line)
            .field("other", &self.other)
            .finish_non_exhaustive()
    }
}

impl fmt::Display for Stray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (target, place) = (self.target(), self.place());
        write!(f, "`{}` ", self.kernel)?;
        match self.kind {
            StrayKind::OutOfBounds
            | StrayKind::Misaligned
            | StrayKind::Null
            | StrayKind::ReadOnly => self.skipped(f),
            StrayKind::Race => self.race(f),
            StrayKind::DivergentBarrier => self.divergent_barrier(f),
            StrayKind::WrongMask => self.wrong_mask(f),
            StrayKind::Uninitialized if self.writes => write!(
                f,
                "updated {target} with an atomic before anything had written it ({place})"
            ),
            StrayKind::Uninitialized => {
                write!(f, "read {target} before anything had written it ({place})")
            }
            StrayKind::Unwritten => write!(
                f,
                "did not write {target}, which is `#[out]` and has {}",
                self.len
            ),
            StrayKind::NaN => write!(f, "wrote a NaN to {target} ({place})"),
        }
    }
}

impl Stray {
    fn target(&self) -> String {
        match &self.parameter {
            Some(name) => format!("element {} of `{name}`", self.element),
            None => format!("address {:#x}", self.element),
        }
    }

    fn place(&self) -> String {
        let place = format!("block {}, thread {}", index(self.block), index(self.thread));
        match &self.line {
            Some((file, line)) => format!("{place}, {file}:{line}"),
            None => place,
        }
    }

    fn skipped(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { len, bytes, .. } = self;
        write!(f, "{} {}", verb(self.writes), self.target())?;
        match (self.kind, &self.parameter) {
            (StrayKind::Misaligned, _) => {
                write!(f, " with an access of {bytes} bytes, which is misaligned")?
            }
            (StrayKind::Null, Some(_)) => f.write_str(", which is null")?,
            (StrayKind::Null, None) => f.write_str(" through a null pointer")?,
            (StrayKind::ReadOnly, _) => f.write_str(", which is read-only")?,
            (_, Some(_)) => write!(f, ", which has {len}")?,
            (_, None) => {
                f.write_str(", which is in none of the buffers and variables that it may use")?
            }
        }
        let outcome = match self.writes {
            true => "the write was dropped",
            false => "the read gave zero",
        };
        write!(f, " ({}); {outcome}", self.place())?;
        match self.sizes {
            (value, element) if value > element && self.kind == StrayKind::OutOfBounds => write!(
                f,
                ". The kernel moves values of {value} bytes there, and an element has {element}"
            ),
            _ => Ok(()),
        }
    }

    fn race(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_one_block = self.other.as_ref().is_none_or(|it| it.block == self.block);
        let side = |writes, block, thread, line| {
            let block = match is_one_block {
                true => String::new(),
                false => format!(" of block {}", index(block)),
            };
            format!(
                "thread {}{block} {} it{}",
                index(thread),
                verb(writes),
                at(line)
            )
        };
        let first = side(self.writes, self.block, self.thread, &self.line);
        write!(f, "has a race on {}: {first}", self.target())?;
        if let Some(it) = &self.other {
            write!(f, " and {}", side(it.writes, it.block, it.thread, &it.line))?;
        }
        f.write_str(match is_one_block {
            true => ", with no barrier between",
            false => ", with nothing to order them",
        })
    }

    fn divergent_barrier(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "has a barrier that only some threads of block {} reach: thread {} waited there{}",
            index(self.block),
            index(self.thread),
            at(&self.line)
        )?;
        match &self.other {
            Some(it) => write!(
                f,
                " and thread {} went on{}",
                index(it.thread),
                at(&it.line)
            ),
            None => Ok(()),
        }
    }

    fn wrong_mask(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "has a warp operation with a wrong mask ({}): ",
            self.place()
        )?;
        match &self.other {
            Some(it) => write!(
                f,
                "it reads thread {}, which is not in the mask or has exited",
                index(it.thread)
            ),
            None => f.write_str("the thread is not in its own mask"),
        }
    }
}

fn verb(writes: bool) -> &'static str {
    if writes { "wrote" } else { "read" }
}

fn at(line: &Option<(String, u32)>) -> String {
    (line.as_ref()).map_or_else(String::new, |(file, line)| format!(" ({file}:{line})"))
}

fn index(axes: [u32; 3]) -> String {
    match axes {
        [x, 0, 0] => x.to_string(),
        [x, y, 0] => format!("({x}, {y})"),
        [x, y, z] => format!("({x}, {y}, {z})"),
    }
}
