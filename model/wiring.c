#include "model/encoder.h"

#include "model/activations.h"

typedef struct {
    ModuleRole role;
    int layer;
} Module;

/* Where a module lies in the flat buffers. What the model lacks is NULL. */
typedef struct {
    const void *weight, *bias;
    void *d_weight, *d_bias;
} ModuleTensors;

static const ModelConfig *config_of(const Pass *pass) {
    return &pass->model->table->config;
}

static void *locate(const Pass *pass, void *buffer, const Parameter *parameter) {
    size_t value_size = precision_size(pass->model->device->precision);
    return buffer && parameter ? (char *)buffer + parameter->offset * value_size : NULL;
}

static ModuleTensors tensors_of(const Pass *pass, Module module) {
    const Model *model = pass->model;
    const Parameter *weight = parameter_find(model->table, module.role, module.layer);
    const Parameter *bias = parameter_find_bias(model->table, module.role, module.layer);
    return (ModuleTensors){locate(pass, model->weights, weight), locate(pass, model->weights, bias),
                           locate(pass, model->gradients, weight),
                           locate(pass, model->gradients, bias)};
}

static Dropout in_training(const Pass *pass, Dropout dropout) {
    return pass->trains ? dropout : (Dropout){0};
}

static Module norm_after_attention(const ModelConfig *config, int layer) {
    return (Module){config->pre_norm ? ROLE_FEED_FORWARD_NORM : ROLE_ATTENTION_NORM, layer};
}

/* Layer -1 stands for the embeddings. In post-LN no such norm is found, and none is applied. */
static Module norm_after_layer(const ModelConfig *config, int layer) {
    if (!config->pre_norm)
        return (Module){ROLE_FEED_FORWARD_NORM, layer};
    return layer + 1 < config->layers ? (Module){ROLE_ATTENTION_NORM, layer + 1}
                                      : (Module){ROLE_FINAL_NORM, 0};
}

static AddNormOp add_norm_at(const Pass *pass, const AddNormTensors *tensors) {
    return (AddNormOp){.width = config_of(pass)->hidden,
                       .epsilon = config_of(pass)->norm_epsilon,
                       .branch = tensors->sum,
                       .sum = tensors->sum,
                       .normed = tensors->normed,
                       .statistics = tensors->statistics};
}

static void use_norm(const Pass *pass, AddNormOp *op, Module module, const void *d_normed) {
    ModuleTensors norm = tensors_of(pass, module);
    op->gamma = norm.weight;
    op->beta = norm.bias;
    op->d_normed = d_normed;
    op->d_gamma = norm.d_weight;
    op->d_beta = norm.d_bias;
}

static LinearOp linear(const Pass *pass, Module module, const void *input, void *output) {
    const Parameter *parameter = parameter_find(pass->model->table, module.role, module.layer);
    const void *packed = weights_packed(pass->model, parameter);
    return (LinearOp){.rows = pass->batch->rows,
                      .inputs = parameter->columns,
                      .outputs = parameter->rows,
                      .input = input,
                      .weight = packed ? packed : tensors_of(pass, module).weight,
                      .packing = packed ? pass->model->packing : PACKING_NONE,
                      .output = output,
                      .d_weight = tensors_of(pass, module).d_weight};
}

static AddNormOp dropout_in_place(Dropout mask, int width, void *values, void *d_values) {
    return (AddNormOp){.width = width,
                       .dropout = mask,
                       .branch = values,
                       .sum = values,
                       .d_sum = d_values,
                       .d_branch = d_values};
}

/* Puts a GEMM between the dropout and the entry, which is left to add its bias. The narrow
 * gradient has a tensor of its own, as the GEMM's weight gradient may read d_stream late. */
