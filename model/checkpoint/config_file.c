#include "model/checkpoint/config_file.h"

#include <float.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/numbers.h"
#include "model/checkpoint/family.h"

/* The key of the object with our own settings, which transformers carries along unread. */
static const char SETTINGS_KEY[] = "bert_squad";
static const char THRESHOLD_KEY[] = "null_score_diff_threshold";
static const char WHOLE_WORDS_KEY[] = "whole_words";
static const char TOKENIZER_KEY[] = "tokenizer_hash";

/* Without a version of 5 or more, some releases of transformers take any large vocabulary for
 * Mistral's, and advise a repair that changes the ids. */
static const char TRANSFORMERS_VERSION[] = "5.0.0";

/* Parsed JSON can take fifty times its size. */
enum { MOST_CONFIG_MIB = 8 };

typedef enum {
    COUNT,      /* an int from 1 to `most` */
    WINDOW,     /* the same from 2 */
    ID,         /* an int from 0, kept as the number after it */
    FRACTION,   /* a float in [0, 1) */
    ECHO,       /* such a float that is only written */
    BASE,       /* a float from 1 */
    ACTIVATION, /* a name in ACTIVATIONS */
    POOLING,    /* a name in POOLINGS */
    BIASES,     /* true takes `roles` out of a set */
} FieldKind;

typedef struct {
    size_t offset; /* in a ConfigFile */
    FieldKind kind;
    int most;
    bool required;
    unsigned roles;
    const char *key; /* in MODEL_FIELDS the family gives it */
} Field;

#define FIELD(member, ...)                                                                         \
    { .offset = offsetof(ConfigFile, member), __VA_ARGS__ }

/* The limits are far above any real model, and keep the products of these numbers in range. */
static const Field MODEL_FIELDS[CONFIG_COUNT] = {
    [CONFIG_HIDDEN] = FIELD(model.hidden, COUNT, 1 << 15, .required = true),
    [CONFIG_LAYERS] = FIELD(model.layers, COUNT, 1 << 12, .required = true),
    [CONFIG_HEADS] = FIELD(model.heads, COUNT, 1 << 15, .required = true),
    [CONFIG_INTERMEDIATE] = FIELD(model.intermediate, COUNT, 1 << 18, .required = true),
    [CONFIG_VOCABULARY] = FIELD(model.vocab_size, COUNT, MOST_WORDS, .required = true),
    [CONFIG_POSITIONS] = FIELD(model.max_positions, COUNT, 1 << 20),
    [CONFIG_TOKEN_TYPES] = FIELD(model.token_types, COUNT, 1 << 10),
    [CONFIG_EPSILON] = FIELD(model.norm_epsilon, FRACTION),
    [CONFIG_HIDDEN_DROPOUT] = FIELD(model.hidden_dropout, FRACTION),
    [CONFIG_ATTENTION_DROPOUT] = FIELD(model.attention_dropout, FRACTION),
    [CONFIG_INITIALIZER_RANGE] = FIELD(model.initializer_range, FRACTION),
    [CONFIG_HEAD_DROPOUT] = FIELD(model.hidden_dropout, ECHO),
    [CONFIG_PADDING] = FIELD(model.first_position, ID, 1 << 20),
    [CONFIG_EMBEDDING_WIDTH] = FIELD(model.narrow_embeddings, COUNT, 1 << 15),
    [CONFIG_ACTIVATION] = FIELD(model.gelu, ACTIVATION),
    [CONFIG_HEAD_ACTIVATION] = FIELD(model.head_gelu, ACTIVATION),
    [CONFIG_POOLING] = FIELD(model.classifier.pools_mean, POOLING),
    [CONFIG_PADDING_TOKEN] = FIELD(model.after_padding_id, ID, MOST_WORDS),
    [CONFIG_GLOBAL_EVERY] = FIELD(model.global_every, COUNT, 1 << 12),
    [CONFIG_LOCAL_WINDOW] = FIELD(model.local_window, WINDOW, 1 << 21),
    [CONFIG_ROTARY_BASE] = FIELD(model.rotary_base, BASE),
    [CONFIG_LOCAL_ROTARY_BASE] = FIELD(model.local_rotary_base, BASE),
    [CONFIG_ATTENTION_BIAS] =
        FIELD(model.unbiased, BIASES, .roles = 1 << ROLE_QKV | 1 << ROLE_ATTENTION_OUT),
    [CONFIG_FEED_FORWARD_BIAS] =
        FIELD(model.unbiased, BIASES, .roles = 1 << ROLE_UP | 1 << ROLE_DOWN),
    [CONFIG_NORM_BIAS] =
        FIELD(model.unbiased, BIASES,
              .roles = 1 << ROLE_EMBEDDING_NORM | 1 << ROLE_ATTENTION_NORM |
                       1 << ROLE_FEED_FORWARD_NORM | 1 << ROLE_FINAL_NORM | 1 << ROLE_HEAD_NORM),
    [CONFIG_HEAD_DENSE_BIAS] = FIELD(model.unbiased, BIASES, .roles = 1 << ROLE_HEAD_DENSE),
};

