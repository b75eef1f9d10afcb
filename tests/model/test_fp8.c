/* FP8's operations on TESTED_DEVICE: the casts, and the GEMMs and GELU against plain loops over the
 * rounded values. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/random.h"
#include "model/arena.h"
#include "model/ops.h"
#include "tests/model/fp8_device.h"
#include "tests/model/ops/compare.h"
#include "tests/support.h"

enum {
    ROWS = 192,
    INPUTS = 128,
    OUTPUTS = 320,
    WIDEST = 768,
    MOST_VALUES = 256 * 256,
    MOST_COPIES = 91
};

/* A device with one allocation to cut tensors from. */
typedef struct {
    Device *device;
    Arena arena;
    Random random;
} Bench;

/* A tensor on the device, and what the host expects it to hold. */
typedef struct {
    void *memory;
    int count;
    float values[MOST_VALUES];
} Mirror;

static Bench bench_open(Precision precision) {
    Bench bench = {.device = open_device(precision),
                   .random = random_stream(8, RANDOM_SAMPLING, 0)};
    ModelConfig config = {.layers = 1, .hidden = 2 * WIDEST, .heads = 24, .intermediate = OUTPUTS};
    Error error = {0};
    bench.arena.base =
        bench.device->runtime->allocate(bench.device, MEMORY_DEVICE, 256 << 20, &error);
    assert_ok(bench.arena.base &&
                  bench.device->ops->reserve(bench.device, &config,
                                             (BatchLimits){MOST_COPIES * ROWS, MOST_COPIES, ROWS},
                                             MODEL_TRAINS, &error),
              &error);
    return bench;
}

static void bench_close(Bench *bench) {
    bench->device->runtime->release(bench->device, MEMORY_DEVICE, bench->arena.base);
    device_close(bench->device);
}

/* Rounds the values to the device's precision, on the host too. */
static void send(const Bench *bench, Mirror *mirror) {
    float packed[MOST_VALUES];
    Precision precision = bench->device->precision;
    precision_narrow(packed, mirror->values, precision, (size_t)mirror->count);
    precision_widen(mirror->values, packed, precision, (size_t)mirror->count);
    bench->device->runtime->upload(bench->device, mirror->memory, packed,
                                   mirror->count * precision_size(precision));
}

static void fill(Bench *bench, Mirror *mirror, int count, float deviation) {
    mirror->memory = arena_take(&bench->arena, (size_t)count, sizeof(float));
    mirror->count = count;
    for (int i = 0; i < count; i++)
        mirror->values[i] = deviation * random_normal(&bench->random);
    send(bench, mirror);
}

static void assert_holds(const Bench *bench, const Mirror *mirror, double tolerance) {
    float packed[MOST_VALUES];
    float actual[MOST_VALUES];
    Precision precision = bench->device->precision;
    download(bench->device, packed, mirror->memory, mirror->count * precision_size(precision));
    precision_widen(actual, packed, precision, (size_t)mirror->count);
    Comparison c = compare(actual, mirror->values, (size_t)mirror->count, tolerance);
    if (!c.passed)
        fail_msg("error %.2g, bound %.2g; [%zu] is %g, not %g", c.error, c.bound, c.index,
                 actual[c.index], mirror->values[c.index]);
}

static void rounding_finds_the_nearest_value_and_saturates(void **state) {
    (void)state;
    for (Fp8Format format = FP8_E4M3; format <= FP8_E5M2; format++) {
        int top = format == FP8_E4M3 ? 0x7E : 0x7B;
        for (int byte = 0; byte < top; byte++) {
            float low = decode((uint8_t)byte, format);
            float high = decode((uint8_t)(byte + 1), format);
            float middle = (low + high) / 2;
            assert_near(fp8_round(-low, format), -low, 0);
            assert_near(fp8_round(nextafterf(middle, 0), format), low, 0);
            assert_near(fp8_round(middle, format), byte % 2 ? high : low, 0);
            assert_near(fp8_round(nextafterf(middle, high), format), high, 0);
        }
        assert_near(fp8_round(-INFINITY, format), -decode((uint8_t)top, format), 0);
    }
}

