/* What a model is trained for. A task is a row of the table in tasks.c, under its head. The steps,
 * the ranks, the planner and the saved state know nothing of it. */
#ifndef TRAINER_LOADING_TASKS_H
#define TRAINER_LOADING_TASKS_H

#include "data/scores/scores.h"
#include "model/spec.h"
#include "trainer/loading/corpus.h"

struct TaskSpec {
    const char *record, *head; /* what messages call them */
    const char *request;       /* likewise; NULL if it gives only a loss, and no answers */
    const char *cutting_flag;  /* the option that limits a request's text */
    /* Its windows slide, and its answers are spans, with "no answer", a confidence and a search.
     * Otherwise it takes none of the options for those. */
    bool finds_spans;

    /* Defaults: see settings/fit.c */
    int usual_window;              /* without spans: the most tokens that a window has */
    int wanted_steps, most_epochs; /* in which a new head learns from small data */

    /* Records */
    DatasetKind data;
    bool (*note_overlap)(const Dataset *train, const Dataset *dev, size_t *seen, Error *error);
    bool (*tile)(WindowSet *set, WindowOptions options, Error *error);
    /* Notes what is odd about the windows, and fails if training would leave out too much. */
    bool (*review)(const WindowSet *set, const CorpusSettings *settings, Error *error);

    /* From logits to answers, as in data/answers/decode.h */
    void (*decode_window)(const WindowSet *set, DecodeOptions options, size_t window,
                          const float *logits, Candidate *candidates);
    /* NULL if any values will do. */
    bool (*candidates_fit)(const WindowSet *set, DecodeOptions options, Candidates candidates);
    bool (*decode_finish)(const WindowSet *set, DecodeOptions options, const Candidate *candidates,
                          Predictions *predictions, Error *error);
};

/* The three arguments of a format such as "%zu %s%s". */
#define COUNTED(count, noun) (count), (noun), (count) == 1 ? "" : "s"

extern const char *const TASK_NAMES[HEAD_KINDS + 1]; /* as --task takes them, and then NULL */

const TaskSpec *tasks_find(const ModelConfig *config);

#endif
