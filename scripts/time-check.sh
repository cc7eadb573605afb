#!/usr/bin/env bash
# Measures what 100 bindings of one 2 MB PTX file add to `cargo check`, and counts the image's copies in a release
# binary that calls them all. It fails if there is more than one; the times are only reported.
set -euo pipefail

repo=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export CARGO_TARGET_DIR=${OCC_CONSUMER_TARGET:-$scratch/target}

readonly BINDINGS=100 RUNS=5 MARK=one-copy-of-the-image
cd "$scratch"
mkdir -p src/bin
cat >Cargo.toml <<TOML
[package]
name = "timed"
edition = "2024"

[workspace]

[dependencies]
occ-runtime = { path = "$repo/occ-runtime" }
TOML
cp "$repo/Cargo.lock" .

awk -v entries=$BINDINGS -v mark=$MARK 'BEGIN {
    printf "// %s\n.version 8.0\n.target sm_75\n.address_size 64\n", mark
    for (k = 1; k <= entries; k++) {
        printf ".visible .entry k%d(.param .f32 a, .param .u64 x, .param .u64 y, .param .u32 n)\n{\n", k
        print "\t.reg .f32 %f<600>;"
        for (i = 1; i <= 560; i++) printf "\tfma.rn.f32 %%f%d, %%f%d, %%f%d, %%f1;\n", i + 2, i + 1, i
        print "\tret;\n}"
    }
}' >big.ptx

# each TEXT: one line for each binding, with its number in place of @.
each() {
    for ((k = 1; k <= BINDINGS; k++)); do echo "${1//@/$k}"; done
}

# program NAME CALL: a binary with the items on standard input, whose main makes CALL for each binding.
program() {
    {
        echo '#![allow(unused)]'
        echo 'use occ_runtime::kernel;'
        cat
        echo 'fn main() -> Result<(), Box<dyn std::error::Error>> {'
        echo 'let stream = occ_runtime::context(0)?.default_stream();'
        echo 'let (x, mut y) = (stream.alloc_zeros::<f32>(1)?, stream.alloc_zeros::<f32>(1)?);'
        each "$2"
        echo 'Ok(()) }'
    } >"src/bin/$1.rs"
}

keys='over = x.len(), grid_stride, requires = y.len() == x.len()'
signature='fn k@(a: f32, x: &[f32], y: &mut [f32], #[value(x.len())] n: i32);'
program none '' </dev/null
program block 'k@(&stream, 2.0, &x, &mut y)?;' <<RUST
#[kernel(image = "big.ptx")]
unsafe extern "CUDA" {
$(each "#[kernel($keys)] safe $signature")
}
RUST
program bounded 'k@(&stream, 2.0, &x, &mut y)?;' <<RUST
#[kernel(image = "big.ptx", bounded)]
extern "CUDA" {
$(each "#[kernel($keys)] $signature")
}
RUST
each "#[kernel(image = \"big.ptx\", $keys)] unsafe $signature" |
    program standalone 'unsafe { k@(&stream, 2.0, &x, &mut y) }?;'
# rustc compiles modules apart, so each could get a copy of the image.
each "mod m@ { #[occ_runtime::kernel(image = \"big.ptx\", $keys)] pub unsafe $signature }" |
    program modules 'unsafe { m@::k@(&stream, 2.0, &x, &mut y) }?;'

# The least processor time of several checks of one binary, in seconds: a busy machine disturbs it less than the
# clock. Each check starts without that binary's incremental cache.
seconds() {
    local TIMEFORMAT='%U %S'
    for ((run = 0; run < RUNS; run++)); do
        touch "src/bin/$1.rs"
        rm -rf "$CARGO_TARGET_DIR/debug/incremental/$1"-*
        { time cargo check -q --bin "$1"; } 2>&1
    done | awk '{ printf "%.3f\n", $1 + $2 }' | sort -n | sed -n 1p
}

cargo check -q
base=$(seconds none)
echo "cargo check, with $BINDINGS bindings of $(wc -c <big.ptx) B of PTX; processor time, the least of $RUNS runs:"
echo "  none        $base s"
for form in block bounded standalone modules; do
    awk -v form=$form -v time="$(seconds $form)" -v base="$base" \
        'BEGIN { printf "  %-11s %.3f s (+%.2f s)\n", form, time, time - base }'
done

cargo build -q --release
echo "copies of the image in a release binary:"
for form in block bounded standalone modules; do
    binary=$CARGO_TARGET_DIR/release/$form
    copies=$(grep -a -c $MARK "$binary")
    printf '  %-11s %d, in %d B\n' $form "$copies" "$(wc -c <"$binary")"
    ((copies == 1))
done
