#!/usr/bin/env bash
# Builds each release's examples and tests, unchanged, against the crates of this checkout, and runs the tests that need
# no GPU. They run on this checkout's simulated driver, because the runtime may call functions that an older one lacks.
# tests/release/left-out.txt lists what is left out, and why. The script needs the repository's history.
#
#   check-release.sh                  the check
#   check-release.sh --bundle FOLDER  packs the examples and GPU tests for `FOLDER/run.sh releases` instead
set -euo pipefail

releases=(
    fe6b9fb487fc0eb8ba5eac294c7da68eae69c6dc
    7c4221df871dc0d9345f7005b4c2e7d68e5ce0d1
)
suites=(simulated model ui_accepted)

die() {
    echo "$*" >&2
    exit 1
}

case $#:${1-} in
    0:) bundle= ;;
    2:--bundle) mkdir -p "$2" && bundle=$(realpath "$2") ;;
    *) die "usage: $0 [--bundle FOLDER]" ;;
esac
cd "$(dirname "$0")/.."
repo=$PWD
list=tests/release/left-out.txt
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-target}")
export CARGO_TARGET_DIR
root=$CARGO_TARGET_DIR/tmp/releases

# The list without its comments, a byte-order mark or carriage returns.
entries() {
    sed -e '1s/^\xef\xbb\xbf//' -e 's/\r$//' -e '/^\s*\(#\|$\)/d' "$repo/$list"
}

# The names that the list leaves out of release $1's suite $2, or its files if $2 is `file`.
left_out() {
    entries | awk -v release="$1" -v suite="$2" '$1 == release && $2 == suite { print $3 }'
}

check_list() {
    local release suite name kind reason
    while read -r release suite name kind reason; do
        [[ " ${releases[*]} " =~ \ $release[0-9a-f]{33}\  ]] || die "$list: \`$release\` is not a release's first 7 digits"
        [[ " file gpu ${suites[*]} " == *" $suite "* ]] || die "$list: \`$suite\` is none of: file gpu ${suites[*]}"
        [[ $kind =~ ^(hidden|detail|conflict)$ && $reason ]] || die "$list: \`$name\` needs a known kind and a reason"
    done < <(entries)
}

# Prints the tables of a manifest whose names match $1.
tables() {
    awk -v names="$1" '/^\[/ { wanted = $0 ~ "^\\[+(" names ")[].]" } wanted'
}

# This checkout's crates keep their places in the workspace, so cargo reuses what it has built of them.
make_workspace() {
    rm -rf "$root"
    mkdir -p "$root"
    git ls-tree -d --name-only HEAD | while read -r folder; do ln -s "$repo/$folder" "$root"; done
    cp Cargo.lock "$root"
    tables 'workspace|profile' <Cargo.toml |
        sed -e '/^default-members/d' -e 's|^members = \[|&"releases/*", |' >"$root/Cargo.toml"
}

# Makes a package of commit $1, and adds its examples to `targets`.
add_release() {
    local release=${1:0:7} file name
    local package=$root/releases/$release
    git cat-file -e "$1^{commit}" 2>/dev/null || die "this clone lacks commit $1; run \`git fetch --unshallow\`"
    mkdir -p "$package"
    # The files get the commit's time, so cargo does not take them for changed.
    git archive "$1" examples tests | tar -x -C "$package"
    for file in $(left_out "$release" file); do
        [ -f "$package/$file" ] || die "$list: $release has no file \`$file\`"
        : >"$package/$file"
        touch -r "$package/tests/gpu/main.rs" "$package/$file"
    done

    printf '[profile.dev.package.release-%s]\ndebug = false\nincremental = false\n' "$release" >>"$root/Cargo.toml"
    {
        printf '[package]\nname = "release-%s"\nedition = "2024"\nautoexamples = false\n' "$release"
        # The files' times do not show which are left out, so the version does.
        printf 'version = "0.0.0+%s"\n' "$(left_out "$release" file | cksum | cut -d' ' -f1)"
        git show "$1:Cargo.toml" | tables 'dev-dependencies|target|test' | sed 's|path = "|&../../|'
        # All examples land in one folder, so each is named after its release.
        for file in $(cd "$package" && echo examples/*.rs examples/*/main.rs); do
            name=$(basename "${file%/main.rs}" .rs)
            printf '[[example]]\nname = "%s"\npath = "%s"\n' "$name-$release" "$file"
            [[ $bundle && $name == bench_* ]] || targets+=(--example "$name-$release")
        done
    } >"$package/Cargo.toml"
}

# The names and paths of release $1's programs of kind $2, which is `test` or `example`.
programs() {
    sed -n "\|/releases/$1/Cargo.toml|s|.*\"kind\":\[\"$2\"\][^}]*\"name\":\"\([^\"]*\)\".*\"executable\":\"\([^\"]*\)\".*|\1 \2|p" \
        "$root/built.json"
}

# Sets `program` to release $1's suite $2, and `skips` to the arguments that leave out its listed tests.
find_suite() {
    local known name
    program=$(programs "$1" test | sed -n "s/^$2 //p")
    known=$("$program" --list)
    skips=(--exact)
    for name in $(left_out "$1" "$2"); do
        grep -qxF "$name: test" <<<"$known" || die "$list: \`$2\` of $1 has no test \`$name\`"
        skips+=(--skip "$name")
    done
}

check() {
    local release suite failed=()
    for release; do
        cd "$root/releases/$release"
        # The GPU tests are run from a bundle. Here only their part of the list is checked.
        find_suite "$release" gpu
        for suite in "${suites[@]}"; do
            echo "== $release: $suite"
            find_suite "$release" "$suite"
            "$program" --quiet "${skips[@]}" || failed+=("$release: $suite")
        done
    done
    [ ${#failed[@]} = 0 ] || die "$(printf 'failed: %s\n' "${failed[@]}")"
}

pack() {
    local release folder name path
    for release; do
        folder=$root/bundle/releases/$release
        mkdir -p "$folder/bin" "$folder/tests"
        programs "$release" example | while read -r name path; do
            strip -o "$folder/bin/${name%-*}" "$path"
        done
        find_suite "$release" gpu
        strip -o "$folder/bin/gpu-tests" "$program"
        echo "${skips[*]}" >"$folder/gpu-tests.args"
        cp -r "$root/releases/$release/tests/data" "$folder/tests"
    done
    # The programs are mostly alike, which a dictionary larger than any of them turns to account.
    tar -c -C "$root/bundle" releases | xz --threads=1 --lzma2=preset=1,dict=32MiB >"$bundle/releases.tar.xz"
    cp scripts/run-bundle.sh "$bundle/run.sh"
}

check_list
make_workspace
targets=(--test gpu)
[ "$bundle" ] || targets+=("${suites[@]/#/--test=}")
short=()
for commit in "${releases[@]}"; do
    add_release "$commit"
    short+=("${commit:0:7}")
done
# One build of the whole workspace gives every dependency one set of features.
cargo build --manifest-path "$root/Cargo.toml" --workspace "${targets[@]}" --keep-going \
    --message-format=json-render-diagnostics >"$root/built.json"

if [ "$bundle" ]; then pack "${short[@]}"; else check "${short[@]}"; fi
