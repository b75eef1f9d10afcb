#include "model/activations.h"

#include "model/ops.h"

typedef struct {
    Arena *arena;
    const ModelConfig *config;
    LayerSpec spec; /* of the layer in hand */
    size_t rows;
    size_t value_size;
    int mask_words; /* of attention, for each row and head */
    bool trains, fp8, on_cpu;
    /* Shared by all layers in FP8, where only the next GEMM reads a GPU's untransposed activations,
     * and only the cast reads GELU's output. GELU's GEMMs read the first and write the second. */
    void *fp8_activation, *fp8_from_gelu;
    void *gelu_output;
} Layout;

static void *take_tensor(const Layout *layout, int width) {
    return arena_take(layout->arena, layout->rows * (size_t)width, layout->value_size);
}

static float *take_floats(const Layout *layout, int width) {
    return arena_take(layout->arena, layout->rows * (size_t)width, sizeof(float));
}

static AddNormTensors take_add_norm(const Layout *layout) {
    AddNormTensors tensors = {.sum = take_tensor(layout, layout->config->hidden)};
    bool keeps_sum = layout->trains || layout->config->pre_norm;
    tensors.normed = keeps_sum ? take_tensor(layout, layout->config->hidden) : tensors.sum;
    tensors.statistics = take_floats(layout, 2);
    return tensors;
}

static void *take_fp8(const Layout *layout, Fp8Tensor shape) {
    return arena_take(layout->arena, (size_t)shape.rows * (size_t)shape.columns,
                      layout->on_cpu ? sizeof(float) : 1);
}

static void take_shared_for_fp8(Layout *layout) {
    const ModuleSpec *modules = layout->spec.modules;
    layout->gelu_output = take_tensor(layout, modules[ROLE_DOWN].columns);
    if (layout->on_cpu)
        return;
    layout->fp8_activation =
        arena_take(layout->arena, layout->rows, (size_t)modules[ROLE_QKV].rows);
    layout->fp8_from_gelu = arena_take(layout->arena, layout->rows, (size_t)modules[ROLE_UP].rows);
}

static Fp8Tensor take_operand(const Layout *layout, LayerLinear linear, Fp8Operand operand) {
    ModuleSpec weight = layout->spec.modules[linear_role(linear)];
    Fp8Tensor tensor = {.format = fp8_format_of(operand),
                        .rows = operand == OPERAND_WEIGHT ? weight.rows : (int)layout->rows,
                        .columns = operand == OPERAND_D_OUTPUT ? weight.rows : weight.columns};
    bool from_gelu = linear == (operand == OPERAND_INPUT ? LINEAR_DOWN : LINEAR_UP);
    void *shared = from_gelu ? layout->fp8_from_gelu : layout->fp8_activation;
    tensor.values = layout->on_cpu || operand == OPERAND_WEIGHT ? take_fp8(layout, tensor) : shared;
    tensor.transposed = layout->on_cpu || !layout->trains ? NULL : take_fp8(layout, tensor);
    return tensor;
}

static void take_operands(const Layout *layout, LayerActivations *layer, Fp8Operand operand) {
    for (LayerLinear linear = 0; layout->fp8 && linear < LINEAR_COUNT; linear++)
        layer->fp8[linear][operand] = take_operand(layout, linear, operand);
}

static LayerActivations take_layer(const Layout *layout, void *qkv) {
    const ModuleSpec *modules = layout->spec.modules;
    LayerActivations layer = {.qkv = qkv};
    layer.context = take_tensor(layout, modules[ROLE_ATTENTION_OUT].columns);
    layer.attention_statistics = take_floats(layout, 2 * layout->spec.heads);
    if (layout->mask_words > 0 && layout->spec.on_attention_weights.threshold > 0)
        layer.attention_mask =
            arena_take(layout->arena, layout->rows * (size_t)layout->spec.heads,
                       (size_t)layout->mask_words * sizeof *layer.attention_mask);
    layer.after_attention = take_add_norm(layout);
    layer.gelu_output =
        layout->fp8 ? layout->gelu_output : take_tensor(layout, modules[ROLE_DOWN].columns);
    layer.after_feed_forward = take_add_norm(layout);
    if (layout->trains || layout->spec.gated)
        layer.gelu_saved = take_tensor(layout, modules[ROLE_UP].rows);
    take_operands(layout, &layer, OPERAND_INPUT);
    if (layout->trains) {
        layer.d_qkv = take_tensor(layout, modules[ROLE_QKV].rows);
        take_operands(layout, &layer, OPERAND_D_OUTPUT);
    }
    return layer;
}

