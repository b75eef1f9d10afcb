#include "tests/model/tiny_model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/random.h"
#include "tests/support.h"

const Layout LAYOUTS[LAYOUT_COUNT] = {
    {"post-LN", .embedding_norm = true},
    {"pre-LN", .pre_norm = true, .embedding_norm = true, .gelu = GELU_TANH},
    {"pre-LN, no embedding norm", .pre_norm = true},
    {"post-LN, no embedding norm", .gelu = GELU_TANH},
    {"DistilBERT", .embedding_norm = true, .distilled = true},
    {"ELECTRA", .embedding_norm = true, .narrow_embeddings = true},
    {"pre-LN, no biases", .pre_norm = true, .embedding_norm = true, .unbiased = EVERY_ROLE},
    {"ModernBERT, biases", .pre_norm = true, .embedding_norm = true, .modern = true},
    {"ModernBERT", .pre_norm = true, .embedding_norm = true, .modern = true,
     .unbiased = EVERY_ROLE & ~(1 << ROLE_HEAD)},
    {"RoBERTa classifier", .embedding_norm = true, .classifies = true},
    {"ModernBERT classifier", .pre_norm = true, .embedding_norm = true, .modern = true,
     .classifies = true},
    {"masked LM", .embedding_norm = true, .masks = true},
    {"ELECTRA masked LM", .embedding_norm = true, .narrow_embeddings = true, .masks = true},
    {"ModernBERT masked LM", .pre_norm = true, .embedding_norm = true, .modern = true,
     .masks = true},
};

enum { VOCAB_SIZE = 30, LONGEST = 70 };

static const WindowShape WINDOWS[TINY_WINDOWS] = {
    {9, 3, 12, 4, 6},
    {LONGEST, 8, 5, 66, 69},
    {1, 1, 0, 0, 0},
    {17, 5, 31, 0, 0},
    {10, 4, 7, BATCH_NO_ANSWER, BATCH_NO_ANSWER},
};

/* Unlike a new BERT's, these weights leave no bias at 0, no gain at 1 and no softmax flat. */
static void randomize(Tiny *tiny) {
    const ParameterTable *table = &tiny->table;
    Random random = random_stream(3, RANDOM_SAMPLING, 0);
    for (const Parameter *p = table->parameters; p < table->parameters + table->count; p++) {
        parameter_initialize(table, p, 3, tiny->weights);
        bool is_table = ROLE_TRAITS[p->role].kind == MODULE_TABLE;
        float deviation = is_table ? 0.5F : p->vector ? 0.2F : 1 / sqrtf((float)p->columns);
        for (size_t i = 0; i < parameter_size(p); i++)
            tiny->weights[p->offset + i] += deviation * random_normal(&random);
    }
}

void tiny_create(Tiny *tiny, Device *device, const Layout *layout, int head_size,
                 ModelSettings settings) {
    Error error;
    ModelConfig config = {.vocab_size = VOCAB_SIZE,
                          .max_positions = LONGEST,
                          .token_types = layout->distilled || layout->modern ? 0 : 2,
                          .layers = 3,
                          .hidden = 2 * head_size,
                          .heads = 2,
                          .intermediate = 5 * head_size,
                          .narrow_embeddings = layout->narrow_embeddings ? head_size : 0,
                          .pre_norm = layout->pre_norm,
                          .embedding_norm = layout->embedding_norm,
                          .unbiased = layout->unbiased,
                          .gelu = layout->gelu,
                          .norm_epsilon = 1e-12F,
                          .hidden_dropout = 0.1F,
                          .attention_dropout = 0.2F,
                          .head_dropout = layout->distilled};
    if (layout->modern) {
        config.rotary_base = 1000;
        config.local_rotary_base = 100;
        config.global_every = 2;
        config.local_window = 12;
        config.no_first_norm = config.gated = config.dense_head = true;
    }
    if (layout->classifies) { /* An answer's start serves as the label. */
        config.head = HEAD_CLASS;
        config.classifier = (ClassifierConfig){
            .labels = LONGEST, .pools_mean = layout->modern, .drops_pooled = true};
    }
    if (layout->masks)
        config.head = HEAD_MLM;
    settings.limits = (BatchLimits){TINY_TOKENS, TINY_WINDOWS, LONGEST};
    *tiny = (Tiny){.device = device};
    assert_ok(parameter_table_create(&tiny->table, &config, &error), &error);
    tiny->model = model_create(device, &tiny->table, settings, &error);
    tiny->builder = batch_builder_create(device, &config, settings.limits, &error);
    tiny->weights = memory_allocate(tiny->table.length, sizeof(float), &error);
    tiny->gradients = memory_allocate(tiny->table.length, sizeof(float), &error);
    assert_ok(tiny->model && tiny->builder && tiny->weights && tiny->gradients, &error);
    randomize(tiny);
}

