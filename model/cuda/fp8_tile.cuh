/* A block's FP8 bytes on their way through shared memory, for a kernel whose threads hold no whole
 * squares. A tile may start at any row of the tensor, as a window does. In the transposed copy it
 * then fills whole words only between a ragged head and tail:
 *
 *     one column    | . . x x | x x x x | x x x x | x . . . |
 *                         head     words            tail */
#ifndef MODEL_CUDA_FP8_TILE_CUH
#define MODEL_CUDA_FP8_TILE_CUH

#include "model/cuda/fp8.cuh"

template <unsigned COLUMNS>
struct Fp8Tile {
    static constexpr unsigned ROWS = FP8_MULTIPLE, WORD = 4;
    /* A spare pack after every WORD rows spreads a column over the banks. */
    alignas(PACK) uint8_t bytes[ROWS * COLUMNS + ROWS / WORD * PACK];

    template <typename Bytes = uint2>
    __device__ Bytes &at(unsigned row, unsigned column) {
        return *reinterpret_cast<Bytes *>(bytes + row * COLUMNS + row / WORD * PACK + column);
    }

    /* Stores the first `rows`. A whole block of THREADS calls it, after a barrier. */
    template <unsigned THREADS>
    __device__ void store(const Fp8Tensor &tensor, int first_row, int first_column, unsigned rows) {
        static_assert(THREADS >= 2 * COLUMNS && THREADS <= PACK * COLUMNS);
        constexpr unsigned PACKS = COLUMNS / PACK;
#pragma unroll
        for (unsigned first = 0; first < ROWS; first += THREADS / PACKS) {
            unsigned row = first + threadIdx.x / PACKS, column = threadIdx.x % PACKS * PACK;
            if (row < rows)
                in_row<uint2>(tensor, first_row + row, first_column + column) = at(row, column);
        }
        unsigned head = min(rows, -first_row & (WORD - 1)), tail = rows - (rows - head) % WORD;
        store_words(tensor, first_row, first_column, head, tail);
        /* One instruction takes both ends of a column, which mostly share a line. */
        unsigned edge = threadIdx.x % (2 * WORD), row = edge < WORD ? edge : tail + edge - WORD;
        if (row >= (edge < WORD ? head : rows))
            return;
#pragma unroll
        for (unsigned first = 0; first < COLUMNS; first += THREADS / (2 * WORD)) {
            unsigned column = first + threadIdx.x / (2 * WORD);
            in_column<uint8_t>(tensor, first_row + row, first_column + column) =
                at<uint8_t>(row, column);
        }
    }

    __device__ void store_words(const Fp8Tensor &tensor, int first_row, int first_column,
                                unsigned head, unsigned tail) {
        unsigned row = head + threadIdx.x % (ROWS / WORD) * WORD;
        unsigned column = threadIdx.x / (ROWS / WORD) * PACK;
        if (row >= tail || column >= COLUMNS)
            return;
        uint2 rows[] = {at(row, column), at(row + 1, column), at(row + 2, column),
                        at(row + 3, column)};
        uint32_t columns[PACK];
        transpose_bytes(rows, columns);
#pragma unroll
        for (int c = 0; c < PACK; c++)
            in_column<uint32_t>(tensor, first_row + row, first_column + column + c) = columns[c];
    }
};

#endif
