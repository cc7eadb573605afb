//! Launching a sequence of calls as one CUDA graph.
