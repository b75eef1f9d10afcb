/* The backward pass on tensor cores, as two kernels in a row; attention.cuh has the formulas. Short
 * windows on Hopper go to attention_windows.cu instead.
 *
 *     O, dO --> queries_kernel --> QueryStatistics --> keys_kernel --> dK, dV
 *                     |               (scratch)
 *                     +--> dQ
 *
 * Each makes P and dS for itself. That is seven GEMMs where five would do, but nothing is summed
 * across blocks, and nothing is stored for a pair of tokens. */
#include "model/cuda/attention_gradients.cuh"

namespace {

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
    static_assert((Block::GROUPS == 1 || !Block::MAY_DROP) && TILE_THREADS == 2 * TILE);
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
        block.sweep([&](auto tile) {
            meet_queries(
                block, tile, d_keys, d_values, [&] { return draw_for_queries(block, tile.first); },
                [](int, auto) {});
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
    if (window_kernel_fits(device, *batch, *op))
        return launch_window_kernel(device, arguments);
    with_block<Pass::BY_QUERIES>(device, *batch, *op, [&](auto tag) {
        using Block = TYPE_IN(tag);
        launch(device, queries_kernel<Block>, block_launch<Block>(*batch, *op), arguments);
    });
    with_block<Pass::BY_KEYS>(device, *batch, *op, [&](auto tag) {
        using Block = TYPE_IN(tag);
        launch(device, keys_kernel<Block>, block_launch<Block>(*batch, *op), arguments);
    });
}
