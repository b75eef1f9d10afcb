/* Each optimizer, schedule and loss scaler on TESTED_DEVICE against reference.h, after every step,
 * on made-up gradients. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/random.h"
#include "tests/optim/checks.h"
#include "tests/optim/reference.h"
#include "tests/optim/replica.h"
#include "tests/support.h"

static const double TOLERANCE = 1e-5;

typedef struct {
    const char *name;
    const char *steps; /* a letter each: '.' is clean, 'i' has an infinity, 'n' has a NaN */
    int micro_batches;
    UpdateRecipe recipe;
} Case;

#define MOMENTS .beta1 = 0.9, .beta2 = 0.999, .epsilon = 1e-8F, .weight_decay = 0.1F
#define ADAMW MOMENTS, .kind = UPDATE_ADAMW, .bias_correction = true, .clip = 1
#define SCHEDULE(name, ...) .schedule = {.kind = SCHEDULE_##name, .rate = 0.02, __VA_ARGS__}
#define LINEAR SCHEDULE(LINEAR, .warmup_steps = 3, .total_steps = 12)
#define UNSCALED .loss_scaling = {.initial = 1}
#define DYNAMIC(...) .loss_scaling = {.initial = 256, .dynamic = true, .window = 3, __VA_ARGS__}
#define SCALED DYNAMIC(.minimum = 1, .hysteresis = 1)

/* Some schedules run past their last step, where the rate must not turn negative or rise. */
static const Case CASES[] = {
    {"adamw", "....i.........", 1, {ADAMW, LINEAR, SCALED}},
    {"adamw uncorrected", "i.....", 1, {MOMENTS, .kind = UPDATE_ADAMW, LINEAR, UNSCALED}},
    {"adam",
     "...n....",
     1,
     {.kind = UPDATE_ADAM,
      .beta1 = 0.8,
      .beta2 = 0.98,
      .epsilon = 1e-3F,
      .weight_decay = 0.1F,
      .bias_correction = true,
      .clip = 0.5F,
      LINEAR,
      SCALED}},
    {"lamb",
     "...i....",
     1,
     {MOMENTS, .kind = UPDATE_LAMB, .bias_correction = true, .clip = 1, .min_trust = 0.01F,
      .max_trust = 10, LINEAR, SCALED}},
    {"lamb clamped",
     "......",
     2,
     {MOMENTS, .kind = UPDATE_LAMB, .min_trust = 0.08F, .max_trust = 0.3F,
      .epsilon_inside_root = true, LINEAR, UNSCALED}},
    {"layer decay", "....", 1, {ADAMW, LINEAR, UNSCALED, .layer_decay = 0.5}},
    {"lamb layer decay",
     "....",
     1,
     {MOMENTS, .kind = UPDATE_LAMB, .max_trust = 10, LINEAR, UNSCALED, .layer_decay = 0.5}},
    {"accumulated", "..i..n..", 3, {ADAMW, LINEAR, SCALED}},
    {"no warm-up", "....", 1, {ADAMW, SCHEDULE(LINEAR, .total_steps = 4), UNSCALED}},
    {"WarmupLR log",
     "..i......",
     1,
     {ADAMW, SCHEDULE(WARMUP, .warmup_steps = 4, .log_warmup = true, .start_rate = 0.001), SCALED}},
    {"WarmupLR short", "i.....", 1, {ADAMW, SCHEDULE(WARMUP, .warmup_steps = 0), SCALED}},
    {"WarmupDecayLR",
     "...i..n......",
     1,
     {ADAMW, SCHEDULE(WARMUP_DECAY, .warmup_steps = 3, .total_steps = 8, .start_rate = 0.002),
      SCALED}},
    {"WarmupCosineLR",
     "..n...i......",
     1,
     {ADAMW,
      SCHEDULE(WARMUP_COSINE, .warmup_steps = 3, .total_steps = 8, .log_warmup = true,
               .start_rate = 0.002, .final_rate = 0.001),
      SCALED}},
    {"static scale", "..i.....", 1, {ADAMW, LINEAR, .loss_scaling = {.initial = 100}}},
    {"smallest scale",
     "iin.i.......",
     1,
     {ADAMW, LINEAR, DYNAMIC(.minimum = 100, .hysteresis = 1)}},
    {"hysteresis", "i.i.ni....i.ii.", 1, {ADAMW, LINEAR, DYNAMIC(.minimum = 1, .hysteresis = 3)}},
    {"consecutive",
     "i.i.iin.i....",
     1,
     {ADAMW, LINEAR, DYNAMIC(.minimum = 1, .hysteresis = 2, .consecutive_hysteresis = true)}},
};

