/* Sums over all rows, such as bias gradients, in a fixed order and without reading the tensor
 * again: the kernel that makes the rows leaves one partial sum per block in `device.partials`, and
 * a small second kernel adds those up. That one is all latency, so it waits until it has the sums
 * of many operations to do at once. */
#ifndef MODEL_CUDA_COLUMN_SUMS_CUH
#define MODEL_CUDA_COLUMN_SUMS_CUH

#include <initializer_list>

#include "model/cuda/values.cuh"

constexpr int MAX_SUMMING_THREADS = 512;

/* Adds up `sums` over threadIdx.y. Only threads with y = 0 get the result. */
__device__ inline void sum_over_y(float (&sums)[PACK]) {
    using Half = Pack<float, PACK / 2>;
    __shared__ Half shared[2][MAX_SUMMING_THREADS];
    __syncthreads(); /* An earlier call may still be reading. */
#pragma unroll
    for (int half = 0; half < 2; half++)
        shared[half][threadIdx.y * blockDim.x + threadIdx.x] =
            Half::of([&](int i) { return sums[half * PACK / 2 + i]; });
    __syncthreads();
    if (threadIdx.y == 0)
#pragma unroll 2
        for (unsigned y = 1; y < blockDim.y; y++) {
            Half halves[] = {shared[0][y * blockDim.x + threadIdx.x],
                             shared[1][y * blockDim.x + threadIdx.x]};
#pragma unroll
            for (int i = 0; i < PACK; i++)
                sums[i] += halves[i / (PACK / 2)][i % (PACK / 2)];
        }
}

/* Writes the block's part of sum number `which`. Partials are [sums, gridDim.y, width]. */
template <typename T, bool WHOLE>
__device__ void store_partials(float *partials, int which, Columns<T, WHOLE> columns,
                               float (&sums)[PACK]) {
    sum_over_y(sums);
    if (threadIdx.y == 0)
        Columns<float, WHOLE>(columns.first / PACK, columns.width)
            .store(partials, which * gridDim.y + blockIdx.y,
                   Pack<float>::of([&](int i) { return sums[i]; }));
}

/* The usual shape of a kernel that walks a tensor: a block takes a patch of PATCH_ROWS rows by a
 * warp's packs, and a thread takes every PATCH_WARPS-th row of it. */
constexpr int PATCH_ROWS = 32, PATCH_WARPS = 8, PATCH_STEPS = PATCH_ROWS / PATCH_WARPS;

inline Launch patch_launch(int rows, int width) {
    return {dim3(DIVIDE_UP(width, WARP * PACK), DIVIDE_UP(rows, PATCH_ROWS)),
            dim3(WARP, PATCH_WARPS)};
}

__device__ inline int patch_pack() {
    return blockIdx.x * WARP + threadIdx.x;
}

__device__ inline int patch_row(int step) {
    return blockIdx.y * PATCH_ROWS + step * PATCH_WARPS + threadIdx.y;
}

struct SumTarget {
    void *values; /* [width], in the device's precision; NULL to leave this sum out */
    int width;
};

/* Returns room for one [parts, width] after another. Queue the kernels that fill it before the next
 * call of this, or of cuda_finish_sums(), as either may finish the sums. */
float *take_partials(CudaDevice &device, int parts, std::initializer_list<SumTarget> targets);

/* For a tensor whose kernel left no partials. */
void sum_columns(CudaDevice &device, const void *tensor, int rows, int width, void *target);

#endif
