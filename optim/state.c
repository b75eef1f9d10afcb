#include "optim/state.h"

#include <stdlib.h>

#include "base/memory.h"
#include "model/arena.h"

static size_t shard_count(const OptimizerSettings *settings) {
    return settings->sharded && settings->collective ? (size_t)settings->collective->ranks : 1;
}

Bucket optimizer_bucket(const ParameterTable *table, const OptimizerSettings *settings, int stage) {
    size_t shards = shard_count(settings);
    size_t shard = shards > 1 ? (size_t)settings->collective->rank : 0;
    size_t start = ROUND_UP(table->stage_starts[stage], shards * PARAMETER_BLOCK);
    size_t length = ROUND_UP(table->stage_starts[stage + 1], shards * PARAMETER_BLOCK) - start;
    return (Bucket){.start = start,
                    .length = length,
                    .own_start = start + shard * (length / shards),
                    .own_length = length / shards};
}

static size_t padded_length(const ParameterTable *table, const OptimizerSettings *settings) {
    return ROUND_UP(table->length, shard_count(settings) * PARAMETER_BLOCK);
}

static Precision precision_of(const OptimizerSettings *settings, StateKind kind) {
    return kind == STATE_WEIGHTS ? PRECISION_FP32 : settings->recipe.moment_precision;
}

static void lay_out_states(Optimizer *optimizer, Arena *arena, Arena *host,
                           const ParameterTable *table) {
    const OptimizerSettings *settings = &optimizer->settings;
    arena->part = host->part = PART_OPTIMIZER;
    for (int stage = 0; stage < table->stages; stage++) {
        bool offloaded = stage >= table->stages - settings->offloaded_stages;
        size_t length = optimizer_bucket(table, settings, stage).own_length;
        BucketState state;
        for (StateKind kind = 0; kind < STATE_COUNT; kind++)
            state.arrays[kind] = arena_take(offloaded ? host : arena, length,
                                            precision_size(precision_of(settings, kind)));
        if (optimizer->states)
            optimizer->states[stage] = state;
    }
}

static void lay_out(Optimizer *optimizer, Arena *arena, Arena *host, const ParameterTable *table) {
    const OptimizerSettings *settings = &optimizer->settings;
    size_t length = padded_length(table, settings);
    size_t blocks = length / PARAMETER_BLOCK;
    size_t parameters = (size_t)table->count;
    lay_out_states(optimizer, arena, host, table);
    if (UPDATE_RULES[settings->recipe.kind].lay_out)
        UPDATE_RULES[settings->recipe.kind].lay_out(optimizer, arena, table);
    arena->part = PART_GRADIENTS;
    if (settings->accumulates)
        optimizer->sums = arena_take(arena, length, sizeof(float));
    arena->part = PART_WORKSPACE;
    if (shard_count(settings) > 1) {
        size_t longest = 0;
        for (int stage = 0; stage < table->stages; stage++)
            longest = MAX_OF(longest, optimizer_bucket(table, settings, stage).length);
        optimizer->gathered = arena_take(arena, longest, sizeof(float));
    }
    optimizer->norm_parts = arena_take(arena, (size_t)table->stages * NORM_PARTS, sizeof(float));
    optimizer->scalars = arena_take(arena, 1, sizeof(OptimizerScalars));
    optimizer->owners = arena_take(arena, blocks, sizeof(BlockOwner));
    optimizer->first_blocks = arena_take(arena, parameters + 1, sizeof(int32_t));
    optimizer->block_norms = arena_take(arena, blocks, sizeof(LambNorms));
    optimizer->parameter_norms = arena_take(arena, parameters, sizeof(LambNorms));
}

void optimizer_measure(Arena *arena, Arena *host, const ParameterTable *table,
                       const OptimizerSettings *settings) {
    lay_out(&(Optimizer){.settings = *settings}, arena, host, table);
}

static float rate_factor(const UpdateRecipe *recipe, const ParameterTable *table,
                         const Parameter *parameter) {
    ModuleScope scope = ROLE_TRAITS[parameter->role].scope;
    if (recipe->layer_decay == 0 || scope == SCOPE_AFTER_LAYERS || scope == SCOPE_HEAD)
        return 1;
    int layer = scope == SCOPE_LAYER ? parameter->layer : -1;
    return (float)pow(recipe->layer_decay, table->config.layers + 1 - layer);
}

