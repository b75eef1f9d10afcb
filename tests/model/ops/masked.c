/* The operations as only a masked language model uses them. */
#include <math.h>

#include "tests/model/ops/operations.h"

/* The intermediate width stands for the vocabulary. */
static const Case LOSS_CASES[] = {
    {"ragged", RAGGED, 64, 1, 1000, 0},    {"odd vocabulary", CROWD, 64, 1, 61, 0},
    {"whole packs", WHOLE, 64, 1, 64, 0},  {"many words", FEW, 64, 1, 9001, 0},
    {"no window", NO_WINDOW, 64, 1, 5, 0}, {0},
};

static const Case TIMED[] = {{.name = ""}, {0}};

static size_t width_of(const Harness *harness) {
    return ROUND_UP((size_t)harness->config.intermediate, 8);
}

/* Logits near +100 overflow unless the maximum is taken off. */
static void declare_loss(Harness *harness) {
    size_t rows = (size_t)harness->batch->pooled_rows;
    size_t size = rows * width_of(harness);
    declare(harness, (Tensor){"logits", ARGUMENT, size, .mean = 100, .deviation = 3});
    declare(harness, (Tensor){"bias", ARGUMENT, width_of(harness), .imagined = true});
    declare(harness, (Tensor){"target_losses", PRIVATE, rows, .fp32 = true});
    declare(harness,
            (Tensor){"window_losses", RESULT, (size_t)harness->batch->window_count, .fp32 = true});
    declare(harness, (Tensor){"loss", RESULT, 1, .mean = 1.5F, .fp32 = true});
    declare(harness, (Tensor){"d_loss", SEED, 1, .mean = 96, .fp32 = true});
    declare(harness, (Tensor){"d_logits", GRADIENT, size, .roundings = 1, .shares = "logits"});
    declare(harness, (Tensor){"d_bias", GRADIENT, width_of(harness), .roundings = 2});
}

static void loss_reference(const Harness *harness) {
    const Batch *batch = harness->batch;
    const double *bias = exact(harness, "bias");
    for (int i = 0; i < batch->window_count; i++) {
        int first = batch->first_targets[i];
        int count = batch->first_targets[i + 1] - first;
        for (int row = first; row < first + count; row++) {
            const double *logits = exact(harness, "logits") + row * width_of(harness);
            int word = batch->targets[row].word;
            double sum = 0;
            for (int other = 0; other < harness->config.intermediate; other++)
                sum += exp(logits[other] + bias[other]);
            exact(harness, "window_losses")[i] += (log(sum) - logits[word] - bias[word]) / count;
        }
        *exact(harness, "loss") +=
            batch->header->window_weight * exact(harness, "window_losses")[i];
    }
}

/* Scoring first must leave the logits and the total alone. */
static void loss_both_ways(const Harness *harness) {
    MaskedLossOp op = {.words = harness->config.intermediate,
                       .width = (int)width_of(harness),
                       .logits = on_device(harness, "logits"),
                       .target_losses = on_device(harness, "target_losses"),
                       .window_losses = on_device(harness, "window_losses"),
                       .loss = on_device(harness, "loss"),
                       .d_bias = on_device(harness, "d_bias")};
    harness->device->ops->masked_loss(harness->device, harness->batch, &op);
    op.scale = on_device(harness, "d_loss");
    harness->device->ops->masked_loss(harness->device, harness->batch, &op);
}

const Operation MASKED_LOSS = {
    .name = "masked loss",
    .cases = LOSS_CASES,
    .timed = TIMED,
    .head = HEAD_MLM,
    .declare = declare_loss,
    .reference = loss_reference,
    .passes = {{"both", loss_both_ways}},
};

enum { ADDS = 1 };

static const Case GATHER_CASES[] = {
    {"ragged", RAGGED, 264, 1, 64, 0},
    {"adding", RAGGED, 64, 1, 64, ADDS},
    {"adding, width 21", CROWD, 21, 1, 64, ADDS},
    {0},
};

static void declare_gather(Harness *harness) {
    size_t width = harness->config.hidden;
    size_t size = harness->batch->pooled_rows * width;
    declare(harness, (Tensor){"input", ARGUMENT, harness->rows * width, .deviation = 1});
    declare(harness, (Tensor){"pooled", RESULT, size, .roundings = 1});
    declare(harness, (Tensor){"d_pooled", SEED, size, .deviation = 1});
    declare(harness, (Tensor){"d_input", GRADIENT, harness->rows * width, .roundings = 1,
                              .deviation = has_option(harness, ADDS)});
}

static void gather_reference(const Harness *harness) {
    size_t width = harness->config.hidden;
    for (size_t i = 0; i < harness->batch->pooled_rows * width; i++)
        exact(harness, "pooled")[i] = exact(
            harness, "input")[harness->batch->target_rows.entries[i / width] * width + i % width];
}

static EmbedOp gather_op(const Harness *harness) {
    return (EmbedOp){.width = harness->config.hidden,
                     .entries[LOOKUP_WORD] = (int)harness->rows,
                     .tables[LOOKUP_WORD] = on_device(harness, "input"),
                     .sum = on_device(harness, "pooled"),
                     .d_sum = on_device(harness, "d_pooled"),
                     .d_tables[LOOKUP_WORD] = on_device(harness, "d_input"),
                     .add_to_d_words = has_option(harness, ADDS)};
}

static void gather(const Harness *harness) {
    EmbedOp op = gather_op(harness);
    Batch pooled = batch_pooled(harness->batch);
    harness->device->ops->embed(harness->device, &pooled, &op);
}

static void scatter(const Harness *harness) {
    EmbedOp op = gather_op(harness);
    Batch pooled = batch_pooled(harness->batch);
    harness->device->ops->embed_backward(harness->device, &pooled, &op);
}

const Operation GATHER = {
    .name = "gather",
    .cases = GATHER_CASES,
    .timed = TIMED,
    .head = HEAD_MLM,
    .declare = declare_gather,
    .reference = gather_reference,
    .passes = {{"forward", gather}, {"backward", scatter}},
};
