/* The encoder and its head. encoder.c is straight lists of calls to the device's operations.
 * wiring.c says which tensors and parameters each works on, once for its forward and its backward
 * call, and is the only place where pre-LN and post-LN differ.
 *
 * Both kinds run  sublayer, add_norm, sublayer, add_norm, ...  In post-LN an add_norm applies its
 * own sublayer's LayerNorm, and the normed value is the residual stream. In pre-LN it applies the
 * next sublayer's, and the sum is the stream. */
#ifndef MODEL_ENCODER_H
#define MODEL_ENCODER_H

#include "model/model.h"
#include "model/ops.h"

typedef struct {
    const Model *model;
    const Batch *batch;
    bool trains; /* dropout is on, and what the backward pass needs is kept */
} Pass;

void encoder_forward(const Pass *pass);

/* From the loss back to the embeddings, after a forward pass that trains. */
void encoder_backward(const Pass *pass);

typedef struct {
    EmbedOp embed;
    AddNormOp norm;    /* left out unless it has a gamma */
    AddNormOp dropout; /* left out, with the widening, unless that has a weight */
    LinearOp widening;
    AddNormOp entry;
} EmbeddingOps;

typedef struct {
    LinearOp qkv;
    AttentionOp attention;
    LinearOp attention_out;
    AddNormOp after_attention;
    GeluOp feed_forward;
    AddNormOp after_feed_forward;
} LayerOps;

typedef struct {
    GeluOp dense;
    AddNormOp norm;
} DenseTransformOps;

/* All but `pool` work on the batch's pooled rows. */
typedef struct {
    PoolOp pool;
    AddNormOp first_dropout; /* each is left out unless it has a threshold */
    LinearOp dense;
    NonlinearOp nonlinear;
    AddNormOp norm; /* left out unless it has a gamma */
    AddNormOp last_dropout;
    HeadOp head;
} ClassifierOps;

/* All work on the batch's pooled rows. */
typedef struct {
    EmbedOp gather;
    DenseTransformOps transform;
    LinearOp decoder;
    MaskedLossOp loss;
} MaskedHeadOps;

EmbeddingOps wire_embeddings(const Pass *pass);
LayerOps wire_layer(const Pass *pass, int layer);
AddNormOp wire_head_dropout(const Pass *pass);            /* only with TRANSFORM_DROPOUT */
DenseTransformOps wire_dense_transform(const Pass *pass); /* only with TRANSFORM_DENSE */
ClassifierOps wire_classifier(const Pass *pass);          /* only with TRANSFORM_POOLED */
MaskedHeadOps wire_masked_head(const Pass *pass);         /* only with TRANSFORM_MASKED */
HeadOp wire_head(const Pass *pass);
LossOp wire_loss(const Pass *pass);

#endif
