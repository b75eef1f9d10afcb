#include "data/windows/windows.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "data/labels/labels.h"

static bool lies_in(Window window, TokenSpan span) {
    return span.first >= window.first_token && span.last < window.first_token + window.token_count;
}

/* Every gold answer is right, so a window that holds any of them is never taught "no answer". */
static TokenSpan label_of(const WindowSet *set, Window window) {
    const Question *question = &set->dataset->questions[window.question];
    TokenSpan answer = set->questions[window.question].answer;
    if (answer.first == WINDOW_NO_TOKEN || lies_in(window, answer))
        return answer;
    for (size_t i = 0, gold = question->first_gold; i < question->gold_count; i++, gold++)
        if (lies_in(window, set->golds[gold]))
            return set->golds[gold];
    return (TokenSpan){WINDOW_NO_TOKEN, WINDOW_NO_TOKEN};
}

/* How one question's windows lie over its context. */
typedef struct {
    int32_t question;
    int32_t context_length;
    int32_t room; /* for the context in one window */
    int32_t step;
    int32_t count;
} Tiling;

static Tiling tiling_of(const WindowSet *set, int32_t question, WindowOptions options) {
    const Question *source = &set->dataset->questions[question];
    const EncodedQuestion *encoded = &set->questions[question];
    Tiling tiling = {question, set->contexts[source->context].count,
                     .room = window_room(set, options.max_length, encoded->tokens.count)};
    tiling.step = MIN_OF(options.stride, tiling.room);
    bool has_label = encoded->answer.first != WINDOW_NO_TOKEN || source->label == LABEL_IMPOSSIBLE;
    if (tiling.room > 0 && (has_label || !options.training)) {
        int64_t beyond_first = MAX_OF(tiling.context_length - tiling.room, 0);
        tiling.count = 1 + (int32_t)DIVIDE_UP(beyond_first, tiling.step);
    }
    return tiling;
}

static Window tiling_window(const WindowSet *set, Tiling tiling, int32_t index) {
    int32_t first = index * tiling.step;
    Window window = {tiling.question, first,
                     .token_count = MIN_OF(tiling.room, tiling.context_length - first)};
    window.label = label_of(set, window);
    return window;
}

static bool check_count(size_t count, const char *name, Error *error) {
    return count <= INT32_MAX ||
           FAIL_INPUT(error,
                      "%s: brings the windows or questions to over 2 billion, which is the limit. "
                      "Raise --doc_stride, or use less data.",
                      name);
}

/* Checks the count before any window takes memory. */
static bool plan_windows(const WindowSet *set, WindowOptions options, Error *error) {
    const Dataset *dataset = set->dataset;
    size_t count = 0;
    for (size_t i = 0; i < dataset->question_count; i++) {
        const Question *question = &dataset->questions[i];
        Tiling tiling = tiling_of(set, (int32_t)i, options);
        if (tiling.room < 1)
            return FAIL_INPUT(error,
                              "%s: question %s takes %d tokens, which leaves no room for its "
                              "context in a window of %d. Raise --max_seq_length or lower "
                              "--max_query_length.",
                              dataset->name, question->id, set->questions[i].tokens.count,
                              options.max_length);
        count += (size_t)tiling.count;
    }
    if (!check_count(count, dataset->name, error))
        return false;
    return count > 0 ||
           FAIL_INPUT(error,
                      "%s: has nothing to train on: no question has an answer that occurs in its "
                      "context. Give each one \"answers\" copied from the context.",
                      dataset->name);
}

bool windows_add(WindowSet *set, size_t *capacity, Window window, Error *error) {
    Window *windows = check_count(set->count + 1, set->dataset->name, error)
                          ? bulk_grow(set->windows, capacity, set->count + 1, sizeof window, error)
                          : NULL;
    if (!windows)
        return false;
    set->windows = windows;
    windows[set->count++] = window;
    int length = window_layout(set, window).length;
    set->token_count += (size_t)length;
    set->longest = MAX_OF(set->longest, length);
    set->questions[window.question].window_count++;
    return true;
}

