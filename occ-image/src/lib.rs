//! Reads kernel signatures and resources from PTX and cubin images.
