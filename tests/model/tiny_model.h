/* A small BERT with random weights and dropout on, and a fixed batch of windows to train on. */
#ifndef TESTS_MODEL_TINY_MODEL_H
#define TESTS_MODEL_TINY_MODEL_H

#include "model/model.h"

enum { TINY_WINDOWS = 5, TINY_TOKENS = 107 };

typedef struct {
    const char *name;
    bool pre_norm, embedding_norm;
    bool distilled; /* no token types, and dropout before the head */
    bool narrow_embeddings;
    bool modern;     /* rotary positions, local layers, a gate, a dense head, and no first norm */
    bool classifies; /* with both dropouts, and if `modern` from the mean */
    bool masks;
    unsigned unbiased;
    Gelu gelu;
} Layout;

enum { LAYOUT_COUNT = 14 };
extern const Layout LAYOUTS[LAYOUT_COUNT];

typedef struct {
    Device *device;
    ParameterTable table;
    Model *model;
    BatchBuilder *builder;
    float *weights;   /* flat; every call below starts by sending them */
    float *gradients; /* flat, from the latest tiny_forward_backward() */
} Tiny;

/* Takes over `device`, and sets the limits itself. These fail the running test rather than return
 * an error. */
void tiny_create(Tiny *tiny, Device *device, const Layout *layout, int head_size,
                 ModelSettings settings);
void tiny_free(Tiny *tiny);

/* Takes windows `first` to `end` - 1 of the batch, and returns their share of its loss. */
float tiny_forward_backward(Tiny *tiny, int first, int end, int64_t step);

/* For a MODEL_PREDICTS_FP8, from the first window. */
void tiny_fix_fp8_scales(Tiny *tiny);

/* A masked language model has only a loss for each window, which zeros follow. */
void tiny_read_outputs(const Tiny *tiny, const float *on_device, float logits[2 * TINY_TOKENS]);
void tiny_predict(Tiny *tiny, int64_t step, float logits[2 * TINY_TOKENS]);

#endif
