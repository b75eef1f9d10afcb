/* The backward pass for short windows on Hopper, as one kernel; attention.cuh has the formulas.
 *
 * A job is one head of one whole window. Nothing is then summed across blocks, so P and dS are made
 * once, and five GEMMs do. A block stays on each multiprocessor and takes jobs, the longest first.
 * A window that is not short would keep its block busy long after the others.
 *
 * A job goes in rounds of up to GROUPS tiles of keys, one for each consumer warpgroup, which keeps
 * its dK and dV in registers. A step of a round meets one tile of queries:
 *
 *     producer    one warp       fetches Q, dO, O, log-sum-exps and the mask    --> loaded
 *     helpers     three warps    find delta                                     --> prepared
 *     consumers   each           adds to its dK and dV, and leaves its dS       --> scored
 *                 the last       dQ += dS K, over the round's keys              --> empty
 *
 * Those are the mbarriers of a stage. Stages and rounds lie in two rings, so that one job's fetches
 * hide behind the job before.
 *
 * Invariants:
 *   - Between rounds, dQ is carried in scratch memory, by the same threads in FP32. So the bits do
 *     not depend on which block takes a job.
 *   - Every consumer arrives at every step, with keys or without, so that none falls a lap behind.
 *   - As in attention_hopper.cuh, a last tile holds rows of the next window. Such a query weighs
 *     nothing, as its log-sum-exp is infinite. Such a key has its dS cleared, and is not stored.
 *   - Shared memory is full, so boxes serve twice. O lies where the first dS will. dQ leaves by way
 *     of Q's box, and dK and dV by way of V's. */
#include "model/cuda/attention_gradients.cuh"

namespace {

constexpr int GROUPS = 3, CONSUMERS = GROUPS * WARPGROUP, HELPERS = WARPGROUP - WARP;
constexpr int ROUNDS = 2, ROUND_BOXES = 2 * GROUPS, STAGES = 3, STAGE_BOXES = 2 + GROUPS;
constexpr int SHARED_BYTES =
    SWIZZLE_BYTES + (ROUNDS * ROUND_BOXES + STAGES * STAGE_BOXES) * BOX_BYTES;

struct Round {
    TileOfHead keys; /* the first tile of them */
    int groups;      /* that have a tile; 0 ends the block's work */
    uint64_t loaded, empty;
};

struct Stage {
    QueryStatistics statistics;
    uint32_t kept[2 * GROUPS][TILE]; /* [32 keys][query] */
    uint64_t loaded, prepared, scored, empty;
};

static_assert(SHARED_BYTES + ROUNDS * sizeof(Round) + STAGES * sizeof(Stage) <=
              MOST_SHARED_BYTES<90>);

/* A place in a ring of COUNT slots, each of which has BOXES boxes. */
template <typename Slot, int COUNT, int BOXES, int FIRST_BOX>
struct Place {
    int index = 0, parity = 0;

    __device__ Slot *operator->() const {
        __shared__ Slot slots[COUNT];
        return &slots[index];
    }
    __device__ uint32_t box(int which) const {
        return box_at(FIRST_BOX + index * BOXES + which);
    }
    __device__ void wait(const uint64_t &barrier) const {
        mbarrier_wait(shared_address(&barrier), parity);
    }
    __device__ void wait_until_empty() const {
        mbarrier_wait(shared_address(&(*this)->empty), parity ^ 1);
    }
    __device__ void advance() {
        parity ^= index == COUNT - 1;
        index = index == COUNT - 1 ? 0 : index + 1;
    }
};

/* A round's boxes are K and V for each group. A stage's are Q, dO, and dS for each group. */
using RoundPlace = Place<Round, ROUNDS, ROUND_BOXES, 0>;
using StagePlace = Place<Stage, STAGES, STAGE_BOXES, ROUNDS * ROUND_BOXES>;
constexpr int D_SCORES = 2;

__device__ void arrive(const uint64_t &barrier) {
    mbarrier_arrive(shared_address(&barrier));
}

template <typename T>
__device__ T &shared_at(uint32_t address) {
    return *static_cast<T *>(__cvta_shared_to_generic(address));
}

/* The first warp of the last warpgroup. Its first lane speaks to TMA. */
template <typename T, bool DROPS>
struct Producer {
    const FusedArguments &fused;
    const CUtensorMap &contexts;
    RoundPlace round = {};
    StagePlace stage = {};

