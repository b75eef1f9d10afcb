/* The CPU's optimizer leaves no denormal number behind, which x86 cores are slow to work on. */
#include "model/cpu/cpu.h"
#include "optim/rules/onebit.h"
#include "tests/support.h"

static void a_moment_that_underflows_is_zero(void **state) {
    (void)state;
    Error error;
    Device *device = cpu_open(1, &error);
    assert_ok(device, &error);
    float gradients[PARAMETER_BLOCK] = {1e-19F, 1e-10F};
    float master[PARAMETER_BLOCK] = {0};
    float weights[PARAMETER_BLOCK] = {0};
    float first[PARAMETER_BLOCK] = {0};
    float second[PARAMETER_BLOCK] = {0};
    UpdateRun run = {.blocks = 1,
                     .owners = &(BlockOwner){0},
                     .gradients = gradients,
                     .master = master,
                     .first = first,
                     .second = second,
                     .moment_precision = PRECISION_FP32,
                     .weights = weights,
                     .constants = {.rest1 = 0.1F, .rest2 = 1e-3F, .epsilon = 1e-8F},
                     .factors = &(StepFactors){.gradient_factor = 1}};
    optimizer_cpu_kernels()->adam(device, &run);
    assert_true(second[0] == 0);
    assert_near(second[1], 1e-23, 1e-29);

    first[0] = 1e-37F;
    gradients[0] = 0;
    run.constants.beta1 = 0.01F;
    onebit_cpu_kernels()->compress_own(device, &run, &(float){1}, (Compression){0});
    assert_true(first[0] == 0);
    device_close(device);

    volatile float tiny = 1e-30F;
    assert_true(tiny * 1e-10F > 0); /* The caller's own arithmetic is as it was. */
}

int main(void) {
#ifndef __SSE2__
    return TEST_SKIPPED;
#endif
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_moment_that_underflows_is_zero)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
