/* nvcc-shim: glibc 2.41 declares cospi, sinpi and their like, which older CUDA headers declare differently.
   This hides glibc's declarations from CUDA compiles. glibc includes the header once for each floating type. */
#pragma push_macro("__GLIBC_USE_IEC_60559_FUNCS_EXT_C23")
#undef __GLIBC_USE_IEC_60559_FUNCS_EXT_C23
#define __GLIBC_USE_IEC_60559_FUNCS_EXT_C23 0
#include_next <bits/mathcalls.h>
#pragma pop_macro("__GLIBC_USE_IEC_60559_FUNCS_EXT_C23")
