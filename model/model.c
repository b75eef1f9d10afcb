#include "model/model.h"

#include <stdlib.h>

#include "base/memory.h"
#include "model/activations.h"
#include "model/encoder.h"

/* A prediction this small would wait for its kernels to be launched, and has few shapes. A larger
 * one seldom has the shape of an earlier one, so its graph would not be used again. */
enum { MOST_GRAPHED_ROWS = 512 };

static void lay_out(Model *model, Arena *arena, const Device *device) {
    size_t length = model->table->length + (size_t)MODEL_SPARE_BLOCKS * PARAMETER_BLOCK;
    size_t value_size = precision_size(device->precision);
    weights_lay_out(model, arena, device, length);
    arena->part = PART_GRADIENTS;
    model->gradients =
        model->settings.use == MODEL_TRAINS ? arena_take(arena, length, value_size) : NULL;
    arena->part = PART_WORKSPACE;
    model->loss = arena_take(arena, 1, sizeof(LossState));
    bool fp8 = uses_fp8(model->settings, model->settings.use == MODEL_TRAINS);
    model->fp8_scale_count = fp8 * model->table->config.layers * FP8_PER_LAYER;
    model->fp8_scales = arena_take(arena, (size_t)model->fp8_scale_count, sizeof(Fp8Scale));
    arena->part = PART_ACTIVATIONS;
    activations_lay_out(model->activations, arena, &model->table->config, device, model->settings);
}

void model_measure(Arena *arena, const Device *device, const ParameterTable *table,
                   ModelSettings settings) {
    lay_out(&(Model){.table = table, .settings = settings}, arena, device);
    arena->part = PART_WORKSPACE;
    arena_take(arena,
               device->ops->workspace_bytes(device, &table->config, settings.limits, settings.use),
               1);
}

static bool create_events(Model *model, Error *error) {
    size_t stages = (size_t)model->table->stages;
    model->stage_ready = memory_allocate(2 * stages, sizeof(Event *), error);
    if (!model->stage_ready)
        return false;
    model->stage_done = model->stage_ready + stages;
    for (size_t i = 0; i < 2 * stages; i++) {
        model->stage_ready[i] = model->device->runtime->create_event(model->device, error);
        if (!model->stage_ready[i])
            return false;
    }
    return true;
}

static void upload_first_scalars(Model *model) {
    Device *device = model->device;
    device->runtime->upload(device, model->loss, &(LossState){.scale = 1}, sizeof(LossState));
    Fp8Scale layer[FP8_PER_LAYER];
    for (int i = 0; i < FP8_PER_LAYER; i++)
        layer[i] = fp8_first_scale(i % OPERAND_COUNT, model->settings.use);
    for (int first = 0; first < model->fp8_scale_count; first += FP8_PER_LAYER)
        device->runtime->upload(device, model->fp8_scales + first, layer, sizeof layer);
}

Model *model_create(Device *device, const ParameterTable *table, ModelSettings settings,
                    Error *error) {
    Model *model = memory_allocate(1, sizeof *model, error);
    if (!model)
        return NULL;
    size_t layers_size = (size_t)table->config.layers * sizeof(LayerActivations);
    *model = (Model){.device = device,
                     .table = table,
                     .settings = settings,
                     .activations = memory_allocate(1, sizeof(Activations) + layers_size, error)};
    Arena measured = {0};
    lay_out(model, &measured, device);
    if (model->activations && create_events(model, error) &&
        device->ops->reserve(device, &table->config, settings.limits, settings.use, error))
        model->memory = device->runtime->allocate(device, MEMORY_DEVICE, measured.used, error);
    if (!model->memory) {
        model_free(model);
        return NULL;
    }
    lay_out(model, &(Arena){.base = model->memory}, device);
    upload_first_scalars(model);
    return model;
}

void model_free(Model *model) {
    if (!model)
        return;
    model->device->runtime->drop_graphs(model->device, model);
    model->device->runtime->release(model->device, MEMORY_DEVICE, model->memory);
    free(model->stage_ready);
    free(model->activations);
    free(model);
}

static void require_within_limits(const Model *model, const Batch *batch) {
    BatchLimits most = batch_limits_filled(model->settings.limits, model->device);
    REQUIRE(batch->rows <= most.tokens && batch->window_count <= most.windows);
}

static void queue_passes(void *context) {
    const Model *model = context;
    Pass pass = {model, &model->batch, .trains = model->settings.use == MODEL_TRAINS};
    if (model->passes & PASS_FORWARD)
        encoder_forward(&pass);
    if (model->passes & PASS_BACKWARD)
        encoder_backward(&pass);
}

static void launch_passes(Model *model, const Batch *batch, Passes passes) {
    const Runtime *runtime = model->device->runtime;
    if (batch->header != model->batch.header) /* The graphs hold another builder's addresses. */
        runtime->drop_graphs(model->device, model);
    model->batch = *batch;
    model->passes = passes;
    /* BATCH_MOST_TILES keeps the windows within 16 bits, and the rows within 22. */
    uint64_t shape = (uint64_t)batch->rows << 38 | (uint64_t)batch->pooled_rows << 16 |
                     (uint64_t)batch->window_count;
    runtime->launch_graph(model->device, model, (shape << 1 | batch->is_short) << 2 | passes,
                          queue_passes);
}

const float *model_predict(Model *model, const Batch *batch) {
    REQUIRE(!model->has_only_casts);
    require_within_limits(model, batch);
    if (model->settings.use != MODEL_TRAINS && batch->rows <= MOST_GRAPHED_ROWS)
        launch_passes(model, batch, PASS_FORWARD);
    else
        encoder_forward(&(Pass){.model = model, .batch = batch});
    return model->activations->logits;
}

static void cast_weights(Model *model) {
    for (int layer = 0; layer < model->table->config.layers; layer++) {
        model->device->runtime->wait_event(model->device, STREAM_MAIN,
                                           model->stage_ready[layer + 1]);
        model_cast_weights(model, layer, STREAM_MAIN);
    }
}

/* The first pass only guesses the scales, and what saturates in it misleads the layers above. An
 * overflow leaves the guesses, and needs no alarm: it shows in the logits. */
void model_fix_fp8_scales(Model *model, const Batch *batch) {
    REQUIRE(model->settings.use == MODEL_PREDICTS_FP8);
    for (int pass = 0; pass < 2; pass++) {
        cast_weights(model);
        model_predict(model, batch);
        model->device->ops->update_fp8_scales(model->device, model->fp8_scales,
                                              model->fp8_scale_count, &model->loss->loss);
    }
    cast_weights(model);
}

void model_train(Model *model, const Batch *batch, Passes passes) {
    REQUIRE(model->gradients);
    require_within_limits(model, batch);
    if (model->settings.fp8 && passes & PASS_FORWARD && !model->weights_are_cast)
        cast_weights(model);
    model->weights_are_cast = false; /* The backward pass changes the scales. */
    launch_passes(model, batch, passes);
}