static void wire_widening(const Pass *pass, EmbeddingOps *ops) {
    const Activations *tensors = pass->model->activations;
    Module module = {ROLE_WIDENING, 0};
    void *narrow = (void *)ops->entry.branch;
    ops->embed.d_sum = ops->norm.d_normed = ops->norm.d_branch = tensors->d_scratch;
    ops->dropout =
        dropout_in_place(ops->entry.dropout, ops->embed.width, narrow, tensors->d_scratch);
    ops->widening = linear(pass, module, narrow, tensors->entry.sum);
    ops->widening.d_output = tensors->d_stream;
    ops->widening.d_input = tensors->d_scratch;
    ops->entry.dropout = (Dropout){0};
    ops->entry.branch = tensors->entry.sum;
    ops->entry.bias = tensors_of(pass, module).bias;
    ops->entry.d_bias = tensors_of(pass, module).d_bias;
}

EmbeddingOps wire_embeddings(const Pass *pass) {
    static const ModuleRole TABLES[LOOKUP_COUNT] = {ROLE_WORD_EMBEDDINGS, ROLE_POSITION_EMBEDDINGS,
                                                    ROLE_TYPE_EMBEDDINGS};
    const ModelConfig *config = config_of(pass);
    const Activations *tensors = pass->model->activations;
    EmbeddingOps ops = {
        .embed = {.width = model_embedding_width(config),
                  .sum = tensors->embedding.sum,
                  .d_sum = tensors->d_stream,
                  .add_to_d_words = spec_module(config, ROLE_HEAD, 0).tied},
        .norm = add_norm_at(pass, &tensors->embedding),
        .entry = add_norm_at(pass, &tensors->entry),
    };
    for (int kind = 0; kind < LOOKUP_COUNT; kind++) {
        ModuleTensors table = tensors_of(pass, (Module){TABLES[kind], 0});
        ops.embed.entries[kind] = spec_module(config, TABLES[kind], 0).rows;
        ops.embed.tables[kind] = table.weight;
        ops.embed.d_tables[kind] = table.d_weight;
    }
    use_norm(pass, &ops.norm, (Module){ROLE_EMBEDDING_NORM, 0}, tensors->d_stream);
    ops.norm.width = ops.embed.width;
    ops.norm.d_branch = tensors->d_stream;

    ops.entry.branch = ops.norm.gamma ? tensors->embedding.normed : tensors->embedding.sum;
    ops.entry.dropout = in_training(pass, spec_embedding_dropout(config));
    ops.entry.d_sum = tensors->d_stream;
    ops.entry.d_branch = tensors->d_stream;
    use_norm(pass, &ops.entry, norm_after_layer(config, -1), tensors->d_normed);
    if (parameter_find(pass->model->table, ROLE_WIDENING, 0))
        wire_widening(pass, &ops);
    return ops;
}

typedef struct {
    const void *input;    /* of the first GEMM */
    const void *residual; /* what the result is added to */
} Sublayer;

/* The sublayer that follows an add-norm, whose LayerNorm the model may lack. */
static Sublayer sublayer_after(const Pass *pass, const AddNormTensors *tensors, Module norm) {
    const void *input = tensors_of(pass, norm).weight ? tensors->normed : tensors->sum;
    return (Sublayer){input, config_of(pass)->pre_norm ? tensors->sum : input};
}

/* Where the input is the residual, as in post-LN, their gradients add. */
static LinearOp first_linear(const Pass *pass, Module module, Sublayer sublayer, void *output,
                             const void *d_output) {
    const Activations *tensors = pass->model->activations;
    LinearOp op = linear(pass, module, sublayer.input, output);
    op.bias = tensors_of(pass, module).bias;
    op.d_output = d_output;
    op.add_to_d_input = sublayer.input == sublayer.residual;
    op.d_input = op.add_to_d_input ? tensors->d_stream : tensors->d_normed;
    return op;
}

/* The add-norm that follows adds the bias. */
static LinearOp last_linear(const Pass *pass, Module module, const void *input,
                            const AddNormTensors *next) {
    LinearOp op = linear(pass, module, input, next->sum);
    op.d_output = next->sum;
    op.d_input = pass->model->activations->d_scratch;
    return op;
}

