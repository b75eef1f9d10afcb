/* How kernels move values: in packs of eight columns, which are 16-byte accesses in 16 bits, with
 * all arithmetic in FP32. */
#ifndef MODEL_CUDA_VALUES_CUH
#define MODEL_CUDA_VALUES_CUH

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

#include "model/cuda/device.cuh"

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xFFFFFFFF;
constexpr int PACK = 8;

/* Two floats rounded into one register, `low` in its low half. */
template <typename T>
__device__ inline uint32_t round_pair(float low, float high) {
    uint32_t bits;
    if constexpr (std::is_same_v<T, __half>) {
        __half2 pair = __floats2half2_rn(low, high);
        memcpy(&bits, &pair, sizeof bits);
    } else {
        __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
        memcpy(&bits, &pair, sizeof bits);
    }
    return bits;
}

template <typename T>
__device__ inline float2 widen_pair(uint32_t bits) {
    if constexpr (std::is_same_v<T, __half>) {
        /* Spelled out, or the compiler splits each word as soon as it is loaded, and stalls there.
         */
        float2 pair;
        asm("{ .reg .f16 low, high; mov.b32 {low, high}, %2; cvt.f32.f16 %0, low; cvt.f32.f16 %1, "
            "high; }"
            : "=f"(pair.x), "=f"(pair.y)
            : "r"(bits));
        return pair;
    } else {
        return {__uint_as_float(bits << 16), __uint_as_float(bits & 0xFFFF0000)};
    }
}

/* COUNT values as they lie in memory. Index it with constants, so that it stays in registers. */
template <typename T, int COUNT = PACK>
struct alignas(MIN_OF(16, COUNT * sizeof(T))) Pack {
    uint32_t words[COUNT * sizeof(T) / 4];

    __device__ float operator[](int i) const {
        if constexpr (std::is_same_v<T, float>) {
            return __uint_as_float(words[i]);
        } else {
            float2 pair = widen_pair<T>(words[i / 2]);
            return i % 2 ? pair.y : pair.x;
        }
    }

    /* Rounds value(0), value(1), ... */
    template <typename Value>
    __device__ static Pack of(Value value) {
        Pack pack;
#pragma unroll
        for (int i = 0; i < COUNT; i += 2) {
            float low = value(i), high = value(i + 1);
            if constexpr (std::is_same_v<T, float>) {
                pack.words[i] = __float_as_uint(low);
                pack.words[i + 1] = __float_as_uint(high);
            } else {
                pack.words[i / 2] = round_pair<T>(low, high);
            }
        }
        return pack;
    }
};

/* The address of a value in a dense tensor. Unsigned, a row costs one instruction and not ten. */
template <typename T>
__device__ inline T *address_of(const void *tensor, unsigned row, unsigned column, unsigned width) {
    char *first = reinterpret_cast<char *>(static_cast<T *>(const_cast<void *>(tensor)) + column);
    return reinterpret_cast<T *>(first + size_t(row) * (width * unsigned(sizeof(T))));
}

/* One thread's pack of columns in tensors of one width. What lies past the width reads as zero and
 * is not written. WHOLE says that the width is a multiple of PACK, so that packs are aligned. */
template <typename T, bool WHOLE>
struct Columns {
    using Value = T;
    using Values = Pack<T>;
    int first, width;

    __device__ Columns(int pack, int tensor_width) : first(pack * PACK), width(tensor_width) {}

    __device__ bool has(int i) const {
        return first + (WHOLE ? 0 : i) < width;
    }

    /* A missing tensor, or a row that is not `wanted`, reads as zeros. */
    __device__ Values load(const void *tensor, int row = 0, bool wanted = true) const {
        const T *values = address_of<T>(tensor, row, first, width);
        if (!tensor || !wanted || !has(0))
            return {};
        if constexpr (WHOLE)
            return *reinterpret_cast<const Values *>(values);
        else
            return Values::of([&](int i) { return has(i) ? float(values[i]) : 0.0f; });
    }

    __device__ void store(void *tensor, int row, const Values &pack) const {
        T *values = address_of<T>(tensor, row, first, width);
        if (!tensor || !has(0))
            return;
        if constexpr (WHOLE) {
            *reinterpret_cast<Values *>(values) = pack;
        } else {
#pragma unroll
            for (int i = 0; i < PACK; i++)
                if (has(i))
                    values[i] = T(pack[i]);
        }
    }