static Fp8Tensor take_fp8(Bench *bench, Fp8Operand operand, int rows, int columns, float unit) {
    Fp8Tensor tensor = {.format = fp8_format_of(operand), .rows = rows, .columns = columns};
    tensor.scale = arena_take(&bench->arena, 1, sizeof(Fp8Scale));
    tensor.values = arena_take(&bench->arena, (size_t)rows * columns, sizeof(float));
    tensor.transposed = ON_CPU ? NULL : arena_take(&bench->arena, (size_t)rows * columns, 1);
    Fp8Scale scale = fp8_first_scale(operand, MODEL_TRAINS);
    scale.unit = unit;
    bench->device->runtime->upload(bench->device, tensor.scale, &scale, sizeof scale);
    return tensor;
}

/* Checks the cast bit for bit, and leaves the rounded values in the mirror. */
static Fp8Tensor cast(Bench *bench, Mirror *source, Fp8Operand operand, int columns, float unit) {
    float actual[MOST_VALUES] = {0};
    Fp8Tensor tensor = take_fp8(bench, operand, source->count / columns, columns, unit);
    bench->device->ops->cast_fp8(bench->device, STREAM_MAIN, &tensor, source->memory);
    read_fp8(bench->device, &tensor, actual);
    float amax = 0;
    for (int i = 0; i < source->count; i++) {
        amax = fmaxf(amax, fabsf(source->values[i]));
        source->values[i] = unit * fp8_round(source->values[i] / unit, tensor.format);
        assert_near(actual[i], source->values[i], 0);
    }
    assert_near(read_scale(bench->device, tensor.scale).amax, amax, 0);
    return tensor;
}

typedef struct {
    LinearOp op;
    Mirror input, weight, bias, output, d_output, d_input, d_weight;
} Linear;

/* The input's unit is so low that its largest values saturate. Free the result. */
static Linear *create_linear(Bench *bench, int inputs, int outputs) {
    Linear *l = calloc(1, sizeof *l);
    assert_non_null(l);
    fill(bench, &l->input, ROWS * inputs, 1);
    fill(bench, &l->weight, outputs * inputs, 0.1F);
    fill(bench, &l->bias, outputs, 1);
    fill(bench, &l->output, ROWS * outputs, 1);
    fill(bench, &l->d_output, ROWS * outputs, 1);
    fill(bench, &l->d_input, ROWS * inputs, 1);
    fill(bench, &l->d_weight, outputs * inputs, 1);
    l->op = (LinearOp){.rows = ROWS,
                       .inputs = inputs,
                       .outputs = outputs,
                       .bias = l->bias.memory,
                       .output = l->output.memory,
                       .d_input = l->d_input.memory,
                       .d_weight = l->d_weight.memory};
    l->op.fp8[OPERAND_INPUT] = cast(bench, &l->input, OPERAND_INPUT, inputs, 1.0F / 128);
    l->op.fp8[OPERAND_WEIGHT] = cast(bench, &l->weight, OPERAND_WEIGHT, inputs, 1.0F / 16);
    l->op.fp8[OPERAND_D_OUTPUT] = cast(bench, &l->d_output, OPERAND_D_OUTPUT, outputs, 4);
    return l;
}

static void expect_gemms(Linear *l) {
    const LinearOp *op = &l->op;
    memset(l->d_weight.values, 0, sizeof l->d_weight.values);
    if (!op->add_to_d_input)
        memset(l->d_input.values, 0, sizeof l->d_input.values);
    for (int r = 0; r < ROWS; r++) {
        for (int o = 0; o < op->outputs; o++) {
            float d_y = l->d_output.values[r * op->outputs + o];
            float y = op->bias ? l->bias.values[o] : 0;
            for (int i = 0; i < op->inputs; i++) {
                y += l->input.values[r * op->inputs + i] * l->weight.values[o * op->inputs + i];
                l->d_input.values[r * op->inputs + i] += d_y * l->weight.values[o * op->inputs + i];
                l->d_weight.values[o * op->inputs + i] += d_y * l->input.values[r * op->inputs + i];
            }
            l->output.values[r * op->outputs + o] = y;
        }
    }
}

