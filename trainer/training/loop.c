/* Steps run in stretches, within which the host never holds the device up. Between two stretches
 * the device is idle and the ranks are at the same step, so anything can be done.
 *
 * At such a pause the run is saved before it is scored, and a resumed run scores its first pause
 * again. So a scoring can be dropped for a signal, and the one that ends a run which --max_steps
 * cut short has no say in the longer run. */

#include "trainer/training/loop.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "trainer/distributed/interrupt.h"

enum { MOST_STEPS = 1 << 16 };

static double tokens_at(const Sampler *sampler, int64_t step) {
    return (double)window_list_tokens(sampler_batch(sampler, step), sampler->windows);
}

int stretch_fit(const Sampler *sampler, Stretch last, double seconds) {
    double growth = seconds / last.seconds;
    double steps = fmin(growth * (double)(last.end - last.first), MOST_STEPS);
    double tokens = 0;
    for (int64_t step = last.first; step < last.end; step++)
        tokens += growth * tokens_at(sampler, step);
    int count = 0;
    for (; count + 1 <= steps && last.end + count < sampler->settings.steps; count++) {
        tokens -= tokens_at(sampler, last.end + count);
        if (tokens < 0)
            break;
    }
    return MAX_OF(count, 1);
}

/* How long a signal may wait for a GPU. */
#define STRETCH_SECONDS 2.0

static int64_t last_step(const Trainer *trainer) {
    return trainer->plan->sampler.settings.steps;
}

/* What is due every `interval` steps is due after the last as well. An interval of 0 is never. */
static int64_t next_due(const Trainer *trainer, int64_t after, int interval) {
    int64_t last = last_step(trainer);
    return interval ? MIN_OF(ROUND_UP(after + 1, interval), last) : last;
}

static bool is_due(const Trainer *trainer, int interval) {
    return interval && trainer->steps > 0 &&
           next_due(trainer, trainer->steps - 1, interval) == trainer->steps;
}

/* Kept candidates spare the finished model a second reading of the dev set. The caller gets the old
 * ones. */
static void keep_candidates(KeptModel *kept, Candidates *candidates) {
    Candidates old = kept->candidates;
    kept->candidates = *candidates;
    *candidates = old;
}

static const ScoreNames *score_names(const TrainingLoop *loop) {
    return &SCORE_NAMES[tasks_find(&loop->trainer->plan->table->config)->data];
}

/* Rank 0 alone has the score. Of equal scores the first is kept. */
static bool keep_if_best(const TrainingLoop *loop, float f1, Candidates *candidates, Error *error) {
    const Trainer *trainer = loop->trainer;
    KeptModel *kept = loop->kept;
    float scores[MOST_RANKS] = {f1};
    if (!group_all_gather(trainer->group, scores, sizeof *scores, error))
        return false;
    float gain = scores[0] - kept->best_f1;
    if (kept->has_best && (score_names(loop)->lower_is_better ? -gain : gain) <= 0)
        return true;
    kept->has_best = true;
    kept->best_step = trainer->steps;
    kept->best_f1 = scores[0];
    keep_candidates(kept, candidates);
    return optimizer_read(trainer->optimizer, STATE_WEIGHTS, kept->weights, error);
}

static bool scoring_is_due(const TrainingLoop *loop) {
    return loop->trainer->steps == 0 ? loop->settings.scores_start
                                     : is_due(loop->trainer, loop->settings.eval_steps);
}

/* On rank 0. */
static bool log_scores(const TrainingLoop *loop, Candidates candidates, Metrics *metrics,
                       Error *error) {
    const LoopSettings *settings = &loop->settings;
    Predictions predictions;
    const TaskSpec *task = tasks_find(&loop->trainer->plan->table->config);
    bool ok = task->decode_finish(settings->dev, settings->decoding, candidates.items, &predictions,
                                  error) &&
              metrics_take(&predictions, metrics, error);
    predictions_free(&predictions);
    if (ok && loop->log)
        step_log_add_scores(loop->log, loop->trainer->steps, metrics);
    return ok;
}

/* Only a bar shows its progress: lines of that would bury the scores. */
static bool score_dev(const TrainingLoop *loop, Predictor *predictor, bool *interrupted,
                      Error *error) {
    const LoopSettings *settings = &loop->settings;
    const Trainer *trainer = loop->trainer;
    Metrics metrics = {0};
    if (loop->log)
        progress_end(&loop->log->progress);
    Evaluation dev = {trainer->group, settings->dev, settings->decoding,
                      .shows_progress = loop->log && loop->log->progress.on_terminal};
    bool ok = evaluation_run(&dev, predictor, error) &&
              (!group_is_main(trainer->group) || log_scores(loop, dev.candidates, &metrics, error));
    *interrupted = dev.interrupted;
    if (ok && settings->keep_best)
        ok = keep_if_best(loop, (float)metrics.all.f1, &dev.candidates, error);
    else if (ok && trainer->steps == last_step(trainer))
        keep_candidates(loop->kept, &dev.candidates);
    free(dev.candidates.items);
    return ok;
}

/* The scores since the best are counted from the steps, so that a resumed run has no count to
 * restore, and a pause that is scored again does not count twice. Those of the warm-up do not
 * count: the rate is still too low for a gain. */
