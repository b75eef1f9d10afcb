/* docs/defaults.md has the measurements behind these rules. */
#include "trainer/settings/fit.h"

#include <math.h>

#include "base/numbers.h"
#include "data/windows/windows.h"
#include "trainer/answering/answerer.h"
#include "trainer/settings/recipe.h"

enum {
    MOST_WINDOWS_OVER_A_TOKEN = 12,
    NEGATIVE_WINDOWS = 4,
    SMALL_DATA_WINDOWS = 20000, /* in an epoch; SQuAD has 88,000 */
    BASE_WIDTH = 768,
    LEAST_EPOCHS = 3,
    LEAST_STEPS = 300,
    LEAST_BATCH = 8,
    PASSAGE_POSITIONS = 512, /* a model with more is made for whole documents */
    OVERLAP_PARTS = 8,       /* its long windows overlap by one of so many parts */
    QUESTION_ROOM = 64,      /* at least, in a window that is to hold a document whole */
    BATCH_TOKENS = 24576,    /* for each rank; the default batch of passages has fewer */
};

#define BASE_RATE 5e-5
#define MOST_RATE 3e-4
#define GENTLE_SHARE 0.4
#define WRONG_PASSAGES 0.6
#define FEW_IMPOSSIBLE 0.1 /* of the questions: too few to keep a model abstaining */

/* Every model that is saved here has its lengths. */
bool fit_model_may_abstain(const Checkpoint *checkpoint) {
    const AnswerSettings *saved = &checkpoint->settings;
    return tasks_find(&checkpoint->table.config)->finds_spans && checkpoint->has_head &&
           (saved->has_null_threshold || saved->max_seq_length == 0);
}

static void take_over(Options *options, void *field, double saved) {
    if (saved != 0)
        options_fit(options, field, saved, "the model was saved with it");
}

/* For a model that is made for whole documents, whose window is no longer the one it had. */
static void follow_window(Options *options, int least_overlap) {
    int length = options->max_seq_length;
    int overlap = MAX_OF(length / OVERLAP_PARTS, MIN_OF(least_overlap, length / 2));
    int third = length / 3;
    if (length > PASSAGE_POSITIONS)
        options_fit(options, &options->doc_stride, length - overlap,
                    "long windows need to overlap by little");
    else if (options->doc_stride > third)
        options_fit(options, &options->doc_stride, third, "that is a third of a window");
}

static bool check_window(const Options *options, int positions, Error *error) {
    return options->max_seq_length <= positions ||
           FAIL_INPUT(
               error,
               "--max_seq_length is %d, but the model has only %d positions. Use at most that.",
               options->max_seq_length, positions);
}

/* A batch has no padding, so room for long texts makes the short ones no slower. */
static bool fit_without_spans(Options *options, const Checkpoint *checkpoint, Error *error) {
    const ModelConfig *config = &checkpoint->table.config;
    int positions = model_longest_window(config);
    int usual = tasks_find(config)->usual_window;
    bool is_own = checkpoint->has_head && checkpoint->saved_head == config->head;
    int saved = is_own ? checkpoint->settings.max_seq_length : 0;
    if (saved > 0 && saved <= positions)
        take_over(options, &options->max_seq_length, saved);
    else
        options_fit(options, &options->max_seq_length, MIN_OF(positions, usual),
                    usual < positions ? "that is usual for the task"
                                      : "the model has so many positions");
    return check_window(options, positions, error);
}

