#!/usr/bin/env bash
# Packages and verifies the published crates of the committed HEAD.
# It needs no toolkit, and after `cargo fetch` no network.
set -euo pipefail
source "$(dirname "$0")/outside.sh"

crates=(occ-image occ-macros occ-build occ-runtime occ-cli)
cd "$occ"

echo "== each package holds its sources, its readme and the licences, and nothing else"
for crate in "${crates[@]}"; do
    expected=$(cd "$crate" && git ls-files src '*.md' ':!tests' && printf '%s\n' README.md LICENSE-{APACHE,MIT})
    listed=$(cargo package -q --offline --list -p "$crate" | grep -vxE 'Cargo\.(toml|toml\.orig|lock)|\.cargo_vcs_info\.json')
    diff <(sort -u <<<"$expected") <(sort <<<"$listed") || fail "the package $crate holds other files"
done

# Cargo verifies each package against the others as if a registry held them, and takes what it has unpacked or built of
# a registry's version for current. Only the other dependencies may be left from an earlier run.
echo "== each package builds"
rm -rf "$CARGO_TARGET_DIR"/{package,debug/.fingerprint/occ-*} "${CARGO_HOME:-$HOME/.cargo}"/registry/{src,cache}/-*/occ-*
cargo package -q --offline --locked "${crates[@]/#/--package=}"
