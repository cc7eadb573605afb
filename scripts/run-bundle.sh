#!/usr/bin/env bash
# Runs a bundle made by bundle.sh. Arguments choose the parts: tests, examples, memcheck, bench.
# The default is the first two. Benchmark files go to $RESULTS, or else to results/ in the bundle.
set -uo pipefail
cd "$(dirname "$0")"
export OCC_REQUIRE_GPU=1

failed=()
attempt() {
    echo "== $*"
    "$@" || failed+=("$*")
}
examples() {
    for program in bin/*; do
        case $program in
            bin/gpu-tests | bin/occ | bin/bench_*) ;;
            *) attempt "$@" "$program" ;;
        esac
    done
}

[ $# -gt 0 ] || set -- tests examples
for part; do
    case $part in
        tests) attempt bin/gpu-tests ;;
        examples) examples ;;
        memcheck)
            examples compute-sanitizer --tool memcheck --error-exitcode 1
            # Some tests provoke driver errors on purpose, and some make a kernel fault in a child process.
            attempt compute-sanitizer --tool memcheck --error-exitcode 1 --report-api-errors no \
                --target-processes application-only bin/gpu-tests
            ;;
        bench)
            attempt bin/bench_launch
            attempt bin/bench_graph
            attempt bin/bench_load
            attempt bin/bench_shapes "${RESULTS:-results}"
            ;;
        *) echo "unknown part \`$part\`; the parts are tests, examples, memcheck and bench" >&2; exit 2 ;;
    esac
done

if [ ${#failed[@]} -gt 0 ]; then
    printf 'failed: %s\n' "${failed[@]}"
    exit 1
fi
echo "all passed"
