/* From logits to answers, in two stages. decode_window() reduces one window's logits to its best
 * spans as they arrive, in any order; decode_finish() then merges each question's windows. */
#ifndef DATA_ANSWERS_DECODE_H
#define DATA_ANSWERS_DECODE_H

#include "data/search/search.h"
#include "data/windows/windows.h"

typedef struct {
    int n_best;            /* at least 1 */
    int max_answer_length; /* in tokens, at least 1 */
    bool allow_no_answer;  /* else the best span is always the answer */
    double null_threshold; /* the answer is "" when the null odds exceed it */
    bool whole_words;      /* an answer that begins or ends inside a word is widened to all of it */
    /* The best spans are mostly one answer with a word more or less. So this many that do not
     * overlap are found too, even if they are not among the `n_best`. */
    int disjoint;
} DecodeOptions;

/* Of one question, "no answer" included. */
static inline size_t decode_most_answers(DecodeOptions options) {
    return 1 + (size_t)options.n_best + (size_t)options.disjoint;
}

/* Plain data, so an array of them may lie in memory that processes share. */
typedef struct {
    int32_t first_token; /* in the context, or WINDOW_NO_TOKEN */
    int32_t last_token;
    float start_logit;
    float end_logit;
} Candidate;

static inline double candidate_score(Candidate candidate) {
    return (double)candidate.start_logit + candidate.end_logit;
}

/* Where a window's part of a `candidates` array starts: the logits at [CLS], then its best spans,
 * best first, then its disjoint ones. Given the count of windows, this is the array's length. */
static inline size_t decode_first_candidate(DecodeOptions options, size_t window) {
    return window * decode_most_answers(options);
}

typedef struct {
    Candidate *items;
    size_t count;
} Candidates;

/* Whether stored ones, of the right count, could be those of these windows. */
bool decode_candidates_fit(const WindowSet *set, DecodeOptions options, Candidates candidates);

/* `logits` is [window length][2], start then end. Writes all of this window's part of `candidates`
 * and nothing else. */
void decode_window(const WindowSet *set, DecodeOptions options, size_t window, const float *logits,
                   Candidate *candidates);

enum { ANSWER_NO_CONTEXT = -1 }; /* marks "no answer" */

typedef struct {
    Text text;    /* a slice of the context; empty for "no answer" */
    size_t start; /* in code points of the context; both 0 for "no answer" */
    size_t end;
    float start_logit;
    float end_logit;
    double probability; /* among the question's `n_best` and "no answer" */
    int context;   /* 0, or which of those that decode_merge() was given, or ANSWER_NO_CONTEXT */
    bool overlaps; /* a better answer that itself overlaps none */
    bool has_confidence;
    double confidence; /* see Calibration */

    /* From a search: where `text` lies. `start` and `end` then count in its document. */
    const Passage *passage;
    double shift; /* puts the logits of different passages on one scale */
} Answer;

static inline double answer_score(const Answer *answer) {
    return (double)answer->start_logit + answer->end_logit + answer->shift;
}

typedef struct {
    const Answer *answers; /* best first, with distinct texts */
    int count;             /* from 1 to decode_most_answers() */
    const Answer *chosen;  /* one of them */
    double null_odds;      /* the lowest of any window: its null score minus its best span's */
} Ranking;

/* NULL for a blank context, or a search that found nothing. */
static inline const Answer *ranking_best_span(Ranking ranking) {
    for (const Answer *answer = ranking.answers; answer < ranking.answers + ranking.count; answer++)
        if (answer->context != ANSWER_NO_CONTEXT)
            return answer;
    return NULL;
}

/* Each array has one item for each question. Plain text has no arrays, but only a `loss`. The data
 * set must outlive the predictions. */
typedef struct {
    const Dataset *dataset;
    Ranking *rankings;
    Text *texts;       /* of the chosen answers */
    Text *spans;       /* of the best answers other than "no answer" */
    double *null_odds; /* the rankings'; NULL unless allow_no_answer */
    Answer *storage;

    bool searched;   /* the answers are from a search, and not from the data set's contexts */
    size_t recalled; /* questions for which it found a passage with a gold answer's text */
    double search_seconds;
    Pool passages;

    Classes classes; /* of a classifier */
    double loss;
} Predictions;

/* With room for every question's ranking. Whether or not it succeeds, release them with
 * predictions_free(). */
bool predictions_create(Predictions *predictions, const Dataset *dataset, DecodeOptions options,
                        Error *error);

/* The ranking's answers lie in `storage`. */
void predictions_set(Predictions *predictions, size_t question, Ranking ranking);

/* Call it once every window has been decoded. Fails if any logit was not finite. On failure it
 * leaves `*predictions` zeroed, which predictions_free() accepts. */
bool decode_finish(const WindowSet *set, DecodeOptions options, const Candidate *candidates,
                   Predictions *predictions, Error *error);
void predictions_free(Predictions *predictions);

/* Ranks one question's answers in `count` contexts together, by the rules for a context's windows.
 * `answers` has room for decode_most_answers().
 */
Ranking decode_merge(const Ranking *rankings, size_t count, DecodeOptions options, Answer *answers);

/* The same for the passages that a search found, each of which has a ranking. The search's scores
 * count too. The null odds are those of the best span's passage. */
Ranking decode_merge_found(const Ranking *rankings, Passages found, DecodeOptions options,
                           Answer *answers);

/* The same stages for a classifier, whose window has one logit for each label. An answer's text is
 * a label's name, its `start` that label's number, and its `start_logit` that label's logit. Its
 * probability is among all labels. */

bool classes_candidates_fit(const WindowSet *set, DecodeOptions options, Candidates candidates);
void classes_decode_window(const WindowSet *set, DecodeOptions options, size_t window,
                           const float *logits, Candidate *candidates);
bool classes_decode_finish(const WindowSet *set, DecodeOptions options, const Candidate *candidates,
                           Predictions *predictions, Error *error);

/* And for a masked language model, which gives a window's loss in place of logits. */

void losses_decode_window(const WindowSet *set, DecodeOptions options, size_t window,
                          const float *loss, Candidate *candidates);
bool losses_decode_finish(const WindowSet *set, DecodeOptions options, const Candidate *candidates,
                          Predictions *predictions, Error *error);

#endif
