#!/usr/bin/env bash
# Cross-builds the aarch64 program and runs it under qemu. Usage: test-arm.sh TOOLKIT
# Needs Rust's aarch64-unknown-linux-gnu library, and Debian's gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and qemu-user.
set -euo pipefail
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
cargo build --locked --target aarch64-unknown-linux-gnu
program=$(realpath "${CARGO_TARGET_DIR:-target}/aarch64-unknown-linux-gnu/debug/nvcc-shim")
kernels=$PWD/cuda-samples/kernels
PATH=$(realpath "$1")/bin:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export NVCC_SHIM_CUDA_COMPUTE_CAPABILITIES=8.0,9.0

echo 'The shim, on a dry run and on a compile'
qemu-aarch64 -0 nvcc "$program" --dryrun -c -arch=sm_75 "$kernels/plain.cu" 2>&1 | grep -c 'ptxas -arch=sm_[89]0' | grep -qx 2
qemu-aarch64 -0 nvcc "$program" -c -arch=sm_75 "$kernels/plain.cu"

echo 'verify, on a pass and on a miss'
qemu-aarch64 "$program" verify --strict plain.o
(qemu-aarch64 "$program" verify --cuda-compute-capabilities=7.5 plain.o || test $? = 1) | grep '^FAIL'

echo 'The library, in an Arm program that stands where nvcc would'
qemu-aarch64 "$program" install --nvcc=any shim >/dev/null
ln -sf /bin/echo shim/share/nvcc-shim/catch
echo 'int main() { return 0; }' | aarch64-linux-gnu-gcc -x c - -o nvcc
touch nvcc.profile
# The library asks the kernel for the program's name, which under qemu is that of qemu's own file.
ln -s "$(command -v qemu-aarch64)" nvcc-qemu
preload=LD_PRELOAD=$PWD/shim/share/nvcc-shim/intercept.so
./nvcc-qemu -E "$preload" ./nvcc -c k.cu 2>/dev/null | grep -x "./nvcc -c k.cu"
test -z "$(qemu-aarch64 -E "$preload" ./nvcc -c k.cu)"
echo 'All passed.'
