/* FlashAttention without tensor cores, for any head size, precision and card; attention.cuh has the
 * formulas.
 *
 * A warp owns OWN rows of the block's tile and meets the window's other rows 32 at a time, one per
 * lane. Heads go through shared memory in slices, and blockIdx.z picks the slice of the result.
 *
 *               a lane for each other row              lanes across the slice
 *              +-------------------------+            +----------------------+
 *     OWN rows |  dot(): the whole head  | -- mix --> |        Result        |
 *              +-------------------------+            +----------------------+
 *
 * Invariants:
 *   - Arithmetic is FP32, and only results are rounded.
 *   - The queries' kernel runs first, because it leaves delta for the keys'.
 *   - Blocks that differ only in their slice compute the same weights. Slice 0 stores the
 *     statistics. */
#include <float.h>

#include "model/cuda/attention.cuh"

namespace {

constexpr int WARPS = 8, OWN = BATCH_TILE_ROWS / WARPS, SLICE = 64, PER_LANE = SLICE / WARP;

struct alignas(16) Shared {
    float own[BATCH_TILE_ROWS][SLICE + 4]; /* The padding spreads rows over the banks. */
    float other[WARP][SLICE + 4];
};
static_assert(sizeof(Shared) <= MOST_SHARED_BYTES<75>);

using Weights = float[OWN];          /* own rows against this lane's other row */
using Result = float[OWN][PER_LANE]; /* own rows, at this lane's columns of the slice */

template <typename T>
struct Block : HeadTile<T> {
    Shared &shared;
    int lane = threadIdx.x, first_own = threadIdx.y * OWN;

    __device__ Block(const Batch &batch, const AttentionOp &attention, Shared &memory)
        : HeadTile<T>(batch, attention, attention.head_size, tile_of_block(batch)), shared(memory) {
    }

    __device__ int own_position(int r) const {
        return this->position + first_own + r;
    }

    /* Whether own row r and this lane's other row attend to each other. */
    __device__ bool sees(int r, int first_other) const {
        int other = first_other + lane;
        return other < this->length && abs(own_position(r) - other) <= this->reach;
    }

    template <int COUNT>
    __device__ void stage(float (&target)[COUNT][SLICE + 4], HeadRows<T> source, int first,
                          int first_column) const {
        for (int r = threadIdx.y; r < COUNT; r += WARPS)
            for (int c = lane; c < SLICE; c += WARP) {
                bool inside = first + r < this->length && first_column + c < this->head_size;
                target[r][c] = inside ? float(source.row(first + r)[first_column + c]) : 0;
            }
    }

    /* dots[r] = own row r . other row (first_other + lane) */
    __device__ void dot(Weights &dots, HeadRows<T> own, HeadRows<T> other, int first_other) const {
        for (float &value : dots)
            value = 0;
        for (int column = 0; column < this->head_size; column += SLICE) {
            __syncthreads();
            stage(shared.own, own, this->position, column);
            stage(shared.other, other, first_other, column);
            __syncthreads();
            for (int c = 0; c < min(SLICE, this->head_size - column); c += 4) {
                float4 b = *reinterpret_cast<const float4 *>(&shared.other[lane][c]);
#pragma unroll
                for (int r = 0; r < OWN; r++) {
                    float4 a = *reinterpret_cast<const float4 *>(&shared.own[first_own + r][c]);
                    dots[r] += a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
                }
            }
        }
    }

    /* result[r] += the sum over lanes of weights[r] times other row (first_other + lane) */
    __device__ void mix(Result &result, const Weights &weights, HeadRows<T> other,
                        int first_other) const {
        __syncthreads();
        stage(shared.other, other, first_other, blockIdx.z * SLICE);
        __syncthreads();
        for (int j = 0; j < min(WARP, this->length - first_other); j++)
#pragma unroll
            for (int r = 0; r < OWN; r++) {
                float weight = __shfl_sync(ALL_LANES, weights[r], j);
#pragma unroll
                for (int c = 0; c < PER_LANE; c++)
                    result[r][c] += weight * shared.other[j][c * WARP + lane];
            }
    }

