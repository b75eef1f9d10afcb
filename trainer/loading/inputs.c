#include "trainer/loading/inputs.h"

#include <stdlib.h>
#include <xxhash.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/task.h"
#include "data/documents/documents.h"
#include "data/labels/labels.h"
#include "tokenizer/tokenizer.h"

enum { FEW_LABELS = 20 }; /* So few are no wrong column, however few texts each has. */

static bool read_first(Corpus *corpus, const TaskSpec *task, const char *path, int most_questions,
                       Error *error) {
    if (path && !corpus_read(corpus, task, path, error))
        return false;
    if (most_questions > 0)
        hold_out_all_but_first(&corpus->dataset, (size_t)most_questions);
    return true;
}

static bool tokenize_source(Corpus *source, Inputs *inputs, WindowOptions options, Error *error) {
    const Dataset *dev = &inputs->dev.dataset;
    options.training = true;
    return corpus_tokenize(source, &inputs->tokenizer, options, &inputs->shape, error) &&
           (!dev->name || inputs_task(inputs)->note_overlap(&source->dataset, dev,
                                                            &inputs->dev_questions_seen, error));
}

static bool read_extra(Inputs *inputs, const char *path, const InputRequest *request,
                       Error *error) {
    Corpus *source = &inputs->extras[inputs->extra_count++];
    if (!corpus_read(source, inputs_task(inputs), path, error) ||
        (request->dev_share > 0 &&
         !hold_out_of_other(&source->dataset, &inputs->dev.dataset, error)))
        return false;
    if (!dataset_has_labels(&source->dataset))
        labels_settle_beside(&source->dataset);
    return source->dataset.question_count > 0
               ? tokenize_source(source, inputs, request->windows, error)
               : FAIL_INPUT(error,
                            "%s: has only documents that --dev_share holds out, so it adds nothing "
                            "to learn from. Leave it out.",
                            path);
}

static bool read_corpora(Inputs *inputs, const InputRequest *request, Error *error) {
    Corpus *train = &inputs->train;
    Corpus *dev = &inputs->dev;
    inputs->extras =
        memory_allocate((size_t)request->extra_train_file_count, sizeof(Corpus), error);
    bool ok = inputs->extras &&
              read_first(train, inputs_task(inputs), request->train_file,
                         request->most_train_questions, error) &&
              (request->dev_share == 0 || hold_out(&train->dataset, &dev->dataset,
                                                   request->dev_share, request->seed, error)) &&
              read_first(dev, inputs_task(inputs), request->dev_file, request->most_dev_questions,
                         error) &&
              (!request->train_file || tokenize_source(train, inputs, request->windows, error));
    for (int i = 0; ok && i < request->extra_train_file_count; i++)
        ok = read_extra(inputs, request->extra_train_files[i], request, error);
    return ok && (!dev->dataset.name ||
                  corpus_tokenize(dev, &inputs->tokenizer, request->windows, NULL, error));
}

static bool gather_labels(ClassIndex *found, const Dataset *dataset, Error *error) {
    if (!dataset_has_labels(dataset))
        return FAIL_INPUT(error,
                          "%s: has no labels to learn from. Put them under \"label\" or, if it has "
                          "questions and answers, give --task qa.",
                          dataset->name);
    bool ok = true;
    for (size_t i = 0; ok && i < dataset->gold_count; i++)
        ok = class_index_add(found, dataset->golds[i].bytes, 0, error) &&
             (found->count <= MOST_LABELS ||
              FAIL_INPUT(error,
                         "%s: has over %d different labels, which is the limit. Check that "
                         "\"label\" is the right column.",
                         dataset->name, MOST_LABELS));
    return ok;
}

