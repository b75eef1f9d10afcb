/* The answer head has two outputs, too few for a tiled GEMM. */
#include "model/cuda/ops.cuh"

namespace {

/* One warp per row. */
template <typename C>
__global__ void head_kernel(HeadOp op, int rows) {
    wait_for_previous_kernel();
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= rows)
        return;
    float start = 0, end = 0;
    for (int pack = threadIdx.x; pack * PACK < op.width; pack += WARP) {
        C columns(pack, op.width);
        auto x = columns.load(op.input, row);
        auto to_start = columns.load(op.weight, 0), to_end = columns.load(op.weight, 1);
#pragma unroll
        for (int i = 0; i < PACK; i++) {
            start += x[i] * to_start[i];
            end += x[i] * to_end[i];
        }
    }
    start = lane_sum(start);
    end = lane_sum(end);
    if (threadIdx.x < 2)
        op.logits[2 * row + threadIdx.x] =
            (threadIdx.x == 0 ? start : end) +
            float(static_cast<const typename C::Value *>(op.bias)[threadIdx.x]);
}

template <typename C>
__global__ void head_backward_kernel(HeadOp op, int rows, float *weight_partials,
                                     float *bias_partials) {
    wait_for_previous_kernel();
    C columns(patch_pack(), op.width);
    auto to_start = columns.load(op.weight, 0), to_end = columns.load(op.weight, 1);
    float d_to_start[PACK] = {}, d_to_end[PACK] = {}, d_bias[PACK] = {};
#pragma unroll
    for (int step = 0; step < PATCH_STEPS; step++) {
        int row = patch_row(step);
        if (row >= rows)
            break;
        float d_start = op.d_logits[2 * row], d_end = op.d_logits[2 * row + 1];
        auto x = columns.load(op.input, row);
        columns.store(op.d_input, row, C::Values::of([&](int i) {
                          d_to_start[i] += d_start * x[i];
                          d_to_end[i] += d_end * x[i];
                          return d_start * to_start[i] + d_end * to_end[i];
                      }));
        d_bias[0] += d_start;
        d_bias[1] += d_end;
    }
    store_partials(weight_partials, 0, columns, d_to_start);
    store_partials(weight_partials, 1, columns, d_to_end);
    store_partials(bias_partials, 0, Columns<float, false>(patch_pack(), 2), d_bias);
}

} // namespace

void cuda_head(Device *base, const Batch *batch, const HeadOp *op) {
    constexpr int WARPS = 8;
    with_columns(base->precision, op->width, [&](auto tag) {
        launch(cuda_of(base), head_kernel<TYPE_IN(tag)>,
               {dim3(DIVIDE_UP(batch->rows, WARPS)), dim3(WARP, WARPS)}, *op, batch->rows);
    });
}

void cuda_head_backward(Device *base, const Batch *batch, const HeadOp *op) {
    CudaDevice &device = cuda_of(base);
    Launch shape = patch_launch(batch->rows, op->width);
    int parts = int(shape.grid.y);
    void *d_to_end =
        static_cast<char *>(op->d_weight) + op->width * precision_size(device.precision);
    float *partials = take_partials(
        device, parts, {{op->d_weight, op->width}, {d_to_end, op->width}, {op->d_bias, 2}});
    with_columns(device.precision, op->width, [&](auto tag) {
        launch(device, head_backward_kernel<TYPE_IN(tag)>, shape, *op, batch->rows, partials,
               partials + size_t(2) * parts * op->width);
    });
}
