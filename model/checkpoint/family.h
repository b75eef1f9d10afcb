/* Families of models: what each calls our modules and our settings, and its architecture. A family
 * is one row of the table in families.c, and no other code names one. See docs/extending.md. */
#ifndef MODEL_CHECKPOINT_FAMILY_H
#define MODEL_CHECKPOINT_FAMILY_H

#include "model/checkpoint/checkpoint.h"
#include "model/checkpoint/tensor_file.h"

/* A file may cut a module's rows into equal pieces, as it often does QKV's. */
enum { MOST_PIECES = 3 };
enum { MOST_WORDS = 1 << 24 };

/* What a config.json may say, in the order in which it is written. */
typedef enum {
    CONFIG_HIDDEN,
    CONFIG_LAYERS,
    CONFIG_HEADS,
    CONFIG_INTERMEDIATE,
    CONFIG_VOCABULARY,
    CONFIG_POSITIONS,
    CONFIG_TOKEN_TYPES,
    CONFIG_EPSILON,
    CONFIG_HIDDEN_DROPOUT,
    CONFIG_ATTENTION_DROPOUT,
    CONFIG_INITIALIZER_RANGE,
    CONFIG_HEAD_DROPOUT,    /* written as the hidden dropout, and not read */
    CONFIG_PADDING,         /* a token's id. The first position is the one after it */
    CONFIG_EMBEDDING_WIDTH, /* 0 stands for the hidden size */
    CONFIG_ACTIVATION,      /* a Gelu */
    CONFIG_HEAD_ACTIVATION,
    CONFIG_POOLING,       /* a classifier's, which other heads save again */
    CONFIG_PADDING_TOKEN, /* a token's id, which is only saved again */
    CONFIG_GLOBAL_EVERY,
    CONFIG_LOCAL_WINDOW,
    CONFIG_ROTARY_BASE,
    CONFIG_LOCAL_ROTARY_BASE,
    CONFIG_ATTENTION_BIAS, /* these four give biases to roles that the family has as unbiased */
    CONFIG_FEED_FORWARD_BIAS,
    CONFIG_NORM_BIAS,
    CONFIG_HEAD_DENSE_BIAS,
    CONFIG_COUNT
} ConfigSetting;

#define NO_KEY ""

typedef struct {
    const char *name; /* in config.json, or NO_KEY if the value is always the default */
    double by_default;
} ConfigKey;

/* Another program's ending for a tensor's name, and the family's own. */
typedef struct {
    const char *ending, *replacement;
} Renaming;

/* A published model whose config needs no file. */
typedef struct {
    const char *name;  /* on the Hugging Face Hub */
    const char *shape; /* for people */
    int layers, hidden, heads, intermediate, vocab_size;
} KnownModel;

/* The lists end with an entry of zeros. */
typedef struct Family {
    const char *name;                /* for people */
    const char *model_type;          /* in config.json */
    const char *classes[HEAD_KINDS]; /* in transformers, or NULL */
    ModelConfig model;               /* only what no key gives, such as the place of LayerNorm */
    bool one_token_type;             /* is enough; other families need two, or none */
    bool heads_share_names; /* so only the config's class tells what a file's head is for */
    bool means_preln;       /* what --preln makes of random weights */

    /* A tensor is called prefix + layer + module + ".weight" or ".bias". Outside the layers there
     * is no `layer`, and the head has no prefix. What a row leaves out here is as in the first. */
    const char *prefix; /* saves of a bare encoder leave it out */
    const char *layer;  /* '#' stands for its number, from 0 */
    const char *modules[ROLE_COUNT][MOST_PIECES];
    ConfigKey keys[CONFIG_COUNT];
    const char *classifier[2]; /* its names for ROLE_HEAD_DENSE and ROLE_HEAD, with any prefix */
    const char *masked[3];     /* likewise in HEAD_MLM, with ROLE_HEAD_NORM between them */

    /* The first row's renamings hold for every file. Another row's come before those, in a file
     * whose encoder has one of its marks in a name. */
    const Renaming *renamings;
    const char *marks[2];
    const KnownModel *known; /* only in the first row */
} Family;

/* The first row is also the family of a config that names none. */
extern const Family FAMILIES[];
extern const size_t FAMILY_COUNT;

/* Pairs of a pattern for a model type that is not supported, and sentences that say what to use. */
extern const char *const FAMILY_REFUSALS[][2];

/* family.c */

ConfigKey family_key(const Family *family, ConfigSetting setting);

typedef struct {
    char text[512];
} FamilyNames;

FamilyNames family_names(void); /* "A, B or C" */

/* Returns the family whose names fit the file best, `favourite` among equals, or NULL when none
 * fits at all. */
const Family *family_of_file(const TensorFile *file, const Family *favourite);

/* Tensors show every size but the head count, so their shape must be a known model's exactly, with
 * any vocabulary. Returns zeros if it is not. */
KnownModel family_recognise_shape(const Family *family, const TensorFile *file);

typedef struct {
    char text[96];
} TensorName;

typedef struct {
    TensorName name; /* as we save it */
    TensorShape shape;
    size_t offset; /* in a flat buffer */
} Piece;

/* Returns how many pieces it wrote. */
int family_pieces(const Checkpoint *checkpoint, const Parameter *parameter,
                  Piece pieces[MOST_PIECES]);

/* Finds a tensor by `name`, with or without the prefix. */
const Tensor *family_find(const Family *family, const TensorFile *file, TensorName name);

/* The first piece of a module's weight, or NULL. */
const Tensor *family_find_weight(const Family *family, const TensorFile *file, ModuleRole role,
                                 int layer);

/* Whether a tensor is a weight of the encoder, rather than of a pooler or a pre-training head. */
bool family_encoder_owns(const Family *family, const char *name);

/* spelling.c. Programs have their own names for the same tensors. Renames them as their family
 * saves them, and turns or splits the views of those that are laid out otherwise. Sets `*fused` if
 * DeepSpeed's transformer kernel wrote them. */
bool spelling_unify(TensorFile *file, bool *fused, Error *error);

/* match.c. Succeeds if every parameter has its tensors, in the right shape and a type we read, and
 * no tensor of the encoder is left over. Only the head, or its transform too, may be absent, which
 * clears `has_head` and `has_transform`. So does a head that is for an `other_task`.
 * `config_name` is what messages call the config. */
bool match_tensors(Checkpoint *checkpoint, const char *config_name, bool other_task, Error *error);

#endif
