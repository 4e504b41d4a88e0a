#!/usr/bin/env bash
# Fills fuzz/corpus from what the samples produce. Usage: seed.sh NVCC_SHIM NVCC...
set -euo pipefail
program=$(realpath "$1")
shift
cd "$(dirname "$0")"
kernels=$PWD/../cuda-samples/kernels
mkdir -p corpus/{tokenisers,target_lists,seal,fatbin,cubin}
cd corpus
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

printf '%s\r\n' '"--generate-code=arch=compute_80,code=[compute_80,sm_80]" -DX=\"a\ b\"' >tokenisers/cmake
printf '%s' '8.0+PTX;sm_90a, 100f-real 120-virtual,native' >target_lists/capabilities
printf '%s' 'compute_80,highest' >target_lists/ptx
printf '%s\n' 'cuda-compute-capabilities = "8.0,9.0"' 'min-driver = "700.1"' '[[rule]]' 'files = ["*.cu"]' 'on-conflict = "keep"' >"$scratch/policy.toml"

index=0
for nvcc in "$@"; do
    index=$((index + 1))
    "$program" install --nvcc "$nvcc" --config "$scratch/policy.toml" "$scratch/shim" >/dev/null
    objcopy -O binary -j .nvcc_shim_seal "$scratch/shim/bin/nvcc" "$scratch/section"
    head -c 512 "$scratch/section" >"seal/$index"
    "$nvcc" -cubin -arch=sm_80 "$kernels/plain.cu" -o "cubin/$index-80.cubin"
    "$nvcc" -cubin -arch=sm_100f "$kernels/family.cu" -o "cubin/$index-100f.cubin"
    "$nvcc" -ptx -arch=sm_80 "$kernels/plain.cu" -o "cubin/$index.ptx"
    "$nvcc" -fatbin -arch=sm_90a "$kernels/plain.cu" -o "fatbin/$index.fatbin"
    "$nvcc" -fatbin -arch=sm_80 -Xfatbin -compress-all -lineinfo "$kernels/plain.cu" -o "fatbin/$index-compressed.fatbin"
    "$nvcc" -dc -gencode 'arch=compute_80,code=[sm_80,lto_80]' "$kernels/plain.cu" -o "fatbin/$index.o"
    "$nvcc" -dlink -arch=sm_80 "fatbin/$index.o" -o "fatbin/$index-link.o"
    ar rcs "fatbin/$index.a" "fatbin/$index.o" "fatbin/$index-link.o"
    if "$nvcc" --help | grep -e --concat >/dev/null; then
        "$nvcc" -fatbin -concat -arch=sm_80 -gencode 'arch=compute_90,code=[sm_90,compute_90]' "$kernels/plain.cu" -o "fatbin/$index-concat.fatbin"
    fi
done
