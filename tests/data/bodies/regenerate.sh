#!/bin/sh
# Rebuilds the PTX of kernels.cu. Needs nvcc of CUDA 13 and clang 19 or later, and no GPU.
set -eu
cd "$(dirname "$0")"

# DWARF and the directories of source files would tie the PTX to one machine.
portable() {
    sed -E '/^\s*\.section\s+\.debug_(abbrev|info|loc|ranges|macinfo|pubnames|pubtypes)/,/^\s*\}/d
        s/^(\.target .*), debug/\1/
        s|^(\s*\.file\s+[0-9]+ ").*/|\1|'
}

nvcc -ptx -O3 -lineinfo -arch=sm_90 kernels.cu -o - | portable >nvcc.ptx
nvcc -ptx -G -arch=sm_90 kernels.cu -o - | portable >nvcc-debug.ptx
for level in 0 3; do
    "${CLANG:-clang}" -x cuda --cuda-device-only --cuda-gpu-arch=sm_90 --cuda-feature=+ptx80 \
        -nocudainc -nocudalib -S -O$level kernels.cu -o clang-O$level.ptx
done
