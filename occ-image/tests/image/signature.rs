//! Comparing bindings with kernels.

use occ_image::DeclaredKind::{self, Buffer, Float, Integer, Other};
use occ_image::{Declared, Difference, Image, Kind, Mismatch, Param, check};

use crate::sample;

const fn of<T>(kind: DeclaredKind) -> Declared {
    Declared {
        size: size_of::<T>(),
        align: align_of::<T>(),
        kind,
    }
}

const BUFFER: Declared = of::<u64>(Buffer);
const EMPTY: Declared = of::<()>(Other);

#[test]
fn wrong_bindings_are_refused() {
    let image = sample("ptx/rustc-sm75.ptx");
    let entry = image.find("mixed").unwrap();
    let right = [
        BUFFER,
        of::<f32>(Float),
        of::<u8>(Integer),
        of::<[u32; 2]>(Other),
        of::<i64>(Integer),
    ];
    assert_eq!(check(&entry.params, &right), Ok(()));
    assert_eq!(
        check(&entry.params, &right[..4]),
        Err(Mismatch::Count {
            declared: 4,
            found: 5
        })
    );

    for (index, wrong, difference) in [
        (0, of::<f64>(Float), Difference::Kind),
        (1, of::<f64>(Float), Difference::Size),
        (1, of::<i32>(Integer), Difference::Kind),
        (2, of::<usize>(Integer), Difference::Size),
        (2, EMPTY, Difference::Size),
        (3, of::<[u32; 3]>(Other), Difference::Size),
        (3, of::<[u8; 8]>(Other), Difference::Align),
    ] {
        let mut declared = right;
        declared[index] = wrong;
        assert_eq!(
            check(&entry.params, &declared),
            Err(Mismatch::Param { index, difference })
        );
    }
}

#[test]
fn kinds_conflict_only_where_a_float_meets_something_else() {
    for (kind, refused) in [
        (Kind::Integer, &[Float][..]),
        (Kind::Pointer, &[Float]),
        (Kind::Float, &[Integer, Buffer]),
        (Kind::Untyped, &[]),
        (Kind::Aggregate, &[]),
    ] {
        for declared in [Integer, Float, Buffer, Other] {
            let found = Param::new(0, 8, Some(8), kind).mismatch(&of::<u64>(declared));
            assert_eq!(
                found,
                refused.contains(&declared).then_some(Difference::Kind),
                "{kind:?}, {declared:?}"
            );
        }
    }
}

#[test]
fn a_tensor_map_fits_whichever_toolkit_aligned_it() {
    let differs = |found, align| {
        let declared = Declared {
            size: 128,
            align,
            kind: Other,
        };
        Param::new(0, 128, Some(found), Kind::Aggregate).mismatch(&declared)
    };
    assert_eq!((differs(64, 128), differs(128, 64)), (None, None));
    assert_eq!(differs(64, 8), Some(Difference::Align));
    assert_eq!(differs(16, 128), Some(Difference::Align));
}

#[test]
fn half_floats_may_travel_as_bits() {
    assert_eq!(
        Param::new(0, 2, Some(2), Kind::Float).mismatch(&of::<u16>(Integer)),
        None
    );
    assert_eq!(
        Param::new(0, 2, Some(2), Kind::Integer).mismatch(&of::<u16>(Float)),
        None
    );
}

#[test]
fn a_zero_sized_type_binds_an_empty_struct() {
    let wide = Declared {
        size: 16,
        align: 16,
        kind: Other,
    };
    let declared = [
        of::<i8>(Integer),
        of::<[u32; 2]>(Other),
        EMPTY,
        wide,
        wide,
        BUFFER,
    ];
    for file in ["ptx/nvrtc-sm75.ptx", "cubin/signatures-sm90.cubin"] {
        assert_eq!(
            check(&sample(file).find("structs").unwrap().params, &declared),
            Ok(()),
            "{file}"
        );
    }
    assert_eq!(
        Param::new(0, 2, Some(1), Kind::Aggregate).mismatch(&EMPTY),
        Some(Difference::Size)
    );
}

const _: () = {
    // The macro compares in const context, and the runtime shares images among threads.
    assert!(
        Param::new(0, 8, None, Kind::Untyped)
            .mismatch(&BUFFER)
            .is_none()
    );
    const fn shareable<T: Send + Sync>() {}
    shareable::<Image>();
};
