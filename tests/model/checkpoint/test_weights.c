/* Tensors in, tensors out. That each lands in its right place is shown in tests/optim, where these
 * same files give PyTorch's logits. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/numbers.h"
#include "model/checkpoint/formats.h"
#include "tests/model/checkpoint/models.h"

#define RENAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static CheckpointRequest with_config(const char *model_file) {
    return (CheckpointRequest){.model_file = model_file, .config_file = BERT_CONFIG};
}

static void every_spelling_gives_the_same_weights(void **state) {
    const char *const *const spellings[] = {
        RENAMES("bert.", ""),
        RENAMES("bert.", "module._orig_mod.bert.", "qa_", "model.qa_"),
        RENAMES("LayerNorm.weight", "LayerNorm.gamma", "LayerNorm.bias", "LayerNorm.beta"),
        RENAMES("bert.", "", "LayerNorm.weight", "LayerNorm.gamma"),
    };
    Loaded plain = load(with_config(BERT_MODEL), 1);
    assert_true(plain.checkpoint.has_head);
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        TestPath path = write_renamed(*state, spellings[i]);
        Loaded other = load(with_config(path.text), 2);
        assert_same_weights(&plain, &other);
        unload(&other);
    }
    unload(&plain);
}

static void only_a_missing_head_is_new_and_it_follows_the_seed(void **state) {
    TestPath path =
        write_renamed(*state, RENAMES("qa_outputs.weight", "bert.pooler.dense.weight",
                                      "qa_outputs.bias", "bert.embeddings.position_ids"));
    Loaded whole = load(with_config(BERT_MODEL), 1);
    Loaded first = load(with_config(path.text), 1);
    Loaded again = load(with_config(path.text), 1);
    Loaded other = load(with_config(path.text), 2);
    assert_false(first.checkpoint.has_head);
    assert_same_weights(&first, &again);
    const ParameterTable *table = &first.checkpoint.table;
    for (const Parameter *p = table->parameters; p < table->parameters + table->count; p++) {
        const float *values = first.weights + p->offset;
        size_t bytes = parameter_size(p) * sizeof(float);
        assert_int_equal(memcmp(values, other.weights + p->offset, bytes) != 0,
                         p->role == ROLE_HEAD && !p->bias);
        assert_int_equal(memcmp(values, whole.weights + p->offset, bytes) != 0,
                         p->role == ROLE_HEAD);
    }
    unload(&whole);
    unload(&first);
    unload(&again);
    unload(&other);
}

static void each_missing_tensor_is_named(void **state) {
    Error error = {0};
    TensorFile *file = tensor_file_open(BERT_MODEL, &error);
    assert_ok(file, &error);
    for (size_t i = 0; i < file->count; i++) {
        const char *name = file->tensors[i].name;
        assert_refused(with_config(write_renamed(*state, RENAMES(name, NULL)).text), name);
    }
    tensor_file_close(file);
}

static void tensors_that_do_not_fit_are_named(void **state) {
    assert_refused(with_config(write_patched(*state, "m", BERT_MODEL, "[36,50]", "[50,36]").text),
                   "layer.0.output.dense.weight has shape [50, 36], but should have [36, 50]");
    assert_refused(with_config(write_patched(*state, "m", BERT_MODEL, "\"F32", "\"I32").text),
                   "has type I32");
    assert_refused(with_config(write_renamed(*state, RENAMES("bert.", "albert.")).text),
                   "not those of a supported architecture");
    assert_refused(
        with_config(write_renamed(*state, RENAMES("qa_outputs.bias", "qa_outputs.gamma")).text),
        "stand for the same weights");
    TestPath shallow = write_config(*state, "num_hidden_layers", "2");
    assert_refused((CheckpointRequest){.model_file = BERT_MODEL, .config_file = shallow.text},
                   "layer.2.attention.output.LayerNorm.bias has no place");
}

static void a_weight_that_is_not_finite_is_named(void **state) {
    Error error = {0};
    Loaded model = load(with_config(BERT_MODEL), 1);
    model.weights[parameter_find_bias(&model.checkpoint.table, ROLE_UP, 1)->offset + 49] = NAN;
    assert_ok(checkpoint_save(&model.checkpoint, model.weights, *state, &error), &error);
    unload(&model);
    TestPath path = path_in(*state, "model.safetensors");
    assert_refused((CheckpointRequest){.model_file = path.text},
                   "layer.1.intermediate.dense.bias holds NaN");
}

static void assert_same_names_and_shapes(const TensorFile *left, const TensorFile *right) {
    assert_int_equal(left->count, right->count);
    for (size_t i = 0; i < left->count; i++) {
        assert_string_equal(left->tensors[i].name, right->tensors[i].name);
        assert_memory_equal(left->tensors[i].shape.extents, right->tensors[i].shape.extents,
                            sizeof left->tensors[i].shape.extents);
    }
}

static void assert_labelled(const char *directory, const char *type, const char *architecture) {
    Error error = {0};
    cJSON *config = json_read(path_in(directory, "config.json").text, &error);
    assert_ok(config, &error);
    assert_string_equal(cJSON_GetStringValue(json_member(config, "model_type")), type);
    const cJSON *named = cJSON_GetArrayItem(json_member(config, "architectures"), 0);
    assert_string_equal(named ? named->valuestring : "", architecture);
    cJSON_Delete(config);
}

static void a_saved_model_is_the_same_model(void **state) {
    static const char *const FAMILIES[][3] = {
        {BERT_MODEL, "bert", "BertForQuestionAnswering"},
        {MEGATRON_MODEL, "megatron-bert", "MegatronBertForQuestionAnswering"},
        {DEEPSPEED_MODEL, "deepspeed-preln-bert", ""},
    };
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++) {
        Error error = {0};
        Loaded model = load((CheckpointRequest){.model_file = FAMILIES[i][0]}, 1);
        assert_int_equal(model.checkpoint.settings.max_seq_length, 0);
        model.checkpoint.settings = (AnswerSettings){64, 16, 8, 12, 2, i == 1, i == 0, -1.25};
        model.checkpoint.table.config.hidden_dropout = 0.125F;
        assert_ok(checkpoint_save(&model.checkpoint, model.weights, *state, &error), &error);
        assert_labelled(*state, FAMILIES[i][1], FAMILIES[i][2]);

        TestPath path = path_in(*state, "model.safetensors");
        Loaded saved = load((CheckpointRequest){.model_file = path.text}, 2);
        assert_same_weights(&model, &saved);
        assert_same_names_and_shapes(model.checkpoint.file, saved.checkpoint.file);
        const ModelConfig *before = &model.checkpoint.table.config;
        const ModelConfig *after = &saved.checkpoint.table.config;
        assert_true(after->heads == before->heads && after->gelu == before->gelu &&
                    after->norm_epsilon == before->norm_epsilon &&
                    after->hidden_dropout == 0.125F && after->attention_dropout == 0);
        const AnswerSettings *settings = &saved.checkpoint.settings;
        assert_true(settings->max_seq_length == 64 && settings->doc_stride == 16 &&
                    settings->max_query_length == 8 && settings->max_answer_length == 12);
        assert_int_equal(settings->has_null_threshold, i == 0);
        assert_true(settings->null_threshold == (i == 0 ? -1.25 : 0));
        unload(&model);
        unload(&saved);
    }
}

/* Matrices are normal with the config's deviation, to within five standard errors. */
static void assert_new(const Parameter *parameter, const float *values) {
    double count = (double)parameter_size(parameter);
    double mean = 0;
    double variance = 0;
    for (size_t i = 0; i < parameter_size(parameter); i++) {
        mean += values[i] / count;
        variance += (double)values[i] * values[i] / count;
        if (parameter->vector)
            assert_true(values[i] == (strstr(parameter->name, "weight") ? 1.0F : 0.0F));
    }
    if (!parameter->vector) {
        assert_true(fabs(mean) < 5 * 0.02 / sqrt(count));
        assert_true(fabs(sqrt(variance) - 0.02) < 5 * 0.02 / sqrt(2 * count));
    }
}

static void random_weights_are_a_new_berts_and_follow_the_seed(void **state) {
    (void)state;
    Loaded model = load(with_config("0"), 5);
    Loaded again = load(with_config(NULL), 5);
    Loaded other = load(with_config("0"), 6);
    assert_same_weights(&model, &again);
    assert_memory_not_equal(model.weights, other.weights, 8 * sizeof(float));
    const ParameterTable *table = &model.checkpoint.table;
    assert_memory_not_equal(model.weights + table->stage_starts[1],
                            model.weights + table->stage_starts[2], 8 * sizeof(float));
    for (const Parameter *p = table->parameters; p < table->parameters + table->count; p++)
        assert_new(p, model.weights + p->offset);
    unload(&model);
    unload(&again);
    unload(&other);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(every_spelling_gives_the_same_weights),
        scratch_test(only_a_missing_head_is_new_and_it_follows_the_seed),
        scratch_test(each_missing_tensor_is_named),
        scratch_test(tensors_that_do_not_fit_are_named),
        scratch_test(a_weight_that_is_not_finite_is_named),
        scratch_test(a_saved_model_is_the_same_model),
        cmocka_unit_test(random_weights_are_a_new_berts_and_follow_the_seed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
