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
mod element;
mod facts;
mod findings;
mod flow;
mod indices;
mod order;
mod read;
mod symbol;
mod trace;
mod types;
mod usage;

pub use binding::{Binding, Slot};
pub use element::{Element, ElementClass, Expected, Passed};
pub use facts::{
    Answer, Axis, BlockEvidence, BuiltInBlock, Facts, Line, ParamFacts, Usage, VariableFacts,
};
pub use findings::{Finding, FindingKind, Remedies, Review, review, shape};
pub use flow::origins::Origin;
pub use order::{SourceStruct, first_reordered, is_same as is_same_name};
pub use symbol::{CppType, cpp_element, parameter_types, split_declaration};
pub use trace::{Access, accesses};
pub use types::{expected, source_element, type_message};

pub use crate::ptx::{
    Class, Function, Guard, Item, ItemKind, Label, Linkage, Loc, MemoryOperand, Module, Operand,
    Register, Space, Statement, Type, Variable,
};
