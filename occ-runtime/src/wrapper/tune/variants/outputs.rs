//! Compares what a variant has written with what the first variant wrote.

use cudarc::driver::CudaStream;

use crate::{
    binding::{Float, Holds},
    driver::{CUdeviceptr, memory},
    launch::{Access, Call},
};

/// The bytes that are fetched and compared at a time.
const PIECE: usize = 4 << 20;

impl Float {
    /// Its bytes, and its tolerance without the key: for the narrow formats, a few steps of their last digit.
    fn size_and_tolerance(self) -> (usize, f64) {
        match self {
            Self::F64 => (8, 1e-9),
            Self::F32 => (4, 1e-4),
            Self::F16 => (2, 4e-3),
            Self::Bf16 => (2, 3e-2),
            Self::E4M3 => (1, 0.125),
            Self::E5M2 => (1, 0.25),
        }
    }

    #[inline]
    fn read(self, bytes: &[u8]) -> f64 {
        match (self, bytes) {
            (Self::F32, &[a, b, c, d]) => f32::from_le_bytes([a, b, c, d]).into(),
            (Self::Bf16, &[c, d]) => f32::from_le_bytes([0, 0, c, d]).into(),
            (Self::F16, &[low, high]) => half(u16::from_le_bytes([low, high])),
            (Self::E5M2, &[high]) => half(u16::from_le_bytes([0, high])),
            (Self::E4M3, &[byte]) if byte & 0x7f == 0x7f => f64::NAN,
            // With its exponent's bias of 7 in place of 15.
            (Self::E4M3, &[byte]) => {
                256.0 * half(u16::from(byte & 0x80) << 8 | u16::from(byte & 0x7f) << 7)
            }
            _ => f64::from_le_bytes(bytes.try_into().expect("it is as long as its format")),
        }
    }
}

fn half(bits: u16) -> f64 {
    let (exponent, fraction) = (bits >> 10 & 0x1f, f64::from(bits & 0x3ff));
    let size = match exponent {
        0 => fraction / f64::from(1 << 24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1024.0 + fraction) * f64::from(1 << exponent) / f64::from(1 << 25),
    };
    if bits >> 15 == 0 { size } else { -size }
}

/// A buffer that the kernel may write.
pub(super) struct Output {
    name: &'static str,
    pub address: CUdeviceptr,
    pub bytes: usize,
    element_size: usize,
    /// With its tolerance.
    float: Option<(Float, f64)>,
    /// What the first variant left in it.
    expected: Vec<u8>,
    /// The largest finite magnitude in that, once it is needed.
    largest: Option<f64>,
}

impl Output {
    pub fn all(call: Call, tolerance: Option<f64>) -> Vec<Self> {
        let written = (call.declared_buffers())
            .filter(|(buffer, _)| buffer.access != Access::Read && buffer.bytes > 0);
        Vec::from_iter(written.map(|(buffer, param)| Self {
            name: buffer.name,
            address: buffer.address,
            bytes: buffer.bytes,
            element_size: buffer.element_size,
            float: match buffer.holds(param) {
                Holds::Floats(it) => Some((it, tolerance.unwrap_or(it.size_and_tolerance().1))),
                Holds::OtherNumbers | Holds::Structs => None,
            },
            expected: Vec::new(),
            largest: None,
        }))
    }

    /// Takes what the buffer holds now for what is expected. `None` if that fails.
    ///
    /// # Safety
    /// The buffer is lent to `stream`.
    pub unsafe fn expect(&mut self, stream: &CudaStream) -> Option<()> {
        self.expected.try_reserve_exact(self.bytes).ok()?;
        // SAFETY: there is room for the bytes, all of which are then written.
        unsafe {
            memory::read_to(self.expected.as_mut_ptr(), self.address, self.bytes, stream).ok()?;
            self.expected.set_len(self.bytes);
        }
        Some(())
    }

