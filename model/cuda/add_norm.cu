/* Bias, dropout, residual and LayerNorm in one kernel each way.
 *
 * The threads along x hold a row between them, one pack each, and take a run of ROWS rows at a
 * time. Owning columns keeps the parameter gradients in a few registers; several rows keep loads in
 * flight and share the barriers.
 *
 * A TILED block stays on its multiprocessor and takes tiles of several runs, which its threadIdx.y
 * share. That keeps the partial sums few, and gathers rows for a transposed copy in FP8. */
#include "model/cuda/fp8_tile.cuh"
#include "model/cuda/ops.cuh"

namespace {

constexpr int ROWS = 4;

/* A tile this high fills a sector in each transposed column. Parts of sectors are slow to write. */
constexpr int TILE_ROWS = 32, TILE_BYTES = 32 << 10, RUN_GAP = 2 * PACK;
constexpr int MOST_THREADS = 1024;

/* Replaces each value by its sum over the threads along x. Calls in a row take turns at the two
 * `buffer`s, as a slow warp may still be reading the last one's. With a barrier for each
 * threadIdx.y, one's loads overlap another's arithmetic. */
template <bool TILED, int COUNT>
__device__ void sum_over_x(float (&values)[COUNT], int buffer) {
    __shared__ __align__(16) float shared[2][MOST_THREADS / WARP][COUNT];
    int warps = blockDim.x / WARP;
    auto *own = shared[buffer] + threadIdx.y * warps;
    constexpr int GROUP = WARP / COUNT;
    float sum = lane_sum<GROUP>(sum_over_groups(values));
    if (threadIdx.x % GROUP == 0)
        own[threadIdx.x / WARP][threadIdx.x % WARP / GROUP] = sum;
    TILED ? sync_some(1 + threadIdx.y, blockDim.x) : __syncthreads();
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        values[i] = own[0][i];
#pragma unroll 1
    for (int warp = 1; warp < warps; warp++)
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            values[i] += own[warp][i];
}

/* Dropout for this thread's pack in ROWS rows. Four packs make a word of keep bits, so each of four
 * neighbouring lanes draws one row's word for all of them. */
struct PackDropout {
    static_assert(ROWS * PACK == 32);
    Dropout dropout;
    uint64_t key = 0;
    int window = 0, place = 0;
    uint32_t keep = UINT32_MAX; /* bit PACK r + i is for value i of row r */

    /* Only loads, so that other loads can come between this and draw(). */
    __device__ PackDropout(const Batch &batch, Dropout of_op, int first_row) : dropout(of_op) {
        if (dropout.threshold == 0)
            return;
        key = batch.header->dropout_key;
        window = batch.window_ids[first_row + threadIdx.x % ROWS];
        place = batch.places[first_row + threadIdx.x % ROWS];
    }

    __device__ void draw() {
        if (dropout.threshold == 0)
            return;
        int member = threadIdx.x % ROWS;
        uint32_t word = dropout_keep_bits(dropout, key, window, 0, place, threadIdx.x / ROWS);
        keep = 0;
#pragma unroll
        for (int r = 0; r < ROWS; r++)
            keep |= (__shfl_sync(ALL_LANES, word, r, ROWS) >> PACK * member & 0xFF) << PACK * r;
    }

    __device__ bool keeps(int r, int i) const {
        return keep >> (PACK * r + i) & 1;
    }
};

struct Arguments : AddNormOp {
    Batch batch;
    float keep_scale;
    float per_value; /* 1 / width */
    int tile_rows;   /* the most: a power of two */
};

__device__ Fp8Tile<> staged_tile() {
    extern __shared__ __align__(PACK) uint8_t memory[];
    return {memory, TILE_ROWS, blockDim.x * PACK, 0, RUN_GAP};
}

/* Stores the rows in FP8, and leaves them as run number `run` of the tile. */
template <Fp8Format FORMAT, bool TILED, typename T>
__device__ void cast_rows(const Fp8Tensor &tensor, const Pack<T> (&rows)[ROWS], int first_row,
                          int run) {
    int column = threadIdx.x * PACK;
    Caster<FORMAT> caster(tensor.scale);
    if (column < tensor.columns) {
        uint2 *first = &in_row<uint2>(tensor, first_row, column);
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            uint2 bytes = caster.pack([&](int i) { return rows[r][i]; });
            lines_on(first, r, tensor.columns) = bytes;
            if constexpr (TILED)
                staged_tile().from_run(run).at(r, column) = bytes;
        }
    }
    caster.raise_amax();
}

