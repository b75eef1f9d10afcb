/* Where a config comes from, and what it may say. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/numbers.h"
#include "model/checkpoint/family.h"
#include "tests/model/checkpoint/models.h"

static ModelConfig config_of(CheckpointRequest request) {
    Error error = {0};
    Checkpoint checkpoint;
    assert_ok(checkpoint_open(&checkpoint, &request, &error), &error);
    ModelConfig config = checkpoint.table.config;
    checkpoint_close(&checkpoint);
    return config;
}

static void a_flag_outranks_the_file_beside_the_model(void **state) {
    TestPath model = write_renamed(*state, (const char *const[]){NULL});
    CheckpointRequest request = {.model_file = model.text, .bert_model = "bert-base-uncased"};
    assert_refused(request, "number of attention heads cannot be known");
    request.bert_model = BERT_FOLDER;
    assert_int_equal(config_of(request).heads, 4);
    TestPath config = write_config(*state, "num_attention_heads", "6");
    assert_int_equal(rename(config.text, path_in(*state, "bert_config.json").text), 0);
    assert_int_equal(config_of(request).heads, 6);
    write_config(*state, "num_attention_heads", "2.0");
    assert_int_equal(config_of(request).heads, 2);
    request.config_file = BERT_CONFIG;
    assert_int_equal(config_of(request).heads, 4);
}

static void the_shipped_configs_are_the_known_models(void **state) {
    (void)state;
    static const struct {
        CheckpointRequest request;
        size_t values;
        int heads;
    } MODELS[] = {
        {{.config_file = "configs/bert-base.json"}, 108893186, 12},
        {{.config_file = "configs/bert-large.json"}, 334094338, 16},
        {{.bert_model = "google-bert/bert-base-uncased"}, 108893186, 12},
        {{.bert_model = "bert-large-uncased"}, 334094338, 16},
    };
    for (size_t i = 0; i < COUNT_OF(MODELS); i++) {
        Error error = {0};
        Checkpoint checkpoint;
        assert_ok(checkpoint_open(&checkpoint, &MODELS[i].request, &error), &error);
        assert_int_equal(checkpoint.table.value_count, MODELS[i].values);
        assert_int_equal(checkpoint.table.config.heads, MODELS[i].heads);
        assert_int_equal(checkpoint.note[0] != '\0', MODELS[i].request.bert_model != NULL);
        checkpoint_close(&checkpoint);
    }
    assert_refused((CheckpointRequest){.model_file = "0", .bert_model = "gpt2"}, "--model_config");
}

static void only_an_exact_shape_stands_in_for_a_config(void **state) {
    (void)state;
    Tensor tensors[] = {
        {.name = "embeddings.position_embeddings.weight", .shape = {2, {512, 1024}}},
        {.name = "embeddings.word_embeddings.weight", .shape = {2, {30528, 1024}}},
        {.name = "encoder.layer.23.intermediate.dense.weight", .shape = {2, {4096, 1024}}},
        {.name = "encoder.layer.24.intermediate.dense.weight", .shape = {2, {4096, 1024}}},
    };
    TensorFile file = {.tensors = tensors, .count = 3};
    KnownModel known = family_recognise_shape(FAMILIES, &file);
    assert_string_equal(known.shape, "BERT-large");
    assert_true(known.heads == 16 && known.layers == 24 && known.vocab_size == 30528);
    for (file.count = 2; file.count <= 4; file.count += 2)
        assert_null(family_recognise_shape(FAMILIES, &file).name);
}

static void the_tensors_say_where_layer_norm_is(void **state) {
    ModelConfig config = config_of((CheckpointRequest){.model_file = MEGATRON_MODEL});
    assert_true(config.pre_norm && !config.embedding_norm && config.gelu == GELU_TANH);
    TestPath unlabelled = write_patched(*state, "c", "tests/fixtures/deepspeed-head64/config.json",
                                        "model_type", "other");
    config = config_of(
        (CheckpointRequest){.model_file = DEEPSPEED_MODEL, .config_file = unlabelled.text});
    assert_true(config.pre_norm && config.embedding_norm);
    config = config_of((CheckpointRequest){.config_file = BERT_CONFIG, .pre_norm = true});
    assert_true(config.pre_norm && config.embedding_norm);
    assert_refused((CheckpointRequest){.model_file = BERT_MODEL, .pre_norm = true},
                   "Leave out --preln");
}

static void a_padded_word_table_keeps_its_rows(void **state) {
    TestPath path = write_config(*state, "vocab_size", "37");
    CheckpointRequest request = {.model_file = BERT_MODEL, .config_file = path.text};
    assert_int_equal(config_of(request).vocab_size, 40);
    write_config(*state, "vocab_size", "128");
    assert_int_equal(config_of(request).vocab_size, 40);
}

static void a_bad_value_is_named(void **state) {
    static const char *const FAULTS[][3] = {
        {"hidden_size", NULL, "has no \"hidden_size\""},
        {"hidden_size", "\"36\"", "\"hidden_size\" is \"36\". Make it a whole number"},
        {"num_hidden_layers", "0", "\"num_hidden_layers\" is 0"},
        {"num_hidden_layers", "2.5", "\"num_hidden_layers\" is 2.5"},
        {"num_hidden_layers", "4", "has no tensor bert.encoder.layer.3."},
        {"vocab_size", "1e12", "from 1 to 16777216"},
        {"vocab_size", "41", "[40, 36], but should have [41, 36]"},
        {"num_attention_heads", "5", "does not divide"},
        {"hidden_dropout_prob", "1", "below 1"},
        {"hidden_act", "\"relu\"", "Use a model with GELU"},
        {"model_type", "\"albert\"", "not supported"},
        {"model_type", "\"deberta-v2\"", "DeBERTa is not supported. The nearest model"},
        {"model_type", "\"modernbert\"", "describes ModernBERT"},
        {"model_type", "\"roberta\"", "describes RoBERTa"},
        {"model_type", "\"megatron-bert\"", "describes Megatron-BERT"},
        {"position_embedding_type", "\"relative_key\"", "absolute positions"},
        {"is_decoder", "true", "Use an encoder"},
        {"bert_squad", "{\"doc_stride\": -1}", "\"doc_stride\" is -1"},
        {"bert_squad", "{\"tokenizer_hash\": \"0x12\"}", "16 hexadecimal digits"},
    };
    for (size_t i = 0; i < COUNT_OF(FAULTS); i++) {
        TestPath path = write_config(*state, FAULTS[i][0], FAULTS[i][1]);
        CheckpointRequest request = {.model_file = BERT_MODEL, .config_file = path.text};
        assert_refused(request, FAULTS[i][2]);
        assert_refused(request, path.text);
    }
}

static TestPath write_roberta_config(const char *directory, const char *type, int pad_token_id) {
    char text[512];
    snprintf(text, sizeof text,
             "{'model_type': '%s', 'pad_token_id': %d, 'vocab_size': 40, 'hidden_size': 64, "
             "'num_hidden_layers': 2, 'num_attention_heads': 2, 'intermediate_size': 48, "
             "'max_position_embeddings': 74, 'type_vocab_size': 1}",
             type, pad_token_id);
    return write_quoted(directory, "config.json", text);
}

static void roberta_counts_positions_from_its_padding(void **state) {
    static const char *const TYPES[][2] = {
        {"roberta", "RoBERTa"}, {"xlm-roberta", "XLM-R"}, {"camembert", "CamemBERT"}};
    TestPath path = path_in(*state, "config.json");
    CheckpointRequest request = {.model_file = "tests/fixtures/roberta-head32/model.safetensors",
                                 .config_file = path.text};
    for (int i = 0; i < (int)COUNT_OF(TYPES); i++) {
        write_roberta_config(*state, TYPES[i][0], i);
        Error error = {0};
        Checkpoint checkpoint;
        assert_ok(checkpoint_open(&checkpoint, &request, &error), &error);
        assert_string_equal(checkpoint_family_name(&checkpoint), TYPES[i][1]);
        assert_int_equal(checkpoint.table.config.first_position, i + 1);
        assert_int_equal(checkpoint.tokenizer_hash, 0);
        checkpoint.tokenizer_hash = 0x0123456789ABCDEF;
        float *weights = checkpoint_read_weights(&checkpoint, 0, &error);
        assert_ok(weights && checkpoint_save(&checkpoint, weights, *state, &error), &error);
        TestPath saved = path_in(*state, "model.safetensors");
        assert_int_equal(config_of((CheckpointRequest){.model_file = saved.text}).first_position,
                         i + 1);
        cJSON *config = json_read(path.text, &error);
        assert_string_equal(json_spelling(json_member(config, "transformers_version")), "5.0.0");
        assert_string_equal(
            json_spelling(json_member(json_member(config, "bert_squad"), "tokenizer_hash")),
            "0123456789abcdef");
        cJSON_Delete(config);
        free(weights);
        checkpoint_close(&checkpoint);
    }
    write_roberta_config(*state, "bert", 3); /* which leaves the family to the tensors */
    assert_int_equal(config_of(request).first_position, 4);
    write_roberta_config(*state, "roberta", 73);
    assert_refused(request, "leaves none of the 74");
}

