#include "trainer/training/health.h"

#include <inttypes.h>
#include <math.h>

#include "base/numbers.h"
#include "optim/schedule.h"
#include "trainer/output/log.h"

bool divergence_check(Divergence *divergence, int64_t step, const StepReport *report,
                      const LossScaling *scaling, Precision precision, Error *error) {
    divergence->skipped += report->skipped;
    divergence->skipped_in_a_row = report->skipped ? divergence->skipped_in_a_row + 1 : 0;
    const char *cause = NULL;
    if (!isfinite(report->loss))
        cause = "the loss is no longer finite";
    else if (scaling->dynamic && report->skipped && report->loss_scale <= scaling->minimum)
        cause = "the gradients overflow even at the smallest loss scale";
    else if (!scaling->dynamic && divergence->skipped_in_a_row >= MOST_SKIPPED_IN_A_ROW)
        cause = "the gradients overflow in step after step";
    const char *other_remedy = precision != PRECISION_FP16 ? ""
                               : scaling->dynamic          ? ", or use --bf16"
                                                           : " or --loss_scale, or use --bf16";
    return !cause ||
           FAIL_SYSTEM(error, "training stopped at step %" PRId64 ": %s. Lower --learning_rate%s.",
                       step + 1, cause, other_remedy);
}

bool divergence_check_weights(const ParameterTable *table, const float *weights, Error *error) {
    for (const Parameter *one = table->parameters; one < table->parameters + table->count; one++)
        if (!precision_all_finite(weights + one->offset, parameter_size(one)))
            return FAIL_SYSTEM(error,
                               "training has left weights that are not finite, first in %s, so "
                               "they are not saved. Lower --learning_rate or --weight_decay.",
                               one->name);
    return true;
}

/* Published recipes fine-tune at 1e-5 to 1e-4, and small models at up to 3e-4. */
#define HIGH_RATE 5e-4
#define NEAR_CHANCE 0.9

enum { LEAST_STEPS_TO_LEARN = 20, LEAST_STEPS_AVERAGED = 3 };

/* The highest rate of the run: the peak, unless it ends within its warm-up. */
static double highest_rate(const TrainingPlan *plan) {
    const Schedule *schedule = &plan->fit.optimizer.recipe.schedule;
    int64_t before = plan->sampler.settings.steps - 1;
    OptimizerProgress last = {.steps = before, .applied_steps = before};
    return before < schedule->warmup_steps ? schedule_rate(schedule, &last) : schedule->rate;
}

static bool ends_early_in_warm_up(const TrainingPlan *plan) {
    return highest_rate(plan) < plan->fit.optimizer.recipe.schedule.rate / 2;
}

void warn_of_long_warm_up(const TrainingPlan *plan) {
    const Schedule *schedule = &plan->fit.optimizer.recipe.schedule;
    if (ends_early_in_warm_up(plan) && highest_rate(plan) <= HIGH_RATE)
        note("the run ends at step %" PRId64 " of a warm-up of %" PRId64 ", at a rate of only "
             "%.2g, so it may learn little. --max_steps does not shorten the schedule: for a short "
             "run that learns, lower --num_train_epochs or --warmup_proportion.",
             plan->sampler.settings.steps, schedule->warmup_steps, highest_rate(plan));
}

/* Of a model that gives every token of a window, or every label or word, the same logit. */
static double loss_by_chance(const WindowSet *windows) {
    if (windows->classes.count > 0 || windows_are_packed(windows))
        return log(MAX_OF(windows->classes.count, windows->masking.words));
    double sum = 0;
    for (size_t i = 0; i < windows->count; i++)
        sum += log(window_layout(windows, windows->windows[i]).length);
    return sum / (double)windows->count;
}

/* Over the last tenth of the steps; NaN if the log has none. */
static double final_loss(const char *directory) {
    History history;
    Error unread;
    size_t steps = history_read(&history, directory, &unread) ? history.step_count : 0;
    size_t count = MIN_OF(MAX_OF(steps / 10, LEAST_STEPS_AVERAGED), steps);
    double sum = 0;
    for (size_t i = steps - count; i < steps; i++)
        sum += history.steps[i].loss;
    history_free(&history);
    return count ? sum / (double)count : NAN;
}

void warn_of_loss_at_chance(const TrainingPlan *plan, const char *directory) {
    double rate = highest_rate(plan);
    bool too_high = rate > HIGH_RATE;
    bool too_short =
        plan->sampler.settings.steps < LEAST_STEPS_TO_LEARN || ends_early_in_warm_up(plan);
    if (too_short && !too_high)
        return;
    double loss = final_loss(directory);
    double chance = loss_by_chance(plan->sampler.windows);
    if (loss >= NEAR_CHANCE * chance)
        note("the loss ends at %.2f, and chance is %.2f, so the model has learnt next to nothing. "
             "The rate was %.2g. %s",
             loss, chance, rate,
             too_high ? "That is most likely too high: try --learning_rate 5e-5."
             : plan->table->config.head != HEAD_SPAN
                 ? "Train for longer or raise --learning_rate."
                 : "Train for longer or raise --learning_rate, and look at the labels with "
                   "bert-squad check.");
}
