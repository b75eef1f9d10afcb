/* The whole model on the CPU, with dropout on, in each placement of LayerNorm. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"
#include "model/cpu/cpu.h"
#include "tests/model/ops/compare.h"
#include "tests/model/tiny_model.h"
#include "tests/support.h"

enum { HEAD_SIZE = 8 };

static void create(Tiny *tiny, const Layout *layout, int threads, int row_multiple, ModelUse use) {
    Error error;
    Device *device = cpu_open(threads, &error);
    assert_ok(device, &error);
    device->row_multiple = row_multiple;
    tiny_create(tiny, device, layout, HEAD_SIZE, (ModelSettings){.use = use});
}

static float *copy_of(const float *values, size_t count) {
    Error error;
    float *copy = memory_allocate(count, sizeof(float), &error);
    assert_ok(copy, &error);
    return memcpy(copy, values, count * sizeof(float));
}

/* Moves every value of a parameter by `distance`, up or down as a fixed random direction says.
 * Returns the loss there, and sets `*slope` to what `gradients` predicts along that direction. */
static double loss_at(Tiny *tiny, const Parameter *parameter, float distance,
                      const float *gradients, double *slope) {
    size_t size = parameter_size(parameter);
    float *values = tiny->weights + parameter->offset;
    float *original = copy_of(values, size);
    Random random = random_stream(4, RANDOM_SAMPLING, (uint32_t)parameter->offset);
    *slope = 0;
    for (size_t i = 0; i < size; i++) {
        float sign = random_bits(&random) & 1 ? 1 : -1;
        values[i] += sign * distance;
        *slope += sign * gradients[parameter->offset + i];
    }
    double loss = tiny_forward_backward(tiny, 0, TINY_WINDOWS, 0);
    memcpy(values, original, size * sizeof(float));
    free(original);
    return loss;
}

/* The loss is an FP32 number near 2, good to about 2^-21; the rest of the bound allows for what a
 * five-point difference leaves of the curvature. */
static void check_parameter(Tiny *tiny, const Layout *layout, const Parameter *parameter,
                            const float *gradients) {
    /* A gate curves the loss more, and so does a head's LayerNorm. */
    const float step = layout->modern || layout->masks ? 0x1p-9F : 0x1p-7F;
    const double weights[] = {1, -8, 0, 8, -1};
    double slope = 0;
    double expected = 0;
    for (int point = 0; point < (int)COUNT_OF(weights); point++)
        if (weights[point] != 0)
            expected += weights[point] / (12 * step) *
                        loss_at(tiny, parameter, (float)(point - 2) * step, gradients, &slope);
    double norm = norm_of(gradients + parameter->offset, parameter_size(parameter));
    double bound = 1e-3 * norm + 0x1p-21 / step;
    if (!(fabs(slope - expected) <= bound))
        fail_msg("%s, %s: the slope is %g, not %g within %g", layout->name, parameter->name, slope,
                 expected, bound);
}

static void gradients_match_finite_differences(void **state) {
    (void)state;
    for (const Layout *layout = LAYOUTS; layout < LAYOUTS + LAYOUT_COUNT; layout++) {
        Tiny tiny;
        create(&tiny, layout, 1, 1, MODEL_TRAINS);
        tiny_forward_backward(&tiny, 0, TINY_WINDOWS, 0);
        float *gradients = copy_of(tiny.gradients, tiny.table.length);
        for (int i = 0; i < tiny.table.count; i++)
            check_parameter(&tiny, layout, &tiny.table.parameters[i], gradients);
        free(gradients);
        tiny_free(&tiny);
    }
}

/* As ranks and micro-batches do; one share is empty, and each has a GPU's filler window. */
static void shares_of_a_batch_add_up_to_it(void **state) {
    (void)state;
    const int cuts[] = {0, 1, 1, 3, TINY_WINDOWS};
    for (const Layout *layout = LAYOUTS; layout < LAYOUTS + LAYOUT_COUNT; layout++) {
        Tiny whole;
        Tiny split;
        create(&whole, layout, 1, 1, MODEL_TRAINS);
        create(&split, layout, 1, 64, MODEL_TRAINS);
        size_t length = whole.table.length;
        float *sums = copy_of(split.gradients, length);
        float loss = 0;
        for (size_t share = 0; share + 1 < COUNT_OF(cuts); share++) {
            loss += tiny_forward_backward(&split, cuts[share], cuts[share + 1], 0);
            for (size_t i = 0; i < length; i++)
                sums[i] += split.gradients[i];
        }
        float whole_loss = tiny_forward_backward(&whole, 0, TINY_WINDOWS, 0);
        assert_true(fabsf(loss - whole_loss) < 1e-5F);
        assert_true(compare(sums, whole.gradients, length, 1e-5).passed);
        free(sums);
        tiny_free(&whole);
        tiny_free(&split);
    }
}

