/* Saves hold these hashes, so what goes into them is part of that format. */
#include "trainer/resume/identity.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/hash.h"

HashText identity_spell_hash(uint64_t hash) {
    HashText spelling;
    snprintf(spelling.text, sizeof spelling.text, "%016" PRIx64, hash);
    return spelling;
}

static uint64_t hash_tokens(uint64_t hash, TokenRun run) {
    return XXH3_64bits_withSeed(run.ids, (size_t)run.count * sizeof *run.ids, hash);
}

static uint64_t hash_span(uint64_t hash, TokenSpan span) {
    return XXH3_64bits_withSeed(&span, sizeof span, hash);
}

/* `hash` is that of the sources before this one. */
static uint64_t hash_training_data(uint64_t hash, const Corpus *corpus) {
    const WindowSet *set = &corpus->windows;
    for (size_t i = 0; i < set->context_count; i++)
        hash = hash_tokens(hash, set->contexts[i]);
    for (size_t i = 0; corpus->dataset.kind == DATASET_CLASSES && i < corpus->dataset.gold_count;
         i++)
        hash = hash_then_text(hash, corpus->dataset.golds[i]);
    for (size_t i = 0; i < set->question_count; i++) {
        const Question *question = &corpus->dataset.questions[i];
        hash = hash_span(hash_tokens(hash, set->questions[i].tokens), set->questions[i].answer);
        hash =
            hash_then_number(hash, 2 * question->context + (question->label == LABEL_IMPOSSIBLE));
        for (size_t gold = 0; gold < question->gold_count; gold++)
            hash = hash_span(hash, set->golds[question->first_gold + gold]);
    }
    return hash;
}

uint64_t identity_hash_dev_set(const Corpus *corpus) {
    const Dataset *dataset = &corpus->dataset;
    uint64_t hash = hash_training_data(0, corpus);
    for (size_t i = 0; i < dataset->context_count; i++)
        hash = hash_then_text(hash, dataset->contexts[i]);
    for (size_t i = 0; i < dataset->question_count; i++)
        hash = hash_then_text(hash, text_of(dataset->questions[i].id));
    for (size_t i = 0; i < dataset->gold_count; i++)
        hash = hash_then_text(hash, dataset->golds[i]);
    return hash;
}

/* 0 stands for no input. */
static bool add_hash(cJSON *object, const char *name, uint64_t hash) {
    return hash ? cJSON_AddStringToObject(object, name, identity_spell_hash(hash).text)
                : cJSON_AddNullToObject(object, name);
}

cJSON *identity_hash_inputs(const Inputs *inputs) {
    uint64_t train = hash_training_data(0, &inputs->train);
    for (int i = 0; i < inputs->extra_count; i++)
        train = hash_training_data(train, &inputs->extras[i]);
    cJSON *hashes = cJSON_CreateObject();
    if (add_hash(hashes, "model_file", inputs->weight_hash) &&
        add_hash(hashes, "vocab_file", inputs->checkpoint.tokenizer_hash) &&
        add_hash(hashes, "train_file", train) &&
        add_hash(hashes, "predict_file", identity_hash_dev_set(&inputs->dev)) &&
        add_hash(hashes, "teacher_file", inputs->teacher_hash))
        return hashes;
    cJSON_Delete(hashes);
    return NULL;
}

void identity_add_model(cJSON *settings, const ModelConfig *config) {
    cJSON_AddNumberToObject(settings, "num_attention_heads", config->heads);
    cJSON_AddNumberToObject(settings, "layer_norm_eps", config->norm_epsilon);
    cJSON_AddNumberToObject(settings, "hidden_dropout", config->hidden_dropout);
    cJSON_AddNumberToObject(settings, "attention_dropout", config->attention_dropout);
    cJSON_AddBoolToObject(settings, "tanh_gelu", config->gelu == GELU_TANH);
    if (config->head == HEAD_CLASS)
        cJSON_AddBoolToObject(settings, "mean_pooling", config->classifier.pools_mean);
    if (config->rotary_base == 0)
        return;
    cJSON_AddNumberToObject(settings, "global_rope_theta", config->rotary_base);
    cJSON_AddNumberToObject(settings, "local_rope_theta", config->local_rotary_base);
    cJSON_AddNumberToObject(settings, "global_attn_every_n_layers", config->global_every);
    cJSON_AddNumberToObject(settings, "local_attention", config->local_window);
}

HashText identity_fingerprint(const cJSON *identity, int64_t steps) {
    uint64_t hash = (uint64_t)steps;
    for (int i = 0; i < 2; i++) {
        char *text = cJSON_PrintUnformatted(json_member(identity, i ? "settings" : "inputs"));
        hash = hash_then_text(hash, text_of(text ? text : ""));
        cJSON_free(text);
    }
    return identity_spell_hash(hash);
}

typedef struct {
    char text[64];
} Spelling;

static Spelling spell(const cJSON *value) {
    Spelling spelling;
    if (cJSON_IsNumber(value))
        snprintf(spelling.text, sizeof spelling.text, "%.*g",
                 value->valuedouble == value->valueint ? 10 : 7, value->valuedouble);
    else
        snprintf(spelling.text, sizeof spelling.text, "%s",
                 cJSON_IsString(value)  ? value->valuestring
                 : cJSON_IsTrue(value)  ? "true"
                 : cJSON_IsFalse(value) ? "false"
                                        : "not set");
    return spelling;
}

typedef struct {
    char text[1024];
} Changes;

static void add_change(Changes *changes, const char *key, const cJSON *before, const cJSON *now,
                       bool hashed) {
    size_t used = strlen(changes->text);
    char *end = changes->text + used;
    size_t room = sizeof changes->text - used;
    const char *separator = used ? "; " : "";
    if (hashed)
        snprintf(end, room, "%s%s has other content", separator, key);
    else
        snprintf(end, room, "%s%s was %s and is now %s", separator, key, spell(before).text,
                 spell(now).text);
}

static void list_changes(Changes *changes, const cJSON *earlier, const cJSON *current,
                         const char *block) {
    const cJSON *item = NULL;
    cJSON_ArrayForEach(item, json_member(current, block)) {
        const cJSON *before = json_member(json_member(earlier, block), item->string);
        if (before && !cJSON_Compare(before, item, true))
            add_change(changes, item->string, before, item, strcmp(block, "inputs") == 0);
    }
}

bool identity_check(const cJSON *earlier, const cJSON *current, const char *path, Error *error) {
    Changes changes = {""};
    list_changes(&changes, earlier, current, "inputs");
    list_changes(&changes, earlier, current, "settings");
    return !*changes.text ||
           FAIL_INPUT(error,
                      "%s: was saved by a different run: %s. Undo that to resume, or start a new "
                      "run in another --output_dir.",
                      path, changes.text);
}

bool identity_matches(const cJSON *earlier, const cJSON *current) {
    Error unused;
    return earlier && identity_check(earlier, current, "", &unused);
}
