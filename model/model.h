/* An encoder with its head on one device: weights, gradients, activations, and the forward and
 * backward passes. All memory is taken at creation. A pass only queues work, and never waits. */
#ifndef MODEL_MODEL_H
#define MODEL_MODEL_H

#include "model/arena.h"
#include "model/batch.h"
#include "model/fp8.h"
#include "model/parameters.h"

/* Zeros after the last parameter, so that up to this many ranks can cut the flat buffers into equal
 * runs of whole blocks. */
enum { MODEL_SPARE_BLOCKS = 1024 };

/* The scalars that the backward pass shares with an optimizer, in device memory. */
typedef struct {
    float scale; /* gradients come out multiplied by this; starts as 1 */
    float loss;  /* every backward pass adds its share of the batch's mean loss */
    /* The gradients' squared norm, for an optimizer that sums it over ranks along with `loss`. */
    float sum_of_squares;
} LossState;

typedef struct {
    BatchLimits limits;
    ModelUse use;
    /* The backward pass computes most activations of this many layers again, from the first, and so
     * they need no memory of their own. No bit changes. Less than the number of layers. */
    int recomputed_layers;
    bool fp8; /* for the layers' GEMMs in training; fp8_check() must allow it */
} ModelSettings;

static inline bool uses_fp8(ModelSettings settings, bool trains) {
    return trains ? settings.fp8 : settings.use == MODEL_PREDICTS_FP8;
}

typedef enum { PASS_FORWARD = 1, PASS_BACKWARD = 2, PASSES_BOTH = 3 } Passes;

typedef struct Activations Activations;

typedef struct {
    Device *device;              /* borrowed */
    const ParameterTable *table; /* borrowed */
    ModelSettings settings;
    void *weights;   /* flat, in the device's precision; only stage 0 if there is `packing` */
    Packing packing; /* of the layers' matrices, in a model that only predicts */
    void *gradients; /* flat too; NULL in a model that only predicts */
    LossState *loss;
    Distillation teacher; /* for the caller to set, before the first backward pass */
    Fp8Scale *fp8_scales; /* all the state that FP8 adds to a run */
    int fp8_scale_count;
    bool weights_are_cast; /* with today's scales; if not, the next forward pass sees to it */
    bool has_only_casts;   /* The optimizer has left the layers' matrices in `weights` behind. */
    /* [stages] each. A pass waits for `stage_ready` before it touches a stage's weights or
     * gradients, and records `stage_done` when the stage's gradients are complete. */
    Event **stage_ready;
    Event **stage_done;

    /* Private to model/. */
    Activations *activations;
    Batch batch; /* the latest one that went into a graph */
    Passes passes;
    char *packed;         /* the layers' matrices */
    float *upload_buffer; /* FP32 weights on their way to being rounded */
    void *memory;
} Model;

/* Adds to an arena without a base all the device memory that model_create() would take. */
void model_measure(Arena *arena, const Device *device, const ParameterTable *table,
                   ModelSettings settings);

Model *model_create(Device *device, const ParameterTable *table, ModelSettings settings,
                    Error *error);
void model_free(Model *model);

/* Rounds the host's flat buffer `weights` to the device's precision. */
bool model_set_weights(Model *model, const float *weights, Error *error);
/* Also clears `weights` as it goes, so that the host never holds the model twice. */
bool model_move_weights(Model *model, float *weights, Error *error);

/* With FP8, an optimizer may cast each layer's new weights before its `stage_ready`. Having
 * done so for all, it sets `weights_are_cast`. */
Fp8Weights model_fp8_weights(const Model *model, int layer);
void model_cast_weights(const Model *model, int layer, Stream stream);

/* Gives a MODEL_PREDICTS_FP8 the scales that it keeps, from its weights and a batch of any text. */
void model_fix_fp8_scales(Model *model, const Batch *batch);

/* The forward pass without dropout. Returns the logits, [rows, HeadSpec.outputs] in device memory,
 * or a row for each window if HeadSpec says so. They are valid on the main stream until the next
 * pass. */
const float *model_predict(Model *model, const Batch *batch);

/* The forward pass with dropout; then the loss and the backward pass, which overwrites `gradients`.
 * They are fastest together, but may be queued one after the other. */
void model_train(Model *model, const Batch *batch, Passes passes);

static inline void model_forward_backward(Model *model, const Batch *batch) {
    model_train(model, batch, PASSES_BOTH);
}

/* Private to model/, in weights.c. `length` is that of a flat buffer. */
void weights_lay_out(Model *model, Arena *arena, const Device *device, size_t length);
/* NULL unless the model holds this parameter packed. */
void *weights_packed(const Model *model, const Parameter *parameter);

#endif
