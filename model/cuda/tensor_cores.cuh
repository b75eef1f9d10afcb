/* One warp's 16 x 16 matrix pieces, which PTX calls fragments, and the instructions of compute
 * capability 8.0 that move and multiply them: cp.async, ldmatrix and mma. In code for older cards,
 * which never runs them, the instructions are left out. */
#ifndef MODEL_CUDA_TENSOR_CORES_CUH
#define MODEL_CUDA_TENSOR_CORES_CUH

#include "model/cuda/values.cuh"

#if __CUDA_ARCH__ >= 800
#define AMPERE_ASM(...) asm volatile(__VA_ARGS__)
#else
#define AMPERE_ASM(...) __trap()
#endif

constexpr int PIECE = 16;

/* An FP32 accumulator. The four lanes of a quad share two rows, eight apart. */
struct Sums {
    static constexpr int COUNT = 8;
    float values[COUNT];

    __device__ float &operator[](int i) {
        return values[i];
    }
    __device__ float operator[](int i) const {
        return values[i];
    }

    /* Value i lies at row(row_index(i)), column quad_column() + column_offset(i). */
    __device__ static constexpr int row_index(int i) {
        return i / 2 % 2;
    }
    __device__ static int row(int r) {
        return threadIdx.x % WARP / 4 + 8 * r;
    }
    __device__ static int quad_column() {
        return threadIdx.x % 4 * 2;
    }
    __device__ static constexpr int column_offset(int i) {
        return i % 2 + i / 4 * 8;
    }
};

/* 16-bit values. As a left operand they lie as in Sums, so a result can feed the next GEMM. */
template <typename T>
using Operand = Pack<T, Sums::COUNT>;

template <typename T>
__device__ inline Operand<T> operand_of(const Sums &sums) {
    return Operand<T>::of([&](int i) { return sums[i]; });
}

/* Two pieces side by side, in which a lane has one pack's worth of each of its two rows. */
constexpr int CHUNK = 2 * PIECE;

__device__ inline int column_in_chunk(int i) {
    return i / 2 * 8 + Sums::quad_column() + i % 2;
}

__device__ inline float &chunk_value(Sums *pieces, int chunk, int r, int i) {
    return pieces[2 * chunk + i / 4][i / 2 % 2 * 4 + r * 2 + i % 2];
}

/* Trades pairs within a quad, so that each lane has eight neighbouring columns. */
template <typename T>
__device__ inline Pack<T> in_column_order(Pack<T> pack) {
#pragma unroll
    for (int distance = 1; distance <= 2; distance *= 2) {
        bool upper = threadIdx.x & distance;
#pragma unroll
        for (int low = 0; low < 4; low++) {
            if (low & distance)
                continue;
            uint32_t &first = pack.words[low], &second = pack.words[low + distance];
            uint32_t traded = __shfl_xor_sync(ALL_LANES, upper ? first : second, distance);
            first = upper ? traded : first;
            second = upper ? second : traded;
        }
    }
    return pack;
}

__device__ inline uint32_t shared_address(const void *pointer) {
    return uint32_t(__cvta_generic_to_shared(pointer));
}

/* Loads four 8 x 8 quarters. Each lane points at one row of one of them. */
template <typename T, bool TRANSPOSE = false>
__device__ inline Operand<T> ldmatrix([[maybe_unused]] uint32_t address) {
    Operand<T> operand = {};
    [[maybe_unused]] auto &w = operand.words;
    if constexpr (TRANSPOSE)
        AMPERE_ASM("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                   : "r"(address)
                   : "memory");
    else
        AMPERE_ASM("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                   : "r"(address)
                   : "memory");
    return operand;
}

/* What a piece of a row-major tile in shared memory is wanted as. */
enum class Side { LEFT, RIGHT, RIGHT_TRANSPOSED };

template <Side SIDE, typename T, int STRIDE>
__device__ inline Operand<T> load_operand(const T (*tile)[STRIDE], int row, int column) {
    int lane = threadIdx.x % WARP;
    bool by_rows = SIDE == Side::RIGHT_TRANSPOSED;
    row += by_rows ? lane % 8 + lane / 16 * 8 : lane % 16;
    column += by_rows ? lane / 8 % 2 * 8 : lane / 16 * 8;
    return ldmatrix<T, SIDE == Side::RIGHT>(shared_address(&tile[row][column]));
}

/* The same matrix as `left`, for the other side of a product. */
template <typename T>
__device__ inline Operand<T> as_right_operand(Operand<T> left) {
#pragma unroll
    for ([[maybe_unused]] uint32_t &word : left.words)
        AMPERE_ASM("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(word));
    return left;
}

/* sums += left right */
template <typename T>
__device__ inline void mma(Sums &sums, const Operand<T> &left, const Operand<T> &right) {
#define MMA(type)                                                                                  \
    AMPERE_ASM("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 {%0, %1, %2, %3}, "    \
               "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                     \
               : "+f"(sums[4 * n]), "+f"(sums[4 * n + 1]), "+f"(sums[4 * n + 2]),                  \
                 "+f"(sums[4 * n + 3])                                                             \
               : "r"(left.words[0]), "r"(left.words[1]), "r"(left.words[2]), "r"(left.words[3]),   \
                 "r"(right.words[2 * n]), "r"(right.words[2 * n + 1]))
#pragma unroll
    for (int n = 0; n < 2; n++) {
        if constexpr (std::is_same_v<T, __half>)
            MMA("f16");
        else
            MMA("bf16");
    }
#undef MMA
}

/* Starts a copy of 16 bytes into shared memory, or of zeros when not `wanted`. */
__device__ inline void cp_async(void *target, const void *source, bool wanted) {
    AMPERE_ASM("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(target)),
               "l"(source), "r"(wanted ? 16 : 0)
               : "memory");
}

/* Waits for the whole block's copies. */
__device__ inline void cp_async_wait() {
    AMPERE_ASM("cp.async.wait_all;" ::: "memory");
    __syncthreads();
}

#endif
