/* How a kernel leaves a tensor in FP8, both ways round.
 *
 * A thread that holds a square of 8 x 8 values has eight whole bytes of each of its rows and of
 * each of its columns. A warp's squares make a tile whose every load and store fills whole sectors:
 *
 *                 32 columns
 *              +---+---+---+---+
 *              | 0 | 1 | 2 | 3 |      lanes
 *     64 rows  | 4 | 5 | 6 | 7 |
 *              :               :
 *              |28 |29 |30 |31 |
 *              +---+---+---+---+
 *
 * Both sides of the tensor are multiples of FP8_MULTIPLE. */
#ifndef MODEL_CUDA_FP8_CUH
#define MODEL_CUDA_FP8_CUH

#include <cuda_fp8.h>

#include "model/cuda/values.cuh"

/* Casts one thread's values, and keeps their largest magnitude. Older cards never get here: see
 * Device.has_fp8. */
template <Fp8Format FORMAT>
struct Caster {
    Fp8Scale *scale;
    float given_unit; /* the true value of a 1 that it is given: a power of two */
    float factor, known_amax, amax = 0;

    __device__ explicit Caster(Fp8Scale *of_tensor, float of_values = 1)
        : scale(of_tensor), given_unit(of_values),
          factor(given_unit * fast_reciprocal(scale->unit)), known_amax(__ldca(&scale->amax)) {}

    /* Two values as two bytes, `low` first. */
    __device__ uint32_t pair([[maybe_unused]] float low, [[maybe_unused]] float high) {
#if __CUDA_ARCH__ >= 890
        asm("max.NaN.f32 %0, %0, %1; max.NaN.f32 %0, %0, %2;"
            : "+f"(amax)
            : "f"(fabsf(low)), "f"(fabsf(high)));
        return __nv_cvt_float2_to_fp8x2({low * factor, high * factor}, __NV_SATFINITE,
                                        FORMAT == FP8_E4M3 ? __NV_E4M3 : __NV_E5M2);
#else
        return 0;
#endif
    }

    /* value(0), value(1), ... as PACK bytes. */
    template <typename Value>
    __device__ uint2 pack(Value value) {
        uint32_t pairs[PACK / 2];
#pragma unroll
        for (int i = 0; i < PACK; i += 2)
            pairs[i / 2] = pair(value(i), value(i + 1));
        return {pairs[0] | pairs[1] << 16, pairs[2] | pairs[3] << 16};
    }

    /* For the whole warp to call. Magnitudes are compared as bits, where NaN lies above infinity
     * and so is never lost. The maximum does not depend on the order of the atomics. */
    __device__ void raise_amax() {
        uint32_t bits = __float_as_uint(amax * given_unit);
        if (!__any_sync(ALL_LANES, bits > __float_as_uint(known_amax)))
            return;
#pragma unroll
        for (int distance = WARP / 2; distance > 0; distance /= 2)
            bits = max(bits, __shfl_xor_sync(ALL_LANES, bits, distance));
        if (threadIdx.x % WARP == 0)
            atomicMax(reinterpret_cast<uint32_t *>(&scale->amax), bits);
        known_amax = __uint_as_float(bits);
    }
};

/* Neighbouring bytes of a row, and of a column. */
template <typename Bytes>
__device__ inline Bytes &in_row(const Fp8Tensor &tensor, int row, int column) {
    return *reinterpret_cast<Bytes *>(address_of<char>(tensor.values, row, column, tensor.columns));
}

template <typename Bytes>
__device__ inline Bytes &in_column(const Fp8Tensor &tensor, int row, int column) {
    return *reinterpret_cast<Bytes *>(
        address_of<char>(tensor.transposed, column, row, tensor.rows));
}

/* The same place, `lines` rows or columns further on. That takes half the instructions of starting
 * from the tensor again. */
template <typename Bytes>
__device__ inline Bytes &lines_on(Bytes *first, unsigned lines, unsigned line_bytes) {
    return *reinterpret_cast<Bytes *>(address_of<char>(first, lines, 0, line_bytes));
}

