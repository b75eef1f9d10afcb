/* What --crop_share makes of a window. */
#include <stdlib.h>

#include "data/windows/windows.h"
#include "tests/data/datasets.h"

#define SENTENCE "a b a b a b a b a . "
enum { SENTENCE_TOKENS = 10, SENTENCES = 30, QUESTIONS = 400 };

typedef struct {
    Dataset dataset;
    WindowSet set;
} Case;

/* The answers run over a full stop, and lie all over one context. Every fifth is impossible. */
static void build(Case *test, const char *folder, const char *sentence) {
    char *rows = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&rows, &size);
    for (int i = 0; i < QUESTIONS; i++) {
        fputs("{'question': 'q', 'context': '", stream);
        for (int j = 0; j < SENTENCES; j++)
            fputs(sentence, stream);
        size_t start = (size_t)(i % (SENTENCES - 1)) * strlen(sentence) + 16;
        if (i % 5 == 0)
            fputs("', 'is_impossible': true}\n", stream);
        else
            fprintf(stream, "', 'answers': [{'text': '%.3s a', 'answer_start': %zu}]}\n",
                    sentence + 16, start);
    }
    fclose(stream);
    test->dataset = read_rows(folder, rows);
    free(rows);
    Error error = {0};
    Tokenizer tokenizer;
    TestPath vocabulary = write_text(folder, "vocab.txt", "[UNK]\n[CLS]\n[SEP]\nq\na\nb\n.\n");
    WindowOptions options = {384, 128, 8, .training = true, .threads = 1};
    assert_ok(tokenizer_load(&tokenizer, vocabulary.text, NULL, &error) &&
                  windows_build(&test->set, &test->dataset, &tokenizer, options, &error),
              &error);
    assert_int_equal(test->set.count, QUESTIONS);
    tokenizer_free(&tokenizer);
}

static void release(Case *test) {
    windows_free(&test->set);
    dataset_free(&test->dataset);
}

static void a_crop_is_whole_sentences_around_the_whole_answer(void **state) {
    Case test;
    build(&test, *state, SENTENCE);
    for (int32_t i = 0; i < QUESTIONS; i++) {
        Window whole = test.set.windows[i];
        Window crop = epoch_crop_window(&test.set, i, (Variation){1, .seed = 7});
        assert_int_equal(crop.token_count, 5 * SENTENCE_TOKENS);
        assert_int_equal(crop.first_token % SENTENCE_TOKENS, 0);
        assert_in_range(crop.first_token, 0, whole.token_count - crop.token_count);
        assert_memory_equal(&crop.label, &whole.label, sizeof crop.label);
        if (window_holds_answer(whole)) {
            assert_true(crop.label.first >= crop.first_token);
            assert_true(crop.label.last < crop.first_token + crop.token_count);
        }
    }
    release(&test);
}

static void the_share_is_drawn_afresh_for_each_epoch_and_seed(void **state) {
    Case test;
    build(&test, *state, SENTENCE);
    int cropped = 0;
    int other_epoch = 0;
    int other_seed = 0;
    for (int32_t i = 0; i < QUESTIONS; i++) {
        Window crop = epoch_crop_window(&test.set, i, (Variation){0.75, 1, 0});
        Window others[] = {epoch_crop_window(&test.set, i, (Variation){0.75, 1, 0}),
                           epoch_crop_window(&test.set, i, (Variation){0.75, 1, 1}),
                           epoch_crop_window(&test.set, i, (Variation){0.75, 2, 0}),
                           epoch_crop_window(&test.set, i, (Variation){0, 1, 0})};
        cropped += crop.token_count < SENTENCES * SENTENCE_TOKENS;
        assert_memory_equal(&crop, &others[0], sizeof crop);
        other_epoch += crop.first_token != others[1].first_token;
        other_seed += crop.first_token != others[2].first_token;
        assert_memory_equal(&others[3], &test.set.windows[i], sizeof crop);
    }
    assert_in_range(cropped, 265, 335); /* 300, within four deviations */
    assert_true(other_epoch > QUESTIONS / 2 && other_seed > QUESTIONS / 2);
    release(&test);
}

static void text_without_sentences_stays_whole(void **state) {
    Case test;
    build(&test, *state, "a b a b a b a b a b ");
    for (int32_t i = 0; i < QUESTIONS; i++)
        assert_int_equal(epoch_crop_window(&test.set, i, (Variation){1, .seed = 7}).token_count,
                         SENTENCES * SENTENCE_TOKENS);
    release(&test);
}

#define TEN(text) text text text text text text text text text text

static void byte_level_bpe_knows_a_stop_of_several_bytes(void **state) {
    Dataset dataset =
        read_rows(*state, "{'question': 'q', 'context': 'x。" TEN(TEN("a。")) "', 'answer': 'x'}");
    WindowSet set;
    Error error = {0};
    Tokenizer tokenizer;
    WindowOptions options = {384, 128, 8, .training = true, .threads = 1};
    assert_ok(
        tokenizer_load(&tokenizer, "tests/fixtures/tokenizers/bpe/tokenizer.json", NULL, &error) &&
            windows_build(&set, &dataset, &tokenizer, options, &error),
        &error);
    assert_int_equal(set.windows[0].token_count, 2 * 101);
    assert_int_equal(epoch_crop_window(&set, 0, (Variation){1, .seed = 7}).token_count, 48);
    tokenizer_free(&tokenizer);
    windows_free(&set);
    dataset_free(&dataset);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_crop_is_whole_sentences_around_the_whole_answer),
        scratch_test(the_share_is_drawn_afresh_for_each_epoch_and_seed),
        scratch_test(byte_level_bpe_knows_a_stop_of_several_bytes),
        scratch_test(text_without_sentences_stays_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