/* The tensor cores keep about 13 bits of an FP8 sum, and cut off the rest at each term. That counts
 * as two of FP16's roundings, beside those of the result. */
static double gemm_tolerance(const Bench *bench, int roundings) {
    double sums = ON_CPU ? 0 : tolerance_of(&(Tensor){.roundings = 2}, PRECISION_FP16);
    return sums + tolerance_of(&(Tensor){.roundings = roundings}, bench->device->precision);
}

static void all_three_gemms_use_the_rounded_operands(void **state) {
    (void)state;
    for (int adds = false; adds <= true; adds++) {
        Bench bench = bench_open(adds ? PRECISION_BF16 : PRECISION_FP16);
        Linear *l = create_linear(&bench, INPUTS, OUTPUTS);
        l->op.add_to_d_input = adds;
        expect_gemms(l);
        bench.device->ops->linear(bench.device, &l->op);
        bench.device->ops->linear_dgrad(bench.device, &l->op);
        bench.device->ops->linear_wgrad(bench.device, &l->op);
        assert_holds(&bench, &l->output, gemm_tolerance(&bench, 1));
        assert_holds(&bench, &l->d_input, gemm_tolerance(&bench, 1));
        assert_holds(&bench, &l->d_weight, gemm_tolerance(&bench, 1));
        free(l);
        bench_close(&bench);
    }
}

/* Each ROWS rows must be `expected`, within one unit roundoff of the format. */
static void assert_fp8_holds(const Bench *bench, const Fp8Tensor *tensor, const float *expected) {
    size_t count = (size_t)ROWS * tensor->columns, copies = (size_t)tensor->rows / ROWS;
    float *actual = test_calloc(copies * count, sizeof *actual);
    read_fp8(bench->device, tensor, actual);
    double tolerance = tensor->format == FP8_E4M3 ? 1.0 / 16 : 1.0 / 8;
    for (size_t copy = 0; copy < copies; copy++)
        assert_true(compare(actual + copy * count, expected, count, tolerance).passed);
    test_free(actual);
}

/* Makes the GEMM `copies` times as high, with the same rows over and over in that operand. */
static void repeat_rows(Bench *bench, LinearOp *op, Fp8Operand operand, Mirror *rows, int copies) {
    Fp8Tensor *tensor = &op->fp8[operand];
    size_t bytes = rows->count * precision_size(bench->device->precision);
    char *source = arena_take(&bench->arena, (size_t)copies, bytes);
    for (int copy = 0; copy < copies; copy++) {
        rows->memory = source + copy * bytes;
        send(bench, rows);
    }
    op->rows = copies * ROWS;
    op->output = arena_take(&bench->arena, (size_t)op->rows * op->outputs, sizeof(float));
    op->d_input = arena_take(&bench->arena, (size_t)op->rows * op->inputs, sizeof(float));
    *tensor = take_fp8(bench, operand, op->rows, tensor->columns,
                       read_scale(bench->device, tensor->scale).unit);
    bench->device->ops->cast_fp8(bench->device, STREAM_MAIN, tensor, source);
}

