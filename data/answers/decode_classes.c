/* A window's first candidate holds the logarithm of the softmax's denominator. The rest are its
 * likeliest labels, best first, each with its number as `first_token`. */
#include "data/answers/decode.h"

#include <math.h>

#include "base/numbers.h"

static int labels_kept(const WindowSet *set, DecodeOptions options) {
    return MIN_OF(set->classes.count, options.n_best + options.disjoint);
}

bool classes_candidates_fit(const WindowSet *set, DecodeOptions options, Candidates candidates) {
    (void)options;
    bool fit = true;
    for (size_t i = 0; fit && i < candidates.count; i++)
        fit = candidates.items[i].first_token >= 0 &&
              candidates.items[i].first_token < set->classes.count;
    return fit;
}

void classes_decode_window(const WindowSet *set, DecodeOptions options, size_t window,
                           const float *logits, Candidate *candidates) {
    Candidate *own = candidates + decode_first_candidate(options, window);
    memset(own, 0, decode_most_answers(options) * sizeof *own);
    Candidate *best = own + 1;
    int wanted = labels_kept(set, options);
    for (int label = 0; label < set->classes.count; label++) {
        int place = MIN_OF(label, wanted);
        for (; place > 0 && best[place - 1].start_logit < logits[label]; place--)
            if (place < wanted)
                best[place] = best[place - 1];
        if (place < wanted)
            best[place] = (Candidate){.first_token = label, .start_logit = logits[label]};
    }
    double sum = 0;
    for (int label = 0; label < set->classes.count; label++)
        sum += exp((double)logits[label] - best->start_logit);
    own->start_logit = best->start_logit; /* in two parts, which keeps its digits */
    own->end_logit = (float)log(sum);
}

bool classes_decode_finish(const WindowSet *set, DecodeOptions options, const Candidate *candidates,
                           Predictions *predictions, Error *error) {
    const Dataset *dataset = set->dataset;
    options.allow_no_answer = false;
    bool ok = predictions_create(predictions, dataset, options, error);
    predictions->classes = set->classes;
    int count = labels_kept(set, options);
    for (size_t i = 0; ok && i < dataset->question_count; i++) {
        const Candidate *own = candidates + decode_first_candidate(options, i);
        Answer *answers = predictions->storage + i * decode_most_answers(options);
        for (int rank = 0; rank < count; rank++) {
            Candidate label = own[1 + rank];
            answers[rank] =
                (Answer){text_of(set->classes.names[label.first_token]),
                         .start = (size_t)label.first_token, .start_logit = label.start_logit,
                         .probability = exp(label.start_logit - candidate_score(*own))};
        }
        predictions_set(predictions, i, (Ranking){answers, count, .chosen = answers});
        ok = isfinite(candidate_score(*own)) ||
             FAIL_SYSTEM(error,
                         "%s: the model's output for text %s is not finite. Try --bf16 or --fp32; "
                         "if training diverged, lower the learning rate.",
                         dataset->name, dataset->questions[i].id);
    }
    if (!ok)
        predictions_free(predictions);
    return ok;
}
