#include <math.h>

#include "tests/model/ops/operations.h"

enum {
    TANH = 1,
    PREDICTS = 2,
    FAR = 4, /* arguments far out in both tails */
    NO_BIAS = 8,
    GATE = 16,
    ALONE = 32, /* no second GEMM */
};

static const Case CASES[] = {
    {"erf", EDGES, 64, 1, 256, 0},
    {"tanh", RAGGED, 64, 1, 256, TANH},
    {"erf, nothing saved", WHOLE, 96, 1, 384, PREDICTS},
    {"tanh, nothing saved", WHOLE, 96, 1, 384, TANH | PREDICTS},
    {"erf, tails", RAGGED, 32, 1, 128, FAR},
    {"tanh, tails", RAGGED, 32, 1, 128, TANH | FAR},
    {"no bias", RAGGED, 64, 1, 256, NO_BIAS},
    {"no bias, width 37", CROWD, 21, 1, 37, TANH | NO_BIAS},
    {"width 36", RAGGED, 20, 1, 36, 0},
    {"width 37", CROWD, 21, 1, 37, TANH},
    {"width 4096", FEW, 1024, 16, 4096, 0},
    {"many tiles", EDGES, 128, 1, 6144, 0}, /* several for each multiprocessor of a large GPU */
    {"no window", NO_WINDOW, 64, 1, 256, 0},
    {"gate, width 1152", RAGGED, 64, 1, 1152, GATE | NO_BIAS},
    {"gate, width 2624", FEW, 256, 4, 2624, GATE | NO_BIAS},
    {"gate, many tiles", EDGES, 128, 1, 2624, GATE | NO_BIAS},
    {"gate, tanh, one box", WHOLE, 64, 1, 64, GATE | TANH | NO_BIAS},
    {"gate, tanh", RAGGED, 64, 1, 192, GATE | TANH},
    {"gate, width 37", CROWD, 21, 1, 37, GATE},
    {"gate, no backward pass", WHOLE, 64, 1, 192, GATE | NO_BIAS | PREDICTS},
    {"alone", RAGGED, 256, 1, 256, ALONE},
    {"alone, width 21", CROWD, 21, 1, 21, ALONE | NO_BIAS},
    {0},
};

static const Case TIMED[] = {{.name = "erf"}, {.name = "tanh", .options = TANH}, {0}};

static size_t up_outputs(const Harness *harness) {
    return (has_option(harness, GATE) ? 2 : 1) * (size_t)harness->config.intermediate;
}

/* "d_shift" is GeluOp's `saved`, which ends as the gradient of anything added to GELU's argument.
 */
static void declare_tensors(Harness *harness) {
    size_t hidden = harness->config.hidden;
    size_t width = harness->config.intermediate;
    size_t count = harness->rows * width;
    size_t outputs = up_outputs(harness);
    int gate = has_option(harness, GATE); /* a second rounded factor */
    float unit = 1 / sqrtf((float)hidden);
    float spread = has_option(harness, FAR) ? 30 : 1;
    declare(harness, (Tensor){"input", ARGUMENT, harness->rows * hidden, .deviation = 1});
    declare(harness, (Tensor){"up", ARGUMENT, outputs * hidden, .deviation = unit});
    if (!has_option(harness, NO_BIAS))
        declare(harness, (Tensor){"bias", ARGUMENT, outputs, .deviation = spread});
    declare(harness, (Tensor){"shift", ARGUMENT, harness->rows * outputs, .imagined = true});
    declare(harness, (Tensor){"product", RESULT, harness->rows * outputs, .imagined = true});
    declare(harness, (Tensor){"activated", RESULT, count, .roundings = 2 + gate});
    if (has_option(harness, PREDICTS)) {
        if (gate)
            declare(harness, (Tensor){"d_shift", PRIVATE, .count = harness->rows * outputs});
        return;
    }
    if (has_option(harness, ALONE)) {
        declare(harness, (Tensor){"d_activated", SEED, count, .deviation = 1});
    } else {
        declare(harness, (Tensor){"down", ARGUMENT, hidden * width, .deviation = unit});
        declare(harness, (Tensor){"output", RESULT, harness->rows * hidden, .imagined = true});
        declare(harness, (Tensor){"d_output", SEED, harness->rows * hidden, .deviation = 1});
        declare(harness, (Tensor){"d_activated", PRIVATE, .count = count});
    }
    declare(harness, (Tensor){"d_shift", GRADIENT, harness->rows * outputs, .roundings = 3 + gate});
    if (!has_option(harness, NO_BIAS))
        declare(harness, (Tensor){"d_bias", GRADIENT, outputs, .roundings = 4 + gate});
}

static void reference(const Harness *harness) {
    size_t hidden = harness->config.hidden;
    size_t width = harness->config.intermediate;
    size_t outputs = up_outputs(harness);
    double *product = exact(harness, "product");
    double *activated = exact(harness, "activated");
    const double *shift = exact(harness, "shift");
    reference_linear(harness->rows, hidden, outputs, exact(harness, "input"), exact(harness, "up"),
                     exact(harness, "bias"), product);
    for (size_t i = 0; i < harness->rows * width; i++) {
        size_t at = i / width * outputs + i % width;
        double x = product[at] + shift[at];
        double gate = has_option(harness, GATE) ? product[at + width] + shift[at + width] : 1;
        double step = has_option(harness, TANH) ? tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))
                                                : erf(x / M_SQRT2);
        activated[i] = x * (1 + step) / 2 * gate;
    }
    if (exact(harness, "down"))
        reference_linear(harness->rows, width, hidden, activated, exact(harness, "down"), NULL,
                         exact(harness, "output"));
}

static GeluOp op_of(const Harness *harness) {
    return (GeluOp){.gelu = has_option(harness, TANH) ? GELU_TANH : GELU_ERF,
                    .gated = has_option(harness, GATE),
                    .up = {.rows = harness->batch->rows,
                           .inputs = harness->config.hidden,
                           .outputs = (int)up_outputs(harness),
                           .input = on_device(harness, "input"),
                           .weight = on_device(harness, "up"),
                           .bias = on_device(harness, "bias"),
                           .output = on_device(harness, "activated")},
                    .down = {.rows = harness->batch->rows,
                             .inputs = harness->config.intermediate,
                             .outputs = has_option(harness, ALONE) ? 0 : harness->config.hidden,
                             .input = on_device(harness, "activated"),
                             .weight = on_device(harness, "down"),
                             .d_output = on_device(harness, "d_output"),
                             .d_input = on_device(harness, "d_activated")},
                    .saved = on_device(harness, "d_shift"),
                    .saved_is_scratch = has_option(harness, PREDICTS),
                    .d_bias = on_device(harness, "d_bias")};
}

static void forward(const Harness *harness) {
    GeluOp op = op_of(harness);
    harness->device->ops->gelu(harness->device, &op);
}

static void backward(const Harness *harness) {
    GeluOp op = op_of(harness);
    if (!has_option(harness, PREDICTS))
        harness->device->ops->gelu_backward(harness->device, &op);
}

const Operation GELU = {
    .name = "gelu",
    .cases = CASES,
    .timed = TIMED,
    .declare = declare_tensors,
    .reference = reference,
    .passes = {{"forward", forward}, {"backward", backward}},
};
