//! How element types are spelled in entry names.

use cudarc::driver::DeviceRepr;

/// A type that a generic binding can put into its entry's name.
///
/// For `T = f32`, `name = "add_{T}"` is the entry `add_f32`, and `name = "add<{T}>"` the C++ template `add<float>`.
///
/// A kernel's pointers do not show their element size, so the name is all that ties `T` to the code. A type that takes
/// a built-in type's name must have its size, or bindings that use it do not compile. If your image has entries for
/// types of your own, bound a public `safe fn` by a sealed trait, so that nobody else can claim their suffix.
pub trait KernelType: DeviceRepr {
    /// What `{T}` becomes in a plain name.
    const SUFFIX: &'static str;
    /// What `{T}` becomes between the angle brackets of a C++ name.
    const CPP_NAME: &'static str = Self::SUFFIX;
}

macro_rules! kernel_types {
    ($($ty:ty: $suffix:literal $cpp:expr,)*) => {$(
        impl KernelType for $ty {
            const SUFFIX: &'static str = $suffix;
            const CPP_NAME: &'static str = $cpp;
        }
    )*};
}

kernel_types! {
    bool: "bool" "bool",
    u8: "u8" "unsigned char",
    u16: "u16" "unsigned short",
    u32: "u32" "unsigned int",
    u64: "u64" if cfg!(windows) { "unsigned long long" } else { "unsigned long" },
    i8: "i8" "signed char",
    i16: "i16" "short",
    i32: "i32" "int",
    i64: "i64" if cfg!(windows) { "long long" } else { "long" },
    f32: "f32" "float",
    f64: "f64" "double",
}

#[cfg(feature = "f16")]
kernel_types! {
    half::f16: "f16" "__half",
    half::bf16: "bf16" "__nv_bfloat16",
}

#[cfg(feature = "f8")]
kernel_types! {
    float8::F8E4M3: "f8_e4m3" "__nv_fp8_e4m3",
    float8::F8E5M2: "f8_e5m2" "__nv_fp8_e5m2",
}

/// The names above, by the size of their type.
const SIZES: &[(usize, &[&str])] = &[
    (
        1,
        &[
            "bool",
            "u8",
            "i8",
            "f8_e4m3",
            "f8_e5m2",
            "char",
            "unsigned char",
            "signed char",
            "__nv_fp8_e4m3",
            "__nv_fp8_e5m2",
        ],
    ),
    (
        2,
        &[
            "u16",
            "i16",
            "f16",
            "bf16",
            "short",
            "unsigned short",
            "__half",
            "__nv_bfloat16",
        ],
    ),
    (4, &["u32", "i32", "f32", "int", "unsigned int", "float"]),
    (
        8,
        &[
            "u64",
            "i64",
            "f64",
            "long long",
            "unsigned long long",
            "double",
        ],
    ),
    (size_of::<std::ffi::c_long>(), &["long", "unsigned long"]),
];

/// Whether `T` has the size that its names lead a kernel to assume.
pub(crate) const fn is_truthful<T: KernelType>() -> bool {
    let mut groups = SIZES;
    while let [(size, names), rest @ ..] = groups {
        let mut names = *names;
        while let [name, rest @ ..] = names {
            let claimed = reads_as(name, T::SUFFIX) || reads_as(name, T::CPP_NAME);
            if claimed && *size != size_of::<T>() {
                return false;
            }
            names = rest;
        }
        groups = rest;
    }
    true
}

/// Equal but for white space, which looking up a C++ name ignores.
const fn reads_as(a: &str, b: &str) -> bool {
    let (mut a, mut b) = (a.as_bytes(), b.as_bytes());
    loop {
        match (a.trim_ascii_start(), b.trim_ascii_start()) {
            ([], []) => return true,
            ([x, more_a @ ..], [y, more_b @ ..]) if *x == *y => (a, b) = (more_a, more_b),
            _ => return false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spacing_does_not_hide_a_borrowed_name() {
        struct Tiny(#[expect(dead_code, reason = "it gives the size")] u8);
        // SAFETY: it is one plain byte.
        unsafe impl DeviceRepr for Tiny {}
        impl KernelType for Tiny {
            const SUFFIX: &str = "tiny";
            const CPP_NAME: &str = " unsigned  int ";
        }
        assert!(!is_truthful::<Tiny>() && is_truthful::<u32>());
    }
}
