/* Vectors as wide as the registers of the instruction set being compiled for, and the few
 * operations on them that C has no operator for. Those on bytes are in tile.c, and those on BF16 in
 * bf16.h. */
#ifndef MODEL_CPU_SIMD_H
#define MODEL_CPU_SIMD_H

#include <stdint.h>
#include <string.h>

#if defined(__AVX512BW__)
#include <immintrin.h>
#endif

/* A tile of TILE_ROWS x TILE_VECTORS sums leaves enough registers for its operands. */
#if defined(__AVX512BF16__)
enum { LANES = 16, TILE_ROWS = 6, TILE_VECTORS = 4 };
#elif defined(__AVX512BW__)
enum { LANES = 16, TILE_ROWS = 8, TILE_VECTORS = 2 };
#elif defined(__AVX2__)
enum { LANES = 8, TILE_ROWS = 6, TILE_VECTORS = 2 };
#elif defined(__aarch64__)
enum { LANES = 4, TILE_ROWS = 6, TILE_VECTORS = 4 };
#else
enum { LANES = 4, TILE_ROWS = 6, TILE_VECTORS = 2 };
#endif

enum { LINE_WORDS = 16 }; /* of 4 bytes, in a cache line */
enum { LANE_BITS = LANES == 16 ? 4 : LANES == 8 ? 3 : 2 };

typedef float Floats __attribute__((vector_size(4 * LANES)));
typedef int32_t Ints __attribute__((vector_size(4 * LANES))); /* also four bytes to a lane */
typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));

/* For loops whose arrays must end up in registers. */
#define UNROLLED_FOR _Pragma("GCC unroll 16") for
#define ALWAYS_INLINE static inline __attribute__((always_inline))

static inline Floats load_floats(const float *values) {
    Floats vector;
    memcpy(&vector, values, sizeof vector);
    return vector;
}

/* Reads only `count` values, if that is less than LANES. The other lanes are zero. */
static inline Floats load_first_floats(const float *values, int count) {
    if (count >= LANES)
        return load_floats(values);
#if defined(__AVX512BW__)
    return (Floats)_mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), values);
#else
    Floats vector = {0};
    memcpy(&vector, values, (size_t)count * sizeof(float));
    return vector;
#endif
}

static inline Ints load_ints(const void *values) {
    Ints vector;
    memcpy(&vector, values, sizeof vector);
    return vector;
}

static inline void store_floats(float *values, Floats vector) {
    memcpy(values, &vector, sizeof vector);
}

/* Asks the second-level cache for values that will soon be needed. GCC takes a function that only
 * prefetches for one without effect, and drops its calls unless they are inlined. */
ALWAYS_INLINE void prefetch_floats(const float *values, int count) {
    for (int i = 0; i < count; i += LINE_WORDS)
        __builtin_prefetch(values + i, 0, 2);
}

static inline Ints lane_numbers(void) {
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load_ints(numbers);
}

/* Lane i of the result is lane order[i] of `first`, whose numbers go on into `second`. */
ALWAYS_INLINE Floats permute_two(Floats first, Floats second, Ints order) {
#ifdef __clang__
    Floats result = {0};
    UNROLLED_FOR (int lane = 0; lane < LANES; lane++)
        result[lane] = (order[lane] < LANES ? first : second)[order[lane] % LANES];
    return result;
#else
    return __builtin_shuffle(first, second, order);
#endif
}

ALWAYS_INLINE Floats permute(Floats values, Ints order) {
    return permute_two(values, values, order);
}

/* A NaN may be passed over. */
static inline Floats larger_lanes(Floats a, Floats b) {
#if defined(__AVX512BW__)
    return (Floats)_mm512_max_ps((__m512)a, (__m512)b);
#else
    Ints is_larger = a > b;
    return (Floats)((is_larger & (Ints)a) | (~is_larger & (Ints)b));
#endif
}

/* These two fold a vector in halves, where compilers would go through it lane by lane. */
ALWAYS_INLINE float sum_of_lanes(Floats values) {
    UNROLLED_FOR (int shift = 0; shift < LANE_BITS; shift++)
        values += permute(values, lane_numbers() ^ 1 << shift);
    return values[0];
}

ALWAYS_INLINE float largest_lane(Floats values) {
    UNROLLED_FOR (int shift = 0; shift < LANE_BITS; shift++)
        values = larger_lanes(values, permute(values, lane_numbers() ^ 1 << shift));
    return values[0];
}

/* How tile.c multiplies bytes, and how many pairs of vectors it takes at once. */
#if defined(__AVX512VNNI__) || (defined(__AVXVNNI__) && !defined(__AVX512BW__))
#define HAS_VNNI
enum { DOT_STEPS = 1 };
#elif defined(__ARM_FEATURE_DOTPROD)
enum { DOT_STEPS = 1 };
#else
enum { DOT_STEPS = 4 };
#endif

#endif
