#include "model/cpu/tile.h"

#include "model/cpu/dot.h"

static inline Floats start_of(const Tile *tile, int row, int vector) {
    return load_floats(tile->start + row * tile->start_stride + vector * LANES);
}

ALWAYS_INLINE void multiply_floats(Tile tile, int rows) {
    Floats sums[TILE_ROWS][TILE_VECTORS] = {{{0}}};
    const float *left = tile.left;
    const float *panel = tile.panel;
#pragma GCC unroll 4
    for (int k = 0; k < tile.depth; k++, left += tile.depth_step, panel += TILE_COLUMNS)
        UNROLLED_FOR (int row = 0; row < TILE_ROWS; row++)
            if (row < rows)
                UNROLLED_FOR (int v = 0; v < TILE_VECTORS; v++)
                    sums[row][v] += left[row * tile.row_step] * load_floats(panel + v * LANES);
    UNROLLED_FOR (int row = 0; row < TILE_ROWS; row++)
        if (row < rows)
            UNROLLED_FOR (int v = 0; v < TILE_VECTORS; v++)
                store_floats(tile.result + row * tile.stride + v * LANES,
                             start_of(&tile, row, v) + sums[row][v]);
}

ALWAYS_INLINE void multiply_bytes(Tile tile, int rows) {
    Ints sums[TILE_ROWS][TILE_VECTORS] = {{{0}}};
    for (int k = 0; k < tile.depth; k += DOT_STEPS) {
        Ints right[TILE_VECTORS][DOT_STEPS];
        UNROLLED_FOR (int i = 0; i < DOT_STEPS * TILE_VECTORS; i++)
            right[i % TILE_VECTORS][i / TILE_VECTORS] =
                load_ints(tile.panel + (ptrdiff_t)k * TILE_COLUMNS + i * LANES);
        UNROLLED_FOR (int row = 0; row < TILE_ROWS; row++)
            if (row < rows) {
                Ints left[DOT_STEPS];
                UNROLLED_FOR (int step = 0; step < DOT_STEPS; step++)
                    left[step] = broadcast_word(tile.left + row * tile.row_step + k + step);
                UNROLLED_FOR (int v = 0; v < TILE_VECTORS; v++)
                    sums[row][v] = dot_bytes(sums[row][v], left, right[v]);
            }
    }
    UNROLLED_FOR (int v = 0; v < TILE_VECTORS; v++) {
        Ints offsets = load_ints(tile.scales.offsets + v * LANES);
        Floats scales = load_floats(tile.scales.columns + v * LANES);
        UNROLLED_FOR (int row = 0; row < TILE_ROWS; row++)
            if (row < rows) {
                Floats sum = __builtin_convertvector(sums[row][v] - offsets, Floats);
                store_floats(tile.result + row * tile.stride + v * LANES,
                             start_of(&tile, row, v) + sum * (scales * tile.scales.rows[row]));
            }
    }
}

/* `rows` is a constant. Loops still run to TILE_ROWS, as clang unrolls them before it inlines. */
ALWAYS_INLINE void multiply_rows(const Tile *tile, int rows) {
    for (int row = 0; row < rows; row++)
        for (int v = 0; v < TILE_VECTORS; v++)
            __builtin_prefetch(tile->result + row * tile->stride + v * LANES, 1);
    if (tile->scales.rows)
        multiply_bytes(*tile, rows);
    else
        multiply_floats(*tile, rows);
}

static void skip_rows(Tile *tile, int rows) {
    tile->rows -= rows;
    tile->left += rows * tile->row_step;
    tile->result += rows * tile->stride;
    tile->start += rows * tile->start_stride;
    if (tile->scales.rows)
        tile->scales.rows += rows;
}

void tile_multiply(const Tile *tile) {
    if (tile->rows == TILE_ROWS) {
        multiply_rows(tile, TILE_ROWS);
        return;
    }
    Tile rest = *tile;
    for (; rest.rows >= 2; skip_rows(&rest, 2))
        multiply_rows(&rest, 2);
    if (rest.rows == 1)
        multiply_rows(&rest, 1);
}
