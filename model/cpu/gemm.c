/* The loops around the tiles, arranged for the caches:
 *
 *     a task: some rows and columns of the result
 *         for each block: a slice of the right operand, a few panels wide      stays in L2
 *             for each strip: TILE_ROWS rows of the left operand's slice       stays in L1
 *                 for each panel: one tile                                     sums in registers
 *
 * A block is packed on the spot unless the whole matrix was. Then it comes from main memory, and
 * is prefetched a little at a time while the block before it is in use. Otherwise the batch is
 * likely too large for the cache, and it is the next strip that is prefetched.
 *
 * The left operand is rounded to BF16 a strip at a time. With a packed matrix, whose blocks are
 * narrow, all of it is rounded or quantized beforehand. */
#include "model/cpu/gemm.h"

#include "model/cpu/quantize.h"
#include "model/cpu/tile.h"

enum {
    /* A tile for each row of the next strip, at least, as each tile prefetches one. */
    BLOCK_COLUMNS = MAX_OF(256, TILE_ROWS *TILE_COLUMNS),
    PACKED_BLOCK_COLUMNS = BLOCK_COLUMNS / 2, /* two blocks share the cache */
    TASK_SIDE = 768, /* a large result is cut into tasks of about this many rows and columns */
};

_Static_assert(CPU_STRIP_ROWS % TILE_ROWS == 0 && PACKED_BLOCK_COLUMNS % TILE_COLUMNS == 0 &&
                   CPU_BLOCK_COLUMNS - BLOCK_COLUMNS >= 0,
               "scratch holds whole tiles");

_Static_assert(GEMM_COLUMN_MULTIPLE % NARROW_COLUMNS == 0, "padding holds whole tiles");

/* Tiles add these instead of branching, which could make compilers round each size differently. */
static const Word ZEROS[TILE_COLUMNS] = {0};

typedef struct {
    Gemm gemm;
    Packing words;    /* what those of both operands hold */
    int depth;        /* in words */
    bool rounds_left; /* or else `gemm.left` holds words already */
    TileKernel *kernel;
    Scales scales;
    Epilogue *epilogue;
    const void *context;
    int tasks_down, tasks_across;
} Plan;

typedef struct {
    Span slice, columns;
    const Word *panels;
} Block;

/* Runs of memory that are about to be needed. Each tile fetches one. */
typedef struct {
    const Word *next;
    int runs, words;
    ptrdiff_t step;
} Prefetch;

static void assign_run(Prefetch *prefetch, Tile *tile) {
    tile->ahead = prefetch->runs > 0 ? prefetch->next : tile->panel;
    tile->ahead_words = prefetch->runs > 0 ? prefetch->words : 0;
    if (prefetch->runs > 0 && --prefetch->runs > 0)
        prefetch->next += prefetch->step;
}

static Prefetch strip_at(const Plan *plan, Span slice, int row, int end) {
    if (row == end)
        return (Prefetch){0};
    Operand left = plan->gemm.left;
    int values = plan->rounds_left ? 2 : 1;
    return (Prefetch){left.values + (size_t)row * left.stride + values * slice.first,
                      MIN_OF(end - row, TILE_ROWS), values * span_length(slice), left.stride};
}

/* The matrix ends within the tile, so the kernel works on a copy. */
static void multiply_edge(TileKernel *kernel, Tile tile, int columns) {
    float copy[TILE_ROWS * TILE_COLUMNS] = {0};
    size_t bytes = (size_t)columns * sizeof(float);
    for (int row = 0; row < tile.rows; row++)
        memcpy(copy + row * TILE_COLUMNS, tile.start + row * tile.start_stride, bytes);
    Tile inner = tile;
    inner.start = inner.result = copy;
    inner.start_stride = inner.stride = TILE_COLUMNS;
    kernel(&inner);
    for (int row = 0; row < tile.rows; row++)
        memcpy(tile.result + row * tile.stride, copy + row * TILE_COLUMNS, bytes);
}

/* `tile` comes with its left operand, which is the strip that begins at `row`. */
static void multiply_strip(const Plan *plan, const Block *block, int row, Tile *tile,
                           Prefetch *prefetch) {
    const Gemm *gemm = &plan->gemm;
    bool first = block->slice.first == 0;
    bool adds = gemm->add || !first;
    tile->stride = gemm->stride;
    tile->start_stride = adds ? gemm->stride : 0;
    tile->panel = block->panels;
    for (int column = block->columns.first; column < block->columns.end; column += TILE_COLUMNS) {
        tile->result = gemm->result + (size_t)row * gemm->stride + column;
        tile->start = adds ? tile->result : gemm->bias ? gemm->bias + column : ZEROS;
        if (plan->words == PACKING_INT8)
            tile->scales = (Scales){plan->scales.rows + row, plan->scales.columns + column,
                                    first ? plan->scales.offsets + column : ZEROS};
        assign_run(prefetch, tile);
        tile->columns = gemm->columns - column > NARROW_COLUMNS ? TILE_COLUMNS : NARROW_COLUMNS;
        if (column + tile->columns <= gemm->columns || gemm->padded)
            plan->kernel(tile);
        else
            multiply_edge(plan->kernel, *tile, gemm->columns - column);
        tile->panel += tile->depth * TILE_COLUMNS;
    }
    if (plan->epilogue && block->slice.end == plan->depth)
        for (int i = row; i < row + tile->rows; i++)
            plan->epilogue(plan->context, (size_t)i * gemm->stride + block->columns.first,
                           span_length(block->columns));
}