static void a_step_has_its_own_dropout_and_the_same_bits_on_any_threads(void **state) {
    (void)state;
    Tiny one;
    Tiny three;
    create(&one, LAYOUTS, 1, 1, MODEL_TRAINS);
    create(&three, LAYOUTS, 3, 1, MODEL_TRAINS);
    float loss = tiny_forward_backward(&one, 0, TINY_WINDOWS, 0);
    assert_true(tiny_forward_backward(&three, 0, TINY_WINDOWS, 1) != loss);
    assert_true(tiny_forward_backward(&three, 0, TINY_WINDOWS, 0) == loss);
    assert_memory_equal(one.gradients, three.gradients, one.table.length * sizeof(float));
    tiny_free(&one);
    tiny_free(&three);
}

static void prediction_has_no_dropout_whatever_the_model_is_for(void **state) {
    (void)state;
    for (const Layout *layout = LAYOUTS; layout < LAYOUTS + LAYOUT_COUNT; layout++) {
        Tiny trained;
        Tiny predictor;
        create(&trained, layout, 1, 1, MODEL_TRAINS);
        create(&predictor, layout, 1, 1, MODEL_PREDICTS);
        float expected[2 * TINY_TOKENS];
        float logits[2 * TINY_TOKENS];
        tiny_forward_backward(&trained, 0, TINY_WINDOWS, 0);
        tiny_predict(&trained, 0, expected);
        tiny_predict(&predictor, 1, logits);
        assert_true(logits[0] != logits[2] && isfinite(logits[0]));
        assert_memory_equal(logits, expected, sizeof logits);
        tiny_free(&trained);
        tiny_free(&predictor);
    }
}

static void recomputation_changes_no_bit(void **state) {
    (void)state;
    for (const Layout *layout = LAYOUTS; layout < LAYOUTS + LAYOUT_COUNT; layout++) {
        Tiny whole;
        create(&whole, layout, 1, 1, MODEL_TRAINS);
        float loss = tiny_forward_backward(&whole, 0, TINY_WINDOWS, 0);
        for (int layers = 1; layers < whole.table.config.layers; layers++) {
            Error error;
            Tiny tiny;
            ModelSettings settings = {.use = MODEL_TRAINS, .recomputed_layers = layers};
            tiny_create(&tiny, cpu_open(1, &error), layout, HEAD_SIZE, settings);
            assert_near(tiny_forward_backward(&tiny, 0, TINY_WINDOWS, 0), loss, 0);
            assert_memory_equal(tiny.gradients, whole.gradients, tiny.table.length * sizeof(float));
            tiny_free(&tiny);
        }
        tiny_free(&whole);
    }
}

static void prediction_takes_no_scratch_for_gradients(void **state) {
    (void)state;
    Tiny tiny;
    create(&tiny, &LAYOUTS[0], 1, 1, MODEL_PREDICTS);
    Arena predicts = {0};
    Arena trains = {0};
    model_measure(&predicts, tiny.device, &tiny.table,
                  (ModelSettings){.limits = tiny.model->settings.limits, .use = MODEL_PREDICTS});
    model_measure(&trains, tiny.device, &tiny.table,
                  (ModelSettings){.limits = tiny.model->settings.limits, .use = MODEL_TRAINS});
    assert_true(predicts.used_by[PART_WORKSPACE] < trains.used_by[PART_WORKSPACE]);
    tiny_free(&tiny);
}

/* An optimizer learns of an overflow only by finding it in the gradients. */
static void a_weight_that_is_not_a_number_spoils_loss_and_gradients(void **state) {
    (void)state;
    const ModuleRole roles[] = {ROLE_QKV, ROLE_UP};
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        Tiny tiny;
        create(&tiny, &LAYOUTS[i], 1, 1, MODEL_TRAINS);
        size_t offset = parameter_find(&tiny.table, roles[i], 1)->offset;
        tiny.weights[offset] = NAN;
        assert_true(isnan(tiny_forward_backward(&tiny, 0, TINY_WINDOWS, 0)));
        assert_true(isnan(tiny.gradients[offset]));
        tiny_free(&tiny);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradients_match_finite_differences),
        cmocka_unit_test(shares_of_a_batch_add_up_to_it),
        cmocka_unit_test(a_step_has_its_own_dropout_and_the_same_bits_on_any_threads),
        cmocka_unit_test(prediction_has_no_dropout_whatever_the_model_is_for),
        cmocka_unit_test(recomputation_changes_no_bit),
        cmocka_unit_test(prediction_takes_no_scratch_for_gradients),
        cmocka_unit_test(a_weight_that_is_not_a_number_spoils_loss_and_gradients),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
