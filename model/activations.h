/* Where a pass keeps its tensors. Unless stated they are [rows, hidden], in the device's precision.
 *
 * The backward pass writes each GEMM's output gradient over an activation that it has just used
 * for the last time. Weight gradients can therefore be computed at any later moment, beside the
 * rest of the pass, without costing memory or waiting for a buffer.
 *
 * With recomputation (also called activation checkpointing), the first layers and the one after
 * them share their tensors, but for FP8's weights and `after_feed_forward`. That is where the next
 * layer starts from, and keeping it also spares the recomputed layer its last GEMM. */
#ifndef MODEL_ACTIVATIONS_H
#define MODEL_ACTIVATIONS_H

#include "model/arena.h"
#include "model/model.h"

typedef struct {
    void *sum; /* first the branch, then the sum, then the branch's gradient */
    void *normed;
    float *statistics;
} AddNormTensors;

typedef struct {
    void *qkv;   /* [rows, ROLE_QKV's outputs] */
    void *d_qkv; /* the next layer's qkv, which is dead by then */
    void *context;
    float *attention_statistics;
    uint32_t *attention_mask;
    AddNormTensors after_attention;
    void *gelu_saved; /* [rows, ROLE_UP's outputs] */
    void *gelu_output;
    AddNormTensors after_feed_forward;
    Fp8Tensor fp8[LINEAR_COUNT][OPERAND_COUNT]; /* without scales: see activations_fp8() */
} LayerActivations;

struct Activations {
    AddNormTensors embedding;
    AddNormTensors entry; /* the embeddings' dropout, and in pre-LN the first layer's LayerNorm */
    /* In a head that pools or is masked, the next five have the pooled rows. */
    void *pooled;
    void *transform_saved; /* for the nonlinearity of the head's transform */
    AddNormTensors transform;
    void *word_logits; /* these two as in MaskedLossOp */
    float *target_losses;
    float *logits; /* the head's outputs, for each row or each window */
    float *d_logits;
    void *d_stream;  /* the residual stream's gradient */
    void *d_normed;  /* in post-LN, where the stream is what was normed, the same as d_stream */
    void *d_scratch; /* [rows, the most inputs of a layer's modules] */
    LayerActivations layers[]; /* sharing all tensors in a model that only predicts */
};

/* A GEMM's operand with its scale. Inputs and gradients have the most rows of any batch. */
Fp8Tensor activations_fp8(const Model *model, int layer, LayerLinear linear, Fp8Operand operand);

/* Cuts the tensors from the arena. `activations` may be NULL, to only measure. */
void activations_lay_out(Activations *activations, Arena *arena, const ModelConfig *config,
                         const Device *device, ModelSettings settings);

#endif
