/* Arithmetic on rows, written so that the compiler turns it into vector instructions. */
#ifndef MODEL_CPU_VECTOR_H
#define MODEL_CPU_VECTOR_H

#include <stdint.h>
#include <string.h>

#include "base/numbers.h"
#include "model/cpu/simd.h"

typedef union {
    float value;
    uint32_t bits;
} FloatBits;

/* By its bits, since compilers turn a choice between floats into a much longer chain. */
static inline float clamp_magnitude(float x, float most) {
    uint32_t bits = (FloatBits){x}.bits;
    uint32_t magnitude = MIN_OF(bits & INT32_MAX, (FloatBits){most}.bits);
    return (FloatBits){.bits = magnitude | (bits & 0x80000000U)}.value;
}

/* e^x for x <= 0, within about 3e-7 of its value; NaN stays NaN. Unlike expf() it has no branch.
 * With x = n ln 2 + r and |r| <= ln 2 / 2, it is 2^n times a polynomial fitted to e^r. */
static inline float exp_nonpositive(float x) {
    const float rounder = 0x1.8p23F; /* adding this leaves an integer in the lowest bits */
    float shifted = x * 1.44269504F + rounder;
    float n = shifted - rounder;
    float r = x - n * 0.693359375F + n * 2.12194440e-4F; /* ln 2 in two pieces, the first short */

    float series = 0.0418979783F + r * 0.00829031374F;
    series = 0.166676365F + r * series;
    series = 0.499991492F + r * series;
    series = 0.999999707F + r * series;
    series = 1.0F + r * series;

    FloatBits power = {shifted};
    power.bits = (power.bits + 127) << 23;
    return x < -87.0F ? 0.0F : series * power.value;
}

/* target += factor source */
static inline void vector_add_scaled(float *target, float factor, const float *source, int count) {
#pragma omp simd
    for (int i = 0; i < count; i++)
        target[i] += factor * source[i];
}

static inline void vector_add(float *target, const float *source, int count) {
    vector_add_scaled(target, 1.0F, source, count);
}

/* `target` may be the same memory as either factor. */
static inline void vector_multiply(float *target, const float *a, const float *b, int count) {
#pragma omp simd
    for (int i = 0; i < count; i++)
        target[i] = a[i] * b[i];
}

static inline void vector_scale(float *values, float factor, int count) {
#pragma omp simd
    for (int i = 0; i < count; i++)
        values[i] *= factor;
}

static inline float vector_sum(const float *values, int count) {
    Floats even = {0};
    Floats odd = {0};
    int i = 0;
    for (; i + 2 * LANES <= count; i += 2 * LANES) {
        even += load_floats(values + i);
        odd += load_floats(values + i + LANES);
    }
    for (; i < count; i += LANES)
        even += load_first_floats(values + i, count - i);
    return sum_of_lanes(even + odd);
}

static inline float vector_dot(const float *a, const float *b, int count) {
    Floats even = {0};
    Floats odd = {0};
    int i = 0;
    for (; i + 2 * LANES <= count; i += 2 * LANES) {
        even += load_floats(a + i) * load_floats(b + i);
        odd += load_floats(a + i + LANES) * load_floats(b + i + LANES);
    }
    for (; i < count; i += LANES)
        even += load_first_floats(a + i, count - i) * load_first_floats(b + i, count - i);
    return sum_of_lanes(even + odd);
}

/* A NULL `source` stands for zeros. */
static inline void vector_set(float *target, const float *source, int count) {
    if (source)
        memcpy(target, source, (size_t)count * sizeof(float));
    else
        memset(target, 0, (size_t)count * sizeof(float));
}

#endif