static const Field SETTINGS_FIELDS[] = {
    FIELD(settings.max_seq_length, COUNT, INT32_MAX, .key = "max_seq_length"),
    FIELD(settings.doc_stride, COUNT, INT32_MAX, .key = "doc_stride"),
    FIELD(settings.max_query_length, COUNT, INT32_MAX, .key = "max_query_length"),
    FIELD(settings.max_answer_length, COUNT, INT32_MAX, .key = "max_answer_length"),
    FIELD(settings.texts, COUNT, 2, .key = "texts_per_record"),
};

/* The first two are the names we write, indexed by Gelu. */
static const struct {
    const char *name;
    Gelu gelu;
} ACTIVATIONS[] = {
    [GELU_ERF] = {"gelu", GELU_ERF}, [GELU_TANH] = {"gelu_new", GELU_TANH},
    {"gelu_python", GELU_ERF},       {"gelu_fast", GELU_TANH},
    {"gelu_accurate", GELU_TANH},    {"gelu_pytorch_tanh", GELU_TANH},
    {"gelu_python_tanh", GELU_TANH},
};

static const char *const POOLINGS[] = {[false] = "cls", [true] = "mean"};

static bool store(ConfigFile *config, const Field *field, double value) {
    void *target = (char *)config + field->offset;
    if (field->kind == FRACTION || field->kind == BASE)
        *(float *)target = (float)value;
    else if (field->kind == BIASES)
        *(unsigned *)target &= value ? ~field->roles : ~0U;
    else if (field->kind == POOLING)
        *(bool *)target = value != 0;
    else if (field->kind != ECHO)
        *(int *)target = (int)value + (field->kind == ID);
    return true;
}

ConfigFile config_file_defaults(const Family *family) {
    ConfigFile config = {.family = family, .model = family->model};
    for (ConfigSetting setting = 0; setting < CONFIG_COUNT; setting++)
        store(&config, &MODEL_FIELDS[setting], family_key(family, setting).by_default);
    return config;
}

/* Returns "" for a value that is not a string, which matches no name. */
static const char *string_of(const cJSON *item) {
    const char *string = cJSON_GetStringValue(item);
    return string ? string : "";
}

static bool reject(const char *path, const cJSON *item, const char *remedy, Error *error) {
    char *value = cJSON_PrintUnformatted(item);
    error_set(error, ERROR_INPUT, "%s: \"%s\" is %.80s. %s", path, item->string,
              value ? value : "wrong", remedy);
    cJSON_free(value);
    return false;
}

