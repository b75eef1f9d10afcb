#include "model/cuda/ops.cuh"

namespace {

template <typename C>
__global__ void embed_kernel(Batch batch, EmbedOp op) {
    wait_for_previous_kernel();
    C columns(patch_pack(), op.width);
#pragma unroll
    for (int step = 0; step < PATCH_STEPS; step++) {
        int row = patch_row(step);
        if (row >= batch.rows)
            return;
        typename C::Values parts[LOOKUP_COUNT];
#pragma unroll
        for (int kind = 0; kind < LOOKUP_COUNT; kind++)
            parts[kind] = columns.load(op.tables[kind], batch.lookups[kind].entries[row]);
        columns.store(op.sum, row, C::Values::of([&](int i) {
                          return parts[LOOKUP_WORD][i] + parts[LOOKUP_POSITION][i] +
                                 parts[LOOKUP_TYPE][i];
                      }));
    }
}

/* A block adds up one group of rows that share an entry, which needs no atomics and so has a fixed
 * order. Its threads split the columns by x and the group's rows by y. */
template <typename C>
__global__ void __launch_bounds__(MAX_SUMMING_THREADS)
    scatter_kernel(BatchLookup lookup, const void *d_sum, void *d_table, int width, bool add) {
    wait_for_previous_kernel();
    int begin = lookup.group_starts[blockIdx.x], end = lookup.group_starts[blockIdx.x + 1];
    if (begin == end)
        return;
    C columns(blockIdx.y * blockDim.x + threadIdx.x, width);
    float sums[PACK] = {};
    constexpr int IN_FLIGHT = 4;
    for (int first = begin + threadIdx.y; first < end; first += IN_FLIGHT * blockDim.y) {
        typename C::Values values[IN_FLIGHT];
#pragma unroll
        for (int step = 0; step < IN_FLIGHT; step++) {
            int place = first + step * blockDim.y;
            values[step] =
                columns.load(d_sum, lookup.sorted_rows[min(place, end - 1)], place < end);
        }
#pragma unroll
        for (int step = 0; step < IN_FLIGHT; step++)
#pragma unroll
            for (int i = 0; i < PACK; i++)
                sums[i] += values[step][i];
    }
    sum_over_y(sums);
    if (threadIdx.y > 0)
        return;
    int entry = lookup.entries[lookup.sorted_rows[begin]];
    auto before = columns.load(d_table, entry, add);
    columns.store(d_table, entry, C::Values::of([&](int i) { return before[i] + sums[i]; }));
}

} // namespace

void cuda_embed(Device *base, const Batch *batch, const EmbedOp *op) {
    with_columns(base->precision, op->width, [&](auto tag) {
        launch(cuda_of(base), embed_kernel<TYPE_IN(tag)>, patch_launch(batch->rows, op->width),
               *batch, *op);
    });
}

void cuda_embed_backward(Device *base, const Batch *batch, const EmbedOp *op) {
    CudaDevice &device = cuda_of(base);
    auto adds = [&](int kind) { return kind == LOOKUP_WORD && op->add_to_d_words; };
    for (int kind = 0; kind < LOOKUP_COUNT; kind++) {
        if (op->entries[kind] == 0 || adds(kind))
            continue;
        size_t bytes = size_t(op->entries[kind]) * op->width * precision_size(device.precision);
        cuda_check(device,
                   cudaMemsetAsync(op->d_tables[kind], 0, bytes, device.streams[STREAM_MAIN]),
                   "clearing gradients");
    }
    for (int kind = 0; kind < LOOKUP_COUNT; kind++) {
        if (op->entries[kind] == 0)
            continue;
        /* Token types make a few groups of thousands of rows; the others, many small ones. */
        dim3 block = kind == LOOKUP_TYPE ? dim3(4, 128) : dim3(64, 4);
        dim3 grid(MIN_OF(op->entries[kind], batch->rows), DIVIDE_UP(op->width, block.x * PACK));
        with_columns(device.precision, op->width, [&](auto tag) {
            launch(device, scatter_kernel<TYPE_IN(tag)>, {grid, block}, batch->lookups[kind],
                   op->d_sum, op->d_tables[kind], op->width, adds(kind));
        });
    }
}
