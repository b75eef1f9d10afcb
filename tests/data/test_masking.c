/* How plain text is read, packed and masked. */
#include <stdlib.h>

#include "base/numbers.h"
#include "data/windows/windows.h"
#include "tests/data/datasets.h"

enum { CLS = 1, SEP, MASK, A, B, WORDS = 1000 };

typedef struct {
    Dataset dataset;
    WindowSet set;
} Case;

static void build(Case *test, const char *folder, TestPath data, int length) {
    Error error = {0};
    Tokenizer tokenizer;
    TestPath vocabulary = write_text(folder, "vocab.txt", "[UNK]\n[CLS]\n[SEP]\n[MASK]\na\nb\n");
    WindowOptions options = {length, .training = true, .threads = 2, .masking = {MASK, WORDS}};
    assert_ok(tokenizer_load(&tokenizer, vocabulary.text, NULL, &error) &&
                  dataset_read_as(&test->dataset, DATASET_TEXTS, data.text, false, &error) &&
                  windows_tokenize(&test->set, &test->dataset, &tokenizer, options, &error) &&
                  windows_pack(&test->set, options, &error),
              &error);
    tokenizer_free(&tokenizer);
}

static void release(Case *test) {
    windows_free(&test->set);
    dataset_free(&test->dataset);
}

static TestPath write_lines(const char *folder, const char *line, int count) {
    TestPath path = path_in(folder, "lines.txt");
    FILE *stream = fopen(path.text, "w");
    assert_non_null(stream);
    for (int i = 0; i < count; i++)
        fputs(i % 997 ? line : "b ", stream);
    fclose(stream);
    return path;
}

static void texts_are_joined_and_cut_into_full_windows(void **state) {
    static const int32_t EXPECTED[][5] = {{CLS, A, SEP, B, SEP},
                                          {CLS, B, B, B, SEP},
                                          {CLS, B, B, B, SEP},
                                          {CLS, SEP, A, B, SEP},
                                          {CLS, SEP, A, SEP}};
    Case test;
    build(
        &test, *state,
        write_quoted(*state, "data",
                     "{'text': 'a'}\n{'text': 'b b b b b b b'}\n{'text': 'a b'}\n{'text': 'a'}\n"),
        5);
    assert_int_equal(test.set.count, COUNT_OF(EXPECTED));
    assert_int_equal(epoch_count_windows(&test.set, 0), COUNT_OF(EXPECTED));
    for (size_t i = 0; i < test.set.count; i++) {
        int32_t ids[5] = {0};
        int32_t targets[5] = {0};
        window_write_ids(&test.set, test.set.windows[i], ids);
        assert_memory_equal(ids, EXPECTED[i], sizeof ids);
        epoch_mask_window(&test.set, (int32_t)i, (Variation){0}, 100, ids, targets);
        for (int place = 0; place < 5; place++)
            assert_int_equal(targets[place], EXPECTED[i][place] >= A ? EXPECTED[i][place] : 0);
    }
    release(&test);
}

static void a_long_file_is_cut_alike_whatever_its_line_ends(void **state) {
    static const char *const LINES[] = {"a b a\n", "a b a\r\n", "a b a\r", "a b a ",
                                        "\xE2\x82\xAC"};
    uint64_t hashes[COUNT_OF(LINES)];
    for (size_t i = 0; i < COUNT_OF(LINES); i++) {
        Case test;
        build(&test, *state, write_lines(*state, LINES[i], 70000), 128);
        assert_in_range(test.dataset.context_count, 2, 7);
        for (size_t piece = 0; piece < test.dataset.context_count; piece++)
            assert_true(text_check(test.dataset.contexts[piece], "", &(Error){0}));
        hashes[i] = hash_dataset(&test.dataset);
        release(&test);
    }
    assert_true(hashes[0] == hashes[1] && hashes[0] == hashes[2]);
}

static uint64_t hash_masks(const WindowSet *set, int32_t index, Variation variation) {
    int32_t ids[128];
    int32_t targets[128] = {0};
    window_write_ids(set, set->windows[index], ids);
    epoch_mask_window(set, index, variation, 15, ids, targets);
    uint64_t hash = 0;
    for (int place = 0; place < 128; place++)
        hash = hash_then_number(hash, targets[place] != 0);
    return hash;
}

static void masks_have_berts_shares_and_are_drawn_afresh(void **state) {
    Case test;
    build(&test, *state, write_lines(*state, "a b a\n", 42000), 128);
    double masked = 0, kept = 0, all = 0;
    for (int32_t i = 0; i + 1 < (int32_t)test.set.count; i++) {
        int32_t ids[128];
        int32_t targets[128] = {0};
        window_write_ids(&test.set, test.set.windows[i], ids);
        epoch_mask_window(&test.set, i, (Variation){.seed = 1}, 15, ids, targets);
        int count = 0;
        for (int place = 0; place < 128; place++) {
            assert_in_range(ids[place], 0, targets[place] ? WORDS - 1 : B);
            count += targets[place] != 0;
            masked += ids[place] == MASK;
            kept += targets[place] && ids[place] == targets[place];
        }
        assert_int_equal(count, 19);
        all += count;
    }
    assert_near(masked / all, 0.8, 0.01);
    assert_near(kept / all, 0.1, 0.01);
    uint64_t first = hash_masks(&test.set, 0, (Variation){.seed = 1});
    assert_true(first == hash_masks(&test.set, 0, (Variation){.seed = 1}));
    assert_true(first != hash_masks(&test.set, 1, (Variation){.seed = 1}));
    assert_true(first != hash_masks(&test.set, 0, (Variation){.seed = 2}));
    assert_true(first != hash_masks(&test.set, 0, (Variation){.seed = 1, .epoch = 1}));
    release(&test);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(texts_are_joined_and_cut_into_full_windows),
        scratch_test(a_long_file_is_cut_alike_whatever_its_line_ends),
        scratch_test(masks_have_berts_shares_and_are_drawn_afresh),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
