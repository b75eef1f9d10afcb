/* GELU with a gate, y = gelu(x) g, as the epilogue of the GEMMs on either side of it.
 *
 * A forward tile is a box of the arguments x beside the same box of the gates g, so each lane holds
 * both factors of its results. It saves the two slopes of y, gelu'(x) g and gelu(x). A backward
 * tile is two boxes of y's gradient, and each of those times either slope is a box of the result.
 *
 * Invariants:
 *   - `saved` holds slopes, where gate.cu keeps x and g. So hopper_gate_fits() must give both
 *     passes the same answer.
 *   - Within every 32 columns, slopes lie in the order of the registers. The lane that wrote them
 *     reads them, and in 16 bits writes the gradient over the very same bytes.
 *   - The width is whole boxes, but need not be whole tiles. A box past it is left out. */
#include "model/cuda/hopper_writers.cuh"

namespace {

using namespace hopper;

enum Half { ARGUMENTS, GATES, HALVES };
constexpr int BOX_CHUNKS = BOX / CHUNK;

/* The place of a tile whose box number `half` would be that half's box at `column`. */
__device__ TilePlace place_of(TilePlace tile, int half, int column, int width) {
    tile.column = column + half * (width - BOX);
    return tile;
}

template <typename T, Gelu KIND, typename Output>
struct GateEpilogue {
    using Left = typename Output::Left;
    static constexpr Depth RIGHT = Depth::ALONG_ROWS;
    static constexpr Boxes BOXES = Boxes::FROM_EACH_HALF;
    Tensor<T> values, slopes;
    Fp8Target fp8;

    struct Fetched {};

    __device__ Output writer() const {
        return Output(values, fp8);
    }

    __device__ Fetched fetch(TilePlace) const {
        return {};
    }

    __device__ void store(TilePlace tile, TileSums &sums, Fetched, Output &output) const {
        int column = tile.column / 2, width = values.columns;
        if (column >= width)
            return;
        const TilePlace own[] = {place_of(tile, ARGUMENTS, column, width)};
        TilePlace gates = place_of(tile, GATES, column, width);
#pragma unroll
        for (int r = 0; r < LANE_ROWS; r++)
#pragma unroll
            for (int chunk = 0; chunk < BOX_CHUNKS; chunk++) {
                GeluPoint points[PACK];
                float gate[PACK];
#pragma unroll
                for (int i = 0; i < PACK; i++) {
                    points[i] =
                        gelu_at<KIND>(chunk_value(sums[r / 2], chunk, r % 2, i) * output.unit);
                    gate[i] = chunk_value(sums[r / 2], BOX_CHUNKS + chunk, r % 2, i) * output.unit;
                }
                output.put(own[0], r, chunk, [&](int i) { return points[i].value * gate[i]; });
                if (!slopes.has(tile, r))
                    continue;
                slopes.pack(own[0], r, chunk) =
                    Pack<T>::of([&](int i) { return points[i].slope * gate[i]; });
                slopes.pack(gates, r, BOX_CHUNKS + chunk) =
                    Pack<T>::of([&](int i) { return points[i].value; });
            }
        output.finish_halves(own);
    }
};

/* The registers hold the slopes of one box only, so the second's are fetched as the first's go. */
template <typename T, typename Output>
struct GateBackwardEpilogue {
    using Left = typename Output::Left;
    static constexpr Depth RIGHT = sizeof(Left) == 1 ? Depth::ALONG_ROWS : Depth::ACROSS_ROWS;
    static constexpr Boxes BOXES = Boxes::SIDE_BY_SIDE;
    Tensor<T> slopes;
    Fp8Target fp8;

    struct Fetched {
        Pack<T> slopes[LANE_ROWS][CHUNKS]; /* the first chunks for x, and the others for g */
    };

    __device__ Pack<T> load(TilePlace tile, int box, int r, int chunk) const {
        int column = tile.column + box * BOX, width = slopes.columns / 2;
        if (column >= width || !slopes.has(tile, r))
            return {};
        return slopes.pack(place_of(tile, chunk / BOX_CHUNKS, column, width), r, chunk);
    }

