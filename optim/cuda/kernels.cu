/* A CUDA block takes one PARAMETER_BLOCK. Such short blocks give way quickly to the next forward
 * pass, which runs beside the update on a stream of higher priority. */
#include "optim/kernels.h"

#include "model/cuda/fp8_tile.cuh"

namespace {

constexpr int PER_THREAD = 4, THREADS = PARAMETER_BLOCK / PER_THREAD;

template <typename T>
using Values = Pack<T, PER_THREAD>;

/* An index counts Values from the start of a run. */
__device__ size_t own_index() {
    return size_t(blockIdx.x) * THREADS + threadIdx.x;
}

/* Gigabytes go by once, so they are marked as streaming and spare the cache. */
template <typename T>
using Bits = std::conditional_t<sizeof(T) == 4, uint4, uint2>;

template <typename T>
__device__ Values<T> load(const void *buffer, size_t index = own_index()) {
    Bits<T> bits = __ldcs(static_cast<const Bits<T> *>(buffer) + index);
    Values<T> values;
    memcpy(&values, &bits, sizeof bits);
    return values;
}

template <typename T, typename Value>
__device__ void store(void *buffer, size_t index, Value value) {
    Values<T> values = Values<T>::of(value);
    Bits<T> bits;
    memcpy(&bits, &values, sizeof bits);
    __stcs(static_cast<Bits<T> *>(buffer) + index, bits);
}

template <typename Moment>
struct ThreadState {
    size_t index;
    WeightState each[PER_THREAD];

    ThreadState() = default;

    __device__ explicit ThreadState(const UpdateRun &run, size_t at = own_index()) : index(at) {
        auto master = load<float>(run.master, index);
        auto first = load<Moment>(run.first, index), second = load<Moment>(run.second, index);
#pragma unroll
        for (int i = 0; i < PER_THREAD; i++)
            each[i] = {master[i], first[i], second[i]};
    }

    __device__ void store_moments(const UpdateRun &run, const StepFactors &factors) {
        if constexpr (!std::is_same_v<Moment, float>) {
            auto first = uint32_t(run.first_block * PARAMETER_BLOCK + index * PER_THREAD);
#pragma unroll
            for (int i = 0; i < PER_THREAD; i++)
                round_moments(&each[i], first + i, &factors);
        }
        store<Moment>(run.first, index, [&](int i) { return each[i].first; });
        store<Moment>(run.second, index, [&](int i) { return each[i].second; });
    }

    template <typename Weight>
    __device__ void store_weights(const UpdateRun &run) const {
        store<float>(run.master, index, [&](int i) { return each[i].weight; });
        if (run.weights)
            store<Weight>(run.weights, index, [&](int i) { return each[i].weight; });
    }
};

template <typename Gradient>
__global__ void accumulate_kernel(float *sums, const void *gradients, bool restart) {
    auto added = load<Gradient>(gradients);
    auto before = restart ? Values<float>{} : load<float>(sums);
    store<float>(sums, own_index(), [&](int i) { return before[i] + added[i]; });
}

constexpr int MEASURE_THREADS = 512;

template <typename Gradient>
__global__ void __launch_bounds__(MEASURE_THREADS)
    measure_kernel(const Pack<Gradient> *gradients, size_t packs, float *parts) {
    constexpr int IN_FLIGHT = 4;
    constexpr size_t STRIDE = NORM_PARTS * MEASURE_THREADS;
    float sum = 0;
    for (size_t first = blockIdx.x * MEASURE_THREADS + threadIdx.x; first < packs;
         first += IN_FLIGHT * STRIDE) {
        Pack<Gradient> values[IN_FLIGHT] = {};
#pragma unroll
        for (int step = 0; step < IN_FLIGHT; step++)
            if (first + step * STRIDE < packs)
                values[step] = gradients[first + step * STRIDE];
#pragma unroll
        for (int step = 0; step < IN_FLIGHT; step++)
#pragma unroll
            for (int i = 0; i < PACK; i++)
                sum += values[step][i] * values[step][i];
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0)
        parts[blockIdx.x] = sum;
}

__global__ void __launch_bounds__(MEASURE_THREADS)
    decide_kernel(UpdateRecipe recipe, const float *parts, int part_count,
                  OptimizerScalars *scalars, LossState *loss) {
    double sum = 0;
    for (int part = threadIdx.x; part < part_count; part += blockDim.x)
        sum += parts[part];
    sum = block_sum(sum);
    if (threadIdx.x == 0)
        decide_step(&recipe, sum, scalars, loss);
}

template <typename Weight, typename Moment, typename Gradients>
__device__ void adam_step(const UpdateRun &run, ThreadState<Moment> &state, Gradients gradients,
                          StepFactors factors, BlockOwner owner) {
    if (factors.skip)
        return;
    factors.rate *= owner.rate_factor;
#pragma unroll
    for (int i = 0; i < PER_THREAD; i++)
        adam_update(&state.each[i], gradients[i], owner.decays, &run.constants, &factors);
    state.store_moments(run, factors);
    state.template store_weights<Weight>(run);
}

template <typename Gradient, typename Weight, typename Moment>
__global__ void __launch_bounds__(THREADS) adam_kernel(UpdateRun run) {
    ThreadState<Moment> state(run);
    auto gradients = load<Gradient>(run.gradients);
    adam_step<Weight>(run, state, gradients, *run.factors, run.owners[blockIdx.x]);
}

/* For a cast, a CUDA block takes a square tile of a matrix instead. */
constexpr int SIDE = FP8_MULTIPLE, TILE_BLOCKS = SIDE * SIDE / PARAMETER_BLOCK;
constexpr int ACROSS = SIDE / PER_THREAD, STEPS = SIDE * ACROSS / THREADS;

struct WeightTile {
    const Fp8Tensor *matrix;
    size_t matrix_start; /* in the run */
    int row, column;

