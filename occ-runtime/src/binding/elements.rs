//! What a buffer's elements are, as far as a checked launch and the tuner care.

/// What a buffer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Holds {
    Floats(Float),
    OtherNumbers,
    /// Anything else, which may have padding.
    Structs,
}

/// A format of floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Float {
    F64,
    F32,
    F16,
    Bf16,
    E4M3,
    E5M2,
}

impl Holds {
    /// By the [suffix](super::kernel_type::KernelType::SUFFIX) of its element, which for a number is also Rust's name.
    pub const fn of_suffix(suffix: &str) -> Self {
        match suffix.as_bytes() {
            b"f16" => Self::Floats(Float::F16),
            b"bf16" => Self::Floats(Float::Bf16),
            b"f32" => Self::Floats(Float::F32),
            b"f64" => Self::Floats(Float::F64),
            b"f8_e4m3" => Self::Floats(Float::E4M3),
            b"f8_e5m2" => Self::Floats(Float::E5M2),
            b"bool" | b"u8" | b"u16" | b"u32" | b"u64" | b"u128" | b"usize" => Self::OtherNumbers,
            b"i8" | b"i16" | b"i32" | b"i64" | b"i128" | b"isize" => Self::OtherNumbers,
            _ => Self::Structs,
        }
    }

    /// By [`std::any::type_name`], which unlike a `TypeId` also tells an array of any length, and the types of
    /// cudarc's features that occ was built without.
    pub fn of_type(name: &str) -> Self {
        let element = name
            .trim_start_matches('[')
            .split(';')
            .next()
            .unwrap_or(name);
        match element.split_once("::") {
            Some(("half", rest)) => Self::of_suffix(rest.rsplit(':').next().unwrap_or(rest)),
            Some(("float8", "F8E4M3")) => Self::Floats(Float::E4M3),
            Some(("float8", "F8E5M2")) => Self::Floats(Float::E5M2),
            Some(("float8", _)) => Self::OtherNumbers,
            _ => Self::of_suffix(element),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::any::type_name;

    use super::*;

    #[test]
    fn arrays_hold_what_their_elements_are() {
        #[expect(non_camel_case_types, reason = "it has a number's name")]
        struct f16;
        let names = [
            type_name::<f32>(),
            type_name::<[[f64; 2]; 3]>(),
            type_name::<[u8; 3]>(),
            type_name::<(f32, u8)>(),
            type_name::<f16>(),
            "Pair<f32>",
            "half::bfloat::bf16",
        ];
        let expected = [
            Holds::Floats(Float::F32),
            Holds::Floats(Float::F64),
            Holds::OtherNumbers,
            Holds::Structs,
            Holds::Structs,
            Holds::Structs,
            Holds::Floats(Float::Bf16),
        ];
        assert_eq!(names.map(Holds::of_type), expected);
    }
}
