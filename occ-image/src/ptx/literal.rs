//! Which variables are string literals.

/// How nvcc, clang and Triton begin the names of string literals. No program writes those.
const LITERALS: [&str; 9] = [
    "$str",
    "_$_str",
    "__unnamed_",
    "__PRETTY_FUNCTION__",
    "__func__",
    "assertMessage_",
    "assertFile_",
    "assertFunc_",
    "printfFormat_",
];

/// Whether a variable holds a string that `printf` or `assert` is trusted with, so that nothing may write it.
pub fn is_literal(name: &str) -> bool {
    LITERALS.iter().any(|start| name.starts_with(start))
}
