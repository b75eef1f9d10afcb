#include "model/cuda/blas.cuh"

#include <cublasLt.h>
#include <dlfcn.h>

#include <array>
#include <cstdio>
#include <map>
#include <new>
#include <utility>

#include "model/cuda/blas_rules.h"

// clang-format off
#define CUBLASLT_FUNCTIONS(X)                                                                      \
    X(Create) X(Destroy) X(GetStatusString) X(GetVersion) X(Matmul) X(MatmulAlgoGetHeuristic)      \
    X(MatmulDescCreate) X(MatmulDescDestroy) X(MatmulDescSetAttribute)                             \
    X(MatmulPreferenceCreate) X(MatmulPreferenceDestroy) X(MatmulPreferenceSetAttribute)           \
    X(MatrixLayoutCreate) X(MatrixLayoutDestroy)
// clang-format on

namespace {

constexpr size_t WORKSPACE_BYTES = 32 << 20; /* NVIDIA's advice for Hopper */
constexpr int WORKSPACES = STREAM_GRADIENTS + 1;

/* How to run one shape of GEMM. Asking the library costs far more than a launch. */
struct Plan {
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t a, b, c;
    cublasLtMatmulAlgo_t algorithm;
};

} // namespace

struct Blas {
#define DECLARE(name) decltype(&cublasLt##name) name; /* NOLINT(bugprone-macro-parentheses) */
    CUBLASLT_FUNCTIONS(DECLARE)
#undef DECLARE
    cublasLtHandle_t handle;
    cublasLtMatmulPreference_t preference;
    char *workspaces; /* one per stream, as the streams' GEMMs may run side by side */
    bool serial;      /* BLAS_SERIAL_GEMMS holds */
    std::map<std::array<int, 9>, Plan> plans;
};

