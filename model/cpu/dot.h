/* Dot products of bytes. Nothing else in the back end has an intrinsic, and <immintrin.h> takes
 * longer to compile than most of our files, so only the file that needs these includes them. */
#ifndef MODEL_CPU_DOT_H
#define MODEL_CPU_DOT_H

#include "model/cpu/simd.h"

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__ARM_FEATURE_DOTPROD)
#include <arm_neon.h>
#endif

#if defined(__AVX512BW__)
#define INTRINSIC(name) _mm512_##name
typedef __m512i Register;
#elif defined(__AVX2__)
#define INTRINSIC(name) _mm256_##name
typedef __m256i Register;
#endif

/* The four bytes at `word`, in every lane. */
static inline Ints broadcast_word(const void *word) {
    int32_t value = 0;
    memcpy(&value, word, sizeof value);
    return value + (Ints){0};
}

/* dot_bytes() adds to each lane of `sums` the products of that lane's bytes in DOT_STEPS pairs of
 * vectors. Those of `left` are in 0 .. 127, and those of `right` signed. Without a dot-product
 * instruction the products are added in 16 bits, which the caller must know to be enough. */
#if defined(HAS_VNNI)
static inline Ints dot_bytes(Ints sums, const Ints *left, const Ints *right) {
    return (Ints)INTRINSIC(dpbusd_epi32)((Register)sums, (Register)*left, (Register)*right);
}
#elif defined(__ARM_FEATURE_DOTPROD)
static inline Ints dot_bytes(Ints sums, const Ints *left, const Ints *right) {
    return (Ints)vdotq_s32((int32x4_t)sums, (int8x16_t)*left, (int8x16_t)*right);
}
#else
typedef int16_t Shorts __attribute__((vector_size(4 * LANES)));

#if defined(__AVX2__)
static inline Shorts multiply_byte_pairs(Ints left, Ints right) {
    return (Shorts)INTRINSIC(maddubs_epi16)((Register)left, (Register)right);
}

static inline Ints add_short_pairs(Shorts pairs) {
    return (Ints)INTRINSIC(madd_epi16)((Register)pairs, INTRINSIC(set1_epi16)(1));
}
#else
static inline Shorts multiply_byte_pairs(Ints left, Ints right) {
    Shorts low = (((Shorts)right & 0xff) ^ 0x80) - 0x80;
    return ((Shorts)left & 0xff) * low + ((Shorts)left >> 8) * ((Shorts)right >> 8);
}

static inline Ints add_short_pairs(Shorts pairs) {
    return ((((Ints)pairs & 0xffff) ^ 0x8000) - 0x8000) + ((Ints)pairs >> 16);
}
#endif

static inline Ints dot_bytes(Ints sums, const Ints *left, const Ints *right) {
    Shorts pairs = {0};
    UNROLLED_FOR (int step = 0; step < DOT_STEPS; step++)
        pairs += multiply_byte_pairs(left[step], right[step]);
    return sums + add_short_pairs(pairs);
}
#endif

#endif
