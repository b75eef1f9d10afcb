#include "trainer/commands/train/train.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "base/task.h"
#include "data/scores/scores.h"
#include "trainer/commands/job.h"
#include "trainer/output/folder.h"
#include "trainer/output/publish.h"
#include "trainer/output/results.h"

typedef struct {
    const TrainingRun *run;
    cJSON *outcome;
    double seconds_accounted;
    DevAnswers dev; /* from its own contexts, and then from any documents */
    Metrics metrics;
    double threshold; /* these two are saved with the model */
    Calibrations calibrations;
} Ending;

bool train_write_record(const TrainingRun *run, const char *directory, const char *name,
                        const cJSON *member, Error *error) {
    cJSON *record = record_create(run->job, &run->plan);
    if (name)
        cJSON_AddItemToObject(record, name, cJSON_Duplicate(member, true));
    bool ok = json_write(directory, RECORD_FILE, record, error);
    cJSON_Delete(record);
    return ok;
}

static bool write_model(void *context, const char *staging, Error *error) {
    const Ending *ending = context;
    const TrainingRun *run = ending->run;
    const Inputs *inputs = run->job->inputs;
    return results_write_model(staging, &inputs->checkpoint, run->kept.weights, &inputs->tokenizer,
                               error) &&
           train_write_record(run, staging, "trained", ending->outcome, error);
}

static bool publish_model(void *context, Error *error) {
    const TrainingRun *run = ((const Ending *)context)->run;
    FileSet set = {"train", OUTDATED_BY_MODEL, write_model, context};
    return divergence_check_weights(run->plan.table, run->kept.weights, error) &&
           publish(run->job->options->output_dir, &set, error);
}

static bool fits_threshold(const Ending *ending) {
    const Options *options = ending->run->job->options;
    const Predictions *predictions = &ending->dev.predictions;
    return predictions->null_odds && dataset_has_impossible(predictions->dataset) &&
           !options_chosen(options, &options->null_score_diff_threshold);
}

/* The dev set's say is known only after prediction, so the config is written again. */
static bool write_fits(const Ending *ending, const char *staging, Error *error) {
    Checkpoint saved = ending->run->job->inputs->checkpoint;
    saved.settings.null_threshold = ending->threshold;
    return (!fits_threshold(ending) || checkpoint_save_config(&saved, staging, error)) &&
           calibrations_write(&ending->calibrations, staging, error);
}

static double number_in(const cJSON *outcome, const char *name) {
    return cJSON_GetNumberValue(json_member(outcome, name));
}

static bool write_answers(void *context, const char *staging, Error *error) {
    Ending *ending = context;
    const Job *job = ending->run->job;
    const cJSON *best_step = json_member(ending->outcome, "best_step");
    int64_t kept_step = best_step ? best_step->valueint : 0;
    Report report = {.model = job->options->output_dir,
                     .predictions =
                         ending->dev.predictions.dataset ? &ending->dev.predictions : NULL,
                     .log_directory = job->options->output_dir,
                     .kept_step = best_step ? &kept_step : NULL,
                     .seen_in_training = job->inputs->dev_questions_seen,
                     .is_fitted_here = true};
    if (!results_write_answers(staging, report, &ending->metrics, error) ||
        !write_fits(ending, staging, error))
        return false;
    cJSON_AddNumberToObject(ending->outcome, "seconds_to_finish",
                            clock_seconds() - job->started - ending->seconds_accounted);
    if (ending->metrics.all.total > 0) /* A later predict may move metrics.json aside. */
        cJSON_AddItemToObject(ending->outcome, "metrics", metrics_to_json(&ending->metrics));
    return train_write_record(ending->run, staging, "outcome", ending->outcome, error);
}

static void print_times(const Ending *ending) {
    const Options *options = ending->run->job->options;
    const cJSON *outcome = ending->outcome;
    double steps = number_in(outcome, "last_step") - number_in(outcome, "resumed_after_step");
    double before = number_in(outcome, "seconds_to_start");
    double during = number_in(outcome, "seconds_in_steps");
    double rest = number_in(outcome, "seconds_to_finish");
    fprintf(stderr,
            "time      %.1f s: %.1f to start, %.1f in %.0f step%s (%.2f ms each, %.0f skipped for "
            "overflow), %.1f to %sfinish\n",
            before + during + rest, before, during, WITH_PLURAL(steps),
            1e3 * during / MAX_OF(steps, 1), number_in(outcome, "steps_skipped"), rest,
            options->save_steps || options->eval_steps ? "score, save and " : "");
}