static void the_padding_that_a_release_lost_is_restored(void **state) {
    TestPath path = write_quoted(
        *state, "config.json",
        "{'model_type': 'roberta', 'pad_token_id': 0, 'vocab_size': 40, 'hidden_size': 4, "
        "'num_hidden_layers': 1, 'num_attention_heads': 1, 'intermediate_size': 4, "
        "'max_position_embeddings': 514, 'bert_squad': {'null_score_diff_threshold': -1}}");
    CheckpointRequest request = {.config_file = path.text};
    write_quoted(*state, "tokenizer_config.json", "{'model_max_length': 512}");
    assert_int_equal(config_of(request).first_position, 2);
    write_quoted(*state, "tokenizer_config.json", "{'model_max_length': 513}");
    assert_int_equal(config_of(request).first_position, 1);
}

/* Six layers, with `more` keys. */
static CheckpointRequest modern_request(const char *directory, TestPath *path, const char *more) {
    char text[1024];
    snprintf(text, sizeof text,
             "{%s, 'model_type': 'modernbert', 'vocab_size': 40, 'hidden_size': 12, "
             "'num_hidden_layers': 6, 'num_attention_heads': 2, 'intermediate_size': 8}",
             more);
    *path = write_quoted(directory, "config.json", text);
    return (CheckpointRequest){.config_file = path->text};
}

