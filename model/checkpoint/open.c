/* Deciding what model a request means: its family from the tensors, its sizes from a config. */
#include "model/checkpoint/checkpoint.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "model/checkpoint/config_file.h"
#include "model/checkpoint/family.h"
#include "model/checkpoint/formats.h"
#include "model/checkpoint/refusal.h"

/* Looks in the folder named by the first `length` bytes of `folder`, then `separator`. */
static bool find_in(const char *folder, size_t length, const char *separator, char path[PATH_MAX]) {
    static const char *const NAMES[] = {"config.json", "bert_config.json"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        snprintf(path, PATH_MAX, "%.*s%s%s", (int)length, folder, separator, NAMES[i]);
        if (file_exists(path))
            return true;
    }
    return false;
}

static bool find_config_file(const CheckpointRequest *request, const TensorFile *file,
                             char path[PATH_MAX]) {
    if (request->config_file) {
        snprintf(path, PATH_MAX, "%s", request->config_file);
        return true;
    }
    if (file) {
        const char *slash = strrchr(file->path, '/');
        if (find_in(file->path, slash ? (size_t)(slash + 1 - file->path) : 0, "", path))
            return true;
    }
    return request->bert_model && file_is_directory(request->bert_model) &&
           find_in(request->bert_model, strlen(request->bert_model), "/", path);
}

static KnownModel known_by_name(const char *name) {
    const KnownModel *known = FAMILIES->known;
    while (known->name && strcmp(name, known->name) != 0 &&
           strcmp(name, basename(known->name)) != 0)
        known++;
    return *known;
}

/* In the tutorial --bert_model picks only the vocabulary, so tensors outrank its name. */
static bool infer_config(Checkpoint *checkpoint, const CheckpointRequest *request,
                         ModelConfig *model, char name[PATH_MAX], Error *error) {
    const TensorFile *file = checkpoint->file;
    KnownModel known = file ? family_recognise_shape(checkpoint->family, file)
                            : known_by_name(request->bert_model ? request->bert_model : "");
    if (!known.name && file)
        return FAIL_INPUT(error,
                          "%s: has no config.json or bert_config.json beside it, and is not "
                          "shaped like a known model such as %s, so its number of attention heads "
                          "cannot be known. Put its config there, or name it with --model_config.",
                          file->path, FAMILIES->known->shape);
    if (!known.name)
        return FAIL_INPUT(error,
                          "No model is given. Name its weights with --model_file or, for "
                          "random weights, its shape with --model_config or with a "
                          "--bert_model such as %s.",
                          basename(FAMILIES->known->name));
    model->vocab_size = known.vocab_size;
    model->layers = known.layers;
    model->hidden = known.hidden;
    model->heads = known.heads;
    model->intermediate = known.intermediate;
    snprintf(name, PATH_MAX, "%s's config", known.shape);
    snprintf(checkpoint->note, sizeof checkpoint->note,
             "There is no config file, so %s's is used (%d attention heads), going by %s.",
             known.shape, model->heads, file ? "the shape of the tensors" : "--bert_model");
    return true;
}

/* A config, if there is one, can name the architecture. */
static bool refuse_tensors(const TensorFile *file, const CheckpointRequest *request, Error *error) {
    char path[PATH_MAX];
    const Family *claimed = FAMILIES;
    if (find_config_file(request, file, path))
        cJSON_Delete(config_file_parse(path, &claimed, error));
    return claimed &&
           FAIL_INPUT(error,
                      "%s: its tensors, such as %s, are not those of a supported architecture. "
                      "Use a %s model.",
                      file->path, file->tensors[file->count / 2].stored_name, family_names().text);
}

static bool open_file(Checkpoint *checkpoint, const CheckpointRequest *request, bool *fused,
                      Error *error) {
    const char *path = request->model_file;
    if (!path || strcmp(path, "0") == 0)
        return true;
    checkpoint->file = tensor_file_open(path, error);
    if (!checkpoint->file || !check_head_is_inside(path, error) ||
        !spelling_unify(checkpoint->file, fused, error))
        return false;
    checkpoint->family = family_of_file(checkpoint->file, FAMILIES);
    if (!checkpoint->family)
        return refuse_tensors(checkpoint->file, request, error);
    if (request->pre_norm && !checkpoint->family->model.pre_norm)
        return FAIL_INPUT(error,
                          "%s: holds a post-LN model, but --preln was given. Leave out --preln: "
                          "the place of LayerNorm is read from the file.",
                          path);
    return true;
}

/* A config that claims the first family, or none, leaves the family open: DeepSpeed's pre-LN models
 * come with Google's configs. Without their prefix, only a config tells some families apart. */
static bool settle_family(Checkpoint *checkpoint, const CheckpointRequest *request,
                          const Family *claimed, const char *config_name, Error *error) {
    checkpoint->family = checkpoint->file ? family_of_file(checkpoint->file, claimed) : claimed;
    for (size_t i = 0; i < FAMILY_COUNT; i++)
        if (FAMILIES[i].means_preln && !checkpoint->file && request->pre_norm &&
            !claimed->model.pre_norm)
            checkpoint->family = &FAMILIES[i];
    return claimed == checkpoint->family || claimed == FAMILIES ||
           FAIL_INPUT(error,
                      "%s: describes %s, but %s means %s. Name this model's own "
                      "config with --model_config.",
                      config_name, claimed->name,
                      checkpoint->file ? request->model_file : "--preln", checkpoint->family->name);
}

