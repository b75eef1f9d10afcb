/* Data sets from files and from memory, and back to a file. */
#ifndef DATA_READING_READ_H
#define DATA_READING_READ_H

#include "data/dataset.h"

/* Every output folder has this file, so a folder of plain text can leave those out. */
#define RESULTS_LOCK_FILE ".lock"

/* `path` names a file, a pipe or a folder of shards, which are read as if they were one file. The
 * progress is shown if that is slow. On failure, this and the next four leave `*dataset` zeroed,
 * which dataset_free() accepts. */
bool dataset_read(Dataset *dataset, const char *path, Error *error);

/* Scores need no spans, so this searches no context for an answer that is not at its offset. */
bool dataset_read_for_scoring(Dataset *dataset, const char *path, Error *error);

/* Questions, texts to classify with any labels, or plain text. The last also comes from documents,
 * and from all the folders below `path`. */
bool dataset_read_as(Dataset *dataset, DatasetKind kind, const char *path, bool shows_progress,
                     Error *error);

/* Questions for a search, which need no context. Their answers are only to be scored. */
bool dataset_read_questions(Dataset *dataset, const char *path, Error *error);

/* Unlabelled questions, each with its context, whose ids are their indexes. The texts are checked
 * and copied. Questions in a row that are one Text stay one. */
bool dataset_from_questions(Dataset *dataset, const Text *questions, const Text *contexts,
                            size_t count, Error *error);

/* Loads DuckDB's library, and returns its version, such as "v1.5.1". If there is none it returns
 * NULL, and `error` says how to get it. */
const char *parquet_library_version(Error *error);

/* A document: a file of plain text, known by its name's ending. */

#define DOCUMENT_ENDINGS ".txt, .text, .md, .markdown or .rst"

bool document_has_ending(const char *name);

/* Sets `*text` to the checked content, without a byte order mark. The caller frees the result. */
char *document_read(const char *path, Text *text, Error *error);

/* Writing a data set in SQuAD's layout, whatever layout it was read from. */

/* The file reads back with the same ids, labels and spans. Its offsets are where the answers were
 * found, in code points. `version` is "1.1" or "2.0"; only the second can have no answer. */
bool squad_file_write(const Dataset *dataset, const char *version, const char *directory,
                      const char *name, Error *error);

/* About the file's size, if few of its characters are escaped. */
size_t squad_file_estimate_bytes(const Dataset *dataset);

#endif