static bool describe_blocks(Optimizer *optimizer, Error *error) {
    const ParameterTable *table = optimizer->model->table;
    Device *device = optimizer->model->device;
    size_t blocks = table->length / PARAMETER_BLOCK;
    size_t edges = (size_t)table->count + 1;
    BlockOwner *owners = memory_allocate(blocks, sizeof *owners, error);
    int32_t *first_blocks = memory_allocate(edges, sizeof *first_blocks, error);
    bool ok = owners && first_blocks;
    if (ok) {
        first_blocks[table->count] = (int32_t)blocks;
        for (int index = table->count - 1; index >= 0; index--) {
            const Parameter *parameter = &table->parameters[index];
            BlockOwner owner = {index, parameter->vector ? 0.0F : 1.0F,
                                rate_factor(&optimizer->settings.recipe, table, parameter)};
            first_blocks[index] = (int32_t)(parameter->offset / PARAMETER_BLOCK);
            for (int32_t block = first_blocks[index]; block < first_blocks[index + 1]; block++)
                owners[block] = owner;
        }
        device->runtime->upload(device, optimizer->owners, owners, blocks * sizeof *owners);
        device->runtime->upload(device, optimizer->first_blocks, first_blocks,
                                edges * sizeof *first_blocks);
    }
    free(owners);
    free(first_blocks);
    return ok;
}

static bool take_memory(Optimizer *optimizer, Error *error) {
    Device *device = optimizer->model->device;
    const Runtime *runtime = device->runtime;
    const ParameterTable *table = optimizer->model->table;
    for (int slot = 0; slot < OPTIMIZER_REPORTS_KEPT; slot++) {
        optimizer->report_events[slot] = runtime->create_event(device, error);
        if (!optimizer->report_events[slot])
            return false;
    }
    optimizer->reports = runtime->allocate(device, MEMORY_PINNED,
                                           OPTIMIZER_REPORTS_KEPT * sizeof(StepReport), error);
    Arena arena = {0};
    Arena host = {0};
    optimizer_measure(&arena, &host, table, &optimizer->settings);
    optimizer->states = memory_allocate((size_t)table->stages, sizeof(BucketState), error);
    optimizer->memory = runtime->allocate(device, MEMORY_DEVICE, arena.used, error);
    optimizer->host_memory = runtime->allocate(device, MEMORY_PINNED, host.used, error);
    lay_out(optimizer, &(Arena){.base = optimizer->memory},
            &(Arena){.base = optimizer->host_memory}, table);
    return optimizer->reports && optimizer->states && optimizer->memory && optimizer->host_memory;
}

static void choose_kernels(Optimizer *optimizer) {
#ifdef BERT_SQUAD_HAVE_CUDA
    if (optimizer->model->device->kind == DEVICE_CUDA) {
        optimizer->kernels = optimizer_cuda_kernels();
        optimizer->onebit.kernels = onebit_cuda_kernels();
        return;
    }
#endif
    REQUIRE(optimizer->model->device->kind == DEVICE_CPU);
    optimizer->kernels = optimizer_cpu_kernels();
    optimizer->onebit.kernels = onebit_cpu_kernels();
}

Optimizer *optimizer_create(Model *model, const OptimizerSettings *settings, const float *weights,
                            Error *error) {
    REQUIRE(model->gradients && shard_count(settings) <= MODEL_SPARE_BLOCKS);
    Optimizer *optimizer = memory_allocate(1, sizeof *optimizer, error);
    if (!optimizer)
        return NULL;
    *optimizer = (Optimizer){.model = model, .settings = *settings};
    choose_kernels(optimizer);
    optimizer->settings.sharded = shard_count(settings) > 1;
    OptimizerProgress start = {.last_overflow = -1,
                               .loss_scale = settings->recipe.loss_scaling.initial,
                               .hysteresis_left = settings->recipe.loss_scaling.hysteresis};
    if (take_memory(optimizer, error) && describe_blocks(optimizer, error) &&
        optimizer_write(optimizer, STATE_WEIGHTS, weights, error) &&
        optimizer_write_progress(optimizer, &start, error))
        return optimizer;
    optimizer_free(optimizer);
    return NULL;
}

void optimizer_free(Optimizer *optimizer) {
    if (!optimizer)
        return;
    Device *device = optimizer->model->device;
    device->runtime->release(device, MEMORY_DEVICE, optimizer->memory);
    device->runtime->release(device, MEMORY_PINNED, optimizer->reports);
    device->runtime->release(device, MEMORY_PINNED, optimizer->host_memory);
    free(optimizer->states);
    free(optimizer);
}

