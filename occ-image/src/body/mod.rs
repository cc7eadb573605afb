//! Reads what a kernel does from its PTX. For occ's own crates; no part of the stable interface.
//!
//! A [`Module`] is the outline of a file, and parses a [`Function`] on demand.
//!
//! The crates `ptx-syntax` and `singe-ptx` are not used. Both parse a whole module into a tree and
//! refuse it at the first name or modifier that they do not know, whereas occ must read PTX newer
//! than itself, and one entry of a large file without the rest. The macro would also have to
//! compile them, and they have 126,000 and 12,000 lines.

mod syntax;

pub use syntax::declaration::{Class, Space, Type, Variable};
pub use syntax::function::{Function, Label};
pub use syntax::instruction::{Address, Guard, Instruction, Loc, Operand};
pub use syntax::module::Module;
pub use syntax::operands::Register;
pub use syntax::outline::{Item, ItemKind, Linkage};
