#include <math.h>

#include "tests/model/ops/operations.h"

enum {
    DROPOUT = 1 << 0,
    BIAS = 1 << 1,
    RESIDUAL = 1 << 2,
    NORM = 1 << 3,
    D_SUM = 1 << 4,
    D_RESIDUAL = 1 << 5,
    D_BIAS = 1 << 6,
    SUM_ON_BRANCH = 1 << 7,
    /* Which memory the two gradients overwrite. */
    RESIDUAL_ON_D_NORMED = 1 << 8,
    RESIDUAL_ON_D_SUM = 1 << 9,
    RESIDUAL_ON_SUM = 1 << 10,
    BRANCH_ON_D_NORMED = 1 << 11,
    BRANCH_ON_D_SUM = 1 << 12,
    BRANCH_ON_SUM = 1 << 13,
    NO_BETA = 1 << 14,

    POST_NORM = DROPOUT | BIAS | RESIDUAL | NORM | D_RESIDUAL | D_BIAS,
    ALL = POST_NORM | D_SUM,
};

static const Case CASES[] = {
    {"edges", EDGES, 64, 1, 64, ALL},
    {"width 20", RAGGED, 20, 1, 20, ALL},
    {"width 21", CROWD, 21, 1, 21, ALL | SUM_ON_BRANCH | BRANCH_ON_SUM},
    {"width 264", WHOLE, 264, 3, 264, ALL},
    {"width 384", RAGGED, 384, 12, 384, POST_NORM},
    {"width 768", RAGGED, 768, 12, 768, ALL},
    {"width 1020", FEW, 1020, 12, 1020, ALL},
    {"width 1024", RAGGED, 1024, 16, 1024, POST_NORM | SUM_ON_BRANCH | BRANCH_ON_SUM},
    {"width 2560", FEW, 2560, 40, 2560, ALL | RESIDUAL_ON_D_SUM | BRANCH_ON_D_NORMED},
    {"no window", NO_WINDOW, 64, 1, 64, ALL},
    {"no dropout", WHOLE, 96, 1, 96, ALL & ~DROPOUT},
    {"no bias", WHOLE, 96, 1, 96, ALL & ~(BIAS | D_BIAS)},
    {"no bias, no beta", RAGGED, 96, 1, 96, (ALL & ~(BIAS | D_BIAS)) | NO_BETA},
    {"no beta, width 21", CROWD, 21, 1, 21, ALL | NO_BETA},
    {"no d_bias", WHOLE, 96, 1, 96, ALL & ~D_BIAS},
    {"no residual", WHOLE, 96, 1, 96, ALL & ~(RESIDUAL | D_RESIDUAL)},
    {"no d_residual", WHOLE, 96, 1, 96, ALL & ~D_RESIDUAL},
    {"no norm", WHOLE, 96, 1, 96, ALL & ~NORM},
    {"norm alone", WHOLE, 96, 1, 96, NORM},
    {"norm alone, in place", WHOLE, 96, 1, 96, NORM | SUM_ON_BRANCH | BRANCH_ON_D_NORMED},
    {"dropout alone", WHOLE, 96, 1, 96, DROPOUT | D_SUM},
    {"dropout alone, in place", WHOLE, 20, 1, 20,
     DROPOUT | D_SUM | SUM_ON_BRANCH | BRANCH_ON_D_SUM},
    {"on d_normed, d_sum", WHOLE, 96, 1, 96, ALL | RESIDUAL_ON_D_NORMED | BRANCH_ON_D_SUM},
    {"on d_normed, sum", WHOLE, 96, 1, 96, ALL | RESIDUAL_ON_D_NORMED | BRANCH_ON_SUM},
    {"on d_sum, d_normed", WHOLE, 96, 1, 96, ALL | RESIDUAL_ON_D_SUM | BRANCH_ON_D_NORMED},
    {"on d_sum, sum", WHOLE, 96, 1, 96, ALL | RESIDUAL_ON_D_SUM | BRANCH_ON_SUM},
    {"on sum, d_normed", WHOLE, 96, 1, 96, ALL | RESIDUAL_ON_SUM | BRANCH_ON_D_NORMED},
    {"on sum, d_sum", WHOLE, 96, 1, 96, ALL | RESIDUAL_ON_SUM | BRANCH_ON_D_SUM},
    {0},
};

/* A multiprocessor's block takes several tiles, and the last are lower. */
static const int MANY[] = {4500, 0};
static const Case LARGE[] = {{"many rows", MANY, 1024, 16, 1024, ALL | SUM_ON_BRANCH}, {0}};

static const Case TIMED[] = {
    {.name = "post-LN", .options = POST_NORM | SUM_ON_BRANCH},
    {.name = "pre-LN", .options = ALL | SUM_ON_BRANCH},
    {0},
};

static const char *overwritten(const Harness *harness, unsigned on_d_normed, unsigned on_d_sum,
                               unsigned on_sum) {
    if (has_option(harness, on_d_normed))
        return "d_normed";
    if (has_option(harness, on_d_sum))
        return "d_sum";
    return has_option(harness, on_sum) ? "sum" : NULL;
}

static void declare_norm(Harness *harness, size_t width, size_t count) {
    declare(harness, (Tensor){"gamma", ARGUMENT, width, .mean = 1, .deviation = 0.5F});
    if (!has_option(harness, NO_BETA))
        declare(harness, (Tensor){"beta", ARGUMENT, width, .deviation = 0.5F});
    declare(harness, (Tensor){"normed", RESULT, count, .roundings = 2});
    declare(harness,
            (Tensor){"statistics", RESULT, 2 * harness->rows, .roundings = 1, .fp32 = true});
    declare(harness, (Tensor){"d_normed", SEED, count, .mean = 0.25F, .deviation = 1});
    declare(harness, (Tensor){"d_gamma", GRADIENT, width, .roundings = 2});
    if (!has_option(harness, NO_BETA))
        declare(harness, (Tensor){"d_beta", GRADIENT, width, .roundings = 1});
}

