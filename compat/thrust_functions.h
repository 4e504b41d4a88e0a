/* nvcc-shim: the bases and the identity of thrust/functional.h, which CUDA 13 removed. */
#pragma once
#ifdef __cplusplus

#ifdef __CUDACC__
#define NVCC_SHIM_ANYWHERE __host__ __device__
#else
#define NVCC_SHIM_ANYWHERE
#endif

namespace thrust {
template <class Argument, class Result> struct unary_function {
    typedef Argument argument_type;
    typedef Result result_type;
};

template <class First, class Second, class Result> struct binary_function {
    typedef First first_argument_type;
    typedef Second second_argument_type;
    typedef Result result_type;
};

template <class T = void> struct identity : unary_function<T, T> {
    NVCC_SHIM_ANYWHERE constexpr const T &operator()(const T &value) const { return value; }
    NVCC_SHIM_ANYWHERE constexpr T &operator()(T &value) const { return value; }
    NVCC_SHIM_ANYWHERE constexpr T &&operator()(T &&value) const { return static_cast<T &&>(value); }
};

template <> struct identity<void> {
    typedef void is_transparent;
    template <class T> NVCC_SHIM_ANYWHERE constexpr T &&operator()(T &&value) const { return static_cast<T &&>(value); }
};
}

#undef NVCC_SHIM_ANYWHERE
#endif
