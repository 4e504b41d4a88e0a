/* nvcc-shim: lets AT_DISPATCH take tensor.type() again, as well as tensor.scalar_type(). */
#pragma once
#pragma GCC system_header
#include_next <ATen/Dispatch.h>
#include <ATen/core/DeprecatedTypeProperties.h>

namespace detail {
inline at::ScalarType scalar_type(const at::DeprecatedTypeProperties &type) { return type.scalarType(); }
}
