//! What a `.cu` file declares, and the comment that carries it in an image.

mod comment;
mod declarations;
mod types;

pub(crate) use self::comment::comment_for;
pub use self::declarations::{Declaration, Declarations, Field, MAX_NESTING, Parameter, Struct};
pub use self::types::SourceType;
