/* A task is one head of one window, or in the forward pass a share of its queries. Its scores live
 * in the thread's scratch, a block of queries at a time, and the backward pass computes them again
 * from each query's saved maximum and sum. A block only meets the keys within its reach. */
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "model/cpu/gemm.h"
#include "model/cpu/vector.h"

enum { QUERY, KEY, VALUE };
enum { LOCAL_QUERY_BLOCK = 64 }; /* with a reach: more would mostly meet keys that are out of it */

typedef struct {
    const Batch *batch;
    const AttentionOp *op;
    Precision precision; /* of the GEMMs */
    int shares;          /* tasks for each head */
    int threads;
} AttentionArgs;

/* Some queries of one head, and the keys that any of them attends to. */
typedef struct {
    const AttentionOp *op;
    Precision precision;
    int width; /* of all heads together */
    int head;
    int next_head;      /* that this thread is likely to get */
    Span queries, keys; /* rows of the batch */
    int query_count, key_count;
    int columns;     /* `key_count` filled up to whole vectors, to leave loops no remainder */
    int stride;      /* between the rows of `scores` and of `d_scores` */
    float *scores;   /* [query_count, stride] */
    float *d_scores; /* [query_count, stride] */
    float *maxima;   /* [rows of the batch] */
    float *reciprocal_sums; /* [rows of the batch] */
    float scale;            /* that the scores still lack */
    Mask mask;
    const Scratch *scratch;
} Block;

static size_t qkv_offset(const Block *block, int row, int part) {
    return ((size_t)row * 3 + part) * block->width + block->head * block->op->head_size;
}

static size_t context_offset(const Block *block) {
    return (size_t)block->queries.first * block->width + block->head * block->op->head_size;
}

static Operand qkv_operand(const Block *block, int part) {
    int row = part == QUERY ? block->queries.first : block->keys.first;
    return as_stored((const float *)block->op->qkv + qkv_offset(block, row, part),
                     3 * block->width);
}

/* result = per_query per_key^T, with `filling` after each row's last key */
static void multiply_pairs(const Block *block, Operand per_query, Operand per_key, float *result,
                           float filling) {
    gemm_serial(&(Gemm){.rows = block->query_count,
                        .columns = block->key_count,
                        .depth = block->op->head_size,
                        .left = per_query,
                        .right = transposed(per_key.values, per_key.stride),
                        .result = result,
                        .stride = block->stride,
                        .padded = true},
                block->precision, block->scratch);
    int last = block->columns - LANES;
    Ints is_key = lane_numbers() < block->key_count - last;
    Ints others = ~is_key & (Ints)(filling + (Floats){0});
    for (int query = 0; query < block->query_count; query++) {
        float *end = result + query * block->stride + last;
        store_floats(end, (Floats)((load_ints(end) & is_key) | others));
    }
}

static void compute_scores(const Block *block) {
    multiply_pairs(block, qkv_operand(block, QUERY), qkv_operand(block, KEY), block->scores,
                   -INFINITY);
    int reach = block->op->reach;
    for (int query = 0; reach && query < block->query_count; query++) {
        float *scores = block->scores + query * block->stride;
        int own_key = block->queries.first + query - block->keys.first;
        for (int key = 0; key < own_key - reach; key++)
            scores[key] = -INFINITY;
        for (int key = own_key + reach + 1; key < block->key_count; key++)
            scores[key] = -INFINITY;
    }
}

/* result = weights per_key: a row for each query */
static void sum_over_keys(const Block *block, const float *weights, Operand per_key, float *result,
                          int stride) {
    gemm_serial(&(Gemm){.rows = block->query_count,
                        .columns = block->op->head_size,
                        .depth = block->key_count,
                        .left = as_stored(weights, block->stride),
                        .right = per_key,
                        .result = result,
                        .stride = stride},
                block->precision, block->scratch);
}

/* Adds this block's share, weights^T per_query, to the keys' or the values' gradient. */
static void sum_over_queries(const Block *block, const float *weights, Operand per_query,
                             int part) {
    float *result = (float *)block->op->d_qkv + qkv_offset(block, block->keys.first, part);
    gemm_serial(&(Gemm){.rows = block->key_count,
                        .columns = block->op->head_size,
                        .depth = block->query_count,
                        .left = transposed(weights, block->stride),
                        .right = per_query,
                        .add = true,
                        .result = result,
                        .stride = 3 * block->width},
                block->precision, block->scratch);
}