__device__ void store_transposed_tile(const Fp8Tensor &tensor, int top, int runs) {
    __syncthreads();
    unsigned thread = threadIdx.y * blockDim.x + threadIdx.x, shift = __ffs(runs) - 1;
#pragma unroll 1
    for (unsigned column = (thread >> shift) * PACK; column < tensor.columns;
         column += (blockDim.x * blockDim.y >> shift) * PACK)
        staged_tile().store_run(tensor, top, 0, thread & (runs - 1), column);
    __syncthreads();
}

/* Calls use(first row, its run's number in the tile) for this threadIdx.y's share of the block's
 * tiles. The blocks take a tile each, wave after wave. The last wave's are as low as its rows
 * allow, so that a few rows too many do not cost a whole wave. */
template <bool FP8, typename Use>
__device__ void for_each_run(const Arguments &op, const Fp8Tensor &cast, Use use) {
    /* The grid is a line, along either axis. */
    int blocks = gridDim.x * gridDim.y, block = blockIdx.x + blockIdx.y, height = op.tile_rows;
    for (int start = 0; start < op.batch.rows; start += blocks * height) {
        while (height > ROWS && start + blocks * height / 2 >= op.batch.rows)
            height /= 2;
        int top = start + block * height;
        if (top >= op.batch.rows)
            return;
        int run = uniform(threadIdx.y);
#pragma unroll 1
        for (; run < height / ROWS; run += blockDim.y)
            use(top + run * ROWS, run);
        /* Racecheck reports false hazards once warps have passed unequal numbers of barriers. This
         * evens out the backward pass; the forward pass is uneven only in its last wave. */
        if (run - int(threadIdx.y) < height / ROWS)
            sync_some(1 + threadIdx.y, blockDim.x);
        if (FP8)
            store_transposed_tile(cast, top, height / ROWS);
    }
}

/* `values` are used up. */
template <typename C, bool FP8, bool TILED>
__device__ void normalize(const Arguments &op, C columns, float (&values)[ROWS][PACK],
                          int first_row, int run) {
    auto gamma = columns.load(op.gamma), beta = columns.load(op.beta);
    float totals[ROWS] = {}, squares[ROWS] = {};
#pragma unroll
    for (int r = 0; r < ROWS; r++)
#pragma unroll
        for (int i = 0; i < PACK; i++)
            totals[r] += values[r][i];
    sum_over_x<TILED>(totals, 0);
#pragma unroll
    for (int r = 0; r < ROWS; r++)
#pragma unroll
        for (int i = 0; i < PACK; i++) {
            values[r][i] -= totals[r] * op.per_value;
            if (columns.has(i))
                squares[r] += values[r][i] * values[r][i];
        }
    sum_over_x<TILED>(squares, 1);
    typename C::Values normed[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        float inverse = rsqrtf(squares[r] * op.per_value + op.epsilon);
        normed[r] =
            C::Values::of([&](int i) { return values[r][i] * inverse * gamma[i] + beta[i]; });
        if (threadIdx.x == 0)
            reinterpret_cast<float2 *>(op.statistics)[first_row + r] = {totals[r] * op.per_value,
                                                                        inverse};
    }
    columns.store_rows(op.normed, first_row, normed);
    if constexpr (FP8)
        cast_rows<FP8_E4M3, TILED>(op.fp8_normed, normed, first_row, run);
}