static void multiply_transposed_block(const Plan *plan, const Block *block, Span rows,
                                      const Scratch *scratch) {
    Tile tile = {plan->words, .depth = span_length(block->slice), .row_step = 1,
                 .depth_step = TILE_ROWS};
    for (int row = rows.first; row < rows.end; row += TILE_ROWS) {
        int done = (row - rows.first) % CPU_STRIP_ROWS;
        if (done == 0)
            pack_strips(&plan->gemm, plan->words, block->slice,
                        (Span){row, MIN_OF(row + CPU_STRIP_ROWS, rows.end)}, scratch->strips);
        tile.left = scratch->strips + done * CPU_BLOCK_DEPTH;
        tile.rows = MIN_OF(rows.end - row, TILE_ROWS);
        multiply_strip(plan, block, row, &tile, &(Prefetch){0});
    }
}

/* The strips are of nearly equal height, as a low one has too few sums to keep the CPU busy. */
static void multiply_block(const Plan *plan, const Block *block, Span rows, Prefetch prefetch,
                           const Scratch *scratch) {
    Operand left = plan->gemm.left;
    Tile tile = {plan->words, .depth = span_length(block->slice), .left = scratch->strips,
                 .row_step = plan->rounds_left ? CPU_BLOCK_DEPTH : left.stride, .depth_step = 1};
    for (int row = rows.first; row < rows.end; row += tile.rows) {
        int rest = rows.end - row;
        tile.rows = rest % TILE_ROWS == 0 ? TILE_ROWS : MIN_OF(rest, TILE_ROWS - 1);
        if (plan->rounds_left)
            pack_rows(&plan->gemm, block->slice, (Span){row, row + tile.rows}, scratch->strips,
                      CPU_BLOCK_DEPTH);
        else
            tile.left = left.values + (size_t)row * left.stride + block->slice.first;
        if (!plan->gemm.packing)
            prefetch = strip_at(plan, block->slice, row + tile.rows, rows.end);
        multiply_strip(plan, block, row, &tile, &prefetch);
    }
}

/* The task's block that begins at depth `k` and at `column`, or one without columns after the last.
 * Nothing prefetches the first, so it is narrow. */
static Block block_at(const Plan *plan, int k, int column, Span columns) {
    const Gemm *gemm = &plan->gemm;
    int end = columns.end;
    int width = !gemm->packing            ? BLOCK_COLUMNS
                : column == columns.first ? TILE_COLUMNS
                                          : PACKED_BLOCK_COLUMNS;
    Block block = {slice_at(k, plan->depth), {column, MIN_OF(column + width, end)}, NULL};
    PackedShape shape = {plan->depth, ROUND_UP(gemm->columns, TILE_COLUMNS)};
    if (gemm->packing && column < end)
        block.panels = gemm->right.values + panel_offset(shape, block.slice, column);
    return block;
}

static Prefetch prefetch_of(const Block *next, const Block *block, Span rows) {
    if (!next->panels)
        return (Prefetch){0};
    int words = span_length(next->slice) * span_length(next->columns);
    int tiles = DIVIDE_UP(span_length(rows), TILE_ROWS) *
                DIVIDE_UP(span_length(block->columns), TILE_COLUMNS);
    int run = ROUND_UP(DIVIDE_UP(words, tiles), LINE_WORDS);
    return (Prefetch){next->panels, words / run, run, run};
}

static void multiply_part(const Plan *plan, Span rows, Span columns, const Scratch *scratch) {
    const Gemm *gemm = &plan->gemm;
    Block block = block_at(plan, 0, columns.first, columns);
    while (span_length(rows) > 0 && span_length(block.columns) > 0) {
        Block next = block.slice.end < plan->depth
                         ? block_at(plan, block.slice.end, block.columns.first, columns)
                         : block_at(plan, 0, block.columns.end, columns);
        if (!gemm->packing) {
            pack_panels(gemm, plan->words, block.slice, block.columns, scratch->panels);
            block.panels = scratch->panels;
        }
        if (gemm->left.transposed)
            multiply_transposed_block(plan, &block, rows, scratch);
        else
            multiply_block(plan, &block, rows, prefetch_of(&next, &block, rows), scratch);
        block = next;
    }
}

