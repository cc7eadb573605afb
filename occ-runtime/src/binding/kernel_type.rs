//! How element types are spelled in entry names.

use cudarc::driver::DeviceRepr;

/// A type that a generic binding can put into its kernel's name.
///
/// For `T = f32`, `name = "add_{T}"` is the kernel `add_f32`, and `name = "add<{T}>"` is the C++ template `add<float>`.
///
/// A kernel's pointers do not show their element size, so the name is all that ties `T` to the code. A type that takes
/// a built-in type's name must have its size, or bindings that use it do not compile. Nothing checks the size that
/// goes with a suffix of your own. So if a public `safe fn` uses such a suffix, bound its `T` by a sealed trait.
///
/// A type that only chooses the kernel, and is never passed, needs no `unsafe`:
///
/// ```
/// #[derive(occ_runtime::KernelArg)]
/// struct Gelu;
///
/// impl occ_runtime::KernelType for Gelu {
///     const SUFFIX: &str = "gelu";
/// }
/// ```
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

/// Whether `T` has the size that its names lead a kernel to assume.
pub(crate) const fn is_truthful<T: KernelType>() -> bool {
    const fn fits<T>(name: &str) -> bool {
        let size = match name.trim_ascii().as_bytes() {
            b"u8" | b"i8" | b"f8_e4m3" | b"f8_e5m2" => Some(1),
            b"u16" | b"i16" | b"f16" | b"bf16" => Some(2),
            b"u32" | b"i32" | b"f32" => Some(4),
            b"u64" | b"i64" | b"f64" => Some(8),
            _ => occ_image::builtin_size(name),
        };
        !matches!(size, Some(size) if size != size_of::<T>())
    }
    fits::<T>(T::SUFFIX) && fits::<T>(T::CPP_NAME)
}

#[cfg(test)]
mod tests {
    use super::*;

    macro_rules! byte_called {
        ($name:literal) => {{
            struct Tiny(#[expect(dead_code, reason = "it gives the size")] u8);
            // SAFETY: it is one plain byte.
            unsafe impl DeviceRepr for Tiny {}
            impl KernelType for Tiny {
                const SUFFIX: &str = "tiny";
                const CPP_NAME: &str = $name;
            }
            is_truthful::<Tiny>()
        }};
    }

    #[test]
    fn no_spelling_hides_a_borrowed_name() {
        let accepted = [
            byte_called!(" unsigned  int "),
            byte_called!("unsigned"),
            byte_called!("long int"),
            byte_called!("signed short"),
            byte_called!("f32"),
        ];
        assert_eq!(accepted, [false; 5]);
        assert!(byte_called!("unsigned char") && byte_called!("Tiny") && is_truthful::<u32>());
    }
}