/* Its tensors run from two values to many blocks, and few are a whole number of blocks. */
static const ModelConfig CONFIG = {.vocab_size = 701,
                                   .max_positions = 16,
                                   .token_types = 2,
                                   .layers = 2,
                                   .hidden = 36,
                                   .heads = 4,
                                   .intermediate = 50,
                                   .embedding_norm = true,
                                   .norm_epsilon = 1e-12F,
                                   .initializer_range = 0.05F};

typedef struct {
    const ParameterTable *table;
    Replica replica;
    Reference reference;
    /* All flat. */
    float *before;    /* the optimizer's weights before this step */
    float *gradients; /* the sum over the step's micro-batches, as the device got them */
    float *expected;
    float *actual;
    float *raw; /* room for values in the device's precision */
} Harness;

/* The norm is above the clip on odd steps and below it on even ones. The head's bias gets no
 * gradient, and the other biases start at zero: LAMB's two special cases. */
static void make_gradients(const Harness *harness, int step, int part, float *values) {
    const ParameterTable *table = harness->table;
    Random random = random_stream((uint64_t)step, RANDOM_SAMPLING, (uint32_t)part);
    float size = harness->reference.progress.loss_scale * (step % 2 ? 0.05F : 0.001F);
    memset(values, 0, table->length * sizeof *values);
    for (const Parameter *p = table->parameters; p < table->parameters + table->count; p++)
        for (size_t i = 0; !(parameter_is_head(p) && p->bias) && i < parameter_size(p); i++)
            values[p->offset + i] = size * ((float)random_below(&random, 2001) / 1000 - 1);
}

/* Stands in for a backward pass. */
static bool give_gradients(Harness *harness, const Case *test, int step, int part, Error *error) {
    const ParameterTable *table = harness->table;
    float *values = harness->actual;
    make_gradients(harness, step, part, values);
    if (test->steps[step] != '.' && part == step % test->micro_batches) {
        const Parameter *victim = &table->parameters[(table->count - 1 + 5 * step) % table->count];
        values[victim->offset + parameter_size(victim) - 1] =
            test->steps[step] == 'i' ? -INFINITY : NAN;
    }
    Device *device = harness->replica.device;
    precision_narrow(harness->raw, values, device->precision, table->length);
    precision_widen(values, harness->raw, device->precision, table->length);
    for (size_t i = 0; i < table->length; i++)
        harness->gradients[i] = (part ? harness->gradients[i] : 0) + values[i];

    if (!device->runtime->synchronize(device, error))
        return false;
    device->runtime->upload(device, harness->replica.model->gradients, harness->raw,
                            table->length * precision_size(device->precision));
    for (int stage = 0; stage < table->stages; stage++)
        device->runtime->record_event(device, STREAM_MAIN,
                                      harness->replica.model->stage_done[stage]);
    optimizer_collect(harness->replica.optimizer, part == test->micro_batches - 1);
    return true;
}

static void check_at(Checks *checks, const char *column, const char *item, int step, double error,
                     double bound) {
    char name[96];
    snprintf(name, sizeof name, "%s, step %d", item, step);
    check_bound(checks, column, name, error, bound);
}

static bool check_scalars(Checks *checks, Harness *harness, int step, StepReport expected,
                          Error *error) {
    StepReport report;
    OptimizerProgress progress;
    if (!optimizer_report(harness->replica.optimizer, step, &report, error) ||
        !optimizer_read_progress(harness->replica.optimizer, &progress, error))
        return false;
    check_at(checks, "scalars", "skipped", step, report.skipped != expected.skipped, 0);
    check_at(checks, "scalars", "loss scale", step, fabsf(report.loss_scale - expected.loss_scale),
             0);
    check_at(checks, "scalars", "next loss scale", step,
             fabsf(progress.loss_scale - harness->reference.progress.loss_scale), 0);
    check_at(checks, "scalars", "applied steps", step,
             progress.applied_steps != harness->reference.progress.applied_steps, 0);
    check_at(checks, "scalars", "rate", step, fabsf(report.rate - expected.rate),
             TOLERANCE * expected.rate);
    if (expected.skipped)
        check_at(checks, "scalars", "norm", step, isfinite(report.gradient_norm) != 0, 0);
    else
        check_at(checks, "scalars", "norm", step,
                 fabsf(report.gradient_norm - expected.gradient_norm),
                 TOLERANCE * expected.gradient_norm);
    return true;
}

/* The error is held against the step's own length, plus the spacing of FP32 weights. A step that
 * should change nothing must change nothing. */
