/* A place to compute: the CPU or one GPU, with its memory and its streams.
 *
 * Streams and events are CUDA's. A stream runs its work in order, and streams run side by side
 * unless one waits for another or for an event. The CPU does everything at once, on the call, which
 * satisfies every wait. Queueing returns nothing: the first failure is kept, and the calls that
 * block the host report it. */
#ifndef MODEL_DEVICE_H
#define MODEL_DEVICE_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/precision.h"

BEGIN_C_LINKAGE

typedef enum { DEVICE_CPU, DEVICE_CUDA } DeviceKind;

typedef enum {
    STREAM_MAIN,      /* the forward pass, and the backward pass's chain of dgrads */
    STREAM_GRADIENTS, /* wgrads, which nothing in the backward pass waits for */
    STREAM_UPDATE,    /* the optimizer, and traffic between ranks */
    STREAM_COUNT
} Stream;

typedef enum {
    MEMORY_DEVICE,
    MEMORY_PINNED, /* host memory that can also stand for device memory, at the link's speed */
} MemoryKind;

typedef enum {
    MODEL_PREDICTS,
    MODEL_TRAINS,        /* and can also predict */
    MODEL_PREDICTS_INT8, /* with the layers' GEMMs in int8; only on a device that packs weights */
    MODEL_PREDICTS_FP8,  /* with them in FP8, if fp8_check() allows it */
} ModelUse;

/* A packed weight matrix is in the back end's own form, and serves only forward GEMMs. */
typedef enum { PACKING_NONE, PACKING_FP32, PACKING_BF16, PACKING_INT8 } Packing;

typedef struct Device Device;
typedef struct Event Event; /* a point in a stream's work; one never recorded counts as reached */
typedef struct Ops Ops;     /* model/ops.h */

typedef struct {
    void (*close)(Device *device);

    /* Memory comes zeroed and aligned to 256 bytes. Releasing NULL does nothing. */
    void *(*allocate)(Device *device, MemoryKind kind, size_t bytes, Error *error);
    void (*release)(Device *device, MemoryKind kind, void *memory);
    /* What will be free once the host has cleared `host_bytes` of what it holds. */
    size_t (*free_bytes)(Device *device, size_t host_bytes);

    /* Copies on the main stream. `source` may be reused as soon as the call returns. */
    void (*upload)(Device *device, void *target, const void *source, size_t bytes);
    /* Waits for every stream, then copies. */
    bool (*download)(Device *device, void *target, const void *source, size_t bytes, Error *error);
    /* Queues a copy into pinned memory; record an event behind it and wait for that. */
    void (*download_async)(Device *device, Stream stream, void *target, const void *source,
                           size_t bytes);

    /* Makes `stream` wait for all that is queued on `leader` now. */
    void (*wait_stream)(Device *device, Stream stream, Stream leader);
    /* The device owns its events, and frees them when it closes. */
    Event *(*create_event)(Device *device, Error *error);
    void (*record_event)(Device *device, Stream stream, Event *event);
    void (*wait_event)(Device *device, Stream stream, Event *event);

    /* The host waits in the next two calls. */
    bool (*synchronize_event)(Device *device, Event *event, Error *error);
    bool (*synchronize)(Device *device, Error *error);

    /* Queues what `work` queues. A device may capture that as a graph and, given the same `context`
     * and `key` again, launch the graph without calling `work`: the two must fix every argument of
     * every call. `work` may use operations, `wait_stream`, `record_event` and `wait_event`, and
     * must end with the main stream waiting for any other that it used. `drop_graphs` forgets the
     * graphs of a context. */
    void (*launch_graph)(Device *device, void *context, uint64_t key, void (*work)(void *context));
    void (*drop_graphs)(Device *device, void *context);
} Runtime;

/* The first member of each back end's own struct. */
struct Device {
    DeviceKind kind;
    Precision precision; /* of activations, working weights and gradients */
    /* What GEMMs round their operands to: `precision`, or on the CPU also BF16. Their sums are
     * FP32. It may be changed until a model is measured or made. */
    Precision gemm_precision;
    int row_multiple;        /* batches are filled up to a multiple of this many tokens */
    bool saves_masks;        /* attention's, in short batches: see AttentionOp */
    bool uses_host_memory;   /* both kinds of memory come from one pool */
    bool has_fp8;            /* arithmetic; the CPU only imitates it */
    const char *fp8_toolkit; /* the CUDA whose cuBLAS it needs for that, if its own is too old */
    double peak_flops;       /* of dense GEMMs in its precision, at its top clock; 0 if not known */
    char name[128];
    const Runtime *runtime;
    const Ops *ops;
};

static inline Packing packing_in(Precision gemm_precision) {
    return gemm_precision == PRECISION_BF16 ? PACKING_BF16 : PACKING_FP32;
}

/* Of a model's layers, on a device that packs weights. */
static inline Packing packing_for(const Device *device, ModelUse use) {
    return use == MODEL_PREDICTS        ? packing_in(device->gemm_precision)
           : use == MODEL_PREDICTS_INT8 ? PACKING_INT8
                                        : PACKING_NONE;
}

static inline void device_close(Device *device) {
    if (device)
        device->runtime->close(device);
}

END_C_LINKAGE

#endif
