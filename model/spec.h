/* What a model is, as data. A family and a config file give a ModelConfig, and spec.c spells that
 * out for each layer and for the head. Parameters, activations, the wiring and FP8's shapes all
 * follow from those specs. */
#ifndef MODEL_SPEC_H
#define MODEL_SPEC_H

#include <stdbool.h>

#include "base/numbers.h"
#include "model/dropout.h"

BEGIN_C_LINKAGE

/* What a module is for. As in PyTorch, a module is a weight with or without a bias. */
typedef enum {
    ROLE_WORD_EMBEDDINGS,
    ROLE_POSITION_EMBEDDINGS,
    ROLE_TYPE_EMBEDDINGS,
    ROLE_EMBEDDING_NORM,
    ROLE_FINAL_NORM, /* pre-LN only */
    ROLE_HEAD,       /* gives the logits */
    ROLE_HEAD_DENSE, /* with `dense_head`, and in every head but HEAD_SPAN */
    ROLE_HEAD_NORM,  /* after GELU, with `dense_head` and in HEAD_MLM */
    ROLE_WIDENING,   /* only with narrow embeddings */
    ROLE_QKV,        /* the rows of its weight are all of Q, then K, then V */
    ROLE_ATTENTION_OUT,
    ROLE_ATTENTION_NORM, /* after the attention sublayer; before it in pre-LN */
    ROLE_UP,             /* with a gate, the second half of its rows gives that */
    ROLE_DOWN,
    ROLE_FEED_FORWARD_NORM, /* after the feed-forward sublayer; before it in pre-LN */
    ROLE_COUNT
} ModuleRole;

enum { EVERY_ROLE = (1 << ROLE_COUNT) - 1 }; /* as a set, with bit 1 << role for each */

typedef enum { SCOPE_EMBEDDINGS, SCOPE_LAYER, SCOPE_AFTER_LAYERS, SCOPE_HEAD } ModuleScope;
typedef enum { MODULE_TABLE, MODULE_LINEAR, MODULE_NORM } ModuleKind;

typedef struct {
    const char *name; /* in saved states */
    ModuleScope scope;
    ModuleKind kind;
    uint32_t stream; /* seeds a new matrix; unique among matrices, and below STREAMS_PER_LAYER */
} RoleTraits;

enum { STREAMS_PER_LAYER = 23 };
extern const RoleTraits ROLE_TRAITS[ROLE_COUNT]; /* NOLINT(bugprone-dynamic-static-initializers) */

enum { MOST_ROTARY_HEAD_SIZE = 256 };

typedef enum { GELU_ERF, GELU_TANH } Gelu;
typedef enum { HEAD_SPAN, HEAD_CLASS, HEAD_MLM, HEAD_KINDS } HeadKind;
typedef enum { NONLINEAR_TANH, NONLINEAR_RELU, NONLINEAR_GELU, NONLINEAR_GELU_TANH } Nonlinearity;

/* A head that gives one label to a whole window. */
typedef struct {
    int labels;
    bool pools_mean;           /* of the window's tokens; else it takes the first */
    bool drops_pooled;         /* dropout comes before its GEMM too */
    Nonlinearity nonlinearity; /* after that GEMM; `dense_head` has its own */
} ClassifierConfig;