static void take_head(Layout layout, const Device *device, BatchLimits limits,
                      Activations *tensors) {
    HeadSpec head = spec_head(layout.config);
    int hidden = layout.config->hidden;
    bool pools = head.per_window;
    if (pools) {
        layout.rows = (size_t)batch_most_pooled_rows(limits, layout.config, device);
        tensors->pooled = take_tensor(&layout, hidden);
    }
    if (pools || head.transform == TRANSFORM_DENSE) {
        tensors->transform = take_add_norm(&layout);
        tensors->transform_saved = pools || layout.trains ? take_tensor(&layout, hidden) : NULL;
    }
    if (head.transform == TRANSFORM_MASKED) {
        tensors->word_logits = take_tensor(&layout, model_decoder_width(layout.config));
        tensors->target_losses = take_floats(&layout, 1);
        layout.rows = (size_t)batch_limits_filled(limits, device).windows;
    }
    tensors->logits = take_floats(&layout, head.outputs);
    tensors->d_logits = layout.trains ? take_floats(&layout, head.outputs) : NULL;
}

void activations_lay_out(Activations *activations, Arena *arena, const ModelConfig *config,
                         const Device *device, ModelSettings settings) {
    bool trains = settings.use == MODEL_TRAINS;
    BatchLimits filled = batch_limits_filled(settings.limits, device);
    Layout layout = {arena,
                     config,
                     spec_layer(config, 0),
                     (size_t)filled.tokens,
                     precision_size(device->precision),
                     .trains = trains,
                     .fp8 = uses_fp8(settings, trains),
                     .on_cpu = device->kind == DEVICE_CPU};
    if (trains)
        layout.mask_words =
            attention_mask_words(device, layout.spec.head_size, filled.window_length);
    if (layout.fp8)
        take_shared_for_fp8(&layout);
    void *qkv = take_tensor(&layout, layout.spec.modules[ROLE_QKV].rows);
    LayerActivations layer = take_layer(&layout, qkv);
    for (int index = 0; index < config->layers; index++) {
        layout.spec = spec_layer(config, index);
        if (trains && index > settings.recomputed_layers)
            layer = take_layer(&layout, layer.d_qkv);
        else if (trains && index > 0)
            layer.after_feed_forward = take_add_norm(&layout);
        take_operands(&layout, &layer, OPERAND_WEIGHT);
        if (activations)
            activations->layers[index] = layer;
    }

    Activations rest = {.embedding = take_add_norm(&layout)};
    rest.entry = take_add_norm(&layout);
    take_head(layout, device, settings.limits, &rest);
    if (trains) {
        rest.d_stream = take_tensor(&layout, config->hidden);
        rest.d_normed = config->pre_norm ? take_tensor(&layout, config->hidden) : rest.d_stream;
        rest.d_scratch = take_tensor(&layout, spec_widest(config).columns);
    }
    if (activations)
        *activations = rest; /* Assignment leaves a flexible array member alone. */
}

Fp8Tensor activations_fp8(const Model *model, int layer, LayerLinear linear, Fp8Operand operand) {
    Fp8Tensor tensor = model->activations->layers[layer].fp8[linear][operand];
    tensor.scale = &model->fp8_scales[layer * FP8_PER_LAYER + linear * OPERAND_COUNT + operand];
    return tensor;
}
