#!/usr/bin/env bash
# Builds the GPU tests, the examples and the `occ` command into dist/, for a GPU machine that has no Rust.
# Copy the folder there and run `dist/run.sh`.
set -euo pipefail
cd "$(dirname "$0")/.."

rm -rf dist
mkdir -p dist/bin dist/tests
cargo build --release -p occ-workspace -p occ-cli --bins --examples --test gpu --message-format=json-render-diagnostics |
    sed -n 's/.*"executable":"\([^"]*\)".*/\1/p' |
    while read -r program; do
        name=$(basename "$program")
        strip -o "dist/bin/${name/#gpu-*/gpu-tests}" "$program"
    done
cp -r tests/data dist/tests/
cp scripts/run-bundle.sh dist/run.sh
echo "dist/ holds $(du -sh dist | cut -f1)"