static bool read_field(const char *path, const cJSON *object, const char *key, const Field *field,
                       ConfigFile *config, Error *error) {
    const cJSON *item = *key && field->kind != ECHO ? json_given(object, key) : NULL;
    if (!item)
        return !field->required ||
               FAIL_INPUT(error,
                          "%s: has no \"%s\". Add it, or name the model's own config.json with "
                          "--model_config.",
                          path, key);
    if (field->kind == ACTIVATION) {
        for (size_t i = 0; i < COUNT_OF(ACTIVATIONS); i++)
            if (strcmp(string_of(item), ACTIVATIONS[i].name) == 0)
                return store(config, field, ACTIVATIONS[i].gelu);
        return reject(path, item, "Use a model with GELU (\"gelu\" or \"gelu_new\").", error);
    }
    if (field->kind == POOLING) {
        bool mean = strcmp(string_of(item), POOLINGS[true]) == 0;
        return strcmp(string_of(item), POOLINGS[mean]) == 0
                   ? store(config, field, mean)
                   : reject(path, item, "Make it \"cls\" or \"mean\".", error);
    }
    if (field->kind == BIASES)
        return cJSON_IsBool(item) ? store(config, field, cJSON_IsTrue(item))
                                  : reject(path, item, "Make it true or false.", error);
    double value = cJSON_GetNumberValue(item);
    if (field->kind == BASE)
        return value >= 1 && value <= FLT_MAX
                   ? store(config, field, value)
                   : reject(path, item, "Make it a number, at least 1.", error);
    if (field->kind == FRACTION)
        return value >= 0 && value < 1 && (float)value < 1
                   ? store(config, field, value)
                   : reject(path, item, "Make it a number, at least 0 and below 1.", error);
    int least = field->kind == WINDOW ? 2 : field->kind == COUNT;
    if (value >= least && value <= field->most && value == floor(value))
        return store(config, field, value);
    char remedy[64];
    snprintf(remedy, sizeof remedy, "Make it a whole number from %d to %d.", least, field->most);
    return reject(path, item, remedy, error);
}

/* Early configs name no type, but may have a key for the head count that only one family uses. */
static const Family *claimed_family(const cJSON *root, const cJSON *type) {
    const char *usual = family_key(FAMILIES, CONFIG_HEADS).name;
    for (const Family *family = FAMILIES; family < FAMILIES + FAMILY_COUNT; family++) {
        const char *heads = family_key(family, CONFIG_HEADS).name;
        if (type ? strcmp(family->model_type, string_of(type)) == 0
                 : strcmp(heads, usual) != 0 && json_given(root, heads))
            return family;
    }
    return type ? NULL : FAMILIES;
}

static bool reject_type(const char *path, const cJSON *type, Error *error) {
    for (size_t i = 0; FAMILY_REFUSALS[i][0]; i++)
        if (fnmatch(FAMILY_REFUSALS[i][0], string_of(type), 0) == 0)
            return reject(path, type, FAMILY_REFUSALS[i][1], error);
    char remedy[sizeof(FamilyNames) + 64];
    snprintf(remedy, sizeof remedy, "That architecture is not supported; use a %s model.",
             family_names().text);
    return reject(path, type, remedy, error);
}

/* Refuses whatever would make transformers compute something else than we do. */
static bool read_architecture(const char *path, const cJSON *root, const Family **claimed,
                              Error *error) {
    const cJSON *item = json_given(root, "model_type");
    *claimed = claimed_family(root, item);
    if (!*claimed)
        return reject_type(path, item, error);
    item = json_given(root, "position_embedding_type");
    bool rotary = *family_key(*claimed, CONFIG_ROTARY_BASE).name; /* whatever that key says */
    if (item && !rotary && strcmp(string_of(item), "absolute") != 0)
        return reject(path, item, "Use a model with absolute positions.", error);
    static const char *const ONE_WAY_KEYS[] = {"is_decoder", "is_causal"};
    for (size_t i = 0; i < COUNT_OF(ONE_WAY_KEYS); i++) {
        item = json_given(root, ONE_WAY_KEYS[i]);
        if (item && !cJSON_IsFalse(item))
            return reject(path, item, "Use an encoder, whose attention looks both ways.", error);
    }
    return true;
}

/* What transformers 5 calls a global layer, and a local one. */
static const char *const LAYER_TYPES[] = {"full_attention", "sliding_attention"};

/* transformers 5 lists every layer's type, in place of their period. */
static bool read_layer_types(const char *path, const cJSON *types, ModelConfig *model,
                             Error *error) {
    if (!types)
        return true;
    bool ok = cJSON_IsArray(types) && cJSON_GetArraySize(types) == model->layers;
    model->global_every = model->layers;
    int layer = 0;
    for (const cJSON *type = types->child; ok && type; type = type->next, layer++) {
        if (layer > 0 && strcmp(string_of(type), LAYER_TYPES[0]) == 0)
            model->global_every = MIN_OF(model->global_every, layer);
        ok = strcmp(string_of(type), LAYER_TYPES[layer % model->global_every != 0]) == 0;
    }
    return ok || reject(path, types,
                        "Use a model that lists a type for each layer: \"full_attention\" for the "
                        "first of every so many, and \"sliding_attention\" for the rest.",
                        error);
}

