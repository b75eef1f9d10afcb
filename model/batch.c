#include "model/batch.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/random.h"
#include "model/arena.h"

struct BatchBuilder {
    Device *device;
    BatchLimits limits;
    int table_entries[LOOKUP_COUNT];
    int first_position;
    int labels; /* of a classifier; else 0 */
    int most_pooled_rows;

    /* The batch being gathered. */
    int rows;
    int window_count;
    BatchWindow *windows;
    int32_t *entries[LOOKUP_COUNT];
    int32_t *targets; /* for each row; NULL without HEAD_MLM */

    int32_t *spare_rows; /* scratch for sorting */
    char *host_image;    /* the batch as the device will hold it, so that one copy sends it */
    char *device_image;
    Batch sent;
};

static int fill_up(int rows, const Device *device) {
    return ROUND_UP(MAX_OF(rows, 1), device->row_multiple);
}

BatchLimits batch_limits_filled(BatchLimits limits, const Device *device) {
    return (BatchLimits){.tokens = fill_up(limits.tokens, device),
                         .windows = limits.windows + 1,
                         .window_length = MAX_OF(limits.window_length, device->row_multiple)};
}

int batch_most_pooled_rows(BatchLimits limits, const ModelConfig *config, const Device *device) {
    int targets =
        MIN_OF(limits.tokens * BATCH_TARGET_PERCENT / 100 + limits.windows, limits.tokens);
    return fill_up(config->head == HEAD_MLM ? targets : limits.windows, device);
}

static BatchLookup take_lookup(Arena *arena, int rows) {
    BatchLookup lookup;
    lookup.entries = arena_take(arena, (size_t)rows, sizeof(int32_t));
    lookup.sorted_rows = arena_take(arena, (size_t)rows, sizeof(int32_t));
    lookup.group_starts = arena_take(arena, (size_t)rows + 1, sizeof(int32_t));
    return lookup;
}

static Batch lay_out(Arena *arena, bool has_targets, int rows, int window_count, int pooled_rows) {
    Batch batch = {.rows = rows,
                   .window_count = window_count,
                   .tile_count = batch_tile_count(rows, window_count),
                   .pooled_rows = pooled_rows};
    batch.header = arena_take(arena, 1, sizeof(BatchHeader));
    batch.windows = arena_take(arena, (size_t)window_count, sizeof(BatchWindow));
    batch.tiles = arena_take(arena, (size_t)batch.tile_count, sizeof(BatchTile));
    batch.first_tiles = arena_take(arena, (size_t)window_count, sizeof(int32_t));
    batch.window_ids = arena_take(arena, (size_t)rows, sizeof(int32_t));
    batch.places = arena_take(arena, (size_t)rows, sizeof(int32_t));
    for (int kind = 0; kind < LOOKUP_COUNT; kind++)
        batch.lookups[kind] = take_lookup(arena, rows);
    batch.pooled_ids = arena_take(arena, 2 * (size_t)pooled_rows, sizeof(int32_t));
    if (has_targets) {
        batch.targets = arena_take(arena, (size_t)pooled_rows, sizeof(BatchTarget));
        batch.first_targets = arena_take(arena, (size_t)window_count + 1, sizeof(int32_t));
        batch.target_rows = take_lookup(arena, pooled_rows);
    }
    return batch;
}

BatchBuilder *batch_builder_create(Device *device, const ModelConfig *config, BatchLimits limits,
                                   Error *error) {
    BatchBuilder *builder = memory_allocate(1, sizeof *builder, error);
    if (!builder)
        return NULL;
    BatchLimits filled = batch_limits_filled(limits, device);
    REQUIRE(batch_tile_count(filled.tokens, filled.windows) <= BATCH_MOST_TILES);
    Arena image = {0};
    bool has_targets = config->head == HEAD_MLM;
    int pooled_rows = batch_most_pooled_rows(limits, config, device);
    lay_out(&image, has_targets, filled.tokens, filled.windows, pooled_rows);
    *builder = (BatchBuilder){
        .device = device,
        .limits = limits,
        .table_entries = {config->vocab_size, config->max_positions, config->token_types},
        .first_position = config->first_position,
        .labels = config->head == HEAD_CLASS ? config->classifier.labels : 0,
        .most_pooled_rows = pooled_rows,
        .targets =
            has_targets ? memory_allocate((size_t)filled.tokens, sizeof(int32_t), error) : NULL,
        .windows = memory_allocate((size_t)filled.windows, sizeof(BatchWindow), error),
        .spare_rows = memory_allocate((size_t)filled.tokens, sizeof(int32_t), error),
        .host_image = memory_allocate(image.used, 1, error),
        .device_image = device->runtime->allocate(device, MEMORY_DEVICE, image.used, error),
    };
    bool ok = builder->windows && builder->spare_rows && builder->host_image &&
              builder->device_image && (builder->targets || !has_targets);
    for (int kind = 0; ok && kind < LOOKUP_COUNT; kind++) {
        builder->entries[kind] = memory_allocate((size_t)filled.tokens, sizeof(int32_t), error);
        ok = builder->entries[kind] != NULL;
    }
    if (ok)
        return builder;
    batch_builder_free(builder);
    return NULL;
}