/* A model keeps its own head if that has every label that was found. */
static bool take_labels(Inputs *inputs, const ClassIndex *found, Error *error) {
    Checkpoint *model = &inputs->checkpoint;
    ClassIndex own = {0};
    bool ok = class_index_add_all(&own, inputs_classes(inputs), error);
    const char *names[MOST_LABELS] = {0};
    const char *unknown = NULL;
    for (size_t i = 0; i < found->count; i++) {
        names[i] = found->items[i].name;
        if (!unknown && class_index_find(&own, names[i]) == CLASS_ABSENT)
            unknown = names[i];
    }
    free(own.items);
    if (!ok || (model->has_head && !unknown))
        return ok;
    if (found->count < 2)
        return FAIL_INPUT(error,
                          "%s: every text has the label \"%s\", so there is nothing to tell apart. "
                          "Add texts with other labels.",
                          inputs->train.dataset.name, names[0]);
    if (model->has_head)
        note("the model's own head lacks the label \"%s\", so it gets a new one.", unknown);
    return checkpoint_set_labels(model, names, (int)found->count, error);
}

/* Bit 0 for a lone text, and bit 1 for a pair. */
static int forms_in(const Dataset *dataset) {
    int forms = 0;
    for (size_t i = 0; i < dataset->question_count; i++)
        forms |= dataset->questions[i].text.size > 0 ? 2 : 1;
    return forms;
}

/* What is held out counts too, since chance may send all of a rare label there. */
static bool settle_labels(Inputs *inputs, const InputRequest *request, Error *error) {
    ClassIndex found = {0};
    const Dataset *dev = &inputs->dev.dataset;
    bool ok = gather_labels(&found, &inputs->train.dataset, error);
    size_t labelled = inputs->train.dataset.gold_count;
    int forms = forms_in(&inputs->train.dataset) | (request->dev_share > 0 ? forms_in(dev) : 0);
    for (int i = 0; ok && i < inputs->extra_count; i++) {
        ok = gather_labels(&found, &inputs->extras[i].dataset, error);
        forms |= forms_in(&inputs->extras[i].dataset);
        labelled += inputs->extras[i].dataset.gold_count;
    }
    size_t learnt = found.count;
    if (ok && learnt > FEW_LABELS && learnt > labelled / 2)
        note(
            "%s: has %zu different labels for %zu texts. Each is a class of its own, even if it is "
            "a number. Check that \"label\" is the right column.",
            inputs->train.dataset.name, learnt, labelled);
    ok = ok &&
         (request->dev_share == 0 || !dataset_has_labels(dev) || gather_labels(&found, dev, error));
    if (ok && found.count > learnt)
        note("%s: has all the texts of %zu label%s, which the model therefore cannot learn. Add "
             "texts for rare labels, or name a dev set with --predict_file.",
             dev->name, WITH_PLURAL(found.count - learnt));
    inputs->checkpoint.settings.texts = forms == (1 | 2) ? 0 : forms;
    ok = ok && take_labels(inputs, &found, error);
    free(found.items);
    return ok;
}

/* A sum, so that the order of the table does not matter. A new head is the seed's doing. */
static uint64_t hash_weights(const Checkpoint *checkpoint, const float *weights) {
    const ParameterTable *table = &checkpoint->table;
    uint64_t sum = 0;
    for (const Parameter *one = table->parameters; one < table->parameters + table->count; one++)
        if (!parameter_is_head(one) || !checkpoint_lacks(checkpoint, one))
            sum +=
                XXH3_64bits_withSeed(weights + one->offset, parameter_size(one) * sizeof *weights,
                                     hash_then_text(0, text_of(one->name)));
    return sum;
}

typedef struct {
    Inputs *inputs;
    const InputRequest *request;
} WeightReading;

