#include "data/windows/windows.h"

#include "base/numbers.h"
#include "base/random.h"

static size_t count_negatives(const WindowSet *set, const EncodedQuestion *question) {
    size_t count = 0;
    for (int32_t i = 0; i < question->window_count; i++)
        count += !window_holds_answer(set->windows[question->first_window + i]);
    return count;
}

size_t epoch_count_windows(const WindowSet *set, int max_negatives) {
    size_t count = set->count;
    for (size_t i = 0; max_negatives > 0 && i < set->question_count; i++) {
        size_t negatives = count_negatives(set, &set->questions[i]);
        count -= negatives - MIN_OF(negatives, (size_t)max_negatives);
    }
    return count;
}

/* Fisher and Yates's shuffle, in the form that fills the array as it goes. */
static void shuffle_in(int32_t *order, size_t count, int32_t window, Random *random) {
    size_t other = random_below(random, count + 1);
    if (other != count)
        order[count] = order[other];
    order[other] = window;
}

void epoch_draw_windows(int32_t *order, const WindowSet *set, int max_negatives, uint64_t seed,
                        uint32_t epoch) {
    Random shuffling = random_stream(seed, RANDOM_ORDER, epoch);
    RandomSubset negatives = {.random = random_stream(seed, RANDOM_SAMPLING, epoch)};
    size_t count = 0;
    for (size_t i = 0; i < set->question_count; i++) {
        const EncodedQuestion *question = &set->questions[i];
        negatives.wanted = (uint64_t)max_negatives;
        negatives.left = count_negatives(set, question);
        size_t end = question->first_window + (size_t)question->window_count;
        for (size_t window = question->first_window; window < end; window++)
            if (max_negatives == 0 || window_holds_answer(set->windows[window]) ||
                random_subset_takes_next(&negatives))
                shuffle_in(order, count++, (int32_t)window, &shuffling);
    }
}

enum { CROPPED_TOKENS = 48 }; /* A crop grows by sentences until it has as many. */

static int32_t sentence_first(const WindowSet *set, const int32_t *ids, int32_t token) {
    while (token > 0 && !set->ends_sentence[ids[token - 1]])
        token--;
    return token;
}

static int32_t sentence_last(const WindowSet *set, const int32_t *ids, int32_t count,
                             int32_t token) {
    while (token < count - 1 && !set->ends_sentence[ids[token]])
        token++;
    return token;
}

Window epoch_crop_window(const WindowSet *set, int32_t index, Variation variation) {
    Window window = set->windows[index];
    int32_t count = window.token_count;
    if (variation.crop_share == 0 || count <= CROPPED_TOKENS)
        return window;
    Random random = random_stream(variation.seed, RANDOM_CROPPING, variation.epoch);
    random.draws = 2 * (uint64_t)index;
    uint64_t choice = random_bits(&random);
    if ((double)(choice >> 32) >= variation.crop_share * 0x1p32)
        return window;

    /* A window without the answer is cropped too, or its length would give it away. */
    TokenSpan kept = {window.label.first - window.first_token,
                      window.label.last - window.first_token};
    if (!window_holds_answer(window))
        kept.first = kept.last = (int32_t)((uint32_t)choice % (uint32_t)count);
    const int32_t *ids = window_context(set, window).ids + window.first_token;
    kept = (TokenSpan){sentence_first(set, ids, kept.first),
                       sentence_last(set, ids, count, kept.last)};
    for (uint64_t sides = random_bits(&random); kept.last - kept.first + 1 < CROPPED_TOKENS;
         sides >>= 1)
        if (kept.last == count - 1 || (kept.first > 0 && sides & 1))
            kept.first = sentence_first(set, ids, kept.first - 1);
        else
            kept.last = sentence_last(set, ids, count, kept.last + 1);
    window.first_token += kept.first;
    window.token_count = kept.last - kept.first + 1;
    return window;
}

void epoch_mask_window(const WindowSet *set, int32_t index, Variation variation, int percent,
                       int32_t *ids, int32_t *targets) {
    int first = set->pair.opening.count;
    int end = first + set->windows[index].token_count;
    int32_t separator = set->pair.closing.ids[0];
    RandomSubset chosen = {.random =
                               random_stream(variation.seed, RANDOM_MASKING, variation.epoch)};
    chosen.random.draws = (uint64_t)index << 32;
    for (int place = first; place < end; place++)
        chosen.left += ids[place] != separator;
    chosen.wanted = DIVIDE_UP(chosen.left * (uint64_t)percent, 100);
    for (int place = first; place < end; place++) {
        if (ids[place] == separator || !random_subset_takes_next(&chosen))
            continue;
        targets[place] = ids[place];
        uint64_t tenth = random_below(&chosen.random, 10);
        if (tenth < 8)
            ids[place] = set->masking.mask;
        else if (tenth == 8)
            ids[place] = (int32_t)random_below(&chosen.random, (uint64_t)set->masking.words);
    }
}