typedef struct {
    int vocab_size;
    int max_positions;  /* rows of the position table, if there is one */
    int first_position; /* the row of a window's first token: 2 in RoBERTa, 0 in BERT */
    int token_types;    /* may be 0 */
    int layers;
    int hidden;
    int heads; /* divides hidden */
    int intermediate;
    int narrow_embeddings; /* the embeddings' width, below hidden, until a GEMM widens them; or 0 */

    /* With a base there is no position table: Q and K turn instead (AttentionOp). */
    float rotary_base;
    float local_rotary_base; /* of the local layers */
    int global_every;        /* the first of every so many layers is global; 0 for all */
    int local_window;        /* a local layer reaches half of this to either side */

    bool pre_norm;       /* LayerNorm comes before each sublayer, and once more at the end */
    bool embedding_norm; /* LayerNorm follows the embeddings */
    bool no_first_norm;  /* in pre-LN, that one also serves the first layer's attention */
    bool gated;          /* GeGLU */
    unsigned unbiased;   /* the set of roles that have no bias; LayerNorm's beta counts as one */
    Gelu gelu;
    float norm_epsilon;
    bool outgrows_fp16; /* its activations come close to the largest value of FP16 */
    HeadKind head;
    bool dense_head; /* the head opens with a GEMM, GELU and LayerNorm, which pre-training leaves */
    Gelu head_gelu;
    bool one_gelu;               /* HEAD_MLM has the layers' GELU, and not `head_gelu` */
    ClassifierConfig classifier; /* counts only with HEAD_CLASS */
    int after_padding_id;        /* the padding token's id plus 1, only to be saved again; or 0 */

    float hidden_dropout;    /* probabilities, in [0, 1) */
    float attention_dropout; /* on the attention weights */
    bool head_dropout;       /* hidden dropout comes before the head, and not after attention */
    float initializer_range; /* deviation of new weights */
} ModelConfig;

typedef struct {
    int rows, columns; /* of the weight. A LayerNorm has one row, and an absent module none */
    bool bias;
    bool tied; /* its weight is the word embeddings */
} ModuleSpec;

/* Layers share tensors, so their widths must be the same. A pre-LN model's first layer may do
 * without its attention norm. */
typedef struct {
    ModuleSpec modules[ROLE_COUNT]; /* in SCOPE_LAYER */
    int heads, head_size;
    int reach;         /* as in AttentionOp */
    float rotary_base; /* 0 if nothing turns */
    Gelu gelu;
    bool gated;
    Dropout on_attention_weights, after_attention, after_feed_forward; /* in training */
} LayerSpec;

typedef enum {
    TRANSFORM_NONE,
    TRANSFORM_DROPOUT,
    TRANSFORM_DENSE,
    TRANSFORM_POOLED,
    TRANSFORM_MASKED
} HeadTransform;
typedef enum { LOSS_SPAN, LOSS_CLASS, LOSS_KINDS } LossKind;

enum { SPAN_OUTPUTS = 2 }; /* a token's score as an answer's start, and as its end */

typedef struct {
    HeadTransform transform; /* between the encoder and ROLE_HEAD */
    Gelu gelu;               /* of TRANSFORM_DENSE and TRANSFORM_MASKED, which have no dropout */
    Dropout dropout;         /* just before ROLE_HEAD, in training */
    Dropout pooled_dropout;  /* these two are of TRANSFORM_POOLED */
    Nonlinearity nonlinearity;
    int outputs;     /* values that a prediction gives for each token, */
    bool per_window; /* or for each window */
    LossKind loss;   /* TRANSFORM_MASKED has its own */
} HeadSpec;

Dropout spec_embedding_dropout(const ModelConfig *config);
LayerSpec spec_layer(const ModelConfig *config, int layer);
HeadSpec spec_head(const ModelConfig *config);

/* `layer` is 0 for a role outside the layers. */
ModuleSpec spec_module(const ModelConfig *config, ModuleRole role, int layer);

/* The most inputs, as `columns`, and the most outputs, as `rows`, of a layer's modules. */
ModuleSpec spec_widest(const ModelConfig *config);

static inline int model_longest_window(const ModelConfig *config) {
    return config->max_positions - config->first_position;
}

static inline int model_embedding_width(const ModelConfig *config) {
    return config->narrow_embeddings ? config->narrow_embeddings : config->hidden;
}

/* The outputs of a tied decoder's GEMMs. A vocabulary is filled up for them, since a GPU is several
 * times as slow on rows that are not aligned. */
static inline int model_decoder_width(const ModelConfig *config) {
    return ROUND_UP(config->vocab_size, 64);
}

END_C_LINKAGE

#endif