template <typename C, bool FP8, bool TILED>
__device__ void forward_rows(const Arguments &op, C columns, int first_row, int run) {
    typename C::Values branch[ROWS], sum[ROWS];
    columns.load_rows(op.branch, first_row, branch);
    columns.load_rows(op.residual, first_row, sum);
    auto bias = columns.load(op.bias);
    PackDropout dropout(op.batch, op.dropout, first_row);
    dropout.draw();
    float values[ROWS][PACK];
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        sum[r] = C::Values::of([&](int i) {
            float residual = sum[r][i], added = branch[r][i] + bias[i];
            return dropout.keeps(r, i) ? fmaf(added, op.keep_scale, residual) : residual;
        });
        /* LayerNorm sees the sum as rounded, which is what the backward pass will see. */
#pragma unroll
        for (int i = 0; i < PACK; i++)
            values[r][i] = sum[r][i];
    }
    if (!op.gamma || op.sum != op.normed)
        columns.store_rows(op.sum, first_row, sum);
    if (op.gamma)
        normalize<C, FP8, TILED>(op, columns, values, first_row, run);
}

template <typename C, bool FP8, bool TILED>
__global__ void __launch_bounds__(MOST_THREADS)
    add_norm_kernel(__grid_constant__ const Arguments op) {
    wait_for_previous_kernel();
    C columns(threadIdx.x, op.width);
    if constexpr (TILED)
        for_each_run<FP8>(op, op.fp8_normed, [&](int first_row, int run) {
            forward_rows<C, FP8, TILED>(op, columns, first_row, run);
        });
    else
        forward_rows<C, FP8, TILED>(op, columns, blockIdx.x * ROWS, 0);
}

enum { D_BIAS, D_GAMMA, D_BETA, PARAMETER_GRADIENTS };

/* With n the normalised row and g = d_normed gamma, LayerNorm's gradient is
 * (g - mean(g) - n mean(g n)) / deviation. Without LayerNorm all of that reads as zero. */
template <typename C, bool FP8>
__device__ void backward_rows(const Arguments &op, C columns, int first_row, int run, int turn,
                              float (&sums)[PARAMETER_GRADIENTS][PACK]) {
    PackDropout dropout(op.batch, op.dropout, first_row);
    auto gamma = columns.load(op.gamma);
    float2 statistics[ROWS] = {};
#pragma unroll
    for (int r = 0; r < ROWS && op.gamma; r++)
        statistics[r] = reinterpret_cast<float2 *>(op.statistics)[first_row + r];
    typename C::Values sum[ROWS], d_normed[ROWS], d_sum[ROWS];
    columns.load_rows(op.gamma ? op.sum : nullptr, first_row, sum);
    columns.load_rows(op.gamma ? op.d_normed : nullptr, first_row, d_normed);
    columns.load_rows(op.d_sum, first_row, d_sum);
    /* The forward pass's tensor has left the cache, and this is likely the next run. */
    int ahead = first_row + blockDim.y * ROWS + threadIdx.x % ROWS;
    if (op.gamma && ahead < op.batch.rows)
        columns.prefetch(op.sum, ahead);
    dropout.draw();

    float n[ROWS][PACK], gradient[ROWS][PACK], totals[2 * ROWS] = {};
#pragma unroll
    for (int r = 0; r < ROWS; r++)
#pragma unroll
        for (int i = 0; i < PACK; i++) {
            auto [mean, inverse] = statistics[r];
            float g = d_normed[r][i] * gamma[i];
            n[r][i] = fmaf(sum[r][i], inverse, -mean * inverse);
            gradient[r][i] = g * inverse + d_sum[r][i];
            totals[2 * r] += g;
            totals[2 * r + 1] += g * n[r][i];
            sums[D_GAMMA][i] += d_normed[r][i] * n[r][i];
            sums[D_BETA][i] += d_normed[r][i];
        }
    sum_over_x<true>(totals, turn);

    typename C::Values d_residual[ROWS], d_branch[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        float factor = statistics[r].y * op.per_value;
        float shift = totals[2 * r] * factor, slope = totals[2 * r + 1] * factor;
        d_residual[r] =
            C::Values::of([&](int i) { return gradient[r][i] -= n[r][i] * slope + shift; });
        d_branch[r] = C::Values::of([&](int i) {
            float value = dropout.keeps(r, i) ? gradient[r][i] * op.keep_scale : 0;
            sums[D_BIAS][i] += value;
            return value;
        });
    }
    columns.store_rows(op.d_residual, first_row, d_residual);
    if constexpr (FP8)
        cast_rows<FP8_E5M2, true>(op.fp8_d_branch, d_branch, first_row, run);
    else
        columns.store_rows(op.d_branch, first_row, d_branch);
}

