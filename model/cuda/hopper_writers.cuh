/* How the epilogues of hopper_gemm.cuh take a tile from the registers to memory, in 16 bits or FP8.
 */
#ifndef MODEL_CUDA_HOPPER_WRITERS_CUH
#define MODEL_CUDA_HOPPER_WRITERS_CUH

#include "model/cuda/fp8_tile.cuh"
#include "model/cuda/gelu.cuh"
#include "model/cuda/hopper_gemm.cuh"

namespace hopper {

/* A lane has LANE_ROWS rows of a tile, and in each one pack's worth of every CHUNK columns. */
constexpr int LANE_ROWS = 4, CHUNKS = TILE / CHUNK;

__device__ inline int lane_row(TilePlace tile, int r) {
    return tile.row + r / 2 * BOX + threadIdx.x % WARPGROUP / WARP * PIECE + Sums::row(r % 2);
}

template <typename T>
struct Tensor {
    using Values = Pack<T>;
    void *values;
    int rows, columns;

    __device__ bool has(TilePlace tile, int r) const {
        return lane_row(tile, r) < rows;
    }

    __device__ Pack<T> &pack(TilePlace tile, int r, int chunk) const {
        T *row =
            address_of<T>(values, lane_row(tile, r), tile.column + threadIdx.x % 4 * PACK, columns);
        return *reinterpret_cast<Pack<T> *>(row + chunk * CHUNK);
    }
};

/* A tensor in an order that only these GEMMs know: what a warp moves at once lies together.
 * The rows are whole boxes. */
struct PackedTensor : Tensor<__half> {
    __device__ bool has(TilePlace tile, int r) const {
        return r < 2 || tile.row + BOX < rows;
    }

    __device__ Values &pack(TilePlace tile, int r, int chunk) const {
        auto *box = address_of<__half>(values, tile.row + r / 2 * BOX,
                                       tile.column * BOX + threadIdx.x % WARPGROUP * PACK, columns);
        return reinterpret_cast<Values *>(box)[(r % 2 * CHUNKS + chunk) * WARPGROUP];
    }
};

struct Fp8Target {
    Fp8Tensor tensor;
    const Fp8Scale *left, *right; /* of the GEMM's operands */
};

/* A writer takes tiles' results to the target of its own kind. It gets them from put(), in the
 * order of the registers. `unit` is the true value of a sum of 1, and gradients are put in that
 * unit, which saves a multiplication. Then comes finish() for a whole tile, or finish_halves() for
 * its first COUNT boxes, each put() with a place of its own. */
template <typename T>
struct Writer {
    using Left = T;
    using Slopes = Tensor<T>;
    static constexpr float unit = 1;
    const Tensor<T> &target;

    __device__ Writer(const Tensor<T> &tensor, const Fp8Target &) : target(tensor) {}

    template <typename Value>
    __device__ void put(TilePlace tile, int r, int chunk, Value value) {
        auto pack = in_column_order(Pack<T>::of(value));
        if (target.has(tile, r))
            target.pack(tile, r, chunk) = pack;
    }

    /* Puts GELU of argument(i), and returns its slopes. */
    template <Gelu KIND, typename Argument>
    __device__ Pack<T> put_gelu(TilePlace tile, int r, int chunk, Argument argument) {
        GeluPoint points[PACK];
#pragma unroll
        for (int i = 0; i < PACK; i++)
            points[i] = gelu_at<KIND>(argument(i));
        auto slopes = Pack<T>::of([&](int i) { return points[i].slope; });
        put(tile, r, chunk, [&](int i) { return points[i].value; });
        return slopes;
    }

    __device__ void finish(TilePlace) {}

    template <int COUNT>
    __device__ void finish_halves(const TilePlace (&)[COUNT]) {}

    __device__ void start_again() {}
};

/* Gathers the tile's bytes in shared memory, so that they leave it in whole lines both ways round.
 * Beside the wgmmas, a store costs by the lines that it touches. */
template <Fp8Format FORMAT>
struct Fp8Writer {
    using Left = std::conditional_t<FORMAT == FP8_E4M3, __nv_fp8_e4m3, __nv_fp8_e5m2>;
    using Slopes = PackedTensor;
    const Fp8Tensor &tensor;
    float unit;
    Caster<FORMAT> caster;

    template <typename T>
    __device__ Fp8Writer(const Tensor<T> &, const Fp8Target &target)
        : tensor(target.tensor), unit(target.left->unit * target.right->unit),
          caster(tensor.scale, FORMAT == FP8_E5M2 ? unit : 1) {}

    /* A tile for each consumer. Rows and runs lie an odd number of packs apart, so that lanes share
     * no bank whether they differ in the row, the run or the pack. */
    __device__ static Fp8Tile<uint2> staged() {
        static_assert(2 * TILE * (TILE + PACK - 1) + SHARED_BYTES <= MOST_SHARED_BYTES<90>);
        return Fp8Tile<uint2>::in_shared_memory<TILE, TILE, PACK, -PACK, 2>(threadIdx.x /
                                                                            WARPGROUP);
    }

    template <typename Value>
    __device__ void put(TilePlace tile, int r, int chunk, Value value) {
#pragma unroll
        for (int i = 0; i < PACK; i += 2)
            staged().template at<uint16_t>(lane_row(tile, r) - tile.row,
                                           chunk * CHUNK + column_in_chunk(i)) =
                caster.pair(value(i), value(i + 1));
    }

    template <Gelu, typename Argument>
    __device__ Pack<__half> put_gelu(TilePlace tile, int r, int chunk, Argument argument) {
        Pack<__half> values, slopes;
#pragma unroll
        for (int i = 0; i < PACK; i += 2) {
            GeluPair pair = gelu_for_fp8(__floats2half2_rn(argument(i), argument(i + 1)));
            memcpy(&values.words[i / 2], &pair.value, sizeof pair.value);
            memcpy(&slopes.words[i / 2], &pair.slope, sizeof pair.slope);
        }
        put(tile, r, chunk, [&](int i) { return values[i]; });
        return slopes;
    }

    __device__ void finish(TilePlace tile) {
        caster.raise_amax();
        sync_consumer();
        staged().template store<WARPGROUP, false>(tensor, tile.row, tile.column,
                                                  tile.row + BOX < tensor.rows ? TILE : BOX,
                                                  threadIdx.x % WARPGROUP);
    }

    template <int COUNT>
    __device__ void finish_halves(const TilePlace (&places)[COUNT]) {
        caster.raise_amax();
        sync_consumer();
#pragma unroll
        for (int half = 0; half < COUNT; half++) {
            Fp8Tile<uint2> box = staged();
            box.bytes += half * BOX;
            box.width = BOX;
            box.row_gap += TILE - BOX;
            int row = places[half].row;
            box.template store<WARPGROUP, false>(tensor, row, places[half].column + half * BOX,
                                                 row + BOX < tensor.rows ? TILE : BOX,
                                                 threadIdx.x % WARPGROUP);
        }
    }

    /* Before a second round of put() in one tile, as others may still be reading the first. */
    __device__ void start_again() {
        sync_consumer();
    }
};

} // namespace hopper

#endif
