/* The fused operations that the encoder is written in. Each back end implements all of them.
 *
 * Pointers are to device memory. A `void *` tensor is dense, row-major, aligned to 16 bytes and in
 * the device's precision. `d_x` is the gradient of the loss with respect to `x`. Results overwrite
 * what was there, sums have a fixed order, and work runs on the main stream, unless stated.
 * Any bias or beta may be NULL, and so may its gradient. */
#ifndef MODEL_OPS_H
#define MODEL_OPS_H

#include "base/numbers.h"
#include "model/batch.h"
#include "model/fp8.h"

BEGIN_C_LINKAGE

/* sum = word + position + type embeddings. The backward pass writes whole tables, unused entries
 * as zeros. A table of no entries is NULL, and is left out. */
typedef struct {
    int width;
    int entries[LOOKUP_COUNT];
    const void *tables[LOOKUP_COUNT]; /* [entries, width] */
    void *sum;                        /* [rows, width] */
    /* backward */
    const void *d_sum;
    void *d_tables[LOOKUP_COUNT];
    bool add_to_d_words; /* as a tied decoder has left its gradient there */
} EmbedOp;

/* output = input weight^T + bias */
typedef struct {
    int rows, inputs, outputs;
    const void *input;  /* [rows, inputs] */
    const void *weight; /* [outputs, inputs] */
    Packing packing;    /* if any, `weight` is from `pack`, and there is no backward pass */
    const void *bias;   /* [outputs]; its gradient comes from the operation that follows */
    void *output;       /* [rows, outputs] */
    /* backward */
    const void *d_output;
    void *d_input;
    bool add_to_d_input;
    void *d_weight;
    /* Given scales, all three GEMMs read the FP8 operands in place of the plain ones. */
    Fp8Tensor fp8[OPERAND_COUNT];
} LinearOp;

/* The operand in the device's precision. */
static inline const void *linear_operand(const LinearOp *op, Fp8Operand operand) {
    return operand == OPERAND_INPUT    ? op->input
           : operand == OPERAND_WEIGHT ? op->weight
                                       : op->d_output;
}

/* The two GEMMs around GELU, so that a back end can fuse it into either.
 * Forward:  up.output = gelu(up.input up.weight^T + up.bias).
 * Backward: from down.d_output and down.weight, leaves in `saved` the gradient with respect to
 * GELU's argument and in `d_bias` its column sums. down.d_input is scratch.
 * In FP8 the two results go to down's FP8 input and to up's FP8 d_output instead.
 *
 * With a gate (GeGLU), up.outputs is twice down.inputs. up.output, which is [rows, down.inputs],
 * gets GELU of each row's first half times its second half, and `saved` is never NULL.
 * If down.outputs is 0 there is no second GEMM, and down.d_input comes holding the gradient. */
typedef struct {
    Gelu gelu;
    bool gated;
    LinearOp up, down;
    void *saved; /* [rows, up.outputs], whatever the back end wants; NULL if no backward follows */
    bool saved_is_scratch; /* with a gate, if no backward follows */
    void *d_bias;
} GeluOp;

/* context = dropout(softmax(Q K^T / sqrt(head_size))) V, within each window and head.
 *
 * With rotary positions (Su and others, 2021), Q and K first turn in place. In each head, values c
 * and c + head_size / 2 are a point, which turns by the row's place in its window times frequency
 * c. That angle is rounded to FP32, as in PyTorch. d_qkv is for the values before the turn. */
