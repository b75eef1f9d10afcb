/* A whole model and its optimizer in FP8, on TESTED_DEVICE. */
#include "model/activations.h"
#include "optim/optimizer.h"
#include "tests/model/fp8_device.h"
#include "tests/model/ops/compare.h"
#include "tests/model/tiny_model.h"
#include "tests/support.h"

enum { HEAD_SIZE = 64 };

/* The first batches only find the scales. */
static void run_model(Tiny *tiny, const Layout *layout, bool fp8, int recomputed_layers) {
    ModelSettings settings = {
        .use = MODEL_TRAINS, .recomputed_layers = recomputed_layers, .fp8 = fp8};
    tiny_create(tiny, open_device(PRECISION_FP16), layout, HEAD_SIZE, settings);
    for (int i = 0; i < 3; i++)
        tiny_forward_backward(tiny, 0, TINY_WINDOWS, 0);
}

/* A rounding's typical error is 0.43 of 2^-4 or 2^-3. On the way to the first layer's gradients lie
 * 36 roundings in E4M3 and 12 in E5M2, whose errors add as squares. */
static void the_models_gradients_differ_by_fp8s_rounding(void **state) {
    (void)state;
    double bound = 0.43 * sqrt(36.0 / 256 + 12.0 / 64);
    for (const Layout *layout = LAYOUTS; layout < LAYOUTS + LAYOUT_COUNT; layout++) {
        Tiny plain;
        Tiny fp8;
        Tiny recomputing;
        run_model(&plain, layout, false, 0);
        run_model(&fp8, layout, true, 0);
        run_model(&recomputing, layout, true, 2);
        const ParameterTable *table = &plain.table;
        assert_memory_equal(recomputing.gradients, fp8.gradients, table->length * sizeof(float));
        for (int stage = 0; stage < table->stages; stage++) {
            size_t start = table->stage_starts[stage];
            double error = compare(fp8.gradients + start, plain.gradients + start,
                                   table->stage_starts[stage + 1] - start, bound)
                               .error;
            assert_true(error > 1.0 / 64 && error < bound);
        }

        float logits[2][2 * TINY_TOKENS];
        tiny_predict(&plain, 0, logits[0]);
        tiny_predict(&fp8, 0, logits[1]);
        assert_memory_equal(logits[0], logits[1], sizeof logits[0]);
        tiny_free(&plain);
        tiny_free(&fp8);
        tiny_free(&recomputing);
    }
}

/* One matrix is so large that the first scale would saturate it. */
static void create_without_dropout(Tiny *tiny, const Layout *layout, ModelUse use) {
    ModelSettings settings = {.use = use, .fp8 = use == MODEL_TRAINS};
    tiny_create(tiny, open_device(PRECISION_FP16), layout, HEAD_SIZE, settings);
    ModelConfig *config = &tiny->table.config;
    config->hidden_dropout = config->attention_dropout = 0;
    const Parameter *down = parameter_find(&tiny->table, ROLE_DOWN, 1);
    for (size_t i = 0; i < parameter_size(down); i++)
        tiny->weights[down->offset + i] *= 256;
}

static void prediction_is_the_forward_pass_with_scales_that_fit_and_stay(void **state) {
    (void)state;
    for (const Layout *layout = LAYOUTS; layout < LAYOUTS + LAYOUT_COUNT; layout++) {
        Tiny predictor;
        Tiny trained;
        create_without_dropout(&predictor, layout, MODEL_PREDICTS_FP8);
        create_without_dropout(&trained, layout, MODEL_TRAINS);
        tiny_fix_fp8_scales(&predictor);
        float logits[3][2 * TINY_TOKENS];
        tiny_predict(&predictor, 0, logits[0]);
        tiny_predict(&predictor, 0, logits[1]);
        assert_memory_equal(logits[1], logits[0], sizeof logits[0]);

        Device *device = trained.device;
        for (int i = 0; i < predictor.model->fp8_scale_count; i++) {
            Fp8Scale scale = read_scale(predictor.device, predictor.model->fp8_scales + i);
            float highest = scale.amax / scale.unit;
            assert_true(i % OPERAND_COUNT == OPERAND_D_OUTPUT || (highest > 32 && highest < 448));
            device->runtime->upload(device, trained.model->fp8_scales + i, &scale, sizeof scale);
        }
        tiny_forward_backward(&trained, 0, TINY_WINDOWS, 0);
        tiny_read_outputs(&trained, trained.model->activations->logits, logits[2]);
        assert_memory_equal(logits[2], logits[0], sizeof logits[0]);
        tiny_free(&predictor);
        tiny_free(&trained);
    }
}

