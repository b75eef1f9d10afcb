/* Where a model keeps its weights. A model that only predicts has its layers' matrices packed, if
 * the device can do that. */
#include "base/memory.h"
#include "model/activations.h"
#include "model/ops.h"

/* The most FP32 values that are on the device at once on their way to being rounded. */
enum { UPLOAD_VALUES = 1 << 20 };

/* How much of the flat buffer the model holds as it is. */
static size_t unpacked_length(const Model *model) {
    return model->packing ? model->table->stage_starts[1] : model->table->length;
}

/* The bytes that the packed matrices before `end` take. */
static size_t packed_offset(const Model *model, const Device *device, const Parameter *end) {
    size_t offset = 0;
    for (const Parameter *matrix = model->table->parameters; matrix < end; matrix++)
        if (matrix->offset >= unpacked_length(model))
            offset +=
                ROUND_UP(device->ops->packed_bytes(model->packing, matrix->rows, matrix->columns),
                         ARENA_ALIGNMENT);
    return offset;
}

void weights_lay_out(Model *model, Arena *arena, const Device *device, size_t length) {
    const ParameterTable *table = model->table;
    ModelUse use = model->settings.use;
    REQUIRE(device->ops->pack || use != MODEL_PREDICTS_INT8);
    model->packing = device->ops->pack ? packing_for(device, use) : PACKING_NONE;
    if (model->packing)
        length = unpacked_length(model);
    arena->part = PART_WEIGHTS;
    model->weights = arena_take(arena, length, precision_size(device->precision));
    model->packed =
        arena_take(arena, packed_offset(model, device, table->parameters + table->count), 1);
    arena->part = PART_WORKSPACE;
    if (device->precision != PRECISION_FP32)
        model->upload_buffer = arena_take(arena, UPLOAD_VALUES, sizeof(float));
}

void *weights_packed(const Model *model, const Parameter *parameter) {
    return parameter->offset < unpacked_length(model)
               ? NULL
               : model->packed + packed_offset(model, model->device, parameter);
}

static void upload_run(Model *model, const float *weights, size_t first, size_t count) {
    Device *device = model->device;
    void *target = (char *)model->weights + first * precision_size(device->precision);
    bool rounds = device->precision != PRECISION_FP32;
    device->runtime->upload(device, rounds ? model->upload_buffer : target, weights + first,
                            count * sizeof(float));
    if (rounds)
        device->ops->narrow(device, target, model->upload_buffer, count);
}

/* `to_clear` is NULL, or `weights` again. */
static bool fill(Model *model, const float *weights, float *to_clear, Error *error) {
    Device *device = model->device;
    const ParameterTable *table = model->table;
    device->runtime->wait_stream(device, STREAM_MAIN, STREAM_UPDATE);
    model->weights_are_cast = false;
    for (size_t done = 0; done < unpacked_length(model); done += UPLOAD_VALUES) {
        size_t count = MIN_OF(unpacked_length(model) - done, UPLOAD_VALUES);
        upload_run(model, weights, done, count);
        if (to_clear)
            memory_clear(to_clear + done, count * sizeof(float));
    }
    for (const Parameter *one = table->parameters; one < table->parameters + table->count; one++) {
        void *packed = weights_packed(model, one);
        if (packed)
            device->ops->pack(device, model->packing, one->rows, one->columns,
                              weights + one->offset, packed);
        if (packed && to_clear)
            memory_clear(to_clear + one->offset, parameter_size(one) * sizeof(float));
    }
    return device->runtime->synchronize(device, error);
}

bool model_set_weights(Model *model, const float *weights, Error *error) {
    return fill(model, weights, NULL, error);
}

bool model_move_weights(Model *model, float *weights, Error *error) {
    return fill(model, weights, weights, error);
}

Fp8Weights model_fp8_weights(const Model *model, int layer) {
    Fp8Weights fp8;
    for (LayerLinear linear = 0; linear < LINEAR_COUNT; linear++)
        fp8.matrices[linear] = activations_fp8(model, layer, linear, OPERAND_WEIGHT);
    return fp8;
}

void model_cast_weights(const Model *model, int layer, Stream stream) {
    REQUIRE(!model->has_only_casts);
    Device *device = model->device;
    Fp8Weights fp8 = model_fp8_weights(model, layer);
    for (LayerLinear linear = 0; linear < LINEAR_COUNT; linear++) {
        size_t offset = parameter_find(model->table, linear_role(linear), layer)->offset;
        device->ops->cast_fp8(device, stream, &fp8.matrices[linear],
                              (char *)model->weights + offset * precision_size(device->precision));
    }
}
