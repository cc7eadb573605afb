//! A value's bytes, and words that can be compared.

use std::{mem::MaybeUninit, slice};

use cudarc::driver::DeviceRepr;

#[inline]
pub(crate) fn bytes_of<T: DeviceRepr>(values: &[T]) -> &[MaybeUninit<u8>] {
    // SAFETY: the values are borrowed for as long, any byte is a valid `MaybeUninit`, and a `DeviceRepr` is plain data.
    unsafe { slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

/// Adds `bytes`, padded with zeros to whole words.
#[inline(always)]
pub(crate) fn push_words(words: &mut Vec<u64>, bytes: &[MaybeUninit<u8>]) {
    // Copies of a size that the compiler knows are much the quickest.
    match bytes {
        [_, _, _, _] => words.push(word_of(bytes)),
        [_, _, _, _, _, _, _, _] => words.push(word_of(bytes)),
        _ => {
            let (whole, rest) = bytes.as_chunks::<8>();
            words.extend(whole.iter().map(|word| word_of(word)));
            words.extend((!rest.is_empty()).then(|| word_of(rest)));
        }
    }
}

/// Up to eight bytes, followed by zeros. A struct's padding gets some value, so that it may be compared. If that
/// differs between calls, work is repeated in vain.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn word_of(bytes: &[MaybeUninit<u8>]) -> u64 {
    let mut padded = [MaybeUninit::new(0); size_of::<u64>()];
    padded[..bytes.len()].copy_from_slice(bytes);
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: any bytes are a `MaybeUninit`. The block is empty, so its output is whatever bits the register held.
    unsafe {
        let word: u64;
        let loose = std::mem::transmute::<[MaybeUninit<u8>; 8], MaybeUninit<u64>>(padded);
        std::arch::asm!("/* {0} */", inlateout(reg) loose => word, options(pure, nomem, nostack, preserves_flags));
        word
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    unreachable!("CUDA 12 runs on no other processor")
}

/// Whether [`push_words`] works on this processor.
pub(crate) const HAS_WORDS: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
