#include "trainer/training/step.h"

#include "base/clock.h"

enum { GPU_STEPS_AHEAD = 4 }; /* queued beyond the one whose report the host waits for */

_Static_assert((int)GPU_STEPS_AHEAD < (int)OPTIMIZER_REPORTS_KEPT, "a report must outlast the lag");

static bool create_teacher(Trainer *trainer, Error *error) {
    const TrainingPlan *plan = trainer->plan;
    const ParameterTable *table = plan->teaching.table;
    Device *device = trainer->group->device;
    ModelSettings settings = planner_predicting_model(&plan->fit);
    trainer->teacher = model_create(device, table, settings, error);
    if (!trainer->teacher || !model_set_weights(trainer->teacher, plan->teaching.weights, error))
        return false;
    trainer->teacher_builder = batch_builder_create(device, &table->config, settings.limits, error);
    return trainer->teacher_builder != NULL;
}

bool trainer_create(Trainer *trainer, const TrainingPlan *plan, const ProcessGroup *group,
                    const float *weights, Error *error) {
    *trainer = (Trainer){.plan = plan, .group = group};
    ModelSettings settings = planner_trained_model(&plan->fit);
    trainer->model = model_create(group->device, plan->table, settings, error);
    if (!trainer->model || !model_set_weights(trainer->model, weights, error))
        return false;
    trainer->optimizer = optimizer_create(trainer->model, &plan->fit.optimizer, weights, error);
    if (!trainer->optimizer)
        return false;
    trainer->builder =
        batch_builder_create(group->device, &plan->table->config, settings.limits, error);
    return trainer->builder && (!plan->teaching.table || create_teacher(trainer, error));
}

void trainer_free(Trainer *trainer) {
    batch_builder_free(trainer->teacher_builder);
    model_free(trainer->teacher);
    batch_builder_free(trainer->builder);
    optimizer_free(trainer->optimizer);
    model_free(trainer->model);
    *trainer = (Trainer){0};
}

static void end_phase(Trainer *trainer, Phase phase) {
    if (!trainer->plan->times_phases)
        return;
    Device *device = trainer->group->device;
    Error kept; /* The device keeps a failure, and the step's report will meet it. */
    device->runtime->synchronize(device, &kept);
    double now = clock_seconds();
    trainer->phases.seconds[phase] += now - trainer->phases.since;
    trainer->phases.since = now;
    trainer->phases.steps += phase == PHASE_UPDATE;
}

static void queue_passes(Trainer *trainer, const Batch *batch) {
    if (!trainer->plan->times_phases) {
        model_forward_backward(trainer->model, batch);
        return;
    }
    end_phase(trainer, PHASE_BATCH);
    model_train(trainer->model, batch, PASS_FORWARD);
    end_phase(trainer, PHASE_FORWARD);
    model_train(trainer->model, batch, PASS_BACKWARD);
    end_phase(trainer, PHASE_BACKWARD);
}

static const Batch *send_windows(BatchBuilder *builder, const WindowSet *windows,
                                 WindowList micro_batch, BatchHeader header) {
    for (int i = 0; i < micro_batch.count; i++)
        micro_batch_add(builder, windows, micro_batch.items[i], micro_batch.variation);
    return batch_send(builder, header);
}

/* The teacher's logits have the same rows as the student's, and always the same address. */
static void queue_teacher(Trainer *trainer, WindowList micro_batch) {
    Teaching teaching = trainer->plan->teaching;
    WindowSet windows = *trainer->plan->sampler.windows;
    windows.pair = teaching.pair;
    const Batch *batch =
        send_windows(trainer->teacher_builder, &windows, micro_batch, (BatchHeader){0});
    trainer->model->teacher = (Distillation){model_predict(trainer->teacher, batch), teaching.share,
                                             teaching.temperature};
    end_phase(trainer, PHASE_FORWARD);
}

/* Ranks may differ in their number of micro-batches, since only the last one talks to the others.
 * A rank with no window runs an empty one, whose gradients are zero. */
static void queue_step(Trainer *trainer, int64_t step) {
    const Sampler *sampler = &trainer->plan->sampler;
    BatchHeader header =
        batch_header(sampler->settings.seed, step, sampler_batch(sampler, step).count);
    WindowList part = sampler_part(sampler, step, trainer->group->rank);
    group_advance(trainer->group, 1);
    trainer->phases.since = clock_seconds();
    int count = micro_batch_count(part, sampler->windows, trainer->plan->fit.token_cap);
    for (int index = 0; index < count; index++) {
        WindowList micro_batch = micro_batch_at(part, index, count);
        if (trainer->teacher)
            queue_teacher(trainer, micro_batch);
        queue_passes(trainer,
                     send_windows(trainer->builder, sampler->windows, micro_batch, header));
        optimizer_collect(trainer->optimizer, index == count - 1);
        end_phase(trainer, PHASE_REDUCE);
    }
    optimizer_update(trainer->optimizer);
    end_phase(trainer, PHASE_UPDATE);
    trainer->steps++;
}

bool trainer_run_steps(Trainer *trainer, int64_t first, int64_t end, StepLog *log, Error *error) {
    Device *device = trainer->group->device;
    const LossScaling *scaling = &trainer->plan->fit.optimizer.recipe.loss_scaling;
    int ahead = device->kind == DEVICE_CUDA ? GPU_STEPS_AHEAD : 0;
    int64_t queued = first;
    for (int64_t step = first; step < end; step++) {
        while (queued < end && queued <= step + ahead)
            queue_step(trainer, queued++);
        StepReport report;
        if (!optimizer_report(trainer->optimizer, trainer->steps - (queued - step), &report, error))
            return false;
        if (log)
            step_log_add_step(log, step + 1, &report);
        if (!divergence_check(&trainer->divergence, step, &report, scaling, device->precision,
                              error))
            return false;
    }
    return device->runtime->synchronize(device, error);
}
