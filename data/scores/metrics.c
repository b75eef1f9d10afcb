#include "data/scores/scores.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/words.h"

typedef struct {
    const Dataset *dataset;
    Words answer;
    Words gold;
} Scorer;

static double f1_of(const Words *answer, const Words *gold) {
    double shared = (double)words_shared(answer, gold);
    if (shared == 0)
        return 0;
    double precision = shared / (double)answer->count;
    double recall = shared / (double)gold->count;
    return 2 * precision * recall / (precision + recall);
}

/* The rules of 2.0 ignore a gold answer without words; if none is left, silence is right. */
static bool score_answer(Scorer *scorer, const Question *question, Text answer, AnswerScore *score,
                         Error *error) {
    *score = (AnswerScore){0};
    if (!answer.bytes)
        return true;
    if (!words_from_answer(&scorer->answer, answer, error))
        return false;
    bool compared = false;
    for (size_t i = 0; i < question->gold_count; i++) {
        if (!words_from_answer(&scorer->gold, scorer->dataset->golds[question->first_gold + i],
                               error))
            return false;
        if (scorer->gold.count == 0 && dataset_has_impossible(scorer->dataset))
            continue;
        compared = true;
        double f1 = f1_of(&scorer->answer, &scorer->gold);
        score->f1 = MAX_OF(score->f1, f1);
        if (words_equal(&scorer->answer, &scorer->gold))
            score->exact = 1;
    }
    if (!compared && scorer->answer.count == 0)
        *score = (AnswerScore){1, 1};
    return true;
}

static void scorer_free(Scorer *scorer) {
    words_free(&scorer->answer);
    words_free(&scorer->gold);
}

bool metrics_score_answer(const Dataset *dataset, size_t question, Text answer, AnswerScore *score,
                          Error *error) {
    REQUIRE(dataset->questions[question].label != LABEL_NONE);
    Scorer scorer = {.dataset = dataset};
    bool ok = score_answer(&scorer, &dataset->questions[question], answer, score, error);
    scorer_free(&scorer);
    return ok;
}

static void accumulate(Score *sums, AnswerScore score) {
    sums->exact += score.exact;
    sums->f1 += score.f1;
    sums->total++;
}

static Score to_percent(Score sums) {
    double total = (double)MAX_OF(sums.total, 1);
    return (Score){100 * sums.exact / total, 100 * sums.f1 / total, sums.total};
}

static bool require_labels(const Dataset *dataset, Error *error) {
    return dataset_has_labels(dataset) ||
           FAIL_INPUT(error, "%s: has no answers to score against. Use a labelled data set.",
                      dataset->name);
}

static bool score(const Dataset *dataset, const Text *answers, Words way, Metrics *metrics,
                  Error *error) {
    *metrics = (Metrics){0};
    Scorer scorer = {dataset, way, way};
    bool ok = require_labels(dataset, error);
    for (size_t i = 0; ok && i < dataset->question_count; i++) {
        const Question *question = &dataset->questions[i];
        if (question->label == LABEL_NONE)
            continue;
        AnswerScore score;
        ok = score_answer(&scorer, question, answers[i], &score, error);
        accumulate(&metrics->all, score);
        accumulate(question->gold_count > 0 ? &metrics->has_answer : &metrics->no_answer, score);
        metrics->missing_count += !answers[i].bytes;
    }
    scorer_free(&scorer);
    metrics->all = to_percent(metrics->all);
    metrics->has_answer = to_percent(metrics->has_answer);
    metrics->no_answer = to_percent(metrics->no_answer);
    return ok;
}

bool metrics_score(const Dataset *dataset, const Text *answers, Metrics *metrics, Error *error) {
    if (!score(dataset, answers, (Words){0}, metrics, error))
        return false;
    size_t unspaced = 0;
    size_t korean = 0;
    for (size_t i = 0; i < dataset->gold_count; i++) {
        unspaced += words_lack_spaces(dataset->golds[i]);
        korean += words_have_hangul(dataset->golds[i]);
    }
    if (unspaced + korean == 0 || MAX_OF(unspaced, korean) * 10 < dataset->gold_count)
        return true;
    Words way = {.by_character = korean <= unspaced, .as_korean = korean > unspaced};
    Metrics by_character;
    metrics->has_character_f1 = score(dataset, answers, way, &by_character, error);
    metrics->character_f1 = by_character.all.f1;
    return metrics->has_character_f1;
}

/* What is gained by answering a question, which happens once the threshold reaches its odds. */
typedef struct {
    double odds;
    AnswerScore gain;
} Step;

static int compare_steps(const void *first, const void *second) {
    double a = ((const Step *)first)->odds;
    double b = ((const Step *)second)->odds;
    return (a > b) - (a < b);
}

static void keep_better(BestThreshold *best, double score, double threshold) {
    if (score > best->score)
        *best = (BestThreshold){score, threshold};
}

