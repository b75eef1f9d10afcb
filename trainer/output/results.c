#include "trainer/output/results.h"

#include "base/json.h"
#include "data/answers/prediction_files.h"

bool results_write_model(const char *staging, const Checkpoint *checkpoint, const float *weights,
                         const Tokenizer *tokenizer, Error *error) {
    const ModelConfig *config = &checkpoint->table.config;
    TokenizerConsumer consumer = {model_longest_window(config), config->token_types};
    return checkpoint_save(checkpoint, weights, staging, error) &&
           tokenizer_save(tokenizer, staging, consumer, error);
}

static bool write_scores(const Report *report, const char *staging, Metrics *metrics,
                         Error *error) {
    const Predictions *predictions = report->predictions;
    const Dataset *dataset = predictions->dataset;
    if (!dataset_has_labels(dataset)) {
        note("%s: has no %s, so there is no score.", dataset->name,
             dataset->kind == DATASET_CLASSES ? "labels" : "gold answers");
        return true;
    }
    if (!metrics_take(predictions, metrics, error))
        return false;
    if (predictions->null_odds && dataset_has_impossible(dataset) &&
        !metrics_find_thresholds(dataset, predictions->spans, predictions->null_odds, metrics,
                                 error))
        return false;
    if (dataset->kind == DATASET_QUESTIONS && !report->is_fitted_here &&
        !metrics_add_calibration_error(predictions, metrics, error))
        return false;
    metrics->has_recall = predictions->searched && metrics->has_answer.total > 0;
    if (metrics->has_recall)
        metrics->recall = 100 * (double)predictions->recalled / (double)metrics->has_answer.total;
    cJSON *scores = metrics_to_json(metrics);
    bool ok = json_write(staging, "metrics.json", scores, error);
    cJSON_Delete(scores);
    return ok;
}

bool results_write_answers(const char *staging, Report report, Metrics *metrics, Error *error) {
    const Predictions *predictions = report.predictions;
    *metrics = (Metrics){0};
    if (predictions && predictions->rankings &&
        !(predictions_write(predictions, staging, error) &&
          spreadsheet_write(predictions, staging, error)))
        return false;
    if (predictions && !write_scores(&report, staging, metrics, error))
        return false;
    report.metrics = metrics->all.total > 0 ? metrics : NULL;
    return report_write(&report, staging, error);
}
