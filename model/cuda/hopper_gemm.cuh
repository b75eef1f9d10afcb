/* A GEMM for Hopper with an epilogue of our own: persistent and warp-specialized, on the schedule
 * that CUTLASS calls ping-pong.
 *
 * One block stays on each multiprocessor. A thread of its producer warpgroup has TMA fill a ring of
 * stages, each 128 bytes deep. Two consumer warpgroups take 128 x 128 output tiles in turn, so that
 * one has the tensor cores while the other runs its epilogue. An epilogue costs nothing as long as
 * it is shorter than a tile's wgmmas.
 *
 *                          +---+---+---+---+---+---+ ---- full ---->
 *     producer --- TMA --> | 0 | 1 | 2 | 3 | 4 | 5 |                 consumers
 *                          +---+---+---+---+---+---+ <--- empty ----
 *
 *     consumer 0   | wgmma, tile 0 | epilogue 0    | wgmma, tile 2 | epilogue 2    |
 *     consumer 1                   | wgmma, tile 1 | epilogue 1    | wgmma, tile 3 |
 *
 * Blocks come in clusters of two, which take tiles side by side. Those need the same rows of the
 * left operand, so each block loads half of them and multicasts it to both.
 *
 * Invariants:
 *   - A stage is `full` when all its bytes have come, from both blocks. It is `empty` when the four
 *     warps that read it in each block have arrived, as either block's next load writes to both.
 *   - The two blocks go through the same stages in the same order.
 *   - A consumer touches the ring only in its turn, and skips the other's stages. Out of turn, it
 *     could take an older phase of the same parity for its own.
 *   - One warpgroup sums each output, in order of depth. Without split-K, the bits do not depend on
 *     the number of multiprocessors.
 *   - The depth is whole stages (gemm_runs). Rows need not be whole tiles, nor columns whole pairs
 *     of them: TMA reads zeros past the last, and the epilogue must not store there. */
#ifndef MODEL_CUDA_HOPPER_GEMM_CUH
#define MODEL_CUDA_HOPPER_GEMM_CUH

#include "model/cuda/hopper.cuh"

namespace hopper {

constexpr int TILE = 2 * BOX, PAIR = 2, STAGES = 6, STAGE_BYTES = 4 * BOX_BYTES;
constexpr int THREADS = 3 * WARPGROUP;
constexpr int SHARED_BYTES = SWIZZLE_BYTES + STAGES * (STAGE_BYTES + 2 * sizeof(uint64_t));
static_assert(SHARED_BYTES <= MOST_SHARED_BYTES<90>);

/* Which columns of the right operand a tile has: 128 in a row, or the same 64 of either half. */
enum class Boxes { SIDE_BY_SIDE, FROM_EACH_HALF };

/* left[rows, depth] times right, which lies as [columns, depth] or as [depth, columns]. Depth
 * counts 16-bit values, or pairs of FP8 ones. */
struct GemmOperands {
    CUtensorMap left, right;
    int rows, columns, depth; /* `columns` is filled up to whole pairs of tiles */
    int second_half;          /* its first column */

    __host__ __device__ int pair_tiles() const {
        return DIVIDE_UP(rows, TILE) * (columns / (PAIR * TILE));
    }
};

/* The upper and the lower 64 rows of a tile. */
using TileSums = WideSums[2];

struct TilePlace {
    int row, column;

    __device__ TilePlace(const GemmOperands &operands, int pair_tile) {
        int across = operands.columns / (PAIR * TILE);
        row = pair_tile / across * TILE;
        column = (pair_tile % across * PAIR + blockIdx.x % PAIR) * TILE;
    }
};

/* A place in the ring. A stage is two boxes of the left operand and two of the right. */
struct Ring {
    uint32_t base;
    int stage = 0, parity = 0;

