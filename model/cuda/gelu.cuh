/* GELU and its slope, which share all their expensive parts. */
#ifndef MODEL_CUDA_GELU_CUH
#define MODEL_CUDA_GELU_CUH

#include "model/cuda/ops.cuh"

struct GeluPoint {
    float value, slope;
};

template <Gelu KIND>
__device__ inline GeluPoint gelu_at(float x) {
    if constexpr (KIND == GELU_ERF) {
        /* The normal tail by Abramowitz and Stegun's 26.2.17, good to 7.5e-8: as close as FP32 gets
         * to the distribution function, at a third of erff's cost. */
        float density = fast_exp2(x * x * (-LOG2_E / 2) - 1.32574806f /* log2 sqrt(2 pi) */);
        float t = fast_reciprocal(1 + 0.2316419f * fabsf(x));
        float series =
            0.319381530f +
            t * (-0.356563782f + t * (1.781477937f + t * (-1.821255978f + t * 1.330274429f)));
        float tail = density * t * series;
        float below = x < 0 ? tail : 1 - tail;
        return {x * below, below + x * density};
    } else {
        /* (1 + tanh u) / 2 is the logistic function of 2u. */
        constexpr float LINEAR = 2 * 0.7978845608f, CUBIC = LINEAR * 0.044715f;
        float gate = fast_reciprocal(1 + fast_exp2(-LOG2_E * x * (LINEAR + CUBIC * x * x)));
        return {x * gate, gate + x * gate * (1 - gate) * (LINEAR + 3 * CUBIC * x * x)};
    }
}

/* Calls `use` with `kind` as a compile-time constant. */
template <typename Use>
void with_gelu(Gelu kind, Use use) {
    kind == GELU_ERF ? use(std::integral_constant<Gelu, GELU_ERF>())
                     : use(std::integral_constant<Gelu, GELU_TANH>());
}

inline bool is_fp8(const GeluOp &op) {
    return op.up.fp8[OPERAND_INPUT].scale != nullptr;
}

/* In FP8, GELU is part of the cast that follows the GEMM. */
void fp8_gelu(CudaDevice &device, const GeluOp &op);
void fp8_gelu_backward(CudaDevice &device, const GeluOp &op);

/* On Hopper, most shapes have GELU fused into a GEMM of our own. */
bool hopper_gelu_fits(const CudaDevice &device, const GeluOp &op);
void hopper_gelu(CudaDevice &device, const GeluOp &op);
void hopper_gelu_backward(CudaDevice &device, const GeluOp &op);

#endif
