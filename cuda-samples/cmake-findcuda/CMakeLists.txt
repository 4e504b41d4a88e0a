# The legacy module, which follows nvcc to its toolkit and would take the real compiler from there.
cmake_minimum_required(VERSION 3.10...3.26)
project(sample LANGUAGES CXX)
find_package(CUDA REQUIRED)
cuda_add_executable(plain ../kernels/report_arch.cu OPTIONS -gencode arch=compute_75,code=sm_75)
