//! Only the build script matters.