/* One update. Unless the optimizer `casts`, it takes the model for a plain one. */
static void update_and_cast(Tiny *tiny, Precision moments, bool overflows, bool casts) {
    OptimizerSettings settings = {.recipe = {.beta1 = 0.9,
                                             .beta2 = 0.999,
                                             .epsilon = 1e-6F,
                                             .weight_decay = 0.1F,
                                             .layer_decay = 0.5,
                                             .moment_precision = moments,
                                             .schedule = {.rate = 0.1, .total_steps = 2},
                                             .loss_scaling = {.initial = 1}},
                                  .only_trains = moments == PRECISION_BF16};
    run_model(tiny, LAYOUTS, true, 0);
    Model *model = tiny->model;
    Error error = {0};
    if (overflows)
        tiny->device->runtime->upload(tiny->device, model->gradients, &(uint32_t){UINT32_MAX}, 4);
    Optimizer *optimizer = optimizer_create(model, &settings, tiny->weights, &error);
    assert_ok(optimizer, &error);
    model->settings.fp8 = casts;
    optimizer_collect(optimizer, true);
    optimizer_update(optimizer);
    for (int layer = 0; !casts && layer < tiny->table.config.layers; layer++)
        model_cast_weights(model, layer, STREAM_UPDATE);
    StepReport report;
    assert_ok(optimizer_report(optimizer, 0, &report, &error), &error);
    assert_int_equal(report.skipped, overflows);
    assert_ok(optimizer_read(optimizer, STATE_WEIGHTS, tiny->weights, &error), &error);
    assert_ok(optimizer_read(optimizer, STATE_SECOND_MOMENTS, tiny->gradients, &error), &error);
    optimizer_free(optimizer);
}

static void the_update_leaves_the_bytes_of_a_cast(void **state) {
    (void)state;
    for (int variant = 0; variant < 3; variant++) {
        Tiny runs[2];
        for (int casts = false; casts <= true; casts++)
            update_and_cast(&runs[casts], variant ? PRECISION_BF16 : PRECISION_FP32, variant == 2,
                            casts);
        size_t bytes = runs[0].table.length * sizeof(float);
        assert_memory_equal(runs[0].weights, runs[1].weights, bytes);
        assert_memory_equal(runs[0].gradients, runs[1].gradients, bytes);
        for (int i = 0; i < runs[0].table.config.layers * LINEAR_COUNT; i++) {
            Fp8Weights expected = model_fp8_weights(runs[0].model, i / LINEAR_COUNT);
            Fp8Weights made = model_fp8_weights(runs[1].model, i / LINEAR_COUNT);
            assert_same_cast(runs[1].device, &made.matrices[i % LINEAR_COUNT],
                             &expected.matrices[i % LINEAR_COUNT]);
        }
        tiny_free(&runs[0]);
        tiny_free(&runs[1]);
    }
}

/* A saturated cast leaves every gradient finite, so only the alarm can tell the optimizer. */
static void an_overflow_in_a_cast_shows_in_the_gradients(void **state) {
    (void)state;
    for (const Layout *layout = LAYOUTS; layout < LAYOUTS + LAYOUT_COUNT; layout++) {
        Tiny tiny;
        run_model(&tiny, layout, true, 0);
        assert_true(precision_all_finite(tiny.gradients, tiny.table.length));
        tiny.device->runtime->upload(tiny.device, &tiny.model->fp8_scales->amax, &(float){INFINITY},
                                     sizeof(float));
        tiny_forward_backward(&tiny, 0, TINY_WINDOWS, 0);
        assert_false(precision_all_finite(tiny.gradients, tiny.table.length));
        tiny_free(&tiny);
    }
}

int main(void) {
    if (!can_run())
        return TEST_SKIPPED;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_models_gradients_differ_by_fp8s_rounding),
        cmocka_unit_test(prediction_is_the_forward_pass_with_scales_that_fit_and_stay),
        cmocka_unit_test(the_update_leaves_the_bytes_of_a_cast),
        cmocka_unit_test(an_overflow_in_a_cast_shows_in_the_gradients),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