static void declare_tensors(Harness *harness) {
    size_t width = harness->config.hidden;
    size_t count = harness->rows * width;
    declare(harness, (Tensor){"branch", ARGUMENT, count, .mean = 0.5F, .deviation = 1});
    declare(harness, (Tensor){"sum", RESULT, count, .roundings = 1,
                              .shares = has_option(harness, SUM_ON_BRANCH) ? "branch" : NULL});
    if (has_option(harness, BIAS))
        declare(harness, (Tensor){"bias", ARGUMENT, width, .deviation = 1});
    if (has_option(harness, RESIDUAL))
        declare(harness, (Tensor){"residual", ARGUMENT, count, .deviation = 1});
    if (has_option(harness, NORM))
        declare_norm(harness, width, count);
    if (has_option(harness, D_SUM))
        declare(harness, (Tensor){"d_sum", SEED, count, .deviation = 1});
    if (has_option(harness, D_RESIDUAL))
        declare(harness, (Tensor){"d_residual", GRADIENT, count, .roundings = 2,
                                  .shares = overwritten(harness, RESIDUAL_ON_D_NORMED,
                                                        RESIDUAL_ON_D_SUM, RESIDUAL_ON_SUM)});
    declare(harness, (Tensor){"d_branch", GRADIENT, count, .roundings = 2,
                              .shares = overwritten(harness, BRANCH_ON_D_NORMED, BRANCH_ON_D_SUM,
                                                    BRANCH_ON_SUM)});
    if (has_option(harness, D_BIAS))
        declare(harness, (Tensor){"d_bias", GRADIENT, width, .roundings = 3});
}

static AddNormOp op_of(const Harness *harness) {
    return (AddNormOp){.width = harness->config.hidden,
                       .epsilon = 0.05F, /* large enough to be missed */
                       .dropout = dropout_at(3, has_option(harness, DROPOUT) ? 0.1F : 0),
                       .branch = on_device(harness, "branch"),
                       .bias = on_device(harness, "bias"),
                       .residual = on_device(harness, "residual"),
                       .gamma = on_device(harness, "gamma"),
                       .beta = on_device(harness, "beta"),
                       .sum = on_device(harness, "sum"),
                       .normed = on_device(harness, "normed"),
                       .statistics = on_device(harness, "statistics"),
                       .d_normed = on_device(harness, "d_normed"),
                       .d_sum = on_device(harness, "d_sum"),
                       .d_residual = on_device(harness, "d_residual"),
                       .d_branch = on_device(harness, "d_branch"),
                       .d_bias = on_device(harness, "d_bias"),
                       .d_gamma = on_device(harness, "d_gamma"),
                       .d_beta = on_device(harness, "d_beta")};
}

static void reference_sum(const Harness *harness, const BatchWindow *window) {
    AddNormOp op = op_of(harness);
    const double *branch = exact(harness, "branch");
    const double *bias = exact(harness, "bias");
    const double *residual = exact(harness, "residual");
    double *sum = exact(harness, "sum");
    for (int row = window->first_row; row < window->first_row + window->length; row++)
        for (int i = 0; i < op.width; i++) {
            size_t at = (size_t)row * op.width + i;
            double factor =
                dropout_factor(harness, op.dropout, window, 0, row - window->first_row, i);
            sum[at] = (residual ? residual[at] : 0) + factor * (branch[at] + (bias ? bias[i] : 0));
        }
}

static void reference_norm(const Harness *harness, size_t row) {
    AddNormOp op = op_of(harness);
    const double *sum = exact(harness, "sum") + row * op.width;
    const double *gamma = exact(harness, "gamma");
    const double *beta = exact(harness, "beta");
    double *normed = exact(harness, "normed") + row * op.width;
    double mean = 0;
    double variance = 0;
    for (int i = 0; i < op.width; i++)
        mean += sum[i] / op.width;
    for (int i = 0; i < op.width; i++)
        variance += (sum[i] - mean) * (sum[i] - mean) / op.width;
    double deviation = sqrt(variance + op.epsilon);
    for (int i = 0; i < op.width; i++)
        normed[i] = (sum[i] - mean) / deviation * gamma[i] + (beta ? beta[i] : 0);
    exact(harness, "statistics")[2 * row] = mean;
    exact(harness, "statistics")[2 * row + 1] = 1 / deviation;
}

static void reference(const Harness *harness) {
    for (int i = 0; i < harness->batch->window_count; i++)
        reference_sum(harness, &harness->batch->windows[i]);
    if (has_option(harness, NORM))
        for (size_t row = 0; row < harness->rows; row++)
            reference_norm(harness, row);
}

static void forward(const Harness *harness) {
    AddNormOp op = op_of(harness);
    harness->device->ops->add_norm(harness->device, harness->batch, &op);
}

static void backward(const Harness *harness) {
    AddNormOp op = op_of(harness);
    harness->device->ops->add_norm_backward(harness->device, harness->batch, &op);
}

const Operation ADD_NORM = {
    .name = "add_norm",
    .cases = CASES,
    .large = LARGE,
    .timed = TIMED,
    .declare = declare_tensors,
    .reference = reference,
    .passes = {{"forward", forward}, {"backward", backward}},
};
