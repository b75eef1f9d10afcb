/* Every operation of model/ops.h with its table of cases, and the batches that the tables share. */
#ifndef TESTS_MODEL_OPS_OPERATIONS_H
#define TESTS_MODEL_OPS_OPERATIONS_H

#include "tests/model/ops/harness.h"

extern const Operation NARROW, EMBED, LINEAR, GELU, ATTENTION, ADD_NORM, HEAD, LOSS, POOL,
    NONLINEAR, CLASS_LOSS, MASKED_LOSS, GATHER;
extern const Operation *const OPERATIONS[]; /* ends with NULL */

extern const int EDGES[];     /* on and around every tile's edge, up to 512 */
extern const int RAGGED[];    /* the same up to 129 */
extern const int BETWEEN[];   /* the lengths that EDGES steps over */
extern const int FEW[];       /* a handful of tokens, for wide cases */
extern const int WHOLE[];     /* leaves the filler window empty */
extern const int CROWD[];     /* many windows of very few tokens */
extern const int NO_WINDOW[]; /* what a rank may get of a short last batch */
extern const int TYPICAL[];   /* 24 windows like SQuAD's, of 172 tokens on average */

/* The reference for every GEMM: output += input weight^T + bias, which may be NULL. */
void reference_linear(size_t rows, size_t inputs, size_t outputs, const double *input,
                      const double *weight, const double *bias, double *output);

#endif
