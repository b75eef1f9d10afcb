/* Questions about contexts, and their answers. data/reading/ fills it from any layout.
 *
 * Texts to classify have the same form. A lone text is a context with an empty question, and a pair
 * is a question and a context. The label is the only gold answer, and ends in a NUL.
 * Plain text has it too: each text is a context, with an empty question and no gold answer. */
#ifndef DATA_DATASET_H
#define DATA_DATASET_H

#include "data/bulk.h"
#include "data/offsets.h"

typedef enum { DATASET_QUESTIONS, DATASET_CLASSES, DATASET_TEXTS, DATASET_KINDS } DatasetKind;

typedef enum {
    LABEL_NONE,       /* the file gives no answer: the question can only be predicted */
    LABEL_IMPOSSIBLE, /* the context holds no answer */
    LABEL_EXACT,      /* a gold answer is at its stated offset, in code points */
    LABEL_REPAIRED,   /* one was found, but not there or not letter for letter */
    LABEL_DROPPED,    /* none occurs in the context: scored, but not trained on */
    LABEL_KIND_COUNT
} LabelKind;

typedef struct {
    const char *id; /* unique in the data set */
    Text text;
    size_t context;    /* index in Dataset.contexts */
    size_t first_gold; /* index in Dataset.golds and Dataset.spans */
    size_t gold_count;
    uint32_t answer_start; /* of its surest span, for LABEL_EXACT and LABEL_REPAIRED */
    uint32_t answer_end;
    uint32_t position; /* in the file, before rows that lie apart were joined */
    LabelKind label;
    bool guessed;   /* that span is one of several that the file could mean */
    bool empty;     /* its answers are, and it has no "is_impossible" */
    bool blank;     /* impossible only in that its answer was left empty, as in a spreadsheet */
    bool undecided; /* left so, but unlabelled, since no question on its context has an answer */
    bool other_id;  /* its id is under another key than "id" */
    bool renamed;   /* another question has its id, so "#2", "#3"... was appended */
} Question;

enum { SPAN_NO_OFFSET = -1, SPAN_ONLY_SCORED = -2 };

/* Where a gold answer lies in its context. */
typedef struct {
    int32_t stated;     /* the file's offset, or one of the two above */
    int32_t stated_end; /* if `is_slice` */
    uint32_t start;     /* in bytes; both are 0 if it is to label no window */
    uint32_t end;
    bool guessed;
    bool is_slice;  /* the file gives both ends, which can stand for the text */
    bool has_start; /* the file gives "answer_start", though perhaps as -1 */
} GoldSpan;

/* The first key that was passed over although it looked useful, and how many questions had one. */
typedef struct {
    const char *name;
    size_t count;
} IgnoredKey;

/* The arrays are bulk memory. The strings belong to `storage`, and end in a NUL unless they are
 * gold answers. Every context has a question, and questions come in the order of their contexts. */
typedef struct {
    char *name; /* what messages call it: the path of the file or folder */
    size_t file_count;
    bool has_table; /* among those files */
    DatasetKind kind;
    Text *contexts;
    size_t context_count;
    Question *questions; /* in the file's order; never empty */
    size_t question_count;
    Text *golds;     /* the accepted answers, as the file spells them */
    GoldSpan *spans; /* [gold_count] */
    size_t gold_count;
    size_t label_counts[LABEL_KIND_COUNT]; /* questions of each kind */
    size_t renamed_count;
    OffsetConvention convention; /* of the stated offsets */
    IgnoredKey ignored_id;       /* of questions without an id */
    IgnoredKey ignored_answer;   /* of those without an answer */
    char *passed_over; /* the files, lines and columns that were not read, in words; or NULL */
    Pool storage;
} Dataset;

/* The labels that a classifier chooses from, all borrowed. */
typedef struct {
    const char *const *names;
    int count; /* 0 for a model that answers questions */
    int texts; /* in each record: 1, 2, or 0 for either */
} Classes;

void dataset_free(Dataset *dataset);

/* Frees the texts and the arrays, and leaves the name and the counts. */
void dataset_drop_texts(Dataset *dataset);

/* Whether `question` is the first of its context. */
static inline bool dataset_opens_context(const Dataset *dataset, size_t question) {
    return question == 0 ||
           dataset->questions[question].context != dataset->questions[question - 1].context;
}

/* Whether it is in the manner of SQuAD 2.0, whatever its "version" says. */
static inline bool dataset_has_impossible(const Dataset *dataset) {
    return dataset->label_counts[LABEL_IMPOSSIBLE] > 0;
}

/* Whether there is anything to score predictions against. */
static inline bool dataset_has_labels(const Dataset *dataset) {
    return dataset->label_counts[LABEL_NONE] < dataset->question_count;
}

#endif