bool windows_tile(WindowSet *set, WindowOptions options, Error *error) {
    if (options.max_length < 1 || options.stride < 1 || options.max_question_length < 1)
        return FAIL_INPUT(error, "--max_seq_length, --doc_stride and --max_query_length must each "
                                 "be at least 1.");
    for (EncodedQuestion *one = set->questions; one < set->questions + set->question_count; one++)
        one->tokens.count = MIN_OF(one->uncut_length, options.max_question_length);
    size_t capacity = 0;
    bool ok = plan_windows(set, options, error);
    for (size_t question = 0; ok && question < set->question_count; question++) {
        set->questions[question].first_window = set->count;
        Tiling tiling = tiling_of(set, (int32_t)question, options);
        for (int32_t i = 0; ok && i < tiling.count; i++)
            ok = windows_add(set, &capacity, tiling_window(set, tiling, i), error);
    }
    return ok;
}

bool windows_build(WindowSet *set, const Dataset *dataset, const Tokenizer *tokenizer,
                   WindowOptions options, Error *error) {
    bool ok = windows_tokenize(set, dataset, tokenizer, options, error) &&
              windows_tile(set, options, error);
    if (!ok)
        windows_free(set);
    return ok;
}

void windows_free(WindowSet *set) {
    pool_free(&set->storage);
    bulk_free(set->contexts);
    bulk_free(set->questions);
    bulk_free(set->golds);
    bulk_free(set->windows);
    *set = (WindowSet){0};
}

bool windows_append(WindowSet *set, WindowSet *more, Error *error) {
    const char *name = more->dataset->name;
    if (!check_count(set->count + more->count, name, error) ||
        !check_count(set->question_count + more->question_count, name, error))
        return false;
    for (size_t i = 0; i < more->count; i++)
        more->windows[i].question += (int32_t)set->question_count;
    for (size_t i = 0; i < more->question_count; i++) {
        more->questions[i].first_window += set->count;
        more->questions[i].context += (int32_t)set->context_count;
    }
    set->token_count += more->token_count;
    set->longest = MAX_OF(set->longest, more->longest);
    pool_take_over(&set->storage, &more->storage);
    set->contexts = bulk_append(set->contexts, &set->context_count, more->contexts,
                                more->context_count, sizeof(TokenRun), error);
    set->questions = bulk_append(set->questions, &set->question_count, more->questions,
                                 more->question_count, sizeof(EncodedQuestion), error);
    set->windows =
        bulk_append(set->windows, &set->count, more->windows, more->count, sizeof(Window), error);
    return set->contexts && set->questions && set->windows;
}

/* A lone text has nothing to be set apart from. */
static bool is_pair(const WindowSet *set, const EncodedQuestion *question) {
    return (set->classes.count == 0 && !windows_are_packed(set)) || question->uncut_length > 0;
}

/* As transformers does, it takes tokens from the longer of a pair until the two fit. */
static Window cut_window(WindowSet *set, int32_t index, int max_length) {
    EncodedQuestion *first = &set->questions[index];
    int32_t second = set->contexts[first->context].count;
    int32_t room =
        window_room(set, max_length, 0) + (is_pair(set, first) ? 0 : set->pair.middle.count);
    int32_t half = (room + (first->uncut_length > second)) / 2;
    first->tokens.count = MIN_OF(first->uncut_length, MAX_OF(room - second, half));
    return (Window){
        index, 0, MIN_OF(second, room - first->tokens.count), {WINDOW_NO_TOKEN, WINDOW_NO_TOKEN}};
}

static bool number_label(WindowSet *set, size_t index, const ClassIndex *classes, Error *error) {
    const Question *question = &set->dataset->questions[index];
    const char *label =
        question->gold_count ? set->dataset->golds[question->first_gold].bytes : NULL;
    set->questions[index].class_number = label ? class_index_find(classes, label) : CLASS_ABSENT;
    return !label || set->questions[index].class_number != CLASS_ABSENT ||
           FAIL_INPUT(error,
                      "%s: text %s has the label \"%s\", which the model is not trained on. Its %d "
                      "labels include \"%s\" and \"%s\". Spell it as the training data does, add "
                      "examples of it there, or leave the label empty.",
                      set->dataset->name, question->id, label, set->classes.count,
                      set->classes.names[0], set->classes.names[1]);
}

static bool check_form(const WindowSet *set, size_t index, Error *error) {
    const Question *question = &set->dataset->questions[index];
    bool paired = question->text.size > 0;
    return set->classes.texts != (paired ? 1 : 2) ||
           FAIL_INPUT(error, "%s: text %s has %s second text, but the model is trained on %s.",
                      set->dataset->name, question->id, paired ? "a" : "no",
                      paired ? "lone ones. Leave out \"text_pair\""
                             : "pairs. Give it a \"text_pair\"");
}

