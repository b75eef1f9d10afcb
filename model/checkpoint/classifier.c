/* A classifier's labels, in the keys of transformers. */
#include <stdlib.h>

#include "base/memory.h"
#include "model/checkpoint/config_file.h"
#include "model/checkpoint/family.h"

static const char SINGLE_LABEL[] = "single_label_classification";

typedef struct {
    char text[16];
} LabelKey;

static LabelKey key_of(int label) {
    LabelKey key;
    snprintf(key.text, sizeof key.text, "%d", label);
    return key;
}

static bool is_string(const cJSON *item, const char *text) {
    const char *value = cJSON_GetStringValue(item);
    return value && strcmp(value, text) == 0;
}

/* A family that transformers lacks is saved without a class. */
HeadKind classifier_saved_head(const cJSON *root) {
    const char *name =
        cJSON_GetStringValue(cJSON_GetArrayItem(json_given(root, "architectures"), 0));
    bool classifies = name ? text_ends_with(text_of(name), "ForSequenceClassification")
                           : is_string(json_member(root, "problem_type"), SINGLE_LABEL);
    return classifies ? HEAD_CLASS : HEAD_SPAN;
}

/* One block holds the pointers, and then the names. */
static char **copy_names(const char *const *names, int count, Error *error) {
    size_t bytes = (size_t)count * sizeof *names;
    for (int i = 0; i < count; i++)
        bytes += strlen(names[i]) + 1;
    char **copies = (char **)memory_allocate(bytes, 1, error);
    if (!copies)
        return NULL;
    char *next = (char *)(copies + count);
    for (int i = 0; i < count; i++) {
        copies[i] = next;
        next = stpcpy(next, names[i]) + 1;
    }
    return copies;
}

bool classifier_read(const char *path, const cJSON *root, ConfigFile *config,
                     Checkpoint *checkpoint, Error *error) {
    const char *names[MOST_LABELS] = {"LABEL_0", "LABEL_1"}; /* which transformers does not save */
    const cJSON *listed = json_given(root, "id2label");
    const cJSON *problem = json_given(root, "problem_type");
    int count = listed ? cJSON_GetArraySize(listed) : 2;
    config->other_task = classifier_saved_head(root) != HEAD_CLASS || count < 2 ||
                         count > MOST_LABELS || (problem && !is_string(problem, SINGLE_LABEL));
    config->model.classifier.labels = config->other_task ? 2 : count;
    if (config->other_task)
        return true;
    for (int i = 0; listed && i < count; i++) {
        names[i] = json_spelling(json_member(listed, key_of(i).text));
        if (!names[i])
            return FAIL_INPUT(error,
                              "%s: \"id2label\" has no name for label %d. Write it as {\"0\": "
                              "\"first\", \"1\": \"second\", ...}.",
                              path, i);
    }
    checkpoint->labels = copy_names(names, count, error);
    return checkpoint->labels != NULL;
}

bool classifier_write(cJSON *root, const Checkpoint *checkpoint) {
    ClassifierConfig classifier = checkpoint->table.config.classifier;
    cJSON *names = cJSON_AddObjectToObject(root, "id2label");
    cJSON *numbers = cJSON_AddObjectToObject(root, "label2id");
    bool ok = cJSON_AddStringToObject(root, "problem_type", SINGLE_LABEL);
    for (int i = 0; ok && i < classifier.labels; i++) {
        const char *name = checkpoint->labels[i];
        ok = cJSON_AddStringToObject(names, key_of(i).text, name) &&
             (json_member(numbers, name) || cJSON_AddNumberToObject(numbers, name, i));
    }
    return ok;
}

bool checkpoint_set_labels(Checkpoint *checkpoint, const char *const *names, int count,
                           Error *error) {
    ModelConfig config = checkpoint->table.config;
    config.classifier.labels = count;
    free((void *)checkpoint->labels);
    checkpoint->labels = copy_names(names, count, error);
    checkpoint->has_head = false;
    parameter_table_free(&checkpoint->table);
    return checkpoint->labels && parameter_table_create(&checkpoint->table, &config, error);
}
