/* The tiny models in tests/fixtures with what PyTorch computed for them, our own run of the same
 * ten steps, and the rules for comparing two such outcomes. */
#ifndef TESTS_OPTIM_FIXTURE_H
#define TESTS_OPTIM_FIXTURE_H

#include "base/json.h"
#include "model/checkpoint/checkpoint.h"
#include "tests/optim/checks.h"
#include "tests/optim/replica.h"

enum { FIXTURE_COUNT = 16, FIXTURE_BATCHES = 3, FIXTURE_STEPS = 10 };

/* The bound on relative error in FP32. In 16 bits it is this many times PyTorch's own error. */
static const double FP32_TOLERANCE = 1e-4;
static const double PYTORCH_ERRORS_ALLOWED = 2;

typedef struct {
    float logits[2 * MOST_WINDOWS * LONGEST_WINDOW]; /* of the first batch, before any step */
    float *gradients;                                /* flat, likewise */
    float losses[FIXTURE_STEPS];
    float gradient_norms[FIXTURE_STEPS];
    float *update;     /* flat: the weights after the last step, minus those before the first */
    double total_rate; /* the sum of the steps' learning rates; 0 in PyTorch's outcome */
} Outcome;

typedef struct {
    const char *name;
    Checkpoint checkpoint;
    float *weights;
    Windows batches[FIXTURE_BATCHES]; /* taken in turn */
    UpdateRecipe recipe;              /* tests may change it, and the dropouts in the table */
    float fp16_loss_scale;
    Outcome pytorch;
    cJSON *expected;
} Fixture;

Fixture *fixture_load(int index);
void fixture_free(Fixture *fixture);

/* Free the outcome also after a failure. */
bool fixture_train(const Fixture *fixture, Target target, int micro_batches, Outcome *outcome,
                   Error *error);
void outcome_free(Outcome *outcome);

/* Checks logits, losses, and each tensor's gradient and update. A 16-bit `precision` needs the
 * fixture as it was loaded, because that is what PyTorch's error was measured on. */
void check_outcome(Checks *checks, const Fixture *fixture, Precision precision,
                   const Outcome *outcome, const Outcome *reference);

/* The norm of PyTorch's error over all tensors; `quantity` is "gradients" or "update". */
double pytorch_whole_error(const Fixture *fixture, Precision precision, const char *quantity);

#endif
