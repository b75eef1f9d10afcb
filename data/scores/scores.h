/* How good a set of answers is, and how sure one can be of that. */
#ifndef DATA_SCORES_SCORES_H
#define DATA_SCORES_SCORES_H

#include <cjson/cJSON.h>

#include "data/answers/decode.h"
#include "data/dataset.h"

/* Exact match and F1 by the official SQuAD rules: those of 2.0 if the data set has an impossible
 * question, else those of 1.1. */

typedef struct {
    double exact; /* percent */
    double f1;
    size_t total; /* questions */
} Score;

/* The best that any null threshold would score, and that threshold. */
typedef struct {
    double score;
    double threshold;
} BestThreshold;

typedef struct {
    Score all; /* questions with LABEL_NONE are left out of everything */
    Score has_answer;
    Score no_answer;
    size_t missing_count; /* questions without a prediction, which score 0 */
    /* The official F1 splits at spaces, so it says little where a tenth of the gold answers are in
     * a script without them, or in Korean, which joins particles to its words. Only then is there
     * this one, which splits those into characters. */
    double character_f1;
    BestThreshold best_exact, best_f1; /* from metrics_find_thresholds() */
    double recall; /* percent of the questions with an answer: see Predictions.recalled */
    double calibration_error; /* in points */
    bool has_character_f1, has_thresholds, has_recall, has_calibration_error;
    DatasetKind kind; /* Unless it is of questions there is only `all`: see ScoreNames. */
} Metrics;

/* What a Score's two numbers are, in a kind of data set. A model is chosen by the second. */
typedef struct {
    const char *keys[2], *words[2];
    int decimals; /* that are worth showing */
    bool lower_is_better;
} ScoreNames;

extern const ScoreNames SCORE_NAMES[DATASET_KINDS];

/* The scores of any kind of data set, which has labels. */
bool metrics_take(const Predictions *predictions, Metrics *metrics, Error *error);

/* `answers` has one text for each question, whose `bytes` is NULL if it is missing. Fails unless
 * dataset_has_labels(). */
bool metrics_score(const Dataset *dataset, const Text *answers, Metrics *metrics, Error *error);

/* One answer's score, each from 0 to 1. */
typedef struct {
    double exact;
    double f1;
} AnswerScore;

/* What metrics_score() gives `answer` for the question at that index, which has a label. */
bool metrics_score_answer(const Dataset *dataset, size_t question, Text answer, AnswerScore *score,
                          Error *error);

/* Adds the best thresholds to `metrics`. `answers` are what each question gets when its null odds
 * do not exceed the threshold: Predictions.spans, or a file's texts. */
bool metrics_find_thresholds(const Dataset *dataset, const Text *answers, const double *null_odds,
                             Metrics *metrics, Error *error);

/* The official scorer's keys and those of ours that it has, or NULL if memory ran out. */
cJSON *metrics_to_json(const Metrics *metrics);

/* A classifier's scores. */

/* Counts of the texts that have a label. */
typedef struct {
    size_t gold, predicted, right;
} ClassCounts;

/* Returns one for each class, for the caller to free. `golds`, unless NULL, gets the number of each
 * text's label, or -1. */
ClassCounts *classes_count(const Predictions *predictions, int *golds, Error *error);

/* In percent. The label is somewhere gold or predicted. */
static inline double class_f1(ClassCounts counts) {
    return 200 * (double)counts.right / (double)(counts.gold + counts.predicted);
}

/* As in scikit-learn, macro F1 is the mean over the labels that are gold or predicted somewhere.
 * The data set has labels. */
bool classes_score(const Predictions *predictions, Metrics *metrics, Error *error);

/* Each question's own scores, in an order that lets them be summed by document. */

typedef enum { MEASURE_EXACT, MEASURE_F1, MEASURE_COUNT } Measure;

typedef struct {
    size_t question;              /* index in Dataset.questions */
    size_t document;              /* a context's text, wherever it is repeated */
    double scores[MEASURE_COUNT]; /* from 0 to 1 */
} Grade;

/* The grades of one document lie together, in an order that depends on the data set alone. */
typedef struct {
    Grade *items; /* one for each question that has a label; the caller frees it */
    size_t count;
} Grades;

/* `answers` has one text for each question, as for metrics_score(). */
bool grades_take(Grades *grades, const Dataset *dataset, const Text *answers, Error *error);

/* Leaves each question's gain over `baseline`, from -1 to 1. Both are of one data set. */
void grades_subtract(Grades *grades, const Grades *baseline);

/* From 0 to 1, or for gains from -1 to 1. There must be a grade. */
double grades_mean(const Grades *grades, Measure measure);

static inline bool grades_end_document(const Grades *grades, size_t index) {
    return index + 1 == grades->count ||
           grades->items[index].document != grades->items[index + 1].document;
}

size_t grades_count_documents(const Grades *grades);

/* How far a mean score could be from that on more documents of the same kind: 95% intervals, for
 * documents that were drawn at random. */

/* Fewer say too little about the spread between documents. */
enum { INTERVAL_LEAST_DOCUMENTS = 5 };

typedef struct {
    bool known;       /* there are enough documents */
    double low, high; /* percent */
} Interval;

Interval interval_of_score(const Grades *grades, Measure measure);

/* For the gains that grades_subtract() leaves. */
Interval interval_of_gain(const Grades *gains, Measure measure);

/* [low, high], or null if it is not known. NULL if memory ran out. */
cJSON *interval_to_json(Interval interval);

/* The null threshold to save with a model. The one that scores best on a dev set has fitted its
 * chance as well, and on a small one may lie anywhere. */

/* Moves `*threshold`, which gave the predictions, as far as their labels support. That takes
 * questions both with and without an answer. */
bool threshold_fit(double *threshold, const Predictions *predictions, Error *error);

/* An answer's confidence: the chance that it is an exact match, for questions like those that it
 * was fitted on. Only a question's best span and its "no answer" get one. */

enum {
    CALIBRATION_FEATURES = 5,
    CALIBRATION_SPANS = 10, /* that it weighs, so `n_best` must be no less */
    CALIBRATION_LEAST_QUESTIONS = 50,
};

typedef struct {
    size_t questions; /* that it was fitted on; 0 if there is no fit */
    double has_answer[CALIBRATION_FEATURES], is_right[CALIBRATION_FEATURES];
    bool all_answerable; /* so `has_answer` was not fitted */
} Calibration;

/* Leaves no fit if too few of the questions have a gold answer. */
bool calibration_fit(Calibration *calibration, const Predictions *predictions, Error *error);

/* Gives the confidences, if there is a fit, and chooses "no answer" over a span that has less than
 * `least`. `answers` are the ranking's own, with room for decode_most_answers(). */
Ranking calibration_apply(const Calibration *calibration, double least, Ranking ranking,
                          Answer *answers);
void calibration_apply_to_all(const Calibration *calibration, double least,
                              Predictions *predictions);

/* If they have confidences, adds their expected calibration error in ten bins to `metrics`. */
bool metrics_add_calibration_error(const Predictions *predictions, Metrics *metrics, Error *error);

#endif