/* Turns four rows of PACK bytes into PACK columns of four. */
__device__ inline void transpose_bytes(const uint2 *rows, uint32_t (&columns)[PACK]) {
#pragma unroll
    for (int half = 0; half < 2; half++) {
        auto word = [&](int r) { return half ? rows[r].y : rows[r].x; };
#pragma unroll
        for (int pair = 0; pair < 2; pair++) {
            uint32_t choice = pair ? 0x7362 : 0x5140;
            uint32_t upper = __byte_perm(word(0), word(1), choice);
            uint32_t lower = __byte_perm(word(2), word(3), choice);
            columns[4 * half + 2 * pair] = __byte_perm(upper, lower, 0x5410);
            columns[4 * half + 2 * pair + 1] = __byte_perm(upper, lower, 0x7632);
        }
    }
}

/* Stores a Run, of four or of eight rows, in each of PACK columns. bytes_of(r) gives row r. */
template <typename Run, typename Bytes>
__device__ void store_transposed(const Fp8Tensor &tensor, int row, int column, Bytes bytes_of) {
    constexpr int RUN = sizeof(Run);
    uint2 rows[RUN];
#pragma unroll
    for (int r = 0; r < RUN; r++)
        rows[r] = bytes_of(r);
    uint32_t upper[PACK], lower[PACK];
    transpose_bytes(rows, upper);
    transpose_bytes(rows + RUN - 4, lower);
    Run *first = &in_column<Run>(tensor, row, column);
#pragma unroll
    for (int c = 0; c < PACK; c++)
        if constexpr (RUN == 4)
            lines_on(first, c, tensor.rows) = upper[c];
        else
            lines_on(first, c, tensor.rows) = {upper[c], lower[c]};
}

struct Square {
    static constexpr int SIDE = PACK, LANES_ACROSS = 4;
    static constexpr int WARP_ROWS = WARP / LANES_ACROSS * SIDE, WARP_COLUMNS = LANES_ACROSS * SIDE;
    static_assert(WARP_ROWS == FP8_MULTIPLE);
    int row, column; /* of its first value */

    /* The calling lane's square, in the warp's tile that starts there. */
    __device__ static Square in_tile(int warp_row, int warp_column) {
        int lane = threadIdx.x % WARP;
        return {warp_row + lane / LANES_ACROSS * SIDE, warp_column + lane % LANES_ACROSS * SIDE};
    }

    template <typename T>
    __device__ void load(Pack<T> (&rows)[SIDE], const void *tensor, int width) const {
#pragma unroll
        for (int r = 0; r < SIDE; r++)
            rows[r] = *reinterpret_cast<Pack<T> *>(address_of<T>(tensor, row + r, column, width));
    }

    /* bytes_of(r) gives row r, and is called once for each. */
    template <typename Bytes>
    __device__ void store(const Fp8Tensor &tensor, Bytes bytes_of) const {
        uint2 rows[SIDE];
#pragma unroll
        for (int r = 0; r < SIDE; r++)
            rows[r] = in_row<uint2>(tensor, row + r, column) = bytes_of(r);
        if (tensor.transposed)
            store_transposed<uint2>(tensor, row, column, [&](int r) { return rows[r]; });
    }
};

/* In a kernel that does little but cast, a block takes FP8_MULTIPLE rows and columns. */
constexpr int CAST_THREADS = FP8_MULTIPLE / Square::WARP_COLUMNS * WARP;

inline Launch cast_launch(const Fp8Tensor &tensor, Stream stream = STREAM_MAIN) {
    return {dim3(tensor.columns / FP8_MULTIPLE, tensor.rows / FP8_MULTIPLE), CAST_THREADS, stream};
}

__device__ inline Square own_square() {
    return Square::in_tile(blockIdx.y * FP8_MULTIPLE,
                           blockIdx.x * FP8_MULTIPLE + threadIdx.x / WARP * Square::WARP_COLUMNS);
}

/* Casts value(r, c) for the square's rows and columns, calling it once for each. */
template <Fp8Format FORMAT, typename Value>
__device__ void cast_square(const Fp8Tensor &target, Square square, Value value) {
    Caster<FORMAT> caster(target.scale);
    square.store(target, [&](int r) { return caster.pack([&](int c) { return value(r, c); }); });
    caster.raise_amax();
}

#endif