namespace {

bool blas_check(CudaDevice &device, cublasStatus_t status, const char *doing) {
    const char *remedy = status == CUBLAS_STATUS_NOT_SUPPORTED
                             ? "Install a newer cuBLAS, or train in another precision."
                             : "Check with nvidia-smi that the GPU has free memory.";
    if (status != CUBLAS_STATUS_SUCCESS && device.failure.kind == ERROR_NONE)
        error_set(
            &device.failure, ERROR_SYSTEM,
            "cuBLASLt failed while %s: %s. %s bert-squad doctor tests the card and the library.",
            doing, device.blas->GetStatusString(status), remedy);
    return status == CUBLAS_STATUS_SUCCESS;
}

template <typename Function>
bool find_function(void *library, const char *name, Function *&function) {
    function = reinterpret_cast<Function *>(dlsym(library, name));
    return function != nullptr;
}

/* The library stays loaded until the process ends: CUDA holds on to its kernels. */
bool load_functions(Blas &blas, Error *error) {
    char name[32];
    snprintf(name, sizeof name, "libcublasLt.so.%d", CUBLAS_VER_MAJOR);
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    bool ok = library != nullptr;
#define LOAD(name) ok = ok && find_function(library, "cublasLt" #name, blas.name);
    CUBLASLT_FUNCTIONS(LOAD)
#undef LOAD
    return ok || FAIL_SYSTEM(error,
                             "cuBLASLt cannot be loaded: %s. Install CUDA %d's cuBLAS, or add the "
                             "folder that holds %s to LD_LIBRARY_PATH.",
                             dlerror(), CUBLAS_VER_MAJOR, name);
}

template <typename Value>
void prefer(CudaDevice &device, cublasLtMatmulPreferenceAttributes_t attribute, Value value) {
    Blas &blas = *device.blas;
    blas_check(device,
               blas.MatmulPreferenceSetAttribute(blas.preference, attribute, &value, sizeof value),
               "starting");
}

template <typename Value>
void describe(CudaDevice &device, const Plan &plan, cublasLtMatmulDescAttributes_t attribute,
              Value value) {
    blas_check(device,
               device.blas->MatmulDescSetAttribute(plan.operation, attribute, &value, sizeof value),
               "planning a GEMM");
}

cudaDataType type_of(const CudaDevice &device, const GemmOperand &operand) {
    const cudaDataType types[] = {CUDA_R_32F, CUDA_R_16F, CUDA_R_16BF};
    if (operand.fp8)
        return operand.fp8->format == FP8_E4M3 ? CUDA_R_8F_E4M3 : CUDA_R_8F_E5M2;
    return types[device.precision];
}

cublasLtMatrixLayout_t create_layout(CudaDevice &device, int rows, int columns,
                                     const GemmOperand &operand) {
    if (operand.transpose)
        std::swap(rows, columns);
    cublasLtMatrixLayout_t layout = nullptr;
    blas_check(
        device,
        device.blas->MatrixLayoutCreate(&layout, type_of(device, operand), rows, columns, rows),
        "planning a GEMM");
    return layout;
}

/* The addresses that cuBLASLt takes in the operation, and not in the call. */
void describe_pointers(CudaDevice &device, const Plan &plan, const Gemm &gemm) {
    if (gemm.bias)
        describe(device, plan, CUBLASLT_MATMUL_DESC_BIAS_POINTER, gemm.bias);
    if (gemm.a.fp8) {
        describe(device, plan, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, &gemm.a.fp8->scale->unit);
        describe(device, plan, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, &gemm.b.fp8->scale->unit);
    }
}

/* Takes the library's first choice. Choosing by timing would let rounding differ between runs. */
Plan create_plan(CudaDevice &device, const Gemm &gemm) {
    Blas &blas = *device.blas;
    const char *doing = "planning a GEMM";
    Plan plan = {};
    plan.a = create_layout(device, gemm.m, gemm.k, gemm.a);
    plan.b = create_layout(device, gemm.k, gemm.n, gemm.b);
    plan.c = create_layout(device, gemm.m, gemm.n, {gemm.c, false});
    if (!blas_check(device, blas.MatmulDescCreate(&plan.operation, CUBLAS_COMPUTE_32F, CUDA_R_32F),
                    doing))
        return plan;
    describe(device, plan, CUBLASLT_MATMUL_DESC_TRANSA,
             gemm.a.transpose ? CUBLAS_OP_T : CUBLAS_OP_N);
    describe(device, plan, CUBLASLT_MATMUL_DESC_TRANSB,
             gemm.b.transpose ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (gemm.bias)
        describe(device, plan, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    /* The tensor cores' own sums are cut toward zero. Only in long ones can that lose more than the
     * operands' rounding does. */
    constexpr int MOST_FAST_TERMS = 8192;
    if (gemm.a.fp8 && gemm.k <= MOST_FAST_TERMS)
        describe(device, plan, CUBLASLT_MATMUL_DESC_FAST_ACCUM, int8_t{1});
    describe_pointers(device, plan, gemm);
    cublasLtMatmulHeuristicResult_t choice = {};
    int found = 0;
    if (blas_check(device,
                   blas.MatmulAlgoGetHeuristic(blas.handle, plan.operation, plan.a, plan.b, plan.c,
                                               plan.c, blas.preference, 1, &choice, &found),
                   doing) &&
        found == 0)
        blas_check(device, CUBLAS_STATUS_NOT_SUPPORTED, doing);
    plan.algorithm = choice.algo;
    return plan;
}

void follow_rules(CudaDevice &device) {
    int version = int(device.blas->GetVersion());
    device.blas->serial =
        blas_find_rule(BLAS_SERIAL_GEMMS, device.card_capability, version) != nullptr;
    if (const BlasRule *rule = blas_find_rule(BLAS_NO_FP8, device.card_capability, version)) {
        device.has_fp8 = false;
        device.fp8_toolkit = rule->fixed_in;
    }
}

/* cuBLASLt may start a GEMM while the one before it on its stream is still running. Nothing that
 * follows this kernel starts until all that came before it has ended. */
__global__ void fence_kernel() {
    wait_for_previous_kernel();
}

void queue_gemm(CudaDevice &device, Stream stream, const Gemm &gemm) {
    REQUIRE(stream < WORKSPACES);
    Blas &blas = *device.blas;
    auto [entry, is_new] = blas.plans.try_emplace(
        {gemm.m, gemm.n, gemm.k, gemm.a.transpose, gemm.b.transpose, type_of(device, gemm.a),
         type_of(device, gemm.b), gemm.bias != nullptr, gemm.add});
    Plan &plan = entry->second;
    if (is_new)
        plan = create_plan(device, gemm);
    if (device.failure.kind != ERROR_NONE)
        return;
    describe_pointers(device, plan, gemm);
    const float alpha = 1, beta = gemm.add;
    blas_check(device,
               blas.Matmul(blas.handle, plan.operation, &alpha, gemm.a.values, plan.a,
                           gemm.b.values, plan.b, &beta, gemm.c, plan.c, gemm.c, plan.c,
                           &plan.algorithm, blas.workspaces + stream * WORKSPACE_BYTES,
                           WORKSPACE_BYTES, device.streams[stream]),
               "multiplying matrices");
}

} // namespace

bool blas_open(CudaDevice &device, Error *error) {
    device.blas = new (std::nothrow) Blas();
    if (!device.blas)
        return FAIL_SYSTEM(error, "out of memory while opening cuBLASLt.");
    Blas &blas = *device.blas;
    if (!load_functions(blas, error))
        return false;
    follow_rules(device);
    if (blas_check(device, blas.Create(&blas.handle), "starting") &&
        blas_check(device, blas.MatmulPreferenceCreate(&blas.preference), "starting")) {
        prefer(device, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{WORKSPACE_BYTES});
        /* The other schemes add up a split GEMM's parts in 16 bits. */
        prefer(device, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
               uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
        for (auto matrix : {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
                            CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                            CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
                            CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
            prefer(device, matrix, uint32_t{16});
        cuda_check(device, cudaMalloc(&blas.workspaces, WORKSPACES * WORKSPACE_BYTES),
                   "allocating memory");
    }
    return cuda_is_healthy(device, error);
}

void blas_close(CudaDevice &device) {
    if (!device.blas)
        return;
    Blas &blas = *device.blas;
    for (const auto &[shape, plan] : blas.plans) {
        blas.MatmulDescDestroy(plan.operation);
        for (cublasLtMatrixLayout_t layout : {plan.a, plan.b, plan.c})
            blas.MatrixLayoutDestroy(layout);
    }
    if (blas.preference)
        blas.MatmulPreferenceDestroy(blas.preference);
    if (blas.handle)
        blas.Destroy(blas.handle);
    cudaFree(blas.workspaces);
    delete device.blas;
}

/* Every GEMM of the library comes through here, whichever model it belongs to. */
void blas_gemm(CudaDevice &device, Stream stream, const Gemm &gemm) {
    if (!device.blas->serial)
        return queue_gemm(device, stream, gemm);
    queue_gemm(device, STREAM_MAIN, gemm);
    launch(device, fence_kernel, {dim3(1), dim3(1)});
    if (stream != STREAM_MAIN)
        device.runtime->wait_stream(&device, stream, STREAM_MAIN);
}
