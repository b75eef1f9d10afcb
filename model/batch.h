/* A batch has no padding: it is the tokens of its windows end to end, one row each.
 *
 * One unlabelled filler window, possibly empty, always comes last and brings the rows up to the
 * device's multiple. It is computed like any other and gets a zero gradient, so no operation treats
 * it specially. All that differs between two batches of equal `rows`, `window_count`,
 * `pooled_rows` and `is_short` lies in device memory at the same addresses, so one CUDA graph
 * serves them both. */
#ifndef MODEL_BATCH_H
#define MODEL_BATCH_H

#include "model/device.h"
#include "model/spec.h"

BEGIN_C_LINKAGE

enum {
    BATCH_TILE_ROWS = 64,
    BATCH_MOST_TILES = 65535, /* the greatest height of a GPU's grid */
    BATCH_SHORT_WINDOW = 512, /* Attention may give up to so many tokens to one multiprocessor. */
    BATCH_NO_ANSWER = -1,
    BATCH_TARGET_PERCENT = 15, /* the most of a window's tokens, rounded up, that are targets */
};

typedef struct {
    uint64_t dropout_key;
    float window_weight; /* 1 / windows in the global batch: the loss is their mean */
} BatchHeader;

typedef struct {
    int32_t first_row;
    int32_t length;
    int32_t id;           /* index in the data set, which keys dropout */
    int32_t answer_start; /* position in the window, a classifier's label, or BATCH_NO_ANSWER for no
                             loss */
    int32_t answer_end;
} BatchWindow;

/* Up to BATCH_TILE_ROWS consecutive tokens of one window: a unit of work for attention. */
typedef struct {
    int32_t first_row; /* of the window */
    int32_t length;    /* of the window; 0 in an unused tile */
    int32_t id;        /* of the window */
    int32_t position;  /* of the tile's first token */
} BatchTile;

typedef enum { LOOKUP_WORD, LOOKUP_POSITION, LOOKUP_TYPE, LOOKUP_COUNT } LookupKind;

/* Which entry of an embedding table each row uses, and the same the other way round: group g is
 * sorted_rows[group_starts[g] .. group_starts[g + 1]), the rows that share an entry. */
typedef struct {
    const int32_t *entries;      /* [rows] */
    const int32_t *sorted_rows;  /* [rows] */
    const int32_t *group_starts; /* [rows + 1]; groups past the last are empty */
} BatchLookup;

/* A token that a masked language model is to restore. */
typedef struct {
    int32_t word; /* BATCH_NO_ANSWER in an unused one */
    float share;  /* of its window's loss, which is the mean over its targets */
} BatchTarget;

/* The counts are the host's; every pointer is to device memory. */
typedef struct {
    int rows;
    int window_count; /* the filler included */
    int tile_count;   /* unused ones included */
    bool is_short;    /* no window has over BATCH_SHORT_WINDOW tokens */
    const BatchHeader *header;
    const BatchWindow *windows; /* [window_count] */
    const BatchTile *tiles;     /* [tile_count]: window by window, the longest first */
    const int32_t *first_tiles; /* [window_count], rising; an empty filler's is an unused one */
    const int32_t *window_ids;  /* [rows] */
    const int32_t *places; /* [rows]: in the window, from 0, whatever the position table's row */
    BatchLookup lookups[LOOKUP_COUNT];

    /* After pooling there is a row for each window but the filler, or with HEAD_MLM for each
     * target. They are filled up as `rows` is. */
    int pooled_rows;
    const int32_t *pooled_ids; /* [2, pooled_rows]: as `window_ids`, and then as `places` */

    /* Only with HEAD_MLM. */
    const BatchTarget *targets;   /* [pooled_rows], in the order of their rows */
    const int32_t *first_targets; /* [window_count + 1]: where each window's begin */
    BatchLookup target_rows;      /* of the pooled rows, with the batch's rows as its table */
} Batch;

/* The pooled rows, for the operations that take no notice of windows. To the embedding, the
 * targets' rows are words: it gathers them, and its backward pass scatters their gradients. */
static inline Batch batch_pooled(const Batch *batch) {
    Batch pooled = *batch;
    pooled.rows = batch->pooled_rows;
    pooled.window_ids = batch->pooled_ids;
    pooled.places = batch->pooled_ids + batch->pooled_rows;
    pooled.lookups[LOOKUP_WORD] = batch->target_rows;
    return pooled;
}

/* What a model learns from a teacher: see LossOp. All zero when there is none. */
typedef struct {
    const float *logits; /* the teacher's for the batch, in device memory */
    float share;         /* of the loss; the labels have the rest */
    float temperature;
} Distillation;

/* The most that any batch of a run holds, the filler not counted. */
typedef struct {
    int tokens;
    int windows;
    int window_length;
} BatchLimits;

/* `limits` with the filler counted. */
BatchLimits batch_limits_filled(BatchLimits limits, const Device *device);

int batch_most_pooled_rows(BatchLimits limits, const ModelConfig *config, const Device *device);

static inline int batch_tile_count(int rows, int window_count) {
    return rows / BATCH_TILE_ROWS + window_count;
}

/* Gathers windows on the host and sends them to a device. */
typedef struct BatchBuilder BatchBuilder;

BatchBuilder *batch_builder_create(Device *device, const ModelConfig *config, BatchLimits limits,
                                   Error *error);
void batch_builder_free(BatchBuilder *builder);

typedef struct {
    int length;
    int second_segment; /* position of the first token of type 1, or `length` for none */
    int id;
    int answer_start; /* as in BatchWindow */
    int answer_end;
} WindowShape;

/* Appends a window, which must fit the limits, and returns where its token ids are to be written.
 */
int32_t *batch_add_window(BatchBuilder *builder, WindowShape shape);

/* With HEAD_MLM: where the latest window's targets are to be written, one for each of its tokens.
 * They start as BATCH_NO_ANSWER, which is none. */
int32_t *batch_window_targets(BatchBuilder *builder);

/* Queues the upload of the windows added since the last call, which may be none. The result is
 * valid until the next call. */
const Batch *batch_send(BatchBuilder *builder, BatchHeader header);

/* The header for update number `step` of a run, whose batch over all ranks has `windows` windows.
 */
BatchHeader batch_header(uint64_t seed, int64_t step, int windows);

END_C_LINKAGE

#endif
