//! Kernels for rustc's nvptx64 target. Without `core`, they need no library for that target.
#![feature(abi_ptx, lang_items, no_core)]
#![allow(internal_features)]
#![no_core]

#[lang = "pointee_sized"]
pub trait PointeeSized {}
#[lang = "meta_sized"]
pub trait MetaSized: PointeeSized {}
#[lang = "sized"]
pub trait Sized: MetaSized {}
#[lang = "copy"]
pub trait Copy {}

#[repr(C)]
pub struct Pair {
    weight: f32,
    tag: u8,
}

#[unsafe(no_mangle)]
pub extern "ptx-kernel" fn mixed(_out: *mut f32, _factor: f32, _small: u8, _pair: Pair, _n: usize) {}
