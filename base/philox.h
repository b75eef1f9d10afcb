/* Philox4x32 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"): 128 random bits as a
 * pure function of a key and a counter, so any thread on any device can compute any draw. */
#ifndef BASE_PHILOX_H
#define BASE_PHILOX_H

#include <stdint.h>

#include "base/linkage.h"

typedef struct {
    uint32_t words[4];
} PhiloxBlock;

/* The fewest rounds that the paper found to pass BigCrush. */
enum { PHILOX_ROUNDS = 7 };

SHARED_INLINE uint64_t philox_product(uint32_t multiplier, uint32_t word) {
#ifdef __CUDA_ARCH__ /* Left to itself, nvcc multiplies in 64 bits, at twice the instructions. */
    uint64_t product;
    asm("mul.wide.u32 %0, %1, %2;" : "=l"(product) : "r"(word), "r"(multiplier));
    return product;
#else
    return (uint64_t)multiplier * word;
#endif
}

SHARED_INLINE PhiloxBlock philox(uint64_t key, PhiloxBlock counter) {
    uint32_t key_low = (uint32_t)key;
    uint32_t key_high = (uint32_t)(key >> 32);
    for (int round = 0; round < PHILOX_ROUNDS; round++) {
        uint64_t first = philox_product(0xD2511F53U, counter.words[0]);
        uint64_t second = philox_product(0xCD9E8D57U, counter.words[2]);
        counter.words[0] = (uint32_t)(second >> 32) ^ counter.words[1] ^ key_low;
        counter.words[1] = (uint32_t)second;
        counter.words[2] = (uint32_t)(first >> 32) ^ counter.words[3] ^ key_high;
        counter.words[3] = (uint32_t)first;
        key_low += 0x9E3779B9U;
        key_high += 0xBB67AE85U;
    }
    return counter;
}

#endif