void tiny_free(Tiny *tiny) {
    free(tiny->weights);
    free(tiny->gradients);
    batch_builder_free(tiny->builder);
    model_free(tiny->model);
    parameter_table_free(&tiny->table);
    device_close(tiny->device);
}

static const Batch *prepare(Tiny *tiny, int first, int end, int64_t step) {
    Error error;
    assert_ok(model_set_weights(tiny->model, tiny->weights, &error), &error);
    for (int i = first; i < end; i++) {
        Random random = random_stream(3, RANDOM_ORDER, i);
        int32_t *tokens = batch_add_window(tiny->builder, WINDOWS[i]);
        for (int position = 0; position < WINDOWS[i].length; position++)
            tokens[position] = (int32_t)random_below(&random, VOCAB_SIZE);
        bool masks = tiny->table.config.head == HEAD_MLM && WINDOWS[i].answer_start >= 0;
        for (int position = WINDOWS[i].length - 1; masks && position >= 0; position -= 7)
            batch_window_targets(tiny->builder)[position] =
                (int32_t)random_below(&random, VOCAB_SIZE);
    }
    return batch_send(tiny->builder, batch_header(3, step, TINY_WINDOWS));
}

static void download(const Tiny *tiny, void *target, const void *source, size_t bytes) {
    Error error;
    assert_ok(tiny->device->runtime->download(tiny->device, target, source, bytes, &error), &error);
}

float tiny_forward_backward(Tiny *tiny, int first, int end, int64_t step) {
    Device *device = tiny->device;
    LossState state = {.scale = 1};
    device->runtime->upload(device, tiny->model->loss, &state, sizeof state);
    model_forward_backward(tiny->model, prepare(tiny, first, end, step));
    download(tiny, &state, tiny->model->loss, sizeof state);

    Error error;
    size_t length = tiny->table.length;
    void *packed = memory_allocate(length, precision_size(device->precision), &error);
    assert_ok(packed, &error);
    download(tiny, packed, tiny->model->gradients, length * precision_size(device->precision));
    precision_widen(tiny->gradients, packed, device->precision, length);
    free(packed);
    return state.loss;
}

void tiny_fix_fp8_scales(Tiny *tiny) {
    model_fix_fp8_scales(tiny->model, prepare(tiny, 0, 1, 0));
}

void tiny_read_outputs(const Tiny *tiny, const float *on_device, float logits[2 * TINY_TOKENS]) {
    memset(logits, 0, sizeof(float) * 2 * TINY_TOKENS);
    download(tiny, logits, on_device,
             sizeof(float) *
                 (tiny->table.config.head == HEAD_MLM ? TINY_WINDOWS : 2 * TINY_TOKENS));
}

void tiny_predict(Tiny *tiny, int64_t step, float logits[2 * TINY_TOKENS]) {
    const float *on_device = model_predict(tiny->model, prepare(tiny, 0, TINY_WINDOWS, step));
    tiny_read_outputs(tiny, on_device, logits);
}
