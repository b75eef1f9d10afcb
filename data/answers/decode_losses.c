/* A window's first candidate holds its loss, as `start_logit`. */
#include "data/answers/decode.h"

#include <math.h>

void losses_decode_window(const WindowSet *set, DecodeOptions options, size_t window,
                          const float *loss, Candidate *candidates) {
    (void)set;
    Candidate *own = candidates + decode_first_candidate(options, window);
    memset(own, 0, decode_most_answers(options) * sizeof *own);
    own->start_logit = *loss;
}

/* The last window counts by its length. */
bool losses_decode_finish(const WindowSet *set, DecodeOptions options, const Candidate *candidates,
                          Predictions *predictions, Error *error) {
    double sum = 0;
    double tokens = 0;
    for (size_t i = 0; i < set->count; i++) {
        double count = set->windows[i].token_count;
        sum += count * candidates[decode_first_candidate(options, i)].start_logit;
        tokens += count;
    }
    bool finite = isfinite(exp(sum / tokens));
    *predictions = (Predictions){finite ? set->dataset : NULL, .loss = sum / tokens};
    return finite || FAIL_SYSTEM(error,
                                 "%s: the model's perplexity is not finite. Try --bf16 or --fp32; "
                                 "if training diverged, lower the learning rate.",
                                 set->dataset->name);
}
