#include "launch.cuh"

template <class T> __global__ void answer(T *result);

int main() { return launch(answer<int>); }