    __device__ Output writer() const {
        return Output(slopes, fp8);
    }

    __device__ Fetched fetch(TilePlace tile) const {
        Fetched fetched = {};
#pragma unroll
        for (int r = 0; r < LANE_ROWS; r++)
#pragma unroll
            for (int chunk = 0; chunk < CHUNKS; chunk++)
                fetched.slopes[r][chunk] = load(tile, 0, r, chunk);
        return fetched;
    }

    __device__ void store(TilePlace tile, TileSums &sums, Fetched &fetched, Output &output) const {
#pragma unroll
        for (int box = 0; box < TILE / BOX; box++) {
            int column = tile.column + box * BOX, width = slopes.columns / 2;
            if (column >= width)
                return;
            if (box > 0)
                output.start_again();
            const TilePlace places[HALVES] = {place_of(tile, ARGUMENTS, column, width),
                                              place_of(tile, GATES, column, width)};
#pragma unroll
            for (int r = 0; r < LANE_ROWS; r++)
#pragma unroll
                for (int chunk = 0; chunk < CHUNKS; chunk++) {
                    int of_y = box * BOX_CHUNKS + chunk % BOX_CHUNKS;
                    output.put(places[chunk / BOX_CHUNKS], r, chunk, [&](int i) {
                        return chunk_value(sums[r / 2], of_y, r % 2, i) *
                               fetched.slopes[r][chunk][i];
                    });
                    if (box == 0)
                        fetched.slopes[r][chunk] = load(tile, 1, r, chunk);
                }
            output.finish_halves(places);
        }
    }
};

template <typename T, Gelu KIND, typename Output>
void forward(CudaDevice &device, const GeluOp &op) {
    const LinearOp &up = op.up;
    const Fp8Tensor &input = up.fp8[OPERAND_INPUT], &weight = up.fp8[OPERAND_WEIGHT];
    GateEpilogue<T, KIND, Output> epilogue = {
        {up.output, up.rows, op.down.inputs},
        {op.saved, op.saved_is_scratch ? 0 : up.rows, up.outputs},
        {op.down.fp8[OPERAND_INPUT], input.scale, weight.scale}};
    gemm(device, is_fp8(op) ? input.values : up.input, is_fp8(op) ? weight.values : up.weight,
         up.rows, up.outputs, up.inputs, epilogue);
}

template <typename T, typename Output>
void backward(CudaDevice &device, const GeluOp &op) {
    const LinearOp &down = op.down;
    const Fp8Tensor &d_output = down.fp8[OPERAND_D_OUTPUT], &weight = down.fp8[OPERAND_WEIGHT];
    GateBackwardEpilogue<T, Output> epilogue = {
        {op.saved, down.rows, op.up.outputs},
        {op.up.fp8[OPERAND_D_OUTPUT], d_output.scale, weight.scale}};
    gemm(device, is_fp8(op) ? d_output.values : down.d_output,
         is_fp8(op) ? weight.transposed : down.weight, down.rows, down.inputs, down.outputs,
         epilogue);
}

} // namespace

bool hopper_gate_fits(const CudaDevice &device, const GeluOp &op) {
    return op.gated && !op.up.bias && op.down.inputs % BOX == 0 &&
           op.down.outputs == op.up.inputs &&
           gemm_runs(device, op.up.inputs * (is_fp8(op) ? 1 : 2));
}

void hopper_gate(CudaDevice &device, const GeluOp &op) {
    with_16_bit_type(device.precision, [&](auto tag) {
        with_gelu(op.gelu, [&](auto kind) {
            using T = TYPE_IN(tag);
            is_fp8(op) ? forward<T, kind.value, Fp8Writer<FP8_E4M3>>(device, op)
                       : forward<T, kind.value, Writer<T>>(device, op);
        });
    });
}

void hopper_gate_backward(CudaDevice &device, const GeluOp &op) {
    with_16_bit_type(device.precision, [&](auto tag) {
        using T = TYPE_IN(tag);
        is_fp8(op) ? backward<T, Fp8Writer<FP8_E5M2>>(device, op)
                   : backward<T, Writer<T>>(device, op);
    });
}
