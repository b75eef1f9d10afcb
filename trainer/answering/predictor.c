/* The host decodes one micro-batch's logits while the device computes the next. */
#include "trainer/answering/predictor.h"

#include <stdlib.h>

#include "base/memory.h"
#include "data/reading/read.h"

enum {
    GPU_TOKEN_CAP = 33792, /* two tiles of 128 rows for each of an H100's multiprocessors */
    CPU_TOKEN_CAP = 512,   /* More would only leave the cache, and take memory. */
    SAMPLE_TOKENS = 128,   /* that FP8's scales are taken from */
};

/* The logits of a micro-batch, on their way to the host. */
typedef struct {
    WindowRange windows;
    float *logits; /* pinned */
    Event *arrived;
} Download;

struct Predictor {
    Model *model;
    Model *own_model; /* the same, or NULL if it is borrowed */
    BatchBuilder *builder;
    Download downloads[2];
};

Workload predictor_workload(const Device *device, const ParameterTable *table, ModelUse use) {
    return (Workload){.predicting = table,
                      .predicting_use = use,
                      .least_tokens = use == MODEL_PREDICTS_FP8 ? SAMPLE_TOKENS : 0,
                      .token_cap = device->kind == DEVICE_CUDA ? GPU_TOKEN_CAP : CPU_TOKEN_CAP};
}

/* The values that the model gives for so many windows, which have so many tokens in all. */
static size_t count_logits(const Model *model, size_t windows, int tokens) {
    HeadSpec head = spec_head(&model->table->config);
    return (head.per_window ? windows : (size_t)tokens) * (size_t)head.outputs;
}

static bool take_memory(Predictor *predictor, Error *error) {
    const Model *model = predictor->model;
    Device *device = model->device;
    BatchLimits limits = model->settings.limits;
    size_t bytes = count_logits(model, (size_t)limits.windows, limits.tokens) * sizeof(float);
    for (size_t i = 0; i < COUNT_OF(predictor->downloads); i++) {
        Download *download = &predictor->downloads[i];
        download->logits = device->runtime->allocate(device, MEMORY_PINNED, bytes, error);
        download->arrived = device->runtime->create_event(device, error);
        if (!download->logits || !download->arrived)
            return false;
    }
    predictor->builder =
        batch_builder_create(device, &model->table->config, model->settings.limits, error);
    return predictor->builder != NULL;
}

Predictor *predictor_borrow(Model *model, Error *error) {
    Predictor *predictor = memory_allocate(1, sizeof *predictor, error);
    if (!predictor)
        return NULL;
    *predictor = (Predictor){.model = model};
    if (take_memory(predictor, error))
        return predictor;
    predictor_free(predictor);
    return NULL;
}

/* The scales come from a text of our own, so that no answer depends on another request. A model's
 * largest activations lie at its special tokens and at punctuation, whatever the subject. */
static bool fix_fp8_scales(Predictor *predictor, const Tokenizer *tokenizer, Error *error) {
    Text question = text_of("When did the harbour's new bridge open?");
    Text context = text_of(
        "The harbour\n\nWork on the bridge began in May 1868, and cost $41,500 (about 12% more "
        "than was planned). \"It will stand for ever,\" the mayor said; few believed her. It "
        "opened on 3 March 1871: ships, carts and walkers no longer had to wait for one another! "
        "Is it still in use? Yes - see table 2.\nDie Brücke steht noch. 这座桥仍在使用。");
    int length = MIN_OF(model_longest_window(&predictor->model->table->config), SAMPLE_TOKENS);
    WindowOptions options = {length, length, MAX_OF(length / 4, 1), .threads = 1};
    Dataset sample = {0};
    WindowSet windows = {0};
    bool ok = dataset_from_questions(&sample, &question, &context, 1, error) &&
              windows_build(&windows, &sample, tokenizer, options, error);
    if (ok) {
        micro_batch_add(predictor->builder, &windows, 0, (Variation){0});
        model_fix_fp8_scales(predictor->model, batch_send(predictor->builder, (BatchHeader){0}));
    }
    windows_free(&windows);
    dataset_free(&sample);
    return ok;
}

