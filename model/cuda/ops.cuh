/* The CUDA side of model/ops.h, one file per operation. */
#ifndef MODEL_CUDA_OPS_CUH
#define MODEL_CUDA_OPS_CUH

#include "model/cuda/column_sums.cuh"

/* LayerNorm keeps a row in one block's registers. */
constexpr int MAX_HIDDEN = MAX_SUMMING_THREADS * PACK;

void cuda_cast_fp8(Device *base, Stream stream, const Fp8Tensor *target, const void *source);
void cuda_update_fp8_scales(Device *base, Fp8Scale *scales, int count, void *alarm);
void cuda_embed(Device *base, const Batch *batch, const EmbedOp *op);
void cuda_embed_backward(Device *base, const Batch *batch, const EmbedOp *op);
void cuda_linear(Device *base, const LinearOp *op);
void cuda_linear_dgrad(Device *base, const LinearOp *op);
void cuda_linear_wgrad(Device *base, const LinearOp *op);
void cuda_gelu(Device *base, const GeluOp *op);
void cuda_gelu_backward(Device *base, const GeluOp *op);
void cuda_attention(Device *base, const Batch *batch, const AttentionOp *op);
void cuda_attention_backward(Device *base, const Batch *batch, const AttentionOp *op);
void cuda_add_norm(Device *base, const Batch *batch, const AddNormOp *op);
void cuda_add_norm_backward(Device *base, const Batch *batch, const AddNormOp *op);
void cuda_pool(Device *base, const Batch *batch, const PoolOp *op);
void cuda_pool_backward(Device *base, const Batch *batch, const PoolOp *op);
void cuda_nonlinear(Device *base, const NonlinearOp *op);
void cuda_nonlinear_backward(Device *base, const NonlinearOp *op);
void cuda_head(Device *base, const Batch *batch, const HeadOp *op);
void cuda_head_backward(Device *base, const Batch *batch, const HeadOp *op);
void cuda_finish_sums(Device *base);
void cuda_class_loss(Device *base, const Batch *batch, const LossOp *op);
void cuda_masked_loss(Device *base, const Batch *batch, const MaskedLossOp *op);
void cuda_span_loss(Device *base, const Batch *batch, const LossOp *op);

#endif
