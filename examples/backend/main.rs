//! A small tensor back end over four element types. `with_occ.rs` is all of its launch code, and `with_cudarc.rs` is
//! the same in plain cudarc, for comparison.

#[path = "../common/mod.rs"]
mod common;
mod storage;
mod with_cudarc;
mod with_occ;

use std::{process::ExitCode, sync::Arc};

use common::Outcome;
use occ_runtime::{AnyBuffer, cudarc::driver::CudaStream};
use storage::{Layout, Storage, Unary, with_slice};
use with_occ::{POLY, cast, gather, row_sum, unary};

const ROWS: usize = 70;
const COLS: usize = 50;
/// The last is past the table, and gives zeros.
const IDS: [u32; 5] = [3, 69, 0, 3, 70];
/// x² − 1
const COEFFICIENTS: [f32; 4] = [-1.0, 0.0, 1.0, 0.0];
/// The input is stored column by column.
const TRANSPOSED: Layout = Layout {
    shape: [ROWS as u32, COLS as u32],
    strides: [1, ROWS as u32],
};

/// The input, a table after each unary operation, the gathered rows and their sums, all of one type; then the sums
/// as `f32`.
fn storages(stream: &Arc<CudaStream>, suffix: &str) -> Outcome<[Storage; 6]> {
    let zeros = |suffix, len| -> Outcome<_> {
        Ok(match suffix {
            "f16" => Storage::F16(stream.alloc_zeros(len)?),
            "bf16" => Storage::BF16(stream.alloc_zeros(len)?),
            "f32" => Storage::F32(stream.alloc_zeros(len)?),
            _ => Storage::F64(stream.alloc_zeros(len)?),
        })
    };
    let table = || zeros(suffix, ROWS * COLS);
    let (rows, sums) = (zeros(suffix, IDS.len() * COLS)?, zeros(suffix, IDS.len())?);
    Ok([
        table()?,
        table()?,
        table()?,
        rows,
        sums,
        zeros("f32", IDS.len())?,
    ])
}

fn download(stream: &Arc<CudaStream>, storage: &Storage) -> Outcome<Vec<f64>> {
    fn widen<T: Into<f64>>(values: Vec<T>) -> Vec<f64> {
        values.into_iter().map(T::into).collect()
    }
    Ok(with_slice!(storage, slice => widen(stream.clone_dtoh(slice)?)))
}

fn main() -> ExitCode {
    common::run(|ctx| {
        let stream = ctx.default_stream();
        // Whole numbers from -2 to 2, so that every type holds every result exactly.
        let words = common::random_words(ROWS * COLS, 1);
        let values: Vec<f32> = words.iter().map(|word| (word % 5) as f32 - 2.0).collect();
        let (input, ids) = (
            Storage::F32(stream.clone_htod(&values)?),
            stream.clone_htod(&IDS)?,
        );
        let sum = |row: usize| {
            (0..COLS)
                .map(|col| f64::from(values[col * ROWS + row].powi(2) - 1.0).max(0.0))
                .sum()
        };
        let expected = IDS.map(|id| {
            if (id as usize) < ROWS {
                sum(id as usize)
            } else {
                0.0
            }
        });
        let dense = Layout {
            strides: [COLS as u32, 1],
            ..TRANSPOSED
        };

        POLY.write(&stream, &COEFFICIENTS)?;
        let plain = with_cudarc::Kernels::load(stream.clone())?;
        plain.set_poly(&COEFFICIENTS)?;

        for suffix in ["f16", "bf16", "f32", "f64"] {
            let [x, poly, table, rows, sums, result] = &mut storages(&stream, suffix)?;
            cast(&stream, x, &input)?;
            unary(&stream, Unary::Poly, poly, x, TRANSPOSED)?;
            unary(&stream, Unary::Relu, table, poly, dense)?;
            gather(&stream, rows, table, &ids, COLS)?;
            let plan = row_sum(&stream, sums, rows, COLS)?;
            cast(&stream, result, sums)?;
            println!("row_sum_{}: {plan}", sums.any_view().suffix());
            common::check_equal(&download(&stream, result)?, &expected)?;

            let [x, poly, table, rows, sums, result] = &mut storages(&stream, suffix)?;
            plain.cast(x, &input)?;
            plain.unary(Unary::Poly, poly, x, TRANSPOSED)?;
            plain.unary(Unary::Relu, table, poly, dense)?;
            plain.gather(rows, table, &ids, COLS)?;
            plain.row_sum(sums, rows, COLS)?;
            plain.cast(result, sums)?;
            common::check_equal(&download(&stream, result)?, &expected)?;
        }
        Ok(())
    })
}
