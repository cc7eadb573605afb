//! `OCC_DEBUG`, and the host's side of a checked launch. The simulated driver runs no PTX, so nothing here strays.

mod checked;
mod contents;
mod words;
