//! Decompresses a member.

use ruzstd::decoding::FrameDecoder;

use crate::error::Error;
use crate::format::MAX_IMAGE_BYTES;

#[derive(Clone, Copy)]
pub(super) enum Compression {
    /// One block, with no frame: the default of CUDA 12, and `--compress-mode=speed`.
    Lz4,
    /// The default of CUDA 13, and `--compress-mode=size` and `balance`.
    Zstd,
}

/// The `size` bytes that `packed` holds.
pub(super) fn unpack(
    compression: Compression,
    packed: &[u8],
    size: usize,
) -> Result<Vec<u8>, Error> {
    if size > MAX_IMAGE_BYTES {
        return Err(Error::TooLarge { bytes: size });
    }
    // The system maps zeroed pages as they are written, so a size that is overstated costs little.
    let mut bytes = vec![0; size];
    let written = match compression {
        Compression::Lz4 => lz4_flex::block::decompress_into(packed, &mut bytes).ok(),
        Compression::Zstd => {
            let mut decoder = FrameDecoder::new();
            // The decoder fills its window before it writes, so this bounds the work on a size that is understated.
            decoder.set_max_window_size(size.next_power_of_two().max(8 << 20) as u64);
            decoder.decode_all(packed, &mut bytes).ok()
        }
    };
    match written == Some(size) {
        true => Ok(bytes),
        false => Err(Error::in_fatbin("a compressed member is damaged")),
    }
}
