/* Blocks of attention_tiles.cuh for Hopper and head size 64. WgmmaBlock only multiplies, and
 * HopperBlock also fetches. That has the instructions that FlashAttention-3 uses, but no warp
 * specialization: a multiprocessor holds three or four warpgroups, and the tensor cores serve one
 * while the others work out their softmax.
 *
 * TMA fills a ring of stages, from which wgmma reads. The warp that is the last to finish with a
 * stage has it refilled, so that warps wait only for data, except in BY_KEYS: see refills().
 *
 * Invariants:
 *   - The sweep's tile n lies in stage n % STAGES, and has come when that stage's mbarrier ends
 *     phase n / STAGES. The own tiles come with tile 0.
 *   - Groups that share a block sweep the same tiles, so they have no reach.
 *   - TMA cannot stop at a window's end, so a last tile holds rows of the next window. They are
 *     finite. Swept ones are out of sight, and own ones are not stored. */
#ifndef MODEL_CUDA_ATTENTION_HOPPER_CUH
#define MODEL_CUDA_ATTENTION_HOPPER_CUH

#include "model/cuda/attention_tiles.cuh"
#include "model/cuda/hopper.cuh"

static_assert(TILE == BOX && TILE_THREADS == WARPGROUP);

/* The address of a box in the block's dynamic shared memory, which has SWIZZLE_BYTES to spare. */
__device__ inline uint32_t box_at(int index) {
    extern __shared__ char memory[];
    return ROUND_UP(shared_address(memory), SWIZZLE_BYTES) + index * BOX_BYTES;
}

/* A Block's products. Its own tensors' boxes lie together, and so do those that a stage sweeps. The
 * stages start at box FIRST_BOX, and lie STAGE_BOXES apart. */
template <typename T, Pass PASS, int GROUPS, bool DROPS, int FIRST_BOX, int STAGE_BOXES>
struct WgmmaBlock : TileBlock<T, BOX, PASS, GROUPS, DROPS> {
    using Base = TileBlock<T, BOX, PASS, GROUPS, DROPS>;
    using Base::Base;
    using Dots = BoxSums[Base::OWN_TENSORS];

    uint32_t own_boxes = box_at(this->group() * Base::OWN_TENSORS);

    __device__ static uint32_t swept_box(int stage, int tensor) {
        return box_at(FIRST_BOX + stage * STAGE_BOXES + tensor);
    }

    template <typename Tile>
    __device__ void start_dots(Dots &dots, Tile tile) const {
        constexpr Depth DEPTH = Depth::ALONG_ROWS;
        wgmma_fence();
#pragma unroll
        for (int tensor = 0; tensor < Base::OWN_TENSORS; tensor++) {
            uint64_t own = box_descriptor(own_boxes + tensor * BOX_BYTES);
            uint64_t swept = box_descriptor(swept_box(tile.stage, tensor));
#pragma unroll
            for (int k = 0; k < BOX / PIECE; k++)
                wgmma<T, DEPTH>(dots[tensor], own + k * DEEPER<DEPTH>, swept + k * DEEPER<DEPTH>,
                                k > 0);
        }
        wgmma_commit();
    }

    __device__ void finish_dots(Dots &dots) const {
        wgmma_wait<0>();
#pragma unroll
        for (BoxSums &sums : dots)
            sums_are_ready(sums);
    }

    template <typename Tile>
    __device__ Sums dot(const Dots &dots, Tile, Tensor tensor, int piece) const {
        return dots[tensor][piece];
    }

    /* A warpgroup multiplies as one, so a piece that this warp need not meet comes as zeros. */
    template <typename Tile>
    __device__ void mix(BoxSums &result, const Operand<T> &weights, Tile tile, Tensor tensor,
                        int piece) const {
        constexpr Depth DEPTH = Depth::ACROSS_ROWS;
        wgmma_fence();
        wgmma<T, DEPTH>(result, weights,
                        box_descriptor(swept_box(tile.stage, tensor)) + piece * DEEPER<DEPTH>,
                        true);
    }

    template <typename... Results>
    __device__ void finish_mixes(Results &...results) const {
        wgmma_commit();
        wgmma_wait<0>();
        (sums_are_ready(results), ...);
    }
};

