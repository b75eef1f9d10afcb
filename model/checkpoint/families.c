/* The table of families. family.h describes a row, and docs/extending.md how to add one. */
#include "model/checkpoint/family.h"

#include "base/numbers.h"

#define BASE "BERT-base", 12, 768, 12, 3072
#define LARGE "BERT-large", 24, 1024, 16, 4096

static const KnownModel GOOGLES_MODELS[] = {
    {"google-bert/bert-base-uncased", BASE, 30522},
    {"google-bert/bert-base-cased", BASE, 28996},
    {"google-bert/bert-base-multilingual-uncased", BASE, 105879},
    {"google-bert/bert-base-multilingual-cased", BASE, 119547},
    {"google-bert/bert-base-chinese", BASE, 21128},
    {"google-bert/bert-large-uncased", LARGE, 30522},
    {"google-bert/bert-large-cased", LARGE, 28996},
    {"google-bert/bert-large-uncased-whole-word-masking", LARGE, 30522},
    {"google-bert/bert-large-cased-whole-word-masking", LARGE, 28996},
    {0},
};

static const Renaming BERT_RENAMINGS[] = {
    /* Google */
    {"cls.squad.output_weights", "qa_outputs.weight"},
    {"cls.squad.output_bias", "qa_outputs.bias"},
    {"cls.predictions.output_bias", "cls.predictions.bias"},
    /* NVIDIA and DeepSpeed */
    {".transform.dense_act.weight", ".transform.dense.weight"},
    {".transform.dense_act.bias", ".transform.dense.bias"},
    {".intermediate.dense_act.weight", ".intermediate.dense.weight"},
    {".intermediate.dense_act.bias", ".intermediate.dense.bias"},
    {"pooler.dense_act.weight", "pooler.dense.weight"},
    {"pooler.dense_act.bias", "pooler.dense.bias"},
    /* DeepSpeed's kernel, whose attn_n is always the LayerNorm between the two sublayers */
    {".attn_ow", ".attention.output.dense.weight"},
    {".attn_ob", ".attention.output.dense.bias"},
    {".attn_nw", ".attention.output.LayerNorm.weight"},
    {".attn_nb", ".attention.output.LayerNorm.bias"},
    {".inter_w", ".intermediate.dense.weight"},
    {".inter_b", ".intermediate.dense.bias"},
    {".output_w", ".output.dense.weight"},
    {".output_b", ".output.dense.bias"},
    {".norm_w", ".output.LayerNorm.weight"},
    {".norm_b", ".output.LayerNorm.bias"},
    {0},
};

static const Renaming DEEPSPEED_RENAMINGS[] = {
    {".intermediate.dense.kernel", ".intermediate.dense_act.weight"},
    {".intermediate.dense.weight", ".intermediate.dense_act.weight"},
    {".intermediate.dense.bias", ".intermediate.dense_act.bias"},
    {".intermediate.dense_act.weight", ".intermediate.dense_act.weight"},
    {".intermediate.dense_act.bias", ".intermediate.dense_act.bias"},
    {".attn_nw", ".PostAttentionLayerNorm.weight"},
    {".attn_nb", ".PostAttentionLayerNorm.bias"},
    {".inter_w", ".intermediate.dense_act.weight"},
    {".inter_b", ".intermediate.dense_act.bias"},
    {".norm_w", ".PreAttentionLayerNorm.weight"},
    {".norm_b", ".PreAttentionLayerNorm.bias"},
    {0},
};

#define CLASSES(stem)                                                                              \
    {                                                                                              \
        [HEAD_SPAN] = stem "ForQuestionAnswering",                                                 \
        [HEAD_CLASS] = stem "ForSequenceClassification", [HEAD_MLM] = stem "ForMaskedLM"           \
    }