static bool print_ending(const Ending *ending, Error *error) {
    const Job *job = ending->run->job;
    const Metrics *metrics = &ending->metrics;
    if (metrics->has_thresholds)
        fprintf(stderr,
                "threshold F1 is %.2f at %g, and %.2f at the best, %.4g; the model keeps %.4g\n",
                metrics->all.f1, job->options->null_score_diff_threshold, metrics->best_f1.score,
                metrics->best_f1.threshold, ending->threshold);
    print_times(ending);
    fprintf(stderr, "saved     %s\n", job->options->output_dir);
    return dev_set_print_scores(metrics, error);
}

static bool calibrate(Ending *ending, Calibration *calibration, Error *error) {
    Predictions *predictions = &ending->dev.predictions;
    if (ending->run->job->options->n_best_size < CALIBRATION_SPANS)
        return true;
    if (!calibration_fit(calibration, predictions, error))
        return false;
    calibration_apply_to_all(calibration, 0, predictions);
    return true;
}

static bool fit_to_dev_set(Ending *ending, Error *error) {
    const TrainingRun *run = ending->run;
    Predictions *predictions = &ending->dev.predictions;
    ending->threshold = run->job->options->null_score_diff_threshold;
    ending->calibrations = calibrations_start(run->plan.table, run->kept.weights);
    if (!predictions->dataset || !inputs_task(run->job->inputs)->finds_spans)
        return true;
    if ((fits_threshold(ending) && !threshold_fit(&ending->threshold, predictions, error)) ||
        !calibrate(ending, &ending->calibrations.contexts, error))
        return false;
    if (ending->calibrations.contexts.questions == 0 && dataset_has_labels(predictions->dataset))
        note("answers will have no confidence: to fit one takes %d dev questions with an answer, "
             "and an --n_best_size of %d or more.",
             CALIBRATION_LEAST_QUESTIONS, CALIBRATION_SPANS);
    if (!run->search)
        return true;
    predictions_free(predictions);
    return asking_answer_dev_set(run->job, run->search, run->kept.weights, &ending->dev, error)
               ? calibrate(ending, &ending->calibrations.documents, error)
               : ending->dev.interrupted;
}

static bool conclude(Ending *ending, Error *error) {
    const Options *options = ending->run->job->options;
    if (!ending->dev.interrupted && !fit_to_dev_set(ending, error))
        return false;
    if (ending->dev.interrupted)
        return FAIL_SYSTEM(error,
                           "interrupted after the last step, with the model saved in %s. Run the "
                           "same command with --resume to answer the dev set.",
                           options->output_dir);
    FileSet set = {"train", OUTDATED_BY_ANSWERS, write_answers, ending};
    if (!publish(options->output_dir, &set, error))
        return false;
    if (!options->save_steps) /* What a signal left has served its purpose. */
        folder_remove_state(options->output_dir);
    return print_ending(ending, error);
}

/* A model that was scored during training has given its answers already. */
static bool answer_dev(const TrainingRun *run, DevAnswers *answers, Error *error) {
    const Job *job = run->job;
    const Corpus *dev = &job->inputs->dev;
    Candidates kept = run->kept.candidates;
    DecodeOptions decoding = configure_decoding(job->options);
    const TaskSpec *task = inputs_task(job->inputs);
    if (kept.count == 0 || kept.count != decode_first_candidate(decoding, dev->windows.count) ||
        (task->candidates_fit && !task->candidates_fit(&dev->windows, decoding, kept)))
        return dev_set_answer(job, run->kept.weights, answers, error) || answers->interrupted;
    return !group_is_main(job->group) ||
           task->decode_finish(&dev->windows, decoding, kept.items, &answers->predictions, error);
}

/* The model keeps the disk busy while the answers keep the device busy. Only rank 0 reports an
 * interruption, since another rank's failure would kill it while it saves. */
bool train_finish(const TrainingRun *run, cJSON *outcome, double seconds_accounted, Error *error) {
    const Job *job = run->job;
    bool is_main = group_is_main(job->group);
    Ending ending = {.run = run, .outcome = outcome, .seconds_accounted = seconds_accounted};
    Task saving = {.ok = true};
    if (is_main && run->phase == RUN_TRAINING)
        task_start(&saving, publish_model, &ending);
    bool ok = job->inputs->dev.windows.count == 0 || answer_dev(run, &ending.dev, error);
    ok = task_finish(&saving, error) && ok && (!is_main || conclude(&ending, error));
    predictions_free(&ending.dev.predictions);
    return ok;
}
