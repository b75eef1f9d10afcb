/* The work that a step queues on STREAM_UPDATE, and how that overlaps the model's.
 *
 * Gradients are reduced in buckets while the backward pass is still running, as in PyTorch's
 * DistributedDataParallel. There is one bucket for each stage of model/parameters.h. The update
 * goes through them the other way, and the next forward pass follows one stage behind it:
 *
 *     model    backward L | L-1 | ... | 0 |                     | forward 0 | 1 | ... | L
 *                         | stage_done    |                     ^ stage_ready
 *                         v               v                     |
 *     update              | reduce L  ... | 0 | decide | Adam 0 | 1 | ... | L
 *
 * To reduce is to sum a bucket over the ranks and measure its norm. Clipping and the overflow test
 * need the norm of all buckets, so `decide` is the one point where nothing overlaps. That and the
 * update are the work of a rule in rules/.
 *
 * Sharded, this is ZeRO's first stage (Rajbhandari and others, 2020): a reduce-scatter takes the
 * all-reduce's place, each rank updates its share of a bucket, and an all-gather spreads the new
 * weights.
 *
 * Invariants:
 *   - A bucket's gradients are read only after its `stage_done`. Stage 0's comes last, when the
 *     backward pass reads no more weights, and no weight changes before it.
 *   - A stage's `stage_ready` says both that its weights are new and that its gradients may be
 *     overwritten. Between micro-batches no weight changes, and stage 0's speaks for all.
 *   - Every rank queues the same collectives in the same order. A skipped step queues them too: its
 *     kernels read the decision on the device, and change nothing.
 *   - The host waits only in optimizer_report(), and at the end of 1-bit Adam's warm-up. */
#include "optim/state.h"

/* A flat buffer. */
typedef struct {
    void *values;
    Precision precision;
} Flat;

static void *flat_at(Flat flat, size_t offset) {
    return (char *)flat.values + offset * precision_size(flat.precision);
}

static Flat model_weights(const Model *model) {
    return (Flat){model->weights, model->device->precision};
}

static Flat model_gradients(const Model *model) {
    return (Flat){model->gradients, model->device->precision};
}

static Flat step_gradients(const Optimizer *optimizer) {
    return optimizer->sums ? (Flat){optimizer->sums, PRECISION_FP32}
                           : model_gradients(optimizer->model);
}

static Bucket bucket_of(const Optimizer *optimizer, int stage) {
    return optimizer_bucket(optimizer->model->table, &optimizer->settings, stage);
}

UpdateRun optimizer_own_run(const Optimizer *optimizer, int stage) {
    Bucket bucket = bucket_of(optimizer, stage);
    void *const *state = optimizer->states[stage].arrays;
    size_t first_block = bucket.own_start / PARAMETER_BLOCK;
    Flat gradients = step_gradients(optimizer);
    return (UpdateRun){.first_block = first_block,
                       .blocks = bucket.own_length / PARAMETER_BLOCK,
                       .owners = optimizer->owners + first_block,
                       .gradients = flat_at(gradients, bucket.own_start),
                       .gradient_precision = gradients.precision,
                       .master = state[STATE_WEIGHTS],
                       .first = state[STATE_FIRST_MOMENTS],
                       .second = state[STATE_SECOND_MOMENTS],
                       .moment_precision = optimizer->settings.recipe.moment_precision,
                       .weights = flat_at(model_weights(optimizer->model), bucket.own_start),
                       .block_norms = optimizer->block_norms + first_block,
                       .constants = update_constants(&optimizer->settings.recipe),
                       .factors = &optimizer->scalars->factors,
                       .parameter_norms = optimizer->parameter_norms};
}

static void reduce_and_measure(Optimizer *optimizer, int stage) {
    Bucket bucket = bucket_of(optimizer, stage);
    Collective *collective = optimizer->settings.collective;
    Flat gradients = step_gradients(optimizer);
    void *values = flat_at(gradients, bucket.start);
    if (optimizer->settings.sharded)
        collective->reduce_scatter(collective, values, bucket.own_length, gradients.precision);
    else if (collective && !optimizer->rule->keeps_gradients_apart)
        collective->all_reduce(collective, values, bucket.length, gradients.precision);
    UpdateRun run = optimizer_own_run(optimizer, stage);
    optimizer->kernels->measure(optimizer->model->device, &run,
                                optimizer->norm_parts + stage * NORM_PARTS);
}