static Plan plan_of(const Gemm *gemm, Precision precision, TileKernel *kernel) {
    Packing words = gemm->packing ? gemm->packing : packing_in(precision);
    return (Plan){.gemm = *gemm,
                  .words = words,
                  .depth = packed_shape(words, gemm->depth, gemm->columns).depth,
                  .rounds_left = words == PACKING_BF16 && !gemm->packing,
                  .kernel = kernel};
}

void gemm_serial(const Gemm *gemm, Precision precision, const Scratch *scratch) {
    Plan plan = plan_of(gemm, precision, tile_multiply);
    multiply_part(&plan, (Span){0, gemm->rows}, (Span){0, gemm->columns}, scratch);
}

static Span task_side(int total, int multiple, int tasks, int index) {
    Span span = span_of(DIVIDE_UP(total, multiple), tasks, index);
    return (Span){span.first * multiple, MIN_OF(span.end * multiple, total)};
}

static void run_task(const void *context, int index, const Scratch *scratch) {
    const Plan *plan = context;
    int down = plan->tasks_down;
    multiply_part(plan, task_side(plan->gemm.rows, TILE_ROWS, down, index % down),
                  task_side(plan->gemm.columns, TILE_COLUMNS, plan->tasks_across, index / down),
                  scratch);
}

/* Takes the grid whose tasks read the least, among those with the wanted count. The right
 * operand counts for more, as it comes from main memory or has to be packed. */
static void choose_tasks(Plan *plan, int threads) {
    const Gemm *gemm = &plan->gemm;
    int squares = DIVIDE_UP(gemm->rows, TASK_SIDE) * MAX_OF(gemm->columns / TASK_SIDE, 1);
    int tasks = ROUND_UP(MAX_OF(squares, CPU_TASKS_PER_THREAD * threads), threads);
    int least = INT32_MAX;
    for (int down = 1; down <= tasks; down++) {
        int across = tasks / down;
        int cost = ROUND_UP(DIVIDE_UP(gemm->rows, down), TILE_ROWS) +
                   2 * ROUND_UP(DIVIDE_UP(gemm->columns, across), TILE_COLUMNS);
        if (down * across == tasks && cost < least) {
            least = cost;
            plan->tasks_down = down;
            plan->tasks_across = across;
        }
    }
}

typedef struct {
    const Plan *plan;
    int stride; /* of `words` */
    Word *words;
    float *scales;
} NarrowArgs;

static void quantize_part(const void *context, int part, const Scratch *scratch) {
    const NarrowArgs *args = context;
    const Gemm *gemm = &args->plan->gemm;
    int length = 4 * args->plan->depth;
    Span rows = span_of(gemm->rows, CPU_PARTS, part);
    for (int row = rows.first; row < rows.end; row++) {
        const float *values = gemm->left.values + (size_t)row * gemm->left.stride;
        quantize_rotate(values, gemm->depth, length, scratch->row);
        args->scales[row] = quantize_activations(
            scratch->row, length, (uint8_t *)(args->words + (size_t)row * args->stride));
    }
}

static void round_part(const void *context, int part, const Scratch *scratch) {
    (void)scratch;
    const NarrowArgs *args = context;
    const Plan *plan = args->plan;
    Span rows = span_of(plan->gemm.rows, CPU_PARTS, part);
    pack_rows(&plan->gemm, (Span){0, plan->depth}, rows,
              args->words + (size_t)rows.first * args->stride, args->stride);
}

/* Turns all of the left operand into words like those of the packed matrix. */
static void narrow_left(const Cpu *cpu, Plan *plan) {
    Gemm *gemm = &plan->gemm;
    int stride = ROUND_UP(plan->depth, LINE_WORDS);
    size_t words = (size_t)gemm->rows * stride;
    REQUIRE(!gemm->left.transposed && words + gemm->rows <= cpu->sizes.narrowed);
    NarrowArgs args = {plan, stride, cpu->narrowed, cpu->narrowed + words};
    bool quantizes = plan->words == PACKING_INT8;
    cpu_run(cpu, CPU_PARTS, quantizes ? quantize_part : round_part, &args);
    gemm->left = as_stored(args.words, stride);
    if (quantizes) {
        PackedShape shape = packed_shape(PACKING_INT8, gemm->depth, gemm->columns);
        const float *columns = gemm->right.values + scales_offset(shape);
        plan->scales = (Scales){args.scales, columns, columns + shape.columns};
    }
}

void gemm_parallel(const Cpu *cpu, const Gemm *gemm, Epilogue *epilogue, const void *context) {
    Plan plan = plan_of(gemm, cpu->device.gemm_precision, cpu->tile_kernel);
    plan.epilogue = epilogue;
    plan.context = context;
    if (gemm->packing == PACKING_BF16 || gemm->packing == PACKING_INT8)
        narrow_left(cpu, &plan);
    choose_tasks(&plan, cpu->threads);
    cpu_run(cpu, plan.tasks_down * plan.tasks_across, run_task, &plan);
}
