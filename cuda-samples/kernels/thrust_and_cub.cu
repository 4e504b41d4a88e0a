#include <cub/device/device_scan.cuh>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>

int total(thrust::device_vector<int> &values) { return thrust::reduce(values.begin(), values.end()); }

void scan(void *scratch, size_t bytes, int *values, int count) {
    cub::DeviceScan::ExclusiveSum(scratch, bytes, values, values, count);
}
