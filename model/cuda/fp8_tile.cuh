/* FP8 bytes on their way through shared memory, for a kernel whose threads hold no whole squares.
 * Threads write the tile by rows, and meet at a barrier. Then each takes a run of rows by PACK
 * columns, transposes it in its registers, and stores a `Run` of each column. Neighbouring lanes
 * take neighbouring runs, so that their stores share lines.
 *
 * A tile may start at any row of the tensor, as a window does. In the transposed copy it then fills
 * whole runs only between a ragged head and tail:
 *
 *     one column    | . . x x | x x x x | x x x x | x . . . |
 *                         head      runs            tail */
#ifndef MODEL_CUDA_FP8_TILE_CUH
#define MODEL_CUDA_FP8_TILE_CUH

#include "model/cuda/fp8.cuh"

template <typename Run = uint32_t>
struct Fp8Tile {
    static constexpr unsigned RUN = sizeof(Run);
    uint8_t *bytes;
    unsigned height, width;
    int row_gap, run_gap; /* bytes after each row, and after each run, that spread the banks */

    __host__ __device__ static constexpr int bytes_for(int rows, int columns, int after_row,
                                                       int after_run) {
        return rows * (columns + after_row) + rows / int(RUN) * after_run;
    }

    /* Number `index` of a block's COUNT tiles of this shape. */
    template <int HEIGHT, int WIDTH, int ROW_GAP = 0, int RUN_GAP = PACK, int COUNT = 1>
    __device__ static Fp8Tile in_shared_memory(unsigned index = 0) {
        __shared__ __align__(PACK)
            uint8_t memory[COUNT][bytes_for(HEIGHT, WIDTH, ROW_GAP, RUN_GAP)];
        return {memory[index], HEIGHT, WIDTH, ROW_GAP, RUN_GAP};
    }

    template <typename Bytes = uint2>
    __device__ Bytes &at(unsigned row, unsigned column) const {
        return *reinterpret_cast<Bytes *>(bytes + row * (width + row_gap) +
                                          int(row / RUN) * run_gap + column);
    }

    __device__ Fp8Tile from_run(unsigned run) const {
        Fp8Tile rest = *this;
        rest.bytes += run * (RUN * (width + row_gap) + run_gap);
        return rest;
    }

    /* Stores run number `run` of PACK columns transposed. Runs are counted from row `head`. */
    __device__ void store_run(const Fp8Tensor &tensor, int first_row, int first_column,
                              unsigned run, unsigned column, unsigned head = 0) const {
        Fp8Tile own = from_run(run);
        store_transposed<Run>(tensor, first_row + head + run * RUN, first_column + column,
                              [&](int r) { return own.at(head + r, column); });
    }

    /* Stores the first `rows` both ways round. Each `thread` of THREADS calls it. Unless the
     * tile is RAGGED, `first_row` and `rows` are multiples of FP8_MULTIPLE. */
    template <unsigned THREADS, bool RAGGED>
    __device__ void store(const Fp8Tensor &tensor, int first_row, int first_column, unsigned rows,
                          unsigned thread = threadIdx.x) const {
        unsigned packs = width / PACK, runs = height / RUN, run = thread % runs;
        unsigned row = thread / packs, column = thread % packs * PACK;
        uint2 *target = &in_row<uint2>(tensor, first_row + row, first_column + column);
#pragma unroll
        for (unsigned first = 0; first < height; first += THREADS / packs) {
            uint2 pack = from_run(first / RUN).at(row, column);
            if (first + (RAGGED ? row : 0) < rows)
                lines_on(target, first, tensor.columns) = pack;
        }
        if (!tensor.transposed)
            return;
        unsigned head = RAGGED ? min(rows, -first_row & (RUN - 1)) : 0;
        unsigned tail = RAGGED ? rows - (rows - head) % RUN : rows;
#pragma unroll
        for (unsigned first = 0; first < packs; first += THREADS / runs)
            if (head + run * RUN < tail && first + thread / runs < packs)
                store_run(tensor, first_row, first_column, run, (first + thread / runs) * PACK,
                          head);
        if constexpr (RAGGED)
            store_edges<THREADS>(tensor, first_row, first_column, head, tail, rows, thread);
    }

    /* A single instruction takes both ends of a column, which mostly share a line. */
    template <unsigned THREADS>
    __device__ void store_edges(const Fp8Tensor &tensor, int first_row, int first_column,
                                unsigned head, unsigned tail, unsigned rows,
                                unsigned thread) const {
        unsigned edge = thread % (2 * RUN), row = edge < RUN ? edge : tail + edge - RUN;
        if (row >= (edge < RUN ? head : rows))
            return;
        unsigned column = thread / (2 * RUN);
        uint8_t *target = &in_column<uint8_t>(tensor, first_row + row, first_column + column);
#pragma unroll
        for (unsigned first = 0; first < width; first += THREADS / (2 * RUN))
            lines_on(target, first, tensor.rows) = at<uint8_t>(row, first + column);
    }
};

#endif