static AddNormOp add_norm_after(const Pass *pass, const AddNormTensors *own, Sublayer sublayer,
                                Module last, Module norm, Dropout dropout) {
    const Activations *tensors = pass->model->activations;
    AddNormOp op = add_norm_at(pass, own);
    use_norm(pass, &op, norm, tensors->d_normed);
    op.dropout = in_training(pass, dropout);
    op.bias = tensors_of(pass, last).bias;
    op.residual = sublayer.residual;
    bool sum_is_residual = config_of(pass)->pre_norm && norm.role != ROLE_FINAL_NORM;
    op.d_sum = sum_is_residual ? tensors->d_stream : NULL;
    op.d_residual = tensors->d_stream;
    op.d_branch = own->sum;
    op.d_bias = tensors_of(pass, last).d_bias;
    return op;
}

static Fp8Tensor fp8_operand(const Pass *pass, int layer, LayerLinear linear, Fp8Operand operand) {
    Fp8Tensor tensor = activations_fp8(pass->model, layer, linear, operand);
    if (operand != OPERAND_WEIGHT)
        tensor.rows = pass->batch->rows;
    return tensor;
}

static void use_fp8(const Pass *pass, LayerOps *ops, int layer) {
    LinearOp *linears[LINEAR_COUNT] = {&ops->qkv, &ops->attention_out, &ops->feed_forward.up,
                                       &ops->feed_forward.down};
    for (LayerLinear linear = 0; linear < LINEAR_COUNT; linear++)
        for (Fp8Operand operand = 0; operand < OPERAND_COUNT; operand++)
            linears[linear]->fp8[operand] = fp8_operand(pass, layer, linear, operand);
    ops->attention.fp8_context = ops->attention_out.fp8[OPERAND_INPUT];
    ops->attention.fp8_d_qkv = ops->qkv.fp8[OPERAND_D_OUTPUT];
    ops->after_attention.fp8_normed = ops->feed_forward.up.fp8[OPERAND_INPUT];
    ops->after_attention.fp8_d_branch = ops->attention_out.fp8[OPERAND_D_OUTPUT];
    if (layer + 1 < config_of(pass)->layers)
        ops->after_feed_forward.fp8_normed =
            fp8_operand(pass, layer + 1, LINEAR_QKV, OPERAND_INPUT);
    ops->after_feed_forward.fp8_d_branch = ops->feed_forward.down.fp8[OPERAND_D_OUTPUT];
}

static void use_rotary(AttentionOp *attention, float base) {
    int pairs = attention->head_size / 2;
    attention->rotary = true;
    for (int c = 0; c < pairs; c++)
        attention->frequencies[c] = 1 / powf(base, (float)c / (float)pairs);
}

