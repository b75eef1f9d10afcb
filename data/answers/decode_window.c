/* The first stage of decoding: one window's best spans. */
#include <math.h>

#include "base/numbers.h"
#include "data/answers/decode.h"

/* Google's measure of how well a window shows a token, times 100: the context on its poorer side,
 * plus a hundredth of the window. Negative if the window lacks the token. */
static int64_t view_of(Window window, int32_t token) {
    int64_t margin =
        MIN_OF(token - window.first_token, window.first_token + window.token_count - 1 - token);
    return margin < 0 ? -1 : 100 * margin + window.token_count;
}

/* Of the windows that hold a span, it belongs to the one that shows its first token best, or the
 * earliest such. Returns the least last token of this window's own spans that start at `first`. */
static int32_t least_own_last(const WindowSet *set, size_t window, int32_t first) {
    const EncodedQuestion *question = &set->questions[set->windows[window].question];
    int64_t own = view_of(set->windows[window], first);
    size_t end = question->first_window + (size_t)question->window_count;
    for (size_t later = window + 1; later < end; later++) {
        int64_t view = view_of(set->windows[later], first);
        if (view > own)
            return INT32_MAX;
        if (view < 0)
            break;
    }
    for (size_t earlier = window; earlier-- > question->first_window;) {
        Window other = set->windows[earlier];
        int64_t view = view_of(other, first);
        if (view >= own)
            return other.first_token + other.token_count;
        if (view < 0)
            break;
    }
    return first;
}

/* The best spans so far, in order. */
typedef struct {
    Candidate *spans;
    int count;
    int limit;
    double score_to_beat;
    Text context;
    const Token *tokens; /* of the context */
} Shortlist;

/* BPE and Unigram have tokens for white space, which alone is no answer. */
static bool is_blank(const Shortlist *list, Candidate span) {
    return text_trim(text_slice(list->context, list->tokens[span.first_token].start,
                                list->tokens[span.last_token].end))
               .size == 0;
}

static void shortlist_add(Shortlist *list, Candidate span) {
    list->count = MIN_OF(list->count + 1, list->limit);
    int place = list->count - 1;
    for (; place > 0 && candidate_score(list->spans[place - 1]) < candidate_score(span); place--)
        list->spans[place] = list->spans[place - 1];
    list->spans[place] = span;
    if (list->count == list->limit)
        list->score_to_beat = candidate_score(list->spans[list->count - 1]);
}

/* The search of one window. */
typedef struct {
    const WindowSet *set;
    size_t window;
    const float *logits; /* from its first context token on */
    float best_end;
    int max_length;
} SpanSearch;

/* Where a span from `first` must end, short of the `count` that are taken. */
static int32_t end_of_room(int32_t first, int32_t end, const Candidate *taken, int count) {
    for (const Candidate *span = taken; span < taken + count; span++)
        if (span->last_token >= first)
            end = MIN_OF(end, span->first_token);
    return end;
}

/* Goes through a window's starts in order. Their ends lie in a range that mostly slides forward, so
 * a queue of the ends that no later one beats gives the best in constant time on average. */
typedef struct {
    const SpanSearch *search;
    const Candidate *taken;
    int taken_count;
    int32_t solid;     /* spans from the latest start are blank if they end before this */
    int32_t low, high; /* the ends that the queue stands for, from `low` to before `high` */
    int head, tail;
    uint16_t *queue; /* [the window's tokens]: counted from its first, by falling logit */
} Sweep;

static Candidate span_at(const SpanSearch *search, int32_t first, int32_t last) {
    int32_t base = search->set->windows[search->window].first_token;
    return (Candidate){first, last, search->logits[2 * (first - base)],
                       search->logits[2 * (last - base) + 1]};
}

/* Gives the best span from `first`, and leaves the range of all its ends in the sweep. Fails if it
 * has none. */
static bool sweep_to(Sweep *sweep, const Shortlist *list, int32_t first, Candidate *best) {
    const SpanSearch *search = sweep->search;
    Window run = search->set->windows[search->window];
    int32_t room = MIN_OF(run.first_token + run.token_count - first, search->max_length);
    int32_t high = end_of_room(first, first + room, sweep->taken, sweep->taken_count);
    sweep->solid = MAX_OF(sweep->solid, first);
    while (sweep->solid < high && is_blank(list, span_at(search, first, sweep->solid)))
        sweep->solid++;
    int32_t own = least_own_last(search->set, search->window, first);
    int32_t low = MAX_OF(own, sweep->solid);
    if (low >= high)
        return false;
    if (low < sweep->low || low >= sweep->high) {
        sweep->head = sweep->tail = 0;
        sweep->high = low;
    }
    sweep->low = low;
    const float *ends = search->logits + 1;
    for (; sweep->high < high; sweep->high++) {
        int32_t next = sweep->high - run.first_token;
        while (sweep->tail > sweep->head &&
               ends[2 * sweep->queue[sweep->tail - 1]] < ends[2 * next])
            sweep->tail--;
        sweep->queue[sweep->tail++] = (uint16_t)next;
    }
    while (sweep->head + 1 < sweep->tail && run.first_token + sweep->queue[sweep->head] < low)
        sweep->head++;
    *best = span_at(search, first, run.first_token + sweep->queue[sweep->head]);
    return true;
}

