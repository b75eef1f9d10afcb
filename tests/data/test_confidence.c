/* Ranking the answers of a search's passages, and how sure the best one is. */
#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "data/scores/scores.h"
#include "tests/data/datasets.h"

static const DecodeOptions OPTIONS = {CALIBRATION_SPANS, 30, .allow_no_answer = true};

static Answer span_in(const Passage *passage, size_t start, size_t end, float score) {
    return (Answer){text_slice(passage->text, start, end), start, end, .start_logit = score};
}

static void the_reader_and_the_search_rank_together(void **state) {
    (void)state;
    Passage passages[] = {{"a.txt", text_of("Ann Lee sold"), 100, .score = 9},
                          {"b.txt", text_of("by Bob"), 7, .score = 4},
                          {"a.txt", text_of("Lee sold it"), 104, .score = 1}};
    Answer spans[] = {span_in(&passages[0], 0, 7, 6), span_in(&passages[1], 3, 6, 8),
                      span_in(&passages[2], 0, 3, 6)};
    Ranking rankings[] = {
        {&spans[0], 1, spans, -6}, {&spans[1], 1, spans, -8}, {&spans[2], 1, spans, -6}};
    Answer answers[1 + CALIBRATION_SPANS];
    Ranking merged = decode_merge_found(rankings, (Passages){passages, 3}, OPTIONS, answers);
    assert_true(text_equal(merged.chosen->text, text_of("Ann Lee")));
    assert_true(merged.chosen->start == 100 && merged.chosen->end == 107);
    assert_near(answers[1].probability / answers[0].probability, exp(-3), 1e-9);
    assert_true(!answers[1].overlaps && answers[merged.count - 1].overlaps);

    spans[1].start_logit = 12; /* The reader is now sure enough to overrule the search. */
    rankings[1].null_odds = -12;
    merged = decode_merge_found(rankings, (Passages){passages, 3}, OPTIONS, answers);
    assert_string_equal(merged.chosen->passage->document, "b.txt");
    assert_int_equal(merged.chosen->start, 10);
    assert_near(merged.null_odds, -12, 0);

    merged = decode_merge_found(rankings, (Passages){0}, OPTIONS, answers);
    assert_int_equal(merged.chosen->context, ANSWER_NO_CONTEXT);
}

enum { QUESTIONS = 4000 };

typedef struct {
    Dataset dataset;
    Predictions predictions;
} Case;

static double logistic(double value) {
    return 1 / (1 + exp(-value));
}

static bool happens(Random *random, double chance) {
    return (double)random_below(random, 1000000) < 1e6 * chance;
}

/* A reader that is too sure of itself: its spans are right at odds of a third of their lead. */
static void make_up(Case *test, const char *folder, int count, uint64_t seed) {
    Random random = random_stream(seed, RANDOM_SAMPLING, 0);
    float leads[QUESTIONS], odds[QUESTIONS];
    FILE *file = fopen(path_in(folder, "dev.jsonl").text, "we");
    assert_non_null(file);
    for (int i = 0; i < count; i++) {
        leads[i] = (float)random_below(&random, 80) / 10;
        odds[i] = (float)random_below(&random, 80) / 10 - 6;
        fprintf(file, "{\"id\":%d,\"context\":\"red cat\",\"question\":\"q\",\"answers\":[%s]}\n",
                i,
                happens(&random, logistic(odds[i]))        ? ""
                : happens(&random, logistic(leads[i] / 3)) ? "\"red\""
                                                           : "\"cat\"");
    }
    fclose(file);
    test->dataset = read_well(path_in(folder, "dev.jsonl"));
    Error error = {0};
    assert_ok(predictions_create(&test->predictions, &test->dataset, OPTIONS, &error), &error);
    Passage context = {.text = text_of("red cat")};
    for (int i = 0; i < count; i++) {
        Answer *answers = test->predictions.storage + (size_t)i * decode_most_answers(OPTIONS);
        answers[0] = span_in(&context, 0, 3, leads[i]);
        answers[1] = span_in(&context, 4, 7, 0);
        predictions_set(&test->predictions, (size_t)i, (Ranking){answers, 2, answers, odds[i]});
    }
}

static void release(Case *test) {
    predictions_free(&test->predictions);
    dataset_free(&test->dataset);
}

static Calibration fit(const char *folder, int count) {
    Case test;
    make_up(&test, folder, count, 1);
    Calibration calibration;
    Error error = {0};
    assert_ok(calibration_fit(&calibration, &test.predictions, &error), &error);
    release(&test);
    return calibration;
}

