/* A data set as the model sees it. Each context is tokenized once; a window names a question and a
 * run of its context's tokens, and stands for the two within the tokenizer's pair template, such as
 * [CLS] question [SEP] run [SEP]. */
#ifndef DATA_WINDOWS_WINDOWS_H
#define DATA_WINDOWS_WINDOWS_H

#include "data/dataset.h"
#include "tokenizer/tokenizer.h"

enum { SHORTEST_WINDOW = 3 }; /* Every template has at least that many special tokens. */

/* What stands in for a token that is masked. */
typedef struct {
    int32_t mask;  /* the id of [MASK], or VOCABULARY_ABSENT */
    int32_t words; /* a random id is below this */
} Masking;

typedef struct {
    int max_length; /* of a window, the special tokens included */
    int stride;     /* from one window's start to the next; capped so that no token is skipped */
    int max_question_length; /* longer questions are cut */
    bool training;           /* leave out questions whose label is missing, dropped or invisible */
    int threads;             /* 0 for one per core */
    bool keeps_offsets;      /* also for training, which needs none once the labels are found */
    bool shows_progress;     /* if the work is long */
    Classes classes;         /* for windows_cut() */
    Masking masking;         /* for windows_pack() */
} WindowOptions;

typedef struct {
    const int32_t *ids;
    const Token *items; /* with offsets: only for a context, and see `keeps_offsets` */
    int32_t count;
} TokenRun;

enum { WINDOW_NO_TOKEN = -1 };

/* The context's tokens that an answer touches. Both are WINDOW_NO_TOKEN if there are none. */
typedef struct {
    int32_t first;
    int32_t last;
} TokenSpan;

typedef struct {
    int32_t question;
    int32_t first_token; /* in the context */
    int32_t token_count; /* of the context and, once packed, of those that follow it */
    TokenSpan label;     /* the question's answer if it holds all of that, else another gold one */
} Window;

typedef struct {
    TokenRun tokens; /* cut by windows_tile() */
    size_t first_window;
    int32_t context; /* index in WindowSet.contexts */
    int32_t uncut_length;
    int32_t window_count; /* at least 1, unless left out of training */
    TokenSpan answer;     /* the surest one */
    int32_t class_number; /* after windows_cut(): of its label, or -1 for none */
} EncodedQuestion;

static inline bool window_holds_answer(Window window) {
    return window.label.first != WINDOW_NO_TOKEN;
}

/* The arrays are bulk memory. */
typedef struct {
    const Dataset *dataset; /* borrowed: only surveys and decoding read it, not training */
    PairTemplate pair;
    Classes classes;           /* after windows_cut() */
    Masking masking;           /* after windows_pack() */
    int32_t unknown;           /* the id of [UNK], or VOCABULARY_ABSENT */
    const bool *ends_sentence; /* for training: by token id */
    TokenRun *contexts;        /* as in the data set, like the questions */
    size_t context_count;
    EncodedQuestion *questions;
    size_t question_count;
    TokenSpan *golds; /* [dataset->gold_count] */
    Window *windows;  /* by question, then by position */
    size_t count;
    size_t token_count; /* the sum of the windows' lengths */
    int longest;        /* the greatest of them */
    Pool storage;       /* of the tokens */
} WindowSet;

/* Tokenizes the texts, and finds the answers among the tokens. The options' lengths are not used
 * yet, so they can be fitted to the result. Its threads have all ended when it returns. Whether or
 * not it succeeds, release the set with windows_free(). */
bool windows_tokenize(WindowSet *set, const Dataset *dataset, const Tokenizer *tokenizer,
                      WindowOptions options, Error *error);

/* Cuts the questions of a tokenized set, and lays the windows over its contexts. Fails if the
 * options leave no room for a context, or if there is nothing to train on. */
bool windows_tile(WindowSet *set, WindowOptions options, Error *error);

/* In place of tiling, for a classifier: gives each text or pair one window, with as much of its
 * start as fits. Fails on a label, or a number of texts, that the options' classes lack. */
