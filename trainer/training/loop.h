/* The training loop: from a run's first step to its last, with the pauses in which it is scored,
 * saved or told to stop. */
#ifndef TRAINER_TRAINING_LOOP_H
#define TRAINER_TRAINING_LOOP_H

#include "trainer/training/evaluation.h"
#include "trainer/training/step.h"

/* The model that the run will end with. */
typedef struct {
    float *weights;    /* flat. With --keep_best the best so far, and else unset until the end */
    bool has_best;     /* one has been kept for its score, and the next two are set */
    int64_t best_step; /* 0 is the starting model */
    float best_f1;     /* or whichever score the task goes by */
    Candidates candidates; /* on the dev set, if this model has been scored; else empty */
} KeptModel;

typedef struct {
    int save_steps, eval_steps; /* 0 for never */
    bool keep_best;
    int patience;         /* scores without a gain that end the run, or 0; it needs `keep_best` */
    bool scores_start;    /* also before the first step */
    const WindowSet *dev; /* these two only with `eval_steps`; the plan must have room for them */
    DecodeOptions decoding;
} LoopSettings;

/* All its pointers are borrowed. */
typedef struct {
    LoopSettings settings;
    Trainer *trainer;
    /* All ranks call it together. A file that cannot be written is no failure, but is reported in
     * `unsaved`, so that the ranks stay in step and the run can go on. */
    bool (*save)(const void *context, const Trainer *trainer, const KeptModel *kept, Error *unsaved,
                 Error *error);
    const void *save_context;
    KeptModel *kept;
    StepLog *log; /* on rank 0 */
} TrainingLoop;

typedef struct {
    int64_t first_step, last_step; /* steps done before the loop, and after it */
    int64_t saved_step;            /* by the last save that was due, or the start */
    int64_t skipped;               /* for overflow, since the run's start */
    double seconds_in_steps;
    bool interrupted; /* and saved, unless no step has been taken */
} LoopOutcome;

/* Takes the trainer through the steps that it has left; all ranks call it together. Unless it is
 * interrupted, it leaves the finished model in `kept`. */
bool loop_run(const TrainingLoop *loop, LoopOutcome *outcome, Error *error);

/* How many steps to queue before the host next looks for a signal. */

/* The steps [first, end), which took `seconds`. */
typedef struct {
    int64_t first, end;
    double seconds;
} Stretch;

/* The steps after `last` that fit in `seconds`, and at least one. Batches differ in size, so they
 * must fit both at its pace for a step and at its pace for a token. */
int stretch_fit(const Sampler *sampler, Stretch last, double seconds);

#endif
