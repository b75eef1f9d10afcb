/* Finding, opening and closing a GPU, and explaining why that failed. */
#include "model/cuda/cuda.h"

#include <cstdio>
#include <cstring>
#include <new>

#include "model/cuda/blas.cuh"

namespace {

/* GEMMs run in tiles, so a few more rows cost little, and fewer sizes mean fewer graphs. */
constexpr int ROW_MULTIPLE = 64;

/* A kernel's attributes tell what capability the code that this card runs was compiled for. */
__global__ void probe() {}

/* The first driver whose graphs can hold programmatic dependent launches. */
constexpr int EARLY_LAUNCH_DRIVER = 12030;

cudaError_t find_in_driver(const char *name, void **function) {
#if CUDART_VERSION >= 12050
    return cudaGetDriverEntryPointByVersion(name, function, 12000, cudaEnableDefault);
#else
    return cudaGetDriverEntryPoint(name, function, cudaEnableDefault);
#endif
}

/* What a multiprocessor's tensor cores do in a cycle, in 16 bits with FP32 sums, by compute
 * capability. GeForce cards do half of it. */
double peak_flops_of(const cudaDeviceProp &card, int index) {
    const int table[][2] = {{70, 1024}, {75, 1024}, {80, 2048},  {86, 1024},
                            {89, 1024}, {90, 4096}, {100, 8192}, {120, 1024}};
    int kilohertz = 0;
    cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, index);
    double cycles = 1e3 * kilohertz * card.multiProcessorCount;
    for (const int *row : table)
        if (row[0] == 10 * card.major + card.minor)
            return cycles * row[1] / (strstr(card.name, "GeForce") ? 2 : 1);
    return 0;
}

bool identify(CudaDevice &device, int index, Error *error) {
    cudaDeviceProp card;
    if (!cuda_check(device, cudaSetDevice(index), "opening the GPU") ||
        !cuda_check(device, cudaGetDeviceProperties(&card, index), "opening the GPU"))
        return cuda_is_healthy(device, error);
    snprintf(device.name, sizeof device.name, "%.*s", int(sizeof device.name) - 1, card.name);
    device.uses_host_memory = card.integrated != 0;
    device.multiprocessors = card.multiProcessorCount;
    device.peak_flops = device.precision == PRECISION_FP32 ? 0 : peak_flops_of(card, index);
    int capability = device.card_capability = 10 * card.major + card.minor;
    if (capability < CUDA_OLDEST_CAPABILITY)
        return FAIL_INPUT(error,
                          "%s has compute capability %d.%d, and 7.0 or newer is needed. Use "
                          "another card, or the CPU with --gpus 0.",
                          device.name, card.major, card.minor);
    if (capability < cuda_oldest_capability_of(CUDART_VERSION))
        return FAIL_INPUT(error,
                          "%s has compute capability %d.%d, which CUDA %d no longer supports. Set "
                          "CUDA_HOME to a CUDA 12 toolkit and run scripts/build.sh, or use the CPU "
                          "with --gpus 0.",
                          device.name, card.major, card.minor, CUDART_VERSION / 1000);
    cudaFuncAttributes compiled;
    if (!cuda_check(device, cudaFuncGetAttributes(&compiled, probe), "loading the kernels"))
        return cuda_is_healthy(device, error);
    device.capability = MIN_OF(capability, compiled.ptxVersion);
    if (device.precision == PRECISION_BF16 && capability < CUDA_FIRST_BF16_CAPABILITY)
        return FAIL_INPUT(error, "%s has no BF16 arithmetic. Use --fp16 or --fp32.", device.name);
    device.has_fp8 = device.capability >= CUDA_FIRST_FP8_CAPABILITY;
    device.saves_masks = device.capability == 90 && device.precision != PRECISION_FP32;
    device.launches_early =
        device.capability >= 90 && cuda_describe_software().driver >= EARLY_LAUNCH_DRIVER;
    if (device.capability == 90)
        cuda_check(device, find_in_driver("cuTensorMapEncodeTiled", &device.encode_tensor_map),
                   "opening the GPU");
    return cuda_is_healthy(device, error);
}

/* Traffic comes first, as every other rank waits for it, and it needs few multiprocessors. The two
 * streams of a pass are equals, which is a little faster than holding the wgrads back. The update
 * fills what they leave idle. A smaller number is a higher priority. */
