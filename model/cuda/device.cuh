/* The CUDA back end's state, and how its files launch kernels. */
#ifndef MODEL_CUDA_DEVICE_CUH
#define MODEL_CUDA_DEVICE_CUH

#include <cuda_runtime.h>

#include <vector>

#include "base/numbers.h"
#include "model/ops.h"

struct Blas;

/* Uploads go through a ring of pinned slots, so that the host need not wait for them. */
enum { UPLOAD_SLOTS = 16, UPLOAD_SLOT_BYTES = 1 << 20 };

struct ScratchSize {
    size_t partials;   /* values */
    size_t head_tiles; /* heads times tiles of a batch */
};

/* Column sums that still lie in parts: see column_sums.cuh. */
struct PendingSums {
    struct {
        const float *partials; /* [parts, width] */
        void *target;
        int parts, width;
    } sums[32];
    int count;
    size_t used; /* values of the device's `partials` */
};

struct CachedGraph {
    void *context;
    uint64_t key;
    cudaGraphExec_t executable;
};

/* Beside the streams of model/device.h, there is one for NCCL's kernels alone. */
constexpr Stream STREAM_TRAFFIC = STREAM_COUNT;

struct CudaDevice : Device {
    int card_capability;
    int capability; /* the lower of that and of the one its kernels were compiled for */
    int multiprocessors;
    bool launches_early; /* see wait_for_previous_kernel() */
    bool has_traffic;    /* NCCL may hold some multiprocessors at any moment */
    cudaStream_t streams[STREAM_TRAFFIC + 1];
    cudaEvent_t stream_event; /* serves every wait_stream() */
    std::vector<cudaEvent_t> events;

    char *upload_ring;
    cudaEvent_t upload_done[UPLOAD_SLOTS];
    unsigned uploads;

    bool capturing;
    std::vector<CachedGraph> graphs; /* the most recently launched last */

    Blas *blas;
    void *encode_tensor_map; /* a function of the driver; Hopper only */
    /* The main stream's scratch, one allocation. */
    float *partials;         /* of column sums */
    void *attention_scratch; /* something for each of `head_tiles`, in the backward pass */
    unsigned *jobs_taken;    /* by a persistent kernel's blocks; zero between kernels */
    ScratchSize scratch;
    PendingSums pending;

    Error failure; /* the first one */
};

inline CudaDevice &cuda_of(Device *device) {
    return *static_cast<CudaDevice *>(device);
}

const Runtime *cuda_runtime();
const Ops *cuda_ops();
void cuda_drop_all_graphs(CudaDevice &device);

/* facts.cu: cudaMemGetInfo() for this thread's card, but what Linux can reclaim counts as free. */
cudaError_t cuda_measure_memory(size_t *free_bytes, size_t *total_bytes);

/* Describes `status`, with a remedy where there is one. */
void cuda_explain(cudaError_t status, const char *doing, Error *error);

/* Keeps the first failure for the next call that waits. */
inline bool cuda_check(CudaDevice &device, cudaError_t status, const char *doing) {
    if (status != cudaSuccess && device.failure.kind == ERROR_NONE)
        cuda_explain(status, doing, &device.failure);
    return status == cudaSuccess;
}

inline bool cuda_is_healthy(const CudaDevice &device, Error *error) {
    if (device.failure.kind != ERROR_NONE)
        *error = device.failure;
    return device.failure.kind == ERROR_NONE;
}

/* From compute capability 9.0 on, a kernel on the main stream is set up while the one before it is
 * still running, which hides the gap between them. Each must call this before it touches memory. */
__device__ inline void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/* The most shared memory that a block can have on the smallest card from this capability on, or on
 * capability 9.0 itself. Every kernel that has much is checked against its oldest card. */
template <int CAPABILITY>
constexpr size_t MOST_SHARED_BYTES = (CAPABILITY == 90   ? 227
                                      : CAPABILITY >= 80 ? 99
                                                         : 64)
                                     << 10;

/* A kernel whose block may have over 256 threads needs __launch_bounds__, or a compiler may give it
 * more registers than a multiprocessor has.
 *
 * nvcc 12.0 rejects designators that skip a member with a default, and garbles those in a
 * template's call, so this is mostly filled in by position. */
struct Launch {
    dim3 grid, block;
    Stream stream = STREAM_MAIN;
    int shared_bytes = 0;
    unsigned cluster = 1; /* blocks along x that run together; more needs capability 9.0 */
};

template <typename... Parameters, typename... Arguments>
void launch(CudaDevice &device, void (*kernel)(Parameters...), Launch shape,
            Arguments... arguments) {
    cudaLaunchAttribute attributes[2] = {};
    cudaLaunchConfig_t config = {.gridDim = shape.grid,
                                 .blockDim = shape.block,
                                 .dynamicSmemBytes = size_t(shape.shared_bytes),
                                 .stream = device.streams[shape.stream],
                                 .attrs = attributes,
                                 .numAttrs = 0};
    if (device.launches_early && shape.stream == STREAM_MAIN) {
        attributes[config.numAttrs].id = cudaLaunchAttributeProgrammaticStreamSerialization;
        attributes[config.numAttrs++].val.programmaticStreamSerializationAllowed = 1;
    }
    if (shape.cluster > 1) {
        attributes[config.numAttrs].id = cudaLaunchAttributeClusterDimension;
        attributes[config.numAttrs++].val.clusterDim = {shape.cluster, 1, 1};
    }
    if (shape.shared_bytes > 0)
        cuda_check(device,
                   cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                        shape.shared_bytes),
                   "launching a kernel");
    cuda_check(device, cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

#endif