    __device__ uint32_t box(int index) const {
        return base + stage * STAGE_BYTES + index * BOX_BYTES;
    }
    __device__ uint32_t full() const {
        return base + STAGES * STAGE_BYTES + stage * 2 * sizeof(uint64_t);
    }
    __device__ uint32_t empty() const {
        return full() + sizeof(uint64_t);
    }
    __device__ void advance() {
        parity ^= stage == STAGES - 1;
        stage = stage == STAGES - 1 ? 0 : stage + 1;
    }
    __device__ void skip(int steps) {
        parity ^= (stage + steps) / STAGES % 2;
        stage = (stage + steps) % STAGES;
    }
};

template <Depth RIGHT, Boxes BOXES>
__device__ void produce(const GemmOperands &operands, Ring ring) {
    int member = blockIdx.x % PAIR;
    for (int index = blockIdx.x / PAIR; index < operands.pair_tiles(); index += gridDim.x / PAIR) {
        TilePlace tile(operands, index);
        for (int k = 0; k < operands.depth; k += BOX, ring.advance()) {
            mbarrier_wait(ring.empty(), ring.parity ^ 1);
            mbarrier_arrive_expecting(ring.full(), STAGE_BYTES);
            tma_load_multicast(ring.box(member), operands.left, tile.row + member * BOX, k,
                               ring.full());
#pragma unroll
            for (int part = 0; part < 2; part++) {
                int column = BOXES == Boxes::SIDE_BY_SIDE
                                 ? tile.column + part * BOX
                                 : tile.column / 2 + part * operands.second_half;
                tma_load(ring.box(2 + part), operands.right,
                         RIGHT == Depth::ACROSS_ROWS ? k : column,
                         RIGHT == Depth::ACROSS_ROWS ? column : k, ring.full());
            }
        }
    }
    /* The block must outlive its partner's last arrivals at its barriers. */
    for (int stage = 0; stage < STAGES; stage++, ring.advance())
        mbarrier_wait(ring.empty(), ring.parity ^ 1);
}

/* Both blocks write to a stage, so each warp tells both when it has read it. */
__device__ inline void release(uint32_t empty) {
    if (threadIdx.x % WARP < PAIR)
        mbarrier_arrive_in(empty, threadIdx.x % WARP);
}

/* The consumers hand the ring to each other through named barriers 1 and 2. */
__device__ inline void wait_for_turn(int group) {
    sync_some(1 + group, 2 * WARPGROUP);
}

__device__ inline void give_turn(int group) {
    asm volatile("bar.arrive %0, %1;" ::"r"(1 + group), "n"(2 * WARPGROUP) : "memory");
}

/* A barrier for one consumer's threads, in an epilogue. */
__device__ inline void sync_consumer() {
    sync_some(3 + threadIdx.x / WARPGROUP, WARPGROUP);
}

template <typename T, Depth RIGHT>
__device__ void start_stage(TileSums &sums, const Ring &ring, bool add) {
    mbarrier_wait(ring.full(), ring.parity);
    uint64_t first = box_descriptor(ring.box(0)); /* Addresses count units of 16 bytes. */
    wgmma_fence();
#pragma unroll
    for (int k = 0; k < BOX / PIECE; k++)
#pragma unroll
        for (int part = 0; part < 2; part++)
            wgmma<T, RIGHT>(sums[part],
                            first + part * BOX_BYTES / 16 + k * DEEPER<Depth::ALONG_ROWS>,
                            first + 2 * BOX_BYTES / 16 + k * DEEPER<RIGHT>, add || k > 0);
    wgmma_commit();
}

template <typename Epilogue>
__device__ void consume(const GemmOperands &operands, const Epilogue &epilogue, Ring ring,
                        int group) {
    int steps = operands.depth / BOX, pairs = gridDim.x / PAIR;
    TileSums sums = {};
    auto writer = epilogue.writer();
    ring.skip(group * steps);
    for (int index = blockIdx.x / PAIR + group * pairs; index < operands.pair_tiles();
         index += 2 * pairs) {
        TilePlace tile(operands, index);
        auto fetched = epilogue.fetch(tile);
        if (index >= pairs)
            wait_for_turn(group);
        uint32_t in_use = 0;
        for (int step = 0; step < steps; step++, ring.advance()) {
            start_stage<typename Epilogue::Left, Epilogue::RIGHT>(sums, ring, step > 0);
            wgmma_wait<1>();
            if (step > 0)
                release(in_use);
            in_use = ring.empty();
        }
        if (index + pairs < operands.pair_tiles())
            give_turn(1 - group);
        wgmma_wait<0>();
        release(in_use);
        ring.skip(steps);
        sums_are_ready(sums[0]);
        sums_are_ready(sums[1]);
        epilogue.store(tile, sums, fetched, writer);
    }
}

/* `Epilogue` names the Left operand's type, how the RIGHT one lies, and a tile's BOXES. A consumer
 * asks once for its writer(). For each tile, fetch(tile) is called before the wgmmas, and
 * store(tile, sums, fetched, writer) after them. Between two calls of store(), all of a consumer's
 * threads meet at a barrier. */
template <typename Epilogue>
__global__ void __launch_bounds__(THREADS, 1)
    gemm_kernel(__grid_constant__ const GemmOperands operands,
                __grid_constant__ const Epilogue epilogue) {
    extern __shared__ char memory[];
    Ring ring = {ROUND_UP(shared_address(memory), SWIZZLE_BYTES)};
    if (threadIdx.x < STAGES) {
        Ring own = {ring.base, int(threadIdx.x)};
        mbarrier_init(own.full(), 1);
        mbarrier_init(own.empty(), PAIR * WARPGROUP / WARP);
    }
    if (threadIdx.x == 2 * WARPGROUP) {
        prefetch_tensor_map(operands.left);
        prefetch_tensor_map(operands.right);
    }
    mbarriers_publish();
    wait_for_previous_kernel();
    int group = uniform(threadIdx.x / WARPGROUP);
    if (group == 2) {
        shrink_registers<40>();
        if (threadIdx.x % WARPGROUP == 0)
            produce<Epilogue::RIGHT, Epilogue::BOXES>(operands, ring);
    } else {
        grow_registers<232>();
        consume(operands, epilogue, ring, group);
    }
}

inline bool gemm_runs(const CudaDevice &device, int depth_bytes) {
    return device.capability == 90 && device.precision != PRECISION_FP32 &&
           depth_bytes % (2 * BOX) == 0;
}

/* For an epilogue that stores all of a tile's columns. */
inline bool gemm_fits(const CudaDevice &device, int columns, int depth_bytes) {
    return gemm_runs(device, depth_bytes) && columns % (PAIR * TILE) == 0;
}

template <typename Epilogue>
void gemm(CudaDevice &device, const void *left, const void *right, int rows, int columns, int depth,
          const Epilogue &epilogue) {
    depth = depth * int(sizeof(typename Epilogue::Left)) / 2;
    GemmOperands operands = {tensor_map(device, left, rows, depth),
                             Epilogue::RIGHT == Depth::ACROSS_ROWS
                                 ? tensor_map(device, right, depth, columns)
                                 : tensor_map(device, right, columns, depth),
                             rows,
                             ROUND_UP(columns, PAIR * TILE),
                             depth,
                             columns / 2};
    /* A block that found its multiprocessor taken by NCCL would start only when the others had
     * finished, and double the time. Several waves of shorter blocks go wherever there is room. */
    int waves = device.has_traffic ? 4 : 1;
    int pairs = MIN_OF(waves * (device.multiprocessors / PAIR), operands.pair_tiles());
    launch(device, gemm_kernel<Epilogue>,
           {dim3(pairs * PAIR), THREADS, STREAM_MAIN, SHARED_BYTES, PAIR}, operands, epilogue);
}

} // namespace hopper

#endif