/* RoBERTa and its kin have the same tensors, so only a config tells them apart. */
#define LIKE_ROBERTA                                                                               \
    .model = {.embedding_norm = true, .classifier = {.drops_pooled = true}},                       \
    .classifier = {"classifier.dense", "classifier.out_proj"}, .one_token_type = true,             \
    .masked = {"lm_head.dense", "lm_head.layer_norm", "lm_head"}, .prefix = "roberta.",            \
    .keys = {[CONFIG_PADDING] = {"pad_token_id", 1}}

const Family FAMILIES[] = {
    /* The first row has a name for every role and every setting, even those that it lacks. */
    {
        .name = "BERT",
        .model_type = "bert",
        .classes = CLASSES("Bert"),
        .model = {.embedding_norm = true, .one_gelu = true},
        .prefix = "bert.",
        .layer = "encoder.layer.#.",
        .modules = {[ROLE_WORD_EMBEDDINGS] = {"embeddings.word_embeddings"},
                    [ROLE_POSITION_EMBEDDINGS] = {"embeddings.position_embeddings"},
                    [ROLE_TYPE_EMBEDDINGS] = {"embeddings.token_type_embeddings"},
                    [ROLE_EMBEDDING_NORM] = {"embeddings.LayerNorm"},
                    [ROLE_FINAL_NORM] = {"final_norm"},
                    [ROLE_HEAD] = {"qa_outputs"},
                    [ROLE_HEAD_DENSE] = {"cls.predictions.transform.dense"},
                    [ROLE_HEAD_NORM] = {"cls.predictions.transform.LayerNorm"},
                    [ROLE_WIDENING] = {"embeddings_project"},
                    [ROLE_QKV] = {"attention.self.query", "attention.self.key",
                                  "attention.self.value"},
                    [ROLE_ATTENTION_OUT] = {"attention.output.dense"},
                    [ROLE_ATTENTION_NORM] = {"attention.output.LayerNorm"},
                    [ROLE_UP] = {"intermediate.dense"},
                    [ROLE_DOWN] = {"output.dense"},
                    [ROLE_FEED_FORWARD_NORM] = {"output.LayerNorm"}},
        .keys = {[CONFIG_HIDDEN] = {.name = "hidden_size"},
                 [CONFIG_LAYERS] = {.name = "num_hidden_layers"},
                 [CONFIG_HEADS] = {.name = "num_attention_heads"},
                 [CONFIG_INTERMEDIATE] = {.name = "intermediate_size"},
                 [CONFIG_VOCABULARY] = {.name = "vocab_size"},
                 [CONFIG_POSITIONS] = {"max_position_embeddings", 512},
                 [CONFIG_TOKEN_TYPES] = {"type_vocab_size", 2},
                 [CONFIG_EPSILON] = {"layer_norm_eps", 1e-12},
                 [CONFIG_HIDDEN_DROPOUT] = {"hidden_dropout_prob", 0.1},
                 [CONFIG_ATTENTION_DROPOUT] = {"attention_probs_dropout_prob", 0.1},
                 [CONFIG_INITIALIZER_RANGE] = {"initializer_range", 0.02},
                 [CONFIG_HEAD_DROPOUT] = {NO_KEY, 0},
                 [CONFIG_PADDING] = {NO_KEY, -1},
                 [CONFIG_EMBEDDING_WIDTH] = {NO_KEY, 0},
                 [CONFIG_ACTIVATION] = {"hidden_act", GELU_ERF},
                 [CONFIG_HEAD_ACTIVATION] = {NO_KEY, GELU_ERF},
                 [CONFIG_POOLING] = {NO_KEY, false},
                 [CONFIG_PADDING_TOKEN] = {NO_KEY, -1},
                 [CONFIG_GLOBAL_EVERY] = {NO_KEY, 0},
                 [CONFIG_LOCAL_WINDOW] = {NO_KEY, 0},
                 [CONFIG_ROTARY_BASE] = {NO_KEY, 0},
                 [CONFIG_LOCAL_ROTARY_BASE] = {NO_KEY, 0},
                 [CONFIG_ATTENTION_BIAS] = {NO_KEY, false},
                 [CONFIG_FEED_FORWARD_BIAS] = {NO_KEY, false},
                 [CONFIG_NORM_BIAS] = {NO_KEY, false},
                 [CONFIG_HEAD_DENSE_BIAS] = {NO_KEY, false}},
        .classifier = {"bert.pooler.dense", "classifier"},
        .masked = {"cls.predictions.transform.dense", "cls.predictions.transform.LayerNorm",
                   "cls.predictions"},
        .renamings = BERT_RENAMINGS,
        .known = GOOGLES_MODELS,
    },
    {
        .name = "RoBERTa",
        .model_type = "roberta",
        .classes = CLASSES("Roberta"),
        LIKE_ROBERTA,
    },
    {
        .name = "XLM-R",
        .model_type = "xlm-roberta",
        .classes = CLASSES("XLMRoberta"),
        LIKE_ROBERTA,
    },
    {
        .name = "CamemBERT",
        .model_type = "camembert",
        .classes = CLASSES("Camembert"),
        LIKE_ROBERTA,
    },
    {
        .name = "DistilBERT",
        .model_type = "distilbert",
        .classes = CLASSES("DistilBert"),
        .model = {.embedding_norm = true,
                  .one_gelu = true,
                  .head_dropout = true,
                  .classifier = {.nonlinearity = NONLINEAR_RELU}},
        .classifier = {"pre_classifier", "classifier"},
        .masked = {"vocab_transform", "vocab_layer_norm", "vocab_projector"},
        .prefix = "distilbert.",
        .layer = "transformer.layer.#.",
        .modules = {[ROLE_QKV] = {"attention.q_lin", "attention.k_lin", "attention.v_lin"},
                    [ROLE_ATTENTION_OUT] = {"attention.out_lin"},
                    [ROLE_ATTENTION_NORM] = {"sa_layer_norm"},
                    [ROLE_UP] = {"ffn.lin1"},
                    [ROLE_DOWN] = {"ffn.lin2"},
                    [ROLE_FEED_FORWARD_NORM] = {"output_layer_norm"}},
        .keys = {[CONFIG_HIDDEN] = {.name = "dim"},
                 [CONFIG_LAYERS] = {.name = "n_layers"},
                 [CONFIG_HEADS] = {.name = "n_heads"},
                 [CONFIG_INTERMEDIATE] = {.name = "hidden_dim"},
                 [CONFIG_TOKEN_TYPES] = {NO_KEY, 0},
                 [CONFIG_EPSILON] = {NO_KEY, 1e-12},
                 [CONFIG_HIDDEN_DROPOUT] = {"dropout", 0.1},
                 [CONFIG_ATTENTION_DROPOUT] = {"attention_dropout", 0.1},
                 [CONFIG_HEAD_DROPOUT] = {.name = "qa_dropout"},
                 [CONFIG_ACTIVATION] = {"activation", GELU_ERF}},
    },
    {
        .name = "ELECTRA",
        .model_type = "electra",
        .classes = CLASSES("Electra"),
        .model = {.embedding_norm = true,
                  .classifier = {.drops_pooled = true, .nonlinearity = NONLINEAR_GELU}},
        .classifier = {"classifier.dense", "classifier.out_proj"},
        .masked = {"generator_predictions.dense", "generator_predictions.LayerNorm",
                   "generator_lm_head"},
        .prefix = "electra.",
        .keys = {[CONFIG_EMBEDDING_WIDTH] = {"embedding_size", 0}},
    },
    {
        .name = "Megatron-BERT",
        .model_type = "megatron-bert",
        .classes = CLASSES("MegatronBert"),
        .model = {.pre_norm = true, .one_gelu = true},
        .modules = {[ROLE_FINAL_NORM] = {"encoder.ln"},
                    [ROLE_ATTENTION_NORM] = {"attention.ln"},
                    [ROLE_FEED_FORWARD_NORM] = {"ln"}},
    },
    /* The model type is our own: as "bert", transformers would load it with new LayerNorms. */
    {
        .name = "DeepSpeed pre-LN BERT",
        .model_type = "deepspeed-preln-bert",
        .model = {.pre_norm = true, .embedding_norm = true, .one_gelu = true},
        .means_preln = true,
        .modules = {[ROLE_FINAL_NORM] = {"encoder.FinalLayerNorm"},
                    [ROLE_ATTENTION_NORM] = {"PreAttentionLayerNorm"},
                    [ROLE_UP] = {"intermediate.dense_act"},
                    [ROLE_FEED_FORWARD_NORM] = {"PostAttentionLayerNorm"}},
        .renamings = DEEPSPEED_RENAMINGS,
        .marks = {"FinalLayerNorm", "AttentionLayerNorm"},
    },
    /* Ettin and mmBERT too. */
    {
        .name = "ModernBERT",
        .model_type = "modernbert",
        .classes = CLASSES("ModernBert"),
        .model = {.pre_norm = true,
                  .embedding_norm = true,
                  .no_first_norm = true,
                  .gated = true,
                  .unbiased = EVERY_ROLE & ~(1 << ROLE_HEAD),
                  .outgrows_fp16 = true,
                  .dense_head = true},
        .heads_share_names = true,
        .classifier = {"head.dense", "classifier"},
        .masked = {"head.dense", "head.norm", "decoder"},
        .prefix = "model.",
        .layer = "layers.#.",
        .modules = {[ROLE_WORD_EMBEDDINGS] = {"embeddings.tok_embeddings"},
                    [ROLE_EMBEDDING_NORM] = {"embeddings.norm"},
                    [ROLE_FINAL_NORM] = {"final_norm"},
                    [ROLE_HEAD] = {"classifier"},
                    [ROLE_HEAD_DENSE] = {"head.dense"},
                    [ROLE_HEAD_NORM] = {"head.norm"},
                    [ROLE_QKV] = {"attn.Wqkv"},
                    [ROLE_ATTENTION_OUT] = {"attn.Wo"},
                    [ROLE_ATTENTION_NORM] = {"attn_norm"},
                    [ROLE_UP] = {"mlp.Wi"},
                    [ROLE_DOWN] = {"mlp.Wo"},
                    [ROLE_FEED_FORWARD_NORM] = {"mlp_norm"}},
        .keys = {[CONFIG_POSITIONS] = {"max_position_embeddings", 8192},
                 [CONFIG_TOKEN_TYPES] = {NO_KEY, 0},
                 [CONFIG_EPSILON] = {"norm_eps", 1e-5},
                 [CONFIG_HIDDEN_DROPOUT] = {"mlp_dropout", 0},
                 [CONFIG_ATTENTION_DROPOUT] = {"attention_dropout", 0},
                 [CONFIG_ACTIVATION] = {"hidden_activation", GELU_ERF},
                 [CONFIG_HEAD_ACTIVATION] = {"classifier_activation", GELU_ERF},
                 [CONFIG_POOLING] = {"classifier_pooling", false},
                 [CONFIG_PADDING_TOKEN] = {"pad_token_id", 0},
                 [CONFIG_GLOBAL_EVERY] = {"global_attn_every_n_layers", 3},
                 [CONFIG_LOCAL_WINDOW] = {"local_attention", 128},
                 [CONFIG_ROTARY_BASE] = {"global_rope_theta", 160000},
                 [CONFIG_LOCAL_ROTARY_BASE] = {"local_rope_theta", 10000},
                 [CONFIG_ATTENTION_BIAS] = {"attention_bias", false},
                 [CONFIG_FEED_FORWARD_BIAS] = {"mlp_bias", false},
                 [CONFIG_NORM_BIAS] = {"norm_bias", false},
                 [CONFIG_HEAD_DENSE_BIAS] = {"classifier_bias", false}},
    },
};

const size_t FAMILY_COUNT = COUNT_OF(FAMILIES);

const char *const FAMILY_REFUSALS[][2] = {
    {"deberta*", "DeBERTa is not supported. The nearest model that works is "
                 "FacebookAI/roberta-large or, outside English, FacebookAI/xlm-roberta-large."},
    {0},
};
