// template_launched.cu launches this kernel.
template <class T> __global__ void answer(T *result) { *result = 42; }
template __global__ void answer(int *);