    /// How the buffer differs from what is expected, if it does. `None` if it cannot be read.
    ///
    /// # Safety
    /// The buffer is lent to `stream`.
    pub unsafe fn difference(&mut self, stream: &CudaStream) -> Option<Option<String>> {
        let mut piece = vec![0; PIECE.min(self.bytes)];
        for start in (0..self.bytes).step_by(PIECE) {
            let piece = &mut piece[..PIECE.min(self.bytes - start)];
            let from = self.address + start as u64;
            // SAFETY: the piece lies in the buffer.
            unsafe { memory::read_to(piece.as_mut_ptr(), from, piece.len(), stream) }.ok()?;
            if let Some(difference) = self.compare(start, piece) {
                return Some(Some(difference));
            }
        }
        Some(None)
    }

    /// `found` holds the bytes from `start` on.
    fn compare(&mut self, start: usize, found: &[u8]) -> Option<String> {
        let (name, expected) = (self.name, &self.expected[start..][..found.len()]);
        if found == expected {
            return None;
        }
        let element =
            |at: usize| format!("element {} of `{name}`", (start + at) / self.element_size);
        let Some((float, tolerance)) = self.float else {
            let at = found.iter().zip(expected).position(|(a, b)| a != b)?;
            return Some(format!("{} has other bits", element(at)));
        };
        let size = float.size_and_tolerance().0;
        let largest = *self.largest.get_or_insert_with(|| {
            let all = self
                .expected
                .chunks_exact(size)
                .map(|it| float.read(it).abs());
            all.filter(|it| it.is_finite()).fold(0.0, f64::max)
        });
        let pairs = found.chunks_exact(size).zip(expected.chunks_exact(size));
        let mut pairs = pairs
            .map(|(a, b)| (float.read(a), float.read(b)))
            .enumerate();
        let (at, (found, expected)) = pairs.find(|&(_, (a, b))| {
            !(a == b || (a - b).abs() <= tolerance * largest || a.is_nan() && b.is_nan())
        })?;
        Some(format!(
            "{} is {found:.6e} and not {expected:.6e}, where the tolerance is {tolerance:e} of {largest:.3e}",
            element(at * size)
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agree(expected: [f32; 2], found: [f32; 2]) -> bool {
        let bytes = |values: [f32; 2]| values.map(f32::to_le_bytes).concat();
        let mut output = Output {
            name: "c",
            address: 0,
            bytes: 8,
            element_size: 4,
            float: Some((Float::F32, 1e-3)),
            expected: bytes(expected),
            largest: None,
        };
        output.compare(0, &bytes(found)).is_none()
    }

    #[test]
    fn floats_may_differ_by_a_part_of_the_largest_finite_value() {
        let (nan, infinity) = (f32::NAN, f32::INFINITY);
        assert!(agree([-100.0, 0.0], [-100.0, 0.09]));
        assert!(!agree([-100.0, 0.0], [-100.0, 0.11]));
        assert!(agree([nan, 0.0], [-nan, -0.0]));
        assert!(agree([infinity, 1.0], [infinity, 1.0001]));
        for (expected, found) in [
            (nan, 1.0),
            (1.0, nan),
            (infinity, -infinity),
            (1.0, infinity),
        ] {
            assert!(!agree([expected, 1.0], [found, 1.0]), "{expected}, {found}");
        }
        assert!(!agree([infinity, 1.0], [infinity, 2.0]));
    }

    #[test]
    fn narrow_floats_are_read_exactly() {
        let cases: [(Float, &[u8], f64); 9] = [
            (Float::F16, &[0x00, 0xc1], -2.5),
            (Float::F16, &[0xff, 0x7b], 65504.0),
            (Float::F16, &[0x01, 0x00], 1.0 / 16777216.0),
            (Float::F16, &[0x00, 0x7c], f64::INFINITY),
            (Float::Bf16, &[0x20, 0xc0], -2.5),
            (Float::E5M2, &[0x7b], 57344.0),
            (Float::E4M3, &[0xfe], -448.0),
            (Float::E4M3, &[0x01], 1.0 / 512.0),
            (Float::F64, &1.5f64.to_le_bytes(), 1.5),
        ];
        for (float, bytes, value) in cases {
            assert_eq!(float.read(bytes), value, "{float:?}");
        }
        assert!(Float::E4M3.read(&[0xff]).is_nan() && Float::F16.read(&[1, 0x7c]).is_nan());
    }
}