static bool check_weights(Checks *checks, Harness *harness, int step, Error *error) {
    const ParameterTable *table = harness->table;
    if (!optimizer_read(harness->replica.optimizer, STATE_WEIGHTS, harness->actual, error))
        return false;
    for (const Parameter *p = table->parameters; p < table->parameters + table->count; p++) {
        const float *expected = harness->expected + p->offset;
        size_t count = ROUND_UP(parameter_size(p), PARAMETER_BLOCK);
        double moved = distance(expected, harness->before + p->offset, count);
        double spacing = moved > 0 ? FLT_EPSILON * distance(expected, NULL, count) : 0;
        check_at(checks, "weights", p->name, step,
                 distance(harness->actual + p->offset, expected, count),
                 TOLERANCE * moved + spacing);
    }
    memcpy(harness->before, harness->actual, table->length * sizeof(float));

    Precision precision = harness->replica.device->precision;
    precision_narrow(harness->raw, harness->before, precision, table->length);
    precision_widen(harness->expected, harness->raw, precision, table->length);
    if (!replica_download(&harness->replica, harness->replica.model->weights, harness->actual,
                          error))
        return false;
    check_at(checks, "weights", "the model's rounded copy", step,
             distance(harness->actual, harness->expected, table->length), 0);
    return true;
}

static bool check_moments(Checks *checks, Harness *harness, int step, StateKind kind,
                          Error *error) {
    const ParameterTable *table = harness->table;
    if (!optimizer_read(harness->replica.optimizer, kind, harness->actual, error))
        return false;
    bool first = kind == STATE_FIRST_MOMENTS;
    const double *moments =
        first ? harness->reference.first_moments : harness->reference.second_moments;
    for (size_t i = 0; i < table->length; i++)
        harness->expected[i] = (float)moments[i];
    for (const Parameter *p = table->parameters; p < table->parameters + table->count; p++) {
        const float *expected = harness->expected + p->offset;
        check_at(checks, first ? "m" : "v", p->name, step,
                 distance(harness->actual + p->offset, expected, parameter_size(p)),
                 TOLERANCE * distance(expected, NULL, parameter_size(p)));
    }
    return true;
}

static bool run_step(Checks *checks, Harness *harness, const Case *test, int step, Error *error) {
    for (int part = 0; part < test->micro_batches; part++)
        if (!give_gradients(harness, test, step, part, error))
            return false;
    optimizer_update(harness->replica.optimizer);
    memcpy(harness->expected, harness->before, harness->table->length * sizeof(float));
    StepReport expected =
        reference_step(&harness->reference, harness->gradients, harness->expected);
    assert_int_equal(expected.skipped, test->steps[step] != '.');
    return check_scalars(checks, harness, step, expected, error) &&
           check_weights(checks, harness, step, error) &&
           check_moments(checks, harness, step, STATE_FIRST_MOMENTS, error) &&
           check_moments(checks, harness, step, STATE_SECOND_MOMENTS, error);
}

static void run_case(Checks *checks, const ParameterTable *table, const Case *test, Target target,
                     Error *error) {
    float *buffers = new_floats(5 * table->length);
    Harness harness = {.table = table,
                       .reference = reference_create(table, &test->recipe),
                       .before = buffers,
                       .gradients = buffers + table->length,
                       .expected = buffers + 2 * table->length,
                       .actual = buffers + 3 * table->length,
                       .raw = buffers + 4 * table->length};
    for (int i = 0; i < table->count; i++)
        parameter_initialize(table, &table->parameters[i], 1, harness.before);
    OptimizerSettings settings = {.recipe = test->recipe, .accumulates = test->micro_batches > 1};
    bool ok = replica_open(&harness.replica, target, table, harness.before, &settings, error);
    for (int step = 0; ok && test->steps[step]; step++)
        ok = run_step(checks, &harness, test, step, error);
    replica_close(&harness.replica);
    reference_free(&harness.reference);
    free(buffers);
}

static void follows_the_documented_formulas(void **state) {
    (void)state;
    ParameterTable table;
    Error error = {0};
    assert_ok(parameter_table_create(&table, &CONFIG, &error), &error);
    Checks checks = {0};
    for (int precision = 0; precision < target_precisions(TESTED_DEVICE); precision++) {
        Target target = {TESTED_DEVICE, (Precision)precision};
        for (const Case *test = CASES; test < CASES + COUNT_OF(CASES); test++) {
            error = (Error){0};
            run_case(&checks, &table, test, target, &error);
            checks_end_row(&checks, test->name, precision_name(target.precision), &error);
        }
    }
    parameter_table_free(&table);
    assert_int_equal(checks.failures, 0);
}

int main(void) {
    if (target_precisions(TESTED_DEVICE) == 0)
        return TEST_SKIPPED;
    const struct CMUnitTest tests[] = {cmocka_unit_test(follows_the_documented_formulas)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
