/* The backward pass on tensor cores, as two kernels in a row; attention.cuh has the formulas.
 *
 *     O, dO --> queries_kernel --> QueryStatistics --> keys_kernel --> dK, dV
 *                     |               (scratch)
 *                     +--> dQ
 *
 * Each makes P and dS for itself. That is seven GEMMs where five would do, but nothing is summed
 * across blocks, and nothing is stored for a pair of tokens. The keys' kernel works with keys as
 * rows, so that both come out as the left operands that dV and dK need.
 *
 * Every tile, an unused one too, gets its partial sums of the bias gradient. */
#include "model/cuda/attention_fused.cuh"

namespace {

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

/* All threads store the own rows of a gradient, and their share of its bias gradient. */
template <Output OUTPUT, typename Block>
__device__ void store_gradient(const Block &block, typename Block::Result &result) {
    __shared__ float sums[Block::GROUPS][TILE_PIECES][Block::PIECES * PIECE];
    auto &warp_sums = sums[block.group()];
    float factor = block.keep_scale() * (OUTPUT == D_VALUES ? 1 : block.score_scale());
    if (OUTPUT != D_VALUES && block.op.rotary)
        turn_back(block, result);
    store_rows<OUTPUT>(block, result, {factor, factor}, warp_sums[block.warp]);
    __syncthreads();
    bool in_next_window = block.group() > 0 && block.own_rows() == 0;
    if (threadIdx.x >= block.head_size || in_next_window)
        return;
    float sum = 0;
#pragma unroll
    for (int warp = 0; warp < TILE_PIECES; warp++)
        sum += warp * PIECE < block.own_rows() ? warp_sums[warp][threadIdx.x] : 0;
    size_t row = size_t(blockIdx.y + block.group()) * PARTS + OUTPUT;
    block.arguments.partials[row * block.hidden + blockIdx.x * block.head_size + threadIdx.x] = sum;
}

/* For one of a lane's two queries; its quad shares the work. One past the window's end gets those
 * of the last, so that they are finite. */
template <typename Block>
__device__ QueryStatistic statistic_of(const Block &block, int r) {
    using Values = Pack<typename Block::Value>;
    int query = min(block.own_position(r), block.length - 1);
    const auto *context = reinterpret_cast<const Values *>(block.in(block.op.context).row(query));
    const auto *d_context =
        reinterpret_cast<const Values *>(block.in(block.op.d_context).row(query));
    float sum = 0;
#pragma unroll
    for (int pack = 0; pack < Block::ROW_PACKS; pack += 4) {
        Values left = context[pack + block.lane % 4], right = d_context[pack + block.lane % 4];
#pragma unroll
        for (int i = 0; i < PACK; i++)
            sum += left[i] * right[i];
    }
    return {block.log_sum_exps()[query], lane_sum<4>(sum) * fast_reciprocal(block.keep_scale())};
}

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

template <typename Block>
__global__ void __launch_bounds__(Block::GROUPS *TILE_THREADS, Block::RESIDENT)
    queries_kernel(__grid_constant__ const FusedArguments arguments) {
    wait_for_previous_kernel();
    Block block(arguments);
    if (!block.leads)
        return;
    typename Block::Result d_queries = {};
    if (block.length > 0) {
        block.start();
        QueryStatistic own[] = {statistic_of(block, 0), statistic_of(block, 1)};
        if (Sums::quad_column() == 0 && block.own_rows() > 0)
#pragma unroll
            for (int r = 0; r < 2; r++)
                block.statistics_at(block.position)->rows[block.own_position(r) % TILE] = own[r];
        block.sweep([&](auto tile) {
            typename Block::Dots dots = {};
            block.start_dots(dots, tile);
            TileBits seen = block.sight(tile), kept = block.kept_keys(tile.first);
            block.finish_dots(dots);
#pragma unroll
            for (int piece = 0; piece < TILE_PIECES; piece++) {
                auto gradient = softmax_backward(
                    block, dots, tile, piece, seen, [&](int i) { return own[Sums::row_index(i)]; },
                    [&](int i) { return kept.has(piece, i); });
                block.mix(d_queries, gradient.d_scores, tile, SCORED, piece);
            }
            block.finish_mixes(d_queries);
        });
    }
    store_gradient<D_QUERIES>(block, d_queries);
}

/* Dropout for the own keys against a tile of queries. A word of keep bits is one query's for 32
 * keys, which two warps share, so the block draws them together. Returns this warp's words. */
template <typename Block>
__device__ const uint32_t *draw_for_queries(const Block &block, int first_query) {
    static_assert(Block::GROUPS == 1 && TILE_THREADS == 2 * TILE);
    /* The slowest warp may still be reading the last tile's. */
    __shared__ __align__(8) uint32_t words[2][TILE_THREADS];
    uint32_t *own = words[first_query / TILE % 2];
    int second = threadIdx.x / TILE;
    own[threadIdx.x] =
        block.keep_bits(first_query + threadIdx.x % TILE, block.position + 32 * second);
    __syncthreads();
    return own + second * TILE;
}

template <typename Block>
__global__ void __launch_bounds__(Block::GROUPS *TILE_THREADS, Block::RESIDENT)
    keys_kernel(__grid_constant__ const FusedArguments arguments) {
    wait_for_previous_kernel();
    Block block(arguments);
    if (!block.leads)
        return;
    typename Block::Result d_keys = {}, d_values = {};
    if (block.length > 0) {
        block.start();
        uint32_t key_bit = 1U << block.own_position(0) % 32;
        block.sweep([&](auto tile) {
            typename Block::Dots dots = {};
            block.start_dots(dots, tile);
            TileBits seen = block.sight(tile);
            const uint32_t *kept = nullptr;
            if constexpr (Block::MAY_DROP)
                kept = draw_for_queries(block, tile.first);
            block.finish_dots(dots);
#pragma unroll
            for (int piece = 0; piece < TILE_PIECES; piece++) {
                auto query = [&](int i) {
                    return piece * PIECE + Sums::quad_column() + Sums::column_offset(i);
                };
                auto gradient = softmax_backward(
                    block, dots, tile, piece, seen,
                    [&](int i) { return block.statistics(tile).rows[query(i)]; },
                    [&](int i) {
                        return !Block::MAY_DROP || kept[query(i)] & key_bit
                                                                        << 8 * Sums::row_index(i);
                    });
                block.mix(d_values, gradient.kept_weights, tile, WEIGHTED, piece);
                block.mix(d_keys, gradient.d_scores, tile, SCORED, piece);
            }
            block.finish_mixes(d_values, d_keys);
        });
    }
    store_gradient<D_KEYS>(block, d_keys);
    store_gradient<D_VALUES>(block, d_values);
}

} // namespace

void cuda_attention_backward(Device *base, const Batch *batch, const AttentionOp *op) {
    CudaDevice &device = cuda_of(base);
    if (!can_fuse_attention(device, op->head_size))
        return general_attention_backward(device, *batch, *op);
    REQUIRE(size_t(batch->tile_count) * op->heads <= device.scratch.head_tiles);
    FusedArguments arguments =
        fused_arguments(device, *batch, *op,
                        take_partials(device, batch->tile_count,
                                      {{op->d_bias, PARTS * op->heads * op->head_size}}));
    with_block<Pass::BY_QUERIES>(device, *batch, *op, [&](auto tag) {
        using Block = TYPE_IN(tag);
        launch(device, queries_kernel<Block>, block_launch<Block>(*batch, *op), arguments);
    });
    with_block<Pass::BY_KEYS>(device, *batch, *op, [&](auto tag) {
        using Block = TYPE_IN(tag);
        launch(device, keys_kernel<Block>, block_launch<Block>(*batch, *op), arguments);
    });
}