/* `name` becomes the config's path, or what the config was inferred from. */
static bool find_config(Checkpoint *checkpoint, const CheckpointRequest *request,
                        ConfigFile *config, char name[PATH_MAX], Error *error) {
    const Family *claimed = FAMILIES;
    bool has_file = find_config_file(request, checkpoint->file, name);
    cJSON *root = has_file ? config_file_parse(name, &claimed, error) : NULL;
    bool ok = (root || !has_file) && settle_family(checkpoint, request, claimed, name, error);
    if (ok) {
        *config = config_file_defaults(checkpoint->family);
        config->model.head = request->head;
        ok = root ? config_file_interpret(name, root, claimed, config, error)
                  : infer_config(checkpoint, request, &config->model, name, error);
    }
    checkpoint->saved_head = classifier_saved_head(root);
    ok = ok &&
         (request->head != HEAD_CLASS || classifier_read(name, root, config, checkpoint, error));
    if (ok && request->head == HEAD_MLM && cJSON_IsFalse(json_member(root, "tie_word_embeddings")))
        ok = FAIL_INPUT(error,
                        "%s: \"tie_word_embeddings\" is false, but --task mlm ties the decoder to "
                        "the word embeddings. Remove the key to train without the model's own.",
                        name);
    cJSON_Delete(root);
    return ok;
}

/* DeepSpeed and Megatron round the word table up, to a multiple of 8 or 128, behind the config's
 * back; NVIDIA's configs state the round size, whatever the table has. The table decides. */
static bool is_padding_of(size_t padded, size_t size) {
    return padded % 8 == 0 && padded > size && padded <= ROUND_UP(size, 128);
}

static void allow_padded_vocabulary(const Checkpoint *checkpoint, ModelConfig *model) {
    const Tensor *words =
        family_find_weight(checkpoint->family, checkpoint->file, ROLE_WORD_EMBEDDINGS, 0);
    size_t rows = words ? words->shape.extents[0] : 0;
    size_t stated = (size_t)model->vocab_size;
    if (is_padding_of(rows, stated) || is_padding_of(stated, rows))
        model->vocab_size = (int)rows;
}

/* A bare RoBERTa whose config names no type would otherwise pass for BERT. */
static bool check_token_types(const Checkpoint *checkpoint, const char *config_name, Error *error) {
    const Family *family = checkpoint->family;
    if (checkpoint->table.config.token_types != 1 || family->one_token_type)
        return true;
    const Family *other = FAMILIES;
    while (!other->one_token_type)
        other++;
    return FAIL_INPUT(
        error,
        "%s: \"%s\" is 1, but in %s a question and its context need a token type each. Use "
        "a model that has two or, if this is %s, set \"model_type\" to \"%s\".",
        config_name, family_key(family, CONFIG_TOKEN_TYPES).name, family->name, other->name,
        other->model_type);
}

static void use_kernel_gelu(Checkpoint *checkpoint, ModelConfig *model) {
    size_t used = strlen(checkpoint->note);
    if (model->gelu != GELU_TANH)
        snprintf(
            checkpoint->note + used, sizeof checkpoint->note - used,
            "%sDeepSpeed's transformer kernel trained these weights, so its tanh GELU is used.",
            used ? " " : "");
    model->gelu = GELU_TANH;
}

static bool open_model(Checkpoint *checkpoint, const CheckpointRequest *request, Error *error) {
    bool fused = false;
    ConfigFile config;
    char name[PATH_MAX];
    if (!open_file(checkpoint, request, &fused, error) ||
        !find_config(checkpoint, request, &config, name, error))
        return false;
    checkpoint->settings = config.settings;
    checkpoint->saved_here = config.has_settings;
    checkpoint->tokenizer_hash = config.tokenizer_hash;
    if (fused)
        use_kernel_gelu(checkpoint, &config.model);
    if (checkpoint->file)
        allow_padded_vocabulary(checkpoint, &config.model);
    return parameter_table_create(&checkpoint->table, &config.model, error) &&
           (!checkpoint->file || match_tensors(checkpoint, name, config.other_task, error)) &&
           check_token_types(checkpoint, name, error);
}

bool checkpoint_open(Checkpoint *checkpoint, const CheckpointRequest *request, Error *error) {
    *checkpoint = (Checkpoint){0};
    if (open_model(checkpoint, request, error))
        return true;
    if (checkpoint->file && is_shard(checkpoint->file->path))
        refuse_shard(checkpoint->file->path, error);
    checkpoint_close(checkpoint);
    return false;
}

void checkpoint_close(Checkpoint *checkpoint) {
    parameter_table_free(&checkpoint->table);
    tensor_file_close(checkpoint->file);
    free((void *)checkpoint->labels);
    *checkpoint = (Checkpoint){0};
}

const char *checkpoint_family_name(const Checkpoint *checkpoint) {
    return checkpoint->family->name;
}
