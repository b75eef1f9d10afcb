#include <math.h>
#include <stdlib.h>

#include "tests/model/ops/operations.h"

enum {
    DROPOUT = 1,
    HALF_DROPPED = 2,
    OFFSET = 4, /* scores near +100, which overflow unless the maximum is taken off */
    NO_BIAS = 8,
    ROTARY = 16,
    FAST = 32,    /* angles as large as at the end of a window of 8,192 */
    NO_MASK = 64, /* no room to save it in */
    REACH = 128,  /* the options hold the reach times this */
};

/* On Hopper, a window of over 512 tokens gives the whole batch other kernels. */
static const int MIXED[] = {33, 513, 1, 64, 130, 0};

static const Case CASES[] = {
    {"head 64", EDGES, 128, 2, 128, DROPOUT},
    {"head 64, no dropout", EDGES, 64, 1, 64, 0},
    {"head 64, between", BETWEEN, 192, 3, 192, DROPOUT},
    {"head 64, 16 heads", FEW, 1024, 16, 1024, DROPOUT},
    {"head 64, no filler", WHOLE, 128, 2, 128, HALF_DROPPED},
    {"head 64, crowd", CROWD, 128, 2, 128, DROPOUT},
    {"head 64, large scores", RAGGED, 64, 1, 64, OFFSET},
    {"head 64, no window", NO_WINDOW, 128, 2, 128, DROPOUT},
    {"head 64, no bias", RAGGED, 128, 2, 128, DROPOUT | NO_BIAS},
    {"head 64, no mask", RAGGED, 128, 2, 128, DROPOUT | NO_MASK},
    {"head 64, mixed", MIXED, 128, 2, 128, DROPOUT},
    {"head 64, mixed, no dropout", MIXED, 64, 1, 64, 0},
    {"head 64, mixed, reach 37", MIXED, 64, 1, 64, DROPOUT | 37 * REACH},
    {"head 32", EDGES, 96, 3, 96, DROPOUT},
    {"head 32, no dropout", BETWEEN, 64, 2, 64, 0},
    {"head 8", EDGES, 16, 2, 16, DROPOUT},
    {"head 20", RAGGED, 60, 3, 60, DROPOUT},
    {"head 20, large scores", RAGGED, 20, 1, 20, OFFSET},
    {"head 20, no bias", RAGGED, 60, 3, 60, DROPOUT | NO_BIAS},
    {"head 7", CROWD, 21, 3, 21, HALF_DROPPED},
    {"head 96", BETWEEN, 192, 2, 192, DROPOUT},
    {"head 64, reach 64", EDGES, 128, 2, 128, NO_BIAS | 64 * REACH},
    {"head 64, reach 37", BETWEEN, 64, 1, 64, DROPOUT | 37 * REACH},
    {"head 32, reach 200", EDGES, 32, 1, 32, 200 * REACH},
    {"head 20, reach 1", RAGGED, 60, 3, 60, DROPOUT | 1 * REACH},
    {"head 64, rotary", RAGGED, 128, 2, 128, ROTARY},
    {"head 64, rotary, large angles", EDGES, 64, 1, 64, ROTARY | FAST | NO_BIAS | 64 * REACH},
    {"head 32, rotary", RAGGED, 64, 2, 64, ROTARY | DROPOUT},
    {"head 20, rotary", CROWD, 60, 3, 60, ROTARY},
    {"head 256, rotary", FEW, 256, 1, 256, ROTARY},
    {0},
};

/* Their tiles leave each remainder when blocks take them in threes or fours. */
static const int LONG[] = {1025, 8192, 1, 2170, 1190, 0};

/* With 16 heads, a block that stays on its multiprocessor gets several, of every count of tiles. */
static const int MANY[] = {130, 449, 64,  200, 7,  321, 90, 385, 192,
                           33,  257, 128, 150, 65, 1,   40, 0};

static const Case LARGE[] = {
    {"head 64, many", MANY, 1024, 16, 1024, DROPOUT},
    {"head 64, many, reach 64", MANY, 1024, 16, 1024, ROTARY | 64 * REACH},
    {"head 64, long", LONG, 128, 2, 128, ROTARY},
    {"head 64, long, dropout", LONG, 64, 1, 64, DROPOUT},
    {"head 64, long, reach 64", LONG, 64, 1, 64, ROTARY | 64 * REACH},
    {"head 32, long", LONG, 32, 1, 32, 0},
    {0},
};

static const Case TIMED[] = {{.name = "dropout", .options = DROPOUT},
                             {.name = "no dropout"},
                             {.name = "reach 64", .options = 64 * REACH},
                             {.name = "rotary", .options = ROTARY},
                             {0}};

static AttentionOp op_of(const Harness *harness) {
    float dropped = has_option(harness, DROPOUT)        ? 0.1F
                    : has_option(harness, HALF_DROPPED) ? 0.5F
                                                        : 0;
    AttentionOp op = {.heads = harness->config.heads,
                      .head_size = harness->config.hidden / harness->config.heads,
                      .reach = (int)(harness->shape.options / REACH),
                      .rotary = has_option(harness, ROTARY),
                      .dropout = dropout_at(5, dropped),
                      .qkv = on_device(harness, "qkv"),
                      .context = on_device(harness, "context"),
                      .statistics = on_device(harness, "statistics"),
                      .mask = on_device(harness, "mask"),
                      .d_context = on_device(harness, "d_context"),
                      .d_qkv = on_device(harness, "d_qkv"),
                      .d_bias = on_device(harness, "d_bias")};
    for (int c = 0; op.rotary && c < op.head_size / 2; c++)
        op.frequencies[c] = (has_option(harness, FAST) ? 16.0F : 1.0F) *
                            powf(10000, -2.0F * (float)c / (float)op.head_size);
    return op;
}