LayerOps wire_layer(const Pass *pass, int layer) {
    const ModelConfig *config = config_of(pass);
    const Activations *tensors = pass->model->activations;
    const LayerActivations *own = &tensors->layers[layer];
    LayerSpec spec = spec_layer(config, layer);
    Module middle_norm = norm_after_attention(config, layer);
    Sublayer first = sublayer_after(pass, layer > 0 ? &own[-1].after_feed_forward : &tensors->entry,
                                    norm_after_layer(config, layer - 1));
    Sublayer second = sublayer_after(pass, &own->after_attention, middle_norm);
    Module qkv = {ROLE_QKV, layer};
    Module out = {ROLE_ATTENTION_OUT, layer};
    Module up = {ROLE_UP, layer};
    Module down = {ROLE_DOWN, layer};
    LayerOps ops = {
        .qkv = first_linear(pass, qkv, first, own->qkv, own->d_qkv),
        .attention = {.heads = spec.heads,
                      .head_size = spec.head_size,
                      .reach = spec.reach,
                      .dropout = in_training(pass, spec.on_attention_weights),
                      .qkv = own->qkv,
                      .context = own->context,
                      .statistics = own->attention_statistics,
                      .mask = pass->trains ? own->attention_mask : NULL,
                      .d_context = tensors->d_scratch,
                      .d_qkv = own->d_qkv,
                      .d_bias = tensors_of(pass, qkv).d_bias},
        .attention_out = last_linear(pass, out, own->context, &own->after_attention),
        .after_attention = add_norm_after(pass, &own->after_attention, first, out, middle_norm,
                                          spec.after_attention),
        .feed_forward = {.gelu = spec.gelu,
                         .gated = spec.gated,
                         .up = first_linear(pass, up, second, own->gelu_output, own->gelu_saved),
                         .down =
                             last_linear(pass, down, own->gelu_output, &own->after_feed_forward),
                         .saved = pass->trains || spec.gated ? own->gelu_saved : NULL,
                         .saved_is_scratch = !pass->trains,
                         .d_bias = tensors_of(pass, up).d_bias},
        .after_feed_forward =
            add_norm_after(pass, &own->after_feed_forward, second, down,
                           norm_after_layer(config, layer), spec.after_feed_forward),
    };
    if (uses_fp8(pass->model->settings, pass->trains))
        use_fp8(pass, &ops, layer);
    if (spec.rotary_base > 0)
        use_rotary(&ops.attention, spec.rotary_base);
    return ops;
}

static void *encoder_output(const Pass *pass) {
    return pass->model->activations->layers[config_of(pass)->layers - 1].after_feed_forward.normed;
}

AddNormOp wire_head_dropout(const Pass *pass) {
    const ModelConfig *config = config_of(pass);
    return dropout_in_place(in_training(pass, spec_head(config).dropout), config->hidden,
                            encoder_output(pass), pass->model->activations->d_normed);
}

DenseTransformOps wire_dense_transform(const Pass *pass) {
    const ModelConfig *config = config_of(pass);
    const Activations *tensors = pass->model->activations;
    Module dense = {ROLE_HEAD_DENSE, 0};
    int width = spec_module(config, dense.role, 0).rows;
    DenseTransformOps ops = {
        .dense = {.gelu = spec_head(config).gelu,
                  .up = linear(pass, dense, encoder_output(pass), tensors->transform.sum),
                  .down = {.rows = pass->batch->rows,
                           .inputs = width,
                           .d_input = tensors->d_scratch},
                  .saved = pass->trains ? tensors->transform_saved : NULL,
                  .d_bias = tensors_of(pass, dense).d_bias},
        .norm = add_norm_at(pass, &tensors->transform),
    };
    ops.dense.up.bias = tensors_of(pass, dense).bias;
    ops.dense.up.d_output = tensors->transform_saved;
    ops.dense.up.d_input = tensors->d_normed;
    use_norm(pass, &ops.norm, (Module){ROLE_HEAD_NORM, 0}, tensors->d_normed);
    ops.norm.width = width;
    ops.norm.d_branch = tensors->d_scratch;
    return ops;
}

/* The gradient stays in d_scratch, but for those of the GEMMs, which their wgrads may read late. */
MaskedHeadOps wire_masked_head(const Pass *pass) {
    const ModelConfig *config = config_of(pass);
    const Activations *tensors = pass->model->activations;
    Batch batch = batch_pooled(pass->batch);
    Pass pooled = {pass->model, &batch, pass->trains};
    ModuleTensors head = tensors_of(pass, (Module){ROLE_HEAD, 0});
    MaskedHeadOps ops = {
        .gather = {.width = config->hidden,
                   .entries[LOOKUP_WORD] = pass->batch->rows,
                   .tables[LOOKUP_WORD] = encoder_output(pass),
                   .sum = tensors->pooled,
                   .d_sum = tensors->d_scratch,
                   .d_tables[LOOKUP_WORD] = tensors->d_normed},
        .transform = wire_dense_transform(&pooled),
        .decoder = linear(&pooled, (Module){ROLE_WORD_EMBEDDINGS, 0}, tensors->transform.normed,
                          tensors->word_logits),
        .loss = {.words = config->vocab_size,
                 .width = model_decoder_width(config),
                 .logits = tensors->word_logits,
                 .target_losses = tensors->target_losses,
                 .window_losses = tensors->logits,
                 .scale = pass->trains ? &pass->model->loss->scale : NULL,
                 .loss = &pass->model->loss->loss,
                 .d_bias = head.d_bias},
    };
    ops.transform.dense.up.input = tensors->pooled;
    ops.transform.norm.d_normed = ops.transform.dense.up.d_input = tensors->d_scratch;
    ops.decoder.outputs = ops.loss.width;
    ops.decoder.bias = head.bias;
    ops.decoder.d_output = tensors->word_logits;
    ops.decoder.d_input = tensors->d_scratch;
    return ops;
}

