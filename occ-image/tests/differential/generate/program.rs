//! A small typed language of kernels, which is printed both as CUDA C++ and as PTX.
//!
//! Every kernel takes `int *a, int *b, const int *c, float *f, int **t, int n, int m, unsigned u, long long w, View v`,
//! where a `View` is `{ int *data; int length; }`. Every helper is `int h(int *p0, int v0, unsigned v1)`.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    I32,
    U32,
    I64,
    U64,
}

impl Type {
    pub fn is_signed(self) -> bool {
        matches!(self, Self::I32 | Self::I64)
    }

    pub fn bits(self) -> u32 {
        if matches!(self, Self::I32 | Self::U32) {
            32
        } else {
            64
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

/// The parameters that are numbers, as C++ and PTX name them.
pub const NUMBERS: [(Type, &str, &str); 5] = [
    (Type::I32, "n", "n"),
    (Type::I32, "m", "m"),
    (Type::U32, "u", "u"),
    (Type::I64, "w", "w"),
    (Type::I32, "v.length", "v+8"),
];

#[derive(Clone, Debug)]
pub enum Expression {
    Constant(Type, i64),
    Variable(Type, usize),
    /// A position in [`NUMBERS`].
    Number(usize),
    /// A register such as `tid`, and its axis.
    Special(&'static str, char),
    Binary(Operator, Box<Self>, Box<Self>),
    Cast(Type, Box<Self>),
    /// An `int` that goes through a signed or unsigned `short`.
    Short {
        signed: bool,
        value: Box<Self>,
    },
    Select(Box<(Condition, Self, Self)>),
    Load(Box<Pointer>),
}

impl Expression {
    pub fn ty(&self) -> Type {
        match self {
            Self::Constant(ty, _) | Self::Variable(ty, _) | Self::Cast(ty, _) => *ty,
            Self::Number(position) => NUMBERS[*position].0,
            Self::Special(..) => Type::U32,
            Self::Binary(_, left, _) => left.ty(),
            Self::Select(parts) => parts.1.ty(),
            Self::Short { .. } | Self::Load(_) => Type::I32,
        }
    }

    pub fn cast(self, ty: Type) -> Self {
        if self.ty() == ty {
            self
        } else {
            Self::Cast(ty, self.into())
        }
    }

    pub fn with(self, operator: Operator, right: Self) -> Self {
        let right = right.cast(self.ty());
        Self::Binary(operator, self.into(), right.into())
    }

    pub fn with_constant(self, operator: Operator, right: i64) -> Self {
        let right = Self::Constant(self.ty(), right);
        self.with(operator, right)
    }
}

#[derive(Clone, Debug)]
pub enum Condition {
    Compare(Comparison, Expression, Expression),
    And(Box<[Self; 2]>),
    Or(Box<[Self; 2]>),
}

/// A pointer to `int`.
#[derive(Clone, Debug)]
pub enum Pointer {
    /// `a`, `b`, `c` or `v`.
    Param(char),
    Variable(usize),
    /// The array of 64 elements in `global`, `shared` or `local` memory, or `dynamic` shared memory.
    Array(&'static str),
    /// An element of `t`.
    Loaded(Expression),
    Offset(Box<Self>, Expression),
    Select(Box<(Condition, Self, Self)>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Store {
    Word,
    Byte,
    /// Four words, at a multiple of 16 bytes.
    Vector,
    Atomic,
}

/// `for (start; condition; step) body`, whose first test is left out unless `tests_first`.
#[derive(Clone, Debug)]
pub struct Loop {
    pub start: Vec<Statement>,
    pub condition: Condition,
    pub step: Vec<Statement>,
    pub body: Vec<Statement>,
    pub tests_first: bool,
    pub unroll: Option<u32>,
}

#[derive(Clone, Debug)]
pub enum Statement {
    Assign(usize, Expression),
    Point(usize, Pointer),
    Store(Store, Pointer, Expression),
    /// `f[to] = f[from] * 2 + 1`.
    Scale {
        to: Expression,
        from: Expression,
    },
    /// `t[0] = pointer`.
    Publish(Pointer),
    If(Condition, Vec<Self>, Vec<Self>),
    Switch(Expression, Vec<Vec<Self>>),
    Loop(Box<Loop>),
    Call {
        result: usize,
        helper: usize,
        pointer: Pointer,
        numbers: [Expression; 2],
    },
    Break,
    Continue,
    /// A helper returns `v0`.
    Return,
}

/// How many pointer variables a function has.
pub const POINTERS: usize = 2;

#[derive(Clone, Debug)]
pub struct Function {
    pub variables: Vec<Type>,
    pub body: Vec<Statement>,
}

#[derive(Clone, Debug)]
pub struct Program {
    pub seed: u64,
    /// Whether C++ defines its signed overflow and its reads, so that every compiler must give the same result.
    pub is_portable: bool,
    pub helpers: Vec<Function>,
    pub kernel: Function,
}