static void check_gelu(int inputs, int outputs, int copies, bool biased, bool gated) {
    Mirror d_bias;
    int width = gated ? outputs / 2 : outputs;
    Bench bench = bench_open(PRECISION_FP16);
    const Ops *ops = bench.device->ops;
    Linear *up = create_linear(&bench, inputs, outputs);
    Linear *down = create_linear(&bench, width, inputs);
    fill(&bench, &d_bias, outputs, 0);
    if (!biased)
        up->op.bias = NULL;
    expect_gemms(up);
    expect_gemms(down);
    float *results = down->input.values;
    float *gradients = up->d_output.values;
    for (int i = 0; i < ROWS * width; i++) {
        int at = i / width * outputs + i % width;
        float x = up->output.values[at];
        float gate = gated ? up->output.values[at + width] : 1;
        float below = (1 + erff(x / sqrtf(2))) / 2;
        float slope = below + x * expf(-x * x / 2) / sqrtf(2 * (float)M_PI);
        results[i] = x * below * gate;
        gradients[at] = down->d_input.values[i] * slope * gate;
        if (gated)
            gradients[at + width] = down->d_input.values[i] * x * below;
    }
    for (int i = 0; i < ROWS * outputs; i++)
        d_bias.values[i % outputs] += (float)copies * gradients[i];
    int rows = copies * ROWS;
    void *saved = arena_take(&bench.arena, (size_t)rows * outputs, sizeof(float));
    GeluOp op = {GELU_ERF, gated, up->op, down->op, saved, .d_bias = biased ? d_bias.memory : NULL};
    op.down.fp8[OPERAND_INPUT] = take_fp8(&bench, OPERAND_INPUT, rows, width, 0.25F);
    op.up.fp8[OPERAND_D_OUTPUT] = take_fp8(&bench, OPERAND_D_OUTPUT, rows, outputs, 4);
    repeat_rows(&bench, &op.up, OPERAND_INPUT, &up->input, copies);
    repeat_rows(&bench, &op.down, OPERAND_D_OUTPUT, &down->d_output, copies);
    ops->gelu(bench.device, &op);
    ops->gelu_backward(bench.device, &op);
    ops->finish_sums(bench.device);
    assert_fp8_holds(&bench, &op.down.fp8[OPERAND_INPUT], results);
    assert_fp8_holds(&bench, &op.up.fp8[OPERAND_D_OUTPUT], gradients);
    if (biased)
        assert_holds(&bench, &d_bias, gemm_tolerance(&bench, 3 + gated));
    free(up);
    free(down);
    bench_close(&bench);
}

/* On Hopper the first shape has GELU inside the casts. The second has it inside the GEMMs, with two
 * stages, three tiles for some blocks, and half a tile at the end. */
static void gelu_leaves_its_results_in_fp8(void **state) {
    (void)state;
    check_gelu(INPUTS, OUTPUTS, 1, true, false);
    check_gelu(256, 256, ON_CPU ? 3 : MOST_COPIES, true, false);
    check_gelu(256, 256, 1, false, false);
}

static void the_gate_leaves_its_results_in_fp8(void **state) {
    (void)state;
    check_gelu(INPUTS, 128, 1, false, true);
    check_gelu(256, 256, ON_CPU ? 3 : MOST_COPIES, false, true);
    check_gelu(INPUTS, 256, 1, true, true);
}

static void *random_tensor(Bench *bench, int count) {
    char *memory = arena_take(&bench->arena, (size_t)count, sizeof(float));
    for (int done = 0; done < count; done += MOST_VALUES) {
        Mirror part = {memory + done * precision_size(bench->device->precision),
                       MIN_OF(count - done, MOST_VALUES),
                       {0}};
        for (int i = 0; i < part.count; i++)
            part.values[i] = random_normal(&bench->random);
        send(bench, &part);
    }
    return memory;
}

static void check_add_norm(Precision precision, int rows, int width, bool biased) {
    Bench bench = bench_open(precision);
    Device *device = bench.device;
    Batch batch = {.rows = rows};
    AddNormOp op = {.width = width,
                    .epsilon = 1e-5F,
                    .branch = random_tensor(&bench, rows * width),
                    .gamma = random_tensor(&bench, width),
                    .beta = biased ? random_tensor(&bench, width) : NULL,
                    .sum = random_tensor(&bench, rows * width),
                    .normed = random_tensor(&bench, rows * width),
                    .statistics = random_tensor(&bench, 2 * rows),
                    .d_normed = random_tensor(&bench, rows * width),
                    .d_residual = random_tensor(&bench, rows * width),
                    .d_branch = random_tensor(&bench, rows * width),
                    .d_gamma = random_tensor(&bench, width),
                    .d_beta = biased ? random_tensor(&bench, width) : NULL,
                    .fp8_normed = take_fp8(&bench, OPERAND_INPUT, rows, width, 1.0F / 128),
                    .fp8_d_branch = take_fp8(&bench, OPERAND_D_OUTPUT, rows, width, 4)};
    Fp8Tensor normed = take_fp8(&bench, OPERAND_INPUT, rows, width, 1.0F / 128);
    Fp8Tensor d_branch = take_fp8(&bench, OPERAND_D_OUTPUT, rows, width, 4);
    device->ops->add_norm(device, &batch, &op);
    device->ops->add_norm_backward(device, &batch, &op);
    device->ops->cast_fp8(device, STREAM_MAIN, &normed, op.normed);
    device->ops->cast_fp8(device, STREAM_MAIN, &d_branch,
                          op.d_residual); /* as nothing is dropped */
    assert_same_cast(bench.device, &op.fp8_normed, &normed);
    assert_same_cast(bench.device, &op.fp8_d_branch, &d_branch);
    bench_close(&bench);
}

