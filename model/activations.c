#include "model/activations.h"

typedef struct {
    Arena *arena;
    const ModelConfig *config;
    size_t rows;
    size_t value_size;
    bool fp8, on_cpu;
    /* With FP8, all layers share these. Only the next GEMM reads a GPU's untransposed activations,
     * and only the cast reads GELU's output. GELU's GEMMs read the first and write the second. */
    void *fp8_activation, *fp8_from_gelu;
    void *gelu_output;
} Cutter;

static void *take_tensor(const Cutter *cutter, int width) {
    return arena_take(cutter->arena, cutter->rows * (size_t)width, cutter->value_size);
}

static float *take_floats(const Cutter *cutter, int width) {
    return arena_take(cutter->arena, cutter->rows * (size_t)width, sizeof(float));
}

static Junction take_junction(const Cutter *cutter) {
    Junction junction = {.sum = take_tensor(cutter, cutter->config->hidden)};
    junction.normed = take_tensor(cutter, cutter->config->hidden);
    junction.statistics = take_floats(cutter, 2);
    return junction;
}

static Fp8Tensor shape_of(const Cutter *cutter, LayerLinear linear, Fp8Operand operand) {
    int hidden = cutter->config->hidden;
    int inputs = linear == LINEAR_DOWN ? cutter->config->intermediate : hidden;
    int outputs = linear == LINEAR_UP    ? cutter->config->intermediate
                  : linear == LINEAR_QKV ? 3 * hidden
                                         : hidden;
    return (Fp8Tensor){.format = fp8_format_of(operand),
                       .rows = operand == OPERAND_WEIGHT ? outputs : (int)cutter->rows,
                       .columns = operand == OPERAND_D_OUTPUT ? outputs : inputs};
}

static void *take_fp8(const Cutter *cutter, Fp8Tensor shape) {
    return arena_take(cutter->arena, (size_t)shape.rows * (size_t)shape.columns,
                      cutter->on_cpu ? sizeof(float) : 1);
}

static void take_shared_for_fp8(Cutter *cutter) {
    const ModelConfig *config = cutter->config;
    cutter->gelu_output = take_tensor(cutter, config->intermediate);
    if (cutter->on_cpu)
        return;
    cutter->fp8_activation = arena_take(cutter->arena, cutter->rows, 3 * (size_t)config->hidden);
    cutter->fp8_from_gelu = arena_take(cutter->arena, cutter->rows, (size_t)config->intermediate);
}

static Fp8Tensor take_operand(const Cutter *cutter, LayerLinear linear, Fp8Operand operand) {
    Fp8Tensor tensor = shape_of(cutter, linear, operand);
    bool from_gelu = linear == (operand == OPERAND_INPUT ? LINEAR_DOWN : LINEAR_UP);
    void *shared = from_gelu ? cutter->fp8_from_gelu : cutter->fp8_activation;
    tensor.values = cutter->on_cpu || operand == OPERAND_WEIGHT ? take_fp8(cutter, tensor) : shared;
    tensor.transposed = cutter->on_cpu ? NULL : take_fp8(cutter, tensor);
    return tensor;
}

static void take_operands(const Cutter *cutter, LayerActivations *layer, Fp8Operand operand) {
    for (LayerLinear linear = 0; cutter->fp8 && linear < LINEAR_COUNT; linear++)
        layer->fp8[linear][operand] = take_operand(cutter, linear, operand);
}

static LayerActivations take_layer(const Cutter *cutter, void *qkv, ModelUse use) {
    const ModelConfig *config = cutter->config;
    LayerActivations layer = {.qkv = qkv};
    layer.context = take_tensor(cutter, config->hidden);
    layer.attention_statistics = take_floats(cutter, 2 * config->heads);
    layer.after_attention = take_junction(cutter);
    layer.gelu_output =
        cutter->fp8 ? cutter->gelu_output : take_tensor(cutter, config->intermediate);
    layer.after_feed_forward = take_junction(cutter);
    if (use == MODEL_TRAINS) {
        layer.gelu_saved = take_tensor(cutter, config->intermediate);
        layer.d_qkv = take_tensor(cutter, 3 * config->hidden);
    }
    take_operands(cutter, &layer, OPERAND_INPUT);
    take_operands(cutter, &layer, OPERAND_D_OUTPUT);
    return layer;
}

void activations_lay_out(Activations *activations, Arena *arena, const ModelConfig *config,
                         const Device *device, ModelSettings settings) {
    ModelUse use = settings.use;
    size_t rows = (size_t)batch_limits_filled(settings.limits, device).tokens;
    Cutter cutter = {arena,
                     config,
                     rows,
                     precision_size(device->precision),
                     .fp8 = settings.fp8,
                     .on_cpu = device->kind == DEVICE_CPU};
    if (cutter.fp8)
        take_shared_for_fp8(&cutter);
    LayerActivations layer = take_layer(&cutter, take_tensor(&cutter, 3 * config->hidden), use);
    for (int index = 0; index < config->layers; index++) {
        if (use == MODEL_TRAINS && index > settings.recomputed_layers)
            layer = take_layer(&cutter, layer.d_qkv, use);
        else if (use == MODEL_TRAINS && index > 0)
            layer.after_feed_forward = take_junction(&cutter);
        take_operands(&cutter, &layer, OPERAND_WEIGHT);
        if (activations)
            activations->layers[index] = layer;
    }

    Activations rest = {.embedding = take_junction(&cutter)};
    rest.entry = take_junction(&cutter);
    rest.logits = take_floats(&cutter, 2);
    if (use == MODEL_TRAINS) {
        rest.d_logits = take_floats(&cutter, 2);
        rest.d_stream = take_tensor(&cutter, config->hidden);
        rest.d_normed = config->pre_norm ? take_tensor(&cutter, config->hidden) : rest.d_stream;
        rest.d_scratch = take_tensor(&cutter, MAX_OF(config->hidden, config->intermediate));
    }
    if (activations)
        *activations = rest; /* Assignment leaves a flexible array member alone. */
}

Fp8Tensor activations_fp8(const Model *model, int layer, LayerLinear linear, Fp8Operand operand) {
    Fp8Tensor tensor = model->activations->layers[layer].fp8[linear][operand];
    tensor.scale = &model->fp8_scales[layer * FP8_PER_LAYER + linear * OPERAND_COUNT + operand];
    return tensor;
}
