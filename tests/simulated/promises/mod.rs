//! What the releases' manuals promise and no other test holds. Each test quotes its promise.
//!
//! A test lies under the release that first made the promise, and uses only that release's names.

mod first;
mod second;