/* On a GPU the first width leaves lanes idle. The last two take a wave of whole tiles, the widest
 * of half the height, and then one of lower tiles. */
static void add_norm_leaves_the_bytes_of_a_cast(void **state) {
    (void)state;
    check_add_norm(PRECISION_BF16, ROWS, OUTPUTS, true);
    check_add_norm(PRECISION_FP16, FP8_MULTIPLE, WIDEST, true);
    check_add_norm(PRECISION_FP16, ROWS, INPUTS, false);
    check_add_norm(PRECISION_FP16, ON_CPU ? ROWS : 30 * ROWS, WIDEST, true);
    check_add_norm(PRECISION_FP16, ON_CPU ? ROWS : 12 * ROWS, 2 * WIDEST, true);
}

/* `lengths` ends with 0. Like ModernBERT, what has no biases has rotary positions. */
static void check_attention(Precision precision, int head_size, bool biased, float dropped,
                            const int *lengths) {
    BatchLimits limits = {0};
    for (; lengths[limits.windows]; limits.windows++) {
        limits.tokens += lengths[limits.windows];
        limits.window_length = MAX_OF(limits.window_length, lengths[limits.windows]);
    }
    Bench bench = bench_open(precision);
    Device *device = bench.device;
    ModelConfig config = {.vocab_size = 1,
                          .max_positions = limits.tokens,
                          .layers = 1,
                          .hidden = FP8_MULTIPLE,
                          .heads = FP8_MULTIPLE / head_size};
    Error error = {0};
    assert_ok(device->ops->reserve(device, &config, limits, MODEL_TRAINS, &error), &error);
    BatchBuilder *builder = batch_builder_create(device, &config, limits, &error);
    assert_ok(builder, &error);
    for (int i = 0; i < limits.windows; i++)
        batch_add_window(builder, (WindowShape){.length = lengths[i], .id = i});
    const Batch *batch = batch_send(builder, batch_header(1, 0, limits.windows));
    int rows = batch->rows, width = config.hidden, heads = config.heads;
    Random start = bench.random;
    void *same_qkv = random_tensor(&bench, rows * 3 * width); /* as a turn is in place */
    bench.random = start;
    void *qkv = random_tensor(&bench, rows * 3 * width);
    AttentionOp plain = {.heads = heads,
                         .head_size = head_size,
                         .dropout = dropout_at(1, dropped),
                         .rotary = !biased,
                         .qkv = qkv,
                         .context = random_tensor(&bench, rows * width),
                         .statistics = random_tensor(&bench, 2 * heads * rows),
                         .d_context = random_tensor(&bench, rows * width),
                         .d_qkv = random_tensor(&bench, rows * 3 * width),
                         .d_bias = biased ? random_tensor(&bench, 3 * width) : NULL};
    int mask_words = attention_mask_words(device, head_size, limits.window_length);
    plain.mask = mask_words ? random_tensor(&bench, mask_words * heads * rows) : NULL;
    for (int c = 0; c < head_size / 2; c++)
        plain.frequencies[c] = 1 / (float)(c + 1);
    AttentionOp casting = plain;
    casting.qkv = same_qkv;
    casting.fp8_context = take_fp8(&bench, OPERAND_INPUT, rows, width, 1.0F / 256);
    casting.fp8_d_qkv = take_fp8(&bench, OPERAND_D_OUTPUT, rows, 3 * width, 4);
    Fp8Tensor context = take_fp8(&bench, OPERAND_INPUT, rows, width, 1.0F / 256);
    Fp8Tensor d_qkv = take_fp8(&bench, OPERAND_D_OUTPUT, rows, 3 * width, 4);
    device->ops->attention(device, batch, &casting);
    device->ops->attention_backward(device, batch, &casting);
    device->ops->attention(device, batch, &plain);
    device->ops->attention_backward(device, batch, &plain);
    device->ops->cast_fp8(device, STREAM_MAIN, &context, plain.context);
    device->ops->cast_fp8(device, STREAM_MAIN, &d_qkv, plain.d_qkv);
    assert_same_cast(bench.device, &casting.fp8_context, &context);
    assert_same_cast(bench.device, &casting.fp8_d_qkv, &d_qkv);
    batch_builder_free(builder);
    bench_close(&bench);
}

