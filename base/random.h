/* Reproducible random numbers on the host. */
#ifndef BASE_RANDOM_H
#define BASE_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

/* Each use of a seed has its own streams, so that no use disturbs another. */
typedef enum {
    RANDOM_WEIGHTS,
    RANDOM_ORDER,
    RANDOM_DROPOUT,
    RANDOM_SAMPLING,
    RANDOM_HOLD_OUT,
    RANDOM_WRONG_PASSAGES,
    RANDOM_CROPPING,
    RANDOM_MASKING,
} RandomPurpose;

typedef struct {
    uint64_t seed;
    uint32_t purpose;
    uint32_t index;
    uint64_t draws;
} Random;

/* Returns stream number `index` (an epoch, a tensor, a step) of that seed and purpose. */
Random random_stream(uint64_t seed, RandomPurpose purpose, uint32_t index);

uint64_t random_bits(Random *random);
uint64_t random_below(Random *random, uint64_t limit); /* uniform in [0, limit) */
float random_normal(Random *random);                   /* mean 0, deviation 1 */

/* A uniform choice of `wanted` items, or of all if there are fewer, from `left` that go by. */
typedef struct {
    Random random;
    uint64_t wanted;
    uint64_t left;
} RandomSubset;

bool random_subset_takes_next(RandomSubset *subset);

#endif
