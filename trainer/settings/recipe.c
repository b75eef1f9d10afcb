#include "trainer/settings/recipe.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>

#include "base/numbers.h"
#include "data/windows/windows.h"

enum { BENCH_DEFAULT_STEPS = 60 };

/* Accumulation multiplies the batch in run_qa.py, and divides it in the tutorial, whose command
 * lines all have --bert_model. */
static int64_t batch_of_devices(const Options *options, int ranks) {
    bool multiplies = options_chosen(options, &options->train_batch_size) && !options->bert_model;
    return (int64_t)options->train_batch_size * ranks *
           (multiplies ? MAX_OF(options->gradient_accumulation_steps, 1) : 1);
}

int recipe_batch_size(const Options *options, int ranks) {
    Source source = options_source(options, &options->global_batch_size);
    bool yields = source == SOURCE_SCRIPT && options_chosen(options, &options->train_batch_size);
    return source == SOURCE_DEFAULT || yields
               ? (int)MIN_OF(batch_of_devices(options, ranks), INT_MAX)
               : options->global_batch_size;
}

void recipe_note_unused_batch(const Options *options, int ranks) {
    int size = recipe_batch_size(options, ranks);
    int64_t multiplied = (int64_t)options->train_batch_size * ranks *
                         MAX_OF(options->gradient_accumulation_steps, 1);
    if (options_chosen(options, &options->train_batch_size) &&
        batch_of_devices(options, ranks) != size && multiplied != size)
        note("the global batch is %d, from %s; --train_batch_size alone would make it %" PRId64 ". "
             "--global_batch_size overrides both.",
             size,
             options_source(options, &options->global_batch_size) == SOURCE_FLAG
                 ? "--global_batch_size"
                 : options->deepspeed_config,
             batch_of_devices(options, ranks));
    else if (options->gradient_accumulation_steps > 1 && multiplied != size)
        note("--gradient_accumulation_steps has no effect: batches are split only to fit memory.");
}

static int64_t steps_in(double epochs, int64_t steps_per_epoch) {
    /* The slack keeps 1.1 epochs of 50 steps, which is 55.00000000000001, at 55. */
    return (int64_t)ceil(epochs * (double)steps_per_epoch - 1e-9);
}

/* A run that crops ends on whole windows, since those are what its model will be asked about. */
#define CROPPED_PART 0.7

SamplerSettings recipe_sampling(const Options *options, const WindowSet *windows, int batch_size,
                                int64_t *scheduled_steps) {
    size_t drawn = epoch_count_windows(windows, options->max_negative_windows);
    int64_t per_epoch = DIVIDE_UP((int64_t)drawn, batch_size);
    *scheduled_steps = steps_in(options->num_train_epochs, per_epoch);
    if (options_given(options, &options->max_steps_per_epoch))
        per_epoch = MIN_OF(per_epoch, options->max_steps_per_epoch);
    int64_t steps = steps_in(options->num_train_epochs, per_epoch);
    bool limited = options_given(options, &options->max_steps);
    if (options->command == COMMAND_BENCH) {
        steps = limited ? options->max_steps : BENCH_DEFAULT_STEPS;
        *scheduled_steps = MAX_OF(*scheduled_steps, steps * (options->passes + 1));
    } else if (limited) {
        steps = MIN_OF(steps, options->max_steps);
    }
    int64_t last = options_given(options, &options->total_num_steps)
                       ? MIN_OF(options->total_num_steps, *scheduled_steps)
                       : *scheduled_steps;
    return (SamplerSettings){batch_size,
                             per_epoch,
                             steps,
                             (uint64_t)options->seed,
                             options->max_negative_windows,
                             options->crop_share,
                             (int64_t)(CROPPED_PART * (double)last)};
}

/* A config's scheduler has its own peak and warm-up, which only a flag overrides. */
static bool config_decides(const Options *options, const void *key, const void *flag) {
    return options_given(options, key) && options_source(options, flag) != SOURCE_FLAG;
}

