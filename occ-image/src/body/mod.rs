//! Reads what a kernel does from its PTX. For occ's own crates; no part of the stable interface.
//!
//! A [`Module`] is the outline of a file, and parses a [`Function`] on demand. [`Facts`] are what
//! one entry does, and [`review`] compares them with a [`Binding`].
//!
//! The crates `ptx-syntax` and `singe-ptx` are not used. Both parse a whole module into a tree and
//! refuse it at the first name or modifier that they do not know, whereas occ must read PTX newer
//! than itself, and one entry of a large file without the rest. The macro would also have to
//! compile them, and they have 126,000 and 12,000 lines.

mod binding;
mod blocks;
mod certainty;
mod code;
mod computed;
mod element;
mod facts;
mod findings;
mod indices;
mod oblivious;
mod order;
mod print;
mod read;
mod residency;
mod shapes;
mod sums;
mod symbol;
mod types;
mod usage;

pub use binding::{Binding, Constant, Slot};
pub use certainty::Uses;
pub use element::{Element, ElementClass, Expected, Passed};
pub use facts::{
    Answer, Axis, BlockEvidence, BlockLoop, BuiltInBlock, Facts, Further, Line, ParamFacts, Usage,
    VariableFacts,
};
pub use findings::{Finding, FindingKind, Remedies, Review, review};
pub use oblivious::is_oblivious;
pub use order::{SourceStruct, first_reordered, is_same as is_same_name};
pub use residency::suits_any_grid;
pub use shapes::shape;
pub use symbol::{CppType, cpp_element, parameter_types, split_declaration};
pub use types::{expected, source_element, type_message};

pub use crate::ptx::{
    Class, Function, Guard, Item, ItemKind, Label, Linkage, Loc, MemoryOperand, Module, Operand,
    Register, Space, Statement, Type, Variable,
};
