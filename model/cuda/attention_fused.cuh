/* What the tensor-core attention kernels share: how they store their results, and which Block they
 * are launched with. */
#ifndef MODEL_CUDA_ATTENTION_FUSED_CUH
#define MODEL_CUDA_ATTENTION_FUSED_CUH

#include "model/cuda/attention_ampere.cuh"
#include "model/cuda/attention_hopper.cuh"
#include "model/cuda/fp8_tile.cuh"

/* Calls put(row of the tile, chunk, values in the order of the registers) for this lane's part of a
 * result, each of its rows times its factor. If `column_sums` is not NULL, it gets the sums over
 * the warp's rows. */
template <typename Block, typename Put>
__device__ void round_rows(const Block &block, typename Block::Result &result,
                           const float (&factors)[2], float *column_sums, Put put) {
    int first_own = block.warp * PIECE, rows = block.own_rows();
    if (first_own >= rows)
        return;
#pragma unroll
    for (int chunk = 0; chunk < Block::PIECES * PIECE / CHUNK; chunk++) {
        float totals[PACK] = {};
#pragma unroll
        for (int r = 0; r < 2; r++) {
            int row = first_own + Sums::row(r);
            put(row, chunk, Pack<typename Block::Value>::of([&](int i) {
                    float value = chunk_value(result, chunk, r, i) * factors[r];
                    if (row < rows)
                        totals[i] += value;
                    return value;
                }));
        }
        if (column_sums)
            column_sums[chunk * CHUNK + column_in_chunk(Sums::row(0))] = sum_over_groups(totals);
    }
}

enum Output { D_QUERIES = QUERIES, D_KEYS = KEYS, D_VALUES = VALUES, CONTEXT };

/* Stores the own rows of an output. All threads call it, and meet at a barrier before they do so
 * again. */
template <Output OUTPUT, typename Block>
__device__ void store_rows(const Block &block, typename Block::Result &result,
                           const float (&factors)[2], float *column_sums = nullptr) {
    using T = typename Block::Value;
    constexpr bool GRADIENT = OUTPUT != CONTEXT;
    constexpr Part PART = GRADIENT ? Part(OUTPUT) : Part();
    HeadRows<T> target = GRADIENT ? block.gradient(PART) : block.in(block.op.context);
    int rows = block.own_rows();
    auto store = [&](int row, int chunk, Pack<T> values) {
        values = in_column_order(values);
        if (row < rows)
            reinterpret_cast<Pack<T> *>(target.row(block.position + row) +
                                        chunk * CHUNK)[threadIdx.x % 4] = values;
    };
#if __CUDA_ARCH__ >= 890 /* Older cards need the shared memory for another block. */
    const Fp8Tensor &fp8 = GRADIENT ? block.op.fp8_d_qkv : block.op.fp8_context;
    if (fp8.scale) {
        auto tile =
            Fp8Tile<>::in_shared_memory<TILE, Block::PIECES * PIECE, 0, PACK, Block::GROUPS>(
                block.group());
        Caster<GRADIENT ? FP8_E5M2 : FP8_E4M3> caster(fp8.scale);
        round_rows(block, result, factors, column_sums, [&](int row, int chunk, Pack<T> values) {
            if (!GRADIENT && fp8.transposed) /* The backward pass reads it. */
                store(row, chunk, values);
            if (row < rows)
#pragma unroll
                for (int i = 0; i < PACK; i += 2)
                    tile.template at<uint16_t>(row, chunk * CHUNK + column_in_chunk(i)) =
                        caster.pair(values[i], values[i + 1]);
        });
        caster.raise_amax();
        __syncthreads();
        return tile.template store<TILE_THREADS, true>(
            fp8, block.first_row + block.position,
            PART * block.hidden + blockIdx.x * block.head_size, rows);
    }
#endif
    round_rows(block, result, factors, column_sums, store);
}

/* From this mean length on, a block for each tile would wait for the L2 cache. */
constexpr int LONG_WINDOW = 1024;

/* Calls `use` with the Type of the Block for this operation. */
template <Pass PASS, typename Use>
void with_block(const CudaDevice &device, const Batch &batch, const AttentionOp &op, Use use) {
    with_16_bit_type(device.precision, [&](auto tag) {
        using T = TYPE_IN(tag);
        if (op.head_size == 32)
            use(Type<AmpereBlock<T, 32, PASS>>());
        else if (device.capability != 90)
            use(Type<AmpereBlock<T, 64, PASS>>());
        else if (op.dropout.threshold > 0)
            use(Type<HopperBlock<T, PASS, 1, true>>());
        else if (op.reach > 0 || batch.rows < LONG_WINDOW * batch.window_count)
            use(Type<HopperBlock<T, PASS, 1, false>>());
        else
            use(Type<HopperBlock<T, PASS, PASS == Pass::FORWARD ? 4 : 3, false>>());
    });
}

inline FusedArguments fused_arguments(CudaDevice &device, const Batch &batch, const AttentionOp &op,
                                      float *partials = nullptr) {
    FusedArguments arguments = {{}, {}, batch, op, device.query_statistics, partials};
    int hidden = op.heads * op.head_size;
    if (device.capability == 90)
        arguments.qkv = tensor_map(device, op.qkv, batch.rows, PARTS * hidden);
    if (device.capability == 90 && partials)
        arguments.d_context = tensor_map(device, op.d_context, batch.rows, hidden);
    return arguments;
}

template <typename Block>
Launch block_launch(const Batch &batch, const AttentionOp &op) {
    return {dim3(op.heads, batch.tile_count), dim3(TILE_THREADS, Block::GROUPS), STREAM_MAIN,
            Block::SHARED_BYTES};
}

#endif