bool fit_to_model(Options *options, const Checkpoint *checkpoint, int longest, Error *error) {
    if (!tasks_find(&checkpoint->table.config)->finds_spans)
        return fit_without_spans(options, checkpoint, error);
    /* What was saved for another task is no advice. */
    const AnswerSettings *saved =
        checkpoint->saved_head == HEAD_SPAN ? &checkpoint->settings : &(AnswerSettings){0};
    take_over(options, &options->max_seq_length, saved->max_seq_length);
    take_over(options, &options->doc_stride, saved->doc_stride);
    take_over(options, &options->max_query_length, saved->max_query_length);
    take_over(options, &options->max_answer_length, saved->max_answer_length);
    take_over(options, &options->whole_words, saved->whole_words);
    take_over(options, &options->null_score_diff_threshold, saved->null_threshold);

    int positions = model_longest_window(&checkpoint->table.config);
    if (options->max_seq_length > longest)
        options_fit(options, &options->max_seq_length, longest,
                    longest < positions ? "the teacher has no more positions"
                                        : "the model has no more positions");
    if (!check_window(options, positions, error))
        return false;
    bool moved = options->max_seq_length != saved->max_seq_length &&
                 (saved->max_seq_length > 0 || options_chosen(options, &options->max_seq_length));
    /* Windows go on overlapping by an answer, as far as they did in training. */
    if (moved && positions > PASSAGE_POSITIONS)
        follow_window(options, MIN_OF(options->max_answer_length + QUESTION_ROOM,
                                      saved->max_seq_length - saved->doc_stride));
    if (checkpoint->has_head && saved->max_answer_length == 0)
        options_fit(options, &options->max_answer_length, options->max_seq_length,
                    "the model saved no limit");
    int half_window = options->max_seq_length / 2;
    if (checkpoint->has_head && saved->max_query_length == 0)
        options_fit(options, &options->max_query_length, half_window,
                    "the model saved no limit, so half a window");
    else if (options->max_seq_length < saved->max_seq_length &&
             saved->max_query_length > half_window)
        options_fit(options, &options->max_query_length, half_window, "that is half a window");

    if (options_chosen(options, &options->null_score_diff_threshold))
        return !options->always_answer ||
               options_source(options, &options->null_score_diff_threshold) != SOURCE_FLAG ||
               FAIL_INPUT(error, "--always_answer leaves --null_score_diff_threshold nothing to "
                                 "decide. Give only one.");
    if (options_only_answer(options) && !fit_model_may_abstain(checkpoint))
        options_fit(options, &options->always_answer, true, "the model never learnt to abstain");
    return true;
}

/* The longest stride at which windows overlap by enough to hold nearly every answer whole. */
static int widest_stride(const Options *options, const DataShape *shape) {
    int question = MIN_OF(shape->question_length, options->max_query_length);
    return options->max_seq_length - shape->special_tokens - question - shape->answer_length + 1;
}

/* A batch has no padding, so the longest document makes the short ones no slower. */
static void grow_window(Options *options, const DataShape *shape, int positions) {
    int before = options->max_seq_length;
    int question = MIN_OF(options->max_query_length, MAX_OF(shape->question_length, QUESTION_ROOM));
    double whole = (double)shape->longest_context + question + shape->special_tokens;
    if (positions > PASSAGE_POSITIONS && whole > before)
        options_fit(options, &options->max_seq_length, MIN_OF(whole, positions),
                    whole <= positions
                        ? "that holds the longest document whole"
                        : "the documents are long, and the model has no more positions");
    if (options->max_seq_length > before)
        follow_window(options, 0);
}

void fit_to_texts(Options *options, const DataShape *shape, int positions) {
    if (shape->answer_length > options->max_answer_length)
        options_fit(options, &options->max_answer_length, shape->answer_length,
                    "that holds 99% of the answers");
    int question = MIN_OF(shape->question_length, options->max_seq_length / 2);
    if (question > options->max_query_length)
        options_fit(options, &options->max_query_length, question,
                    "that holds 99% of the questions, or is half a window");
    grow_window(options, shape, positions);
    if (shape->longest_context < widest_stride(options, shape) + shape->answer_length)
        return; /* One window holds any context. */
    int lacking =
        MIN_OF(options->doc_stride, options->max_seq_length) / 2 - widest_stride(options, shape);
    if (lacking > 0 && positions > options->max_seq_length)
        options_fit(options, &options->max_seq_length,
                    MIN_OF(options->max_seq_length + 2 * lacking + options->doc_stride, positions),
                    "long answers need the room");
    int stride =
        MAX_OF(widest_stride(options, shape), options->max_seq_length / MOST_WINDOWS_OVER_A_TOKEN);
    if (stride < options->doc_stride)
        options_fit(options, &options->doc_stride, stride,
                    "windows then overlap by the length of an answer");
}

bool fit_abstaining(Options *options, Inputs *inputs, Error *error) {
    const Checkpoint *start = &inputs->checkpoint;
    const DataShape *shape = &inputs->shape;
    bool lacks_impossible = (double)shape->impossible < FEW_IMPOSSIBLE * (double)shape->labelled;
    bool abstains = fit_model_may_abstain(start) && !options->always_answer &&
                    (lacks_impossible || options->wrong_passages > 0);
    if (abstains && !start->settings.has_null_threshold &&
        !answerer_probe_abstaining(inputs, &abstains, error))
        return false;
    if (abstains && lacks_impossible)
        options_fit(options, &options->wrong_passages, WRONG_PASSAGES,
                    "the model would otherwise forget how to abstain. If all questions will have "
                    "an answer, --always_answer scores higher");
    inputs->teaches_itself = abstains && options->wrong_passages > 0 && !options->teacher_file &&
                             options->teacher_share > 0;
    if (shape->impossible == 0 && options->wrong_passages == 0 &&
        !options_chosen(options, &options->null_score_diff_threshold))
        options_fit(options, &options->always_answer, true,
                    "every training question has an answer");
    return true;
}

