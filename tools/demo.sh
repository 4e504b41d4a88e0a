#!/usr/bin/env bash
# Builds one sample three ways and shows what each binary holds. Usage: demo.sh NVCC_SHIM TOOLKIT
set -euo pipefail
PATH=$(dirname "$(realpath "$1")"):$(realpath "$2")/bin:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export XDG_DATA_HOME=$scratch/data
cp "$(dirname "$0")"/../cuda-samples/kernels/{report_arch.cu,launch.cuh} "$scratch"
cd "$scratch"

policy='--cuda-compute-capabilities=8.0,9.0 --cuda-ptx-architectures=9.0'
build='nvcc -arch=sm_75 -gencode arch=compute_80,code=sm_90 report_arch.cu'
append='-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90 -gencode arch=compute_90,code=compute_90'

show() {
    printf '\n$ %s\n' "$1"
    eval "$1"
}

echo 'The policy is SASS for 8.0 and 9.0, and PTX for 9.0. The build asks for other targets.'
show "$build -o plain"
show "NVCC_APPEND_FLAGS='$append' $build -o appended"
show "nvcc-shim run $policy -- $build -o shimmed"
show 'nvcc-shim inspect --gpu 9.0 plain appended shimmed'
if show "nvcc-shim verify --strict $policy appended"; then
    echo 'The appended build should have failed.' >&2
    exit 1
fi
show "nvcc-shim verify --strict $policy shimmed"
