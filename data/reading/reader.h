/* The rules by which records become a data set. A record is a cJSON tree, whether the file is JSON
 * or a table, so every format has the same rules. */
#ifndef DATA_READING_READER_H
#define DATA_READING_READER_H

#include "base/json.h"
#include "base/progress.h"
#include "data/labels/labels.h"
#include "data/reading/contents.h"

/* What a record's keys, or a table's columns, may be called. */

typedef enum {
    FIELD_CONTEXT,
    FIELD_QUESTION,
    FIELD_ID,
    FIELD_ANSWERS,
    FIELD_START,      /* of an answer */
    FIELD_SPAN,       /* its start and end, as "(11, 31)" */
    FIELD_IMPOSSIBLE, /* true or false */
    FIELD_ANNOTATION, /* Label Studio's sign that someone has labelled the row */
    FIELD_TEXT,       /* to classify; the first of a pair */
    FIELD_SECOND_TEXT,
    FIELD_CLASS,
    FIELD_NONE
} Field;

/* The records of one kind of data set. Its sets of fields have bit 1 << field for each. */
typedef struct {
    unsigned fields; /* that are read; no two of them share a name */
    unsigned needed;
    const char *expected_columns; /* sentences for a table that lacks one of those */
} RecordForm;

extern const RecordForm RECORD_FORMS[DATASET_KINDS];

#define HINT_AT_TASKS                                                                              \
    " For texts with labels, train with --task classify, and for plain text with --task mlm."

/* Under this name, a context is the path of the file that holds it. */
#define DOCUMENT_KEY "document"

/* The usual name comes first, and outranks the others. NULL ends the list. */
const char *const *field_names(Field field);

Field field_called(const char *name, unsigned fields);

/* The first of its names that `object` gives a value other than null, or NULL. */
const cJSON *field_in(const cJSON *object, Field field);

typedef struct {
    char text[640];
} NameList;

/* Appends a key or a column's name, in quotes and cut short if it is long. */
void name_list_add(NameList *list, Text name);

/* Start from (Reader){dataset, .error = error}, and end with reader_free(). */
typedef struct {
    Dataset *dataset;
    StatedLabel *stated; /* for each question; bulk memory */
    size_t context_capacity, question_capacity, stated_capacity, gold_capacity, span_capacity;
    size_t passed_over_size, passed_over_capacity;
    size_t stored_bytes;   /* of the files so far, packed as they are; 0 if there is no file */
    size_t unpacked_bytes; /* of the texts that were copied, and of Parquet's values */
    const char *highlight; /* the label of Label Studio's spans, once there is one */
    const char *path;      /* of the file */
    char *document;        /* the path of the one that the latest context came from, or NULL */
    bool needs_no_context; /* the questions are for a search */
    bool is_table;         /* the file is */
    bool is_mrqa;          /* the file began with MRQA's header */
    /* After a failure that is the record's fault: the item to blame. `error` then has the cause and
     * the remedy, and only the caller can tell the place. */
    const cJSON *fault;
    Meter meter;         /* in bytes of the files as they are stored */
    size_t bytes_before; /* of those that have been read */
    double packing;      /* the file's bytes for each of its text's */
    Error *error;
} Reader;

/* Copies what it needs of `record`. */
bool reader_add_record(Reader *reader, const cJSON *record);

/* An unlabelled question. With NULL for its text it shares that of the one before. */
bool reader_add_question(Reader *reader, const Text *question, Text context);

/* Whether the object's list of that name holds all that is read or named of it. */
bool reader_only_wraps(const cJSON *object, const char *list_key);

/* Adds a phrase to what the data set says was passed over, unless it was added just before. */
bool reader_pass_over(Reader *reader, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Says how far into the file's text the records have come. */
void reader_advance(Reader *reader, size_t offset);

/* Settles the labels and the ids, once there are no more records. For `searches`, see labels.h. */
bool reader_finish(Reader *reader, bool searches);
void reader_free(Reader *reader);

/* For the rules themselves. */
#define READER_FAIL(reader, item, ...)                                                             \
    ((reader)->fault = (item), FAIL_INPUT((reader)->error, __VA_ARGS__))

/* Gives the latest question the id that `item` has, if any. */
bool reader_name_question(Reader *reader, const cJSON *item);

/* Gives the latest question one more gold answer, or its label. The text is copied. */
bool reader_add_gold(Reader *reader, Text text, GoldSpan span);

/* Fails with the `problem`, the keys that `item` has, and the sentences on those `expected`. */
bool reader_fail_on_keys(Reader *reader, const cJSON *item, const char *problem,
                         const char *expected);

/* reader_add_record() for the other kinds of data set. */
bool classes_read_record(Reader *reader, const cJSON *record);
bool texts_read_record(Reader *reader, const cJSON *record);

/* Adds all of a file of plain text. */
bool texts_read_document(Reader *reader, Text text);

/* Moves `*text` to the data set's storage. */
bool reader_keep(Reader *reader, Text *text);

/* The reader's rules for a question's answers. */

typedef enum {
    ANSWERS_OF_SQUAD,      /* JSON with "context": only "answers" has to be sound */
    ANSWERS_ONE_A_ROW,     /* a table, or Label Studio's short export */
    ANSWERS_IN_ANNOTATIONS /* Label Studio's full export */
} AnswerForm;

/* Adds the answers of `item` to the latest question, and what it says of them to its StatedLabel.
 */
bool answers_read(Reader *reader, const cJSON *item, AnswerForm form);

/* Whether the value is more than null, a blank text, an object with such a "text", or a list of
 * those. */
bool answers_are_filled(const cJSON *answers);

/* Whether `item` has "detected_answers", and any "answers" beside them are bare texts. */
bool answers_are_mrqas(const cJSON *item);

/* The rows of one question may lie anywhere in a table, as after sorting it by its answers. */

/* Of the questions that came one answer a row, makes those with the same id, context and text one,
 * where the first of them stands. The labels are not settled yet. */
bool joining_join_rows(Reader *reader);

/* CSV and TSV. Each row becomes a record whose keys are the columns' names. */

typedef struct {
    Dialect dialect;
    size_t start;   /* of the header's row */
    NameList names; /* of its columns; empty if the text is no table at all */
    bool usable;    /* they include the fields that are needed */
} TableHeader;

/* Looks among the first rows, with each separator. If none is usable, it gives the likeliest. */
TableHeader table_find_header(const Reader *reader, Text text);

/* `path` is for messages. */
bool table_read(Reader *reader, Text text, const TableHeader *header, const char *path);

/* Parquet, by way of DuckDB. Each row becomes the record that it would be in JSON Lines. */

/* Whether `path` is a regular file that begins as Parquet does. */
bool parquet_is_file(const char *path);

bool parquet_read(Reader *reader, const char *path);

#endif
