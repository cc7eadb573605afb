#!/usr/bin/env bash
# Runs a bundle made by bundle.sh, which it unpacks beside itself. Arguments choose the parts: tests, examples,
# memcheck, bench, releases, or unpack to run nothing. The default is the first two. Benchmark files go to $RESULTS, or
# else to results/ in the bundle.
set -uo pipefail
results=$(realpath -m "${RESULTS:-$(dirname "$0")/results}")
cd "$(dirname "$0")" || exit
bundle=$PWD
export OCC_REQUIRE_GPU=1

failed=()
attempt() {
    echo "== ${PWD#"$bundle"/}: $*"
    "$@" || failed+=("${PWD#"$bundle"/}: $*")
}
examples() {
    for program in bin/*; do
        case $program in
            bin/gpu-tests | bin/occ | bin/bench_*) ;;
            *) attempt "$@" "$program" ;;
        esac
    done
}
# The programs find their data files from the folder that this enters.
enter() {
    [ -d "$bundle/$1" ] || { echo "this bundle lacks \`$1\`; run \`scripts/bundle.sh $1\`" >&2; exit 2; }
    cd "$bundle/$1" || exit
}

for archive in *.tar.xz; do
    rm -rf "${archive%.tar.xz}"
    tar -xJf "$archive" --no-same-owner || exit
done

[ $# -gt 0 ] || set -- tests examples
for part; do
    case $part in
        unpack) ;;
        tests) enter checkout; attempt bin/gpu-tests ;;
        examples) enter checkout; examples ;;
        memcheck)
            enter checkout
            examples compute-sanitizer --tool memcheck --error-exitcode 1
            # Some tests provoke driver errors on purpose, and some make a kernel fault in a child process.
            attempt compute-sanitizer --tool memcheck --error-exitcode 1 --report-api-errors no \
                --target-processes application-only bin/gpu-tests
            ;;
        bench)
            enter checkout
            attempt bin/bench_launch
            attempt bin/bench_graph
            attempt bin/bench_load
            attempt bin/bench_variants
            attempt bin/bench_shapes "$results"
            attempt bin/bench_shapes --specialize
            attempt bin/bench_shapes --bounded
            attempt bin/bench_shapes --checks "$results"
            ;;
        releases)
            enter releases
            for release in *; do
                enter "releases/$release"
                read -ra skips <gpu-tests.args
                attempt bin/gpu-tests "${skips[@]}"
                examples
            done
            ;;
        *) echo "unknown part \`$part\`; the parts are tests, examples, memcheck, bench, releases and unpack" >&2; exit 2 ;;
    esac
done

if [ ${#failed[@]} -gt 0 ]; then
    printf 'failed: %s\n' "${failed[@]}"
    exit 1
fi
[ "$*" = unpack ] || echo "all passed"
