/* Rotary positions. Sines are computed where they are used: a table of them would be more to read
 * than the values that they turn. */
#ifndef MODEL_CUDA_ROTARY_CUH
#define MODEL_CUDA_ROTARY_CUH

#include "model/cuda/ops.cuh"

struct Turn {
    float sine, cosine;

    /* A negative `place` turns back. The hardware's sine is good to 4e-7 between -pi and pi. */
    __device__ Turn(float frequency, int place) {
        constexpr float CIRCLE = 6.28318548f, CIRCLE_ERROR = 1.74845553e-7f;
        float angle = __fmul_rn(float(place), frequency);
        float circles = rintf(angle * (1 / CIRCLE));
        float rest = fmaf(circles, CIRCLE_ERROR, fmaf(circles, -CIRCLE, angle));
        sine = __sinf(rest);
        cosine = __cosf(rest);
    }

    __device__ float2 operator()(float x, float y) const {
        return {fmaf(x, cosine, -y * sine), fmaf(y, cosine, x * sine)};
    }
};

/* If the operation has rotary positions, turns Q and K in its qkv (`direction` 1), or turns them
 * back in its d_qkv (-1). */
void rotate(CudaDevice &device, const Batch &batch, const AttentionOp &op, void *values,
            int direction);

#endif
