/* Turns a model's gradients into its next weights: accumulation, reduction over ranks, the overflow
 * test, clipping, the schedule and the update. Every decision is made on the device, so a step
 * never waits for the host, and the host learns what happened a few steps late.
 *
 *     for each micro-batch:
 *         model_forward_backward(model, batch);
 *         optimizer_collect(optimizer, is_last);
 *     optimizer_update(optimizer);
 */
#ifndef OPTIM_OPTIMIZER_H
#define OPTIM_OPTIMIZER_H

#include "model/model.h"
#include "optim/collective.h"
#include "optim/progress.h"
#include "optim/recipe.h"

typedef struct {
    UpdateRecipe recipe;
    bool accumulates;       /* some step has several micro-batches; the same on every rank */
    Collective *collective; /* borrowed; NULL for one rank */
    bool sharded;           /* ZeRO: each rank keeps and updates only its share of the state */
    /* The state of this many stages, from the last, lies in pinned host memory. The update's
     * kernels reach it there, so it moves both ways at once, beside the next forward pass. */
    int offloaded_stages;
    bool only_trains; /* The model will not be asked to predict. */
} OptimizerSettings;

typedef struct Optimizer Optimizer;

/* Adds to arenas without a base the device and the host memory that optimizer_create() would take.
 */
void optimizer_measure(Arena *arena, Arena *host, const ParameterTable *table,
                       const OptimizerSettings *settings);

/* `weights` is the host's flat FP32 buffer, which the model has already been given. The model must
 * outlive the optimizer. */
Optimizer *optimizer_create(Model *model, const OptimizerSettings *settings, const float *weights,
                            Error *error);
void optimizer_free(Optimizer *optimizer);

/* Takes in the gradients of the backward pass just queued, stage by stage as they finish. */
void optimizer_collect(Optimizer *optimizer, bool last_of_step);

/* Queues the update. The next forward pass starts as soon as its first stage is new. */
void optimizer_update(Optimizer *optimizer);

enum { OPTIMIZER_REPORTS_KEPT = 16 };

/* Waits for update number `step`, counted from 0, which must be among the latest
 * OPTIMIZER_REPORTS_KEPT queued. */
bool optimizer_report(Optimizer *optimizer, int64_t step, StepReport *report, Error *error);

typedef enum { STATE_WEIGHTS, STATE_FIRST_MOMENTS, STATE_SECOND_MOMENTS, STATE_COUNT } StateKind;

/* Copy FP32 state to and from a flat host buffer, which is the same for any number of ranks. When
 * sharded, all ranks must call optimizer_read() together. Writing the weights leaves the model's
 * rounded copy to model_set_weights(). */
bool optimizer_read(Optimizer *optimizer, StateKind kind, float *values, Error *error);
bool optimizer_write(Optimizer *optimizer, StateKind kind, const float *values, Error *error);

/* On several ranks and past its warm-up, 1-bit Adam also keeps what compression has lost: a flat
 * buffer of residuals for each rank as a worker, and one that the ranks share out as servers.
 * `whose` is a rank or this constant. All ranks must read together, and each writes only its own.
 */
enum { RESIDUALS_OF_SERVERS = -1 };
bool optimizer_has_residuals(const Optimizer *optimizer);
bool optimizer_read_residuals(Optimizer *optimizer, int whose, float *values, Error *error);
bool optimizer_write_residuals(Optimizer *optimizer, int whose, const float *values, Error *error);

bool optimizer_read_progress(Optimizer *optimizer, OptimizerProgress *progress, Error *error);
bool optimizer_write_progress(Optimizer *optimizer, const OptimizerProgress *progress,
                              Error *error);

#endif
