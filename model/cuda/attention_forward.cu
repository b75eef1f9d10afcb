/* FlashAttention-2's forward pass on tensor cores; attention.cuh has the formulas.
 *
 * A warp keeps 16 queries while the keys and values go by. The softmax is online (Milakov and
 * Gimelshein, 2018): weights are taken relative to the largest score so far, and when a tile raises
 * that, what has been summed shrinks to match.
 *
 *     K tile --> S = Q K^T --> row_max --> P = 2^(S - row_max) --> dropout --> context += P V
 *                                 |              |                                  ^
 *                 shrinks total and context      +--> total += rowsum(P)         V tile
 *
 * Invariants:
 *   - After each tile, `total` and `context` are sums over all keys so far, relative to `row_max`.
 *     The one division comes at the end.
 *   - `total` counts dropped weights too, as dropout follows the softmax.
 *   - A key out of sight scores minus infinity. `row_max` is always finite, so that such a key's
 *     weight is zero even before the query has seen any. */
#include <float.h>

#include "model/cuda/attention_fused.cuh"

namespace {

/* For a lane's two rows. Weights so far are relative to `row_max`, which is in units of log2. */
template <typename Block>
struct OnlineSoftmax {
    float row_max[2] = {-FLT_MAX, -FLT_MAX};
    float total[2] = {}; /* over this lane's columns only */
    typename Block::Result context = {};

    __device__ void raise_max(const float (&tile_max)[2], float to_log2) {
        float shrink[2];
#pragma unroll
        for (int r = 0; r < 2; r++) {
            float new_max = fmaxf(row_max[r], lane_max<4>(tile_max[r]) * to_log2);
            shrink[r] = fast_exp2(row_max[r] - new_max);
            row_max[r] = new_max;
            total[r] *= shrink[r];
        }
#pragma unroll
        for (Sums &piece : context)
#pragma unroll
            for (int i = 0; i < Sums::COUNT; i++)
                piece[i] *= shrink[Sums::row_index(i)];
    }

    template <typename Tile>
    __device__ void add_tile(const Block &block, Tile tile) {
        typename Block::Dots dots = {};
        block.start_dots(dots, tile);
        TileBits seen = block.sight(tile),
                 kept = block.template kept_keys<Block::SAVES_MASK>(tile.first);
        block.finish_dots(dots);

        Sums scores[TILE_PIECES] = {};
        float tile_max[2] = {-INFINITY, -INFINITY}, to_log2 = block.score_scale() * LOG2_E;
#pragma unroll
        for (int piece = 0; piece < TILE_PIECES; piece++) {
            if (!tile.has(piece))
                continue;
            scores[piece] = block.dot(dots, tile, SCORED, piece);
#pragma unroll
            for (int i = 0; i < Sums::COUNT; i++) {
                float &score = scores[piece][i];
                score = seen.has(piece, i) ? score : -INFINITY;
                tile_max[Sums::row_index(i)] = fmaxf(tile_max[Sums::row_index(i)], score);
            }
        }
        raise_max(tile_max, to_log2);
#pragma unroll
        for (int piece = 0; piece < TILE_PIECES; piece++) {
            Operand<typename Block::Value> weights = {};
            if (tile.has(piece))
                weights = weights.of([&](int i) {
                    int r = Sums::row_index(i);
                    float weight = fast_exp2(scores[piece][i] * to_log2 - row_max[r]);
                    total[r] += weight;
                    return kept.has(piece, i) ? weight : 0;
                });
            block.mix(context, weights, tile, WEIGHTED, piece);
        }
        block.finish_mixes(context);
    }
};

template <typename Block>
__global__ void __launch_bounds__(Block::GROUPS *TILE_THREADS, Block::RESIDENT)
    forward_kernel(__grid_constant__ const FusedArguments arguments) {
    wait_for_previous_kernel();
    Block block(arguments);
    if (block.length == 0 || !block.leads)
        return;
    block.start();
    OnlineSoftmax<Block> softmax;
    block.sweep([&](auto tile) { softmax.add_tile(block, tile); });

    float factors[2];
#pragma unroll
    for (int r = 0; r < 2; r++) {
        float total = lane_sum<4>(softmax.total[r]);
        factors[r] = block.keep_scale() * fast_reciprocal(total);
        int query = block.own_position(r);
        if (Sums::quad_column() == 0 && query < block.length)
            block.log_sum_exps()[query] = softmax.row_max[r] + __log2f(total);
    }
    store_rows<CONTEXT>(block, softmax.context, factors, [](const auto &) {});
}

} // namespace

void cuda_attention(Device *base, const Batch *batch, const AttentionOp *op) {
    CudaDevice &device = cuda_of(base);
    rotate(device, *batch, *op, op->qkv, 1);
    if (!can_fuse_attention(device, op->head_size))
        return general_attention(device, *batch, *op);
    with_block<Pass::FORWARD>(device, *batch, *op, [&](auto tag) {
        using Block = TYPE_IN(tag);
        launch(device, forward_kernel<Block>, block_launch<Block>(*batch, *op),
               fused_arguments(device, *batch, *op));
    });
}
