/* The table of operations, and the scratch memory they share. */
#include "model/cuda/attention.cuh"

namespace {

/* Room for the partial sums of this many of the largest operations, and so of more usual ones. */
constexpr size_t PENDING_OPERATIONS = 4;

ScratchSize scratch_for(const CudaDevice &device, const ModelConfig *config, BatchLimits limits,
                        ModelUse use) {
    if (use != MODEL_TRAINS) /* Only the backward pass uses any. */
        return device.scratch;
    BatchLimits filled = batch_limits_filled(limits, &device);
    size_t patches = ROUND_UP(DIVIDE_UP(filled.tokens, PATCH_ROWS), 4); /* Hopper takes fours. */
    size_t tiles = batch_tile_count(filled.tokens, filled.windows);
    size_t parts = MAX_OF(patches, MAX_OF(tiles, size_t(device.multiprocessors)));
    HeadSpec spec = spec_head(config);
    int head = spec.outputs * (config->hidden + 1); /* weight and bias */
    size_t pooled = 0; /* The other heads may have many outputs, but they have few rows. */
    if (spec.per_window) {
        pooled = size_t(DIVIDE_UP(batch_most_pooled_rows(limits, config, &device), PATCH_ROWS)) *
                 (spec.transform == TRANSFORM_MASKED ? model_decoder_width(config)
                                                     : ROUND_UP(head, PACK));
        head = 0;
    }
    size_t width = ROUND_UP(MAX_OF(spec_widest(config).rows, head), PACK);
    bool fused = can_fuse_attention(device, spec_layer(config, 0).head_size);
    return {MAX_OF(PENDING_OPERATIONS * parts * width + pooled, device.scratch.partials),
            MAX_OF(fused ? tiles * config->heads : 0, device.scratch.head_tiles)};
}

size_t bytes_of(const CudaDevice &device, ScratchSize size) {
    size_t tile = device.capability == 90 ? sizeof(CarriedTile) : sizeof(QueryStatistics);
    return size.partials * sizeof(float) + size.head_tiles * tile + sizeof *device.jobs_taken;
}

size_t workspace_bytes(const Device *base, const ModelConfig *config, BatchLimits limits,
                       ModelUse use) {
    const auto &device = *static_cast<const CudaDevice *>(base);
    return bytes_of(device, scratch_for(device, config, limits, use));
}

bool reserve(Device *base, const ModelConfig *config, BatchLimits limits, ModelUse use,
             Error *error) {
    CudaDevice &device = cuda_of(base);
    if (config->hidden > MAX_HIDDEN)
        return FAIL_INPUT(error,
                          "the model is %d wide, and the GPU kernels take at most %d. Use the CPU "
                          "with --gpus 0.",
                          config->hidden, MAX_HIDDEN);
    ScratchSize size = scratch_for(device, config, limits, use);
    size_t bytes = bytes_of(device, size);
    if (bytes == bytes_of(device, device.scratch))
        return true;
    void *larger = device.runtime->allocate(base, MEMORY_DEVICE, bytes, error);
    if (!larger)
        return false;
    cuda_drop_all_graphs(device); /* Graphs hold the old address. */
    device.runtime->release(base, MEMORY_DEVICE, device.partials);
    device.partials = static_cast<float *>(larger);
    device.attention_scratch = device.partials + size.partials;
    device.jobs_taken = reinterpret_cast<unsigned *>(static_cast<char *>(larger) + bytes) - 1;
    device.scratch = size;
    return true;
}

template <typename T>
__global__ void narrow_kernel(T *target, const float *source, size_t count) {
    wait_for_previous_kernel();
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < count)
        target[i] = T(source[i]);
}

void narrow(Device *device, void *target, const float *source, size_t count) {
    constexpr int THREADS = 256;
    with_type(device->precision, [&](auto tag) {
        using T = TYPE_IN(tag);
        launch(cuda_of(device), narrow_kernel<T>, {dim3(DIVIDE_UP(count, THREADS)), THREADS},
               static_cast<T *>(target), source, count);
    });
}

} // namespace

const Ops *cuda_ops() {
    static const Ops ops = {
        .reserve = reserve,
        .workspace_bytes = workspace_bytes,
        .narrow = narrow,
        .packed_bytes = nullptr,
        .pack = nullptr,
        .cast_fp8 = cuda_cast_fp8,
        .update_fp8_scales = cuda_update_fp8_scales,
        .embed = cuda_embed,
        .embed_backward = cuda_embed_backward,
        .linear = cuda_linear,
        .linear_dgrad = cuda_linear_dgrad,
        .linear_wgrad = cuda_linear_wgrad,
        .gelu = cuda_gelu,
        .gelu_backward = cuda_gelu_backward,
        .attention = cuda_attention,
        .attention_backward = cuda_attention_backward,
        .add_norm = cuda_add_norm,
        .add_norm_backward = cuda_add_norm_backward,
        .pool = cuda_pool,
        .pool_backward = cuda_pool_backward,
        .nonlinear = cuda_nonlinear,
        .nonlinear_backward = cuda_nonlinear_backward,
        .head = cuda_head,
        .head_backward = cuda_head_backward,
        .finish_sums = cuda_finish_sums,
        .loss = {cuda_span_loss, cuda_class_loss},
        .masked_loss = cuda_masked_loss,
    };
    return &ops;
}