void batch_builder_free(BatchBuilder *builder) {
    if (!builder)
        return;
    builder->device->runtime->release(builder->device, MEMORY_DEVICE, builder->device_image);
    for (int kind = 0; kind < LOOKUP_COUNT; kind++)
        free(builder->entries[kind]);
    free(builder->targets);
    free(builder->windows);
    free(builder->spare_rows);
    free(builder->host_image);
    free(builder);
}

static int append_window(BatchBuilder *builder, WindowShape shape) {
    int first_row = builder->rows;
    builder->windows[builder->window_count++] =
        (BatchWindow){first_row, shape.length, shape.id, shape.answer_start, shape.answer_end};
    builder->rows += shape.length;
    for (int row = first_row; builder->targets && row < builder->rows; row++)
        builder->targets[row] = BATCH_NO_ANSWER;
    return first_row;
}

int32_t *batch_add_window(BatchBuilder *builder, WindowShape shape) {
    REQUIRE(builder->window_count < builder->limits.windows);
    REQUIRE(builder->rows + shape.length <= builder->limits.tokens);
    REQUIRE(shape.length > 0 && shape.length <= builder->limits.window_length);
    REQUIRE(builder->first_position + shape.length <= builder->table_entries[LOOKUP_POSITION]);
    REQUIRE(MAX_OF(shape.answer_start, shape.answer_end) <
            (builder->labels ? builder->labels : shape.length));
    int first_row = append_window(builder, shape);
    bool has_types = builder->table_entries[LOOKUP_TYPE] > 1;
    for (int place = 0; place < shape.length; place++) {
        builder->entries[LOOKUP_POSITION][first_row + place] = builder->first_position + place;
        builder->entries[LOOKUP_TYPE][first_row + place] =
            has_types && place >= shape.second_segment;
    }
    return builder->entries[LOOKUP_WORD] + first_row;
}

int32_t *batch_window_targets(BatchBuilder *builder) {
    REQUIRE(builder->targets && builder->window_count > 0);
    return builder->targets + builder->windows[builder->window_count - 1].first_row;
}

static void add_filler(BatchBuilder *builder) {
    int length = fill_up(builder->rows, builder->device) - builder->rows;
    int first_row = append_window(builder, (WindowShape){.length = length,
                                                         .answer_start = BATCH_NO_ANSWER,
                                                         .answer_end = BATCH_NO_ANSWER});
    for (int kind = 0; kind < LOOKUP_COUNT; kind++)
        memset(builder->entries[kind] + first_row, 0, (size_t)length * sizeof(int32_t));
}

/* A tile's work grows with its window's length. Starting the long ones first evens out the end. */
static int compare_tiles(const void *first, const void *second) {
    const BatchTile *a = first;
    const BatchTile *b = second;
    if (a->length != b->length)
        return b->length - a->length;
    return (a->first_row + a->position) - (b->first_row + b->position);
}

static void write_windows(const BatchBuilder *builder, const Batch *image) {
    BatchTile *tiles = (BatchTile *)image->tiles;
    int32_t *window_ids = (int32_t *)image->window_ids;
    int32_t *places = (int32_t *)image->places;
    int32_t *pooled_ids = (int32_t *)image->pooled_ids;
    memset(pooled_ids, 0, 2 * (size_t)image->pooled_rows * sizeof *pooled_ids);
    for (int index = 0; !builder->targets && index < builder->window_count - 1; index++)
        pooled_ids[index] = builder->windows[index].id;
    size_t used = 0;
    for (int index = 0; index < builder->window_count; index++) {
        BatchWindow window = builder->windows[index];
        ((BatchWindow *)image->windows)[index] = window;
        for (int place = 0; place < window.length; place++) {
            window_ids[window.first_row + place] = window.id;
            places[window.first_row + place] = place;
        }
        for (int position = 0; position < window.length; position += BATCH_TILE_ROWS)
            tiles[used++] = (BatchTile){window.first_row, window.length, window.id, position};
    }
    qsort(tiles, used, sizeof *tiles, compare_tiles);
    memset(tiles + used, 0, ((size_t)image->tile_count - used) * sizeof *tiles);
    for (int index = 0, tile = 0; index < builder->window_count; index++) {
        ((int32_t *)image->first_tiles)[index] = tile;
        tile += DIVIDE_UP(tiles[tile].length, BATCH_TILE_ROWS);
    }
}

enum { DIGIT_BITS = 10, DIGIT_VALUES = 1 << DIGIT_BITS };

