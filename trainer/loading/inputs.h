/* All that a run reads, prepared on the host in two steps, between which its settings can be fitted
 * to the data. Loading uses no device and leaves no thread behind, so the process may fork
 * afterwards. */
#ifndef TRAINER_LOADING_INPUTS_H
#define TRAINER_LOADING_INPUTS_H

#include "base/file.h"
#include "model/checkpoint/checkpoint.h"
#include "tokenizer/tokenizer.h"
#include "trainer/loading/tasks.h"

/* Finds the files of a model's tokenizer, and loads it. */

/* Any of the pointers may be NULL. */
typedef struct {
    const char *vocab_file; /* or its folder; else it is looked for beside the next two */
    const char *model_file;
    const char *neighbours[4];
    bool casing_given, lower_case; /* --do_lower_case, which the files must bear out */
    int embeddings; /* the model's, which the vocabulary must fit; 0 without a model */
    const Checkpoint *checkpoint; /* the model, for what else its files tell of its tokenizer */
} TokenizerRequest;

/* Whether a vocabulary lies beside this file. */
bool tokenizer_files_beside(const char *model_file);

/* Also stores where the vocabulary was found. */
bool tokenizer_files_load(Tokenizer *tokenizer, const TokenizerRequest *request, Path *vocabulary,
                          Error *error);

/* The fine-tuned model that a student is distilled from. It reads the student's windows. */

/* Zeroed when the run has none. */
typedef struct {
    Checkpoint checkpoint;
    float *weights;    /* flat; may be freed once they are hashed and on the device */
    PairTemplate pair; /* the student's but for token types, which only one of them may have */
} Teacher;

/* Quick, as it only opens the checkpoint. */
bool teacher_open(Teacher *teacher, const char *model_file, Error *error);

/* Fails unless it has an answer head, room for windows of `window_length` tokens, and beside it
 * the files of a tokenizer like the student's. Sets its `pair`. */
bool teacher_check(Teacher *teacher, const char *model_file, const Tokenizer *tokenizer,
                   const char *vocabulary_file, int window_length, Error *error);
void teacher_free(Teacher *teacher);

typedef struct {
    Checkpoint checkpoint;
    float *weights; /* the checkpoint's: flat, cut by its table */
    Tokenizer tokenizer;
    Path vocabulary_file; /* named or found */
    Teacher teacher;
    bool teaches_itself;                /* the starting model stands in for a teacher */
    uint64_t weight_hash, teacher_hash; /* for training; 0 without such a file */

    Corpus train;   /* once tiled, of all sources and without their texts */
    Corpus *extras; /* the other sources, until then */
    int extra_count;
    DataShape shape; /* of all sources */
    Corpus dev;
    size_t dev_questions_seen; /* at least this many are given away by the training data */
} Inputs;

static inline const TaskSpec *inputs_task(const Inputs *inputs) {
    return tasks_find(&inputs->checkpoint.table.config);
}

/* A teacher reads the student's windows, in the student's precision. */

static inline int inputs_longest_window(const Inputs *inputs) {
    int own = model_longest_window(&inputs->checkpoint.table.config);
    const Checkpoint *teacher = &inputs->teacher.checkpoint;
    return teacher->file ? MIN_OF(own, model_longest_window(&teacher->table.config)) : own;
}

/* The model or the teacher whose activations come close to FP16's limit, or NULL. */
static inline const Checkpoint *inputs_outgrowing_fp16(const Inputs *inputs) {
    const Checkpoint *model = inputs->checkpoint.table.config.outgrows_fp16
                                  ? &inputs->checkpoint
                                  : &inputs->teacher.checkpoint;
    return model->table.config.outgrows_fp16 ? model : NULL;
}

static inline Classes inputs_classes(const Inputs *inputs) {
    const Checkpoint *model = &inputs->checkpoint;
    return (Classes){(const char *const *)model->labels,
                     model->labels ? model->table.config.classifier.labels : 0,
                     model->settings.texts};
}

typedef struct {
    TokenizerRequest tokenizer;
    const char *train_file, *dev_file; /* either may be NULL */
    const char *const *extra_train_files;
    int extra_train_file_count;
    const char *teacher_file; /* or NULL */
    double dev_share;         /* of `train_file`, held out in place of `dev_file`; or 0 */
    int most_train_questions, most_dev_questions; /* 0 for all */
    WindowOptions windows;                        /* for both, whatever its `training` says */
    uint64_t seed;                                /* of new weights, and of what is held out */
} InputRequest;

/* Reads and tokenizes the rest of `inputs`, whose checkpoint and teacher are open. Whether or not
 * it succeeds, release them with inputs_free(). */
bool inputs_read(Inputs *inputs, const InputRequest *request, Error *error);

/* Makes the windows, and joins the sources. */
bool inputs_tile(Inputs *inputs, CorpusSettings settings, Error *error);

void inputs_free(Inputs *inputs);

#endif
