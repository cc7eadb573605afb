//! Reads what a kernel does from its PTX. For occ's own crates; no part of the stable interface.
