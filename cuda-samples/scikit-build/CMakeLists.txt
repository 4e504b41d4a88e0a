cmake_minimum_required(VERSION 3.25)
find_program(CMAKE_CUDA_COMPILER nvcc PATH_SUFFIXES nvidia/cu13/bin REQUIRED)
set(CMAKE_CUDA_ARCHITECTURES 75)
project(sample CUDA)

add_library(kernels SHARED ../kernels/plain.cu)
install(TARGETS kernels DESTINATION sample)
