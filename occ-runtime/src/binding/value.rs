//! The checked conversion of `#[value]` and `#[from]`.

/// A conversion that loses nothing, or fails.
#[diagnostic::on_unimplemented(
    message = "`#[value]` and `#[from]` cannot turn `{Self}` into `{T}`",
    label = "this is `{Self}`",
    note = "they convert between integers and arrays of them, checking the range; write any other conversion yourself"
)]
pub trait Convert<T> {
    /// The same value as a `T`, or else the value and the range that it missed.
    fn convert(self) -> Result<T, (i128, &'static str)>;
}

#[diagnostic::do_not_recommend]
impl<T> Convert<T> for T {
    #[inline]
    fn convert(self) -> Result<T, (i128, &'static str)> {
        Ok(self)
    }
}

/// Every ordered pair of different types in the list.
macro_rules! integers {
    () => {};
    ($first:ident $($rest:ident)*) => {
        integers!(@one bool $first);
        $(integers!(@one $first $rest); integers!(@one $rest $first);)*
        integers!($($rest)*);
    };
    (@one $from:ident $to:ident) => {
        #[diagnostic::do_not_recommend]
        impl Convert<$to> for $from {
            #[inline]
            fn convert(self) -> Result<$to, (i128, &'static str)> {
                let wide = self as i128;
                wide.try_into().map_err(|_| (wide, concat!("within the range of `", stringify!($to), "`")))
            }
        }

        #[diagnostic::do_not_recommend]
        impl<const N: usize> Convert<[$to; N]> for [$from; N] {
            #[inline]
            fn convert(self) -> Result<[$to; N], (i128, &'static str)> {
                let mut converted = [0; N];
                for (place, value) in converted.iter_mut().zip(self) {
                    *place = Convert::<$to>::convert(value)?;
                }
                Ok(converted)
            }
        }
    };
}
integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
