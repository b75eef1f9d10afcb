/* GELU is x P(x), for a distribution function P. The forward pass saves the slope P(x) + x P'(x),
 * which shares its exponential, and leaves the backward pass one multiplication. With a gate it
 * saves the result's slope with respect to each half. */
#include <math.h>

#include "model/cpu/gemm.h"
#include "model/cpu/vector.h"

typedef struct {
    float below;   /* P(x) */
    float density; /* P'(x) */
} Distribution;

/* Abramowitz and Stegun's formula 26.2.17, whose error is below 7.5e-8. */
static inline Distribution normal_at(float x) {
    float density = 0.39894228F * exp_nonpositive(-0.5F * x * x);
    float t = 1 / (1 + 0.2316419F * fabsf(x));
    float series = -1.821255978F + t * 1.330274429F;
    series = 1.781477937F + t * series;
    series = -0.356563782F + t * series;
    series = 0.319381530F + t * series;
    float tail = density * t * series;
    return (Distribution){x < 0 ? tail : 1 - tail, density};
}

/* For int8, whose steps are far larger: a polynomial that reaches 0 and 1 at -4 and 4, fitted so
 * that GELU's error is below 2e-4. It takes half the time, and gives no density. */
static inline Distribution rough_normal_at(float x) {
    x = clamp_magnitude(x, 4);
    float square = x * x;
    float series = -1.58884093e-6F + square * 2.25884481e-8F;
    series = 4.77641962e-5F + square * series;
    series = -8.12190904e-4F + square * series;
    series = 8.76371086e-3F + square * series;
    series = -0.0645544725F + square * series;
    series = 0.39787035F + square * series;
    return (Distribution){.below = 0.5F + x * series};
}

/* (1 + tanh u) / 2 is the logistic function of 2 u, where u = sqrt(2 / pi) (x + 0.044715 x^3). */
static inline Distribution tanh_form_at(float x) {
    const float linear = 2 * 0.79788456F;
    const float cubic = linear * 0.044715F;
    float odds = exp_nonpositive(-fabsf(x * (linear + cubic * x * x)));
    float larger = 1 / (1 + odds);
    float smaller = odds * larger;
    return (Distribution){x < 0 ? smaller : larger,
                          smaller * larger * (linear + 3 * cubic * x * x)};
}

static inline void activate_with(Distribution (*distribution_at)(float), float *values,
                                 float *slopes, int count) {
    if (!slopes) {
#pragma omp simd
        for (int i = 0; i < count; i++)
            values[i] *= distribution_at(values[i]).below;
        return;
    }
#pragma omp simd
    for (int i = 0; i < count; i++) {
        float x = values[i];
        Distribution p = distribution_at(x);
        slopes[i] = p.below + x * p.density;
        values[i] = x * p.below;
    }
}

static void activate(const void *context, size_t offset, int count) {
    const GeluOp *op = context;
    float *values = (float *)op->up.output + offset;
    float *slopes = op->saved ? (float *)op->saved + offset : NULL;
    if (op->gelu == GELU_ERF && op->up.packing == PACKING_INT8)
        activate_with(rough_normal_at, values, NULL, count);
    else if (op->gelu == GELU_ERF)
        activate_with(normal_at, values, slopes, count);
    else
        activate_with(tanh_form_at, values, slopes, count);
}

static inline void gate_with(Distribution (*distribution_at)(float), float *arguments, float *gates,
                             float *results, int count) {
#pragma omp simd
    for (int i = 0; i < count; i++) {
        float x = arguments[i];
        float gate = gates[i];
        Distribution p = distribution_at(x);
        arguments[i] = (p.below + x * p.density) * gate;
        gates[i] = x * p.below;
        results[i] = x * p.below * gate;
    }
}

/* No epilogue can do this, as a row's halves belong to different tasks of the GEMM. */
static void gate_part(const void *context, int part, const Scratch *scratch) {
    (void)scratch;
    const GeluOp *op = context;
    int width = op->down.inputs;
    Span rows = span_of(op->up.rows, CPU_PARTS, part);
    for (int row = rows.first; row < rows.end; row++) {
        float *arguments = (float *)op->saved + (size_t)row * 2 * width;
        float *results = (float *)op->up.output + (size_t)row * width;
        if (op->gelu == GELU_ERF)
            gate_with(normal_at, arguments, arguments + width, results, width);
        else
            gate_with(tanh_form_at, arguments, arguments + width, results, width);
    }
}

void cpu_gelu(Device *device, const GeluOp *op) {
    const Cpu *cpu = cpu_of(device);
    Gemm gemm = linear_forward_gemm(&op->up);
    if (op->gated) {
        gemm.result = op->saved;
        gemm_parallel(cpu, &gemm, NULL, NULL);
        cpu_run(cpu, CPU_PARTS, gate_part, op);
    } else {
        gemm_parallel(cpu, &gemm, activate, op);
    }
    if (op->down.fp8[OPERAND_INPUT].scale)
        cpu_cast_fp8(device, STREAM_MAIN, &op->down.fp8[OPERAND_INPUT], op->up.output);
}

static void apply_slopes(const void *context, size_t offset, int count) {
    const GeluOp *op = context;
    size_t width = (size_t)op->down.inputs;
    float *row = (float *)op->saved + offset / width * op->up.outputs;
    for (size_t column = offset % width; column < (size_t)op->up.outputs; column += width)
        vector_multiply(row + column, row + column, (const float *)op->down.d_input + offset,
                        count);
}

static void apply_slopes_to_part(const void *context, int part, const Scratch *scratch) {
    (void)scratch;
    const GeluOp *op = context;
    Span rows = span_of(op->up.rows, CPU_PARTS, part);
    for (int row = rows.first; row < rows.end; row++)
        apply_slopes(op, (size_t)row * op->down.inputs, op->down.inputs);
}

void cpu_gelu_backward(Device *device, const GeluOp *op) {
    const Cpu *cpu = cpu_of(device);
    Gemm gemm = linear_dgrad_gemm(&op->down);
    if (op->down.outputs)
        gemm_parallel(cpu, &gemm, apply_slopes, op);
    else
        cpu_run(cpu, CPU_PARTS, apply_slopes_to_part, op);
    cpu_sum_columns(cpu, op->saved, op->up.rows, op->up.outputs, op->d_bias);
    if (op->up.fp8[OPERAND_D_OUTPUT].scale)
        cpu_cast_fp8(device, STREAM_MAIN, &op->up.fp8[OPERAND_D_OUTPUT], op->saved);
}
