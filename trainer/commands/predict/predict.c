#include <inttypes.h>

#include "base/clock.h"
#include "base/hash.h"
#include "data/documents/documents.h"
#include "trainer/commands/commands.h"
#include "trainer/commands/job.h"
#include "trainer/commands/predict/predict.h"
#include "trainer/commands/print.h"
#include "trainer/loading/findings.h"
#include "trainer/output/publish.h"
#include "trainer/output/results.h"

typedef struct {
    const Job *job;
    Calibrations calibrations;
    DevAnswers dev;
    Metrics metrics;
} Answers;

/* The record is not run.json: in a model's own folder, that is the record of its training. */
static bool write_answers(void *context, const char *staging, Error *error) {
    Answers *answers = context;
    const Options *options = answers->job->options;
    Report report = {.model = options->model_file,
                     .predictions = &answers->dev.predictions,
                     .log_directory = options->output_dir,
                     .is_fitted_here = options->calibrate};
    cJSON *record = record_create(answers->job, NULL);
    bool ok = results_write_answers(staging, report, &answers->metrics, error) &&
              json_write(staging, PREDICT_RECORD_FILE, record, error);
    cJSON_Delete(record);
    return ok;
}

/* A run replaces only the results that it gives again. */
static uint64_t hash_results(const Corpus *dev, const Predictions *predictions) {
    uint64_t hash = identity_hash_dev_set(dev);
    if (!predictions->texts)
        return hash_then_number(hash, (uint64_t)(predictions->loss * 1e4));
    for (size_t i = 0; i < dev->dataset.question_count; i++)
        hash = hash_then_text(hash, predictions->texts[i]);
    return hash;
}

static bool check_enough_to_calibrate(const Dataset *dataset, size_t count, Error *error) {
    return count >= CALIBRATION_LEAST_QUESTIONS ||
           FAIL_INPUT(
               error,
               "%s: gives too few answers to judge. --calibrate needs %d questions that have "
               "a gold answer, and is better with some hundreds.",
               dataset->name, CALIBRATION_LEAST_QUESTIONS);
}

static bool calibrate(Answers *answers, Error *error) {
    const Predictions *predictions = &answers->dev.predictions;
    Calibrations *all = &answers->calibrations;
    Calibration *fit = predictions->searched ? &all->documents : &all->contexts;
    Path folder = asking_model_folder(answers->job->options);
    if (!calibration_fit(fit, predictions, error) ||
        !check_enough_to_calibrate(predictions->dataset, fit->questions, error) ||
        !calibrations_write(all, folder.text, error))
        return false;
    fprintf(stderr, "saved     %s/" CONFIDENCE_FILE ", fitted on %zu questions\n", folder.text,
            fit->questions);
    return true;
}

/* `loaded` is when prediction began, by clock_seconds(). */
static bool finish(Answers *answers, double loaded, Error *error) {
    const Job *job = answers->job;
    Predictions *predictions = &answers->dev.predictions;
    if (job->options->calibrate && !calibrate(answers, error))
        return false;
    if (predictions->rankings)
        calibration_apply_to_all(calibrations_for(&answers->calibrations, predictions->searched),
                                 job->options->min_confidence, predictions);
    char command[LONGEST_COMMAND + 1];
    snprintf(command, sizeof command, "predict %016" PRIx64,
             hash_results(&job->inputs->dev, predictions));
    FileSet set = {command, OUTDATED_BY_ANSWERS, write_answers, answers};
    if (!publish(job->options->output_dir, &set, error))
        return false;
    double now = clock_seconds();
    fprintf(stderr, "time      %.1f s: %.1f to start, %.1f to predict and write\n",
            now - job->started, loaded - job->started, now - loaded);
    fprintf(stderr, "saved     %s\n", job->options->output_dir);
    return dev_set_print_scores(&answers->metrics, error);
}

/* All that can be refused is, before the work. */
static bool prepare(Answers *answers, Error *error) {
    const Job *job = answers->job;
    const Dataset *dataset = &job->inputs->dev.dataset;
    size_t with_answers = 0;
    for (size_t i = 0; i < dataset->question_count; i++)
        with_answers += dataset->questions[i].gold_count > 0;
    FolderRequest request = configure_folder(job);
    return (!job->options->calibrate || check_enough_to_calibrate(dataset, with_answers, error)) &&
           asking_read_calibrations(job, &answers->calibrations, error) &&
           folder_guard(&request, error);
}

static bool predict_from_contexts(const Job *job, Error *error) {
    Answers answers = {.job = job};
    MemoryPlan plan;
    if (!dev_set_plan(&plan, job, error) ||
        (group_is_main(job->group) && !prepare(&answers, error)))
        return false;
    summary_print(job, NULL);
    double loaded = clock_seconds();
    bool ok = dev_set_answer(job, job->inputs->weights, &answers.dev, error) &&
              (!group_is_main(job->group) || finish(&answers, loaded, error));
    predictions_free(&answers.dev.predictions);
    return ok;
}

/* The questions need no contexts and get no windows, so the job has not loaded them. */
static bool predict_from_documents(const Job *job, Error *error) {
    const Options *options = job->options;
    Dataset *dataset = &job->inputs->dev.dataset;
    summary_print(job, NULL);
    if (!dataset_read_questions(dataset, options->predict_file, error))
        return false;
    findings_note_keys(dataset);
    if (options->max_predict_samples > 0)
        hold_out_all_but_first(dataset, (size_t)options->max_predict_samples);
    Answers answers = {.job = job};
    Search *search = NULL;
    bool ok = prepare(&answers, error) && asking_open_documents(options, &search, error);
    double loaded = clock_seconds();
    ok = ok && asking_answer_dev_set(job, search, job->inputs->weights, &answers.dev, error) &&
         finish(&answers, loaded, error);
    predictions_free(&answers.dev.predictions);
    search_close(search);
    return ok;
}

bool command_predict(const Options *options, Error *error) {
    if (options_asking(options))
        return ask_run(options, error);
    if (options_given(options, &options->top_k))
        return FAIL_INPUT(error, "--top_k is for --question and --stream. Use --n_best_size for "
                                 "the lists in nbest_predictions.json.");
    if (!options->documents)
        return job_run(options, predict_from_contexts, error);
    return asking_check_one_rank(options, "predict --documents", error) &&
           job_run(options, predict_from_documents, error);
}