    __device__ explicit WeightTile(const Fp8Weights &fp8) : matrix(fp8.matrices) {
        unsigned tile = blockIdx.x;
        for (unsigned tiles; tile >= (tiles = matrix->rows / SIDE * (matrix->columns / SIDE));
             matrix++)
            tile -= tiles;
        matrix_start = size_t(blockIdx.x - tile) * SIDE * SIDE;
        row = tile / (matrix->columns / SIDE) * SIDE;
        column = tile % (matrix->columns / SIDE) * SIDE;
    }

    __device__ static int own_row(int step) {
        return (step * THREADS + threadIdx.x) / ACROSS;
    }

    __device__ size_t own_index(int step) const {
        return (matrix_start + size_t(row + own_row(step)) * matrix->columns + column) /
                   PER_THREAD +
               threadIdx.x % ACROSS;
    }
};

template <typename Gradient, typename Weight, typename Moment>
__global__ void __launch_bounds__(THREADS)
    adam_and_cast_kernel(UpdateRun run, __grid_constant__ const Fp8Weights fp8) {
    auto bytes = Fp8Tile<>::in_shared_memory<SIDE, SIDE>();
    WeightTile tile(fp8);
    ThreadState<Moment> states[STEPS];
    Values<Gradient> gradients[STEPS];
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
        states[step] = ThreadState<Moment>(run, tile.own_index(step));
        gradients[step] = load<Gradient>(run.gradients, tile.own_index(step));
    }
    StepFactors factors = *run.factors;
    BlockOwner owner = run.owners[tile.matrix_start / PARAMETER_BLOCK];
    Caster<FP8_E4M3> caster(tile.matrix->scale);
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
        adam_step<Weight>(run, states[step], gradients[step], factors, owner);
        auto weights = Values<Weight>::of([&](int i) { return states[step].each[i].weight; });
        bytes.at<uint32_t>(tile.own_row(step), threadIdx.x % ACROSS * PER_THREAD) =
            caster.pair(weights[0], weights[1]) | caster.pair(weights[2], weights[3]) << 16;
    }
    caster.raise_amax();
    __syncthreads();
    bytes.store<THREADS, false>(*tile.matrix, tile.row, tile.column, SIDE);
}

template <typename Gradient, typename Moment>
__global__ void __launch_bounds__(THREADS) lamb_moments_kernel(UpdateRun run) {
    StepFactors factors = *run.factors;
    if (factors.skip)
        return;
    ThreadState<Moment> state(run);
    auto gradients = load<Gradient>(run.gradients);
    float decays = run.owners[blockIdx.x].decays;
    LambNorms norms = {};
#pragma unroll
    for (int i = 0; i < PER_THREAD; i++) {
        advance_moments(&state.each[i], gradients[i], decays, &run.constants, &factors);
        float step = direction(state.each[i], decays, &run.constants);
        norms.weight += state.each[i].weight * state.each[i].weight;
        norms.direction += step * step;
    }
    state.store_moments(run, factors);
    norms = {block_sum(norms.weight), block_sum(norms.direction)};
    if (threadIdx.x == 0)
        run.block_norms[blockIdx.x] = norms;
}

/* A CUDA block takes a parameter. */
__global__ void __launch_bounds__(MEASURE_THREADS)
    lamb_norms_kernel(const LambNorms *block_norms, const int32_t *first_blocks,
                      LambNorms *parameter_norms) {
    LambNorms norms = {};
    int end = first_blocks[blockIdx.x + 1];
    for (int block = first_blocks[blockIdx.x] + threadIdx.x; block < end; block += blockDim.x) {
        norms.weight += block_norms[block].weight;
        norms.direction += block_norms[block].direction;
    }
    norms = {block_sum(norms.weight), block_sum(norms.direction)};
    if (threadIdx.x == 0)
        parameter_norms[blockIdx.x] = norms;
}

