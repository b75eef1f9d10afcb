/* The update of one weight by Adam and LAMB, with DeepSpeed's formulas, for both back ends. */
#ifndef OPTIM_RULES_FORMULAS_H
#define OPTIM_RULES_FORMULAS_H

#include <string.h>

#include "optim/decision.h"

/* A recipe, reduced to numbers that let every variant run the same branch-free arithmetic. */
typedef struct {
    float beta1, beta2;
    float rest1, rest2;           /* 1 - beta, rounded after the subtraction */
    float coupled_decay;          /* added to the gradient */
    float decoupled_decay;        /* added to the update */
    float inner_epsilon, epsilon; /* inside and outside the root */
    float min_trust, max_trust;
} UpdateConstants;

typedef struct {
    float weight, first, second;
} WeightState;

/* `decays` is 1, or 0 for a weight that is spared weight decay. */
SHARED_INLINE void advance_moments(WeightState *state, float scaled_gradient, float decays,
                                   const UpdateConstants *constants, const StepFactors *factors) {
    float gradient = scaled_gradient * factors->gradient_factor +
                     decays * constants->coupled_decay * state->weight;
    state->first = constants->beta1 * state->first + constants->rest1 * gradient;
    state->second = constants->beta2 * state->second + constants->rest2 * gradient * gradient;
}

SHARED_INLINE float direction(WeightState state, float decays, const UpdateConstants *constants) {
    float second = state.second + constants->inner_epsilon;
#ifdef __CUDA_ARCH__ /* Good to a few last places, in a sixth of the instructions. */
    float ratio;
    asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(second));
    asm("div.approx.ftz.f32 %0, %1, %2;"
        : "=f"(ratio)
        : "f"(state.first), "f"(second + constants->epsilon));
#else
    float ratio = state.first / (sqrtf(second) + constants->epsilon);
#endif
    return ratio + decays * constants->decoupled_decay * state.weight;
}

SHARED_INLINE void adam_update(WeightState *state, float scaled_gradient, float decays,
                               const UpdateConstants *constants, const StepFactors *factors) {
    advance_moments(state, scaled_gradient, decays, constants, factors);
    WeightState corrected = {state->weight, state->first * factors->first_correction,
                             state->second * factors->second_correction};
    state->weight -= factors->rate * direction(corrected, decays, constants);
}

SHARED_INLINE float cut_to_bf16(float value, uint32_t noise) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = (bits + (noise & 0xFFFF)) & 0xFFFF0000;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

/* Stochastic rounding to BF16. The second moment decays by less than half a last place in a step,
 * so rounded to the nearest it would never fall. The noise depends only on the step and on the
 * weight's `index` in the flat buffer. */
SHARED_INLINE void round_moments(WeightState *state, uint32_t index, const StepFactors *factors) {
    uint32_t noise = index * 0x9E3779B9U + factors->rounding_key;
    noise = (noise ^ noise >> 16) * 0x7FEB352DU;
    noise = (noise ^ noise >> 15) * 0x846CA68BU;
    noise ^= noise >> 16;
    state->first = cut_to_bf16(state->first, noise);
    state->second = cut_to_bf16(state->second, noise >> 16);
}

/* Sums of squares over a block or a whole parameter. */
typedef struct {
    float weight, direction;
} LambNorms;

/* What LAMB multiplies a parameter's direction by. */
SHARED_INLINE float lamb_step_size(LambNorms norms, const UpdateConstants *constants,
                                   const StepFactors *factors) {
    float trust = 1;
    if (norms.weight > 0 && norms.direction > 0)
        trust = fminf(fmaxf(sqrtf(norms.weight) / sqrtf(norms.direction), constants->min_trust),
                      constants->max_trust);
    return trust * factors->rate * factors->first_correction / sqrtf(factors->second_correction);
}

#endif
