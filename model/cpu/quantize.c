#include "model/cpu/quantize.h"

#include <math.h>
#include <stdlib.h>

#include "model/cpu/vector.h"

enum {
    ACTIVATION_ZERO = 64, /* activations are stored as 1 .. 127 */
    ACTIVATION_MOST = 63,
    GROUP_MOST = INT16_MAX / (ACTIVATION_ZERO + ACTIVATION_MOST), /* of weights of one sign */
    BUTTERFLY_BITS = 3,
    BUTTERFLY = 1 << BUTTERFLY_BITS, /* vectors that are transformed in registers */
    PREFETCH_DISTANCE = 1536,        /* in values; beyond a row's end lie the next rows */
};

_Static_assert(4 * DOT_STEPS <= QUANTIZE_GROUP, "dot_bytes() must stay within a group");
_Static_assert(QUANTIZE_MULTIPLE % (BUTTERFLY * LANES) == 0, "a row is whole butterflies");

/* Flips the signs of a fixed, arbitrary half of the values: value i by the top bit of i^2
 * SCRAMBLER. Without that, the transform would gather a row's mean into a new outlier. */
#define SCRAMBLER 0x9e3779b1U

/* Those products for one vector, and how much larger they are for the next. */
typedef struct {
    Bits products, steps;
} Signs;

static Signs first_signs(void) {
    Bits lanes = (Bits)lane_numbers();
    return (Signs){lanes * lanes * SCRAMBLER, (2 * lanes + LANES) * LANES * SCRAMBLER};
}

ALWAYS_INLINE Floats scramble(Floats values, Signs *signs) {
    Bits flips = signs->products & 0x80000000U;
    signs->products += signs->steps;
    signs->steps += 2 * LANES * LANES * SCRAMBLER;
    return (Floats)((Bits)values ^ flips);
}

/* The butterflies between the lanes whose numbers differ in `bit`. */
ALWAYS_INLINE Floats mix_lanes(Floats values, int bit) {
    Ints partners = {0};
    Floats signs = {0};
    UNROLLED_FOR (int lane = 0; lane < LANES; lane++) {
        partners[lane] = lane ^ bit;
        signs[lane] = lane & bit ? -1 : 1;
    }
    return bit < LANES ? permute(values, partners) + signs * values : values;
}

ALWAYS_INLINE Floats transform_lanes(Floats values) {
    return mix_lanes(mix_lanes(mix_lanes(mix_lanes(values, 1), 2), 4), 8);
}

static inline void butterfly(Floats *a, Floats *b) {
    Floats sum = *a + *b;
    *b = *a - *b;
    *a = sum;
}

/* Transforms each lane of 2^bits vectors, and stores those `distance` apart. */
ALWAYS_INLINE void transform_vectors(Floats *vectors, int bits, float *target, int distance) {
    UNROLLED_FOR (int bit = 0; bit < BUTTERFLY_BITS; bit++)
        UNROLLED_FOR (int i = 0; i < BUTTERFLY; i++)
            if (bit < bits && i < 1 << bits && !(i >> bit & 1))
                butterfly(&vectors[i], &vectors[i + (1 << bit)]);
    UNROLLED_FOR (int i = 0; i < BUTTERFLY; i++)
        if (i < 1 << bits)
            store_floats(target + i * distance, vectors[i]);
}

/* Turns transforms of `distance` values into ones that are 2^bits times as long. */
ALWAYS_INLINE void join_transforms(float *values, int length, int distance, int bits) {
    for (float *run = values; run < values + length; run += distance << bits)
        for (float *first = run; first < run + distance; first += LANES) {
            Floats vectors[BUTTERFLY] = {{0}};
            UNROLLED_FOR (int i = 0; i < BUTTERFLY; i++)
                if (i < 1 << bits)
                    vectors[i] = load_floats(first + i * distance);
            transform_vectors(vectors, bits, first, distance);
        }
}

/* The values that are mixed with one another: the largest power of two that divides the row. */
static int run_length(int length) {
    return length & -length;
}

/* The Walsh-Hadamard transform of each run. It also makes dot products run_length() times as
 * large, which the weights' scale undoes. */
void quantize_rotate(const float *values, int count, int length, float *rotated) {
    if (count < length) {
        memcpy(rotated, values, (size_t)count * sizeof(float));
        memset(rotated + count, 0, (size_t)(length - count) * sizeof(float));
        values = rotated;
    }
    int distance = BUTTERFLY * LANES;
    Signs signs = first_signs();
    for (int first = 0; first < length; first += distance) {
        Floats vectors[BUTTERFLY];
        prefetch_floats(values + first + PREFETCH_DISTANCE, distance);
        UNROLLED_FOR (int i = 0; i < BUTTERFLY; i++)
            vectors[i] = transform_lanes(scramble(load_floats(values + first + i * LANES), &signs));
        transform_vectors(vectors, BUTTERFLY_BITS, rotated + first, LANES);
    }
    for (; distance * BUTTERFLY <= run_length(length); distance *= BUTTERFLY)
        join_transforms(rotated, length, distance, BUTTERFLY_BITS);
    for (; distance < run_length(length); distance *= 2)
        join_transforms(rotated, length, distance, 1);
}

/* Compares bits, by which NaN is the largest of all. */
static float largest_magnitude(const float *values, int count) {
    int32_t largest = 0;
    for (int i = 0; i < count; i++) {
        int32_t bits = (int32_t)((FloatBits){values[i]}.bits & INT32_MAX);
        largest = MAX_OF(largest, bits);
    }
    return (FloatBits){.bits = (uint32_t)largest}.value;
}

/* bytes = round(values / scale) + zero */
static void round_to_bytes(const float *values, int count, float scale, int zero, uint8_t *bytes) {
    if (!isnormal(scale)) {
        memset(bytes, zero, (size_t)count);
        return;
    }
    float factor = 1 / scale;
    float rounder = 0x1.8p23F + (float)zero; /* adding this leaves an integer in the lowest bits */
#pragma omp simd
    for (int i = 0; i < count; i++)
        bytes[i] = (uint8_t)(FloatBits){values[i] * factor + rounder}.bits;
}

float quantize_activations(const float *rotated, int length, uint8_t *bytes) {
    float scale = largest_magnitude(rotated, length) / ACTIVATION_MOST;
    round_to_bytes(rotated, length, scale, ACTIVATION_ZERO, bytes);
    return scale;
}

/* The most that any group's weights of one sign add up to. */
static int largest_group(const int8_t *weights, int length) {
    int largest = 0;
    for (const int8_t *group = weights; group < weights + length; group += QUANTIZE_GROUP) {
        int magnitudes = 0;
        int sum = 0;
#pragma omp simd reduction(+ : magnitudes, sum)
        for (int i = 0; i < QUANTIZE_GROUP; i++) {
            magnitudes += abs(group[i]);
            sum += group[i];
        }
        largest = MAX_OF(largest, (magnitudes + abs(sum)) / 2);
    }
    return largest;
}

float quantize_weights(const float *rotated, int length, int8_t *bytes, int32_t *offset) {
    float scale = largest_magnitude(rotated, length) / INT8_MAX;
    for (;;) {
        round_to_bytes(rotated, length, scale, 0, (uint8_t *)bytes);
        int largest = largest_group(bytes, length);
        if (largest <= GROUP_MOST)
            break;
        scale *= (float)(largest + 1) / GROUP_MOST;
    }
    int32_t sum = 0;
    for (int i = 0; i < length; i++)
        sum += bytes[i];
    *offset = ACTIVATION_ZERO * sum;
    return scale / (float)run_length(length);
}