/* Takes over `model`, or frees it. */
static Predictor *own(Model *model, bool filled, const Inputs *inputs, Error *error) {
    Predictor *predictor = filled ? predictor_borrow(model, error) : NULL;
    if (!predictor) {
        model_free(model);
        return NULL;
    }
    predictor->own_model = model;
    if (model->settings.use != MODEL_PREDICTS_FP8 ||
        fix_fp8_scales(predictor, &inputs->tokenizer, error))
        return predictor;
    predictor_free(predictor);
    return NULL;
}

Predictor *predictor_create(Device *device, const Inputs *inputs, const float *weights,
                            const MemoryPlan *plan, Error *error) {
    Model *model =
        model_create(device, &inputs->checkpoint.table, planner_predicting_model(plan), error);
    return own(model, model && model_set_weights(model, weights, error), inputs, error);
}

Predictor *predictor_create_moving(Device *device, Inputs *inputs, const MemoryPlan *plan,
                                   Error *error) {
    Model *model =
        model_create(device, &inputs->checkpoint.table, planner_predicting_model(plan), error);
    return own(model, model && model_move_weights(model, inputs->weights, error), inputs, error);
}

void predictor_free(Predictor *predictor) {
    if (!predictor)
        return;
    Device *device = predictor->model->device;
    for (size_t i = 0; i < COUNT_OF(predictor->downloads); i++)
        device->runtime->release(device, MEMORY_PINNED, predictor->downloads[i].logits);
    batch_builder_free(predictor->builder);
    model_free(predictor->own_model);
    free(predictor);
}

/* Takes the first micro-batch of `left`. If nothing is left, or the observer says to stop, the
 * download is left empty. */
static void queue_micro_batch(Predictor *predictor, const WindowSet *windows, WindowRange left,
                              Observer observer, Download *download) {
    Device *device = predictor->model->device;
    BatchLimits limits = predictor->model->settings.limits;
    bool stops = observer.allows && !observer.allows(observer.context, left.first);
    left.end = MIN_OF(left.first + (stops ? 0 : (size_t)limits.windows), left.end);
    int tokens = 0;
    download->windows =
        (WindowRange){left.first, micro_batch_end(windows, left, limits.tokens, &tokens)};
    if (tokens == 0)
        return;
    for (size_t window = left.first; window < download->windows.end; window++)
        micro_batch_add(predictor->builder, windows, (int32_t)window, (Variation){0});
    const float *logits =
        model_predict(predictor->model, batch_send(predictor->builder, (BatchHeader){0}));
    size_t count = count_logits(predictor->model, download->windows.end - left.first, tokens);
    device->runtime->download_async(device, STREAM_MAIN, download->logits, logits,
                                    count * sizeof(float));
    device->runtime->record_event(device, STREAM_MAIN, download->arrived);
}

static bool decode_download(const Model *model, const WindowSet *windows, DecodeOptions decoding,
                            const Download *download, Candidate *candidates, Error *error) {
    if (!model->device->runtime->synchronize_event(model->device, download->arrived, error))
        return false;
    const float *logits = download->logits;
    for (size_t window = download->windows.first; window < download->windows.end; window++) {
        tasks_find(&model->table->config)
            ->decode_window(windows, decoding, window, logits, candidates);
        logits += count_logits(model, 1, window_layout(windows, windows->windows[window]).length);
    }
    return true;
}

bool predictor_decode(Predictor *predictor, const WindowSet *windows, WindowRange range,
                      DecodeOptions decoding, Observer observer, Candidate *candidates,
                      Error *error) {
    Download *current = &predictor->downloads[0];
    Download *next = &predictor->downloads[1];
    bool ok = true;
    queue_micro_batch(predictor, windows, range, observer, current);
    while (ok && current->windows.first < current->windows.end) {
        queue_micro_batch(predictor, windows, (WindowRange){current->windows.end, range.end},
                          observer, next);
        ok = decode_download(predictor->model, windows, decoding, current, candidates, error);
        Download *emptied = current;
        current = next;
        next = emptied;
    }
    return ok;
}
