#!/bin/sh
# Rebuilds the images that are made from src/ and ptx/hand-*.ptx. Tests only read the results.
#
# Needs no GPU, but on PATH: nvcc and ptxas of CUDA 13, rustc, and a python3 that has numba-cuda and
# can load NVRTC 13. OLD_PTXAS names a ptxas of CUDA 12.1 to 12.8, which writes the older ELF ABI,
# and NEW_PTXAS one of CUDA 13.5 or later. OLD_FATBINARY names a fatbinary of CUDA 12.
set -eu
: "${OLD_PTXAS:?name a ptxas of CUDA 12.1 to 12.8}"
: "${OLD_FATBINARY:?name a fatbinary of CUDA 12}"
: "${NEW_PTXAS:?name a ptxas of CUDA 13.5 or later}"
cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

nvcc -ptx -arch=sm_90 src/resources.cu -o ptx/resources-sm90.ptx
nvcc -cubin -arch=sm_75 src/resources.cu -o cubin/resources-sm75.cubin
nvcc -cubin -arch=sm_90 src/resources.cu -o cubin/resources-sm90.cubin
nvcc -cubin -arch=sm_120a src/resources.cu -o cubin/resources-sm120a.cubin
nvcc -cubin -arch=sm_90 -rdc=true src/resources.cu -o cubin/relocatable-sm90.cubin
nvcc -cubin -arch=sm_90 src/signatures.cu -o cubin/signatures-sm90.cubin
ptxas -arch=sm_90 ptx/hand-directives-sm90.ptx -o cubin/directives-sm90.cubin
nvcc -fatbin -gencode 'arch=compute_75,code=compute_75' -gencode 'arch=compute_90,code=sm_90' \
    src/signatures.cu -o fatbin/signatures.fatbin
nvcc -ptx -arch=sm_75 src/launches.cu -o ptx/launches-sm75.ptx
nvcc -ptx -arch=sm_75 ../../occ-cli/tests/data/tiles.cu -o ../../occ-cli/tests/data/tiles.ptx
nvcc -ptx -arch=sm_90 src/tiles.cu -o ptx/tiles-sm90.ptx
nvcc -cubin -arch=sm_90 src/tiles.cu -o cubin/tiles-sm90.cubin
nvcc -fatbin -arch=sm_90 src/tiles.cu -o fatbin/tiles.fatbin
nvcc -fatbin -gencode 'arch=compute_90,code=compute_90' src/tiles.cu -o fatbin/tiles-compressed.fatbin
"$NEW_PTXAS" -arch=sm_107 ptx/resources-sm90.ptx -o cubin/resources-sm107.cubin
for arch in 75 86 90 120; do
    ptxas -arch=sm_$arch ../../examples/kernels/shapes_common.ptx -o cubin/habits-sm$arch.cubin \
        -e gemm_x_is_row,jacobi_2d_x_is_row,upwind_z_is_inner,sum_thread_atomics,dot_warp_atomics,layer_norm,histogram_shared
done
fatbinary --create=fatbin/habits-sm90.fatbin -64 --compress-all --image3=kind=elf,sm=90,file=cubin/habits-sm90.cubin

# The older ptxas knows these instructions, but not the newer version number.
sed 's/^\.version .*/.version 8.1/' ptx/resources-sm90.ptx >"$scratch/old.ptx"
"$OLD_PTXAS" -arch=sm_90a "$scratch/old.ptx" -o cubin/resources-sm90a-old-abi.cubin
nvcc -ptx -arch=sm_75 src/resources.cu -o "$scratch/new.ptx"
sed 's/^\.version .*/.version 8.1/; s/^\.target .*/.target sm_70/' "$scratch/new.ptx" >"$scratch/old.ptx"
"$OLD_PTXAS" -arch=sm_70 "$scratch/old.ptx" -o cubin/resources-sm70-old-abi.cubin

pack() {
    name=$1
    shift
    nvcc -fatbin "$@" src/packed.cu -o "fatbin/packed-$name.fatbin"
}
for mode in default none speed size; do pack $mode -arch=sm_90 --compress-mode=$mode; done
pack specific -arch=sm_90a
pack specific-ptx -arch=compute_90a
pack family -arch=sm_100f --compress-mode=size
pack several --compress-mode=size -gencode 'arch=compute_75,code=sm_75' \
    -gencode 'arch=compute_80,code=[sm_80,compute_80]' -gencode 'arch=compute_90,code=[sm_90,compute_90]'
pack from-older -gencode 'arch=compute_75,code=[sm_90,compute_75]'
pack older-ptx -gencode 'arch=compute_90,code=sm_90' -gencode 'arch=compute_75,code=compute_75'
pack specific-code -gencode 'arch=compute_90a,code=sm_90a' -gencode 'arch=compute_90,code=compute_90'
pack relocatable -arch=sm_90 -rdc=true
pack lto -rdc=true -gencode 'arch=compute_90,code=[lto_90,compute_90]'
pack large -DLARGE --compress-mode=size -Xptxas -maxrregcount=24 -gencode 'arch=compute_80,code=[sm_80,compute_80]'
nvcc -ptx -arch=sm_90 src/packed.cu -o "$scratch/new.ptx"
sed 's/^\.version .*/.version 8.1/' "$scratch/new.ptx" >"$scratch/old.ptx"
"$OLD_PTXAS" -arch=sm_90 "$scratch/old.ptx" -o "$scratch/old.cubin"
"$OLD_FATBINARY" --create=fatbin/packed-cuda12.fatbin -64 --compress-all \
    --image3=kind=elf,sm=90,file="$scratch/old.cubin" --image3=kind=ptx,sm=90,file="$scratch/old.ptx"
# Packed by hand: machine code with an option that the fatbin does not state, and that of other kernels.
ptxas -arch=sm_90 --fmad=false "$scratch/new.ptx" -o "$scratch/new.cubin"
fatbinary --create=fatbin/packed-by-hand.fatbin -64 \
    --image3=kind=elf,sm=90,file="$scratch/new.cubin" --image3=kind=ptx,sm=90,file="$scratch/new.ptx"
fatbinary --create=fatbin/packed-unrelated.fatbin -64 \
    --image3=kind=elf,sm=90,file=cubin/tiles-sm90.cubin --image3=kind=ptx,sm=90,file="$scratch/new.ptx"

cp src/debug.cu "$scratch"
(cd "$scratch" && nvcc -ptx -G -arch=sm_75 debug.cu -o debug.ptx)
python3 src/scrub_directory.py "$scratch" <"$scratch/debug.ptx" >ptx/nvcc-sm75-debug.ptx

python3 src/nvrtc_ptx.py src/signatures.cu -arch=compute_75 >ptx/nvrtc-sm75.ptx
python3 src/numba_ptx.py >ptx/numba-sm75.ptx
RUSTC_BOOTSTRAP=1 rustc --edition 2024 --crate-type lib --target nvptx64-nvidia-cuda \
    -O -C target-cpu=sm_75 --emit asm src/rustc.rs -o ptx/rustc-sm75.ptx
