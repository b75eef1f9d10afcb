/* A tokenizer's files, as `transformers` loads them. */
#include "base/file.h"
#include "base/numbers.h"
#include "tokenizer/files.h"
#include "tokenizer/tokenizer.h"

static bool add_class(cJSON *root, const char *class, bool typed) {
    static const char *const INPUTS[] = {"input_ids", "attention_mask", "token_type_ids"};
    return cJSON_AddStringToObject(root, "tokenizer_class", class) &&
           cJSON_AddItemToObject(root, "model_input_names",
                                 cJSON_CreateStringArray(INPUTS, typed ? 3 : 2));
}

/* Without a class, transformers goes by the model's type: BERT's own tokenizer would hand
 * DistilBERT the token types that it does not take. But RoBERTa's type, which has one of those,
 * would mean BPE. */
static bool add_bert_settings(cJSON *root, BertSettings settings, TokenizerConsumer consumer) {
    return cJSON_AddBoolToObject(root, "do_lower_case", settings.lower_case) &&
           cJSON_AddBoolToObject(root, "strip_accents", settings.strip_accents) &&
           cJSON_AddBoolToObject(root, "tokenize_chinese_chars", settings.split_ideographs) &&
           (consumer.token_types != 1 || add_class(root, "BertTokenizer", false));
}

int32_t tokenizer_find_special(const Tokenizer *tokenizer, const char *first, const char *second) {
    for (size_t i = 0; i < tokenizer->added.count; i++) {
        const char *token = vocabulary_token(tokenizer->vocabulary, tokenizer->added.items[i].id);
        if (strcmp(token, first) == 0 || strcmp(token, second) == 0)
            return tokenizer->added.items[i].id;
    }
    int32_t id = vocabulary_id(tokenizer->vocabulary, text_of(first));
    return id != VOCABULARY_ABSENT ? id : vocabulary_id(tokenizer->vocabulary, text_of(second));
}

/* The generic class takes tokenizer.json as it is, whatever the model's type. It has to be told
 * which token has which role. */
static bool add_generic_settings(cJSON *root, const Tokenizer *tokenizer,
                                 TokenizerConsumer consumer) {
    static const char *const ROLES[][3] = {{"pad_token", "<pad>", "[PAD]"},
                                           {"unk_token", "<unk>", "[UNK]"},
                                           {"mask_token", "<mask>", "[MASK]"}};
    const PairTemplate *pair = &tokenizer->pair;
    const char *opening = vocabulary_token(tokenizer->vocabulary, pair->opening.ids[0]);
    const char *closing = vocabulary_token(tokenizer->vocabulary, pair->closing.ids[0]);
    bool ok = add_class(root, "PreTrainedTokenizerFast", pair->typed && consumer.token_types > 1) &&
              cJSON_AddStringToObject(root, "cls_token", opening) &&
              cJSON_AddStringToObject(root, "bos_token", opening) &&
              cJSON_AddStringToObject(root, "sep_token", closing) &&
              cJSON_AddStringToObject(root, "eos_token", closing);
    for (size_t i = 0; ok && i < COUNT_OF(ROLES); i++) {
        int32_t id = tokenizer_find_special(tokenizer, ROLES[i][1], ROLES[i][2]);
        ok =
            id == VOCABULARY_ABSENT ||
            cJSON_AddStringToObject(root, ROLES[i][0], vocabulary_token(tokenizer->vocabulary, id));
    }
    return ok && (tokenizer->model != MODEL_BPE || tokenizer->bpe.characters ||
                  cJSON_AddBoolToObject(root, "add_prefix_space",
                                        pre_tokenizer_prefixes_space(&tokenizer->pre_tokenizer)));
}

static bool has_new_tokens(const Tokenizer *tokenizer) {
    return vocabulary_size(tokenizer->vocabulary) > vocabulary_model_size(tokenizer->vocabulary);
}

/* Whether the added tokens are more than the vocabulary's own special ones. */
static bool cuts_added_tokens(const AddedTokens *added) {
    return added->patterns[false].edges.count + added->patterns[true].edges.count > 0;
}

static bool write_settings(const Tokenizer *tokenizer, const char *directory,
                           TokenizerConsumer consumer, Error *error) {
    cJSON *root = cJSON_CreateObject();
    bool built =
        (!tokenizer->definition
             ? add_bert_settings(root, tokenizer->normalizer.steps[0].bert, consumer)
             : add_generic_settings(root, tokenizer, consumer)) &&
        cJSON_AddNumberToObject(root, "model_max_length", consumer.longest_window) &&
        (!cuts_added_tokens(&tokenizer->added) ||
         cJSON_AddItemToObject(
             root, "added_tokens_decoder",
             added_tokens_to_json(&tokenizer->added, tokenizer->vocabulary, ADDED_IN_CONFIG)));
    bool ok = json_write(directory, "tokenizer_config.json", built ? root : NULL, error);
    cJSON_Delete(root);
    return ok;
}

static bool write_added_tokens(const Tokenizer *tokenizer, const char *directory, Error *error) {
    cJSON *root = added_tokens_to_json(&tokenizer->added, tokenizer->vocabulary, ADDED_IN_OWN_FILE);
    bool ok = json_write(directory, "added_tokens.json", root, error);
    cJSON_Delete(root);
    return ok;
}

bool tokenizer_save(const Tokenizer *tokenizer, const char *directory, TokenizerConsumer consumer,
                    Error *error) {
    const char *definition = tokenizer->definition;
    return (definition
                ? file_write(directory, "tokenizer.json", definition, strlen(definition), error)
                : vocab_txt_write(tokenizer->vocabulary, directory, error)) &&
           (!has_new_tokens(tokenizer) || write_added_tokens(tokenizer, directory, error)) &&
           write_settings(tokenizer, directory, consumer, error);
}