/* transformers 5 obeys this second key for the reach, and version 4 does not. */
static bool check_reach(const char *path, const cJSON *reach, const ModelConfig *model,
                        Error *error) {
    int half = model->local_window / 2;
    return !reach || cJSON_GetNumberValue(reach) == half ||
           reject(path, reach, "Make \"local_attention\" twice that, or remove it.", error);
}

static bool check_unscaled(const char *path, const cJSON *rotation, Error *error) {
    const cJSON *type = json_given(rotation, "rope_type");
    type = type ? type : json_given(rotation, "type");
    return !type || strcmp(string_of(type), "default") == 0 ||
           reject(path, type, "Use a model whose rotary positions are not scaled.", error);
}

/* transformers 5 has an object for each type of layer, which outranks the keys of version 4. */
static bool read_rotation(const char *path, const cJSON *root, ConfigFile *config, Error *error) {
    const ConfigSetting bases[] = {CONFIG_ROTARY_BASE, CONFIG_LOCAL_ROTARY_BASE};
    const cJSON *all = json_given(root, "rope_parameters");
    ModelConfig *model = &config->model;
    if (cJSON_IsNull(json_member(root, family_key(config->family, CONFIG_LOCAL_ROTARY_BASE).name)))
        model->local_rotary_base = model->rotary_base;
    if (all && !json_given(all, LAYER_TYPES[0]) && !json_given(all, LAYER_TYPES[1]))
        return reject(path, all, "Make it an object with one for each type of layer.", error);
    for (size_t i = 0; i < COUNT_OF(bases); i++) {
        const cJSON *own = json_given(all, LAYER_TYPES[i]);
        if (!check_unscaled(path, own, error) ||
            !read_field(path, own, "rope_theta", &MODEL_FIELDS[bases[i]], config, error))
            return false;
    }
    int head_size = model->hidden / model->heads;
    if (head_size % 2 != 0 || head_size > MOST_ROTARY_HEAD_SIZE)
        return FAIL_INPUT(error,
                          "%s: its heads are %d wide, and rotary positions need an even width of "
                          "at most %d. Correct \"%s\".",
                          path, head_size, MOST_ROTARY_HEAD_SIZE,
                          family_key(config->family, CONFIG_HEADS).name);
    return check_unscaled(path, json_given(root, "rope_scaling"), error) &&
           check_reach(path, json_given(root, "sliding_window"), model, error) &&
           read_layer_types(path, json_given(root, "layer_types"), model, error);
}

/* Only a class that is known to be for another task counts, as people name their own freely. */
static bool is_for_other_task(const cJSON *root, const ConfigFile *config) {
    const char *claimed = string_of(cJSON_GetArrayItem(json_given(root, "architectures"), 0));
    const char *own = config->family->classes[config->model.head];
    bool classifies = strstr(claimed, "Classification") || strstr(claimed, "MultipleChoice");
    return config->family->heads_share_names && classifies && (!own || strcmp(claimed, own) != 0);
}

static bool read_tokenizer_hash(const char *path, const cJSON *item, uint64_t *hash, Error *error) {
    const char *digits = string_of(item);
    *hash = strtoull(digits, NULL, 16);
    return !item || (strlen(digits) == 16 && strspn(digits, "0123456789abcdef") == 16) ||
           reject(path, item, "Restore its 16 hexadecimal digits, or remove it.", error);
}