#define GLOBAL "'full_attention'"
#define LOCAL "'sliding_attention'"
#define ONE_IN_THREE GLOBAL ", " LOCAL ", " LOCAL

static void both_versions_of_modernberts_keys_are_read_and_saved(void **state) {
    static const struct {
        const char *keys;
        int period, reach;
        float global, local;
    } CONFIGS[] = {
        {"'position_embedding_type': 'sans_pos', 'is_causal': false, 'sliding_window': 64", 3, 64,
         160000, 10000},
        {"'global_attn_every_n_layers': 2, 'local_attention': 33, 'global_rope_theta': 500, "
         "'local_rope_theta': null",
         2, 16, 500, 500},
        {"'global_attn_every_n_layers': 2, 'layer_types': [" ONE_IN_THREE ", " ONE_IN_THREE "], "
         "'rope_parameters': {" GLOBAL ": {'rope_theta': 7.5}, " LOCAL ": {'rope_theta': 1e7}}",
         3, 64, 7.5F, 1e7F},
        {"'layer_types': [" ONE_IN_THREE ", " LOCAL ", " LOCAL ", " LOCAL "]", 6, 64, 160000,
         10000},
    };
    for (size_t i = 0; i < COUNT_OF(CONFIGS); i++) {
        Error error = {0};
        TestPath path;
        CheckpointRequest request = modern_request(*state, &path, CONFIGS[i].keys);
        Checkpoint checkpoint;
        assert_ok(checkpoint_open(&checkpoint, &request, &error) &&
                      checkpoint_save_config(&checkpoint, *state, &error),
                  &error);
        checkpoint_close(&checkpoint);
        ModelConfig config = config_of(request);
        for (int layer = 0; layer < config.layers; layer++) {
            LayerSpec spec = spec_layer(&config, layer);
            bool global = layer % CONFIGS[i].period == 0;
            assert_int_equal(spec.reach, global ? 0 : CONFIGS[i].reach);
            assert_near(spec.rotary_base, global ? CONFIGS[i].global : CONFIGS[i].local, 0);
        }
    }
}

static void the_pooling_survives_another_head(void **state) {
    Error error = {0};
    TestPath path;
    CheckpointRequest request = modern_request(*state, &path, "'classifier_pooling': 'mean'");
    Checkpoint checkpoint;
    assert_ok(checkpoint_open(&checkpoint, &request, &error) &&
                  checkpoint_save_config(&checkpoint, *state, &error),
              &error);
    checkpoint_close(&checkpoint);
    request.head = HEAD_CLASS;
    assert_true(config_of(request).classifier.pools_mean);
}

