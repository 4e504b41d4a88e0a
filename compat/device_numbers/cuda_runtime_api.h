/* nvcc-shim: the real header, and then what it used to have. */
#pragma once
#pragma GCC system_header
#include_next <cuda_runtime_api.h>
#include "device_numbers.h"