/* Lists each start's best span. */
static void list_best_starts(Sweep sweep, Shortlist *list) {
    const SpanSearch *search = sweep.search;
    Window run = search->set->windows[search->window];
    Candidate best;
    for (int32_t i = 0; i < run.token_count; i++)
        if ((double)search->logits[2 * i] + search->best_end > list->score_to_beat &&
            sweep_to(&sweep, list, run.first_token + i, &best) &&
            candidate_score(best) > list->score_to_beat)
            shortlist_add(list, best);
}

/* Lists all spans of the starts whose best comes no later in the order than `worst`. */
static void list_spans(Sweep sweep, Shortlist *list, Candidate worst) {
    const SpanSearch *search = sweep.search;
    Window run = search->set->windows[search->window];
    double least = candidate_score(worst);
    Candidate best;
    for (int32_t i = 0; i < run.token_count; i++) {
        int32_t first = run.first_token + i;
        if ((double)search->logits[2 * i] + search->best_end < least ||
            !sweep_to(&sweep, list, first, &best) || !(candidate_score(best) >= least) ||
            (candidate_score(best) == least && first > worst.first_token))
            continue;
        for (int32_t last = sweep.low; last < sweep.high; last++)
            if (candidate_score(span_at(search, first, last)) > list->score_to_beat)
                shortlist_add(list, span_at(search, first, last));
    }
}

/* Fills `spans` with up to `limit` of the best that overlap none of those `taken`. They all begin
 * at one of the `limit` best starts, so the time is linear in the window, however long spans may
 * be. */
static void find_best(const SpanSearch *search, Candidate *spans, int limit, const Candidate *taken,
                      int taken_count) {
    const WindowSet *set = search->set;
    Window run = set->windows[search->window];
    uint16_t queue[UINT16_MAX + 1];
    REQUIRE(run.token_count <= (int32_t)COUNT_OF(queue));
    Sweep sweep = {search, taken, taken_count, .queue = queue};
    Shortlist starts = {spans,
                        0,
                        limit,
                        -INFINITY,
                        set->dataset->contexts[set->dataset->questions[run.question].context],
                        window_context(set, run).items};
    Shortlist list = starts;
    list_best_starts(sweep, &starts);
    if (limit > 1 && starts.count > 0)
        list_spans(sweep, &list, spans[starts.count - 1]);
}

void decode_window(const WindowSet *set, DecodeOptions options, size_t window, const float *logits,
                   Candidate *candidates) {
    REQUIRE(options.n_best >= 1 && options.max_answer_length >= 1);
    Candidate *null = candidates + decode_first_candidate(options, window);
    *null = (Candidate){WINDOW_NO_TOKEN, WINDOW_NO_TOKEN, logits[0], logits[1]};
    for (size_t i = 1; i < decode_most_answers(options); i++)
        null[i] = (Candidate){WINDOW_NO_TOKEN, WINDOW_NO_TOKEN, 0, 0};

    logits += 2 * window_layout(set, set->windows[window]).context_start;
    SpanSearch search = {set, window, logits, -INFINITY, options.max_answer_length};
    for (size_t i = 0; i < (size_t)set->windows[window].token_count; i++) {
        search.best_end = MAX_OF(search.best_end, logits[2 * i + 1]);
        if (!isfinite(logits[2 * i] + logits[2 * i + 1]))
            null->start_logit = NAN; /* for decode_finish() to find */
    }
    find_best(&search, null + 1, options.n_best, null, 0);
    Candidate *disjoint = null + 1 + options.n_best;
    for (int i = 0;
         i < options.disjoint && (i == 0 || disjoint[i - 1].first_token != WINDOW_NO_TOKEN); i++)
        find_best(&search, disjoint + i, 1, disjoint, i);
}

bool decode_candidates_fit(const WindowSet *set, DecodeOptions options, Candidates candidates) {
    bool fit = true;
    for (size_t i = 0; fit && i < candidates.count; i++) {
        Candidate span = candidates.items[i];
        Window run = set->windows[i / decode_first_candidate(options, 1)];
        fit = span.first_token == WINDOW_NO_TOKEN ||
              (run.first_token <= span.first_token && span.first_token <= span.last_token &&
               span.last_token < run.first_token + run.token_count);
    }
    return fit;
}