template <typename C, bool FP8>
__global__ void __launch_bounds__(MAX_SUMMING_THREADS)
    add_norm_backward_kernel(__grid_constant__ const Arguments op, float *partials) {
    wait_for_previous_kernel();
    C columns(threadIdx.x, op.width);
    float sums[PARAMETER_GRADIENTS][PACK] = {};
    int turn = 0;
    for_each_run<FP8>(op, op.fp8_d_branch, [&](int first_row, int run) {
        backward_rows<C, FP8>(op, columns, first_row, run, turn ^= 1, sums);
    });
#pragma unroll
    for (int which = 0; which < PARAMETER_GRADIENTS; which++)
        store_partials(partials, which, columns, sums[which]);
}

int threads_across(int width) {
    return ROUND_UP(DIVIDE_UP(width, PACK), WARP);
}

int tile_rows_for(int width) {
    int rows = TILE_ROWS;
    while (rows * threads_across(width) * PACK > TILE_BYTES)
        rows /= 2;
    return rows;
}

Launch tiled_launch(dim3 grid, int most_threads, int width, const Fp8Tensor &cast) {
    int across = threads_across(width), rows = tile_rows_for(width);
    return {grid, dim3(across, MIN_OF(most_threads / across, rows / ROWS)), STREAM_MAIN,
            cast.scale ? Fp8Tile<>::bytes_for(rows, across * PACK, 0, RUN_GAP) : 0};
}

Arguments arguments_of(const Batch &batch, const AddNormOp &op) {
    REQUIRE(batch.rows % TILE_ROWS == 0);
    return {op, batch, dropout_scale(op.dropout), 1.0f / float(op.width), tile_rows_for(op.width)};
}

/* Calls `use` with the Type of the Columns, and a constant that says whether to fill `cast`. */
template <typename Use>
void with_variant(Precision precision, int width, const Fp8Tensor &cast, Use use) {
    if (cast.scale)
        with_16_bit_type(precision, [&](auto tag) {
            use(Type<Columns<TYPE_IN(tag), true>>(), std::true_type());
        });
    else
        with_columns(precision, width, [&](auto tag) { use(tag, std::false_type()); });
}

} // namespace

/* Only a transposed copy needs whole tiles. Else the smallest blocks keep memory busiest. */
void cuda_add_norm(Device *base, const Batch *batch, const AddNormOp *op) {
    CudaDevice &device = cuda_of(base);
    bool tiled = op->fp8_normed.scale && op->fp8_normed.transposed;
    int runs = batch->rows / ROWS;
    Launch shape = tiled ? tiled_launch(MIN_OF(runs, device.multiprocessors), MOST_THREADS,
                                        op->width, op->fp8_normed)
                         : Launch{dim3(runs), dim3(threads_across(op->width))};
    with_variant(base->precision, op->width, op->fp8_normed, [&](auto tag, auto fp8) {
        using C = TYPE_IN(tag);
        launch(device,
               tiled ? add_norm_kernel<C, fp8.value, fp8.value>
                     : add_norm_kernel<C, fp8.value, false>,
               shape, arguments_of(*batch, *op));
    });
}

void cuda_add_norm_backward(Device *base, const Batch *batch, const AddNormOp *op) {
    CudaDevice &device = cuda_of(base);
    int parts = MIN_OF(device.multiprocessors, batch->rows / ROWS);
    Launch shape = tiled_launch(dim3(1, parts), MAX_SUMMING_THREADS, op->width, op->fp8_d_branch);
    float *partials = take_partials(device, parts,
                                    {{op->d_bias, op->width},
                                     {op->gamma ? op->d_gamma : nullptr, op->width},
                                     {op->gamma ? op->d_beta : nullptr, op->width}});
    with_variant(device.precision, op->width, op->fp8_d_branch, [&](auto tag, auto fp8) {
        launch(device, add_norm_backward_kernel<TYPE_IN(tag), fp8.value>, shape,
               arguments_of(*batch, *op), partials);
    });
}
