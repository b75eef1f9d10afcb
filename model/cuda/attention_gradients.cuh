/* What the kernels of attention's backward pass on tensor cores share; attention.cuh has the
 * formulas. Every tile, an unused one too, must get its partial sums of the bias gradient. */
#ifndef MODEL_CUDA_ATTENTION_GRADIENTS_CUH
#define MODEL_CUDA_ATTENTION_GRADIENTS_CUH

#include "model/cuda/attention_fused.cuh"

template <typename T>
struct SoftmaxGradient {
    Operand<T> kept_weights, d_scores;
};

/* For a piece of a tile, either way round. statistic(i) and keeps(i) are about value i of it. */
template <typename Block, typename Tile, typename Statistic, typename Keeps>
__device__ SoftmaxGradient<typename Block::Value>
softmax_backward(const Block &block, const typename Block::Dots &dots, Tile tile, int piece,
                 const TileBits &seen, Statistic statistic, Keeps keeps) {
    using T = typename Block::Value;
    if (!tile.has(piece))
        return {};
    Sums scores = block.dot(dots, tile, SCORED, piece);
    Sums d_weights = block.dot(dots, tile, WEIGHTED, piece), kept, d_scores;
    float to_log2 = block.score_scale() * LOG2_E;
#pragma unroll
    for (int i = 0; i < Sums::COUNT; i++) {
        auto [log_sum_exp, delta] = statistic(i);
        float weight = fast_exp2(scores[i] * to_log2 - log_sum_exp);
        weight = seen.has(piece, i) ? weight : 0;
        kept[i] = keeps(i) ? weight : 0;
        d_scores[i] = kept[i] * d_weights[i] - weight * delta;
    }
    return {operand_of<T>(kept), operand_of<T>(d_scores)};
}

/* The queries that are a lane's columns: value i of Sums has [i / 4][i % 2]. */
template <bool MAY_DROP>
struct PieceOfQueries {
    QueryStatistic statistics[2][2];
    uint32_t kept[2][2];

    __device__ PieceOfQueries(const QueryStatistics &of_tile, const uint32_t *words, int piece) {
#pragma unroll
        for (int i = 0; i < 4; i++) {
            int query = piece * PIECE + Sums::quad_column() + i / 2 * 8 + i % 2;
            statistics[i / 2][i % 2] = of_tile.rows[query];
            kept[i / 2][i % 2] = MAY_DROP ? words[query] : UINT32_MAX;
        }
    }
};

/* Adds a tile of queries' share to the own keys' gradients. With keys as rows, P and dS come out as
 * the left operands that those need. keep_words() gives each query's keep bits for the 32 keys that
 * this warp's are among, and take(piece, dS) is shown dS. */
template <typename Block, typename Tile, typename KeepWords, typename Take>
__device__ void meet_queries(const Block &block, Tile tile, typename Block::Result &d_keys,
                             typename Block::Result &d_values, KeepWords keep_words, Take take) {
    typename Block::Dots dots = {};
    block.start_dots(dots, tile);
    TileBits seen = block.sight(tile);
    const uint32_t *kept = Block::MAY_DROP ? keep_words() : nullptr;
    uint32_t key_bit = 1U << (block.warp * PIECE + Sums::row(0)) % 32;
    /* Shared memory is slow to answer while it feeds wgmma, so each piece is asked for before. */
    PieceOfQueries<Block::MAY_DROP> queries(block.statistics(tile), kept, 0);
    block.finish_dots(dots);
#pragma unroll
    for (int piece = 0; piece < TILE_PIECES; piece++) {
        auto gradient = softmax_backward(
            block, dots, tile, piece, seen, [&](int i) { return queries.statistics[i / 4][i % 2]; },
            [&](int i) {
                return !Block::MAY_DROP ||
                       queries.kept[i / 4][i % 2] & key_bit << 8 * Sums::row_index(i);
            });
        if (piece + 1 < TILE_PIECES)
            queries = {block.statistics(tile), kept, piece + 1};
        take(piece, gradient.d_scores);
        block.mix(d_values, gradient.kept_weights, tile, WEIGHTED, piece);
        block.mix(d_keys, gradient.d_scores, tile, SCORED, piece);
    }
    block.finish_mixes(d_values, d_keys);
}

/* A lane holds both coordinates of each of its points, half a head apart. */
template <typename Block>
__device__ void turn_back(const Block &block, typename Block::Result &gradient) {
    constexpr int HALF = Block::PIECES / 2;
#pragma unroll
    for (int piece = 0; piece < HALF; piece++)
#pragma unroll
        for (int i = 0; i < Sums::COUNT; i++) {
            int point = piece * PIECE + Sums::quad_column() + Sums::column_offset(i);
            Turn turn(block.op.frequencies[point], -block.own_position(Sums::row_index(i)));
            float2 turned = turn(gradient[piece][i], gradient[HALF + piece][i]);
            gradient[piece][i] = turned.x;
            gradient[HALF + piece][i] = turned.y;
        }
}

/* Leaves the column sums of a warp's pieces in `target`. Tensor cores find them in a quarter of the
 * instructions that shuffles take: row p of the product is a row of ones times piece p. */
template <typename T, int PIECES>
__device__ void sum_rows(const Operand<T> (&pieces)[PIECES], float *target) {
    Sums sums = {};
#pragma unroll
    for (int piece = 0; piece < PIECES; piece++) {
        uint32_t ones = Sums::row(0) == piece ? round_pair<T>(1, 1) : 0;
        mma(sums, Operand<T>{{ones, 0, ones, 0}}, as_right_operand(pieces[piece]));
    }
    if (Sums::row(0) < PIECES)
#pragma unroll
        for (int i = 0; i < Sums::COUNT; i += 4)
            reinterpret_cast<float2 &>(
                target[Sums::row(0) * PIECE + Sums::quad_column() + Sums::column_offset(i)]) = {
                sums[i], sums[i + 1]};
}

/* All threads store the own rows of a gradient, and their share of its bias gradient. */
template <Output OUTPUT, typename Block>
__device__ void store_gradient(const Block &block, typename Block::Result &result) {
    auto &warp_sums = block.warp_sums(OUTPUT == D_VALUES);
    float factor = block.keep_scale() * (OUTPUT == D_VALUES ? 1 : block.score_scale());
    if (OUTPUT != D_VALUES && block.op.rotary)
        turn_back(block, result);
    store_rows<OUTPUT>(block, result, {factor, factor},
                       [&](const auto &rows) { sum_rows(rows.pieces, warp_sums[block.warp]); });
    block.sync();
    bool in_next_window = block.group() > 0 && block.own_rows() == 0;
    if (threadIdx.x >= block.head_size || in_next_window)
        return;
    float sum = 0;
#pragma unroll
    for (int warp = 0; warp < TILE_PIECES; warp++)
        sum += warp * PIECE < block.own_rows() ? warp_sums[warp][threadIdx.x] : 0;
    *address_of<float>(block.arguments.partials, block.index * PARTS + OUTPUT,
                       block.head * block.head_size + threadIdx.x, block.hidden) = sum;
}

/* attention_windows.cu: the whole pass as one kernel, for short windows on Hopper. */
bool window_kernel_fits(const CudaDevice &device, const Batch &batch, const AttentionOp &op);
void launch_window_kernel(CudaDevice &device, const FusedArguments &arguments);

#endif