static void a_fit_finds_the_true_chance_of_other_questions(void **state) {
    Calibration calibration = fit(*state, QUESTIONS);
    Case test;
    make_up(&test, *state, QUESTIONS, 2);
    calibration_apply_to_all(&calibration, 0, &test.predictions);
    double distance = 0;
    for (size_t i = 0; i < QUESTIONS; i++) {
        Ranking ranking = test.predictions.rankings[i];
        double truth = logistic(-ranking.null_odds) * logistic(ranking.chosen->start_logit / 3);
        distance += fabs(ranking.chosen->confidence - truth);
    }
    assert_near(distance / QUESTIONS, 0, 0.03);
    release(&test);
}

static void the_error_is_the_gap_between_confidence_and_exact_match(void **state) {
    Case test;
    make_up(&test, *state, 100, 2);
    calibration_apply_to_all(&(Calibration){.questions = 1}, 0, &test.predictions); /* all 1/4 */
    Metrics metrics;
    Error error = {0};
    assert_ok(metrics_score(&test.dataset, test.predictions.texts, &metrics, &error) &&
                  metrics_add_calibration_error(&test.predictions, &metrics, &error),
              &error);
    assert_near(metrics.calibration_error, metrics.all.exact - 25, 1e-9);
    release(&test);
}

static void an_answer_below_the_least_is_withheld(void **state) {
    Calibration calibration = fit(*state, 500);
    Case test;
    make_up(&test, *state, 200, 2);
    calibration_apply_to_all(&calibration, 0.6, &test.predictions);
    int withheld = 0;
    for (size_t i = 0; i < 200; i++) {
        bool is_unsure = test.predictions.rankings[i].answers[0].confidence < 0.6;
        assert_int_equal(test.predictions.texts[i].size, is_unsure ? 0 : 3);
        withheld += is_unsure;
    }
    assert_in_range(withheld, 20, 180);
    release(&test);
}

static void too_few_questions_give_no_confidence(void **state) {
    Calibration calibration = fit(*state, CALIBRATION_LEAST_QUESTIONS - 1);
    assert_int_equal(calibration.questions, 0);
    Case test;
    make_up(&test, *state, 10, 2);
    calibration_apply_to_all(&calibration, 0, &test.predictions);
    assert_false(test.predictions.rankings[0].chosen->has_confidence);
    release(&test);
}

static void a_small_dev_set_without_a_mistake_gives_no_certainty(void **state) {
    Case test;
    make_up(&test, *state, 100, 1);
    test.dataset.golds[0] = text_of("red");
    for (size_t i = 0; i < 100; i++)
        test.dataset.questions[i] = (Question){.gold_count = 1, .label = LABEL_EXACT};
    Calibration calibration;
    Error error = {0};
    assert_ok(calibration_fit(&calibration, &test.predictions, &error), &error);
    calibration_apply_to_all(&calibration, 0, &test.predictions);
    for (size_t i = 0; i < 100; i++)
        assert_near(test.predictions.rankings[i].chosen->confidence, 0.9, 0.099);

    /* Nor does it tell how often "no answer" is right. */
    calibration_apply_to_all(&calibration, 1, &test.predictions);
    assert_int_equal(test.predictions.texts[0].size, 0);
    assert_false(test.predictions.rankings[0].chosen->has_confidence);
    release(&test);
}

/* The weights are those of tests/fixtures/search/confidence-1.json, so its features must stay. */
static void a_stored_fit_keeps_its_meaning(void **state) {
    (void)state;
    Calibration calibration = {100, {1, 0, 0, -2, 0}, {0.5, 0.25, 0.5, -0.125, -1}, false};
    Passage context = {.text = text_of("red cat dog")};
    Answer answers[] = {span_in(&context, 0, 7, 2),
                        span_in(&context, 4, 7, 1),
                        span_in(&context, 8, 11, 0),
                        {.context = 0}};
    calibration_apply(&calibration, 0, (Ranking){answers, 3, answers, -3}, answers);
    double right = 0.5 - 0.25 * log(exp(-1) + exp(-2)) + 0.5 * log((1 + exp(-1)) / exp(-2)) +
                   0.125 * 0.375 - log(7 / 16.0);
    assert_near(answers[0].confidence, logistic(1 + 2 * 0.375) * logistic(right), 1e-4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_reader_and_the_search_rank_together),
        scratch_test(a_fit_finds_the_true_chance_of_other_questions),
        scratch_test(the_error_is_the_gap_between_confidence_and_exact_match),
        scratch_test(an_answer_below_the_least_is_withheld),
        scratch_test(too_few_questions_give_no_confidence),
        scratch_test(a_small_dev_set_without_a_mistake_gives_no_certainty),
        cmocka_unit_test(a_stored_fit_keeps_its_meaning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
