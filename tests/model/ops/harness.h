/* One case of one operation, set up on one device.
 *
 * An operation declares its tensors by name, and the harness lays them out in one block of memory
 * with guard zones between them. Guards and results start as NaN, so a value read from outside a
 * tensor, or never written, shows in the results. "d_x" is always the gradient of "x". */
#ifndef TESTS_MODEL_OPS_HARNESS_H
#define TESTS_MODEL_OPS_HARNESS_H

#include "model/ops.h"

typedef struct {
    const char *name;   /* NULL ends a table */
    const int *lengths; /* of the windows; 0 ends the list */
    int hidden, heads, intermediate;
    unsigned options; /* each operation has its own */
} Case;

typedef enum {
    ARGUMENT, /* random, and read by either pass */
    RESULT,   /* of the forward pass */
    SEED,     /* a result's gradient: random, and read by the backward pass */
    GRADIENT, /* an argument's, from the backward pass */
    PRIVATE,  /* a back end's own */
} Role;

typedef struct {
    const char *name;
    Role role;
    size_t count;
    int roundings;         /* to 16 bits, that lie between the arguments and this tensor */
    float mean, deviation; /* of the starting values; a result that is added to has some too */
    bool fp32;             /* whatever the device's precision */
    bool imagined;         /* exists only in the reference; an imagined argument is zero */
    const char *shares;    /* the earlier tensor whose memory this one overwrites, or NULL */

    /* Filled in by the harness. */
    size_t offset;
    double *exact; /* [count], while the reference runs */
} Tensor;

typedef struct Harness Harness;

typedef struct {
    const char *name;
    void (*queue)(const Harness *harness);
} Pass;

enum { MAX_PASSES = 3, MAX_TENSORS = 16 };

typedef struct {
    const char *name;
    const Case *cases;
    const Case *large; /* or NULL. Too slow for the reference, so the GPU only meets the CPU */
    const Case *timed; /* names and options only: the shapes are a real model's */
    HeadKind head;     /* that the batch is for */
    void (*declare)(Harness *harness);
    /* The forward pass as plain loops over `exact` values, which it adds to zeroed results. */
    void (*reference)(const Harness *harness);
    Pass passes[MAX_PASSES]; /* the forward pass, then any backward ones */
} Operation;

struct Harness {
    const Operation *operation;
    Case shape;
    Device *device;
    ModelConfig config;
    BatchBuilder *builder;
    const Batch *batch;
    size_t rows;
    Tensor tensors[MAX_TENSORS];
    int tensor_count;
    size_t bytes;
    char *memory; /* the block, on the device */
    /* Host copies of the block. */
    char *before, *after_forward, *after_backward;
};

/* Starting values are rounded to `rounding`, so that an FP32 device can be given the very values
 * that a 16-bit one gets. Free the harness even if this fails. */
bool harness_create(Harness *harness, const Operation *operation, const Case *shape, Device *device,
                    Precision rounding, Error *error);
void harness_free(Harness *harness);

/* Runs all passes from the starting values. */
bool harness_run(Harness *harness, Error *error);

/* Returns the tensor's values as the run left them, or as it found them. Free the result. */
float *harness_outcome(const Harness *harness, const Tensor *tensor);
float *harness_start(const Harness *harness, const Tensor *tensor);

static inline bool tensor_is_outcome(const Tensor *tensor) {
    return (tensor->role == RESULT || tensor->role == GRADIENT) && !tensor->imagined;
}

/* Whether the run changed a guard zone next to the tensor, or a tensor that it may only read. */
bool harness_damaged(const Harness *harness, const Tensor *tensor);

/* For operations. The lookups give NULL for a name that the case has not declared. */

void declare(Harness *harness, Tensor tensor);
const Tensor *harness_find(const Harness *harness, const char *name);
void *on_device(const Harness *harness, const char *name);
double *exact(const Harness *harness, const char *name);

static inline bool has_option(const Harness *harness, unsigned option) {
    return (harness->shape.options & option) != 0;
}

/* What dropout multiplies one value by. The harness must be on the CPU. */
double dropout_factor(const Harness *harness, Dropout dropout, const BatchWindow *window, int head,
                      int position, int column);

#endif