static bool read_settings(const char *path, const cJSON *root, ConfigFile *config, Error *error) {
    const cJSON *object = json_given(root, SETTINGS_KEY);
    if (object && !cJSON_IsObject(object))
        return reject(path, object, "Make it an object, or remove it.", error);
    const cJSON *threshold = json_given(object, THRESHOLD_KEY);
    if (threshold) {
        config->settings.has_null_threshold = true;
        config->settings.null_threshold = cJSON_GetNumberValue(threshold);
        if (!isfinite(config->settings.null_threshold))
            return reject(path, threshold, "Make it a number.", error);
    }
    const cJSON *whole_words = json_given(object, WHOLE_WORDS_KEY);
    if (whole_words && !cJSON_IsBool(whole_words))
        return reject(path, whole_words, "Make it true or false.", error);
    config->settings.whole_words = cJSON_IsTrue(whole_words);
    config->has_settings = object != NULL;
    bool ok = read_tokenizer_hash(path, json_given(object, TOKENIZER_KEY), &config->tokenizer_hash,
                                  error);
    for (size_t i = 0; ok && i < COUNT_OF(SETTINGS_FIELDS); i++)
        ok = read_field(path, object, SETTINGS_FIELDS[i].key, &SETTINGS_FIELDS[i], config, error);
    return ok;
}

/* A release wrote "pad_token_id" as 0 whenever it stored a threshold. The longest window, which it
 * saved with the tokenizer, tells the true value. Configs with a tokenizer's hash are sound. */
static void restore_padding(const char *path, ConfigFile *config) {
    if (!config->settings.has_null_threshold || config->tokenizer_hash ||
        config->model.first_position != 1)
        return;
    Path beside;
    snprintf(beside.text, sizeof beside.text, "%.*stokenizer_config.json",
             (int)(basename(path) - path), path);
    cJSON *root = json_read(beside.text, &(Error){0});
    double longest = cJSON_GetNumberValue(json_member(root, "model_max_length"));
    if (longest >= 1 && longest < config->model.max_positions)
        config->model.first_position = config->model.max_positions - (int)longest;
    cJSON_Delete(root);
}

cJSON *config_file_parse(const char *path, const Family **claimed, Error *error) {
    *claimed = FAMILIES;
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size > (off_t)MOST_CONFIG_MIB << 20) {
        error_set(error, ERROR_INPUT,
                  "%s: is over %d MiB, which is the limit for a config. Name the model's "
                  "config.json with --model_config.",
                  path, MOST_CONFIG_MIB);
        return NULL;
    }
    cJSON *root = json_read(path, error);
    if (root && read_architecture(path, root, claimed, error))
        return root;
    cJSON_Delete(root);
    return NULL;
}

bool config_file_interpret(const char *path, const cJSON *root, const Family *claimed,
                           ConfigFile *config, Error *error) {
    const char *keys[CONFIG_COUNT]; /* the true family's, as the claimed one spells them */
    for (ConfigSetting setting = 0; setting < CONFIG_COUNT; setting++) {
        const char *own = family_key(config->family, setting).name;
        const char *spelled = family_key(claimed, setting).name;
        keys[setting] = *own && *spelled ? spelled : own;
        if (!read_field(path, root, keys[setting], &MODEL_FIELDS[setting], config, error))
            return false;
    }
    if (!read_settings(path, root, config, error))
        return false;
    restore_padding(path, config);
    ModelConfig *model = &config->model;
    if (model->hidden % model->heads != 0)
        return FAIL_INPUT(
            error, "%s: \"%s\" is %d, which does not divide \"%s\", %d. Correct one of them.", path,
            keys[CONFIG_HEADS], model->heads, keys[CONFIG_HIDDEN], model->hidden);
    if (model->rotary_base > 0 && !read_rotation(path, root, config, error))
        return false;
    config->other_task = is_for_other_task(root, config);
    if (model_longest_window(model) < 1)
        return FAIL_INPUT(
            error,
            "%s: \"%s\" is %d, and %s's positions start after it, which leaves none of "
            "the %d. Use the model's own config.",
            path, keys[CONFIG_PADDING], model->first_position - 1, config->family->name,
            model->max_positions);
    if (model->narrow_embeddings == model->hidden)
        model->narrow_embeddings = 0;
    return model->narrow_embeddings < model->hidden ||
           FAIL_INPUT(error,
                      "%s: \"%s\" is above \"%s\", as in %s's generator, which is not supported. "
                      "Use the discriminator.",
                      path, keys[CONFIG_EMBEDDING_WIDTH], keys[CONFIG_HIDDEN],
                      config->family->name);
}

