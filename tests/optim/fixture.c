#include "tests/optim/fixture.h"

#include <stdlib.h>

#include "base/memory.h"
#include "model/activations.h"
#include "tests/support.h"

static const char *const NAMES[FIXTURE_COUNT] = {
    "bert-head64",        "megatron-head32",       "deepspeed-head64",   "bert-head9",
    "roberta-head32",     "modernbert-head64",     "modernbert-head16",  "bert-classifier",
    "roberta-classifier", "modernbert-classifier", "electra-classifier", "distilbert-classifier",
    "bert-mlm",           "roberta-mlm",           "modernbert-mlm",     "electra-mlm"};

static double number(const cJSON *object, const char *key) {
    assert_true(cJSON_IsNumber(json_member(object, key)));
    return json_member(object, key)->valuedouble;
}

static void read_floats(const cJSON *array, float *values, int capacity) {
    assert_in_range(cJSON_GetArraySize(array), 1, capacity);
    for (const cJSON *item = array->child; item; item = item->next)
        *values++ = (float)item->valuedouble;
}

/* Gradients and updates are stored under the weights' names, so they load as models do. */
static float *read_flat(const TestPath *folder, const char *name, Checkpoint *checkpoint) {
    Error error = {0};
    TestPath path = path_in(folder->text, name);
    CheckpointRequest request = {.model_file = path.text,
                                 .head = strstr(folder->text, "-classifier") ? HEAD_CLASS
                                         : strstr(folder->text, "-mlm")      ? HEAD_MLM
                                                                             : HEAD_SPAN};
    assert_ok(checkpoint_open(checkpoint, &request, &error), &error);
    assert_true(checkpoint->has_head);
    float *values = checkpoint_read_weights(checkpoint, 0, &error);
    assert_ok(values, &error);
    return values;
}

static void read_windows(const cJSON *batch, int first_id, Windows *windows) {
    assert_in_range(cJSON_GetArraySize(batch), 1, MOST_WINDOWS);
    for (const cJSON *window = batch->child; window; window = window->next) {
        const cJSON *tokens = json_member(window, "tokens");
        assert_in_range(cJSON_GetArraySize(tokens), 1, LONGEST_WINDOW);
        WindowShape shape = {.second_segment = (int)number(window, "second_segment"),
                             .id = first_id + windows->count,
                             .answer_start = (int)number(window, "answer_start"),
                             .answer_end = (int)number(window, "answer_end")};
        for (const cJSON *token = tokens->child; token; token = token->next)
            windows->tokens[windows->count][shape.length++] = token->valueint;
        const cJSON *targets = json_member(window, "targets");
        for (int i = 0; targets && i < shape.length; i++)
            windows->targets[windows->count][i] = cJSON_GetArrayItem(targets, i)->valueint;
        windows->shapes[windows->count++] = shape;
    }
}

static void read_recipe(const cJSON *recipe, Fixture *fixture) {
    assert_int_equal(number(recipe, "steps"), FIXTURE_STEPS);
    fixture->fp16_loss_scale = (float)number(recipe, "fp16_loss_scale");
    fixture->recipe = (UpdateRecipe){
        .kind = UPDATE_ADAMW,
        .beta1 = number(recipe, "beta1"),
        .beta2 = number(recipe, "beta2"),
        .epsilon = (float)number(recipe, "epsilon"),
        .weight_decay = (float)number(recipe, "weight_decay"),
        .bias_correction = true,
        .clip = (float)number(recipe, "clip"),
        .schedule = {.kind = SCHEDULE_LINEAR,
                     .rate = number(recipe, "rate"),
                     .warmup_steps = (int64_t)number(recipe, "warmup_steps"),
                     .total_steps = FIXTURE_STEPS},
        .loss_scaling = {.initial = 1},
    };
}

Fixture *fixture_load(int index) {
    Error error = {0};
    Fixture *fixture = memory_allocate(1, sizeof *fixture, &error);
    assert_ok(fixture, &error);
    fixture->name = NAMES[index];
    TestPath folder = path_in("tests/fixtures", fixture->name);
    Outcome *pytorch = &fixture->pytorch;
    pytorch->gradients = read_flat(&folder, "gradients.safetensors", &fixture->checkpoint);
    checkpoint_close(&fixture->checkpoint);
    pytorch->update = read_flat(&folder, "update.safetensors", &fixture->checkpoint);
    checkpoint_close(&fixture->checkpoint);
    fixture->weights = read_flat(&folder, "model.safetensors", &fixture->checkpoint);

    cJSON *expected = fixture->expected =
        json_read(path_in(folder.text, "expected.json").text, &error);
    assert_ok(expected, &error);
    read_recipe(json_member(expected, "recipe"), fixture);
    for (int i = 0; i < FIXTURE_BATCHES; i++)
        read_windows(cJSON_GetArrayItem(json_member(expected, "batches"), i), i * MOST_WINDOWS,
                     &fixture->batches[i]);
    read_floats(json_member(expected, "logits"), pytorch->logits,
                2 * MOST_WINDOWS * LONGEST_WINDOW);
    read_floats(json_member(expected, "losses"), pytorch->losses, FIXTURE_STEPS);
    read_floats(json_member(expected, "gradient_norms"), pytorch->gradient_norms, FIXTURE_STEPS);
    return fixture;
}