bool windows_cut(WindowSet *set, WindowOptions options, Error *error);

/* In place of tiling, for plain text: joins the texts with the closing token between them, and cuts
 * that into full windows and a last one. A window belongs to the text in which it starts. */
bool windows_pack(WindowSet *set, WindowOptions options, Error *error);

static inline bool windows_are_packed(const WindowSet *set) {
    return set->masking.words > 0;
}

/* Tokenizes and tiles. On failure it leaves `*set` zeroed. */
bool windows_build(WindowSet *set, const Dataset *dataset, const Tokenizer *tokenizer,
                   WindowOptions options, Error *error);
void windows_free(WindowSet *set);

/* Appends a window of the set's last question that has any, or of a later one. `capacity` is that
 * of `set->windows`, as for bulk_grow(). */
bool windows_add(WindowSet *set, size_t *capacity, Window window, Error *error);

/* Moves the windows of `more` behind those of `set`; both are for training, with one tokenizer.
 * Whether or not it succeeds, release both with windows_free(). */
bool windows_append(WindowSet *set, WindowSet *more, Error *error);

/* The context's tokens that a window of `max_length` has room for beside a question. */
static inline int window_room(const WindowSet *set, int max_length, int question_length) {
    return max_length - question_length - pair_template_length(&set->pair);
}

/* Positions count from the window's [CLS], which is also both ends of the answer in a window that
 * holds no gold answer whole. A classifier's has its label's number as both. */
typedef struct {
    int length;
    int context_start;
    int second_segment; /* position of the first token of type 1, or `length` for none */
    int answer_start;
    int answer_end; /* inclusive */
} WindowLayout;

WindowLayout window_layout(const WindowSet *set, Window window);

/* All the tokens of the context that the window is part of. */
static inline TokenRun window_context(const WindowSet *set, Window window) {
    return set->contexts[set->questions[window.question].context];
}

/* Writes window_layout().length token ids. */
void window_write_ids(const WindowSet *set, Window window, int32_t *ids);

/* Which windows an epoch of training takes, and in what order. Long documents give mostly windows
 * that lack the answer, so each question may take only `max_negatives` of those, or all for 0. They
 * are drawn afresh for each epoch. */

/* The same for every epoch. */
size_t epoch_count_windows(const WindowSet *set, int max_negatives);

/* Fills `order` with that many indexes of windows, which depend only on the arguments. */
void epoch_draw_windows(int32_t *order, const WindowSet *set, int max_negatives, uint64_t seed,
                        uint32_t epoch);

/* How an epoch varies its windows. Most of a context has no bearing on its question, and costs as
 * much as the rest, so it may cut a share of them down to the sentences around their answers. */
typedef struct {
    double crop_share;
    uint64_t seed;
    uint32_t epoch;
} Variation;

/* The window at that index as the epoch takes it, which depends only on the arguments. */
Window epoch_crop_window(const WindowSet *set, int32_t index, Variation variation);

/* Likewise chooses `percent` of a packed window's text, rounded up, and copies those of its `ids`
 * to `targets`. As in BERT, 80% of them become the mask, 10% a random token, and the rest stay. */
void epoch_mask_window(const WindowSet *set, int32_t index, Variation variation, int percent,
                       int32_t *ids, int32_t *targets);

/* Teaches "no answer" from data in which every question has one: a question is also asked of
 * passages that lack its answer. Any model tells a passage on another subject from the right one,
 * so those are taken that the search ranks highest. Failing those, it is asked of
 * its own context without the answer. */

/* Adds about `per_question` windows for each question that has an answer, each under a question of
 * its own that the data set lacks. The set is tiled with these `options`, and has kept its
 * offsets. Whether or not it succeeds, release it with windows_free(). */
bool wrong_passages_add(WindowSet *set, WindowOptions options, double per_question, uint64_t seed,
                        Error *error);

#endif
