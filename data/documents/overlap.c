#include "data/documents/documents.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "data/index.h"

static void count_question(OverlapCount *count, size_t question) {
    if (count->count++ == 0)
        count->first = question;
}

static bool measure_contexts(OverlapCount *count, const Dataset *train, const Dataset *dev,
                             Error *error) {
    bool *shared = documents_find_shared(dev, train, error);
    if (!shared)
        return false;
    for (size_t i = 0; i < dev->question_count; i++)
        if (shared[dev->questions[i].context])
            count_question(count, i);
    free(shared);
    return true;
}

static bool gives_away(const Dataset *train, const Question *learnt, const Dataset *dev,
                       const Question *asked) {
    for (size_t i = 0; learnt->gold_count > 0 && i < asked->gold_count; i++)
        if (text_equal(train->golds[learnt->first_gold], dev->golds[asked->first_gold + i]))
            return true;
    return text_equal(train->contexts[learnt->context], dev->contexts[asked->context]);
}

static bool measure_questions(OverlapCount *count, const Dataset *train, const Dataset *dev,
                              Error *error) {
    enum { UNSEEN, TEMPLATE, SHARED };
    Index index = {0};
    char *states = memory_allocate(dev->question_count, 1, error);
    bool ok = states && index_create(&index, dev, BY_QUESTION, error);
    for (size_t i = 0; ok && i < dev->question_count; i++) {
        size_t first = index_add(&index, i);
        states[first] = first == i ? UNSEEN : TEMPLATE;
    }
    for (size_t i = 0; ok && i < train->question_count; i++) {
        size_t copy = index_find(&index, train->questions[i].text);
        if (copy != INDEX_ABSENT && states[copy] == UNSEEN &&
            gives_away(train, &train->questions[i], dev, &dev->questions[copy]))
            states[copy] = SHARED;
    }
    for (size_t i = 0; ok && i < dev->question_count; i++)
        if (states[i] == SHARED)
            count_question(count, i);
    index_free(&index);
    free(states);
    return ok;
}

bool overlap_measure(Overlap *overlap, const Dataset *train, const Dataset *dev, Error *error) {
    *overlap = (Overlap){0};
    return measure_contexts(&overlap->same_context, train, dev, error) &&
           measure_questions(&overlap->same_question, train, dev, error);
}

/* One for each question, for the caller to free. */
static uint64_t *key_records(const Dataset *dataset, Error *error) {
    uint64_t *contexts = documents_keys(dataset, error);
    uint64_t *keys =
        contexts ? memory_allocate(dataset->question_count, sizeof *keys, error) : NULL;
    for (size_t i = 0; keys && i < dataset->question_count; i++)
        keys[i] =
            hash_then_text(contexts[dataset->questions[i].context], dataset->questions[i].text);
    free(contexts);
    return keys;
}

static int compare_keys(const void *first, const void *second) {
    uint64_t a = *(const uint64_t *)first;
    uint64_t b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

bool overlap_count_copies(OverlapCount *count, const Dataset *train, const Dataset *dev,
                          Error *error) {
    *count = (OverlapCount){0};
    uint64_t *learnt = key_records(train, error);
    uint64_t *asked = learnt ? key_records(dev, error) : NULL;
    bool ok = asked != NULL;
    if (ok)
        qsort(learnt, train->question_count, sizeof *learnt, compare_keys);
    for (size_t i = 0; ok && i < dev->question_count; i++)
        if (bsearch(&asked[i], learnt, train->question_count, sizeof *learnt, compare_keys))
            count_question(count, i);
    free(learnt);
    free(asked);
    return ok;
}

enum { LEAST_SENTENCE_BYTES = 32 }; /* when folded; a shorter one recurs by chance */

typedef struct {
    uint64_t key;   /* first, for compare_keys() */
    size_t letters; /* 0 once it is found */
} Sentence;

/* Goes through a data set's sentences. Release `folded.bytes` with free(). */
typedef struct {
    const Dataset *dataset;
    size_t context, at;
    Folded folded;
} SentenceCursor;

/* A short one has no letters, unless it is a whole text. */
static bool next_sentence(SentenceCursor *cursor, Sentence *sentence, Error *error) {
    Text text = cursor->dataset->contexts[cursor->context];
    const char *stop = memchr(text.bytes + cursor->at, '.', text.size - cursor->at);
    size_t end = stop ? (size_t)(stop + 1 - text.bytes) : text.size;
    bool is_whole = end - cursor->at == text.size;
    if (!documents_fold(&cursor->folded, text_slice(text, cursor->at, end), error))
        return false;
    Text folded = {cursor->folded.bytes, cursor->folded.size};
    *sentence = (Sentence){hash_then_text(0, folded),
                           is_whole || folded.size >= LEAST_SENTENCE_BYTES ? folded.size : 0};
    cursor->context += end == text.size;
    cursor->at = end == text.size ? 0 : end;
    return true;
}

/* Returns how many letters the copies of a sentence have in a sorted list, and leaves them none. */
static size_t take_copies(Sentence *list, size_t count, uint64_t key) {
    Sentence *found = count > 0 ? bsearch(&key, list, count, sizeof *list, compare_keys) : NULL;
    if (!found || found->letters == 0)
        return 0;
    while (found > list && found[-1].key == key)
        found--;
    size_t letters = 0;
    for (; found < list + count && found->key == key; found++) {
        letters += found->letters;
        found->letters = 0;
    }
    return letters;
}

bool overlap_share_sentences(double *share, const Dataset *train, const Dataset *dev,
                             Error *error) {
    Sentence *asked = NULL;
    Sentence one;
    size_t count = 0, capacity = 0, letters = 0, shared = 0;
    SentenceCursor cursor = {.dataset = dev};
    bool ok = true;
    while (ok && cursor.context < dev->context_count) {
        Sentence *grown = memory_grow(asked, &capacity, count + 1, sizeof one, error);
        asked = grown ? grown : asked;
        ok = grown && next_sentence(&cursor, &one, error);
        letters += cursor.folded.size;
        if (ok && one.letters > 0)
            asked[count++] = one;
    }
    if (count > 1)
        qsort(asked, count, sizeof one, compare_keys);
    cursor = (SentenceCursor){train, .folded = cursor.folded};
    while (ok && cursor.context < train->context_count) {
        ok = next_sentence(&cursor, &one, error);
        shared += ok ? take_copies(asked, count, one.key) : 0;
    }
    *share = letters > 0 ? (double)shared / (double)letters : 0;
    free(cursor.folded.bytes);
    free(asked);
    return ok;
}
