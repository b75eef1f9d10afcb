/* The one table of a model's parameters. Weights, gradients and moments are flat buffers of
 * `length` values, all cut by it. Matrices are row-major [outputs, inputs], as in PyTorch.
 *
 * The buffer is a run of stages, in the order the forward pass needs them and the reverse of the
 * order their gradients are finished. Stage 0 holds the embeddings, the head and every
 * vector; stage 1 + n holds the matrices of layer n. */
#ifndef MODEL_PARAMETERS_H
#define MODEL_PARAMETERS_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "model/spec.h"

BEGIN_C_LINKAGE

/* Every parameter starts on a multiple of this many values. The gaps hold zeros, and have room
 * for all of model_decoder_width() behind a tied decoder's weight and bias. */
enum { PARAMETER_BLOCK = 1024 };

typedef struct {
    char name[48]; /* "layer.3.qkv.weight"; checkpoints have names of their own */
    ModuleRole role;
    bool bias; /* of the module; else its weight */
    int layer; /* 0 for the roles outside the layers */
    int rows;  /* 1 for a vector */
    int columns;
    bool vector; /* a bias or a LayerNorm weight: one dimension, and no weight decay */
    size_t offset;
} Parameter;

typedef struct {
    ModelConfig config;
    Parameter *parameters; /* [count], by rising offset */
    int count;
    int *index_of;        /* [layers, ROLE_COUNT, weight or bias] into `parameters`, or -1 */
    size_t *stage_starts; /* [stages + 1] offsets */
    int stages;
    size_t length;      /* values in a flat buffer, gaps included */
    size_t value_count; /* the model's true size */
} ParameterTable;

bool parameter_table_create(ParameterTable *table, const ModelConfig *config, Error *error);
void parameter_table_free(ParameterTable *table);

/* A module's weight, and its bias. NULL when the model has no such parameter, as in layer -1. */
const Parameter *parameter_find(const ParameterTable *table, ModuleRole role, int layer);
const Parameter *parameter_find_bias(const ParameterTable *table, ModuleRole role, int layer);

static inline bool parameter_is_head(const Parameter *parameter) {
    return ROLE_TRAITS[parameter->role].scope == SCOPE_HEAD;
}

static inline size_t parameter_size(const Parameter *parameter) {
    return (size_t)parameter->rows * (size_t)parameter->columns;
}

/* Gives one parameter of the flat buffer `weights` the values it has in a new model. */
void parameter_initialize(const ParameterTable *table, const Parameter *parameter, uint64_t seed,
                          float *weights);

END_C_LINKAGE

#endif
