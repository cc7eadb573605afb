#!/usr/bin/env bash
# Builds crates outside the checkout against the committed HEAD, in each way that a user gets occ.
# It needs crates.io, and neither a CUDA toolkit nor a GPU.
set -euo pipefail

source "$(dirname "$0")/outside.sh"
from_git="git = \"file://$occ\""

# consumer NAME: enters a new crate whose main is the quickstart. Standard input lists its dependencies.
consumer() {
    echo "== $1"
    mkdir -p "$scratch/$1/src" "$scratch/$1/kernels"
    cd "$scratch/$1"
    printf '[package]\nname = "%s"\nedition = "2024"\n\n[workspace]\n\n[dependencies]\n' "$1" >Cargo.toml
    cat >>Cargo.toml
    cp "$occ/examples/quickstart.rs" src/main.rs
    cp "$occ"/examples/kernels/quickstart.* kernels/
    ln -s ../kernels src/kernels
}

run_quickstart() {
    local output
    output=$(cargo run -q)
    grep -q 'histogram .*grid' <<<"$output" || fail "the quickstart printed no plan:" "$output"
}

consumer from-git <<<"occ-runtime = { $from_git }"
run_quickstart

echo "== an edited image is checked again"
edit 's/\.param \.u32 saxpy_param_3/.param .u64 saxpy_param_3/' kernels/quickstart.ptx
refused 'parameter 4 of `saxpy` is 8 bytes in kernels/quickstart.ptx, but `i32` is 4'

consumer tune-without-its-feature <<<"occ-runtime = { $from_git }"
edit 's/quickstart.ptx", grid_stride/&, tune/' src/main.rs
refused '`tune` needs a cargo feature'

consumer image-from-build-script <<<"occ-runtime = { $from_git }"
edit 's|image = "kernels/|image = "$OUT_DIR/|' src/main.rs
refused 'the crate has no build script'
cat >build.rs <<'RUST'
fn main() {
    let out = std::path::PathBuf::from(std::env::var_os("OUT_DIR").unwrap());
    std::fs::copy("kernels/quickstart.ptx", out.join("quickstart.ptx")).unwrap();
}
RUST
run_quickstart

consumer renamed-in-edition-2021 <<<"gpu = { package = \"occ-runtime\", $from_git }"
edit 's/edition = "2024"/edition = "2021"/' Cargo.toml
edit 's/occ_runtime/gpu/; s/quickstart.ptx", grid_stride/&, crate = gpu/' src/main.rs
run_quickstart

# The packages depend on each other through the registry, so a patch stands in for it.
unpack occ-image occ-macros occ-runtime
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
install_occ
"$scratch/installed/bin/occ" --version
