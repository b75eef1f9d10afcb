#include "trainer/loading/confidence_file.h"

#include <inttypes.h>
#include <math.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/json.h"

enum { CONFIDENCE_FORMAT = 1 };

/* Any training moves the head, which takes no time to hash. */
Calibrations calibrations_start(const ParameterTable *table, const float *weights) {
    Calibrations calibrations = {0};
    for (const Parameter *one = table->parameters; one < table->parameters + table->count; one++)
        if (parameter_is_head(one))
            calibrations.model_hash +=
                XXH3_64bits(weights + one->offset, parameter_size(one) * sizeof *weights);
    return calibrations;
}

typedef struct {
    char text[17];
} HashSpelling;

static HashSpelling spell_hash(const Calibrations *calibrations) {
    HashSpelling spelling;
    snprintf(spelling.text, sizeof spelling.text, "%016" PRIx64, calibrations->model_hash);
    return spelling;
}

static bool read_weights(const cJSON *list, double *weights) {
    bool ok = cJSON_IsArray(list) && cJSON_GetArraySize(list) == CALIBRATION_FEATURES;
    for (int i = 0; ok && i < CALIBRATION_FEATURES; i++) {
        weights[i] = cJSON_GetNumberValue(cJSON_GetArrayItem(list, i));
        ok = fabs(weights[i]) < 1e6;
    }
    return ok;
}

static bool read_fit(const cJSON *fit, Calibration *calibration) {
    const cJSON *questions = json_member(fit, "questions");
    if (!cJSON_IsNumber(questions) || questions->valueint < 1)
        return !fit;
    calibration->questions = (size_t)questions->valueint;
    const cJSON *has_answer = json_member(fit, "has_answer");
    calibration->all_answerable = !has_answer;
    return (!has_answer || read_weights(has_answer, calibration->has_answer)) &&
           read_weights(json_member(fit, "is_right"), calibration->is_right);
}

static bool read_root(Calibrations *calibrations, const cJSON *root, const char *path,
                      Error *error) {
    double format = cJSON_GetNumberValue(json_member(root, "format"));
    if (format > CONFIDENCE_FORMAT)
        return FAIL_INPUT(
            error,
            "%s: has format %g, and this release knows only up to %d. Use the release "
            "that wrote it, or move it away.",
            path, format, CONFIDENCE_FORMAT);
    const char *hash = json_spelling(json_member(root, "model_hash"));
    Calibrations read = {.model_hash = calibrations->model_hash};
    if (format != CONFIDENCE_FORMAT || !hash ||
        !read_fit(json_member(root, "contexts"), &read.contexts) ||
        !read_fit(json_member(root, "documents"), &read.documents))
        return FAIL_INPUT(error, "%s: is not as bert-squad writes it. Move it away.", path);
    if (strcmp(hash, spell_hash(calibrations).text) == 0)
        *calibrations = read;
    else
        note("%s: was fitted for other weights, and is not used.", path);
    return true;
}

bool calibrations_read(Calibrations *calibrations, const char *directory, Error *error) {
    Path path = path_join(directory, CONFIDENCE_FILE);
    if (!file_exists(path.text))
        return true;
    cJSON *root = json_read(path.text, error);
    bool ok = root && read_root(calibrations, root, path.text, error);
    cJSON_Delete(root);
    return ok;
}

static bool add_weights(cJSON *fit, const char *name, const double *weights) {
    return cJSON_AddItemToObject(fit, name, cJSON_CreateDoubleArray(weights, CALIBRATION_FEATURES));
}

static bool add_fit(cJSON *root, const char *name, const Calibration *calibration) {
    if (calibration->questions == 0)
        return true;
    cJSON *fit = cJSON_AddObjectToObject(root, name);
    return cJSON_AddNumberToObject(fit, "questions", (double)calibration->questions) &&
           (calibration->all_answerable ||
            add_weights(fit, "has_answer", calibration->has_answer)) &&
           add_weights(fit, "is_right", calibration->is_right);
}

bool calibrations_write(const Calibrations *calibrations, const char *directory, Error *error) {
    if (calibrations->contexts.questions == 0 && calibrations->documents.questions == 0)
        return true;
    cJSON *root = cJSON_CreateObject();
    bool built = cJSON_AddNumberToObject(root, "format", CONFIDENCE_FORMAT) &&
                 cJSON_AddStringToObject(root, "model_hash", spell_hash(calibrations).text) &&
                 add_fit(root, "contexts", &calibrations->contexts) &&
                 add_fit(root, "documents", &calibrations->documents);
    bool ok = json_write(directory, CONFIDENCE_FILE, built ? root : NULL, error);
    cJSON_Delete(root);
    return ok;
}