static void a_modernbert_that_would_compute_something_else_is_refused(void **state) {
    static const char *const FAULTS[][2] = {
        {"'layer_types': [" ONE_IN_THREE "]", "a type for each layer"},
        {"'layer_types': [" ONE_IN_THREE ", " GLOBAL ", " GLOBAL ", " LOCAL "]", "every so many"},
        {"'layer_types': 3", "a type for each layer"},
        {"'rope_scaling': {'type': 'yarn'}", "not scaled"},
        {"'rope_parameters': {" LOCAL ": {'rope_type': 'linear'}}", "not scaled"},
        {"'rope_parameters': {'rope_theta': 5}", "one for each type of layer"},
        {"'global_rope_theta': 0", "at least 1"},
        {"'local_attention': 1", "from 2 to"},
        {"'classifier_pooling': 'max'", "\"cls\" or \"mean\""},
        {"'sliding_window': 16", "twice that"},
        {"'is_causal': true", "Use an encoder"},
        {"'mlp_bias': 'yes'", "true or false"},
        {"'classifier_activation': 'silu'", "Use a model with GELU"},
    };
    for (size_t i = 0; i < COUNT_OF(FAULTS); i++) {
        TestPath path;
        assert_refused(modern_request(*state, &path, FAULTS[i][0]), FAULTS[i][1]);
    }
    TestPath odd = write_config(*state, "model_type", "\"modernbert\"");
    assert_refused((CheckpointRequest){.config_file = odd.text}, "are 9 wide");
}

static bool same_values(const Loaded *left, const Loaded *right, ModuleRole role) {
    const Parameter *one = parameter_find(&left->checkpoint.table, role, 0);
    return memcmp((void *)(left->weights + one->offset), (void *)(right->weights + one->offset),
                  parameter_size(one) * sizeof(float)) == 0;
}

/* A classifier of two classes has the answer head's name and shape. A bare encoder has no head. */
static void modernberts_head_is_kept_as_far_as_it_is_ours(void **state) {
    const char *model = "tests/fixtures/modernbert-head64/model.safetensors";
    const char *config = "tests/fixtures/modernbert-head64/config.json";
    Loaded whole = load((CheckpointRequest){.model_file = model}, 1);
    assert_true(whole.checkpoint.has_head);

    TestPath other = write_quoted(
        *state, "config.json",
        "{'model_type': 'modernbert', 'architectures': ['ModernBertForTokenClassification'], "
        "'vocab_size': 40, 'hidden_size': 64, 'num_hidden_layers': 2, 'num_attention_heads': 1, "
        "'intermediate_size': 64}");
    Loaded classifier =
        load((CheckpointRequest){.model_file = model, .config_file = other.text}, 1);
    assert_false(classifier.checkpoint.has_head || same_values(&classifier, &whole, ROLE_HEAD));
    assert_true(same_values(&classifier, &whole, ROLE_HEAD_DENSE));
    assert_true(same_values(&classifier, &whole, ROLE_HEAD_NORM));

    TestPath half = write_patched(*state, "half", model, "head.dense", "tail.dense");
    assert_refused((CheckpointRequest){.model_file = half.text, .config_file = config},
                   "has no tensor head.dense.weight");
    TestPath none = write_patched(*state, "none", half.text, "head.norm", "tail.norm");
    Loaded bare = load((CheckpointRequest){.model_file = none.text, .config_file = other.text}, 1);
    assert_false(same_values(&bare, &whole, ROLE_HEAD_DENSE));
    assert_true(same_values(&bare, &whole, ROLE_FINAL_NORM));
    unload(&whole);
    unload(&classifier);
    unload(&bare);
}

static void foreign_tensors_are_named_by_their_config(void **state) {
    TestPath model = write_renamed(*state, (const char *const[]){"bert.", "deberta.", NULL});
    write_config(*state, "model_type", "\"deberta-v2\"");
    assert_refused((CheckpointRequest){.model_file = model.text}, "FacebookAI/roberta-large");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_flag_outranks_the_file_beside_the_model),
        cmocka_unit_test(the_shipped_configs_are_the_known_models),
        cmocka_unit_test(only_an_exact_shape_stands_in_for_a_config),
        scratch_test(the_tensors_say_where_layer_norm_is),
        scratch_test(a_padded_word_table_keeps_its_rows),
        scratch_test(a_bad_value_is_named),
        scratch_test(roberta_counts_positions_from_its_padding),
        scratch_test(the_padding_that_a_release_lost_is_restored),
        scratch_test(both_versions_of_modernberts_keys_are_read_and_saved),
        scratch_test(the_pooling_survives_another_head),
        scratch_test(a_modernbert_that_would_compute_something_else_is_refused),
        scratch_test(modernberts_head_is_kept_as_far_as_it_is_ours),
        scratch_test(foreign_tensors_are_named_by_their_config),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