static float *row_of(const Block *block, float *matrix, int row) {
    return matrix + (row - block->queries.first) * block->stride;
}

static float largest_score(const float *scores, int count) {
    Floats largest = load_floats(scores);
    for (int i = LANES; i < count; i += LANES)
        largest = larger_lanes(largest, load_floats(scores + i));
    return largest_lane(largest);
}

/* A head has a short run of each row, which the CPU's prefetcher does not follow. So softmax, which
 * leaves the memory idle, fetches the row's result and what this thread will read next. */
ALWAYS_INLINE void prefetch_row(const Block *block, int row) {
    const AttentionOp *op = block->op;
    size_t next = (size_t)row * 3 * block->width + block->next_head * op->head_size;
    for (int part = QUERY; part <= VALUE; part++)
        prefetch_floats((const float *)op->qkv + next + part * block->width, op->head_size);
    prefetch_floats((const float *)op->context + (size_t)row * block->width +
                        block->head * op->head_size,
                    op->head_size);
}

/* Turns scores into weights, dropout included, that are yet to be divided by their query's sum.
 * Each pass takes all rows, so that the CPU can work on several at once. */
static void softmax(const Block *block) {
    int count = block->columns;
    float scale = block->scale;
    Span rows = block->queries;
    for (int row = rows.first; row < rows.end; row++)
        block->maxima[row] = largest_score(row_of(block, block->scores, row), count);
    for (int row = rows.first; row < rows.end; row++) {
        float *scores = row_of(block, block->scores, row);
        float maximum = block->maxima[row];
        prefetch_row(block, row);
#pragma omp simd
        for (int i = 0; i < count; i++)
            scores[i] = exp_nonpositive(scale * (scores[i] - maximum));
    }
    for (int row = rows.first; row < rows.end; row++) {
        float *weights = row_of(block, block->scores, row);
        block->reciprocal_sums[row] = 1 / vector_sum(weights, count);
        if (block->op->dropout.threshold)
            vector_multiply(weights, weights, mask_row(&block->mask, row), count);
    }
}

/* Makes one query's weights again, and turns their gradient into the scores'. */
static void softmax_backward(const Block *block, int row) {
    int count = block->columns;
    float scale = block->scale;
    float *scores = row_of(block, block->scores, row);
    float *d_scores = row_of(block, block->d_scores, row);
    const float *factors = mask_row(&block->mask, row);
    float maximum = block->maxima[row];
    float reciprocal = block->reciprocal_sums[row];
#pragma omp simd
    for (int i = 0; i < count; i++) {
        scores[i] = exp_nonpositive(scale * (scores[i] - maximum)) * reciprocal;
        d_scores[i] *= factors[i];
    }
    float expected = vector_dot(scores, d_scores, count);
#pragma omp simd
    for (int i = 0; i < count; i++) {
        d_scores[i] = scale * scores[i] * (d_scores[i] - expected);
        scores[i] *= factors[i];
    }
}

static void forward_block(const Block *block) {
    float *context = (float *)block->op->context + context_offset(block);
    compute_scores(block);
    softmax(block);
    sum_over_keys(block, block->scores, qkv_operand(block, VALUE), context, block->width);
    for (int row = block->queries.first; row < block->queries.end; row++, context += block->width)
        vector_scale(context, block->reciprocal_sums[row], block->op->head_size);
}

static void backward_block(const Block *block) {
    const AttentionOp *op = block->op;
    Operand d_context =
        as_stored((const float *)op->d_context + context_offset(block), block->width);
    compute_scores(block);
    multiply_pairs(block, d_context, qkv_operand(block, VALUE), block->d_scores, 0);
    for (int row = block->queries.first; row < block->queries.end; row++)
        softmax_backward(block, row);

    float *d_queries = (float *)op->d_qkv + qkv_offset(block, block->queries.first, QUERY);
    sum_over_keys(block, block->d_scores, qkv_operand(block, KEY), d_queries, 3 * block->width);
    sum_over_queries(block, block->d_scores, qkv_operand(block, QUERY), KEY);
    sum_over_queries(block, block->scores, d_context, VALUE);
}

