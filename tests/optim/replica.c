#include "tests/optim/replica.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/cpu/cpu.h"
#include "model/cuda/cuda.h"
#include "tests/support.h"

enum { DROPOUT_SEED = 7 };

int target_precisions(DeviceKind kind) {
    if (kind == DEVICE_CPU)
        return 1;
    Error why = {0};
    if (cuda_count_devices(&why) > 0)
        return PRECISION_BF16 + 1;
    printf("Skipped: %s\n", why.message);
    return 0;
}

bool replica_open(Replica *replica, Target target, const ParameterTable *table,
                  const float *weights, const OptimizerSettings *settings, Error *error) {
    int longest = table->config.max_positions;
    BatchLimits limits = {MOST_WINDOWS * longest, MOST_WINDOWS, longest};
    *replica =
        (Replica){.device = target.kind == DEVICE_CPU ? cpu_open(0, error)
                                                      : cuda_open(0, target.precision, error)};
    if (!replica->device)
        return false;
    replica->model = model_create(replica->device, table,
                                  (ModelSettings){.limits = limits, .use = MODEL_TRAINS}, error);
    if (!replica->model || !model_set_weights(replica->model, weights, error))
        return false;
    replica->optimizer = optimizer_create(replica->model, settings, weights, error);
    if (!replica->optimizer)
        return false;
    replica->builder = batch_builder_create(replica->device, &table->config, limits, error);
    return replica->builder != NULL;
}

void replica_close(Replica *replica) {
    batch_builder_free(replica->builder);
    optimizer_free(replica->optimizer);
    model_free(replica->model);
    device_close(replica->device);
    *replica = (Replica){0};
}

const Batch *replica_send(Replica *replica, const Windows *windows, int64_t step, int part,
                          int parts) {
    for (int i = part; i < windows->count; i += parts) {
        size_t bytes = (size_t)windows->shapes[i].length * sizeof(int32_t);
        memcpy(batch_add_window(replica->builder, windows->shapes[i]), windows->tokens[i], bytes);
        if (replica->model->table->config.head == HEAD_MLM)
            memcpy(batch_window_targets(replica->builder), windows->targets[i], bytes);
    }
    return batch_send(replica->builder, batch_header(DROPOUT_SEED, step, windows->count));
}

void replica_step(Replica *replica, const Windows *windows, int64_t step, int micro_batches) {
    for (int part = 0; part < micro_batches; part++) {
        model_forward_backward(replica->model,
                               replica_send(replica, windows, step, part, micro_batches));
        optimizer_collect(replica->optimizer, part == micro_batches - 1);
    }
    optimizer_update(replica->optimizer);
}

bool replica_download(Replica *replica, const void *buffer, float *values, Error *error) {
    Device *device = replica->device;
    size_t count = replica->model->table->length;
    float *raw = new_floats(count);
    bool ok = device->runtime->download(device, raw, buffer,
                                        count * precision_size(device->precision), error);
    precision_widen(values, raw, device->precision, count);
    free(raw);
    return ok;
}

float *new_floats(size_t count) {
    Error error = {0};
    float *values = memory_allocate(count, sizeof *values, &error);
    assert_ok(values, &error);
    return values;
}
