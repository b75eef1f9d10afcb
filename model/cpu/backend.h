/* What the files of the CPU back end share.
 *
 * Every value is computed by one thread, in an order that the shapes alone fix. So the thread count
 * changes who computes a value, and never its bits. */
#ifndef MODEL_CPU_BACKEND_H
#define MODEL_CPU_BACKEND_H

#include "model/cpu/instruction_set.h"
#include "model/ops.h"

enum {
    CPU_PARTS = 64,           /* runs of rows that a tensor is cut into */
    CPU_TASKS_PER_THREAD = 2, /* at least, so that a slow core holds the others up less */
    CPU_QUERY_BLOCK = 256,    /* queries whose attention scores are held at once */
    CPU_MASK_WORD = 32,       /* columns in one word of dropout decisions */
    CPU_MASK_ROWS = 16,       /* rows whose dropout decisions are drawn side by side */
    CPU_NORM_SUMS = 3,        /* vectors that add-norm sums over the rows */

    /* The most of a GEMM's operands that a thread copies at once: see gemm.c. */
    CPU_BLOCK_DEPTH = 256,
    CPU_BLOCK_COLUMNS = 384,
    CPU_STRIP_ROWS = 48,
};

/* One thread's working memory. `columns` is the longer of a window and a GEMM's input row, filled
 * up to whole mask words and as int8 needs. */
typedef struct {
    float *panels;       /* [CPU_BLOCK_DEPTH, CPU_BLOCK_COLUMNS] */
    float *strips;       /* [CPU_BLOCK_DEPTH, CPU_STRIP_ROWS] */
    float *scores;       /* [CPU_QUERY_BLOCK, window length rounded likewise], twice to train */
    float *row;          /* [columns] */
    const float *zeros;  /* [columns] */
    float *mask_factors; /* [columns] */
    uint32_t *mask_bits; /* [columns / CPU_MASK_WORD, CPU_MASK_ROWS] */
} Scratch;

/* In 4-byte values. */
typedef struct {
    size_t scores, columns, partials, narrowed;
} ScratchSizes;

typedef struct ThreadPool ThreadPool;

typedef struct {
    Device device;
    int threads;
    ThreadPool *pool; /* NULL until memory is first reserved; the caller then works alone */
    TileKernel *tile_kernel;
    ScratchSizes sizes;
    float *partials;  /* [CPU_PARTS, a row of sums]; owns the memory that the next two point into */
    float *narrowed;  /* a GEMM's left operand in BF16 or int8, then its rows' scales */
    Scratch *scratch; /* [threads] */
} Cpu;

static inline Cpu *cpu_of(Device *device) {
    return (Cpu *)device;
}

/* threads.c */

typedef void CpuTask(const void *args, int index, const Scratch *scratch);

/* Fails unless all threads can be started. */
bool cpu_start_threads(Cpu *cpu, Error *error);
void cpu_stop_threads(Cpu *cpu);

/* Runs task(args, 0 .. count - 1) on all threads, with denormal numbers taken as zero. The lowest
 * indexes are handed out first. A device takes one call at a time. */
void cpu_run(const Cpu *cpu, int count, CpuTask *task, const void *args);

typedef struct {
    int first, end;
} Span;

static inline int span_length(Span span) {
    return span.end - span.first;
}

/* Part number `index` of 0 .. total - 1 cut into `parts` nearly equal runs. */
static inline Span span_of(int total, int parts, int index) {
    return (Span){(int)((int64_t)total * index / parts),
                  (int)((int64_t)total * (index + 1) / parts)};
}

/* mask.c: dropout's decisions (model/dropout.h) for a run of rows, as factors to multiply by. */

typedef struct {
    Dropout dropout;
    const Batch *batch;
    Span rows; /* of the batch */
    int head;
    int columns;
    const Scratch *scratch;
    int first_column; /* a multiple of CPU_MASK_WORD */
} Mask;

/* Returns a row's factors, each 0 or dropout_scale(), up to a whole number of mask words. Ask for
 * the rows in order, from the first; the result is valid until the next call. */
const float *mask_row(const Mask *mask, int row);

/* sums.c */

/* Returns the row of `width` partial sums that belongs to `part`, zeroed. */
float *cpu_begin_partials(const Cpu *cpu, int part, int width);
/* Adds up `columns` of all parts' rows, in order. */
void cpu_finish_partials(const Cpu *cpu, int width, Span columns, float *sums);
/* Does nothing if `sums` is NULL. */
void cpu_sum_columns(const Cpu *cpu, const float *matrix, int rows, int width, float *sums);

/* rotary.c */

/* If the operation has rotary positions, turns Q and K in its qkv (`direction` 1), or turns them
 * back in its d_qkv (-1). */
void cpu_rotary(const Cpu *cpu, const Batch *batch, const AttentionOp *op, void *values,
                float direction);

/* scratch.c */

bool cpu_reserve(Device *device, const ModelConfig *config, BatchLimits limits, ModelUse use,
                 Error *error);
size_t cpu_workspace_bytes(const Device *device, const ModelConfig *config, BatchLimits limits,
                           ModelUse use);

/* The operations of model/ops.h, a file for each. */

size_t cpu_packed_bytes(Packing packing, int outputs, int inputs);
void cpu_pack(Device *device, Packing packing, int outputs, int inputs, const float *weight,
              void *packed);

void cpu_cast_fp8(Device *device, Stream stream, const Fp8Tensor *target, const void *source);
void cpu_update_fp8_scales(Device *device, Fp8Scale *scales, int count, void *alarm);
void cpu_embed(Device *device, const Batch *batch, const EmbedOp *op);
void cpu_embed_backward(Device *device, const Batch *batch, const EmbedOp *op);
void cpu_linear(Device *device, const LinearOp *op);
void cpu_linear_dgrad(Device *device, const LinearOp *op);
void cpu_linear_wgrad(Device *device, const LinearOp *op);
void cpu_gelu(Device *device, const GeluOp *op);
void cpu_gelu_backward(Device *device, const GeluOp *op);
void cpu_attention(Device *device, const Batch *batch, const AttentionOp *op);
void cpu_attention_backward(Device *device, const Batch *batch, const AttentionOp *op);
void cpu_add_norm(Device *device, const Batch *batch, const AddNormOp *op);
void cpu_add_norm_backward(Device *device, const Batch *batch, const AddNormOp *op);
void cpu_pool(Device *device, const Batch *batch, const PoolOp *op);
void cpu_pool_backward(Device *device, const Batch *batch, const PoolOp *op);
void cpu_nonlinear(Device *device, const NonlinearOp *op);
void cpu_nonlinear_backward(Device *device, const NonlinearOp *op);
void cpu_head(Device *device, const Batch *batch, const HeadOp *op);
void cpu_head_backward(Device *device, const Batch *batch, const HeadOp *op);
void cpu_class_loss(Device *device, const Batch *batch, const LossOp *op);
void cpu_masked_loss(Device *device, const Batch *batch, const MaskedLossOp *op);
void cpu_span_loss(Device *device, const Batch *batch, const LossOp *op);

#endif
