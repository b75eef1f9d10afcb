/* What the tensor-core attention kernels share: how they store their results, and which Block they
 * are launched with. */
#ifndef MODEL_CUDA_ATTENTION_FUSED_CUH
#define MODEL_CUDA_ATTENTION_FUSED_CUH

#include "model/cuda/attention_ampere.cuh"
#include "model/cuda/attention_hopper.cuh"

/* A warp's rows of a result as they will be stored: each times its factor, and rounded. Rows past
 * the window's end are zeros. */
template <typename Block>
struct RoundedRows {
    using T = typename Block::Value;
    Operand<T> pieces[Block::PIECES];

    __device__ RoundedRows(const Block &block, const typename Block::Result &result,
                           const float (&factors)[2]) {
#pragma unroll
        for (int piece = 0; piece < Block::PIECES; piece++) {
            pieces[piece] = Operand<T>::of(
                [&](int i) { return result[piece][i] * factors[Sums::row_index(i)]; });
#pragma unroll
            for (int word = 0; word < 4; word++)
                if (block.own_position(word % 2) >= block.length)
                    pieces[piece].words[word] = 0;
        }
    }

    __device__ void store(const Block &block, HeadRows<T> target) const {
#pragma unroll
        for (int r = 0; r < 2; r++) {
            auto *row = reinterpret_cast<Pack<T> *>(target.row(block.own_position(r)));
#pragma unroll
            for (int piece = 0; piece < Block::PIECES; piece += 2) {
                const uint32_t *low = pieces[piece].words, *high = pieces[piece + 1].words;
                auto pack = in_column_order(Pack<T>{{low[r], low[2 + r], high[r], high[2 + r]}});
                if (block.own_position(r) < block.length)
                    row[piece * PIECE / PACK + threadIdx.x % 4] = pack;
            }
        }
    }

    template <Fp8Format FORMAT>
    __device__ void cast(const Block &block, Caster<FORMAT> caster) const {
#pragma unroll
        for (int i = 0; i < Sums::COUNT; i += 2) {
            auto *bytes = &block.fp8_tile().template at<uint16_t>(
                block.warp * PIECE + Sums::row(Sums::row_index(i)), Sums::quad_column());
#pragma unroll
            for (int piece = 0; piece < Block::PIECES; piece++)
                bytes[(piece * PIECE + Sums::column_offset(i)) / 2] =
                    caster.pair(pieces[piece][i], pieces[piece][i + 1]);
        }
        caster.raise_amax();
    }
};

enum Output { D_QUERIES = QUERIES, D_KEYS = KEYS, D_VALUES = VALUES, CONTEXT };

/* Stores the own rows of an output. Each warp that has any shows them to also(RoundedRows). All
 * threads call it, and meet at a barrier before they do so again. */
template <Output OUTPUT, typename Block, typename Also>
__device__ void store_rows(const Block &block, const typename Block::Result &result,
                           const float (&factors)[2], Also also) {
    constexpr bool GRADIENT = OUTPUT != CONTEXT;
    constexpr Part PART = GRADIENT ? Part(OUTPUT) : Part();
    constexpr Fp8Format FORMAT = GRADIENT ? FP8_E5M2 : FP8_E4M3;
    const Fp8Tensor &fp8 = GRADIENT ? block.op.fp8_d_qkv : block.op.fp8_context;
#if __CUDA_ARCH__ >= 890
    bool casts = fp8.scale;
#else /* Older cards need the shared memory for another block. */
    constexpr bool casts = false;
#endif
    if (block.warp * PIECE < block.own_rows()) {
        RoundedRows<Block> rows(block, result, factors);
        also(rows);
        if (casts)
            rows.cast(block, Caster<FORMAT>(fp8.scale));
        if (!casts || (!GRADIENT && fp8.transposed)) /* The backward pass reads the context. */
            rows.store(block, GRADIENT ? block.gradient(PART) : block.in(block.op.context));
    }
    if (!casts)
        return;
    block.sync();
    block.fp8_tile().template store<TILE_THREADS, true>(
        fp8, block.first_row + block.position, PART * block.hidden + block.head * block.head_size,
        block.own_rows());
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
    FusedArguments arguments = {{}, {}, batch, op, device.attention_scratch, partials};
    if (!batch.is_short)
        arguments.op.mask = nullptr;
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