/* A back end may round what it turns, the weights and the context; backward also the scores'
 * gradient. */
static void declare_tensors(Harness *harness) {
    size_t width = harness->config.hidden;
    size_t count = harness->rows * width;
    Tensor qkv = {"qkv", ARGUMENT, 3 * count, .deviation = 1.25F};
    if (has_option(harness, OFFSET)) {
        qkv.mean = 10 / powf((float)op_of(harness).head_size, 0.25F);
        qkv.deviation = 1 / qkv.mean;
    }
    declare(harness, qkv);
    declare(harness, (Tensor){"bias", ARGUMENT, 3 * width, .imagined = true});
    int turns = has_option(harness, ROTARY);
    declare(harness, (Tensor){"turned", RESULT, 3 * count, .roundings = 1, .imagined = !turns,
                              .shares = turns ? "qkv" : NULL});
    declare(harness, (Tensor){"context", RESULT, count, .roundings = 2 + turns});
    declare(harness, (Tensor){"statistics", PRIVATE, 2 * harness->rows * harness->config.heads,
                              .fp32 = true});
    if (has_option(harness, OFFSET))
        return; /* the gradient would be a small difference of large terms, too rough to compare */
    declare(harness, (Tensor){"d_context", SEED, count, .deviation = 1});
    declare(harness, (Tensor){"d_qkv", GRADIENT, 3 * count, .roundings = 4 + turns});
    if (!has_option(harness, NO_BIAS))
        declare(harness, (Tensor){"d_bias", GRADIENT, 3 * width, .roundings = 5 + turns});
    size_t mask_words =
        attention_mask_words(harness->device, op_of(harness).head_size, BATCH_SHORT_WINDOW);
    if (mask_words > 0 && !has_option(harness, NO_MASK)) /* last, as the CPU's twin has none */
        declare(harness,
                (Tensor){"mask", PRIVATE, mask_words * harness->config.heads * harness->rows,
                         .fp32 = true});
}

static void reference_turn(const Harness *harness, const AttentionOp *op, size_t row) {
    size_t width = 3 * (size_t)harness->config.hidden;
    const double *qkv = exact(harness, "qkv") + row * width;
    const double *bias = exact(harness, "bias");
    double *turned = exact(harness, "turned") + row * width;
    for (size_t i = 0; i < width; i++)
        turned[i] = qkv[i] + bias[i];
    int pairs = op->head_size / 2;
    for (int c = 0; op->rotary && c < pairs; c++) {
        double angle = (float)harness->batch->places[row] * op->frequencies[c];
        for (int head = 0; head < 2 * op->heads; head++) {
            double *point = turned + head * op->head_size + c;
            double x = point[0];
            point[0] = x * cos(angle) - point[pairs] * sin(angle);
            point[pairs] = point[pairs] * cos(angle) + x * sin(angle);
        }
    }
}

static void reference_query(const Harness *harness, const AttentionOp *op,
                            const BatchWindow *window, int head, int query) {
    size_t width = harness->config.hidden;
    size_t column = (size_t)head * op->head_size;
    const double *qkv = exact(harness, "turned") + window->first_row * 3 * width + column;
    double *context = exact(harness, "context") + (window->first_row + query) * width + column;

    const double *q = qkv + query * 3 * width;
    double total = 0;
    for (int key = 0; key < window->length; key++) {
        if (op->reach && abs(key - query) > op->reach)
            continue;
        const double *k = qkv + (key * 3 + 1) * width;
        const double *v = k + width;
        double score = 0;
        for (int i = 0; i < op->head_size; i++)
            score += q[i] * k[i];
        double weight = exp(score / sqrt(op->head_size));
        total += weight;
        weight *= dropout_factor(harness, op->dropout, window, head, query, key);
        for (int i = 0; i < op->head_size; i++)
            context[i] += weight * v[i];
    }
    for (int i = 0; i < op->head_size; i++)
        context[i] /= total;
}

static void reference(const Harness *harness) {
    AttentionOp op = op_of(harness);
    for (size_t row = 0; row < harness->rows; row++)
        reference_turn(harness, &op, row);
    for (int i = 0; i < harness->batch->window_count; i++)
        for (int head = 0; head < harness->config.heads; head++)
            for (int query = 0; query < harness->batch->windows[i].length; query++)
                reference_query(harness, &op, &harness->batch->windows[i], head, query);
}

static void forward(const Harness *harness) {
    AttentionOp op = op_of(harness);
    harness->device->ops->attention(harness->device, harness->batch, &op);
}

static void backward(const Harness *harness) {
    AttentionOp op = op_of(harness);
    if (op.d_qkv)
        harness->device->ops->attention_backward(harness->device, harness->batch, &op);
}

const Operation ATTENTION = {
    .name = "attention",
    .cases = CASES,
    .large = LARGE,
    .timed = TIMED,
    .declare = declare_tensors,
    .reference = reference,
    .passes = {{"forward", forward}, {"backward", backward}},
};