/* One round of a radix sort. Rows whose entries have the same digit stay in order. */
static void sort_by_digit(const BatchBuilder *builder, const int32_t *entries, int shift,
                          int32_t *rows) {
    int32_t *before = memcpy(builder->spare_rows, rows, (size_t)builder->rows * sizeof *rows);
    int32_t starts[DIGIT_VALUES + 1] = {0};
    for (int row = 0; row < builder->rows; row++)
        starts[(entries[row] >> shift) % DIGIT_VALUES + 1]++;
    for (int digit = 0; digit < DIGIT_VALUES; digit++)
        starts[digit + 1] += starts[digit];
    for (int i = 0; i < builder->rows; i++)
        rows[starts[(entries[before[i]] >> shift) % DIGIT_VALUES]++] = before[i];
}

/* The work grows with the batch and not with the table, which has 250,002 entries in XLM-R. */
static void write_lookup(const BatchBuilder *builder, LookupKind kind, const BatchLookup *image) {
    const int32_t *entries = builder->entries[kind];
    int32_t *sorted_rows = (int32_t *)image->sorted_rows;
    int32_t *group_starts = (int32_t *)image->group_starts;
    int64_t last_entry = builder->table_entries[kind] - 1;
    memcpy((int32_t *)image->entries, entries, (size_t)builder->rows * sizeof *entries);
    for (int row = 0; row < builder->rows; row++) {
        REQUIRE(entries[row] >= 0 && entries[row] <= last_entry);
        sorted_rows[row] = row;
    }
    for (int shift = 0; last_entry >> shift > 0; shift += DIGIT_BITS)
        sort_by_digit(builder, entries, shift, sorted_rows);
    int groups = 0;
    for (int i = 0; i < builder->rows; i++)
        if (i == 0 || entries[sorted_rows[i]] != entries[sorted_rows[i - 1]])
            group_starts[groups++] = i;
    while (groups <= builder->rows)
        group_starts[groups++] = builder->rows;
}

static int count_targets(const BatchBuilder *builder, int first_row, int length) {
    int count = 0;
    for (int row = first_row; row < first_row + length; row++)
        count += builder->targets[row] != BATCH_NO_ANSWER;
    return count;
}

/* Each target is a group of its own. An unused one reads row 0, and is in no group. */
static void write_targets(const BatchBuilder *builder, const Batch *image) {
    BatchTarget *targets = (BatchTarget *)image->targets;
    int32_t *first_targets = (int32_t *)image->first_targets;
    int32_t *rows = (int32_t *)image->target_rows.entries;
    int used = first_targets[0] = 0;
    for (int index = 0; index < builder->window_count; index++) {
        BatchWindow window = builder->windows[index];
        int count = count_targets(builder, window.first_row, window.length);
        for (int row = window.first_row; row < window.first_row + window.length; row++) {
            int32_t word = builder->targets[row];
            if (word == BATCH_NO_ANSWER)
                continue;
            REQUIRE(word >= 0 && word < builder->table_entries[LOOKUP_WORD]);
            rows[used] = row;
            targets[used++] = (BatchTarget){word, 1 / (float)count};
        }
        first_targets[index + 1] = used;
    }
    for (int i = used; i < image->pooled_rows; i++) {
        rows[i] = 0;
        targets[i] = (BatchTarget){.word = BATCH_NO_ANSWER};
    }
    for (int i = 0; i < image->pooled_rows; i++)
        ((int32_t *)image->target_rows.sorted_rows)[i] = i;
    for (int i = 0; i <= image->pooled_rows; i++)
        ((int32_t *)image->target_rows.group_starts)[i] = MIN_OF(i, used);
}

const Batch *batch_send(BatchBuilder *builder, BatchHeader header) {
    bool has_targets = builder->targets != NULL;
    int pooled_rows =
        fill_up(has_targets ? count_targets(builder, 0, builder->rows) : builder->window_count,
                builder->device);
    REQUIRE(pooled_rows <= builder->most_pooled_rows);
    add_filler(builder);
    REQUIRE(builder->host_image); /* An arena without memory only measures. */
    Arena host = {.base = builder->host_image};
    Batch image = lay_out(&host, has_targets, builder->rows, builder->window_count, pooled_rows);
    *(BatchHeader *)image.header = header;
    write_windows(builder, &image);
    if (has_targets)
        write_targets(builder, &image);
    for (LookupKind kind = 0; kind < LOOKUP_COUNT; kind++)
        if (builder->table_entries[kind] > 0)
            write_lookup(builder, kind, &image.lookups[kind]);

    Arena device = {.base = builder->device_image};
    builder->sent =
        lay_out(&device, has_targets, builder->rows, builder->window_count, pooled_rows);
    builder->sent.is_short = image.tiles[0].length <= BATCH_SHORT_WINDOW;
    builder->device->runtime->upload(builder->device, device.base, host.base, host.used);
    builder->rows = 0;
    builder->window_count = 0;
    return &builder->sent;
}

BatchHeader batch_header(uint64_t seed, int64_t step, int windows) {
    Random random = random_stream(seed, RANDOM_DROPOUT, (uint32_t)step);
    return (BatchHeader){.dropout_key = random_bits(&random), .window_weight = 1 / (float)windows};
}
