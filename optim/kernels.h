/* The optimizer's kernels, which optim/cpu and optim/cuda both implement.
 * Pointers are to device memory, work runs on STREAM_UPDATE, and sums have a fixed order. */
#ifndef OPTIM_KERNELS_H
#define OPTIM_KERNELS_H

#include "optim/rules/formulas.h"

BEGIN_C_LINKAGE

enum { NORM_PARTS = 256 }; /* the partial sums that `measure` leaves */

typedef struct {
    int32_t parameter;
    float decays;      /* 1 or 0 */
    float rate_factor; /* from the layer decay */
} BlockOwner;

/* A run of whole blocks of the flat buffers. Every pointer is to the run's start. */
typedef struct {
    size_t first_block, blocks;
    const BlockOwner *owners; /* [blocks] */
    const void *gradients;
    Precision gradient_precision;
    float *master; /* may lie in pinned host memory, and so may the moments */
    void *first, *second;
    Precision moment_precision;
    void *weights;          /* the model's rounded copy; may be NULL beside `fp8` */
    LambNorms *block_norms; /* [blocks] */

    UpdateConstants constants;
    const StepFactors *factors;       /* with `skip` set, no kernel changes anything */
    const LambNorms *parameter_norms; /* [parameters] */
    /* NULL, or the host's description of the one layer that the run is. The update then also does
     * what model_cast_weights() does, in a skipped step too. */
    const Fp8Weights *fp8;
} UpdateRun;

typedef struct {
    /* sums += gradients, or sums = gradients when `restart` is set. */
    void (*accumulate)(Device *device, float *sums, const void *gradients, size_t blocks,
                       bool restart);
    /* Leaves NORM_PARTS values that add up to the sum of the squared gradients. */
    void (*measure)(Device *device, const UpdateRun *run, float *parts);
    /* decide_step() on the sum of `parts`. `recipe` is the host's. */
    void (*decide)(Device *device, const UpdateRecipe *recipe, const float *parts, int part_count,
                   OptimizerScalars *scalars, LossState *loss);

    void (*adam)(Device *device, const UpdateRun *run);
    bool can_cast; /* `adam` heeds a run's `fp8` */

    /* LAMB needs whole parameters' norms between advancing the moments and moving the weights.
     * Parameter p is blocks first_blocks[p] up to first_blocks[p + 1]. */
    void (*lamb_moments)(Device *device, const UpdateRun *run);
    void (*lamb_norms)(Device *device, const LambNorms *block_norms, const int32_t *first_blocks,
                       int parameters, LambNorms *parameter_norms);
    void (*lamb_weights)(Device *device, const UpdateRun *run);
} OptimizerKernels;

const OptimizerKernels *optimizer_cpu_kernels(void);
const OptimizerKernels *optimizer_cuda_kernels(void); /* only in a build with CUDA */

END_C_LINKAGE

#endif
