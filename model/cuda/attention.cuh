/* Attention over windows of any lengths, after FlashAttention (Dao and others, 2022) in the
 * variable-length form of FlashAttention-2.
 *
 * The weights P = softmax(c Q K^T), with c = 1 / sqrt(head size), are never stored. The forward
 * pass meets the keys a tile at a time and keeps one log-sum-exp for each query, from which the
 * backward pass makes P again. With O the context, M the dropout mask, s its scale and * the
 * elementwise product:
 *
 *     O  = s (M * P) V             delta = rowsum(dO * O) / s
 *     dV = s (M * P)^T dO          dS    = P * (M * (dO V^T) - delta)
 *     dK = s c dS^T Q              dQ    = s c dS K
 *
 * Except in attention_windows.cu, a block owns one BatchTile of one head, and sweeps over the tiles
 * within its reach:
 *
 *                 keys                             keys
 *             +---+---+---+                    +---+---+---+
 *             |   |   |   |                    |   | | |   |
 *     queries +---+---+---+            queries +---+-|-+---+
 *             | --------> | O or dQ            |   | v |   |
 *             +---+---+---+                    +---+---+---+
 *                                                dK and dV
 *
 * Invariants:
 *   - Each row of a result is summed by one warp, in a fixed order. FlashAttention adds up dQ with
 *     atomics; here it has an owner too, so the bits are repeatable.
 *   - A tile never spans two windows. One of length 0 is unused, but has its blocks like any other,
 *     so that the grid depends only on the counts that key a graph.
 *   - The mask is drawn wherever it is needed (model/dropout.h). Only attention_windows.cu reads
 *     the one that the forward pass saved.
 *   - Exponents and the log-sum-exp are in base 2, which is the hardware's. */
#ifndef MODEL_CUDA_ATTENTION_CUH
#define MODEL_CUDA_ATTENTION_CUH

#include "model/cuda/rotary.cuh"

enum Part { QUERIES, KEYS, VALUES, PARTS };

/* What the backward pass needs to know of each query in a tile. */
struct alignas(8) QueryStatistic {
    float log_sum_exp, delta;
};

struct alignas(16) QueryStatistics {
    QueryStatistic rows[BATCH_TILE_ROWS];
};

/* A tile of dQ in FP32, in the order of its owner's registers. */
struct alignas(16) CarriedTile {
    float values[BATCH_TILE_ROWS * 64];
};

/* One head's columns in one window's rows of a tensor. */
template <typename T>
struct HeadRows {
    T *first;
    int stride; /* values from a row to the next */

    __device__ T *row(int position) const {
        return address_of<T>(first, position, 0, stride);
    }
};

struct TileOfHead : BatchTile {
    unsigned index, head; /* among the batch's tiles, and the layer's heads */

    /* Another of the same window, whose tiles are consecutive. */
    __device__ TileOfHead at(int other_position) const {
        TileOfHead other = *this;
        other.index += (other_position - position) / BATCH_TILE_ROWS;
        other.position = other_position;
        return other;
    }

    /* See uniform(). */
    __device__ TileOfHead made_uniform() const {
        return {{uniform(first_row), uniform(length), id, uniform(position)}, index, head};
    }
};

/* This block's, in a grid of (heads, tiles). */
__device__ inline TileOfHead tile_of_block(const Batch &batch) {
    return {batch.tiles[blockIdx.y], blockIdx.y, blockIdx.x};
}

/* Where everything is for a tile. */
template <typename T>
struct HeadTile : TileOfHead {
    const AttentionOp &op;
    static constexpr int BEYOND_ANY_WINDOW = 1 << 28;
    int head_size, hidden, rows, reach;
    uint64_t dropout_key;

    __device__ HeadTile(const Batch &batch, const AttentionOp &attention, int size, TileOfHead tile)
        : TileOfHead(tile), op(attention), head_size(size), hidden(attention.heads * size),
          rows(batch.rows),
          reach(attention.reach > 0 ? min(attention.reach, BEYOND_ANY_WINDOW) : BEYOND_ANY_WINDOW),
          dropout_key(batch.header->dropout_key) {}

    /* The positions that some row of the tile sees, from the start of a tile on. */
    __device__ int sweep_start() const {
        return max(position - reach, 0) / BATCH_TILE_ROWS * BATCH_TILE_ROWS;
    }
    __device__ int sweep_end() const {
        return min(position + BATCH_TILE_ROWS + reach, length);
    }

    __device__ HeadRows<T> in(const void *tensor, int parts = 1, int part = 0) const {
        T *values = static_cast<T *>(const_cast<void *>(tensor));
        return {values + (size_t(first_row) * parts + part) * hidden + head * head_size,
                parts * hidden};
    }
    __device__ HeadRows<T> input(Part part) const {
        return in(op.qkv, PARTS, part);
    }
    __device__ HeadRows<T> gradient(Part part) const {
        return in(op.d_qkv, PARTS, part);
    }

    /* Per query: log2 of the softmax's denominator, and delta. */
    __device__ float *log_sum_exps() const {
        return op.statistics + size_t(head) * rows + first_row;
    }
    __device__ float *deltas() const {
        return log_sum_exps() + size_t(op.heads) * rows;
    }

    /* The saved keep_bits(), for each query. */
    __device__ uint32_t *mask(int first_key) const {
        return address_of<uint32_t>(op.mask, first_key / 32 * op.heads + head, first_row, rows);
    }

    __device__ float keep_scale() const {
        return DROPOUT_DRAW_RANGE * fast_reciprocal(DROPOUT_DRAW_RANGE - op.dropout.threshold);
    }
    __device__ float score_scale() const {
        return 1 / sqrtf(float(head_size));
    }

    /* For 32 keys from `first_key`, which is a multiple of 32. */
    __device__ uint32_t keep_bits(int query, int first_key) const {
        if (op.dropout.threshold == 0)
            return UINT32_MAX;
        return dropout_keep_bits(op.dropout, dropout_key, id, head, query, first_key / 32);
    }
};

inline bool can_fuse_attention(const CudaDevice &device, int head_size) {
    return device.capability >= 80 && device.precision != PRECISION_FP32 &&
           (head_size == 32 || head_size == 64);
}

/* In FP32 arithmetic, for what cannot be fused on tensor cores. */
void general_attention(CudaDevice &device, const Batch &batch, const AttentionOp &op);
void general_attention_backward(CudaDevice &device, const Batch &batch, const AttentionOp &op);

#endif