static Schedule make_schedule(const Options *options, int64_t steps) {
    Schedule schedule = {.kind = (ScheduleKind)options->scheduler,
                         .rate = options->learning_rate,
                         .total_steps = steps,
                         .log_warmup = options->warmup_type == WARMUP_LOG};
    if (options_given(options, &options->total_num_steps))
        schedule.total_steps = options->total_num_steps;
    schedule.warmup_steps =
        config_decides(options, &options->warmup_num_steps, &options->warmup_proportion)
            ? options->warmup_num_steps
            : llround(options->warmup_proportion * (double)schedule.total_steps);
    if (schedule.kind == SCHEDULE_LINEAR)
        return schedule;

    schedule.warmup_steps = MAX_OF(schedule.warmup_steps, 2); /* as in DeepSpeed */
    if (config_decides(options, &options->warmup_max_lr, &options->learning_rate))
        schedule.rate = options->warmup_max_lr;
    if (schedule.rate != options->learning_rate && options_chosen(options, &options->learning_rate))
        note("the rate peaks at the scheduler's warmup_max_lr, %g, not at the optimizer's lr, %g.",
             schedule.rate, options->learning_rate);
    bool cosine = schedule.kind == SCHEDULE_WARMUP_COSINE;
    schedule.start_rate =
        cosine ? schedule.rate * options->warmup_min_ratio : options->warmup_min_lr;
    schedule.final_rate = cosine ? schedule.rate * options->cos_min_ratio : 0;
    return schedule;
}

static LossScaling make_loss_scaling(const Options *options, Precision precision) {
    LossScaling scaling = {.initial = 1,
                           .minimum = (float)options->min_loss_scale,
                           .window = options->loss_scale_window,
                           .hysteresis = options->hysteresis,
                           .consecutive_hysteresis = options->consecutive_hysteresis};
    if (precision == PRECISION_FP16) {
        scaling.dynamic = options->loss_scale == 0;
        scaling.initial =
            scaling.dynamic ? ldexpf(1, options->initial_scale_power) : (float)options->loss_scale;
    }
    return scaling;
}

static bool check_onebit(const Options *options, Error *error) {
    if (options->zero_stage > 0)
        return FAIL_INPUT(error,
                          "%s: OneBitAdam cannot be used with ZeRO, as every rank needs all of "
                          "the momentum. Remove zero_optimization, or use Adam.",
                          options->deepspeed_config);
    return options->moment_bits == MOMENTS_32 ||
           FAIL_INPUT(error, "%s: OneBitAdam needs its moments in FP32. Leave moment_bits out.",
                      options->deepspeed_config);
}

bool recipe_from_options(UpdateRecipe *recipe, const Options *options, int64_t steps,
                         Precision precision, Error *error) {
    if (options->min_coeff > options->max_coeff)
        return FAIL_INPUT(error, "%s: min_coeff (%g) is above max_coeff (%g). Lower it.",
                          options->deepspeed_config, options->min_coeff, options->max_coeff);
    UpdateKind kind = (UpdateKind)options->optimizer;
    if (kind == UPDATE_ONEBIT_ADAM && !check_onebit(options, error))
        return false;
    *recipe = (UpdateRecipe){
        .kind = kind == UPDATE_ADAM && options->adam_w_mode ? UPDATE_ADAMW : kind,
        .beta1 = options->adam_beta1,
        .beta2 = options->adam_beta2,
        .epsilon = (float)options->adam_epsilon,
        .weight_decay = (float)options->weight_decay,
        .layer_decay = options->layer_decay,
        .bias_correction = options->bias_correction && kind != UPDATE_ONEBIT_ADAM,
        .moment_precision = options->moment_bits == MOMENTS_16 ? PRECISION_BF16 : PRECISION_FP32,
        .clip = (float)options->max_grad_norm,
        .min_trust = (float)options->min_coeff,
        .max_trust = (float)options->max_coeff,
        .epsilon_inside_root = options->eps_inside_sqrt,
        .freeze_step = options->freeze_step,
        .schedule = make_schedule(options, steps),
        .loss_scaling = make_loss_scaling(options, precision),
    };
    return true;
}
