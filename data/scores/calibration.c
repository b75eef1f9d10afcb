/* Two logistic regressions over the same features of a question's ranking:
 *
 *     A   the chance that the question has an answer
 *     R   the chance that its best span is an exact match, if it has
 *
 * The span's confidence is A R, and that of "no answer" is 1 - A. Neither depends on which of the
 * two is chosen, so a fit holds for any null threshold. Saved fits depend on the features.
 *
 * If all questions have an answer, they say nothing of A. It is then 1 for the span, and "no
 * answer" gets no confidence. */
#include "data/scores/scores.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/numbers.h"

enum { NEWTON_STEPS = 30, ERROR_BINS = 10 };

/* Pulls the weights towards 0, which keeps them finite where a feature decides every outcome. */
#define RIDGE 0.5

typedef struct {
    double values[CALIBRATION_FEATURES];
} Features;

static double log_ratio(double part, double rest) {
    return log((part + 1e-4) / (rest + 1e-4));
}

static bool contains(Text text, Text part) {
    return memmem(text.bytes, text.size, part.bytes, part.size);
}

/* A rival that is the best span with a word more or less doubts only its edges. */
static Features features_of(Ranking ranking, const Answer *best) {
    double variants = 0;
    double others = 0;
    int spans = 1;
    for (const Answer *rival = best + 1;
         rival < ranking.answers + ranking.count && spans < CALIBRATION_SPANS; rival++) {
        if (rival->context == ANSWER_NO_CONTEXT)
            continue;
        spans++;
        bool is_variant = contains(rival->text, best->text) || contains(best->text, rival->text);
        *(is_variant ? &variants : &others) += exp(answer_score(rival) - answer_score(best));
    }
    return (Features){{1, log_ratio(1, variants + others), log_ratio(1 + variants, others),
                       ranking.null_odds / 8, log((double)(best->end - best->start) / 16)}};
}

static double chance(const double *weights, const Features *features) {
    double sum = 0;
    for (int i = 0; i < CALIBRATION_FEATURES; i++)
        sum += weights[i] * features->values[i];
    return 1 / (1 + exp(-sum));
}

typedef struct {
    Features features;
    bool outcome;
} Example;

/* Each row is followed by its right side, where the solution is left. The matrix is positive
 * definite, so it needs no pivoting. */
static void solve(double rows[CALIBRATION_FEATURES][CALIBRATION_FEATURES + 1]) {
    for (int pivot = 0; pivot < CALIBRATION_FEATURES; pivot++) {
        for (int column = CALIBRATION_FEATURES; column >= pivot; column--)
            rows[pivot][column] /= rows[pivot][pivot];
        for (int row = 0; row < CALIBRATION_FEATURES; row++)
            for (int column = CALIBRATION_FEATURES; row != pivot && column >= pivot; column--)
                rows[row][column] -= rows[row][pivot] * rows[pivot][column];
    }
}

/* By Newton's method, from weights of 0. Outcomes count as by Laplace's rule of succession, so that
 * a small dev set without a mistake gives no certainty. */
static void regress(double *weights, const Example *examples, size_t count) {
    for (int step = 0; step < NEWTON_STEPS; step++) {
        double rows[CALIBRATION_FEATURES][CALIBRATION_FEATURES + 1] = {{0}};
        for (int i = 0; i < CALIBRATION_FEATURES; i++) {
            rows[i][i] = RIDGE;
            rows[i][CALIBRATION_FEATURES] = -RIDGE * weights[i];
        }
        for (const Example *example = examples; example < examples + count; example++) {
            const double *values = example->features.values;
            double target = ((double)count * example->outcome + 1) / ((double)count + 2);
            double predicted = chance(weights, &example->features);
            for (int i = 0; i < CALIBRATION_FEATURES; i++) {
                for (int j = 0; j < CALIBRATION_FEATURES; j++)
                    rows[i][j] += predicted * (1 - predicted) * values[i] * values[j];
                rows[i][CALIBRATION_FEATURES] += (target - predicted) * values[i];
            }
        }
        solve(rows);
        for (int i = 0; i < CALIBRATION_FEATURES; i++)
            weights[i] += rows[i][CALIBRATION_FEATURES];
    }
}

