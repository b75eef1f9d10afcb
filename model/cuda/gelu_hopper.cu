/* GELU as the epilogue of the GEMMs on either side of it, so that the widest tensor of a layer
 * makes no trip to memory of its own. cuBLASLt has such epilogues (GELU_AUX, DGELU_BGRAD) only for
 * the tanh form.
 *
 *     forward    z = input W_up^T + bias --+--> gelu(z) --> up.output
 *                                          +--> gelu'(z) --> saved
 *                                                              |
 *     backward   d_output W_down (dgrad) ------------------> times --+--> dz, over `saved`
 *                                                                    +--> column sums --> d_bias
 *
 * In FP8, gelu(z) and dz are cast as they are made, and never reach memory in 16 bits. One cheaper
 * formula then serves for both forms of GELU.
 *
 * Invariants:
 *   - `saved` holds GELU's slope, where gelu.cu keeps its argument. So hopper_gelu_fits() must give
 *     both passes the same answer.
 *   - Both GEMMs have the same output tiles, and a slope is read by the lane with the same place in
 *     the tile as the one that wrote it. Within every 32 columns, slopes can therefore stay in the
 *     order of its registers, and in FP8 throughout. The output and dz are in column order.
 *   - In 16 bits, a lane writes dz over the very bytes whose slopes it has fetched.
 *   - Rows past the end count as zeros in the column sums, and are never stored. In FP8 they add
 *     gelu(bias) to the magnitudes seen, which can only make a scale more careful. */
#include "model/cuda/hopper_writers.cuh"

namespace {

using namespace hopper;

template <typename T, Gelu KIND, typename Output>
struct GeluEpilogue {
    using Left = typename Output::Left;
    static constexpr Depth RIGHT = Depth::ALONG_ROWS;
    static constexpr Boxes BOXES = Boxes::SIDE_BY_SIDE;
    Tensor<T> values;
    Fp8Target fp8;
    void *saved;
    const void *bias;

    struct Fetched {
        Pack<T> biases[CHUNKS];
    };

    __device__ Output writer() const {
        return Output(values, fp8);
    }

    __device__ Fetched fetch(TilePlace tile) const {
        Fetched fetched = {};
#pragma unroll
        for (int chunk = 0; chunk < CHUNKS; chunk++)
#pragma unroll
            for (int i = 0; i < PACK; i += 2)
                fetched.biases[chunk].words[i / 2] = static_cast<const uint32_t *>(
                    bias)[(tile.column + chunk * CHUNK + column_in_chunk(i)) / 2];
        return fetched;
    }

    __device__ void store(TilePlace tile, TileSums &sums, Fetched &fetched, Output &output) const {
        typename Output::Slopes slopes = {saved, values.rows, values.columns};
#pragma unroll
        for (int r = 0; r < LANE_ROWS; r++)
#pragma unroll
            for (int chunk = 0; chunk < CHUNKS; chunk++) {
                auto slope = output.template put_gelu<KIND>(tile, r, chunk, [&](int i) {
                    return chunk_value(sums[r / 2], chunk, r % 2, i) * output.unit +
                           fetched.biases[chunk][i];
                });
                if (slopes.has(tile, r) && saved)
                    slopes.pack(tile, r, chunk) = slope;
            }
        output.finish(tile);
    }
};

template <typename T, typename Output>
struct GeluBackwardEpilogue {
    using Left = typename Output::Left;
    static constexpr Depth RIGHT = sizeof(Left) == 1 ? Depth::ALONG_ROWS : Depth::ACROSS_ROWS;
    static constexpr Boxes BOXES = Boxes::SIDE_BY_SIDE;
    typename Output::Slopes slopes;
    Fp8Target fp8;
    float *partials; /* one row for each warp of each row of tiles */

    struct Fetched {
        typename Output::Slopes::Values slopes[LANE_ROWS][CHUNKS];
    };

    __device__ Output writer() const {
        return Output(slopes, fp8);
    }

