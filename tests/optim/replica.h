/* A model with its optimizer, on a device of its own: what one rank of a run holds. */
#ifndef TESTS_OPTIM_REPLICA_H
#define TESTS_OPTIM_REPLICA_H

#include "optim/optimizer.h"

typedef struct {
    DeviceKind kind;
    Precision precision;
} Target;

/* Returns how many precisions, from PRECISION_FP32 on, this kind of device has: 0, after printing
 * why, when there is no such device. */
int target_precisions(DeviceKind kind);

enum { MOST_WINDOWS = 8, LONGEST_WINDOW = 144 };

typedef struct {
    WindowShape shapes[MOST_WINDOWS];
    int32_t tokens[MOST_WINDOWS][LONGEST_WINDOW];
    int32_t targets[MOST_WINDOWS][LONGEST_WINDOW]; /* with HEAD_MLM */
    int count;
} Windows;

typedef struct {
    Device *device;
    Model *model;
    Optimizer *optimizer;
    BatchBuilder *builder;
} Replica;

/* Close it also after a failure. */
bool replica_open(Replica *replica, Target target, const ParameterTable *table,
                  const float *weights, const OptimizerSettings *settings, Error *error);
void replica_close(Replica *replica);

/* Sends part number `part` of `parts` of the windows, which may be empty. */
const Batch *replica_send(Replica *replica, const Windows *windows, int64_t step, int part,
                          int parts);

/* Queues a whole step, and waits for nothing. */
void replica_step(Replica *replica, const Windows *windows, int64_t step, int micro_batches);

/* Widens a flat buffer in the device's memory and precision into `values`. */
bool replica_download(Replica *replica, const void *buffer, float *values, Error *error);

/* `count` zeros, for the caller to free. */
float *new_floats(size_t count);

#endif
