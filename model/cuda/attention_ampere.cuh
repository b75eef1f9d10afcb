/* A Block of attention_tiles.cuh for compute capability 8.0 and newer. A warp keeps its own rows in
 * registers and multiplies with mma. The swept tiles are double-buffered with cp.async:
 *
 *     stage 0    copy 0 | use 0  | copy 2 | use 2
 *     stage 1    own    | copy 1 | use 1  | copy 3        each | is a barrier of the whole block
 *
 * Rows past the window's end are copied as zeros. */
#ifndef MODEL_CUDA_ATTENTION_AMPERE_CUH
#define MODEL_CUDA_ATTENTION_AMPERE_CUH

#include "model/cuda/attention_tiles.cuh"

template <typename T, int SIZE, Pass PASS>
struct AmpereBlock : TileBlock<T, SIZE, PASS, 1, true> {
    using Base = TileBlock<T, SIZE, PASS, 1, true>;
    using Base::OWN_TENSORS, Base::PIECES, Base::ROW_PACKS;
    static constexpr int RESIDENT = PASS == Pass::FORWARD ? 4 : 3, SHARED_BYTES = 0;
    static constexpr bool SAVES_MASK = false;

    struct Stage {
        QueryStatistics statistics;
        T tensors[2][TILE][SIZE + PACK]; /* The padding spreads rows over the banks. */
    };
    static_assert(2 * sizeof(Stage) <= MOST_SHARED_BYTES<86>);

    struct Dots {}; /* They are made when they are asked for, which takes fewer registers. */

    Operand<T> own[OWN_TENSORS][PIECES];

    using Base::Base;

    __device__ static Stage &stage_at(int index) {
        __shared__ Stage stages[2];
        return stages[index];
    }

    __device__ void copy_rows(int stage, int tensor, bool of_keys, int first) const {
        HeadRows<T> source = of_keys            ? this->input(tensor == SCORED ? KEYS : VALUES)
                             : tensor == SCORED ? this->input(QUERIES)
                                                : this->in(this->op.d_context);
        int column = threadIdx.x % ROW_PACKS * PACK;
#pragma unroll
        for (int step = 0; step < TILE * ROW_PACKS / TILE_THREADS; step++) {
            int row = step * (TILE_THREADS / ROW_PACKS) + threadIdx.x / ROW_PACKS;
            cp_async(&stage_at(stage).tensors[tensor][row][column],
                     source.row(min(first + row, this->length - 1)) + column,
                     first + row < this->length);
        }
    }

    __device__ void copy(int stage, int first) const {
        copy_rows(stage, SCORED, PASS != Pass::BY_KEYS, first);
        copy_rows(stage, WEIGHTED, PASS != Pass::BY_KEYS, first);
        if (PASS == Pass::BY_KEYS && threadIdx.x < sizeof(QueryStatistics) / sizeof(float4))
            cp_async(reinterpret_cast<float4 *>(&stage_at(stage).statistics) + threadIdx.x,
                     reinterpret_cast<float4 *>(this->statistics_at(first)) + threadIdx.x, true);
    }

    __device__ void start() const {
#pragma unroll
        for (int tensor = 0; tensor < OWN_TENSORS; tensor++)
            copy_rows(1, tensor, PASS == Pass::BY_KEYS, this->position);
        copy(0, this->sweep_start());
    }

    template <typename Use>
    __device__ void sweep(Use use) {
        cp_async_wait();
#pragma unroll
        for (int k = 0; k < OWN_TENSORS * PIECES; k++)
            own[k / PIECES][k % PIECES] = load_operand<Side::LEFT>(
                stage_at(1).tensors[k / PIECES], this->warp * PIECE, k % PIECES * PIECE);
        int end = this->sweep_end();
        for (int first = this->sweep_start(), stage = 0; first < end; first += TILE, stage ^= 1) {
            cp_async_wait(); /* After it, no warp is still reading the other stage. */
            if (first + TILE < end)
                copy(stage ^ 1, first + TILE);
            this->visit(use, stage, first);
        }
    }

    template <typename Tile>
    __device__ void start_dots(Dots &, Tile) const {}
    __device__ void finish_dots(Dots &) const {}

    template <typename Tile>
    __device__ Sums dot(const Dots &, Tile tile, Tensor tensor, int piece) const {
        Sums sums = {};
#pragma unroll
        for (int k = 0; k < PIECES; k++)
            mma(sums, own[tensor][k],
                load_operand<Side::RIGHT_TRANSPOSED>(stage_at(tile.stage).tensors[tensor],
                                                     piece * PIECE, k * PIECE));
        return sums;
    }

    template <typename Tile>
    __device__ void mix(Sums (&result)[PIECES], const Operand<T> &weights, Tile tile, Tensor tensor,
                        int piece) const {
        if (!tile.has(piece))
            return;
#pragma unroll
        for (int n = 0; n < PIECES; n++)
            mma(result[n], weights,
                load_operand<Side::RIGHT>(stage_at(tile.stage).tensors[tensor], piece * PIECE,
                                          n * PIECE));
    }

    template <typename... Results>
    __device__ void finish_mixes(Results &...) const {}

    template <typename Tile>
    __device__ const QueryStatistics &statistics(Tile tile) const {
        return stage_at(tile.stage).statistics;
    }
};

#endif
