#include "tests/model/ops/harness.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"

enum {
    ALIGNMENT = 256,
    GUARD_BYTES = 4096,
    POISON = 0xFF, /* NaN in every format */
    PERIOD = 8191, /* random values repeat after this many: a prime, so no two rows are alike */
    VOCAB_SIZE = 1000,
    FEWEST_POSITIONS = 512,
};

static Precision format_of(const Harness *harness, const Tensor *tensor) {
    return tensor->fp32 ? PRECISION_FP32 : harness->device->precision;
}

static size_t bytes_of(const Harness *harness, const Tensor *tensor) {
    return tensor->imagined ? 0 : tensor->count * precision_size(format_of(harness, tensor));
}

const Tensor *harness_find(const Harness *harness, const char *name) {
    for (int i = 0; i < harness->tensor_count; i++)
        if (strcmp(harness->tensors[i].name, name) == 0)
            return &harness->tensors[i];
    return NULL;
}

void declare(Harness *harness, Tensor tensor) {
    REQUIRE(harness->tensor_count < MAX_TENSORS);
    if (tensor.shares) {
        const Tensor *owner = harness_find(harness, tensor.shares);
        REQUIRE(owner && owner->count == tensor.count);
        tensor.offset = owner->offset;
    } else {
        tensor.offset = harness->bytes;
        harness->bytes += ROUND_UP(bytes_of(harness, &tensor), ALIGNMENT) + GUARD_BYTES;
    }
    harness->tensors[harness->tensor_count++] = tensor;
}

void *on_device(const Harness *harness, const char *name) {
    const Tensor *tensor = harness_find(harness, name);
    return tensor ? harness->memory + tensor->offset : NULL;
}

double *exact(const Harness *harness, const char *name) {
    const Tensor *tensor = harness_find(harness, name);
    return tensor ? tensor->exact : NULL;
}

double dropout_factor(const Harness *harness, Dropout dropout, const BatchWindow *window, int head,
                      int position, int column) {
    uint32_t bits = dropout_keep_bits(dropout, harness->batch->header->dropout_key, window->id,
                                      head, position, column / 32);
    return bits >> column % 32 & 1 ? dropout_scale(dropout) : 0;
}

/* Every third window of a batch has no label, and half of the tokens are one of a few words. */
static void add_window(const Harness *harness, int index, int length, Random *random) {
    WindowShape shape = {.length = length,
                         .second_segment = (length + 2) / 3,
                         .id = 70001 - 997 * index,
                         .answer_start = BATCH_NO_ANSWER,
                         .answer_end = BATCH_NO_ANSWER};
    if (index % 3 != 2) {
        shape.answer_start = (int)random_below(random, length);
        shape.answer_end = index % 2 ? length - 1 : (int)random_below(random, length);
    }
    if (index % 6 == 4) /* "no answer" */
        shape.answer_start = shape.answer_end = 0;
    int32_t *tokens = batch_add_window(harness->builder, shape);
    for (int i = 0; i < length; i++)
        tokens[i] = VOCAB_SIZE - 1 - (int32_t)random_below(random, i % 2 ? 8 : VOCAB_SIZE);
    if (harness->config.head == HEAD_MLM && index % 3 != 2)
        for (int i = length - 1; i >= 0; i -= 7)
            batch_window_targets(harness->builder)[i] = tokens[i] % harness->config.intermediate;
}

static BatchLimits limits_of(const int *lengths) {
    BatchLimits limits = {0};
    for (; lengths[limits.windows]; limits.windows++) {
        limits.tokens += lengths[limits.windows];
        limits.window_length = MAX_OF(limits.window_length, lengths[limits.windows]);
    }
    return limits.windows > 0 ? limits : (BatchLimits){1, 1, 1};
}

static bool send_batch(Harness *harness, Error *error) {
    const int *lengths = harness->shape.lengths;
    BatchLimits limits = limits_of(lengths);
    if (!harness->device->ops->reserve(harness->device, &harness->config, limits, MODEL_TRAINS,
                                       error))
        return false;
    harness->builder = batch_builder_create(harness->device, &harness->config, limits, error);
    if (!harness->builder)
        return false;
    Random random = random_stream(1, RANDOM_SAMPLING, 0);
    for (int i = 0; lengths[i]; i++)
        add_window(harness, i, lengths[i], &random);
    harness->batch = batch_send(harness->builder, batch_header(1, 7, limits.windows + 1));
    harness->rows = (size_t)harness->batch->rows;
    return true;
}

