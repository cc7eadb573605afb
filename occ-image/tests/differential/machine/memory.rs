//! Memory as objects that lie far apart, so that an address tells which one it is in.

use std::array;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use super::parse::Variable;

/// The buffer that every pointer in a table points into.
const FAR: usize = 62;
/// The buffer that holds pointers. The others hold small integers, of 64 bits in the odd ones.
pub const TABLE: usize = 63;
/// How far a buffer reaches either way, which is further than any index of 32 bits.
const REACH: i64 = 1 << 40;

/// The address of a buffer. No simple sum of such addresses lies in another buffer.
pub fn buffer(number: usize) -> u64 {
    static ADDRESSES: LazyLock<[u64; TABLE + 1]> = LazyLock::new(|| {
        array::from_fn(|it| fastrand::Rng::with_seed(it as u64).u64(1 << 48..1 << 62) & !255)
    });
    ADDRESSES[number]
}

/// The generic address of a state space's first byte.
pub fn window(space: &str) -> u64 {
    let windows = ["shared", "local", "const", "param"];
    let position = windows.iter().position(|it| space.starts_with(it));
    position.map_or(0, |position| (position as u64 + 1) << 32)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Object<'a> {
    Buffer(usize),
    Variable { space: &'a str, name: &'a str },
    DynamicShared,
}

impl Object<'_> {
    /// Whether a modifier names a state space other than its own.
    pub fn is_outside(self, modifier: &str) -> bool {
        let own = match self {
            Self::Buffer(_) => "global",
            Self::Variable { space, .. } => space,
            Self::DynamicShared => "shared",
        };
        (modifier == "global" || window(modifier) != 0) && !modifier.starts_with(own)
    }
}

pub struct Allocation<'a> {
    pub object: Object<'a>,
    /// Its generic address.
    start: u64,
    bounds: Range<i64>,
    starts_as_zero: bool,
    /// What was written, by offset. `None` is a byte of no defined value.
    pub written: BTreeMap<i64, Option<u8>>,
}

impl Allocation<'_> {
    pub fn load(&self, offset: i64, bytes: i64) -> Option<u64> {
        let byte = |at: i64| match (self.written.get(&at), self.object) {
            (Some(&byte), _) => byte,
            (None, Object::Buffer(TABLE)) => Some(buffer(FAR).to_le_bytes()[at as usize % 8]),
            (None, Object::Buffer(number)) if at % (4 << (number % 2)) == 0 => {
                Some(((at / 4 * 7 + 3) as u64 % 11) as u8)
            }
            (None, _) => self.starts_as_zero.then_some(0),
        };
        (0..bytes).try_fold(0, |value, at| {
            Some(value | u64::from(byte(offset + at)?) << (8 * at))
        })
    }

    pub fn store(&mut self, offset: i64, bytes: i64, value: Option<u64>) {
        for at in 0..bytes {
            let byte = value.map(|value| (value >> (8 * at)) as u8);
            self.written.insert(offset + at, byte);
        }
    }
}

/// The live allocations, as a stack.
pub struct Memory<'a>(pub Vec<Allocation<'a>>);

impl<'a> Memory<'a> {
    pub fn new() -> Self {
        let buffers = (0..=TABLE).map(|number| Allocation {
            object: Object::Buffer(number),
            start: buffer(number),
            bounds: -REACH..REACH,
            starts_as_zero: true,
            written: BTreeMap::new(),
        });
        Self(buffers.collect())
    }

    /// Gives its address in its own space.
    pub fn allocate(&mut self, variable: &Variable<'a>) -> u64 {
        let address = self.0.len() as u64 * 0x0013_5700;
        let &Variable { space, name, .. } = variable;
        let object = match variable.bytes {
            None if space == "shared" => Object::DynamicShared,
            _ => Object::Variable { space, name },
        };
        self.0.push(Allocation {
            object,
            start: window(space) + address,
            bounds: 0..variable.bytes.unwrap_or(1 << 16) as i64,
            starts_as_zero: !variable.has_initializer && !variable.is_on_stack(),
            written: BTreeMap::new(),
        });
        address
    }

    /// The allocation that holds all these bytes, and their offset in it.
    pub fn find(&mut self, address: u64, bytes: i64) -> Option<(&mut Allocation<'a>, i64)> {
        self.0.iter_mut().rev().find_map(|allocation| {
            let offset = address.wrapping_sub(allocation.start) as i64;
            let Range { start, end } = allocation.bounds;
            (start <= offset && offset <= end - bytes).then_some((allocation, offset))
        })
    }
}