HeadOp wire_head(const Pass *pass) {
    const ModelConfig *config = config_of(pass);
    const Activations *tensors = pass->model->activations;
    ModuleTensors head = tensors_of(pass, (Module){ROLE_HEAD, 0});
    bool dense = spec_head(config).transform == TRANSFORM_DENSE;
    return (HeadOp){.width = config->hidden,
                    .outputs = spec_head(config).outputs,
                    .input = dense ? tensors->transform.normed : encoder_output(pass),
                    .weight = head.weight,
                    .bias = head.bias,
                    .logits = tensors->logits,
                    .d_logits = tensors->d_logits,
                    .d_input = tensors->d_normed,
                    .d_weight = head.d_weight,
                    .d_bias = head.d_bias};
}

/* The gradient stays in d_scratch, but for the GEMM's, which its wgrad may read late. */
ClassifierOps wire_classifier(const Pass *pass) {
    const ModelConfig *config = config_of(pass);
    const Activations *tensors = pass->model->activations;
    HeadSpec spec = spec_head(config);
    Module dense = {ROLE_HEAD_DENSE, 0};
    void *gradient = tensors->d_scratch;
    ClassifierOps ops = {
        .pool = {.width = config->hidden,
                 .mean = config->classifier.pools_mean,
                 .input = encoder_output(pass),
                 .pooled = tensors->pooled,
                 .d_pooled = gradient,
                 .d_input = tensors->d_normed},
        .first_dropout = dropout_in_place(in_training(pass, spec.pooled_dropout), config->hidden,
                                          tensors->pooled, gradient),
        .dense = linear(pass, dense, tensors->pooled, tensors->transform_saved),
        .nonlinear = {.rows = pass->batch->pooled_rows,
                      .width = config->hidden,
                      .kind = spec.nonlinearity,
                      .input = tensors->transform_saved,
                      .output = tensors->transform.sum,
                      .d_output = gradient,
                      .d_input = tensors->transform_saved,
                      .d_bias = tensors_of(pass, dense).d_bias},
        .norm = add_norm_at(pass, &tensors->transform),
        .head = wire_head(pass),
    };
    ops.dense.rows = pass->batch->pooled_rows;
    ops.dense.bias = tensors_of(pass, dense).bias;
    ops.dense.d_output = tensors->transform_saved;
    use_norm(pass, &ops.norm, (Module){ROLE_HEAD_NORM, 0}, gradient);
    void *last = ops.norm.gamma ? tensors->transform.normed : tensors->transform.sum;
    ops.last_dropout =
        dropout_in_place(in_training(pass, spec.dropout), config->hidden, last, gradient);
    ops.head.input = last;
    ops.head.d_input = ops.norm.d_branch = ops.dense.d_input = gradient;
    return ops;
}

LossOp wire_loss(const Pass *pass) {
    const Model *model = pass->model;
    return (LossOp){.outputs = spec_head(config_of(pass)).outputs,
                    .logits = model->activations->logits,
                    .scale = &model->loss->scale,
                    .d_logits = model->activations->d_logits,
                    .loss = &model->loss->loss,
                    .teacher = model->teacher};
}