    /* The same for consecutive rows, with one test for all. */
    template <int ROWS>
    __device__ void load_rows(const void *tensor, int first_row, Values (&rows)[ROWS]) const {
#pragma unroll
        for (int r = 0; r < ROWS; r++)
            rows[r] = {};
        if (!tensor || !has(0))
            return;
        const T *start = address_of<T>(tensor, first_row, 0, width);
        __builtin_assume(start != nullptr);
#pragma unroll
        for (int r = 0; r < ROWS; r++)
            rows[r] = load(start, r);
    }

    template <int ROWS>
    __device__ void store_rows(void *tensor, int first_row, const Values (&rows)[ROWS]) const {
        if (!tensor || !has(0))
            return;
        T *start = address_of<T>(tensor, first_row, 0, width);
        __builtin_assume(start != nullptr);
#pragma unroll
        for (int r = 0; r < ROWS; r++)
            store(start, r, rows[r]);
    }

    /* Asks the L2 cache for the line. */
    __device__ void prefetch(const void *tensor, int row) const {
        if (has(0))
            asm volatile(
                "prefetch.global.L2 [%0];" ::"l"(address_of<T>(tensor, row, first, width)));
    }
};

/* Carries a type into a generic lambda. */
template <typename T>
struct Type {
    using type = T;
};
#define TYPE_IN(tag) typename decltype(tag)::type

/* A with_ function calls `use` with the Type that its run-time arguments stand for. */
template <typename Use>
void with_16_bit_type(Precision precision, Use use) {
    precision == PRECISION_FP16 ? use(Type<__half>()) : use(Type<__nv_bfloat16>());
}

template <typename Use>
void with_type(Precision precision, Use use) {
    precision == PRECISION_FP32 ? use(Type<float>()) : with_16_bit_type(precision, use);
}

template <typename Use>
void with_columns(Precision precision, int width, Use use) {
    with_type(precision, [&](auto tag) {
        using T = TYPE_IN(tag);
        width % PACK == 0 ? use(Type<Columns<T, true>>()) : use(Type<Columns<T, false>>());
    });
}

/* Shows the compiler that a warp agrees on a value, which can then stay in a uniform register. */
__device__ inline int uniform(int value) {
    return __shfl_sync(ALL_LANES, value, 0);
}

/* A barrier for some of a block's warps. Number 0 is __syncthreads()'s, and there are 16. */
__device__ inline void sync_some(int number, int threads) {
    asm volatile("bar.sync %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

/* Over each aligned group of LANES lanes; every lane gets the result. */
template <int LANES = WARP, typename Number>
__device__ inline Number lane_sum(Number value) {
#pragma unroll
    for (int distance = LANES / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(ALL_LANES, value, distance);
    return value;
}

/* Cuts the warp into COUNT groups of neighbouring lanes, and sums each value over the groups, lane
 * by lane. Group g gets the sum of value g. It takes COUNT - 1 shuffles for all. */
template <int COUNT>
__device__ inline float sum_over_groups(float (&values)[COUNT]) {
#pragma unroll
    for (int count = COUNT / 2; count > 0; count /= 2) {
        int distance = WARP / COUNT * count;
        bool upper = threadIdx.x & distance;
#pragma unroll
        for (int i = 0; i < COUNT / 2; i++)
            if (i < count)
                values[i] =
                    (upper ? values[i + count] : values[i]) +
                    __shfl_xor_sync(ALL_LANES, upper ? values[i] : values[i + count], distance);
    }
    return values[0];
}

template <int LANES = WARP>
__device__ inline float lane_max(float value) {
#pragma unroll
    for (int distance = LANES / 2; distance > 0; distance /= 2)
        value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
}

/* Over a one-dimensional block of whole warps; every thread gets the result. */
template <typename Number>
__device__ inline Number block_sum(Number value) {
    __shared__ Number warp_sums[WARP];
    value = lane_sum(value);
    __syncthreads(); /* An earlier call may still be reading. */
    if (threadIdx.x % WARP == 0)
        warp_sums[threadIdx.x / WARP] = value;
    __syncthreads();
    unsigned lane = threadIdx.x % WARP;
    return lane_sum(lane < blockDim.x / WARP ? warp_sums[lane] : Number(0));
}

/* The hardware's approximations, good to about 2^-22, without the library's care for denormals. */
__device__ inline float fast_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

__device__ inline float fast_reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

constexpr float LOG2_E = 1.44269504f;

#endif