/* Gives the block its queries, as positions in the window. Its keys start on a word of the mask. */
static void place_block(Block *block, const Batch *batch, const BatchWindow *window, Span queries) {
    int reach = block->op->reach ? block->op->reach : window->length;
    Span keys = {MAX_OF(queries.first - reach, 0) / CPU_MASK_WORD * CPU_MASK_WORD,
                 MIN_OF(queries.end + reach, window->length)};
    block->queries = (Span){window->first_row + queries.first, window->first_row + queries.end};
    block->keys = (Span){window->first_row + keys.first, window->first_row + keys.end};
    block->query_count = span_length(queries);
    block->key_count = span_length(keys);
    block->columns = ROUND_UP(block->key_count, LANES);
    block->stride = ROUND_UP(block->key_count, GEMM_COLUMN_MULTIPLE);
    block->d_scores = block->scores + block->query_count * block->stride;
    block->mask = (Mask){.dropout = block->op->dropout,
                         .batch = batch,
                         .rows = block->queries,
                         .head = block->head,
                         .first_column = keys.first,
                         .columns = block->key_count,
                         .scratch = block->scratch};
}

static void for_each_block(const AttentionArgs *args, int index, const Scratch *scratch,
                           void (*compute)(const Block *)) {
    const AttentionOp *op = args->op;
    const BatchWindow *window = &args->batch->windows[index / args->shares / op->heads];
    int head = index / args->shares % op->heads;
    Block block = {
        .op = op,
        .precision = args->precision,
        .width = op->heads * op->head_size,
        .head = head,
        .next_head = (index + args->threads) / args->shares % op->heads,
        .scores = scratch->scores,
        .maxima = op->statistics + (size_t)head * args->batch->rows,
        .reciprocal_sums = op->statistics + (size_t)(op->heads + head) * args->batch->rows,
        .scale = 1 / sqrtf((float)op->head_size),
        .scratch = scratch,
    };
    /* With a reach, a block's keys set the order of its sums, so the threads must not move it. */
    int per_share = DIVIDE_UP(DIVIDE_UP(window->length, args->shares), CPU_QUERY_BLOCK);
    int blocks =
        op->reach ? DIVIDE_UP(window->length, LOCAL_QUERY_BLOCK) : args->shares * per_share;
    Span share = span_of(blocks, args->shares, index % args->shares);
    for (int i = share.first; i < share.end; i++) {
        place_block(&block, args->batch, window, span_of(window->length, blocks, i));
        if (block.query_count > 0)
            compute(&block);
    }
}

static void forward_head(const void *args, int index, const Scratch *scratch) {
    for_each_block(args, index, scratch, forward_block);
}

static void backward_head(const void *context, int index, const Scratch *scratch) {
    const AttentionArgs *args = context;
    const AttentionOp *op = args->op;
    const BatchWindow *window = &args->batch->windows[index / op->heads];
    Block head = {.op = op, .width = op->heads * op->head_size, .head = index % op->heads};
    for (int row = window->first_row; row < window->first_row + window->length; row++)
        for (int part = KEY; part <= VALUE; part++)
            memset((float *)op->d_qkv + qkv_offset(&head, row, part), 0,
                   op->head_size * sizeof(float));
    for_each_block(args, index, scratch, backward_block);
}

/* A lone window may have too few heads to keep all threads busy. The filler is empty here. */
void cpu_attention(Device *device, const Batch *batch, const AttentionOp *op) {
    const Cpu *cpu = cpu_of(device);
    int heads = MAX_OF(batch->window_count - 1, 1) * op->heads;
    int shares = DIVIDE_UP(CPU_TASKS_PER_THREAD * cpu->threads, heads);
    cpu_rotary(cpu, batch, op, op->qkv, 1);
    cpu_run(cpu, batch->window_count * op->heads * shares, forward_head,
            &(AttentionArgs){batch, op, device->gemm_precision, shares, cpu->threads});
    if (op->fp8_context.scale)
        cpu_cast_fp8(device, STREAM_MAIN, &op->fp8_context, op->context);
}

void cpu_attention_backward(Device *device, const Batch *batch, const AttentionOp *op) {
    const Cpu *cpu = cpu_of(device);
    cpu_run(cpu, batch->window_count * op->heads, backward_head,
            &(AttentionArgs){batch, op, device->gemm_precision, 1, cpu->threads});
    cpu_rotary(cpu, batch, op, op->d_qkv, -1);
    cpu_sum_columns(cpu, op->d_qkv, batch->rows, 3 * op->heads * op->head_size, op->d_bias);
    if (op->fp8_d_qkv.scale)
        cpu_cast_fp8(device, STREAM_MAIN, &op->fp8_d_qkv, op->d_qkv);
}
