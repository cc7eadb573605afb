#!/usr/bin/env bash
# Checks that the examples of the first release compile, unchanged, against the crates of this checkout.
# It needs the repository's history. tests/release covers the names and keys that they do not use.
set -euo pipefail

release=fe6b9fb487fc0eb8ba5eac294c7da68eae69c6dc
repo=$(cd "$(dirname "$0")/.." && pwd)
git -C "$repo" cat-file -e "$release^{commit}" 2>/dev/null || {
    echo "this clone lacks commit $release; run \`git fetch --unshallow\`" >&2
    exit 1
}

# The workspace's build folder and lock file let cargo reuse every dependency.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$repo/target}
crate=$CARGO_TARGET_DIR/tmp/first-release
rm -rf "$crate"
mkdir -p "$crate"
git -C "$repo" archive "$release" examples | tar -x -m -C "$crate"
cp "$repo/Cargo.lock" "$crate"
cat >"$crate/Cargo.toml" <<TOML
[package]
name = "first-release"
edition = "2024"

[workspace]

[dev-dependencies]
occ-runtime = { path = "$repo/occ-runtime", features = ["f16", "f8", "nvrtc", "tune"] }
occ-image = { path = "$repo/occ-image" }
cudarc = { version = "0.19.10", default-features = false, features = ["std", "driver", "nvrtc"] }
fastrand = "2"
half = "2"

[profile.dev]
debug = "line-tables-only"
TOML
cargo check --quiet --examples --manifest-path "$crate/Cargo.toml"
