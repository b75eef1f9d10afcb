/* Batches are built for the CPU, whose memory a test can read, but filled up as for a GPU. */
#include "base/numbers.h"
#include "model/batch.h"
#include "model/cpu/cpu.h"
#include "tests/support.h"

enum {
    ROW_MULTIPLE = 64,
    VOCAB_SIZE = 250002,
    FIRST_POSITION = 2,
    SECOND_SEGMENT = 3,
    FIRST_ID = 40
};

static const BatchLimits LIMITS = {.tokens = 300, .windows = 4, .window_length = 130};
static const int RAGGED[] = {5, 130, 64, 65}; /* 264 tokens */

typedef struct {
    Device *device;
    BatchBuilder *builder;
} Bench;

static Bench open_bench(int token_types) {
    Error error;
    Device *device = cpu_open(1, &error);
    assert_ok(device, &error);
    device->row_multiple = ROW_MULTIPLE;
    ModelConfig config = {.vocab_size = VOCAB_SIZE,
                          .max_positions = FIRST_POSITION + 130,
                          .first_position = FIRST_POSITION,
                          .token_types = token_types};
    BatchBuilder *builder = batch_builder_create(device, &config, LIMITS, &error);
    assert_ok(builder, &error);
    return (Bench){device, builder};
}

static void close_bench(Bench bench) {
    batch_builder_free(bench.builder);
    device_close(bench.device);
}

/* A few words from all over the table, in pairs whose lowest ten bits are equal. */
static int token_at(int window, int position) {
    int word = (window + position * position) % 11;
    return word / 2 * 49999 + word % 2 * 1024;
}

static const Batch *send(Bench bench, const int *lengths, int count) {
    for (int i = 0; i < count; i++) {
        WindowShape shape = {lengths[i], SECOND_SEGMENT, FIRST_ID + i, i, lengths[i] - 1};
        int32_t *tokens = batch_add_window(bench.builder, shape);
        for (int position = 0; position < lengths[i]; position++)
            tokens[position] = token_at(i, position);
    }
    return batch_send(bench.builder, (BatchHeader){77, 0.25F});
}

static void windows_lie_end_to_end(void **state) {
    (void)state;
    Bench bench = open_bench(2);
    const Batch *batch = send(bench, RAGGED, 4);
    assert_int_equal(batch->header->dropout_key, 77);
    assert_true(batch->header->window_weight == 0.25F);
    for (int i = 0, row = 0; i < 4; i++) {
        BatchWindow expected = {row, RAGGED[i], FIRST_ID + i, i, RAGGED[i] - 1};
        assert_memory_equal(&batch->windows[i], &expected, sizeof expected);
        for (int position = 0; position < RAGGED[i]; position++, row++) {
            assert_int_equal(batch->window_ids[row], FIRST_ID + i);
            assert_int_equal(batch->lookups[LOOKUP_WORD].entries[row], token_at(i, position));
            assert_int_equal(batch->lookups[LOOKUP_POSITION].entries[row],
                             FIRST_POSITION + position);
            assert_int_equal(batch->places[row], position);
            assert_int_equal(batch->lookups[LOOKUP_TYPE].entries[row], position >= SECOND_SEGMENT);
        }
    }
    close_bench(bench);
}

static void assert_filler(const Batch *batch, int windows, int tokens, int rows) {
    assert_int_equal(batch->rows, rows);
    assert_int_equal(batch->window_count, windows + 1);
    assert_int_equal(batch->windows[windows].first_row, tokens);
    assert_int_equal(batch->windows[windows].length, rows - tokens);
    assert_int_equal(batch->windows[windows].answer_start, BATCH_NO_ANSWER);
}

static void an_unlabelled_filler_comes_last(void **state) {
    (void)state;
    Bench bench = open_bench(2);
    assert_filler(send(bench, RAGGED, 4), 4, 264, 320);
    assert_filler(send(bench, (const int[]){100, 28}, 2), 2, 128, 128);
    assert_filler(send(bench, NULL, 0), 0, 0, ROW_MULTIPLE);
    BatchLimits filled = batch_limits_filled(LIMITS, bench.device);
    assert_memory_equal(&filled, (&(BatchLimits){320, 5, 130}), sizeof filled);
    close_bench(bench);
}

