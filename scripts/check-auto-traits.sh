#!/usr/bin/env bash
# Checks that tests/release/auto_traits.rs names every public type. rustdoc says which those are.
set -euo pipefail
cd "$(dirname "$0")/.."

# With the flags of CI's own run, cargo has nothing left to do there.
RUSTDOCFLAGS="-D warnings" cargo doc --quiet --workspace --no-deps --all-features
status=0
for crate in occ_build occ_image occ_runtime; do
    types=$(grep -oE '(struct|enum|union)\.\w+\.html">[^<]+' "${CARGO_TARGET_DIR:-target}/doc/$crate/all.html" | cut -d'>' -f2)
    for type in $types; do
        grep -qE "^[^/]*\b$crate::$type\b" tests/release/auto_traits.rs || {
            echo "tests/release/auto_traits.rs does not state the auto traits of \`$crate::$type\`" >&2
            status=1
        }
    done
done
exit $status