static bool has_lost_patience(const TrainingLoop *loop) {
    const LoopSettings *settings = &loop->settings;
    if (!settings->patience || !settings->eval_steps || !scoring_is_due(loop))
        return false;
    int64_t warm_up = loop->trainer->plan->fit.optimizer.recipe.schedule.warmup_steps;
    int64_t since = MAX_OF(loop->kept->best_step, warm_up);
    int64_t scores = loop->trainer->steps / settings->eval_steps - since / settings->eval_steps;
    return scores >= settings->patience;
}

/* A failed save ends only a run that was about to stop: space may yet be freed for the next. */
static bool save(const TrainingLoop *loop, LoopOutcome *outcome, Error *error) {
    const Trainer *trainer = loop->trainer;
    if (outcome->saved_step == trainer->steps)
        return true;
    Error unsaved;
    if (loop->log)
        step_log_sync(loop->log);
    if (!loop->save(loop->save_context, trainer, loop->kept, &unsaved, error))
        return false;
    int saved = unsaved.kind == ERROR_NONE;
    if (outcome->interrupted)
        return saved || FAIL_SYSTEM(error, "%s The run has stopped, and any earlier save is whole.",
                                    unsaved.message);
    if (!saved && loop->log)
        progress_end(&loop->log->progress);
    if (!saved)
        note("%s The run goes on, and any earlier save is whole.", unsaved.message);
    bool ok = group_all_reduce_min(trainer->group, &saved, error);
    if (saved)
        outcome->saved_step = trainer->steps;
    return ok;
}

static bool stop(const TrainingLoop *loop, LoopOutcome *outcome, Error *error) {
    outcome->interrupted = true;
    return save(loop, outcome, error);
}

/* Runs at most `*length` steps, and proposes the next length. The CPU has no queue to keep full,
 * and no steady pace, so it pauses after every step. */
static bool run_stretch(const TrainingLoop *loop, int *length, LoopOutcome *outcome, Error *error) {
    Trainer *trainer = loop->trainer;
    int64_t pause = MIN_OF(next_due(trainer, trainer->steps, loop->settings.save_steps),
                           next_due(trainer, trainer->steps, loop->settings.eval_steps));
    Stretch stretch = {.first = trainer->steps, .end = MIN_OF(trainer->steps + *length, pause)};
    double start = clock_seconds();
    if (!trainer_run_steps(trainer, stretch.first, stretch.end, loop->log, error))
        return false;
    stretch.seconds = clock_seconds() - start;
    outcome->seconds_in_steps += stretch.seconds;
    if (trainer->group->device->kind == DEVICE_CUDA)
        *length = stretch_fit(&trainer->plan->sampler, stretch, STRETCH_SECONDS);
    return true;
}

/* The ranks agree on each stretch's length. One that has had a signal asks for none. */
static bool run_stretches(const TrainingLoop *loop, Predictor *predictor, LoopOutcome *outcome,
                          Error *error) {
    const Trainer *trainer = loop->trainer;
    for (int length = 1;;) {
        if (is_due(trainer, loop->settings.save_steps) && !save(loop, outcome, error))
            return false;
        if (scoring_is_due(loop) && !score_dev(loop, predictor, &outcome->interrupted, error))
            return outcome->interrupted && stop(loop, outcome, error);
        if (trainer->steps == last_step(trainer) || has_lost_patience(loop))
            return true;
        length = interrupt_requested() ? 0 : length;
        if (!group_all_reduce_min(trainer->group, &length, error))
            return false;
        if (length == 0)
            return stop(loop, outcome, error);
        if (!run_stretch(loop, &length, outcome, error))
            return false;
    }
}

static bool keep_final_model(const TrainingLoop *loop, Error *error) {
    const KeptModel *kept = loop->kept;
    if (!kept->has_best)
        return optimizer_read(loop->trainer->optimizer, STATE_WEIGHTS, kept->weights, error);
    if (loop->log)
        progress_end(&loop->log->progress);
    if (loop->trainer->steps < last_step(loop->trainer))
        note("stopping after step %" PRId64 " of %" PRId64 ": %d dev score%s brought no gain.",
             loop->trainer->steps, last_step(loop->trainer), WITH_PLURAL(loop->settings.patience));
    note("keeping the model of step %" PRId64 ", whose dev %s of %.*f is the best.%s",
         kept->best_step, score_names(loop)->words[1], score_names(loop)->decimals, kept->best_f1,
         kept->best_step == 0 ? " That is the starting model: training did not improve on it."
                              : "");
    return true;
}

bool loop_run(const TrainingLoop *loop, LoopOutcome *outcome, Error *error) {
    Trainer *trainer = loop->trainer;
    *outcome = (LoopOutcome){.first_step = trainer->steps, .saved_step = trainer->steps};
    Predictor *predictor = NULL;
    if (loop->settings.eval_steps) {
        predictor = predictor_borrow(trainer->model, error);
        if (!predictor)
            return false;
    }
    bool ok = run_stretches(loop, predictor, outcome, error);
    predictor_free(predictor);
    outcome->last_step = trainer->steps;
    outcome->skipped = trainer->divergence.skipped;
    return ok && (outcome->interrupted || keep_final_model(loop, error));
}