bool windows_cut(WindowSet *set, WindowOptions options, Error *error) {
    if (window_room(set, options.max_length, 0) < 1)
        return FAIL_INPUT(error,
                          "a window of %d tokens has no room for a text. Raise --max_seq_length.",
                          options.max_length);
    set->classes = options.classes;
    ClassIndex classes = {0};
    size_t capacity = 0;
    bool ok = class_index_add_all(&classes, options.classes, error);
    for (size_t i = 0; ok && i < set->question_count; i++) {
        set->questions[i].first_window = set->count;
        ok = check_form(set, i, error) && number_label(set, i, &classes, error);
        if (ok && (!options.training || set->questions[i].class_number != CLASS_ABSENT))
            ok =
                windows_add(set, &capacity, cut_window(set, (int32_t)i, options.max_length), error);
    }
    free(classes.items);
    return ok;
}

bool windows_pack(WindowSet *set, WindowOptions options, Error *error) {
    int32_t room = window_room(set, options.max_length, 0) + set->pair.middle.count;
    if (options.masking.mask == VOCABULARY_ABSENT || options.masking.mask >= options.masking.words)
        return FAIL_INPUT(error, "--task mlm needs a token [MASK] or <mask>, which this model's "
                                 "vocabulary lacks. Add it there, in place of an unused one.");
    if (room < 1)
        return FAIL_INPUT(error,
                          "a window of %d tokens has no room for a text. Raise --max_seq_length.",
                          options.max_length);
    set->masking = options.masking;
    int64_t left = -1; /* The last text needs no separator. */
    for (size_t i = 0; i < set->context_count; i++)
        left += set->contexts[i].count + 1;
    if (left < (int64_t)set->context_count)
        return FAIL_INPUT(error,
                          "%s: has no text that gives a token. Check that it is the right file.",
                          set->dataset->name);
    size_t capacity = 0;
    bool ok = true;
    int64_t next = 0; /* where a window starts, from the start of the text in hand */
    for (size_t i = 0; ok && i < set->context_count; next -= set->contexts[i++].count + 1) {
        set->questions[i].first_window = set->count;
        for (; ok && left > 0 && next <= set->contexts[i].count; next += room, left -= room)
            ok = windows_add(set, &capacity,
                             (Window){(int32_t)i,
                                      (int32_t)next,
                                      (int32_t)MIN_OF(room, left),
                                      {WINDOW_NO_TOKEN, WINDOW_NO_TOKEN}},
                             error);
    }
    return ok;
}

WindowLayout window_layout(const WindowSet *set, Window window) {
    const EncodedQuestion *question = &set->questions[window.question];
    const PairTemplate *pair = &set->pair;
    bool paired = is_pair(set, question);
    WindowLayout layout = {.context_start = pair->opening.count + question->tokens.count +
                                            paired * pair->middle.count};
    layout.length = layout.context_start + window.token_count + pair->closing.count;
    layout.second_segment = pair->typed && paired ? layout.context_start : layout.length;
    if (window_holds_answer(window)) {
        layout.answer_start = window.label.first - window.first_token + layout.context_start;
        layout.answer_end = window.label.last - window.first_token + layout.context_start;
    }
    if (set->classes.count > 0)
        layout.answer_start = layout.answer_end = question->class_number;
    return layout;
}

static int32_t *write_special(int32_t *ids, const SpecialRun *run) {
    return mempcpy(ids, run->ids, (size_t)run->count * sizeof *ids);
}

void window_write_ids(const WindowSet *set, Window window, int32_t *ids) {
    TokenRun question = set->questions[window.question].tokens;
    const TokenRun *context = &set->contexts[set->questions[window.question].context];
    ids = write_special(ids, &set->pair.opening);
    for (int32_t i = 0; i < question.count; i++)
        *ids++ = question.ids[i];
    if (is_pair(set, &set->questions[window.question]))
        ids = write_special(ids, &set->pair.middle);
    for (int32_t i = 0, at = window.first_token; i < window.token_count; i++) {
        if (at < context->count) {
            *ids++ = context->ids[at++];
        } else { /* A packed window goes on with the next text. */
            *ids++ = set->pair.closing.ids[0];
            context++;
            at = 0;
        }
    }
    write_special(ids, &set->pair.closing);
}