/* The values of a run that a host's flat buffer, which has no padding, holds. */
static size_t unpadded(const ParameterTable *table, size_t start, size_t length) {
    return start < table->length ? MIN_OF(length, table->length - start) : 0;
}

static bool download_widened(Device *device, float *target, const void *source, Precision precision,
                             size_t count, Error *error) {
    if (precision == PRECISION_FP32)
        return device->runtime->download(device, target, source, count * sizeof *target, error);
    uint16_t *packed = memory_allocate(count, sizeof *packed, error);
    bool ok =
        packed && device->runtime->download(device, packed, source, count * sizeof *packed, error);
    if (ok)
        precision_widen(target, packed, precision, count);
    free(packed);
    return ok;
}

static bool upload_narrowed(Device *device, void *target, const float *source, Precision precision,
                            size_t count, Error *error) {
    if (precision == PRECISION_FP32) {
        device->runtime->upload(device, target, source, count * sizeof *source);
        return true;
    }
    uint16_t *packed = memory_allocate(count, sizeof *packed, error);
    if (!packed)
        return false;
    precision_narrow(packed, source, precision, count);
    device->runtime->upload(device, target, packed, count * sizeof *packed);
    free(packed);
    return true;
}

/* The runtime has no copy within a device, so this rank's share goes by way of `values`. */
static bool read_bucket(Optimizer *optimizer, StateKind kind, int stage, float *values,
                        Error *error) {
    Device *device = optimizer->model->device;
    const Runtime *runtime = device->runtime;
    const ParameterTable *table = optimizer->model->table;
    Bucket bucket = optimizer_bucket(table, &optimizer->settings, stage);
    size_t own = unpadded(table, bucket.own_start, bucket.own_length);
    if (own > 0 &&
        !download_widened(device, values + bucket.own_start, optimizer->states[stage].arrays[kind],
                          precision_of(&optimizer->settings, kind), own, error))
        return false;
    if (!optimizer->settings.sharded || bucket.length == 0)
        return true;
    if (own > 0)
        runtime->upload(device, optimizer->gathered + (bucket.own_start - bucket.start),
                        values + bucket.own_start, own * sizeof *values);
    runtime->wait_stream(device, STREAM_UPDATE, STREAM_MAIN);
    Collective *collective = optimizer->settings.collective;
    collective->all_gather(collective, optimizer->gathered, bucket.own_length * sizeof(float));
    return runtime->download(device, values + bucket.start, optimizer->gathered,
                             unpadded(table, bucket.start, bucket.length) * sizeof *values, error);
}

bool optimizer_read(Optimizer *optimizer, StateKind kind, float *values, Error *error) {
    for (int stage = 0; stage < optimizer->model->table->stages; stage++)
        if (!read_bucket(optimizer, kind, stage, values, error))
            return false;
    return true;
}

bool optimizer_write(Optimizer *optimizer, StateKind kind, const float *values, Error *error) {
    Device *device = optimizer->model->device;
    const ParameterTable *table = optimizer->model->table;
    device->runtime->wait_stream(device, STREAM_MAIN, STREAM_UPDATE);
    for (int stage = 0; stage < table->stages; stage++) {
        Bucket bucket = optimizer_bucket(table, &optimizer->settings, stage);
        size_t own = unpadded(table, bucket.own_start, bucket.own_length);
        if (own > 0 && !upload_narrowed(device, optimizer->states[stage].arrays[kind],
                                        values + bucket.own_start,
                                        precision_of(&optimizer->settings, kind), own, error))
            return false;
    }
    return device->runtime->synchronize(device, error);
}

bool optimizer_read_progress(Optimizer *optimizer, OptimizerProgress *progress, Error *error) {
    Device *device = optimizer->model->device;
    return device->runtime->download(device, progress, &optimizer->scalars->progress,
                                     sizeof *progress, error);
}

bool optimizer_write_progress(Optimizer *optimizer, const OptimizerProgress *progress,
                              Error *error) {
    Device *device = optimizer->model->device;
    const Runtime *runtime = device->runtime;
    runtime->wait_stream(device, STREAM_MAIN, STREAM_UPDATE);
    runtime->upload(device, &optimizer->scalars->progress, progress, sizeof *progress);
    runtime->upload(device, optimizer->model->loss, &(LossState){.scale = progress->loss_scale},
                    sizeof(LossState));
    optimizer->queued_steps = progress->steps;
    optimizer->rule = update_rule_after(&optimizer->settings.recipe, progress->applied_steps);
    return runtime->synchronize(device, error);
}