void optimizer_collect(Optimizer *optimizer, bool last_of_step) {
    REQUIRE(last_of_step || optimizer->sums);
    const Model *model = optimizer->model;
    Device *device = model->device;
    for (int stage = model->table->stages - 1; stage >= 0; stage--) {
        Bucket bucket = bucket_of(optimizer, stage);
        device->runtime->wait_event(device, STREAM_UPDATE, model->stage_done[stage]);
        if (bucket.length == 0) /* A tiny stage can lie wholly in the bucket before. */
            continue;
        if (optimizer->sums)
            optimizer->kernels->accumulate(device, optimizer->sums + bucket.start,
                                           flat_at(model_gradients(model), bucket.start),
                                           bucket.length / PARAMETER_BLOCK, !optimizer->collecting);
        if (last_of_step)
            reduce_and_measure(optimizer, stage);
    }
    /* The next micro-batch must not overwrite gradients that are still being added. */
    if (!last_of_step)
        device->runtime->record_event(device, STREAM_UPDATE, model->stage_ready[0]);
    optimizer->collecting = !last_of_step;
}

/* Rounded matrices are a tenth of the update's traffic. In FP8 only a prediction reads them, or a
 * cast for a second micro-batch, or for a later rule. */
static bool casts_suffice(const Optimizer *optimizer) {
    return optimizer->settings.only_trains && !optimizer->settings.accumulates &&
           !UPDATE_RULES[optimizer->settings.recipe.kind].warm_up;
}

/* In FP8 a layer's new weights are also cast: by the update itself where it can, which takes the
 * whole layer, and else after it. */
static void update_stage(Optimizer *optimizer, int stage) {
    Model *model = optimizer->model;
    Bucket bucket = bucket_of(optimizer, stage);
    Collective *collective = optimizer->settings.collective;
    bool sharded = optimizer->settings.sharded;
    bool casts = model->settings.fp8 && stage > 0;
    UpdateRun run = optimizer_own_run(optimizer, stage);
    Fp8Weights fp8;
    if (casts && optimizer->rule->can_cast && optimizer->kernels->can_cast && !sharded) {
        fp8 = model_fp8_weights(model, stage - 1);
        run.fp8 = &fp8;
        model->has_only_casts = casts_suffice(optimizer);
        run.weights = model->has_only_casts ? NULL : run.weights;
    }
    if (bucket.length > 0)
        optimizer->rule->update(optimizer, &run);
    if (bucket.length > 0 && sharded)
        collective->all_gather(collective, flat_at(model_weights(model), bucket.start),
                               bucket.own_length * precision_size(model->device->precision));
    if (casts && !run.fp8)
        model_cast_weights(model, stage - 1, STREAM_UPDATE);
}

/* Rules differ in their collectives, so the host must know when a warm-up ends, and only the device
 * knows which steps were skipped. The host therefore waits: once, and once more for each of those.
 * A device that fails says so again at the next wait. */
static void choose_next_rule(Optimizer *optimizer) {
    const UpdateRecipe *recipe = &optimizer->settings.recipe;
    OptimizerProgress progress;
    Error repeated;
    if (optimizer->rule != update_rule_after(recipe, optimizer->queued_steps) &&
        optimizer_read_progress(optimizer, &progress, &repeated))
        optimizer->rule = update_rule_after(recipe, progress.applied_steps);
}

void optimizer_update(Optimizer *optimizer) {
    REQUIRE(!optimizer->collecting);
    Model *model = optimizer->model;
    Device *device = model->device;
    optimizer->rule->prepare(optimizer);
    for (int stage = 0; stage < model->table->stages; stage++) {
        update_stage(optimizer, stage);
        device->runtime->record_event(device, STREAM_UPDATE, model->stage_ready[stage]);
    }
    model->weights_are_cast = true;

    int64_t slot = optimizer->queued_steps++ % OPTIMIZER_REPORTS_KEPT;
    device->runtime->download_async(device, STREAM_UPDATE, &optimizer->reports[slot],
                                    &optimizer->scalars->report, sizeof(StepReport));
    device->runtime->record_event(device, STREAM_UPDATE, optimizer->report_events[slot]);
    choose_next_rule(optimizer);
}

bool optimizer_report(Optimizer *optimizer, int64_t step, StepReport *report, Error *error) {
    int64_t age = optimizer->queued_steps - step;
    REQUIRE(step >= 0 && age > 0 && age <= OPTIMIZER_REPORTS_KEPT);
    Device *device = optimizer->model->device;
    int64_t slot = step % OPTIMIZER_REPORTS_KEPT;
    if (!device->runtime->synchronize_event(device, optimizer->report_events[slot], error))
        return false;
    *report = optimizer->reports[slot];
    return true;
}