    __device__ void store(HeadRows<T> target, const Result &result, int r, float factor) const {
#pragma unroll
        for (int c = 0; c < PER_LANE; c++) {
            int column = blockIdx.z * SLICE + c * WARP + lane;
            if (own_position(r) < this->length && column < this->head_size)
                target.row(own_position(r))[column] = T(result[r][c] * factor);
        }
    }

    __device__ void store_statistic(float *statistics, int r, float value) const {
        if (blockIdx.z == 0 && lane == 0 && own_position(r) < this->length)
            statistics[own_position(r)] = value;
    }

    /* Bit r says whether own query r keeps this lane's key. */
    __device__ uint32_t keep_for_queries(int first_key) const {
        uint32_t word = this->keep_bits(own_position(lane % OWN), first_key), keep = 0;
#pragma unroll
        for (int r = 0; r < OWN; r++)
            keep |= (__shfl_sync(ALL_LANES, word, r) >> lane & 1) << r;
        return keep;
    }
};

template <typename T>
__global__ void __launch_bounds__(WARPS *WARP) forward_kernel(Batch batch, AttentionOp op) {
    __shared__ Shared shared;
    wait_for_previous_kernel();
    Block<T> block(batch, op, shared);
    if (block.length == 0)
        return;
    float to_log2 = block.score_scale() * LOG2_E;
    Result context = {};
    Weights row_max, total = {};
    for (float &value : row_max)
        value = -FLT_MAX; /* finite, as a query may see none of the first keys */
    for (int key = block.sweep_start(); key < block.sweep_end(); key += WARP) {
        Weights weights;
        block.dot(weights, block.input(QUERIES), block.input(KEYS), key);
        uint32_t keep = block.keep_for_queries(key);
#pragma unroll
        for (int r = 0; r < OWN; r++) {
            float score = block.sees(r, key) ? weights[r] * to_log2 : -INFINITY;
            float new_max = fmaxf(row_max[r], lane_max(score));
            float shrink = fast_exp2(row_max[r] - new_max), weight = fast_exp2(score - new_max);
            row_max[r] = new_max;
            total[r] = total[r] * shrink + weight;
            for (float &value : context[r])
                value *= shrink;
            weights[r] = keep >> r & 1 ? weight : 0;
        }
        block.mix(context, weights, block.input(VALUES), key);
    }
#pragma unroll
    for (int r = 0; r < OWN; r++) {
        float sum = lane_sum(total[r]);
        block.store(block.in(op.context), context, r, block.keep_scale() / sum);
        block.store_statistic(block.log_sum_exps(), r, row_max[r] + log2f(sum));
    }
}

template <typename T>
__global__ void __launch_bounds__(WARPS *WARP) queries_kernel(Batch batch, AttentionOp op) {
    __shared__ Shared shared;
    wait_for_previous_kernel();
    Block<T> block(batch, op, shared);
    if (block.length == 0)
        return;
    Weights log_sum_exp, delta;
#pragma unroll
    for (int r = 0; r < OWN; r++) {
        int query = min(block.own_position(r), block.length - 1);
        const T *context = block.in(op.context).row(query);
        const T *d_context = block.in(op.d_context).row(query);
        float sum = 0;
        for (int c = block.lane; c < block.head_size; c += WARP)
            sum += float(context[c]) * float(d_context[c]);
        delta[r] = lane_sum(sum) / block.keep_scale();
        log_sum_exp[r] = block.log_sum_exps()[query];
        block.store_statistic(block.deltas(), r, delta[r]);
    }
    float to_log2 = block.score_scale() * LOG2_E;
    Result d_queries = {};
    for (int key = block.sweep_start(); key < block.sweep_end(); key += WARP) {
        Weights scores, d_scores;
        block.dot(scores, block.input(QUERIES), block.input(KEYS), key);
        block.dot(d_scores, block.in(op.d_context), block.input(VALUES), key);
        uint32_t keep = block.keep_for_queries(key);
#pragma unroll
        for (int r = 0; r < OWN; r++) {
            float weight = block.sees(r, key) ? fast_exp2(scores[r] * to_log2 - log_sum_exp[r]) : 0;
            d_scores[r] = weight * ((keep >> r & 1 ? d_scores[r] : 0) - delta[r]);
        }
        block.mix(d_queries, d_scores, block.input(KEYS), key);
    }
#pragma unroll
    for (int r = 0; r < OWN; r++)
        block.store(block.gradient(QUERIES), d_queries, r,
                    block.keep_scale() * block.score_scale());
}

template <typename T>
__global__ void __launch_bounds__(WARPS *WARP) keys_kernel(Batch batch, AttentionOp op) {
    __shared__ Shared shared;
    wait_for_previous_kernel();
    Block<T> block(batch, op, shared);
    float to_log2 = block.score_scale() * LOG2_E;
    int first_key = block.own_position(0);
    Result d_keys = {}, d_values = {};
    for (int first = block.sweep_start(); first < block.sweep_end(); first += WARP) {
        int query = min(first + block.lane, block.length - 1);
        float log_sum_exp = block.log_sum_exps()[query], delta = block.deltas()[query];
        Weights weights, d_scores;
        block.dot(weights, block.input(KEYS), block.input(QUERIES), first);
        block.dot(d_scores, block.input(VALUES), block.in(op.d_context), first);
        uint32_t keep = block.keep_bits(query, first_key / 32 * 32) >> first_key % 32;
#pragma unroll
        for (int r = 0; r < OWN; r++) {
            float weight = block.sees(r, first) ? fast_exp2(weights[r] * to_log2 - log_sum_exp) : 0;
            d_scores[r] = weight * ((keep >> r & 1 ? d_scores[r] : 0) - delta);
            weights[r] = keep >> r & 1 ? weight : 0;
        }
        block.mix(d_keys, d_scores, block.input(QUERIES), first);
        block.mix(d_values, weights, block.in(op.d_context), first);
    }
#pragma unroll
    for (int r = 0; r < OWN; r++) {
        block.store(block.gradient(KEYS), d_keys, r, block.keep_scale() * block.score_scale());
        block.store(block.gradient(VALUES), d_values, r, block.keep_scale());
    }
}

Launch shape_of(const Batch &batch, const AttentionOp &op) {
    return {dim3(op.heads, batch.tile_count, DIVIDE_UP(op.head_size, SLICE)), dim3(WARP, WARPS)};
}

} // namespace

void general_attention(CudaDevice &device, const Batch &batch, const AttentionOp &op) {
    with_type(device.precision, [&](auto tag) {
        launch(device, forward_kernel<TYPE_IN(tag)>, shape_of(batch, op), batch, op);
    });
    if (op.fp8_context.scale)
        cuda_cast_fp8(&device, STREAM_MAIN, &op.fp8_context, op.context);
}

void general_attention_backward(CudaDevice &device, const Batch &batch, const AttentionOp &op) {
    with_type(device.precision, [&](auto tag) {
        launch(device, queries_kernel<TYPE_IN(tag)>, shape_of(batch, op), batch, op);
        launch(device, keys_kernel<TYPE_IN(tag)>, shape_of(batch, op), batch, op);
    });
    rotate(device, batch, op, op.d_qkv, -1);
    if (op.d_bias)
        sum_columns(device, op.d_qkv, batch.rows, PARTS * op.heads * op.head_size, op.d_bias);
    if (op.fp8_d_qkv.scale)
        cuda_cast_fp8(&device, STREAM_MAIN, &op.fp8_d_qkv, op.d_qkv);
}
