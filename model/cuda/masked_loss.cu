/* A block takes one target's logits. It reads them three times, but only the first comes from
 * beyond the cache. */
#include "model/cuda/ops.cuh"

namespace {

constexpr int THREADS = 512;

__device__ float block_max(float value) {
    __shared__ float warp_maxima[THREADS / WARP];
    value = lane_max(value);
    if (threadIdx.x % WARP == 0)
        warp_maxima[threadIdx.x / WARP] = value;
    __syncthreads();
    return lane_max(warp_maxima[threadIdx.x % (THREADS / WARP)]);
}

template <typename T>
__global__ void __launch_bounds__(THREADS) target_kernel(Batch batch, MaskedLossOp op) {
    wait_for_previous_kernel();
    int row = blockIdx.x;
    BatchTarget target = batch.targets[row];
    bool used = target.word != BATCH_NO_ANSWER;
    /* Calls visit(columns, logit) for each of the thread's packs. What is ignored reads as -inf. */
    auto sweep = [&](auto visit) {
#pragma unroll 2
        for (int pack = threadIdx.x; pack * PACK < op.width; pack += THREADS) {
            Columns<T, true> columns(pack, op.width);
            auto values = columns.load(op.logits, row);
            visit(columns,
                  [&](int i) { return columns.first + i < op.words ? values[i] : -INFINITY; });
        }
    };
    float own = used ? float(*address_of<T>(op.logits, row, target.word, op.width)) : 0;
    float top = -INFINITY;
    sweep([&](auto, auto logit) {
#pragma unroll
        for (int i = 0; i < PACK; i++)
            top = fmaxf(top, logit(i));
    });
    top = block_max(top);
    auto odds = [&](float logit) { return fast_exp2((logit - top) * LOG2_E); };
    float sum = 0;
    sweep([&](auto, auto logit) {
#pragma unroll
        for (int i = 0; i < PACK; i++)
            sum += odds(logit(i));
    });
    sum = block_sum(sum);
    if (threadIdx.x == 0 && used)
        op.target_losses[row] = target.share * (logf(sum) + (top - own));
    if (!op.scale)
        return;
    float weight = *op.scale * batch.header->window_weight * target.share, inverse = 1 / sum;
    sweep([&](auto columns, auto logit) {
        columns.store(op.logits, row, Pack<T>::of([&](int i) {
                          return weight *
                                 (odds(logit(i)) * inverse - (columns.first + i == target.word));
                      }));
    });
}

/* One block does it all, a warp per window. */
__global__ void __launch_bounds__(THREADS) window_kernel(Batch batch, MaskedLossOp op) {
    wait_for_previous_kernel();
    int lane = threadIdx.x % WARP;
    float total = 0;
    for (int index = threadIdx.x / WARP; index < batch.window_count; index += THREADS / WARP) {
        float loss = 0;
        for (int row = batch.first_targets[index] + lane; row < batch.first_targets[index + 1];
             row += WARP)
            loss += op.target_losses[row];
        total += loss;
        loss = lane_sum(loss);
        if (lane == 0)
            op.window_losses[index] = loss;
    }
    total = block_sum(total);
    if (threadIdx.x == 0 && op.scale)
        *op.loss += batch.header->window_weight * total;
}

} // namespace

void cuda_masked_loss(Device *base, const Batch *batch, const MaskedLossOp *op) {
    CudaDevice &device = cuda_of(base);
    with_type(device.precision, [&](auto tag) {
        launch(device, target_kernel<TYPE_IN(tag)>, {dim3(batch->pooled_rows), THREADS}, *batch,
               *op);
    });
    launch(device, window_kernel, {1, THREADS}, *batch, *op);
    if (op->scale && op->d_bias)
        sum_columns(device, op->logits, batch->pooled_rows, op->width, op->d_bias);
}
