/* How the tensor-core attention kernels divide their work, whichever instructions they use.
 *
 * A group of four warps holds one tile of rows, its own, and each warp has 16 of them in its sums,
 * so warps trade nothing while they sweep: FlashAttention-2's division of work. The tiles within
 * reach go by in shared memory. The two sides of attention have two tensors each:
 *
 *                  own      swept
 *     FORWARD      Q        K, V
 *     BY_QUERIES   Q, dO    K, V
 *     BY_KEYS      K, V     Q, dO, and their QueryStatistics
 *
 * A Block, of attention_ampere.cuh or attention_hopper.cuh, derives from TileBlock and has:
 *
 *     start()                              begins to fetch
 *     sweep(use)                           calls use(a Swept) for each tile, in order
 *     start_dots(dots, tile)               own rows . swept rows, for each own tensor
 *     finish_dots(dots)
 *     dot(dots, tile, tensor, piece)       one piece of those
 *     mix(result, weights, tile, tensor, piece)    result += weights times a piece of swept rows
 *     finish_mixes(results...)
 *     statistics(tile)
 *
 * The consumers of attention_windows.cu are Blocks too, but are fed by others and do not sweep.
 * All threads of a group make the same calls. */
#ifndef MODEL_CUDA_ATTENTION_TILES_CUH
#define MODEL_CUDA_ATTENTION_TILES_CUH

#include <cuda.h>

#include "model/cuda/attention.cuh"
#include "model/cuda/fp8_tile.cuh"
#include "model/cuda/tensor_cores.cuh"

constexpr int TILE = BATCH_TILE_ROWS, TILE_PIECES = TILE / PIECE, TILE_THREADS = TILE_PIECES * WARP;

enum class Pass { FORWARD, BY_QUERIES, BY_KEYS };

/* A side's two tensors: Q or K, whose dots are the scores, and dO or V. */
enum Tensor { SCORED, WEIGHTED };

__host__ __device__ constexpr int own_tensors(Pass pass) {
    return pass == Pass::FORWARD ? 1 : 2;
}

struct FusedArguments {
    CUtensorMap qkv, d_context; /* on Hopper */
    Batch batch;
    AttentionOp op;
    void *scratch;   /* [tiles, heads] of QueryStatistics, or of CarriedTile */
    float *partials; /* of the bias gradient: [tiles, PARTS hidden] */
};

/* A swept tile. It is WHOLE if each own row sees all of it, and then needs no mask or branch. */
template <bool IS_WHOLE>
struct Swept {
    static constexpr bool WHOLE = IS_WHOLE;
    int stage, first; /* where it lies in shared memory, and in the window */
    int rows;         /* that this warp must meet */

    /* So a window of 130 tokens costs 144 squared and not 192. */
    __device__ bool has(int piece) const {
        return WHOLE || piece * PIECE < rows;
    }
};

/* One bit for each of a lane's values in a tile of Sums. */
struct TileBits {
    uint32_t words[2][2]; /* [32 columns][row index], moved so that bit 0 is this lane's column */

    __device__ bool has(int piece, int i) const {
        return words[piece / 2][Sums::row_index(i)] &
               1U << (piece % 2 * PIECE + Sums::column_offset(i));
    }
};

/* A block is GROUP_COUNT groups along y, which own consecutive tiles of a window and share what
 * they sweep. The grid has a block for each tile all the same, and those that do not lead have
 * nothing to do. DROPS is false if the kernel is only for attention without dropout. */
template <typename T, int SIZE, Pass OF_PASS, int GROUP_COUNT, bool DROPS>
struct TileBlock : HeadTile<T> {
    using Value = T;
    static constexpr Pass PASS = OF_PASS;
    static constexpr bool MAY_DROP = DROPS;
    static constexpr int GROUPS = GROUP_COUNT, PIECES = SIZE / PIECE, ROW_PACKS = SIZE / PACK;
    static constexpr int OWN_TENSORS = own_tensors(PASS);
    using Result = Sums[PIECES];

