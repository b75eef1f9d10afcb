/* Threads take whole blocks, so results do not depend on how many there are. */
#include "optim/rules/onebit.h"

#include "model/cpu/cpu.h"

static void clip_own(Device *device, const float *parts, int part_count, int ranks, float clip,
                     LossState *loss, float *gradient_factor) {
    (void)device;
    double sum_of_squares = 0;
    for (int part = 0; part < part_count; part++)
        sum_of_squares += parts[part];
    loss->sum_of_squares = (float)sum_of_squares;
    *gradient_factor = own_gradient_factor(sum_of_squares, ranks, clip, loss->scale);
}

/* `values` and `second` are those of block number `block`. */
static void compress(float *values, const float *second, Compression into, size_t block) {
    float *residuals = into.residuals + block * PARAMETER_BLOCK;
    double sum_of_squares = 0; /* Many values are alike, so in FP32 their roundings would add up. */
    int taking_part = 0;
#pragma omp simd reduction(+ : sum_of_squares, taking_part)
    for (int i = 0; i < PARAMETER_BLOCK; i++) {
        values[i] = takes_part(second[i]) ? values[i] + residuals[i] : 0;
        sum_of_squares += values[i] * values[i];
        taking_part += takes_part(second[i]);
    }
    Packet packet = {.scale = packet_scale((float)sum_of_squares, taking_part)};
    for (int i = 0; i < PARAMETER_BLOCK; i++) {
        packet.negative[i / SIGNS_PER_WORD] |= (uint32_t)(values[i] < 0) << (i % SIGNS_PER_WORD);
        residuals[i] = takes_part(second[i]) ? residual_of(values[i], packet.scale) : 0;
    }
    into.packets[block] = packet;
}

typedef struct {
    const UpdateRun *run;
    float gradient_factor;
    Compression into;
} WorkerArgs;

static void worker_block(const void *context, size_t block) {
    const WorkerArgs *args = context;
    const UpdateRun *run = args->run;
    size_t offset = block * PARAMETER_BLOCK;
    const float *gradients = (const float *)run->gradients + offset;
    float *first = (float *)run->first + offset;
    float values[PARAMETER_BLOCK];
    for (int i = 0; i < PARAMETER_BLOCK; i++)
        values[i] = own_momentum(first[i], gradients[i] * args->gradient_factor, &run->constants);
    if (args->into.packets)
        compress(values, (const float *)run->second + offset, args->into, block);
    else
        memcpy(first, values, sizeof values);
}

static void compress_own(Device *device, const UpdateRun *run, const float *gradient_factor,
                         Compression into) {
    if (!run->factors->skip)
        cpu_for_each(device, run->blocks, worker_block, &(WorkerArgs){run, *gradient_factor, into});
}

typedef struct {
    const ServerRun *run;
    Compression into;
} ServerArgs;

static void server_block(const void *context, size_t block) {
    const ServerArgs *args = context;
    const ServerRun *run = args->run;
    float values[PARAMETER_BLOCK];
    for (int i = 0; i < PARAMETER_BLOCK; i++)
        values[i] = mean_of_ranks(run->packets + block, run->stride, run->ranks, i);
    compress(values, run->second + block * PARAMETER_BLOCK, args->into, block);
}

static void compress_mean(Device *device, const ServerRun *run, Compression into) {
    if (!run->factors->skip)
        cpu_for_each(device, run->blocks, server_block, &(ServerArgs){run, into});
}

typedef struct {
    const UpdateRun *run;
    const Packet *packets;
} UpdateArgs;

static void update_block(const void *context, size_t block) {
    const UpdateArgs *args = context;
    const UpdateRun *run = args->run;
    const Packet *packet = args->packets ? args->packets + block : NULL;
    size_t offset = block * PARAMETER_BLOCK;
    float *master = run->master + offset;
    float *weights = (float *)run->weights + offset;
    float *first = (float *)run->first + offset;
    const float *second = (const float *)run->second + offset;
    BlockOwner owner = run->owners[block];
    UpdateConstants constants = run->constants;
    float rate = run->factors->rate * owner.rate_factor;
    for (int i = 0; packet && i < PARAMETER_BLOCK; i++)
        first[i] = packet_value(packet, i);
#pragma omp simd
    for (int i = 0; i < PARAMETER_BLOCK; i++) {
        first[i] = takes_part(second[i]) ? first[i] : 0;
        master[i] = weights[i] = frozen_update((WeightState){master[i], first[i], second[i]},
                                               owner.decays, rate, &constants);
    }
}

static void update(Device *device, const UpdateRun *run, const Packet *packets) {
    if (!run->factors->skip)
        cpu_for_each(device, run->blocks, update_block, &(UpdateArgs){run, packets});
}

const OnebitKernels *onebit_cpu_kernels(void) {
    static const OnebitKernels kernels = {clip_own, compress_own, compress_mean, update};
    return &kernels;
}
