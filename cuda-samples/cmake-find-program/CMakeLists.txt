# Finds nvcc by itself, and installs a file that says where.
cmake_minimum_required(VERSION 3.25)
project(sample NONE)

find_program(COMPILER nvcc REQUIRED)
add_custom_command(OUTPUT plain.o COMMAND ${COMPILER} -arch=sm_75 -c ${CMAKE_SOURCE_DIR}/../kernels/plain.cu)
add_custom_target(kernels ALL DEPENDS plain.o)
file(WRITE ${CMAKE_BINARY_DIR}/config.txt "${COMPILER} $ENV{CUDA_HOME} $ENV{CUDACXX}\n")
install(FILES ${CMAKE_BINARY_DIR}/plain.o ${CMAKE_BINARY_DIR}/config.txt DESTINATION lib)