void fixture_free(Fixture *fixture) {
    checkpoint_close(&fixture->checkpoint);
    free(fixture->weights);
    outcome_free(&fixture->pytorch);
    cJSON_Delete(fixture->expected);
    free(fixture);
}

void outcome_free(Outcome *outcome) {
    free(outcome->gradients);
    free(outcome->update);
}

/* A masked language model predicts only losses, but its logits are still there afterwards. */
static bool take_word_logits(const Replica *replica, const Windows *windows, float *logits,
                             Error *error) {
    const ModelConfig *config = &replica->model->table->config;
    Device *device = replica->device;
    size_t words = (size_t)config->vocab_size;
    size_t row_bytes = (size_t)model_decoder_width(config) * precision_size(device->precision);
    const char *row = replica->model->activations->word_logits;
    float *packed = new_floats(words);
    bool ok = true;
    for (int i = 0; i < windows->count; i++)
        for (int place = 0; ok && place < windows->shapes[i].length; place++) {
            if (windows->targets[i][place] == BATCH_NO_ANSWER)
                continue;
            ok = device->runtime->download(device, packed, row,
                                           words * precision_size(device->precision), error);
            precision_widen(logits, packed, device->precision, words);
            logits += words;
            row += row_bytes;
        }
    free(packed);
    return ok;
}

static bool take_first_gradients(const Fixture *fixture, Replica *replica, float loss_scale,
                                 Outcome *outcome, Error *error) {
    const Windows *windows = &fixture->batches[0];
    size_t tokens = 0;
    for (int i = 0; i < windows->count; i++)
        tokens += (size_t)windows->shapes[i].length;
    HeadSpec head = spec_head(&fixture->checkpoint.table.config);
    size_t rows = head.per_window ? (size_t)windows->count : tokens;
    const Batch *batch = replica_send(replica, windows, 0, 0, 1);
    Device *device = replica->device;
    if (!device->runtime->download(device, outcome->logits, model_predict(replica->model, batch),
                                   rows * (size_t)head.outputs * sizeof(float), error) ||
        (head.transform == TRANSFORM_MASKED &&
         !take_word_logits(replica, windows, outcome->logits, error)))
        return false;
    model_forward_backward(replica->model, batch);
    if (!replica_download(replica, replica->model->gradients, outcome->gradients, error))
        return false;
    for (size_t i = 0; i < fixture->checkpoint.table.length; i++)
        outcome->gradients[i] /= loss_scale;
    return true;
}

/* All steps are queued before any is waited for, as in training, so that a race can show. */
static bool take_steps(const Fixture *fixture, Replica *replica, int micro_batches,
                       Outcome *outcome, Error *error) {
    for (int step = 0; step < FIXTURE_STEPS; step++)
        replica_step(replica, &fixture->batches[step % FIXTURE_BATCHES], step, micro_batches);
    for (int step = 0; step < FIXTURE_STEPS; step++) {
        StepReport report;
        if (!optimizer_report(replica->optimizer, step, &report, error))
            return false;
        outcome->losses[step] = report.loss;
        outcome->gradient_norms[step] = report.gradient_norm;
        outcome->total_rate += report.rate;
    }
    if (!optimizer_read(replica->optimizer, STATE_WEIGHTS, outcome->update, error))
        return false;
    for (size_t i = 0; i < fixture->checkpoint.table.length; i++)
        outcome->update[i] -= fixture->weights[i];
    return true;
}

bool fixture_train(const Fixture *fixture, Target target, int micro_batches, Outcome *outcome,
                   Error *error) {
    const ParameterTable *table = &fixture->checkpoint.table;
    *outcome =
        (Outcome){.gradients = new_floats(table->length), .update = new_floats(table->length)};
    OptimizerSettings settings = {.recipe = fixture->recipe, .accumulates = micro_batches > 1};
    LossScaling *scaling = &settings.recipe.loss_scaling;
    if (target.precision == PRECISION_FP16)
        scaling->initial = fixture->fp16_loss_scale;

    /* Two replicas, because the first gradients would add their loss to the first step's. */
    Replica replica;
    bool ok = replica_open(&replica, target, table, fixture->weights, &settings, error) &&
              take_first_gradients(fixture, &replica, scaling->initial, outcome, error);
    replica_close(&replica);
    ok = ok && replica_open(&replica, target, table, fixture->weights, &settings, error) &&
         take_steps(fixture, &replica, micro_batches, outcome, error);
    replica_close(&replica);
    return ok;
}