bool calibration_fit(Calibration *calibration, const Predictions *predictions, Error *error) {
    const Dataset *dataset = predictions->dataset;
    *calibration = (Calibration){0};
    Example *all = memory_allocate(2 * dataset->question_count, sizeof *all, error);
    if (!all)
        return false;
    Example *answerable = all + dataset->question_count;
    size_t count = 0;
    size_t answerable_count = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < dataset->question_count; i++) {
        const Answer *best = ranking_best_span(predictions->rankings[i]);
        if (!best || dataset->questions[i].label == LABEL_NONE)
            continue;
        AnswerScore score;
        ok = metrics_score_answer(dataset, i, best->text, &score, error);
        Example example = {features_of(predictions->rankings[i], best),
                           dataset->questions[i].gold_count > 0};
        all[count++] = example;
        if (example.outcome)
            answerable[answerable_count++] = (Example){example.features, score.exact > 0};
    }
    if (ok && answerable_count >= CALIBRATION_LEAST_QUESTIONS) {
        calibration->questions = count;
        calibration->all_answerable = answerable_count == count;
        if (!calibration->all_answerable)
            regress(calibration->has_answer, all, count);
        regress(calibration->is_right, answerable, answerable_count);
    }
    free(all);
    return ok;
}

Ranking calibration_apply(const Calibration *calibration, double least, Ranking ranking,
                          Answer *answers) {
    const Answer *best = ranking_best_span(ranking);
    if (calibration->questions == 0 || !best)
        return ranking;
    Features features = features_of(ranking, best);
    double has_answer =
        calibration->all_answerable ? 1 : chance(calibration->has_answer, &features);
    Answer *span = answers + (best - ranking.answers);
    span->confidence = has_answer * chance(calibration->is_right, &features);
    span->has_confidence = true;
    Answer *none = answers;
    while (none < answers + ranking.count && none->context != ANSWER_NO_CONTEXT)
        none++;
    if (none == answers + ranking.count && span->confidence >= least)
        return ranking;
    if (none == answers + ranking.count)
        answers[ranking.count++] = (Answer){text_of(""), .context = ANSWER_NO_CONTEXT};
    none->confidence = 1 - has_answer;
    none->has_confidence = !calibration->all_answerable;
    ranking.chosen = span->confidence < least ? none : ranking.chosen;
    return ranking;
}

void calibration_apply_to_all(const Calibration *calibration, double least,
                              Predictions *predictions) {
    for (size_t i = 0; i < predictions->dataset->question_count; i++) {
        Ranking *ranking = &predictions->rankings[i];
        Answer *answers = predictions->storage + (ranking->answers - predictions->storage);
        *ranking = calibration_apply(calibration, least, *ranking, answers);
        predictions->texts[i] = ranking->chosen->text;
    }
}

bool metrics_add_calibration_error(const Predictions *predictions, Metrics *metrics, Error *error) {
    Grades grades;
    bool ok = grades_take(&grades, predictions->dataset, predictions->texts, error);
    double excess[ERROR_BINS] = {0}; /* of confidence over right answers */
    size_t count = 0;
    for (size_t i = 0; ok && i < grades.count; i++) {
        const Answer *answer = predictions->rankings[grades.items[i].question].chosen;
        if (!answer->has_confidence)
            continue;
        count++;
        excess[MIN_OF((int)(answer->confidence * ERROR_BINS), ERROR_BINS - 1)] +=
            answer->confidence - grades.items[i].scores[MEASURE_EXACT];
    }
    free(grades.items);
    metrics->has_calibration_error = count > 0;
    for (int bin = 0; count > 0 && bin < ERROR_BINS; bin++)
        metrics->calibration_error += 100 * fabs(excess[bin]) / (double)count;
    return ok;
}