typedef struct {
    int heads, head_size;
    int reach; /* a query attends to the keys at most this many positions from it; 0 means all */
    bool rotary;
    float frequencies[MOST_ROTARY_HEAD_SIZE / 2];
    Dropout dropout;
    void *qkv;         /* [rows, 3, heads, head_size] */
    void *context;     /* [rows, heads, head_size] */
    float *statistics; /* [2, heads, rows], whatever the back end wants for its backward pass */
    uint32_t *mask;    /* [attention_mask_words(), heads, rows], likewise; or NULL */
    /* backward */
    const void *d_context;
    void *d_qkv;  /* never the same memory as qkv */
    void *d_bias; /* [3, heads, head_size]: the column sums of d_qkv */
    /* Given a scale, each gets the bytes that cast_fp8 would give. d_qkv is then scratch, and so is
     * `context` if no backward pass follows. */
    Fp8Tensor fp8_context, fp8_d_qkv;
} AttentionOp;

/* A device that `saves_masks` gains by room for a bit for each key of a short window. Returns the
 * words for each query, where no window has over `longest` tokens. */
static inline int attention_mask_words(const Device *device, int head_size, int longest) {
    bool gains = device->saves_masks && head_size == 64;
    return gains ? DIVIDE_UP(MIN_OF(longest, BATCH_SHORT_WINDOW), 32) : 0;
}

/* sum = residual + dropout(branch + bias), then normed = LayerNorm(sum) gamma + beta.
 * Tensors are [rows, width] and vectors [width]. `sum` may be the same memory as `branch`, and if
 * no backward pass follows, `normed` may be that too.
 *
 * Backward: d_residual = LayerNorm's gradient from d_normed, plus d_sum; d_branch is d_residual
 * through the dropout. Either result may be the same memory as d_normed, d_sum or sum. */
typedef struct {
    int width;
    float epsilon;
    Dropout dropout;
    const void *branch;
    const void *bias;
    const void *residual; /* or NULL */
    const void *gamma;    /* NULL leaves out LayerNorm and all that belongs to it */
    const void *beta;
    void *sum;
    void *normed;
    float *statistics; /* [rows, 2]: mean, and 1 / deviation */
    /* backward */
    const void *d_normed;
    const void *d_sum; /* or NULL */
    void *d_residual;  /* or NULL */
    void *d_branch;
    void *d_bias;
    void *d_gamma;
    void *d_beta;
    /* Given a scale, each gets the bytes that cast_fp8 would give. d_branch is then scratch. */
    Fp8Tensor fp8_normed, fp8_d_branch;
} AddNormOp;

/* pooled = each window's first row, or the mean of its rows. What follows the batch's own windows
 * there is zero, and so is the filler's gradient. */
typedef struct {
    int width;
    bool mean;
    const void *input; /* [rows, width] */
    void *pooled;      /* [pooled_rows, width] */
    /* backward */
    const void *d_pooled;
    void *d_input;
} PoolOp;

/* output = kind(input), value by value: see model/nonlinear.h. */
typedef struct {
    int rows, width;
    Nonlinearity kind;
    const void *input; /* [rows, width] */
    void *output;
    /* backward */
    const void *d_output;
    void *d_input; /* may be the same memory as `input` */
    void *d_bias;  /* [width]: the column sums of d_input */
} NonlinearOp;

/* logits = input weight^T + bias, in FP32, for outputs too few to be worth a GEMM. */
typedef struct {
    int width, outputs;
    const void *input;  /* [rows, width] */
    const void *weight; /* [outputs, width] */
    const void *bias;   /* [outputs] */
    float *logits;      /* [rows, outputs] */
    /* backward */
    const float *d_logits;
    void *d_input;
    void *d_weight;
    void *d_bias;
} HeadOp;

/* LOSS_SPAN: the mean of the start's and the end's cross-entropy over a window's own tokens.
 * With a teacher, its share of that gives way to temperature^2 KL(teacher || model), where both
 * distributions are the softmax of logits / temperature. A teacher that would answer where the
 * label is "no answer", position 0, has no share: it may never have learnt to abstain.
 *
 * LOSS_CLASS: the cross-entropy over a window's row of logits. It takes no teacher. */