    const FusedArguments &arguments;
    int y = GROUPS == 1 ? 0 : uniform(threadIdx.y);
    int warp = uniform(threadIdx.x / WARP), lane = threadIdx.x % WARP;
    bool leads = this->position % (GROUPS * TILE) == 0;

    __device__ TileBlock(const FusedArguments &fused, TileOfHead tile)
        : HeadTile<T>(fused.batch, fused.op, SIZE, tile), arguments(fused) {}

    __device__ explicit TileBlock(const FusedArguments &fused)
        : TileBlock(fused, tile_of_block(fused.batch).made_uniform()) {
        this->position += group() * TILE;
        this->index += group();
    }

    __device__ int group() const {
        return GROUPS == 1 ? 0 : y;
    }
    __device__ int own_rows() const {
        return max(0, min(TILE, this->length - this->position));
    }
    __device__ int own_position(int r) const {
        return this->position + warp * PIECE + Sums::row(r);
    }

    /* For the window's tile that starts at `first`. */
    template <typename Scratch>
    __device__ Scratch *scratch_at(int first) const {
        return static_cast<Scratch *>(arguments.scratch) + this->at(first).index * this->op.heads +
               this->head;
    }
    __device__ QueryStatistics *statistics_at(int first) const {
        return scratch_at<QueryStatistics>(first);
    }

    /* Where results pass through shared memory, and a barrier for all who share that. */
    using WarpSums = float[TILE_PIECES][SIZE];
    __device__ WarpSums &warp_sums(int which) const {
        __shared__ __align__(8) WarpSums memory[GROUPS][2];
        return memory[group()][which];
    }
    __device__ Fp8Tile<> fp8_tile() const {
        return Fp8Tile<>::in_shared_memory<TILE, SIZE, 0, PACK, GROUPS>(group());
    }
    __device__ void sync() const {
        __syncthreads();
    }

    __device__ bool reaches_all_of(int first) const {
        return abs(first - this->position) + TILE - 1 <= this->reach;
    }

    template <typename Use>
    __device__ void visit(Use use, int stage, int first) const {
        if (max(first, this->position) + TILE <= this->length && reaches_all_of(first))
            use(Swept<true>{stage, first, TILE});
        else
            use(Swept<false>{stage, first, warp * PIECE < own_rows() ? this->length - first : 0});
    }

    /* Which of a tile's rows the own rows see: those of the window that are within reach. */
    template <typename Tile>
    __device__ TileBits sight(Tile tile) const {
        auto from = [](int bit) { return __funnelshift_lc(0, UINT32_MAX, max(bit, 0)); };
        TileBits bits;
#pragma unroll
        for (int word = 0; word < 4; word++) {
            int own = own_position(word % 2), end = min(own + this->reach + 1, this->length);
            int first = tile.first + word / 2 * 32 + Sums::quad_column();
            bits.words[word / 2][word % 2] =
                Tile::WHOLE ? UINT32_MAX : from(own - this->reach - first) & ~from(end - first);
        }
        return bits;
    }

    /* Which of a tile of keys the own queries keep. Each lane draws a word for its quad. */
    template <bool MAY_SAVE = false>
    __device__ TileBits kept_keys(int first_key) const {
        int query = own_position(lane % 2), key = first_key + lane / 2 % 2 * 32;
        uint32_t drawn = MAY_DROP ? this->keep_bits(query, key) : 0;
        if (MAY_DROP && MAY_SAVE && this->op.mask && max(query, key) < this->length)
            this->mask(key)[query] = drawn;
        TileBits bits;
#pragma unroll
        for (int word = 0; word < 4; word++)
            bits.words[word / 2][word % 2] =
                MAY_DROP ? __shfl_sync(ALL_LANES, drawn, word, 4) >> Sums::quad_column()
                         : UINT32_MAX;
        return bits;
    }
};

#endif
