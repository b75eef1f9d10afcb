#include "model/spec.h"

/* The streams and the sites are part of what a seed means, so none may ever change. */
const RoleTraits ROLE_TRAITS[ROLE_COUNT] = {
    [ROLE_WORD_EMBEDDINGS] = {"word_embeddings", SCOPE_EMBEDDINGS, MODULE_TABLE, 0},
    [ROLE_POSITION_EMBEDDINGS] = {"position_embeddings", SCOPE_EMBEDDINGS, MODULE_TABLE, 1},
    [ROLE_TYPE_EMBEDDINGS] = {"type_embeddings", SCOPE_EMBEDDINGS, MODULE_TABLE, 2},
    [ROLE_EMBEDDING_NORM] = {"embedding_norm", SCOPE_EMBEDDINGS, .kind = MODULE_NORM},
    [ROLE_FINAL_NORM] = {"final_norm", SCOPE_AFTER_LAYERS, .kind = MODULE_NORM},
    [ROLE_HEAD] = {"head", SCOPE_HEAD, MODULE_LINEAR, 7},
    [ROLE_HEAD_DENSE] = {"head_dense", SCOPE_HEAD, MODULE_LINEAR, 21},
    [ROLE_HEAD_NORM] = {"head_norm", SCOPE_HEAD, .kind = MODULE_NORM},
    [ROLE_WIDENING] = {"widening", SCOPE_EMBEDDINGS, MODULE_LINEAR, 9},
    [ROLE_QKV] = {"qkv", SCOPE_LAYER, MODULE_LINEAR, 11},
    [ROLE_ATTENTION_OUT] = {"attention_out", SCOPE_LAYER, MODULE_LINEAR, 13},
    [ROLE_ATTENTION_NORM] = {"attention_norm", SCOPE_LAYER, .kind = MODULE_NORM},
    [ROLE_UP] = {"up", SCOPE_LAYER, MODULE_LINEAR, 17},
    [ROLE_DOWN] = {"down", SCOPE_LAYER, MODULE_LINEAR, 19},
    [ROLE_FEED_FORWARD_NORM] = {"feed_forward_norm", SCOPE_LAYER, .kind = MODULE_NORM},
};

/* The head counts as a layer after the last. */
enum { SITE_INPUT, SITE_ATTENTION_WEIGHTS, SITE_AFTER_ATTENTION, SITE_AFTER_FEED_FORWARD, SITES };

static Dropout dropout_in(int layer, int site, float probability) {
    return dropout_at((uint32_t)(layer * SITES + site), probability);
}

static void add_biases(const ModelConfig *config, ModuleSpec modules[ROLE_COUNT]) {
    for (ModuleRole role = 0; role < ROLE_COUNT; role++)
        modules[role].bias = modules[role].rows > 0 && ROLE_TRAITS[role].kind != MODULE_TABLE &&
                             !(config->unbiased >> role & 1);
}

Dropout spec_embedding_dropout(const ModelConfig *config) {
    return dropout_in(0, SITE_INPUT, config->hidden_dropout);
}

LayerSpec spec_layer(const ModelConfig *config, int layer) {
    int hidden = config->hidden;
    float after_attention = config->head_dropout ? 0 : config->hidden_dropout;
    bool local = config->global_every && layer % config->global_every != 0;
    LayerSpec spec = {
        .modules = {[ROLE_QKV] = {.rows = 3 * hidden, .columns = hidden},
                    [ROLE_ATTENTION_OUT] = {.rows = hidden, .columns = hidden},
                    [ROLE_ATTENTION_NORM] = {.rows = layer > 0 || !config->no_first_norm,
                                             .columns = hidden},
                    [ROLE_UP] = {.rows = (1 + config->gated) * config->intermediate,
                                 .columns = hidden},
                    [ROLE_DOWN] = {.rows = hidden, .columns = config->intermediate},
                    [ROLE_FEED_FORWARD_NORM] = {.rows = 1, .columns = hidden}},
        .heads = config->heads,
        .head_size = hidden / config->heads,
        .reach = local ? config->local_window / 2 : 0,
        .rotary_base = local ? config->local_rotary_base : config->rotary_base,
        .gelu = config->gelu,
        .gated = config->gated,
        .on_attention_weights =
            dropout_in(layer, SITE_ATTENTION_WEIGHTS, config->attention_dropout),
        .after_attention = dropout_in(layer, SITE_AFTER_ATTENTION, after_attention),
        .after_feed_forward = dropout_in(layer, SITE_AFTER_FEED_FORWARD, config->hidden_dropout),
    };
    add_biases(config, spec.modules);
    return spec;
}