/* Starts from answering nothing, which earns `sums`, and raises the threshold step by step. */
static void sweep(Step *steps, Score sums, Metrics *metrics) {
    qsort(steps, sums.total, sizeof *steps, compare_steps);
    metrics->has_thresholds = true;
    metrics->best_exact = (BestThreshold){to_percent(sums).exact, steps[0].odds - 1};
    metrics->best_f1 = (BestThreshold){to_percent(sums).f1, steps[0].odds - 1};
    for (size_t i = 0; i < sums.total; i++) {
        sums.exact += steps[i].gain.exact;
        sums.f1 += steps[i].gain.f1;
        if (i + 1 < sums.total && steps[i + 1].odds == steps[i].odds)
            continue; /* No threshold separates equal odds. */
        keep_better(&metrics->best_exact, to_percent(sums).exact, steps[i].odds);
        keep_better(&metrics->best_f1, to_percent(sums).f1, steps[i].odds);
    }
}

bool metrics_find_thresholds(const Dataset *dataset, const Text *answers, const double *null_odds,
                             Metrics *metrics, Error *error) {
    Step *steps = memory_allocate(dataset->question_count, sizeof *steps, error);
    Scorer scorer = {.dataset = dataset};
    Score silent_sums = {0};
    bool ok = steps && require_labels(dataset, error);
    for (size_t i = 0; ok && i < dataset->question_count; i++) {
        const Question *question = &dataset->questions[i];
        if (question->label == LABEL_NONE)
            continue;
        AnswerScore answered;
        ok = score_answer(&scorer, question, answers[i], &answered, error);
        double silent = question->gold_count == 0 && answers[i].bytes;
        steps[silent_sums.total] =
            (Step){null_odds[i], {answered.exact - silent, answered.f1 - silent}};
        accumulate(&silent_sums, (AnswerScore){silent, silent});
    }
    if (ok)
        sweep(steps, silent_sums, metrics);
    scorer_free(&scorer);
    free(steps);
    return ok;
}

static bool add_number(cJSON *root, const char *prefix, const char *suffix, double value) {
    char key[32];
    snprintf(key, sizeof key, "%s%s", prefix, suffix);
    return cJSON_AddNumberToObject(root, key, value) != NULL;
}

static bool add_score(cJSON *root, const char *prefix, Score score) {
    return score.total == 0 || (add_number(root, prefix, "exact", score.exact) &&
                                add_number(root, prefix, "f1", score.f1) &&
                                add_number(root, prefix, "total", (double)score.total));
}

static bool add_best(cJSON *root, const char *name, BestThreshold best) {
    return add_number(root, name, "", best.score) &&
           add_number(root, name, "_thresh", best.threshold);
}

bool metrics_take(const Predictions *predictions, Metrics *metrics, Error *error) {
    const Dataset *dataset = predictions->dataset;
    if (dataset->kind == DATASET_QUESTIONS)
        return metrics_score(dataset, predictions->texts, metrics, error);
    if (dataset->kind == DATASET_CLASSES)
        return classes_score(predictions, metrics, error);
    *metrics = (Metrics){{exp(predictions->loss), predictions->loss, dataset->question_count},
                         .kind = DATASET_TEXTS};
    return true;
}

const ScoreNames SCORE_NAMES[DATASET_KINDS] = {
    [DATASET_QUESTIONS] = {{"exact_match", "f1"}, {"exact match", "F1"}, .decimals = 2},
    [DATASET_CLASSES] = {{"accuracy", "macro_f1"}, {"accuracy", "macro F1"}, .decimals = 2},
    [DATASET_TEXTS] = {{"perplexity", "eval_loss"},
                       {"perplexity", "loss"},
                       .decimals = 4,
                       .lower_is_better = true}};

cJSON *metrics_to_json(const Metrics *metrics) {
    cJSON *root = cJSON_CreateObject();
    bool ok = false;
    const char *const *keys = SCORE_NAMES[metrics->kind].keys;
    if (metrics->no_answer.total == 0)
        ok = add_number(root, "", keys[0], metrics->all.exact) &&
             add_number(root, "", keys[1], metrics->all.f1);
    else
        ok = add_score(root, "", metrics->all) && add_score(root, "HasAns_", metrics->has_answer) &&
             add_score(root, "NoAns_", metrics->no_answer);
    if (ok && metrics->has_character_f1)
        ok = add_number(root, "character_", "f1", metrics->character_f1);
    if (ok && metrics->has_thresholds)
        ok = add_best(root, "best_exact", metrics->best_exact) &&
             add_best(root, "best_f1", metrics->best_f1);
    if (ok && metrics->has_recall)
        ok = add_number(root, "", "recall", metrics->recall);
    if (ok && metrics->has_calibration_error)
        ok = add_number(root, "", "calibration_error", metrics->calibration_error);
    if (!ok)
        cJSON_Delete(root);
    return ok ? root : NULL;
}