int priority_of(int stream, int lowest, int highest) {
    if (stream == STREAM_TRAFFIC)
        return highest;
    return stream == STREAM_UPDATE ? lowest : MAX_OF(highest, lowest - 1);
}

bool create_streams(CudaDevice &device, Error *error) {
    const char *doing = "creating streams";
    int lowest = 0, highest = 0;
    cuda_check(device, cudaDeviceGetStreamPriorityRange(&lowest, &highest), doing);
    for (int stream = 0; stream <= STREAM_TRAFFIC; stream++) {
        int priority = priority_of(stream, lowest, highest);
        cuda_check(
            device,
            cudaStreamCreateWithPriority(&device.streams[stream], cudaStreamNonBlocking, priority),
            doing);
    }
    cuda_check(device, cudaEventCreateWithFlags(&device.stream_event, cudaEventDisableTiming),
               doing);
    for (cudaEvent_t &done : device.upload_done)
        cuda_check(device, cudaEventCreateWithFlags(&done, cudaEventDisableTiming), doing);
    cuda_check(device, cudaMallocHost(&device.upload_ring, UPLOAD_SLOTS * UPLOAD_SLOT_BYTES),
               "pinning host memory");
    return cuda_is_healthy(device, error);
}

const char *remedy_for(cudaError_t status) {
    switch (status) {
    case cudaErrorNoDevice:
    case cudaErrorInvalidDevice:
        return "Check nvidia-smi and CUDA_VISIBLE_DEVICES, or use the CPU with --gpus 0.";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorUnsupportedPtxVersion:
        return "This executable was not built for this card. Run scripts/build.sh on this machine.";
    case cudaErrorMemoryAllocation:
        return "See with nvidia-smi what else is using the GPU, or use a smaller model.";
    case cudaErrorSystemDriverMismatch:
        return "The driver was updated while loaded. Restart the machine.";
    default:
        return "If nvidia-smi shows a healthy card, please report this as a bug.";
    }
}

} // namespace

void cuda_explain(cudaError_t status, const char *doing, Error *error) {
    int driver = 0;
    cudaDriverGetVersion(&driver);
    if (driver == 0)
        error_set(error, ERROR_SYSTEM,
                  "no NVIDIA driver is installed. Install one, or use the CPU with --gpus 0.");
    else if (status == cudaErrorInsufficientDriver)
        error_set(error, ERROR_SYSTEM,
                  "the NVIDIA driver supports CUDA %d.%d, but this executable was built with CUDA "
                  "%d. Update the driver%s.",
                  driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000,
                  driver >= 12000 ? ", or build with an older toolkit" : "");
    else
        error_set(error, ERROR_SYSTEM, "CUDA failed while %s: %s. %s", doing,
                  cudaGetErrorString(status), remedy_for(status));
}

bool cuda_is_built() {
    return true;
}

int cuda_count_devices(Error *why) {
    int count = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaSuccess && count > 0)
        return count;
    cuda_explain(status == cudaSuccess ? cudaErrorNoDevice : status, "looking for GPUs", why);
    return 0;
}

Device *cuda_open(int index, Precision precision, Error *error) {
    auto *device = new (std::nothrow) CudaDevice();
    if (!device) {
        error_set(error, ERROR_SYSTEM, "out of memory while opening the GPU.");
        return nullptr;
    }
    device->kind = DEVICE_CUDA;
    device->precision = device->gemm_precision = precision;
    device->row_multiple = ROW_MULTIPLE;
    device->runtime = cuda_runtime();
    device->ops = cuda_ops();
    if (identify(*device, index, error) && create_streams(*device, error) &&
        blas_open(*device, error))
        return device;
    device_close(device);
    return nullptr;
}

void cuda_limit_capability(Device *device, int capability) {
    CudaDevice &cuda = cuda_of(device);
    cuda.capability = MIN_OF(cuda.capability, capability);
    cuda.launches_early = cuda.launches_early && capability >= 90;
    cuda_drop_all_graphs(cuda);
}

void *cuda_begin_traffic(Device *device) {
    cuda_of(device).has_traffic = true;
    device->runtime->wait_stream(device, STREAM_TRAFFIC, STREAM_UPDATE);
    return cuda_of(device).streams[STREAM_TRAFFIC];
}

void cuda_end_traffic(Device *device) {
    device->runtime->wait_stream(device, STREAM_UPDATE, STREAM_TRAFFIC);
}