HeadSpec spec_head(const ModelConfig *config) {
    ClassifierConfig classifier = config->classifier;
    Nonlinearity gelu = config->head_gelu == GELU_TANH ? NONLINEAR_GELU_TANH : NONLINEAR_GELU;
    float after_pooling = classifier.drops_pooled ? config->hidden_dropout : 0;
    const HeadSpec heads[HEAD_KINDS] = {
        [HEAD_SPAN] = {.transform = config->dense_head     ? TRANSFORM_DENSE
                                    : config->head_dropout ? TRANSFORM_DROPOUT
                                                           : TRANSFORM_NONE,
                       .gelu = config->head_gelu,
                       .dropout = dropout_in(config->layers, SITE_INPUT, config->hidden_dropout),
                       .outputs = SPAN_OUTPUTS,
                       .loss = LOSS_SPAN},
        [HEAD_CLASS] = {.transform = TRANSFORM_POOLED,
                        .dropout = dropout_in(config->layers, SITE_AFTER_FEED_FORWARD,
                                              config->hidden_dropout),
                        .pooled_dropout = dropout_in(config->layers, SITE_INPUT, after_pooling),
                        .nonlinearity = config->dense_head ? gelu : classifier.nonlinearity,
                        .outputs = classifier.labels,
                        .per_window = true,
                        .loss = LOSS_CLASS},
        /* Its logits are too many to leave the device, so it predicts the window's loss. */
        [HEAD_MLM] = {.transform = TRANSFORM_MASKED,
                      .gelu = config->one_gelu ? config->gelu : config->head_gelu,
                      .outputs = 1,
                      .per_window = true},
    };
    return heads[config->head];
}

ModuleSpec spec_module(const ModelConfig *config, ModuleRole role, int layer) {
    if (ROLE_TRAITS[role].scope == SCOPE_LAYER)
        return spec_layer(config, layer).modules[role];
    int width = model_embedding_width(config);
    int positions = config->rotary_base > 0 ? 0 : config->max_positions;
    HeadSpec head = spec_head(config);
    bool tied = head.transform == TRANSFORM_MASKED;
    bool dense = tied || config->dense_head || head.transform == TRANSFORM_POOLED;
    int head_width = tied ? width : config->hidden;
    ModuleSpec modules[ROLE_COUNT] = {
        [ROLE_WORD_EMBEDDINGS] = {.rows = config->vocab_size, .columns = width},
        [ROLE_POSITION_EMBEDDINGS] = {.rows = positions, .columns = width},
        [ROLE_TYPE_EMBEDDINGS] = {.rows = config->token_types, .columns = width},
        [ROLE_EMBEDDING_NORM] = {.rows = config->embedding_norm, .columns = width},
        [ROLE_WIDENING] = {.rows = width < config->hidden ? config->hidden : 0, .columns = width},
        [ROLE_FINAL_NORM] = {.rows = config->pre_norm, .columns = config->hidden},
        [ROLE_HEAD] = {.rows = tied ? config->vocab_size : head.outputs,
                       .columns = head_width,
                       .tied = tied},
        [ROLE_HEAD_DENSE] = {.rows = dense ? head_width : 0, .columns = config->hidden},
        [ROLE_HEAD_NORM] = {.rows = tied || config->dense_head, .columns = head_width},
    };
    add_biases(config, modules);
    return modules[role];
}

ModuleSpec spec_widest(const ModelConfig *config) {
    LayerSpec layer = spec_layer(config, 0);
    ModuleSpec widest = {0};
    for (ModuleRole role = 0; role < ROLE_COUNT; role++) {
        widest.rows = MAX_OF(widest.rows, layer.modules[role].rows);
        widest.columns = MAX_OF(widest.columns, layer.modules[role].columns);
    }
    return widest;
}
