#include "model/cuda/rotary.cuh"

namespace {

constexpr int THREADS = 256;

/* Sees the tensor as rows of half a head. A thread takes a pack of points in one head of Q, and the
 * same in K. */
template <typename C>
__global__ void __launch_bounds__(THREADS)
    rotary_kernel(Batch batch, __grid_constant__ const AttentionOp op, void *values,
                  int direction) {
    wait_for_previous_kernel();
    unsigned packs = DIVIDE_UP(op.head_size / 2, PACK), index = blockIdx.x * THREADS + threadIdx.x;
    int head = index / packs % op.heads, row = index / packs / op.heads;
    if (row >= batch.rows)
        return;
    C columns(index % packs, op.head_size / 2);
    auto first_half = [&](int part) { return 2 * ((3 * row + part) * op.heads + head); };
    typename C::Values x[2], y[2];
#pragma unroll
    for (int part = 0; part < 2; part++) {
        x[part] = columns.load(values, first_half(part));
        y[part] = columns.load(values, first_half(part) + 1);
    }
    int place = direction * batch.places[row];
    float2 turned[2][PACK];
#pragma unroll
    for (int i = 0; i < PACK; i++) {
        Turn turn(op.frequencies[columns.first + i], place);
#pragma unroll
        for (int part = 0; part < 2; part++)
            turned[part][i] = turn(x[part][i], y[part][i]);
    }
#pragma unroll
    for (int part = 0; part < 2; part++) {
        columns.store(values, first_half(part),
                      C::Values::of([&](int i) { return turned[part][i].x; }));
        columns.store(values, first_half(part) + 1,
                      C::Values::of([&](int i) { return turned[part][i].y; }));
    }
}

} // namespace

void rotate(CudaDevice &device, const Batch &batch, const AttentionOp &op, void *values,
            int direction) {
    size_t threads = size_t(batch.rows) * op.heads * DIVIDE_UP(op.head_size / 2, PACK);
    if (op.rotary)
        with_columns(device.precision, op.head_size / 2, [&](auto tag) {
            launch(device, rotary_kernel<TYPE_IN(tag)>,
                   {dim3(DIVIDE_UP(threads, THREADS)), THREADS}, batch, op, values, direction);
        });
}
