#!/usr/bin/env bash
# Fills fuzz/corpus from what the samples produce. Usage: seed.sh NVCC_SHIM NVCC...
set -euo pipefail
program=$(realpath "$1")
shift
cd "$(dirname "$0")"
kernels=$PWD/../cuda-samples/kernels
mkdir -p corpus/{tokenisers,target_lists,seal,fatbin,cubin,lz4,image}
cd corpus
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

printf '%s\r\n' '"--generate-code=arch=compute_80,code=[compute_80,sm_80]" -DX=\"a\ b\"' >tokenisers/cmake
printf '%s' '8.0+PTX;sm_90a, 100f-real 120-virtual,native' >target_lists/capabilities
printf '%s' 'compute_80,highest' >target_lists/ptx
printf '%s\n' 'cuda-compute-capabilities = "8.0,9.0"' 'min-driver = "700.1"' '[[rule]]' 'files = ["*.cu"]' 'on-conflict = "keep"' >"$scratch/policy.toml"

# One literal and a match of 400 kB, which crosses the stream's chunks.
{ printf '\x1fa\x01\x00'; head -c 1600 /dev/zero | tr '\0' '\377'; printf '\x00\x50hello'; } >lz4/long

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
    "$nvcc" -cubin -arch=sm_80 "$kernels/honest.cu" -o "cubin/$index-honest.cubin"
    "$nvcc" -ptx -arch=sm_80 "$kernels/honest.cu" -o "cubin/$index-honest.ptx"
    cat "cubin/$index.ptx" "cubin/$index-80.cubin" >"$scratch/data"
    objcopy -I binary -O elf64-x86-64 "$scratch/data" "fatbin/$index-bare.o"
    objcopy -I binary -O pe-x86-64 -B i386:x86-64 --rename-section .data=.nv_fatb "fatbin/$index.fatbin" "fatbin/$index.obj"
    "$nvcc" -shared -cudart none -Xcompiler -fPIC -Xlinker -s,--default-symver "$kernels/plain.cu" -o "fatbin/$index.so"
    ar rcs "fatbin/$index.a" "fatbin/$index.o" "fatbin/$index-link.o"
    if "$nvcc" --help | grep -e --concat >/dev/null; then
        "$nvcc" -fatbin -concat -arch=sm_80 -gencode 'arch=compute_90,code=[sm_90,compute_90]' "$kernels/plain.cu" -o "fatbin/$index-concat.fatbin"
    fi
done

# One layer with a hard link and a whiteout, as docker save and as an OCI layout would name it.
corpus=$PWD
(
    mkdir -p "$scratch"/{files,image/blobs/sha256} && cd "$scratch"
    cp "$corpus/cubin/1.ptx" files/k.ptx && ln files/k.ptx files/link.ptx && touch files/.wh.gone
    layer=$(printf 'a%.0s' {1..64}) manifest=$(printf 'b%.0s' {1..64})
    tar -b 1 -C files -cf "image/blobs/sha256/$layer" .
    echo "{\"layers\": [{\"digest\": \"sha256:$layer\"}]}" >"image/blobs/sha256/$manifest"
    echo "{\"manifests\": [{\"digest\": \"sha256:$manifest\"}]}" >image/index.json
    tar -b 1 -cf "$corpus/image/oci" image
    echo "[{\"Layers\": [\"blobs/sha256/$layer\"]}, {\"Layers\": []}]" >image/manifest.json
    tar -b 1 -C image -cf "$corpus/image/docker" .
)

if command -v clang++-16 >/dev/null; then
    echo 'extern "C" int cudaConfigureCall(int, int); __attribute__((global)) void k(int *p) { *p = 1; }' |
        PATH=$(dirname "$nvcc"):$PATH clang++-16 -x cuda -c - -fgpu-rdc --offload-new-driver --offload-arch=sm_75 \
            -nocudainc -nocudalib -o fatbin/clang.o
fi