static bool read_weights(void *context, Error *error) {
    const WeightReading *reading = context;
    Inputs *inputs = reading->inputs;
    Teacher *teacher = &inputs->teacher;
    inputs->weights = checkpoint_read_weights(&inputs->checkpoint, reading->request->seed, error);
    if (!inputs->weights)
        return false;
    if (inputs->checkpoint.file && reading->request->train_file)
        inputs->weight_hash = hash_weights(&inputs->checkpoint, inputs->weights);
    if (!teacher->checkpoint.file)
        return true;
    teacher->weights = checkpoint_read_weights(&teacher->checkpoint, 0, error);
    if (teacher->weights)
        inputs->teacher_hash = hash_weights(&teacher->checkpoint, teacher->weights);
    return teacher->weights != NULL;
}

bool inputs_read(Inputs *inputs, const InputRequest *request, Error *error) {
    Path *vocabulary = &inputs->vocabulary_file;
    TokenizerRequest tokenizer = request->tokenizer;
    tokenizer.embeddings = inputs->checkpoint.table.config.vocab_size;
    tokenizer.checkpoint = &inputs->checkpoint;
    if (!tokenizer_files_load(&inputs->tokenizer, &tokenizer, vocabulary, error))
        return false;
    inputs->checkpoint.tokenizer_hash = tokenizer_hash(&inputs->tokenizer);
    if (request->teacher_file &&
        !teacher_check(&inputs->teacher, request->teacher_file, &inputs->tokenizer,
                       vocabulary->text, request->windows.max_length, error))
        return false;

    WeightReading reading = {inputs, request};
    if (request->train_file && inputs_task(inputs)->data == DATASET_CLASSES)
        return read_corpora(inputs, request, error) && settle_labels(inputs, request, error) &&
               read_weights(&reading, error); /* The labels size its head. */
    Task task;
    task_start(&task, read_weights, &reading);
    bool ok = read_corpora(inputs, request, error);
    return task_finish(&task, error) && ok;
}

/* Each source is judged alone, so that a large and sound one cannot hide the faults of another. */
static bool tile_source(Corpus *source, const Inputs *inputs, const CorpusSettings *settings,
                        Error *error) {
    Dataset *dataset = &source->dataset;
    if (!corpus_tile(source, inputs_task(inputs), settings, error))
        return false;
    if (inputs->extra_count > 0 || dataset->file_count > 1)
        note("%s: gives %zu %s%s and %zu window%s, from %zu file%s.", dataset->name,
             COUNTED(dataset->question_count, inputs_task(inputs)->record),
             WITH_PLURAL(source->windows.count), WITH_PLURAL(dataset->file_count));
    dataset_drop_texts(dataset);
    return true;
}

bool inputs_tile(Inputs *inputs, CorpusSettings settings, Error *error) {
    settings.windows.training = true;
    settings.windows.classes = inputs_classes(inputs);
    const Tokenizer *tokenizer = &inputs->tokenizer;
    settings.windows.masking = (Masking){
        tokenizer_find_special(tokenizer, "<mask>", "[MASK]"),
        MIN_OF(vocabulary_size(tokenizer->vocabulary), inputs->checkpoint.table.config.vocab_size)};
    bool ok = !inputs->train.dataset.name || tile_source(&inputs->train, inputs, &settings, error);
    for (Corpus *extra = inputs->extras; ok && extra < inputs->extras + inputs->extra_count;
         extra++) {
        ok = tile_source(extra, inputs, &settings, error) &&
             corpus_append(&inputs->train, extra, error);
        corpus_free(extra);
    }
    settings.windows.training = false;
    return ok && (!inputs->dev.dataset.name ||
                  corpus_tile(&inputs->dev, inputs_task(inputs), &settings, error));
}

void inputs_free(Inputs *inputs) {
    for (int i = 0; i < inputs->extra_count; i++)
        corpus_free(&inputs->extras[i]);
    free(inputs->extras);
    corpus_free(&inputs->train);
    corpus_free(&inputs->dev);
    tokenizer_free(&inputs->tokenizer);
    teacher_free(&inputs->teacher);
    free(inputs->weights);
    checkpoint_close(&inputs->checkpoint);
}
