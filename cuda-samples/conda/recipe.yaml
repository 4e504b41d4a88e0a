package:
  name: sample
  version: "1.0"

source:
  path: ../kernels

build:
  script:
    # conda-forge's activation sets CUDAARCHS to its own long list. This asks for it as CMake would.
    - for arch in $(echo "$CUDAARCHS" | tr ';' ' '); do arch=${arch%-*}; flags="${flags:-} -gencode=arch=compute_$arch,code=sm_$arch"; done
    - mkdir -p $PREFIX/lib
    - nvcc $flags -shared -Xcompiler=-fPIC plain.cu -o $PREFIX/lib/libsample.so

requirements:
  build:
    - cuda-nvcc_linux-64 12.9.*
    - gxx_linux-64 13.*
