//! The fields of an instruction, as they have been since sm_70. The names are those that `nvdisasm` prints.

/// One instruction.
#[derive(Clone, Copy)]
pub(super) struct Word(pub u128);

pub(super) const WORD_BYTES: i64 = 16;

/// Where an operand comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Register(u32),
    /// A register that a warp's threads share.
    Uniform(u32),
    Number(i64),
    Constant {
        bank: u32,
        offset: u32,
    },
}

pub(super) const ZERO: Source = Source::Number(0);
/// The predicate that always holds.
pub(super) const TRUE: u32 = 7;

impl Word {
    pub fn field(self, first: u32, bits: u32) -> u32 {
        (self.0 >> first) as u32 & u32::MAX >> (32 - bits)
    }

    pub fn signed(self, first: u32, bits: u32) -> i64 {
        ((self.0 >> first) as i64) << (64 - bits) >> (64 - bits)
    }

    pub fn has(self, bit: u32) -> bool {
        self.field(bit, 1) == 1
    }

    /// Without the bits that say where its operands come from.
    pub fn opcode(self) -> u32 {
        self.field(0, 9)
    }

    pub fn form(self) -> u32 {
        self.field(9, 3)
    }

    /// Whether it is arithmetic on uniform registers and predicates.
    pub fn is_uniform(self) -> bool {
        matches!(self.opcode(), 0x04a | 0x050..=0x05f | 0x080..=0x0ff)
    }

    /// The register whose number starts at this bit.
    pub fn register(self, first: u32, is_uniform: bool, arch: u32) -> Source {
        let uniform_zero = if arch < 100 { 63 } else { 255 };
        match self.field(first, 8) {
            number if is_uniform && number & uniform_zero == uniform_zero => ZERO,
            number if is_uniform => Source::Uniform(number & uniform_zero),
            255 => ZERO,
            number => Source::Register(number),
        }
    }

    pub fn constant(self) -> Source {
        Source::Constant {
            bank: self.field(54, 5),
            offset: self.field(38, 16),
        }
    }

    /// The three operands of arithmetic, each with whether it is negated.
    pub fn operands(self, arch: u32) -> [(Source, bool); 3] {
        let register = |first| self.register(first, self.is_uniform(), arch);
        let wide = match self.form() {
            2 | 4 => (Source::Number(self.signed(32, 32)), false),
            3 | 5 => (self.constant(), self.has(63)),
            6 | 7 => (self.register(32, true, arch), self.has(63)),
            _ => (register(32), self.has(63)),
        };
        let (first, narrow) = ((register(24), self.has(72)), (register(64), self.has(75)));
        match self.form() {
            2 | 3 | 7 => [first, narrow, wide],
            _ => [first, wide, narrow],
        }
    }

    /// The bytes that a load or a store moves.
    pub fn access_bytes(self) -> u32 {
        [1, 1, 2, 2, 4, 8, 16, 16][self.field(73, 3) as usize]
    }

    /// The bytes from the next instruction to a branch's target.
    pub fn jump(self, arch: u32) -> i64 {
        match arch {
            ..90 => self.signed(34, 48) * 4,
            _ => (self.signed(34, 48) << 8 | i64::from(self.field(16, 8))) * 4,
        }
    }
}
