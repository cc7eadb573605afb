//! The syntax of PTX: headers, the outline of a module, and the statements of a function.
//!
//! It is parsed tolerantly and in linear time, and what is not known is kept as unknown. The macro
//! runs this code unoptimised. So the hot paths match on bytes, which compiles to a decision tree,
//! and not on strings, which costs a call for each arm.

pub(crate) mod declaration;
mod entry;
pub(crate) mod function;
mod header;
pub(crate) mod lexer;
pub(crate) mod literal;
pub(crate) mod module;
pub(crate) mod operands;
pub(crate) mod outline;
mod scan;
mod scopes;
pub(crate) mod statement;
mod text;

pub use self::declaration::{Class, Space, Type, Variable};
pub(crate) use self::entry::{read, validate, version_and_target};
pub use self::function::{Function, Label};
pub(crate) use self::literal::is_literal;
pub use self::module::Module;
pub use self::operands::Register;
pub use self::outline::{Item, ItemKind, Linkage};
pub use self::statement::{Guard, Loc, MemoryOperand, Operand, Statement};
pub(crate) use self::text::{decode, make_ascii};
