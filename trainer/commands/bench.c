#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "trainer/commands/commands.h"
#include "trainer/commands/job.h"
#include "trainer/commands/print.h"
#include "trainer/training/step.h"

typedef struct {
    double warm_up, median; /* seconds for a repeat of the steps */
    int64_t skipped;        /* in the timed repeats: a skipped step is faster */
    size_t bytes;
} Timing;

static int compare_seconds(const void *first, const void *second) {
    double difference = *(const double *)first - *(const double *)second;
    return (difference > 0) - (difference < 0);
}

static bool time_steps(Trainer *trainer, double *seconds, Error *error) {
    double start = clock_seconds();
    bool ok = trainer_run_steps(trainer, 0, trainer->plan->sampler.settings.steps, NULL, error);
    *seconds = clock_seconds() - start;
    return ok;
}

static bool measure(const Job *job, const TrainingPlan *plan, Timing *timing, Error *error) {
    Device *device = job->group->device;
    size_t count = (size_t)job->options->passes;
    size_t free_before = device->runtime->free_bytes(device, 0);
    double *seconds = memory_allocate(count, sizeof *seconds, error);
    Trainer trainer = {0};
    bool ok = seconds && trainer_create(&trainer, plan, job->group, job->inputs->weights, error) &&
              time_steps(&trainer, &timing->warm_up, error);
    int64_t skipped_in_warm_up = trainer.divergence.skipped;
    trainer.phases = (PhaseTimes){0};
    for (size_t i = 0; ok && i < count; i++)
        ok = time_steps(&trainer, &seconds[i], error);
    if (ok) {
        summary_print_phases(&trainer);
        qsort(seconds, count, sizeof *seconds, compare_seconds);
        timing->median = seconds[count / 2];
        timing->skipped = trainer.divergence.skipped - skipped_in_warm_up;
        /* On a GPU this counts what CUDA took too. The CPU's free memory is everyone's. */
        size_t free_after = device->runtime->free_bytes(device, 0);
        bool measured = device->kind == DEVICE_CUDA && free_after < free_before;
        timing->bytes = measured ? free_before - free_after : plan->fit.memory.used;
    }
    trainer_free(&trainer);
    free(seconds);
    return ok;
}

static void add_rounded(cJSON *object, const char *name, double value) {
    cJSON_AddNumberToObject(object, name, round(value * 100) / 100);
}

/* Of both passes: the layers' GEMMs, attention's and a decoder's, at two operations for each
 * multiplication. What is recomputed does not count. */
static double operations_for(WindowList batch, const WindowSet *windows,
                             const ModelConfig *config) {
    double forward = 0;
    for (int layer = 0; layer < config->layers; layer++) {
        LayerSpec spec = spec_layer(config, layer);
        double weights = 0;
        for (LayerLinear linear = 0; linear < LINEAR_COUNT; linear++) {
            ModuleSpec matrix = spec.modules[linear_role(linear)];
            weights += (double)matrix.rows * matrix.columns;
        }
        for (int i = 0; i < batch.count; i++) {
            double length = window_list_length(batch, windows, i);
            double beyond = spec.reach ? MAX_OF(length - 1 - spec.reach, 0) : 0;
            double pairs = length * length - beyond * (beyond + 1);
            forward += 2 * length * weights + 4 * pairs * config->hidden;
        }
    }
    double width = model_embedding_width(config);
    if (config->head == HEAD_MLM)
        forward += 2 * width * (config->hidden + config->vocab_size) * BATCH_TARGET_PERCENT / 100 *
                   (double)window_list_tokens(batch, windows);
    return 3 * forward;
}

static bool print_timing(const Job *job, const TrainingPlan *plan, const Timing *timing,
                         Error *error) {
    const Sampler *sampler = &plan->sampler;
    double steps = (double)sampler->settings.steps;
    double windows = 0;
    double tokens = 0;
    double operations = 0;
    for (int64_t step = 0; step < sampler->settings.steps; step++) {
        WindowList batch = sampler_batch(sampler, step);
        windows += batch.count;
        operations += operations_for(batch, sampler->windows, &plan->table->config);
        tokens += (double)window_list_tokens(batch, sampler->windows);
    }
    cJSON *result = cJSON_CreateObject();
    cJSON_AddStringToObject(result, "device", job->group->device->name);
    cJSON_AddNumberToObject(result, "ranks", job->group->ranks);
    cJSON_AddStringToObject(result, "precision",
                            precision_name(job->group->device->gemm_precision));
    cJSON_AddBoolToObject(result, "fp8", plan->fit.fp8);
    cJSON_AddNumberToObject(result, "layers", plan->table->config.layers);
    cJSON_AddNumberToObject(result, "hidden", plan->table->config.hidden);
    cJSON_AddNumberToObject(result, "batch", sampler->settings.batch_size);
    add_rounded(result, "ms_per_step", 1e3 * timing->median / steps);
    add_rounded(result, "windows_per_s", windows / timing->median);
    add_rounded(result, "tokens_per_step", tokens / steps);
    double peak = job->group->device->peak_flops * job->group->ranks * (plan->fit.fp8 ? 2 : 1);
    add_rounded(result, "tflop_per_s", operations / timing->median / 1e12);
    if (peak > 0)
        add_rounded(result, "percent_of_peak", 100 * operations / timing->median / peak);
    cJSON_AddNumberToObject(result, "steps_timed", steps * job->options->passes);
    cJSON_AddNumberToObject(result, "steps_skipped", (double)timing->skipped);
    add_rounded(result, "warm_up_s", timing->warm_up - timing->median);
    add_rounded(result, "memory_gib", (double)timing->bytes / (1 << 30));
    bool ok = print_result(result, error);
    cJSON_Delete(result);
    return ok;
}

/* Most of a run's steps come after 1-bit Adam's freeze, so those are the ones to time. Half of the
 * repeat that warms up is left for the steps that overflow at the start, which do not count. */
static void freeze_while_warming_up(TrainingRequest *request) {
    UpdateRecipe *recipe = &request->recipe;
    if (recipe->freeze_step < recipe->schedule.total_steps)
        recipe->freeze_step = MIN_OF(recipe->freeze_step, DIVIDE_UP(request->sampling.steps, 2));
}

static bool bench(const Job *job, Error *error) {
    const ProcessGroup *group = job->group;
    TrainingRequest request;
    TrainingPlan plan = {0};
    Timing timing = {0};
    bool ok = configure_training(&request, job->options, job->inputs, group->ranks,
                                 group->device->precision, error);
    if (ok)
        freeze_while_warming_up(&request);
    ok = ok && plan_create(&plan, &request, group, error);
    if (ok)
        summary_print(job, &plan);
    ok = ok && measure(job, &plan, &timing, error) &&
         (!group_is_main(group) || print_timing(job, &plan, &timing, error));
    plan_free(&plan);
    return ok;
}

bool command_bench(const Options *options, Error *error) {
    return job_run(options, bench, error);
}
