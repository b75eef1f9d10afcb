/* GEMMs with packed weights, in FP32, BF16 and int8, for each instruction set that this CPU has. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/random.h"
#include "model/cpu/cpu.h"
#include "model/ops.h"
#include "tests/support.h"

typedef struct {
    int rows, inputs, outputs;
} Shape;

/* Whole tiles; edges everywhere; less than one tile; several slices and blocks. */
static const Shape SHAPES[] = {{24, 128, 64}, {37, 312, 203}, {1, 5, 3}, {29, 3072, 300}};

typedef struct {
    Shape shape;
    float *input, *weight, *bias;
    bool activates; /* GELU follows */
} Problem;

static float *normal_values(int count, uint32_t stream) {
    float *values = malloc((size_t)count * sizeof(float));
    assert_non_null(values);
    Random random = random_stream(1, RANDOM_SAMPLING, stream);
    for (int i = 0; i < count; i++)
        values[i] = random_normal(&random);
    return values;
}

static Problem problem_of(Shape shape) {
    return (Problem){shape, normal_values(shape.rows * shape.inputs, 0),
                     normal_values(shape.outputs * shape.inputs, 1),
                     normal_values(shape.outputs, 2), false};
}

static void problem_free(Problem *problem) {
    free(problem->input);
    free(problem->weight);
    free(problem->bias);
}

static float *multiply(const Problem *problem, Packing packing, int threads, int instruction_set) {
    Shape shape = problem->shape;
    Error error;
    Device *device = cpu_open_with(threads, instruction_set, &error);
    assert_ok(device, &error);
    device->gemm_precision = packing == PACKING_BF16 ? PRECISION_BF16 : PRECISION_FP32;
    const Ops *ops = device->ops;
    ModelConfig config = {.hidden = shape.inputs, .heads = 1, .intermediate = shape.outputs};
    ModelUse use = packing == PACKING_INT8 ? MODEL_PREDICTS_INT8 : MODEL_PREDICTS;
    assert_ok(ops->reserve(device, &config, (BatchLimits){shape.rows, 1, shape.rows}, use, &error),
              &error);
    void *packed = NULL;
    if (packing) {
        packed = malloc(ops->packed_bytes(packing, shape.outputs, shape.inputs));
        ops->pack(device, packing, shape.outputs, shape.inputs, problem->weight, packed);
    }
    float *output = normal_values(shape.rows * shape.outputs, 3);
    LinearOp op = {.rows = shape.rows,
                   .inputs = shape.inputs,
                   .outputs = shape.outputs,
                   .input = problem->input,
                   .weight = packing ? packed : problem->weight,
                   .packing = packing,
                   .bias = problem->bias,
                   .output = output};
    if (problem->activates)
        ops->gelu(device, &(GeluOp){.up = op, .gelu = GELU_ERF});
    else
        ops->linear(device, &op);
    free(packed);
    device_close(device);
    return output;
}

static void assert_same_bits(float *first, float *second, int count) {
    assert_memory_equal(first, second, (size_t)count * sizeof(float));
    free(first);
    free(second);
}

/* The root mean square of int8's error, over that of the results, in the worst instruction set. */
static double int8_error(const Problem *problem) {
    float *exact = multiply(problem, PACKING_NONE, 1, 0);
    double worst = 0;
    for (int set = 0; set < cpu_count_instruction_sets(); set++) {
        float *rounded = multiply(problem, PACKING_INT8, 1, set);
        double errors = 0;
        double results = 0;
        for (int i = 0; i < problem->shape.rows * problem->shape.outputs; i++) {
            errors += pow(rounded[i] - exact[i], 2);
            results += pow(exact[i], 2);
        }
        assert_true(isfinite(errors));
        worst = fmax(worst, sqrt(errors / results));
        free(rounded);
    }
    free(exact);
    return worst;
}

/* Normal rows of 3,072 reach 4 deviations, and their groups of weights 16. Steps of 4 / 63 and
 * 16 / 258, each uniform, then give an error of 0.026. */
static const double INT8_ERROR = 0.026;

static void packing_in_fp32_changes_no_bit(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(SHAPES); i++) {
        Problem problem = problem_of(SHAPES[i]);
        for (int set = 0; set < cpu_count_instruction_sets(); set++)
            assert_same_bits(multiply(&problem, PACKING_NONE, 1, set),
                             multiply(&problem, PACKING_FP32, 1, set),
                             SHAPES[i].rows * SHAPES[i].outputs);
        problem_free(&problem);
    }
}

