#!/usr/bin/env bash
# Builds crates outside the checkout against the committed HEAD, in each way that a user gets occ.
# It needs crates.io, and neither a CUDA toolkit nor a GPU.
set -euo pipefail

repo=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export CARGO_TARGET_DIR=${OCC_CONSUMER_TARGET:-$scratch/target}
export CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0 CARGO_TERM_COLOR=never

# A repository of its own, so that a shallow or detached checkout serves as well as any.
occ=$scratch/occ
mkdir "$occ"
git -C "$repo" archive HEAD | tar -x -m -C "$occ"
git -C "$occ" init -q
git -C "$occ" add -A -f
git -C "$occ" -c user.name=occ -c user.email=occ@example.invalid -c commit.gpgsign=false commit -q -m HEAD
from_git="git = \"file://$occ\""

# consumer NAME: enters a new crate whose main is the quickstart. Standard input lists its dependencies.
consumer() {
    echo "== $1"
    mkdir -p "$scratch/$1/src" "$scratch/$1/examples/kernels"
    cd "$scratch/$1"
    printf '[package]\nname = "%s"\nedition = "2024"\n\n[workspace]\n\n[dependencies]\n' "$1" >Cargo.toml
    cat >>Cargo.toml
    cp "$occ/examples/quickstart.rs" src/main.rs
    cp "$occ"/examples/kernels/quickstart.* examples/kernels/
    ln -s ../examples/kernels src/kernels
}

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

run_quickstart() {
    local output
    output=$(cargo run -q)
    grep -q 'histogram .*grid' <<<"$output" || fail "the quickstart printed no plan:" "$output"
}

# refused TEXT: the crate must fail to compile with exactly one error, which holds TEXT.
refused() {
    local output
    if output=$(cargo build -q --message-format short 2>&1); then
        fail "compiled, in place of the error: $1"
    fi
    [[ $output == *"$1"* && $output == *"due to 1 previous error"* ]] || fail "expected only the error: $1" "$output"
}

# edit SCRIPT FILE: `sed -i`, whose spelling differs between systems.
edit() {
    sed "$1" "$2" >"$scratch/edited"
    cp "$scratch/edited" "$2"
}

consumer from-git <<<"occ-runtime = { $from_git }"
run_quickstart

echo "== an edited image is checked again"
edit 's/\.param \.u32 saxpy_param_3/.param .u64 saxpy_param_3/' examples/kernels/quickstart.ptx
refused 'parameter 4 of `saxpy` is 8 bytes in examples/kernels/quickstart.ptx, but `i32` is 4'

consumer tune-without-its-feature <<<"occ-runtime = { $from_git }"
edit 's/quickstart.ptx", grid_stride/&, tune/' src/main.rs
refused '`tune` needs a cargo feature'

consumer image-from-build-script <<<"occ-runtime = { $from_git }"
edit 's|image = "examples/kernels/|image = "$OUT_DIR/|' src/main.rs
refused 'the crate has no build script'
cat >build.rs <<'RUST'
fn main() {
    let out = std::path::PathBuf::from(std::env::var_os("OUT_DIR").unwrap());
    std::fs::copy("examples/kernels/quickstart.ptx", out.join("quickstart.ptx")).unwrap();
}
RUST
run_quickstart

consumer renamed-in-edition-2021 <<<"gpu = { package = \"occ-runtime\", $from_git }"
edit 's/edition = "2024"/edition = "2021"/' Cargo.toml
edit 's/occ_runtime/gpu/; s/quickstart.ptx", grid_stride/&, crate = gpu/' src/main.rs
run_quickstart

# The packages depend on each other through the registry, so a patch stands in for it.
(cd "$occ" && cargo package -q --no-verify -p occ-image -p occ-macros -p occ-runtime --target-dir "$scratch/packed")
for crate in occ-image occ-macros occ-runtime; do
    mkdir -p "$scratch/unpacked/$crate"
    tar -x -z -m -f "$scratch/packed/package/$crate"-[0-9]*.crate -C "$scratch/unpacked/$crate" --strip-components 1
done
consumer from-packages <<TOML
occ-runtime = { path = "../unpacked/occ-runtime" }

[patch.crates-io]
occ-image = { path = "../unpacked/occ-image" }
occ-macros = { path = "../unpacked/occ-macros" }
TOML
run_quickstart

# with_cudarc NAME FEATURES: a consumer that makes its own choice of cudarc's features.
with_cudarc() {
    consumer "$1" <<TOML
occ-runtime = { $from_git }
cudarc = { version = "0.19", default-features = false, features = [$2] }

[features]
all = ["occ-runtime/tune", "occ-runtime/f16", "occ-runtime/f8", "occ-runtime/nvrtc"]
TOML
}

for version in cuda-12000 cuda-12080 cuda-13000; do
    with_cudarc "$version" "\"$version\""
    cargo build -q
    cargo build -q --features all
done

# cudarc takes its CUDA version from the nvcc on the PATH. It knows neither every newer one, nor what
# occ needs in an older one, so the README and the compiler name a mend, which has to work.
mend='cargo add cudarc@0.19 --no-default-features --features cuda-12000'
grep -qF "$mend" "$occ/README.md" || fail "the README lacks: $mend"
mkdir "$scratch/bin"
for version in 11.5 13.5; do
    consumer "nvcc-${version/./-}" <<<"occ-runtime = { $from_git }"
    printf '#!/bin/sh\nprintf "nvcc\\n\\n\\nCuda compilation tools, release %s, V%s.0\\n"\n' \
        "$version" "$version" >"$scratch/bin/nvcc"
    chmod +x "$scratch/bin/nvcc"
    # cudarc asks nvcc again only when a variable such as this one changes.
    with_nvcc=(env PATH="$scratch/bin:$PATH" CUDA_ROOT="$scratch/$version" cargo check -q)
    if ! output=$("${with_nvcc[@]}" 2>&1); then
        [[ $output == *"$mend"* || $output == *"Unsupported cuda toolkit version"* ]] ||
            fail "with nvcc $version, the error names neither the mend nor what the README quotes:" "$output"
    fi
    $mend --quiet
    "${with_nvcc[@]}"
done

# Linking would need the toolkit's libraries.
with_cudarc dynamic-linking '"cuda-12080", "dynamic-linking"'
cargo check -q

echo "== cargo install"
cargo install -q --locked --debug --git "file://$occ" --root "$scratch/installed" occ-cli
"$scratch/installed/bin/occ" --version