template <typename Weight, typename Moment>
__global__ void __launch_bounds__(THREADS) lamb_weights_kernel(UpdateRun run) {
    ThreadState<Moment> state(run);
    StepFactors factors = *run.factors;
    BlockOwner owner = run.owners[blockIdx.x];
    if (factors.skip)
        return;
    factors.rate *= owner.rate_factor;
    float step_size =
        lamb_step_size(run.parameter_norms[owner.parameter], &run.constants, &factors);
#pragma unroll
    for (WeightState &each : state.each)
        each.weight -= step_size * direction(each, owner.decays, &run.constants);
    state.template store_weights<Weight>(run);
}

Launch on_update_stream(size_t blocks, int threads = THREADS) {
    return {dim3(unsigned(blocks)), dim3(threads), STREAM_UPDATE};
}

void accumulate(Device *device, float *sums, const void *gradients, size_t blocks, bool restart) {
    with_type(device->precision, [&](auto tag) {
        launch(cuda_of(device), accumulate_kernel<TYPE_IN(tag)>, on_update_stream(blocks), sums,
               gradients, restart);
    });
}

void measure(Device *device, const UpdateRun *run, float *parts) {
    with_type(run->gradient_precision, [&](auto tag) {
        using Gradient = TYPE_IN(tag);
        launch(cuda_of(device), measure_kernel<Gradient>,
               on_update_stream(NORM_PARTS, MEASURE_THREADS),
               static_cast<const Pack<Gradient> *>(run->gradients),
               run->blocks * (PARAMETER_BLOCK / PACK), parts);
    });
}

void decide(Device *device, const UpdateRecipe *recipe, const float *parts, int part_count,
            OptimizerScalars *scalars, LossState *loss) {
    launch(cuda_of(device), decide_kernel, on_update_stream(1, MEASURE_THREADS), *recipe, parts,
           part_count, scalars, loss);
}

/* Calls `use` with the Types of `precision` and of the run's moments. */
template <typename Use>
void with_types(Precision precision, const UpdateRun *run, Use use) {
    bool wide = run->moment_precision == PRECISION_FP32;
    with_type(precision,
              [&](auto tag) { wide ? use(tag, Type<float>()) : use(tag, Type<__nv_bfloat16>()); });
}

template <typename Gradient, typename Weight, typename Moment>
void launch_adam(CudaDevice &device, const UpdateRun &run) {
    if (!run.fp8)
        launch(device, adam_kernel<Gradient, Weight, Moment>, on_update_stream(run.blocks), run);
    else if constexpr (sizeof(Weight) == 2) /* See fp8_check(). */
        launch(device, adam_and_cast_kernel<Gradient, Weight, Moment>,
               on_update_stream(run.blocks / TILE_BLOCKS), run, *run.fp8);
}

void adam(Device *device, const UpdateRun *run) {
    with_types(device->precision, run, [&](auto weight, auto moment) {
        using Weight = TYPE_IN(weight);
        using Moment = TYPE_IN(moment);
        run->gradient_precision == PRECISION_FP32
            ? launch_adam<float, Weight, Moment>(cuda_of(device), *run)
            : launch_adam<Weight, Weight, Moment>(cuda_of(device), *run);
    });
}

void lamb_moments(Device *device, const UpdateRun *run) {
    with_types(run->gradient_precision, run, [&](auto gradient, auto moment) {
        launch(cuda_of(device), lamb_moments_kernel<TYPE_IN(gradient), TYPE_IN(moment)>,
               on_update_stream(run->blocks), *run);
    });
}

void lamb_norms(Device *device, const LambNorms *block_norms, const int32_t *first_blocks,
                int parameters, LambNorms *parameter_norms) {
    launch(cuda_of(device), lamb_norms_kernel, on_update_stream(parameters, MEASURE_THREADS),
           block_norms, first_blocks, parameter_norms);
}

void lamb_weights(Device *device, const UpdateRun *run) {
    with_types(device->precision, run, [&](auto weight, auto moment) {
        launch(cuda_of(device), lamb_weights_kernel<TYPE_IN(weight), TYPE_IN(moment)>,
               on_update_stream(run->blocks), *run);
    });
}

} // namespace

const OptimizerKernels *optimizer_cuda_kernels() {
    static const OptimizerKernels kernels = {accumulate, measure,      decide,     adam,
                                             true,       lamb_moments, lamb_norms, lamb_weights};
    return &kernels;
}