    __device__ void fetch_keys(TileOfHead keys, int groups) {
        round.wait_until_empty();
        if (threadIdx.x > 0)
            return;
        round->keys = keys;
        round->groups = groups;
        uint32_t loaded = shared_address(&round->loaded);
        mbarrier_arrive_expecting(loaded, 2 * groups * BOX_BYTES);
#pragma unroll 1
        for (int box = 0; box < 2 * groups; box++)
            tma_load(round.box(box), fused.qkv, keys.first_row + keys.position + box / 2 * TILE,
                     ((KEYS + box % 2) * fused.op.heads + keys.head) * BOX, loaded);
    }

    __device__ void fetch_queries(const HeadTile<T> &keys, int groups, int first) {
        stage.wait_until_empty();
        uint32_t loaded = shared_address(&stage->loaded);
        if (threadIdx.x == 0) {
            int row = keys.first_row + first, column = keys.head * BOX;
            mbarrier_arrive_expecting(loaded, 3 * BOX_BYTES);
            tma_load(stage.box(SCORED), fused.qkv, row, column, loaded);
            tma_load(stage.box(WEIGHTED), fused.d_context, row, column, loaded);
            tma_load(stage.box(D_SCORES), contexts, row, column, loaded);
        }
        /* A window starts at any row, so these are not aligned for TMA. */
        int words = DROPS ? min(2 * groups, DIVIDE_UP(keys.length - keys.position, 32)) : 0;
#pragma unroll 1
        for (int row = threadIdx.x; row < min(TILE, keys.length - first); row += WARP) {
            cp_async_word(&stage->statistics.rows[row].log_sum_exp,
                          keys.log_sum_exps() + first + row);
#pragma unroll 1
            for (int word = 0; word < words; word++)
                cp_async_word(&stage->kept[word][row],
                              keys.mask(keys.position + 32 * word) + first + row);
        }
        mbarrier_arrive_after_words(loaded);
    }

    __device__ void fetch_job(unsigned job) {
        unsigned heads = fused.op.heads, first_tile = fused.batch.first_tiles[job / heads];
        TileOfHead keys = {fused.batch.tiles[first_tile], first_tile, job % heads};
        keys = keys.made_uniform();
        for (int tiles = DIVIDE_UP(keys.length, TILE); tiles > 0; round.advance()) {
            /* Four go as two and two, which leaves the last consumer free for dQ. */
            int groups = tiles == 4 ? 2 : min(tiles, GROUPS);
            fetch_keys(keys, groups);
#pragma unroll 1
            for (int first = 0; first < keys.length; first += TILE, stage.advance())
                fetch_queries({fused.batch, fused.op, BOX, keys}, groups, first);
            keys = keys.at(keys.position + groups * TILE);
            tiles -= groups;
        }
    }

    /* A block asks after each job, so the very last to ask sets the count back to zero. */
    __device__ void run(unsigned *jobs_taken) {
        unsigned jobs = fused.batch.window_count * fused.op.heads;
        for (unsigned job = blockIdx.x; job < jobs;) {
            fetch_job(job);
            job = gridDim.x + uniform(threadIdx.x == 0 ? atomicInc(jobs_taken, jobs - 1) : 0);
        }
        fetch_keys({}, 0);
    }
};

/* For a piece of queries. They are the diagonal of dO O^T, which takes the fewest instructions. */
template <typename T>
__device__ void find_deltas(StagePlace stage, int piece, float factor) {
    Sums sums = {};
#pragma unroll
    for (int k = 0; k < BOX / PIECE; k++) {
        auto context = ldmatrix<T>(piece_in_box(stage.box(D_SCORES), piece, k));
        const uint32_t *w = context.words;
        mma(sums, ldmatrix<T>(piece_in_box(stage.box(WEIGHTED), piece, k)),
            Operand<T>{{w[0], w[2], w[1], w[3]}});
    }
    int row = Sums::row(0);
    QueryStatistic *own = &stage->statistics.rows[piece * PIECE + row];
    if (Sums::quad_column() == row / 2 * 2) {
        own[0].delta = (row % 2 ? sums[1] : sums[0]) * factor;
        own[8].delta = (row % 2 ? sums[7] : sums[6]) * factor;
    }
}

template <typename T>
__device__ void help(const FusedArguments &fused, int warp) {
    StagePlace stage;
    for (RoundPlace round; round.wait(round->loaded), uniform(round->groups) > 0; round.advance()) {
        HeadTile<T> keys(fused.batch, fused.op, BOX, round->keys.made_uniform());
        for (int first = 0; first < keys.length; first += TILE, stage.advance()) {
            stage.wait(stage->loaded);
#pragma unroll 1
            for (int piece = warp; piece < TILE_PIECES; piece += HELPERS / WARP)
                find_deltas<T>(stage, piece, fast_reciprocal(keys.keep_scale()));
            if (int row = threadIdx.x - WARP; row < TILE && first + row >= keys.length)
                stage->statistics.rows[row].log_sum_exp = INFINITY;
            arrive(stage->prepared);
        }
    }
}

/* A consumer with one tile of its own, and a spent box through which its results leave. */
template <typename T, bool DROPS>
struct Consumer : WgmmaBlock<T, Pass::BY_KEYS, 1, DROPS, ROUNDS * ROUND_BOXES, STAGE_BOXES> {
    using Base = typename Consumer::WgmmaBlock;
    using WarpSums = typename Base::WarpSums;
    uint32_t spent_box;
    static_assert(2 * sizeof(WarpSums) + Fp8Tile<>::bytes_for(TILE, BOX, 0, PACK) <= BOX_BYTES);