static void tiles_cover_the_windows_longest_first(void **state) {
    (void)state;
    Bench bench = open_bench(2);
    const Batch *batch = send(bench, RAGGED, 4);
    const BatchTile expected[] = {
        {5, 130, 41, 0},  {5, 130, 41, 64}, {5, 130, 41, 128}, {199, 65, 43, 0}, {199, 65, 43, 64},
        {135, 64, 42, 0}, {264, 56, 0, 0},  {0, 5, 40, 0},     {0, 0, 0, 0},     {0, 0, 0, 0}};
    assert_int_equal(batch->tile_count, COUNT_OF(expected));
    assert_memory_equal(batch->tiles, expected, sizeof expected);
    assert_memory_equal(batch->first_tiles, ((int32_t[]){0, 3, 5, 6, 7}), 5 * sizeof(int32_t));
    assert_true(batch->is_short);

    batch = send(bench, (int[]){64, 128}, 2); /* The filler is empty. */
    assert_memory_equal(batch->first_tiles, ((int32_t[]){0, 2, 3}), 3 * sizeof(int32_t));
    assert_int_equal(batch->tiles[3].length, 0);
    close_bench(bench);
}

static void assert_grouped(const BatchLookup *lookup, int rows) {
    assert_int_equal(lookup->group_starts[0], 0);
    assert_int_equal(lookup->group_starts[rows], rows);
    int previous_entry = -1;
    for (int group = 0; group < rows; group++) {
        int first = lookup->group_starts[group];
        int end = lookup->group_starts[group + 1];
        assert_true(first < end || (first == rows && end == rows));
        if (first == end)
            continue;
        int entry = lookup->entries[lookup->sorted_rows[first]];
        assert_true(entry > previous_entry);
        previous_entry = entry;
        for (int i = first + 1; i < end; i++) {
            assert_int_equal(lookup->entries[lookup->sorted_rows[i]], entry);
            assert_in_range(lookup->sorted_rows[i], lookup->sorted_rows[i - 1] + 1, rows - 1);
        }
    }
}

static void lookups_group_the_rows_by_entry(void **state) {
    (void)state;
    Bench bench = open_bench(2);
    for (int windows = 4; windows >= 0; windows--) {
        const Batch *batch = send(bench, RAGGED, windows);
        for (int kind = 0; kind < LOOKUP_COUNT; kind++)
            assert_grouped(&batch->lookups[kind], batch->rows);
    }
    close_bench(bench);
}

static void a_model_with_one_type_gets_only_that(void **state) {
    (void)state;
    Bench bench = open_bench(1);
    const Batch *batch = send(bench, RAGGED, 4);
    for (int row = 0; row < batch->rows; row++)
        assert_int_equal(batch->lookups[LOOKUP_TYPE].entries[row], 0);
    close_bench(bench);
}

static void equal_counts_give_equal_addresses(void **state) {
    (void)state;
    Bench bench = open_bench(2);
    Batch first = *send(bench, (const int[]){100, 20}, 2);
    send(bench, RAGGED, 4);
    const Batch *second = send(bench, (const int[]){7, 60}, 2);
    assert_int_equal(first.tile_count, second->tile_count);
    assert_ptr_equal(first.header, second->header);
    assert_ptr_equal(first.windows, second->windows);
    assert_ptr_equal(first.tiles, second->tiles);
    assert_ptr_equal(first.window_ids, second->window_ids);
    assert_ptr_equal(first.places, second->places);
    assert_memory_equal(first.lookups, second->lookups, sizeof first.lookups);
    close_bench(bench);
}

static void the_dropout_key_depends_on_seed_and_step_alone(void **state) {
    (void)state;
    BatchHeader header = batch_header(1, 5, 8);
    assert_true(header.window_weight == 0.125F);
    assert_int_equal(header.dropout_key, batch_header(1, 5, 3).dropout_key);
    assert_int_not_equal(header.dropout_key, batch_header(2, 5, 8).dropout_key);
    assert_int_not_equal(header.dropout_key, batch_header(1, 6, 8).dropout_key);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(windows_lie_end_to_end),
        cmocka_unit_test(an_unlabelled_filler_comes_last),
        cmocka_unit_test(tiles_cover_the_windows_longest_first),
        cmocka_unit_test(lookups_group_the_rows_by_entry),
        cmocka_unit_test(a_model_with_one_type_gets_only_that),
        cmocka_unit_test(equal_counts_give_equal_addresses),
        cmocka_unit_test(the_dropout_key_depends_on_seed_and_step_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