typedef struct {
    int outputs;
    const float *logits; /* [rows, outputs]; with LOSS_CLASS, [pooled_rows, outputs] */
    const float *scale;  /* multiplies d_logits, not the loss */
    float *d_logits;     /* zero in windows without a label */
    float *loss;         /* window_weight times the windows' losses is ADDED to this */
    Distillation teacher;
} LossOp;

/* A masked language model's loss: the mean cross-entropy over a window's targets, or 0. */
typedef struct {
    int words, width; /* of the vocabulary, and of a row: a multiple of 8, whose rest is ignored */
    void *logits;     /* [pooled_rows, width] */
    float *target_losses; /* [pooled_rows], scratch */
    float *window_losses; /* [window_count] */
    /* Given these, as in LossOp, the gradient replaces the logits. What is ignored gets zeros. */
    const float *scale;
    float *loss;
    void *d_bias; /* [width]: that gradient's column sums */
} MaskedLossOp;

struct Ops {
    /* Takes the scratch memory that the operations need for such a model, batches and use, or
     * says why the back end cannot run them. A later call never shrinks what an earlier one took.
     */
    bool (*reserve)(Device *device, const ModelConfig *config, BatchLimits limits, ModelUse use,
                    Error *error);
    size_t (*workspace_bytes)(const Device *device, const ModelConfig *config, BatchLimits limits,
                              ModelUse use);

    /* Rounds FP32 values to the device's precision. */
    void (*narrow)(Device *device, void *target, const float *source, size_t count);

    /* Rewrites an [outputs, inputs] matrix of the host's in the form that this device's GEMMs read
     * fastest. Both are NULL on a device that gains nothing by it. */
    size_t (*packed_bytes)(Packing packing, int outputs, int inputs);
    void (*pack)(Device *device, Packing packing, int outputs, int inputs, const float *weight,
                 void *packed);

    /* Fills `target` from a tensor in the device's precision: see model/fp8.h. */
    void (*cast_fp8)(Device *device, Stream stream, const Fp8Tensor *target, const void *source);
    /* If any `amax` is not finite, writes NaN to `alarm`, one value in the device's precision. */
    void (*update_fp8_scales)(Device *device, Fp8Scale *scales, int count, void *alarm);

    void (*embed)(Device *device, const Batch *batch, const EmbedOp *op);
    void (*embed_backward)(Device *device, const Batch *batch, const EmbedOp *op);

    void (*linear)(Device *device, const LinearOp *op);
    /* Gives d_input. */
    void (*linear_dgrad)(Device *device, const LinearOp *op);
    /* Gives d_weight, on STREAM_GRADIENTS. */
    void (*linear_wgrad)(Device *device, const LinearOp *op);

    void (*gelu)(Device *device, const GeluOp *op);
    void (*gelu_backward)(Device *device, const GeluOp *op);

    void (*attention)(Device *device, const Batch *batch, const AttentionOp *op);
    void (*attention_backward)(Device *device, const Batch *batch, const AttentionOp *op);

    void (*add_norm)(Device *device, const Batch *batch, const AddNormOp *op);
    void (*add_norm_backward)(Device *device, const Batch *batch, const AddNormOp *op);

    void (*pool)(Device *device, const Batch *batch, const PoolOp *op);
    void (*pool_backward)(Device *device, const Batch *batch, const PoolOp *op);

    void (*nonlinear)(Device *device, const NonlinearOp *op);
    void (*nonlinear_backward)(Device *device, const NonlinearOp *op);

    void (*head)(Device *device, const Batch *batch, const HeadOp *op);
    void (*head_backward)(Device *device, const Batch *batch, const HeadOp *op);

    /* The gradients that are sums over rows, those of all vectors and of the head, are complete
     * only after this. */
    void (*finish_sums)(Device *device);

    void (*loss[LOSS_KINDS])(Device *device, const Batch *batch, const LossOp *op);
    void (*masked_loss)(Device *device, const Batch *batch, const MaskedLossOp *op);
};

END_C_LINKAGE

#endif