    __device__ Consumer(const FusedArguments &fused, TileOfHead tile, uint32_t own, uint32_t spent)
        : Base(fused, tile), spent_box(spent) {
        this->own_boxes = own;
    }

    template <typename Tile>
    __device__ const QueryStatistics &statistics(Tile tile) const {
        StagePlace stage = {tile.stage};
        return stage->statistics;
    }

    __device__ WarpSums &warp_sums(int which) const {
        return shared_at<WarpSums[2]>(spent_box)[which];
    }
    __device__ Fp8Tile<> fp8_tile() const {
        return {&shared_at<uint8_t>(spent_box + 2 * sizeof(WarpSums)), TILE, BOX, 0, PACK};
    }
    __device__ void sync() const {
        sync_some(1 + threadIdx.y, WARPGROUP);
    }
};

/* Only a reach needs sight(). No piece is skipped, as there are no registers for the branch. */
template <typename T, bool DROPS>
__device__ void add_to_keys(const Consumer<T, DROPS> &own, int group, int first, StagePlace stage,
                            BoxSums &d_keys, BoxSums &d_values) {
    uint32_t box = stage.box(D_SCORES + group);
    auto meet = [&](auto tile) {
        meet_queries(
            own, tile, d_keys, d_values, [&] { return stage->kept[2 * group + own.warp / 2]; },
            [&](int piece, const Operand<T> &d_scores) {
                stmatrix(piece_in_box(box, own.warp, piece), d_scores);
            });
    };
    if (own.reaches_all_of(first))
        meet(Swept<true>{stage.index, first, TILE});
    else
        meet(Swept<false>{stage.index, first, TILE});
    __syncwarp();
    if (own.warp * PIECE + own.lane % PIECE >= own.own_rows())
#pragma unroll
        for (int piece = 0; piece < TILE_PIECES; piece++)
            shared_at<uint4>(piece_in_box(box, own.warp, piece)) = {};
}

/* The last consumer's extra work in a step. It is the one that most often has no keys. */
template <typename T, bool DROPS>
__device__ void add_to_queries(const FusedArguments &fused, TileOfHead keys, int groups, int first,
                               RoundPlace round, StagePlace stage) {
    Consumer<T, DROPS> queries(fused, keys.at(first), 0, stage.box(SCORED));
    auto *carried = reinterpret_cast<float4 *>(queries.template scratch_at<CarriedTile>(first));
    auto carry = [&](int piece, int half) -> float4 & {
        return carried[(2 * piece + half) * WARPGROUP + threadIdx.x];
    };
    BoxSums sums = {}, before = {};
    if (keys.position > 0)
#pragma unroll
        for (int piece = 0; piece < TILE_PIECES; piece++) {
            float4 low = carry(piece, 0), high = carry(piece, 1);
            before[piece] = {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
        }
    stage.wait(stage->scored);
    constexpr Depth DEPTH = Depth::ACROSS_ROWS;
#pragma unroll 1
    for (int group = 0; group < groups; group++) {
        uint64_t left = box_descriptor(stage.box(D_SCORES + group));
        uint64_t right = box_descriptor(round.box(2 * group + SCORED));
        wgmma_fence();
#pragma unroll
        for (int k = 0; k < TILE_PIECES; k++)
            wgmma<T, DEPTH, DEPTH>(sums, left + k * DEEPER<DEPTH>, right + k * DEEPER<DEPTH>, true);
        wgmma_commit();
    }
    wgmma_wait<0>();
    sums_are_ready(sums);
    if (keys.position > 0)
#pragma unroll
        for (int i = 0; i < TILE_PIECES * Sums::COUNT; i++)
            sums[i / Sums::COUNT][i % Sums::COUNT] += before[i / Sums::COUNT][i % Sums::COUNT];
    if (keys.position + groups * TILE >= keys.length)
        store_gradient<D_QUERIES>(queries, sums);
    else
#pragma unroll
        for (int piece = 0; piece < TILE_PIECES; piece++) {
            const Sums &own = sums[piece];
            carry(piece, 0) = {own[0], own[1], own[2], own[3]};
            carry(piece, 1) = {own[4], own[5], own[6], own[7]};
        }
    async_proxy_fence();
    arrive(stage->empty);
}

template <typename T, bool DROPS>
__device__ void consume(const FusedArguments &fused, int group) {
    StagePlace stage;
    for (RoundPlace round; round.wait(round->loaded), uniform(round->groups) > 0; round.advance()) {
        TileOfHead keys = round->keys.made_uniform();
        int groups = uniform(round->groups);
        Consumer<T, DROPS> own(fused, keys.at(keys.position + group * TILE), round.box(2 * group),
                               round.box(2 * group + WEIGHTED));
        BoxSums d_keys = {}, d_values = {};
        for (int first = 0; first < keys.length; first += TILE, stage.advance()) {
            stage.wait(stage->loaded);
            stage.wait(stage->prepared);
            if (group < groups)
                add_to_keys(own, group, first, stage, d_keys, d_values);
            async_proxy_fence();
            arrive(stage->scored);
            if (group == GROUPS - 1)
                add_to_queries<T, DROPS>(fused, keys, groups, first, round, stage);
        }
        if (group < groups) {
            own.sync(); /* No warp is still reading V. */
            store_gradient<D_KEYS>(own, d_keys);
            store_gradient<D_VALUES>(own, d_values);
        }
        async_proxy_fence();
        arrive(round->empty);
    }
}

__device__ void clear_unused_partials(const FusedArguments &fused) {
    int width = PARTS * fused.op.heads * BOX;
    for (int tile = blockIdx.x; tile < fused.batch.tile_count; tile += gridDim.x)
        if (fused.batch.tiles[tile].length == 0)
            for (int i = threadIdx.y * WARPGROUP + threadIdx.x; i < width; i += CONSUMERS)
                fused.partials[size_t(tile) * width + i] = 0;
}

template <typename T, bool DROPS>
__global__ void __launch_bounds__(CONSUMERS + WARPGROUP, 1)
    window_kernel(__grid_constant__ const FusedArguments fused,
                  __grid_constant__ const CUtensorMap contexts, unsigned *jobs_taken) {
    int group = uniform(threadIdx.y);
    if (group == GROUPS && threadIdx.x == 0) {
        for (RoundPlace round; round.parity == 0; round.advance()) {
            mbarrier_init(shared_address(&round->loaded), 1);
            mbarrier_init(shared_address(&round->empty), CONSUMERS);
        }
        for (StagePlace stage; stage.parity == 0; stage.advance()) {
            mbarrier_init(shared_address(&stage->loaded), WARP + 1);
            mbarrier_init(shared_address(&stage->prepared), HELPERS);
            mbarrier_init(shared_address(&stage->scored), CONSUMERS);
            mbarrier_init(shared_address(&stage->empty), WARPGROUP);
        }
        async_proxy_fence();
        prefetch_tensor_map(fused.qkv);
        prefetch_tensor_map(fused.d_context);
        prefetch_tensor_map(contexts);
    }
    __syncthreads();
    wait_for_previous_kernel();
    if (group == GROUPS) {
        shrink_registers<32>();
        if (int warp = uniform(threadIdx.x / WARP); warp > 0)
            help<T>(fused, warp - 1);
        else
            Producer<T, DROPS>{fused, contexts}.run(jobs_taken);
    } else {
        grow_registers<160>();
        clear_unused_partials(fused);
        consume<T, DROPS>(fused, group);
    }
}

} // namespace

bool window_kernel_fits(const CudaDevice &device, const Batch &batch, const AttentionOp &op) {
    return device.capability == 90 && op.head_size == BOX && batch.is_short &&
           (op.mask || op.dropout.threshold == 0);
}

void launch_window_kernel(CudaDevice &device, const FusedArguments &arguments) {
    const AttentionOp &op = arguments.op;
    int blocks = MIN_OF(device.multiprocessors, arguments.batch.window_count * op.heads);
    with_16_bit_type(device.precision, [&](auto tag) {
        using T = TYPE_IN(tag);
        launch(device, op.dropout.threshold ? window_kernel<T, true> : window_kernel<T, false>,
               {dim3(blocks), dim3(WARPGROUP, GROUPS + 1), STREAM_MAIN, SHARED_BYTES}, arguments,
               tensor_map(device, op.context, arguments.batch.rows, op.heads * BOX),
               device.jobs_taken);
    });
}
