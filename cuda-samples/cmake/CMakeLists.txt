# Overwrites whatever the user asked for, as many projects do. CASES picks the targets to define.
cmake_minimum_required(VERSION 3.25)
set(HARD_CODED 75 CACHE STRING "The architectures that this project insists on")
set(CASES plain CACHE STRING "Any of plain, separable, ipo, ptx and probe")
set(CMAKE_CUDA_ARCHITECTURES ${HARD_CODED})
project(sample LANGUAGES CXX CUDA)

set(kernels ${CMAKE_CURRENT_SOURCE_DIR}/../kernels)

if(plain IN_LIST CASES)
  add_executable(plain ${kernels}/report_arch.cu)
  target_include_directories(plain PRIVATE ${kernels})
  install(TARGETS plain)
endif()

foreach(case separable ipo)
  if(${case} IN_LIST CASES)
    add_executable(${case} ${kernels}/separable_main.cu ${kernels}/separable_callee.cu)
    set_target_properties(${case} PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
  endif()
endforeach()

if(ipo IN_LIST CASES)
  set_target_properties(ipo PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
endif()

if(ptx IN_LIST CASES)
  add_library(ptx OBJECT ${kernels}/plain.cu)
  set_target_properties(ptx PROPERTIES CUDA_PTX_COMPILATION ON)
endif()

if(probe IN_LIST CASES)
  include(CheckCompilerFlag)
  check_compiler_flag(CUDA "-gencode=arch=compute_999,code=sm_999" HAS_SM_999)
  check_compiler_flag(CUDA "-gencode=arch=compute_86,code=sm_86" HAS_SM_86)
endif()
