/* Where a model comes from and where it goes: a model file with its config, or a config alone, in;
 * a Hugging Face model folder out.
 *
 *     checkpoint_open()          quick: checks the config and every tensor, but reads no value
 *     checkpoint_read_weights()  the host's flat FP32 buffer; tests the file's checksums
 *     checkpoint_save()
 *     checkpoint_close()
 */
#ifndef MODEL_CHECKPOINT_CHECKPOINT_H
#define MODEL_CHECKPOINT_CHECKPOINT_H

#include "model/parameters.h"

/* The strings may be NULL, and must outlive the Checkpoint. */
typedef struct {
    const char *model_file;  /* NULL or "0" for random weights */
    const char *config_file; /* else config.json or bert_config.json beside the model file */
    const char *bert_model;  /* else this, if it is a known name or a folder with a config */
    bool pre_norm;           /* --preln: an error if the files say otherwise */
    HeadKind head;
} CheckpointRequest;

/* The settings a model was fine-tuned with, which prediction should repeat. 0 is "not stored". */
typedef struct {
    int max_seq_length;
    int doc_stride;
    int max_query_length;
    int max_answer_length;
    int texts; /* in each record that a classifier was trained on: 1 or 2 */
    bool whole_words;
    bool has_null_threshold; /* without one, a model that was saved here always answers */
    double null_threshold;   /* SQuAD 2.0's null_score_diff_threshold */
} AnswerSettings;

typedef struct Family Family;         /* model/checkpoint/family.h */
typedef struct TensorFile TensorFile; /* model/checkpoint/tensor_file.h */

typedef struct {
    /* The caller may change the dropouts and the GELU in `table.config`, and `settings`: what is
     * saved is what they hold then. */
    ParameterTable table;
    AnswerSettings settings;
    uint64_t tokenizer_hash; /* of the model's own tokenizer, or 0. Saved like `settings` */
    bool saved_here;         /* the config has our settings */
    bool has_head;           /* false: the head will be new */
    bool has_transform;      /* the same for the modules before ROLE_HEAD, if the head has any */
    char note[512];          /* sentences for the user on what was inferred; else empty */
    HeadKind saved_head;     /* what the config says that the file is for; else HEAD_SPAN */
    char **
        labels; /* a classifier's names, [table.config.classifier.labels]; NULL while it has none */
    const Family *family;
    TensorFile *file; /* NULL for random weights */
} Checkpoint;

/* On failure nothing is left to close. */
bool checkpoint_open(Checkpoint *checkpoint, const CheckpointRequest *request, Error *error);
void checkpoint_close(Checkpoint *checkpoint); /* also safe on a zeroed Checkpoint */

enum { MOST_LABELS = 4096 };

/* Gives a classifier a new head for these labels, which it copies. That makes its table anew. */
bool checkpoint_set_labels(Checkpoint *checkpoint, const char *const *names, int count,
                           Error *error);

/* Whether the parameter starts from random values, and not from the file's. */
static inline bool checkpoint_lacks(const Checkpoint *checkpoint, const Parameter *parameter) {
    bool found = parameter->role == ROLE_HEAD ? checkpoint->has_head : checkpoint->has_transform;
    return !checkpoint->file || (parameter_is_head(parameter) && !found);
}

/* Returns `table.length` values, for the caller to free. `seed` makes whatever is new: the
 * head, or with no model file everything. No thread outlives the call, so the process may still
 * fork. */
float *checkpoint_read_weights(const Checkpoint *checkpoint, uint64_t seed, Error *error);

/* Writes model.safetensors and config.json into `directory`, which must exist. `weights` is a flat
 * buffer cut by `checkpoint->table`. */
bool checkpoint_save(const Checkpoint *checkpoint, const float *weights, const char *directory,
                     Error *error);

/* Writes only config.json, for settings that become known later. */
bool checkpoint_save_config(const Checkpoint *checkpoint, const char *directory, Error *error);

/* For people, such as "DeepSpeed pre-LN BERT". */
const char *checkpoint_family_name(const Checkpoint *checkpoint);

#endif
