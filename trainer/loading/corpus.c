#include "trainer/loading/corpus.h"

#include "base/numbers.h"
#include "data/reading/read.h"
#include "data/windows/windows.h"
#include "trainer/loading/findings.h"
#include "trainer/loading/tasks.h"

bool corpus_read(Corpus *corpus, const TaskSpec *task, const char *path, Error *error) {
    return dataset_read_as(&corpus->dataset, task->data, path, note_is_shown(), error);
}

bool corpus_tokenize(Corpus *corpus, const Tokenizer *tokenizer, WindowOptions options,
                     DataShape *shape, Error *error) {
    const Dataset *dataset = &corpus->dataset;
    options.shows_progress = note_is_shown();
    TextLengths lengths;
    if (!windows_tokenize(&corpus->windows, dataset, tokenizer, options, error) ||
        (shape && !survey_measure(&lengths, &corpus->windows, error)))
        return false;
    if (pool_lacks_scratch(&dataset->storage) || pool_lacks_scratch(&corpus->windows.storage))
        note("%s: is held in memory, since %s cannot take a scratch file of that size. If memory "
             "runs short, set TMPDIR to a folder on a disk with room.",
             dataset->name, bulk_directory());
    findings_note_reading(dataset);
    findings_note_literals(tokenizer, dataset);
    if (!shape)
        return true;
    shape->question_length = MAX_OF(shape->question_length, lengths.questions.percentile_99);
    shape->answer_length = MAX_OF(shape->answer_length, lengths.answers.percentile_99);
    shape->longest_context = MAX_OF(shape->longest_context, lengths.contexts.longest);
    shape->special_tokens = pair_template_length(&tokenizer->pair);
    shape->labelled += dataset->question_count - dataset->label_counts[LABEL_NONE];
    shape->impossible += dataset->label_counts[LABEL_IMPOSSIBLE];
    return true;
}

bool corpus_tile(Corpus *corpus, const TaskSpec *task, const CorpusSettings *settings,
                 Error *error) {
    WindowSet *windows = &corpus->windows;
    if (!task->tile(windows, settings->windows, error) || !task->review(windows, settings, error))
        return false;
    size_t own = windows->count;
    bool ok = !settings->windows.training || settings->wrong_passages == 0 ||
              wrong_passages_add(windows, settings->windows, settings->wrong_passages,
                                 settings->seed, error);
    corpus->wrong_passages = windows->count - own;
    return ok;
}

bool corpus_append(Corpus *corpus, Corpus *more, Error *error) {
    corpus->wrong_passages += more->wrong_passages;
    corpus->dataset.context_count += more->dataset.context_count;
    corpus->dataset.question_count += more->dataset.question_count;
    for (LabelKind kind = 0; kind < LABEL_KIND_COUNT; kind++)
        corpus->dataset.label_counts[kind] += more->dataset.label_counts[kind];
    return windows_append(&corpus->windows, &more->windows, error);
}

void corpus_free(Corpus *corpus) {
    windows_free(&corpus->windows);
    dataset_free(&corpus->dataset);
}
