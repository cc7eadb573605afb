#!/usr/bin/env bash
# Regenerates the committed images of the examples and the GPU tests from their sources.
# Needs CUDA 13.0's nvcc on the PATH, and for the Triton kernel a python3 with the triton package. No GPU is needed.
set -euo pipefail
cd "$(dirname "$0")/.."

for source in examples/kernels/*.cu tests/gpu/kernels/*.cu tests/simulated/kernels/*.cu; do
    [ -e "$source" ] || continue
    # A source that needs more than Turing says so in a line "// arch: sm_90".
    arch=$(sed -n 's|^// arch: ||p' "$source")
    # Any other flags stand in a line "// flags: -lineinfo".
    read -ra flags <<<"$(sed -n 's|^// flags: ||p' "$source")"
    nvcc -ptx -std=c++17 -arch="${arch:-sm_75}" "${flags[@]}" "$source" -o "${source%.cu}.ptx"
    # Line numbers name their files without this machine's folders.
    sed -i -E 's|^(\s*\.file\s+[0-9]+ ")[^"]*/|\1|' "${source%.cu}.ptx"
done
# The race detector joins other modules, so it has no header. It is compiled with each of them, so it is kept short.
detector=occ-image/src/race/device/detector
nvcc -ptx -std=c++17 -arch=sm_75 -rdc=true $detector.cu -o $detector.ptx
sed -i -E '/^\s*(\/\/|$|\.(version|target|address_size))/d; s/^\.visible \.func/.func/; s/\s+/ /g; s/^ //' $detector.ptx
nvcc -cubin -arch=sm_90 examples/kernels/quickstart.cu -o examples/kernels/quickstart.sm_90.cubin
(cd tests/data/built && OCC_SHIP=built CUDAARCHS="75-virtual;90" cargo check -q)

if python3 -c 'import triton' 2>/dev/null; then
    python3 -B examples/kernels/triton_lerp.py examples/kernels/triton_lerp.ptx
else
    echo "python3 has no triton, so triton_lerp.ptx stays as it is" >&2
fi
