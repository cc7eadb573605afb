# Sourced by the scripts that build crates outside the checkout. It leaves the committed HEAD in the repository $occ.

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

fail() {
    printf '%s\n' "$@" >&2
    exit 1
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

# unpack CRATE...: puts what `cargo package` makes of each into $scratch/unpacked.
unpack() {
    (cd "$occ" && cargo package -q --no-verify "${@/#/--package=}" --target-dir "$scratch/packed")
    for crate; do
        mkdir -p "$scratch/unpacked/$crate"
        tar -x -z -m -f "$scratch/packed/package/$crate"-[0-9]*.crate -C "$scratch/unpacked/$crate" --strip-components 1
    done
}

# Installs the `occ` command from the git URL, into $scratch/installed/bin. It builds in a folder of its own, because
# in a shared one `cargo install --git` takes an earlier commit's crates for current.
install_occ() {
    cargo install -q --locked --debug --git "file://$occ" --root "$scratch/installed" \
        --target-dir "$scratch/install-target" occ-cli
}
