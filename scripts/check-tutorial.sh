#!/usr/bin/env bash
# Follows docs/tutorial.md outside the checkout, against the committed HEAD. It needs crates.io and nvcc, but no GPU.
set -euo pipefail
source "$(dirname "$0")/outside.sh"
unset CUDAARCHS CUDA_COMPUTE_CAP
page=$(<"$occ/docs/tutorial.md")

# on_page TEXT: the page must hold TEXT.
on_page() {
    [[ $page == *"$1"* ]] || fail "docs/tutorial.md lacks:" "$1"
}

# apply N FILE: makes the edit of the page's Nth diff.
apply() {
    local diff old new text
    diff=$(awk -v n="$1" '/^```/ { inside = $0 == "```diff" && ++seen == n; next } inside' <<<"$page")
    old=$(sed -n 's/^[- ]//p' <<<"$diff") new=$(sed -n 's/^[+ ]//p' <<<"$diff") text=$(<"$2")
    [[ -n $old && $text == *"$old"* ]] || fail "$2 lacks:" "$old"
    printf '%s\n' "${text/"$old"/"$new"}" >"$2"
}

restore() {
    cp -R "$occ"/tutorial/{build.rs,examples,kernels,src} .
}

echo "== the page shows the crate's files, and no other code"
files=(build.rs kernels/filter.cu src/lib.rs src/main.rs examples/graph.rs)
for file in "${files[@]}"; do
    on_page $'\n'"$(<"$occ/tutorial/$file")"$'\n```'
done
[[ $(grep -cE '^```(rust|cuda)' <<<"$page") == "${#files[@]}" ]] || fail "the page has code that the crate lacks"

echo "== from a git URL"
cd "$scratch"
cargo new -q --vcs none filter
cd filter
cargo add -q occ-runtime --git "file://$occ"
cargo add -q occ-build --build --git "file://$occ"
restore
cargo build -q --bins --examples

echo "== the documentation says what a kernel needs"
cargo doc -q --lib --no-deps
grep -q '<code>signal</code>: <code>out.len()</code> elements' "${CARGO_TARGET_DIR:-target}/doc/filter/fn.smooth.html" ||
    fail "the documentation of smooth has no formula"

echo "== the page's mistakes"
finding='`blend` takes `from` as parameter 2, but the binding has `to` there; put them in the order `from, to`'
on_page "$finding"
apply 1 src/lib.rs
refused "$finding"
restore
apply 2 kernels/filter.cu
cargo build -q
restore

echo "== an edited source is checked again"
edit 's/float\* out, const float\* signal/double* out, const float* signal/' kernels/filter.cu
refused '`smooth` takes a pointer to `f64` as parameter 1'
restore

echo "== a source that is not built"
rm build.rs
refused '`kernels/filter.cu` is not compiled, because the crate has no build script'
echo 'fn main() {}' >build.rs
refused 'the build script does not compile `kernels/filter.cu`'
restore

echo "== named architectures get the same checks"
apply 1 src/lib.rs
CUDAARCHS="80;90" refused "$finding"
restore

echo "== the kernel, the binding and the loader of docs/building.md"
# blocks FENCE: the page's blocks of that kind.
blocks() {
    awk -v fence="$1" '/^```/ { inside = $0 == "```" fence; next } inside' "$occ/docs/building.md"
}
blocks cuda >kernels/blas.cu
blocks rust,ignore >src/lib.rs
cargo check -q --lib --features occ-runtime/nvrtc
rm kernels/blas.cu
restore

echo "== occ report and occ bind"
install_occ
export PATH=$scratch/installed/bin:$PATH
output=$(CUDA_VISIBLE_DEVICES='' occ report kernels/filter.cu --device h100)
[[ $output == *"2 kernels, compiled by ptxas"* ]] || fail "the report lacks the kernels:" "$output"
occ bind kernels/filter.cu >src/lib.rs
on_page "$(grep 'fn blend' src/lib.rs)"
cargo build -q --lib
restore
echo '__global__ void run() { NAME; }' >"$scratch/macro.cu"
output=$(occ bind "$scratch/macro.cu" 2>&1) && fail "bound a source that does not compile"
[[ $output == *"macro.cu:1: error"* ]] || fail "the error names no line:" "$output"
occ bind "$scratch/macro.cu" -D NAME=return >/dev/null

echo "== from packages"
unpack occ-build occ-image occ-macros occ-runtime
cat >Cargo.toml <<TOML
[package]
name = "filter"
version = "0.1.0"
edition = "2024"

[dependencies]
occ-runtime = "0.1"

[build-dependencies]
occ-build = "0.1"
TOML
# A patch stands in for the registry.
mkdir "$scratch/.cargo"
for crate in occ-build occ-image occ-macros occ-runtime; do
    echo "patch.crates-io.$crate.path = \"unpacked/$crate\""
done >"$scratch/.cargo/config.toml"
OCC_SHIP=filter cargo build -q --bins --examples

echo "== with shipped images and no nvcc"
cargo package -q --no-verify --exclude-lockfile --target-dir "$scratch/packed"
tar -x -z -m -f "$scratch/packed/package/filter-0.1.0.crate" -C "$scratch"
cd "$scratch/filter-0.1.0"
export NVCC=absent
cargo build -q --bins --examples
apply 2 kernels/filter.cu
output=$(cargo build -q 2>&1) && fail "built with a stale image"
[[ $output == *"the shipped image of kernels/filter.cu is stale"* ]] || fail "the error names no stale image:" "$output"

echo "== with shipped images and no build script"
restore
rm build.rs
edit '/^build = /d' Cargo.toml
cargo build -q
apply 2 kernels/filter.cu
refused 'the shipped image of `kernels/filter.cu` is stale'