static void fill(const Harness *harness, int index, Precision rounding) {
    const Tensor *tensor = &harness->tensors[index];
    if (tensor->imagined || (tensor->mean == 0 && tensor->deviation == 0))
        return;
    float values[PERIOD];
    char packed[sizeof values];
    size_t count = MIN_OF(tensor->count, PERIOD);
    Random random = random_stream(1, RANDOM_WEIGHTS, index);
    for (size_t i = 0; i < count; i++)
        values[i] = tensor->mean + tensor->deviation * random_normal(&random);
    if (!tensor->fp32) {
        precision_narrow(packed, values, rounding, count);
        precision_widen(values, packed, rounding, count);
    }
    precision_narrow(packed, values, format_of(harness, tensor), count);

    size_t period = PERIOD * precision_size(format_of(harness, tensor));
    size_t bytes = bytes_of(harness, tensor);
    for (size_t done = 0; done < bytes; done += period)
        memcpy(harness->before + tensor->offset + done, packed, MIN_OF(period, bytes - done));
}

bool harness_create(Harness *harness, const Operation *operation, const Case *shape, Device *device,
                    Precision rounding, Error *error) {
    int positions = MAX_OF(limits_of(shape->lengths).window_length, FEWEST_POSITIONS);
    *harness = (Harness){.operation = operation,
                         .shape = *shape,
                         .device = device,
                         .config = {.vocab_size = VOCAB_SIZE,
                                    .max_positions = positions + 2,
                                    .first_position = 2,
                                    .token_types = 3,
                                    .head = operation->head,
                                    .layers = 1,
                                    .hidden = shape->hidden,
                                    .heads = shape->heads,
                                    .intermediate = shape->intermediate,
                                    .embedding_norm = true,
                                    .gated = true, /* for scratch that has room for either */
                                    .norm_epsilon = 1e-12F,
                                    .hidden_dropout = 0.1F,
                                    .attention_dropout = 0.1F},
                         .bytes = GUARD_BYTES};
    if (operation->head == HEAD_MLM) /* Its cases give the logits that width. */
        harness->config.vocab_size = MAX_OF(shape->intermediate, VOCAB_SIZE);
    if (!send_batch(harness, error))
        return false;
    operation->declare(harness);

    harness->memory = device->runtime->allocate(device, MEMORY_DEVICE, harness->bytes, error);
    harness->before = memory_allocate(3, harness->bytes, error);
    if (!harness->memory || !harness->before)
        return false;
    harness->after_forward = harness->before + harness->bytes;
    harness->after_backward = harness->after_forward + harness->bytes;
    memset(harness->before, POISON, harness->bytes);
    for (int i = 0; i < harness->tensor_count; i++)
        fill(harness, i, rounding);
    return true;
}

void harness_free(Harness *harness) {
    harness->device->runtime->release(harness->device, MEMORY_DEVICE, harness->memory);
    if (harness->builder)
        batch_builder_free(harness->builder);
    free(harness->before);
}

bool harness_run(Harness *harness, Error *error) {
    Device *device = harness->device;
    const Runtime *runtime = device->runtime;
    const Pass *passes = harness->operation->passes;
    runtime->upload(device, harness->memory, harness->before, harness->bytes);
    passes[0].queue(harness);
    if (!runtime->download(device, harness->after_forward, harness->memory, harness->bytes, error))
        return false;
    for (int i = 1; i < MAX_PASSES && passes[i].queue; i++)
        passes[i].queue(harness);
    device->ops->finish_sums(device);
    return runtime->download(device, harness->after_backward, harness->memory, harness->bytes,
                             error);
}

static float *read_values(const Harness *harness, const Tensor *tensor, const char *block) {
    Error error;
    float *values = memory_allocate(tensor->count, sizeof(float), &error);
    REQUIRE(values);
    if (!tensor->imagined)
        precision_widen(values, block + tensor->offset, format_of(harness, tensor), tensor->count);
    return values;
}

float *harness_outcome(const Harness *harness, const Tensor *tensor) {
    return read_values(harness, tensor,
                       tensor->role == RESULT ? harness->after_forward : harness->after_backward);
}

float *harness_start(const Harness *harness, const Tensor *tensor) {
    return read_values(harness, tensor, harness->before);
}

static bool may_be_written(const Harness *harness, const Tensor *tensor) {
    for (int i = 0; i < harness->tensor_count; i++) {
        const Tensor *other = &harness->tensors[i];
        if (other->offset == tensor->offset && other->role != ARGUMENT && other->role != SEED)
            return true;
    }
    return false;
}

static bool changed(const Harness *harness, size_t offset, size_t bytes) {
    return memcmp(harness->before + offset, harness->after_backward + offset, bytes) != 0;
}

bool harness_damaged(const Harness *harness, const Tensor *tensor) {
    size_t bytes = bytes_of(harness, tensor);
    size_t reach = GUARD_BYTES / 2; /* the other half of a zone is the neighbour's */
    return changed(harness, tensor->offset - reach, reach) ||
           changed(harness, tensor->offset + bytes, ROUND_UP(bytes, ALIGNMENT) - bytes + reach) ||
           (!may_be_written(harness, tensor) && changed(harness, tensor->offset, bytes));
}