    __device__ Fetched fetch(TilePlace tile) const {
        Fetched fetched = {};
#pragma unroll
        for (int r = 0; r < LANE_ROWS; r++)
#pragma unroll
            for (int chunk = 0; chunk < CHUNKS; chunk++)
                if (slopes.has(tile, r))
                    fetched.slopes[r][chunk] = slopes.pack(tile, r, chunk);
        return fetched;
    }

    __device__ void store(TilePlace tile, TileSums &sums, Fetched &fetched, Output &output) const {
        size_t part = tile.row / PATCH_ROWS + threadIdx.x % WARPGROUP / WARP;
#pragma unroll
        for (int chunk = 0; chunk < CHUNKS; chunk++) {
            float totals[PACK] = {};
#pragma unroll
            for (int r = 0; r < LANE_ROWS; r++)
                output.put(tile, r, chunk, [&](int i) {
                    float gradient =
                        chunk_value(sums[r / 2], chunk, r % 2, i) * fetched.slopes[r][chunk][i];
                    totals[i] += gradient;
                    return gradient;
                });
            int column = tile.column + chunk * CHUNK + column_in_chunk(Sums::row(0));
            partials[part * slopes.columns + column] = sum_over_groups(totals) * output.unit;
        }
        output.finish(tile);
    }
};

template <typename T, Gelu KIND, typename Output>
void forward(CudaDevice &device, const GeluOp &op) {
    const LinearOp &up = op.up;
    const Fp8Tensor &input = up.fp8[OPERAND_INPUT], &weight = up.fp8[OPERAND_WEIGHT];
    GeluEpilogue<T, KIND, Output> epilogue = {
        {up.output, up.rows, up.outputs},
        {op.down.fp8[OPERAND_INPUT], input.scale, weight.scale},
        op.saved,
        up.bias};
    gemm(device, is_fp8(op) ? input.values : up.input, is_fp8(op) ? weight.values : up.weight,
         up.rows, up.outputs, up.inputs, epilogue);
}

template <typename T, typename Output>
void backward(CudaDevice &device, const GeluOp &op) {
    const LinearOp &down = op.down;
    const Fp8Tensor &d_output = down.fp8[OPERAND_D_OUTPUT], &weight = down.fp8[OPERAND_WEIGHT];
    int parts = ROUND_UP(down.rows, TILE) / PATCH_ROWS;
    GeluBackwardEpilogue<T, Output> epilogue = {
        {op.saved, down.rows, down.inputs},
        {op.up.fp8[OPERAND_D_OUTPUT], d_output.scale, weight.scale},
        take_partials(device, parts, {{op.d_bias, down.inputs}})};
    gemm(device, is_fp8(op) ? d_output.values : down.d_output,
         is_fp8(op) ? weight.transposed : down.weight, down.rows, down.inputs, down.outputs,
         epilogue);
}

} // namespace

bool hopper_gelu_fits(const CudaDevice &device, const GeluOp &op) {
    int value_size = is_fp8(op) ? 1 : 2;
    return gemm_fits(device, op.up.outputs, op.up.inputs * value_size) &&
           gemm_fits(device, op.down.inputs, op.down.outputs * value_size) && op.up.bias &&
           !op.gated && op.down.outputs;
}

void hopper_gelu(CudaDevice &device, const GeluOp &op) {
    with_16_bit_type(device.precision, [&](auto tag) {
        using T = TYPE_IN(tag);
        if (is_fp8(op))
            return forward<T, GELU_ERF, Fp8Writer<FP8_E4M3>>(device, op);
        with_gelu(op.gelu, [&](auto kind) { forward<T, kind.value, Writer<T>>(device, op); });
    });
}

void hopper_gelu_backward(CudaDevice &device, const GeluOp &op) {
    with_16_bit_type(device.precision, [&](auto tag) {
        using T = TYPE_IN(tag);
        is_fp8(op) ? backward<T, Fp8Writer<FP8_E5M2>>(device, op)
                   : backward<T, Writer<T>>(device, op);
    });
}
