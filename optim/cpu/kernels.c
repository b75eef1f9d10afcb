/* Threads take whole blocks or fixed parts, so results do not depend on how many there are. */
#include "optim/kernels.h"

#include "base/numbers.h"
#include "model/cpu/cpu.h"

typedef struct {
    float *sums;
    const float *gradients;
    bool restart;
} AccumulateArgs;

static void accumulate_block(const void *context, size_t block) {
    AccumulateArgs args = *(const AccumulateArgs *)context;
#pragma omp simd
    for (size_t i = block * PARAMETER_BLOCK; i < (block + 1) * PARAMETER_BLOCK; i++)
        args.sums[i] = args.restart ? args.gradients[i] : args.sums[i] + args.gradients[i];
}

static void accumulate(Device *device, float *sums, const void *gradients, size_t blocks,
                       bool restart) {
    cpu_for_each(device, blocks, accumulate_block, &(AccumulateArgs){sums, gradients, restart});
}

typedef struct {
    const UpdateRun *run;
    float *parts;
} MeasureArgs;

static void measure_part(const void *context, size_t part) {
    const MeasureArgs *args = context;
    size_t blocks_per_part = DIVIDE_UP(args->run->blocks, NORM_PARTS);
    size_t end = MIN_OF((part + 1) * blocks_per_part, args->run->blocks);
    double total = 0;
    for (size_t block = part * blocks_per_part; block < end; block++) {
        const float *values = (const float *)args->run->gradients + block * PARAMETER_BLOCK;
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int i = 0; i < PARAMETER_BLOCK; i++)
            sum += values[i] * values[i];
        total += sum;
    }
    args->parts[part] = (float)total;
}

static void measure(Device *device, const UpdateRun *run, float *parts) {
    cpu_for_each(device, NORM_PARTS, measure_part, &(MeasureArgs){run, parts});
}

static void decide(Device *device, const UpdateRecipe *recipe, const float *parts, int part_count,
                   OptimizerScalars *scalars, LossState *loss) {
    (void)device;
    double sum_of_squares = 0;
    for (int part = 0; part < part_count; part++)
        sum_of_squares += parts[part];
    decide_step(recipe, sum_of_squares, scalars, loss);
}

/* One block of a run, by value, so that the compiler sees that no store can change it. */
typedef struct {
    const float *gradients;
    float *master, *first, *second, *weights;
    BlockOwner owner;
    UpdateConstants constants;
    StepFactors factors;
} Block;

/* Where a block's moments are worked on, if they are not kept in FP32. */
typedef struct {
    float first[PARAMETER_BLOCK], second[PARAMETER_BLOCK];
} WideMoments;

static void *moments_at(const UpdateRun *run, void *moments, size_t index) {
    return (char *)moments + index * PARAMETER_BLOCK * precision_size(run->moment_precision);
}

static float *open_moments(const UpdateRun *run, void *moments, size_t index, float *wide) {
    if (run->moment_precision == PRECISION_FP32)
        return moments_at(run, moments, index);
    precision_widen(wide, moments_at(run, moments, index), run->moment_precision, PARAMETER_BLOCK);
    return wide;
}

static Block block_of(const UpdateRun *run, size_t index, WideMoments *wide) {
    size_t offset = index * PARAMETER_BLOCK;
    StepFactors factors = *run->factors;
    factors.rate *= run->owners[index].rate_factor;
    return (Block){.gradients = (const float *)run->gradients + offset,
                   .master = run->master + offset,
                   .first = open_moments(run, run->first, index, wide->first),
                   .second = open_moments(run, run->second, index, wide->second),
                   .weights = (float *)run->weights + offset,
                   .owner = run->owners[index],
                   .constants = run->constants,
                   .factors = factors};
}

static WeightState state_at(const Block *block, int i) {
    return (WeightState){block->master[i], block->first[i], block->second[i]};
}

