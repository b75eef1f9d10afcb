/* The compressed steps of 1-bit Adam, private to optim/. onebit.c opens with the algorithm. */
#ifndef OPTIM_ONEBIT_H
#define OPTIM_ONEBIT_H

#include "optim/onebit_kernels.h"
#include "optim/optimizer.h"

typedef struct {
    const OnebitKernels *kernels;
    bool frozen; /* the warm-up is over */

    /* Device memory. With one rank there is only the first. */
    float *gradient_factor;
    float *worker_errors;        /* flat */
    float *server_errors;        /* of this rank's chunk */
    Packet *outgoing, *incoming; /* each [ranks, blocks of a chunk] */
} Onebit;

/* Takes nothing for another optimizer. */
void onebit_lay_out(Onebit *onebit, Arena *arena, const ParameterTable *table,
                    const OptimizerSettings *settings);

static inline bool onebit_is_frozen_at(const UpdateRecipe *recipe, int64_t applied_steps) {
    return recipe->kind == UPDATE_ONEBIT_ADAM && applied_steps >= recipe->freeze_step;
}

/* Sets `frozen` for the step after the one just queued. */
void onebit_look_for_freeze(Optimizer *optimizer);

/* A frozen step, in this order. The first needs this rank's own `norm_parts`. */
void onebit_decide_and_exchange(Optimizer *optimizer);
void onebit_update(Optimizer *optimizer, int stage);

#endif