template <typename T, Pass PASS, int GROUPS, bool DROPS>
struct HopperBlock : WgmmaBlock<T, PASS, GROUPS, DROPS, GROUPS * own_tensors(PASS), 2> {
    using Base = typename HopperBlock::WgmmaBlock;
    using Base::OWN_TENSORS, Base::swept_box;
    /* The registers decide how many blocks are resident, and the stages take what is left. */
    static constexpr int RESIDENT = (PASS == Pass::FORWARD ? 4 : 3) / GROUPS;
    static constexpr int STAGES = RESIDENT == 4 ? 2 : RESIDENT == 3 ? 3 : 4;
    static constexpr bool SAVES_MASK = true;
    static constexpr int OWN_BOXES = GROUPS * OWN_TENSORS;
    static constexpr int SHARED_BYTES = SWIZZLE_BYTES + (OWN_BOXES + 2 * STAGES) * BOX_BYTES;
    static_assert(RESIDENT * SHARED_BYTES <= MOST_SHARED_BYTES<90>);

    struct Ring {
        QueryStatistics statistics[PASS == Pass::BY_KEYS ? STAGES : 1];
        uint64_t full[STAGES];
        unsigned finished[STAGES]; /* warps that are done with the stage's tile; not in BY_KEYS */
    };

    __device__ explicit HopperBlock(const FusedArguments &fused) : Base(fused) {}

    __device__ static Ring &ring() {
        __shared__ Ring memory;
        return memory;
    }
    __device__ static uint32_t full(int stage) {
        return shared_address(&ring().full[stage]);
    }

    __device__ void copy_rows(uint32_t box, int tensor, bool of_keys, int first, int stage) const {
        const FusedArguments &fused = this->arguments;
        int part = of_keys ? KEYS + tensor : QUERIES;
        tma_load(box, of_keys || tensor == SCORED ? fused.qkv : fused.d_context,
                 this->first_row + first, part * this->hidden + this->head * BOX, full(stage));
    }

    __device__ void copy(int stage, int first, int other_bytes = 0) const {
        constexpr int STATISTICS_BYTES = PASS == Pass::BY_KEYS ? sizeof(QueryStatistics) : 0;
        mbarrier_arrive_expecting(full(stage), 2 * BOX_BYTES + STATISTICS_BYTES + other_bytes);
#pragma unroll
        for (int tensor = 0; tensor < 2; tensor++)
            copy_rows(swept_box(stage, tensor), tensor, PASS != Pass::BY_KEYS, first, stage);
        if constexpr (PASS == Pass::BY_KEYS)
            tma_load_bytes(shared_address(&ring().statistics[stage]), this->statistics_at(first),
                           STATISTICS_BYTES, full(stage));
    }

    __device__ void start() const {
        if (threadIdx.x == 0 && this->group() == 0) {
            for (int stage = 0; stage < STAGES; stage++) {
                mbarrier_init(full(stage), 1);
                ring().finished[stage] = 0;
            }
            async_proxy_fence();
            int first = this->sweep_start();
            copy(0, first, OWN_BOXES * BOX_BYTES);
#pragma unroll
            for (int box = 0; box < OWN_BOXES; box++)
                copy_rows(box_at(box), box % OWN_TENSORS, PASS == Pass::BY_KEYS,
                          this->position + box / OWN_TENSORS * TILE, 0);
            for (int stage = 1; stage < STAGES && first + stage * TILE < this->sweep_end(); stage++)
                copy(stage, first + stage * TILE);
        }
    }

    /* Whether this thread is to refill a stage that its warp has finished with. A count orders no
     * memory, so where lanes read the stage's statistics themselves, all meet first. */
    __device__ bool refills(int stage) const {
        constexpr unsigned LAST = GROUPS * WARPGROUP / WARP - 1;
        if constexpr (PASS == Pass::BY_KEYS) {
            __syncthreads();
            return threadIdx.x == 0 && this->group() == 0;
        }
        return this->lane == 0 && atomicInc(&ring().finished[stage], LAST) == LAST;
    }

    template <typename Use>
    __device__ void sweep(Use use) const {
        __syncthreads(); /* The barriers are ready. */
        int end = this->sweep_end(), stage = 0, parity = 0;
        for (int first = this->sweep_start(); first < end; first += TILE) {
            mbarrier_wait(full(stage), parity);
            this->visit(use, stage, first);
            int next = first + STAGES * TILE;
            if (next < end && refills(stage))
                copy(stage, next);
            __syncwarp();
            parity ^= stage == STAGES - 1;
            stage = stage == STAGES - 1 ? 0 : stage + 1;
        }
    }

    template <typename Tile>
    __device__ const QueryStatistics &statistics(Tile tile) const {
        return ring().statistics[tile.stage];
    }
};

#endif