static void store_moments(const UpdateRun *run, size_t index, const Block *block) {
    if (run->moment_precision == PRECISION_FP32)
        return;
    for (int i = 0; i < PARAMETER_BLOCK; i++) {
        WeightState state = state_at(block, i);
        round_moments(&state, (uint32_t)((run->first_block + index) * PARAMETER_BLOCK + i),
                      &block->factors);
        block->first[i] = state.first;
        block->second[i] = state.second;
    }
    precision_narrow(moments_at(run, run->first, index), block->first, run->moment_precision,
                     PARAMETER_BLOCK);
    precision_narrow(moments_at(run, run->second, index), block->second, run->moment_precision,
                     PARAMETER_BLOCK);
}

static inline void adam_at(const Block *block, int i) {
    WeightState state = state_at(block, i);
    adam_update(&state, block->gradients[i], block->owner.decays, &block->constants,
                &block->factors);
    block->first[i] = state.first;
    block->second[i] = state.second;
    block->master[i] = block->weights[i] = state.weight;
}

static void adam_of_block(const void *context, size_t index) {
    const UpdateRun *run = context;
    WideMoments wide;
    Block block = block_of(run, index, &wide);
#pragma omp simd
    for (int i = 0; i < PARAMETER_BLOCK; i++)
        adam_at(&block, i);
    store_moments(run, index, &block);
}

static void adam(Device *device, const UpdateRun *run) {
    if (!run->factors->skip)
        cpu_for_each(device, run->blocks, adam_of_block, run);
}

/* Returns the weight's direction. */
static inline float lamb_moments_at(const Block *block, int i) {
    WeightState state = state_at(block, i);
    advance_moments(&state, block->gradients[i], block->owner.decays, &block->constants,
                    &block->factors);
    block->first[i] = state.first;
    block->second[i] = state.second;
    return direction(state, block->owner.decays, &block->constants);
}

static void lamb_moments_of_block(const void *context, size_t index) {
    const UpdateRun *run = context;
    WideMoments wide;
    Block block = block_of(run, index, &wide);
    float weights = 0;
    float directions = 0;
#pragma omp simd reduction(+ : weights, directions)
    for (int i = 0; i < PARAMETER_BLOCK; i++) {
        float step = lamb_moments_at(&block, i);
        weights += block.master[i] * block.master[i];
        directions += step * step;
    }
    store_moments(run, index, &block);
    run->block_norms[index] = (LambNorms){weights, directions};
}

static void lamb_moments(Device *device, const UpdateRun *run) {
    if (!run->factors->skip)
        cpu_for_each(device, run->blocks, lamb_moments_of_block, run);
}

static void lamb_norms(Device *device, const LambNorms *block_norms, const int32_t *first_blocks,
                       int parameters, LambNorms *parameter_norms) {
    (void)device;
    for (int parameter = 0; parameter < parameters; parameter++) {
        double weights = 0;
        double directions = 0;
        for (int block = first_blocks[parameter]; block < first_blocks[parameter + 1]; block++) {
            weights += block_norms[block].weight;
            directions += block_norms[block].direction;
        }
        parameter_norms[parameter] = (LambNorms){(float)weights, (float)directions};
    }
}

static inline void lamb_weight_at(const Block *block, int i, float step_size) {
    float step = direction(state_at(block, i), block->owner.decays, &block->constants);
    block->master[i] = block->weights[i] = block->master[i] - step_size * step;
}

static void lamb_weights_of_block(const void *context, size_t index) {
    const UpdateRun *run = context;
    WideMoments wide;
    Block block = block_of(run, index, &wide);
    float step_size = lamb_step_size(run->parameter_norms[block.owner.parameter], &block.constants,
                                     &block.factors);
#pragma omp simd
    for (int i = 0; i < PARAMETER_BLOCK; i++)
        lamb_weight_at(&block, i, step_size);
}

static void lamb_weights(Device *device, const UpdateRun *run) {
    if (!run->factors->skip)
        cpu_for_each(device, run->blocks, lamb_weights_of_block, run);
}

const OptimizerKernels *optimizer_cpu_kernels(void) {
    static const OptimizerKernels kernels = {accumulate, measure,      decide,     adam,
                                             false,      lamb_moments, lamb_norms, lamb_weights};
    return &kernels;
}
