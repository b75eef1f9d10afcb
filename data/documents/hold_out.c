#include "data/documents/documents.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"

typedef struct {
    uint64_t key; /* of its document */
    Text text;
    size_t context;
} Copy;

static int compare_texts(const void *first, const void *second) {
    return text_compare(((const Copy *)first)->text, ((const Copy *)second)->text);
}

static int compare_documents(const void *first, const void *second) {
    const Copy *a = first;
    const Copy *b = second;
    return a->key != b->key ? (a->key < b->key ? -1 : 1) : compare_texts(a, b);
}

/* Puts each document's copies together, in an order that the file's own has no part in. Returns the
 * number of documents. */
static size_t sort_copies(Copy *copies, size_t count) {
    qsort(copies, count, sizeof *copies, compare_documents);
    size_t documents = 1;
    for (size_t i = 1; i < count; i++) {
        if (copies[i].key == copies[i - 1].key)
            copies[i].text = copies[i - 1].text;
        else
            documents++;
    }
    qsort(copies, count, sizeof *copies, compare_texts);
    return documents;
}

/* The place of a question's document in list_documents(). */
static size_t document_of(const Dataset *dataset, size_t question) {
    return dataset->kind == DATASET_CLASSES ? question : dataset->questions[question].context;
}

/* Gives `list` the documents as its `contexts`, which the caller frees. Of a pair to classify, that
 * is the longer text: the other may be one of a few topics, and come first or second. */
static bool list_documents(Dataset *list, const Dataset *dataset, Error *error) {
    bool by_record = dataset->kind == DATASET_CLASSES;
    size_t count = by_record ? dataset->question_count : dataset->context_count;
    *list = (Dataset){.name = dataset->name,
                      .kind = dataset->kind,
                      .contexts = memory_allocate(count, sizeof(Text), error),
                      .context_count = count};
    for (size_t i = 0; list->contexts && i < count; i++) {
        Text first = by_record ? dataset->questions[i].text : text_of("");
        Text context = dataset->contexts[by_record ? dataset->questions[i].context : i];
        list->contexts[i] = first.size > context.size ? first : context;
    }
    return list->contexts != NULL;
}

/* Sets `is_held` for each context. */
static bool choose(const Dataset *dataset, double share, uint64_t seed, bool *is_held,
                   Error *error) {
    size_t count = dataset->context_count;
    uint64_t *keys = documents_keys(dataset, error);
    Copy *copies = keys ? memory_allocate(count, sizeof *copies, error) : NULL;
    for (size_t i = 0; copies && i < count; i++)
        copies[i] = (Copy){keys[i], dataset->contexts[i], i};
    free(keys);
    if (!copies)
        return false;
    size_t documents = sort_copies(copies, count);
    size_t wanted = MAX_OF((size_t)lround(share * (double)documents), 1);
    RandomSubset subset = {random_stream(seed, RANDOM_HOLD_OUT, 0), MIN_OF(wanted, documents - 1),
                           documents};
    bool held = false;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || copies[i].key != copies[i - 1].key)
            held = random_subset_takes_next(&subset);
        is_held[copies[i].context] = held;
    }
    free(copies);
    return documents > 1 ||
           FAIL_INPUT(error,
                      "%s: has only one %s, so none can be held out. Split it into several, "
                      "or name a dev set with --predict_file.",
                      dataset->name, dataset->kind == DATASET_QUESTIONS ? "context" : "text");
}

/* Empties a data set but for its name and storage. Its arrays stay, to be filled again. */
static void restart(Dataset *dataset) {
    dataset->context_count = dataset->question_count = dataset->gold_count = 0;
    dataset->renamed_count = 0;
    memset(dataset->label_counts, 0, sizeof dataset->label_counts);
}

/* Questions come in the order of their contexts and golds, so `part` may share the arrays of
 * `whole`: nothing is overwritten before it has been read. */
static void append(Dataset *part, const Dataset *whole, Question question, bool new_context) {
    if (new_context)
        part->contexts[part->context_count++] = whole->contexts[question.context];
    question.context = part->context_count - 1;
    for (size_t i = 0; i < question.gold_count; i++) {
        part->golds[part->gold_count] = whole->golds[question.first_gold + i];
        part->spans[part->gold_count++] = whole->spans[question.first_gold + i];
    }
    question.first_gold = part->gold_count - question.gold_count;
    part->questions[part->question_count++] = question;
    part->label_counts[question.label]++;
    part->renamed_count += question.renamed;
}

/* Keeps those of the first `count` questions whose document is not marked in `leaves`, which may be
 * NULL. Those whose document is go to `other`, unless that is NULL. */
static void divide(Dataset *dataset, size_t count, const bool *leaves, Dataset *other) {
    const Dataset whole = *dataset;
    restart(dataset);
    size_t latest[2] = {SIZE_MAX, SIZE_MAX}; /* the context that each part was last given */
    for (size_t i = 0; i < count; i++) {
        Question question = whole.questions[i];
        bool left = leaves && leaves[document_of(&whole, i)];
        Dataset *part = left ? other : dataset;
        if (part)
            append(part, &whole, question, question.context != latest[left]);
        latest[left] = question.context;
    }
}

static bool copy_text(Dataset *held, Text *text, Error *error) {
    text->bytes = pool_copy(&held->storage, *text, error);
    return text->bytes != NULL;
}

static bool copy_texts(Dataset *held, Error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < held->context_count; i++)
        ok = copy_text(held, &held->contexts[i], error);
    for (size_t i = 0; ok && i < held->gold_count; i++)
        ok = copy_text(held, &held->golds[i], error);
    for (size_t i = 0; ok && i < held->question_count; i++) {
        Question *question = &held->questions[i];
        question->id = pool_copy(&held->storage, text_of(question->id), error);
        ok = question->id && copy_text(held, &question->text, error);
    }
    return ok;
}

bool hold_out(Dataset *dataset, Dataset *held, double share, uint64_t seed, Error *error) {
    const Dataset whole = *dataset;
    *held = (Dataset){.name = memory_format(error, "%s (held out)", whole.name),
                      .kind = whole.kind,
                      .contexts = bulk_allocate(whole.context_count, sizeof(Text), error),
                      .questions = bulk_allocate(whole.question_count, sizeof(Question), error),
                      .golds = bulk_allocate(whole.gold_count, sizeof(Text), error),
                      .spans = bulk_allocate(whole.gold_count, sizeof(GoldSpan), error)};
    Dataset list;
    bool *is_held = list_documents(&list, &whole, error)
                        ? memory_allocate(list.context_count, sizeof *is_held, error)
                        : NULL;
    bool ok = held->name && held->contexts && held->questions && held->golds && held->spans &&
              is_held && choose(&list, share, seed, is_held, error);
    if (ok)
        divide(dataset, whole.question_count, is_held, held);
    free(is_held);
    free(list.contexts);
    return ok && copy_texts(held, error);
}

bool hold_out_of_other(Dataset *other, const Dataset *held, Error *error) {
    Dataset lists[2] = {0};
    bool *is_held =
        list_documents(&lists[0], other, error) && list_documents(&lists[1], held, error)
            ? documents_find_shared(&lists[0], &lists[1], error)
            : NULL;
    free(lists[0].contexts);
    free(lists[1].contexts);
    if (!is_held)
        return false;
    divide(other, other->question_count, is_held, NULL);
    free(is_held);
    return true;
}

void hold_out_all_but_first(Dataset *dataset, size_t count) {
    if (count < dataset->question_count)
        divide(dataset, count, NULL, NULL);
}