/* The windows start and end at every place in a word, and some lie within one. On Hopper each of
 * these has kernels of its own. */
static void attention_leaves_the_bytes_of_a_cast(void **state) {
    (void)state;
    static const int RAGGED[] = {70, 1, 2, 65, 3, 17, 11, 301, 0}, MIXED[] = {70, 513, 2, 0},
                     LONG[] = {2051, 1030, 0};
    check_attention(PRECISION_FP16, 64, true, 0.1F, RAGGED);
    check_attention(PRECISION_FP16, 64, false, 0, RAGGED);
    check_attention(PRECISION_FP16, 64, true, 0.1F, MIXED);
    check_attention(PRECISION_FP16, 64, false, 0, MIXED);
    int many[200] = {0}; /* more than a card has multiprocessors */
    for (size_t i = 0; i < (ON_CPU ? 2 : COUNT_OF(many) - 1); i++)
        many[i] = 1 + (int)(i * 83 % 290);
    check_attention(PRECISION_FP16, 64, true, 0.1F, many);
    check_attention(PRECISION_BF16, 64, true, 0, LONG);
    check_attention(PRECISION_BF16, 32, true, 0.1F, RAGGED);
    check_attention(PRECISION_FP16, 16, true, 0.1F, RAGGED);
    check_attention(PRECISION_BF16, 16, false, 0, RAGGED);
}

static void a_scale_follows_its_tensor_and_hides_no_overflow(void **state) {
    (void)state;
    Mirror source;
    Mirror alarm;
    Bench bench = bench_open(PRECISION_FP16);
    const Ops *ops = bench.device->ops;
    fill(&bench, &source, ROWS * INPUTS, 1);
    fill(&bench, &alarm, 1, 1);
    Fp8Tensor tensor = take_fp8(&bench, OPERAND_INPUT, ROWS, INPUTS, 1);
    const struct {
        float largest, unit;
    } steps[] = {{-1000, 8}, {10, 8}, {INFINITY, 8}, {NAN, 8}, {2000, 16}};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        source.values[ROWS * INPUTS / 3] = steps[i].largest;
        send(&bench, &source);
        send(&bench, &alarm);
        ops->cast_fp8(bench.device, STREAM_MAIN, &tensor, source.memory);
        ops->update_fp8_scales(bench.device, tensor.scale, 1, alarm.memory);
        assert_near(read_scale(bench.device, tensor.scale).unit, steps[i].unit, 0);
        float packed = 0;
        float value = 0;
        download(bench.device, &packed, alarm.memory, precision_size(bench.device->precision));
        precision_widen(&value, &packed, bench.device->precision, 1);
        assert_int_equal(isnan(value) != 0, !isfinite(steps[i].largest));
    }
    bench_close(&bench);
}

int main(void) {
    if (!can_run())
        return TEST_SKIPPED;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rounding_finds_the_nearest_value_and_saturates),
        cmocka_unit_test(all_three_gemms_use_the_rounded_operands),
        cmocka_unit_test(gelu_leaves_its_results_in_fp8),
        cmocka_unit_test(the_gate_leaves_its_results_in_fp8),
        cmocka_unit_test(add_norm_leaves_the_bytes_of_a_cast),
        cmocka_unit_test(attention_leaves_the_bytes_of_a_cast),
        cmocka_unit_test(a_scale_follows_its_tensor_and_hides_no_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