static void a_row_depends_neither_on_the_threads_nor_on_other_rows(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(SHAPES); i++) {
        Problem problem = problem_of(SHAPES[i]);
        Problem alone = problem;
        alone.shape.rows = 1;
        for (int set = 0; set < cpu_count_instruction_sets(); set++)
            for (Packing packing = PACKING_FP32; packing <= PACKING_INT8; packing++) {
                assert_same_bits(multiply(&problem, packing, 1, set),
                                 multiply(&problem, packing, 5, set),
                                 SHAPES[i].rows * SHAPES[i].outputs);
                assert_same_bits(multiply(&problem, packing, 1, set),
                                 multiply(&alone, packing, 1, set), SHAPES[i].outputs);
            }
        problem_free(&problem);
    }
}

static void int8_is_as_close_as_its_steps_allow(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(SHAPES); i++) {
        Problem problem = problem_of(SHAPES[i]);
        double error = int8_error(&problem);
        assert_true(error > 0 && error < INT8_ERROR);
        problem_free(&problem);
    }
}

/* As in a real model, the weights pay little heed to the outlier. Without the rotation, its size
 * of 30 would make steps of 30 / 63, and so an error of 0.14. */
static void int8_bears_an_outlier_and_rows_of_any_size(void **state) {
    (void)state;
    Shape shape = {16, 768, 64};
    Problem problem = problem_of(shape);
    for (int row = 0; row < shape.rows; row++)
        problem.input[row * shape.inputs + 77] = 30;
    for (int column = 0; column < shape.outputs; column++)
        problem.weight[column * shape.inputs + 77] = 0;
    memset(problem.input, 0, (size_t)shape.inputs * sizeof(float));
    memset(problem.weight, 0, (size_t)shape.inputs * sizeof(float));
    for (int i = 0; i < shape.inputs; i++)
        problem.input[shape.inputs + i] *= 1e-20F;
    assert_true(int8_error(&problem) < 1.5 * INT8_ERROR);
    problem_free(&problem);
}

/* A row with one value rotates into values of one size, and its product with itself has only the
 * largest terms that there can be, all of one sign. */
static void int8_sums_never_overflow(void **state) {
    (void)state;
    Shape shape = {128, 128, 128};
    Problem problem = problem_of(shape);
    for (int i = 0; i < 128 * 128; i++)
        problem.input[i] = problem.weight[i] = i / 128 == i % 128 ? 100 : 0;
    assert_true(int8_error(&problem) < INT8_ERROR);
    problem_free(&problem);
}

static void int8_keeps_what_is_not_finite_within_its_row(void **state) {
    (void)state;
    Shape shape = {3, 384, 32};
    Problem problem = problem_of(shape);
    problem.input[5] = NAN;
    problem.input[shape.inputs + 300] = INFINITY;
    for (int set = 0; set < cpu_count_instruction_sets(); set++) {
        float *output = multiply(&problem, PACKING_INT8, 1, set);
        for (int i = 0; i < shape.rows * shape.outputs; i++)
            assert_int_equal(isfinite(output[i]) != 0, i >= 2 * shape.outputs);
        free(output);
    }
    problem_free(&problem);
}

/* With no input, GELU's arguments are the biases. */
static void int8s_gelu_is_close_to_the_true_one(void **state) {
    (void)state;
    Shape shape = {1, 1, 4001};
    Problem problem = problem_of(shape);
    problem.activates = true;
    problem.input[0] = 0;
    for (int i = 0; i < shape.outputs; i++)
        problem.bias[i] = (float)(i - 2000) / 100;
    problem.bias[0] = NAN;
    for (int set = 0; set < cpu_count_instruction_sets(); set++) {
        float *output = multiply(&problem, PACKING_INT8, 1, set);
        assert_true(isnan(output[0]));
        for (int i = 1; i < shape.outputs; i++)
            assert_near(output[i], problem.bias[i] * erfc(-problem.bias[i] / M_SQRT2) / 2, 2e-4);
        free(output);
    }
    problem_free(&problem);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packing_in_fp32_changes_no_bit),
        cmocka_unit_test(a_row_depends_neither_on_the_threads_nor_on_other_rows),
        cmocka_unit_test(int8_is_as_close_as_its_steps_allow),
        cmocka_unit_test(int8_bears_an_outlier_and_rows_of_any_size),
        cmocka_unit_test(int8_sums_never_overflow),
        cmocka_unit_test(int8_keeps_what_is_not_finite_within_its_row),
        cmocka_unit_test(int8s_gelu_is_close_to_the_true_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