void fit_to_windows(Options *options, const WindowSet *windows) {
    if (epoch_count_windows(windows, NEGATIVE_WINDOWS) < windows->count - windows->count / 4)
        options_fit(options, &options->max_negative_windows, NEGATIVE_WINDOWS,
                    "most windows of these long documents hold no answer");
}

/* Narrow models need a higher rate, and wide ones diverge at it. */
static void fit_rate(Options *options, const Inputs *inputs) {
    double narrowness = (double)BASE_WIDTH / inputs->checkpoint.table.config.hidden;
    double rate = MIN_OF(BASE_RATE * narrowness * narrowness, MOST_RATE);
    if (inputs->teaches_itself)
        options_fit(options, &options->learning_rate, rate * GENTLE_SHARE,
                    "the data is small, and the model forgets less at this rate");
    else
        options_fit(options, &options->learning_rate, rate,
                    "the data is small, and this rate suits the model's width");
}

/* Returns whether the windows are so long that a rank takes fewer than LEAST_BATCH. */
static bool shrink_batch(Options *options, const WindowSet *windows, int ranks) {
    if (options->max_seq_length <= PASSAGE_POSITIONS)
        return false;
    double tokens = 0;
    for (size_t i = 0; i < windows->count; i++)
        tokens += window_layout(windows, windows->windows[i]).length;
    double each = MAX_OF(floor(BATCH_TOKENS * (double)windows->count / tokens), 1);
    if (!options_chosen(options, &options->train_batch_size) &&
        each * ranks < recipe_batch_size(options, ranks))
        options_fit(options, &options->global_batch_size, each * ranks, "the windows are long");
    return each < LEAST_BATCH;
}

void fit_steps(Options *options, const Inputs *inputs, int ranks) {
    bool is_long = shrink_batch(options, &inputs->train.windows, ranks);
    double windows =
        (double)epoch_count_windows(&inputs->train.windows, options->max_negative_windows);
    if (windows >= SMALL_DATA_WINDOWS || options_given(options, &options->total_num_steps))
        return;
    const char *reason = "the data is small";
    fit_rate(options, inputs);
    options_fit(options, &options->bias_correction, true, reason);
    options_fit(options, &options->num_train_epochs, LEAST_EPOCHS, reason);
    double batch = MAX_OF(floor(windows * options->num_train_epochs / LEAST_STEPS), LEAST_BATCH);
    if (!options_chosen(options, &options->train_batch_size) &&
        batch < recipe_batch_size(options, ranks))
        options_fit(options, &options->global_batch_size, batch, reason);
    /* A model that already answers gains nothing by more. */
    const TaskSpec *task = inputs_task(inputs);
    int steps = inputs->checkpoint.has_head ? LEAST_STEPS : task->wanted_steps;
    double epochs = floor(steps * (double)recipe_batch_size(options, ranks) / windows);
    if (epochs > LEAST_EPOCHS && !inputs->checkpoint.has_head)
        options_fit(options, &options->num_train_epochs, MIN_OF(epochs, task->most_epochs), reason);
    if (epochs < LEAST_EPOCHS && inputs->checkpoint.has_head && is_long)
        options_fit(options, &options->num_train_epochs, MAX_OF(epochs, 1),
                    "the windows are long, and that gives enough steps");
}

/* A model that gives no answers saves no window, which would be no advice to the next task. */
void fit_save_settings(AnswerSettings *saved, const Options *options, const TaskSpec *task) {
    saved->texts = task->data == DATASET_CLASSES ? saved->texts : 0;
    if (!task->finds_spans) {
        *saved =
            (AnswerSettings){task->request ? options->max_seq_length : 0, .texts = saved->texts};
        return;
    }
    saved->max_seq_length = options->max_seq_length;
    saved->doc_stride = options->doc_stride;
    /* Users ask longer questions than a training set has, and cutting one loses its point. */
    bool is_open = !saved->max_query_length && !options_chosen(options, &options->max_query_length);
    saved->max_query_length =
        MAX_OF(options->max_query_length, is_open ? options->max_seq_length / 2 : 0);
    saved->max_answer_length = options->max_answer_length;
    saved->whole_words = options->whole_words;
    saved->has_null_threshold = !options->always_answer;
    saved->null_threshold = options->null_score_diff_threshold;
}
