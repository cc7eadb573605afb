#!/usr/bin/env bash
# Builds programs into dist/, for a GPU machine that has no Rust. Copy the folder there and run `dist/run.sh`.
# Arguments choose what is built, and the default is both:
#
#   checkout  this checkout's GPU tests, examples, benchmarks and `occ` command
#   releases  each release's GPU tests and examples, against this checkout's crates
set -euo pipefail
cd "$(dirname "$0")/.."

checkout() {
    local folder=${CARGO_TARGET_DIR:-target}/tmp/bundle/checkout program name
    local targets=($(sed -n 's/^ *{ name = "\([^"]*\)".*/--example=\1/p' examples/Cargo.toml)
        $(sed -n 's/^ *{ name = "\([^"]*\)".*/--bench=\1/p' benches/Cargo.toml))
    rm -rf "$folder"
    mkdir -p "$folder/bin" "$folder/tests"
    cargo build --release --workspace --features cublas --bin occ "${targets[@]}" --test gpu \
        --message-format=json-render-diagnostics |
        sed -n 's/.*"executable":"\([^"]*\)".*/\1/p' |
        while read -r program; do
            name=$(basename "$program")
            # The names of tests and benchmarks end in a hash.
            case $program in
                */deps/gpu-*) name=gpu-tests ;;
                */deps/*) name=bench_${name%-*} ;;
            esac
            strip -o "$folder/bin/$name" "$program"
        done
    cp -r tests/data "$folder/tests"
    # The programs are mostly alike, which a dictionary larger than any of them turns to account.
    tar -c -C "$folder/.." checkout | xz --threads=1 --lzma2=preset=1,dict=32MiB >dist/checkout.tar.xz
}

rm -rf dist
mkdir dist
[ $# -gt 0 ] || set -- checkout releases
for part; do
    case $part in
        checkout) checkout ;;
        releases) scripts/check-release.sh --bundle dist ;;
        *) echo "unknown part \`$part\`; the parts are checkout and releases" >&2; exit 2 ;;
    esac
done
cp scripts/run-bundle.sh dist/run.sh
echo "dist/ holds $(du -sh dist | cut -f1)"