bool config_file_read(const char *path, ConfigFile *config, Error *error) {
    const Family *claimed;
    cJSON *root = config_file_parse(path, &claimed, error);
    if (root)
        *config = config_file_defaults(claimed);
    bool ok = root && config_file_interpret(path, root, claimed, config, error);
    cJSON_Delete(root);
    return ok;
}

/* Writes 0.1F as 0.1, not as 0.10000000149, and 0 as 0.0: transformers checks for a float. */
static bool add_float(cJSON *object, const char *key, float value) {
    char text[48] = "0.0";
    for (int digits = 1; strtof(text, NULL) != value && digits <= 9; digits++)
        snprintf(text, sizeof text, "%.*g", digits, (double)value);
    if (value >= 1 && value == floorf(value))
        snprintf(text, sizeof text, "%.1f", (double)value);
    return cJSON_AddRawToObject(object, key, text) != NULL;
}

/* A count of 0 is left out. */
static bool add_field(cJSON *object, const char *key, const Field *field,
                      const ConfigFile *config) {
    const void *source = (const char *)config + field->offset;
    if (field->kind == FRACTION || field->kind == ECHO || field->kind == BASE)
        return add_float(object, key, *(const float *)source);
    if (field->kind == BIASES)
        return cJSON_AddBoolToObject(object, key, !(*(const unsigned *)source & field->roles));
    if (field->kind == POOLING)
        return cJSON_AddStringToObject(object, key, POOLINGS[*(const bool *)source]);
    int value = *(const int *)source;
    if (field->kind == ACTIVATION)
        return cJSON_AddStringToObject(object, key, ACTIVATIONS[value].name);
    return value == 0 || cJSON_AddNumberToObject(object, key, value - (field->kind == ID));
}

/* Every key is written, since transformers' default for it need not be this model's value. */
static bool add_model(cJSON *root, ConfigFile config) {
    config.model.narrow_embeddings = model_embedding_width(&config.model);
    for (ConfigSetting setting = 0; setting < CONFIG_COUNT; setting++) {
        const char *key = family_key(config.family, setting).name;
        if (*key && !add_field(root, key, &MODEL_FIELDS[setting], &config))
            return false;
    }
    return true;
}

static bool add_settings(cJSON *root, const ConfigFile *config) {
    cJSON *object = cJSON_AddObjectToObject(root, SETTINGS_KEY);
    char hash[17];
    snprintf(hash, sizeof hash, "%016" PRIx64, config->tokenizer_hash);
    bool ok = object != NULL;
    for (size_t i = 0; ok && i < COUNT_OF(SETTINGS_FIELDS); i++)
        ok = add_field(object, SETTINGS_FIELDS[i].key, &SETTINGS_FIELDS[i], config);
    return ok &&
           (!config->tokenizer_hash || cJSON_AddStringToObject(object, TOKENIZER_KEY, hash)) &&
           (!config->settings.whole_words || cJSON_AddTrueToObject(object, WHOLE_WORDS_KEY)) &&
           (!config->settings.has_null_threshold ||
            cJSON_AddNumberToObject(object, THRESHOLD_KEY, config->settings.null_threshold));
}

bool checkpoint_save_config(const Checkpoint *checkpoint, const char *directory, Error *error) {
    ConfigFile config = {checkpoint->family, checkpoint->table.config, checkpoint->settings,
                         .tokenizer_hash = checkpoint->tokenizer_hash};
    const char *class_name = config.family->classes[config.model.head];
    cJSON *root = cJSON_CreateObject();
    bool built = cJSON_AddStringToObject(root, "model_type", config.family->model_type) &&
                 (!class_name || cJSON_AddItemToArray(cJSON_AddArrayToObject(root, "architectures"),
                                                      cJSON_CreateString(class_name))) &&
                 add_model(root, config) &&
                 (!checkpoint->labels || classifier_write(root, checkpoint)) &&
                 cJSON_AddStringToObject(root, "transformers_version", TRANSFORMERS_VERSION) &&
                 add_settings(root, &config);
    bool ok = json_write(directory, "config.json", built ? root : NULL, error);
    cJSON_Delete(root);
    return ok;
}
