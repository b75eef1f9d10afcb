/* Keeping a dev set apart from the training data, document by document. */
#ifndef DATA_DOCUMENTS_DOCUMENTS_H
#define DATA_DOCUMENTS_DOCUMENTS_H

#include "data/dataset.h"

/* When two texts are the same. Copies of a document differ in white space, line ends, case, quotes
 * and Unicode's forms, so texts are compared folded: as their letters and digits alone, in lower
 * case and without accents. */

/* Start from (Folded){0}; one value can be filled many times. Release `bytes` with free(). */
typedef struct {
    char *bytes;
    size_t size, capacity;
} Folded;

bool documents_fold(Folded *folded, Text text, Error *error);

/* Whether any of the question's gold answers, less its article, is in `passage`. */
bool documents_hold_answer(const Folded *passage, const Dataset *dataset, size_t question,
                           Folded *scratch, bool *holds, Error *error);

/* Returns a key for each context, for the caller to free. Copies of a document have the same. */
uint64_t *documents_keys(const Dataset *dataset, Error *error);

/* Returns, for each context of `dataset`, whether `other` has that document too. The caller frees
 * the result. */
bool *documents_find_shared(const Dataset *dataset, const Dataset *other, Error *error);

/* Takes questions out of a data set, above all as a dev set for those who have one file. */

/* Moves `share` of the documents, with their questions, from `dataset` to `held`; each side gets at
 * least one. A document is all the copies of a context, or of the longer of a pair to classify. The
 * choice depends on the seed and not on the file's layout or order. `held` gets its own copies of
 * the texts. Whether or not it succeeds, release both with dataset_free(). */
bool hold_out(Dataset *dataset, Dataset *held, double share, uint64_t seed, Error *error);

/* Takes the documents of `held` out of another data set too, which may leave it empty. */
bool hold_out_of_other(Dataset *other, const Dataset *held, Error *error);

/* Keeps the first `count` questions, which is at least 1. */
void hold_out_all_but_first(Dataset *dataset, size_t count);

/* What a dev set has in common with a training set, which makes its scores too high. */

typedef struct {
    size_t count; /* of dev questions */
    size_t first; /* the earliest of them */
} OverlapCount;

typedef struct {
    OverlapCount same_context;
    /* Asked in both, of the same context or with the same answer. One that the dev set itself asks
     * again and again, as of every contract or invoice, is a template and does not count. */
    OverlapCount same_question;
} Overlap;

bool overlap_measure(Overlap *overlap, const Dataset *train, const Dataset *dev, Error *error);

/* For texts to classify: the dev records that `train` has too, whatever their label. */
bool overlap_count_copies(OverlapCount *count, const Dataset *train, const Dataset *dev,
                          Error *error);

/* For plain text, which may be cut and joined in any way: the share of the letters of `dev` that
 * lie in sentences that `train` has too. */
bool overlap_share_sentences(double *share, const Dataset *train, const Dataset *dev, Error *error);

#endif
