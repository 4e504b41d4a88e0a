//! The examples and explanations that `--help` and the man pages add to `-h`.

pub const OVERVIEW: &str = "\
Examples:
  nvcc-shim run --gpus=8.0,9.0+PTX -- make
  nvcc-shim verify --gpus=8.0,9.0+PTX build/
  nvcc-shim audit .venv

COMMAND -h gives a command's usage, and COMMAND --help adds examples.
Under the name nvcc (a link or a copy), it stands in for the compiler.";

pub const RUN: &str = "\
Examples:
  nvcc-shim run --gpus=8.0,9.0+PTX -- cmake -B build
  nvcc-shim run --gpus=native --threads=auto -- make
  nvcc-shim run --gpus=V100,H100 --nvcc=auto -- make
  nvcc-shim run --config=policy.toml --strict -- pip install .";

pub const VERIFY: &str = "\
Examples:
  nvcc-shim verify --strict --gpus=8.0,9.0+PTX dist/*.whl
  nvcc-shim verify --config=policy.toml --journal=build.jsonl /opt/package

A unit is the device code of one source file or one device link. Each is checked on its own.";

pub const AUDIT: &str = "\
Cells:
  runs     there is SASS (machine code) for the GPU
  jit      the driver must first compile some PTX, and it can
  selects  a library that picks its kernels by GPU, and has some for this one
  partly   some source files have no code for the GPU, or no working kernel
  lacks    a library or a symbol that it needs is not in its environment or image
  no       no kernel works there, or the driver is too old

Examples:
  nvcc-shim audit .venv
  nvcc-shim audit --gpu 'RTX 3090' image.tar
  nvcc-shim audit --gpu 9.0,10.0 --driver 570 --depth 2 /apps/software";

pub const INSPECT: &str = "\
Examples:
  nvcc-shim inspect libkernels.so
  nvcc-shim inspect --gpu native program

A unit is the device code of one source file or one device link. The driver picks an image from each on its own.";

pub const REPORT: &str = "\
Examples:
  nvcc-shim report
  nvcc-shim report --json build.jsonl";

pub const EXPLAIN: &str = "\
Example:
  nvcc-shim explain --gpus=8.0,9.0 -- -c k.cu -arch=sm_90a";

pub const DOCTOR: &str = "\
Example:
  nvcc-shim run --config=policy.toml -- nvcc-shim doctor";

pub const INSTALL: &str = "\
Example:
  nvcc-shim install --gpus=8.0,9.0 /apps/cuda-shim";

pub const ENV: &str = "\
Examples:
  eval \"$(nvcc-shim env /apps/cuda-shim)\"
  nvcc-shim env --format lmod /apps/cuda-shim > cuda-shim.lua";

pub const FETCHED: &str = "\
Examples:
  nvcc-shim fetched
  nvcc-shim fetched --remove cuda-12.9";

pub const PRUNE: &str = "\
Examples:
  nvcc-shim prune --dry-run
  nvcc-shim prune --days 30

It keeps what a running build uses, and the toolkit of a directory that install made.";

pub const EASYBUILD_HOOK: &str = "\
Example:
  nvcc-shim easybuild-hook --with site_hooks.py > hooks.py
  eb --hooks=hooks.py --cuda-compute-capabilities=8.0,9.0 NCCL.eb";
