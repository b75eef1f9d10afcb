/* A survey of a data set, in words. */
#ifndef TRAINER_LOADING_FINDINGS_H
#define TRAINER_LOADING_FINDINGS_H

#include "data/windows/survey.h"

typedef struct {
    char text[1024];
} IdList;

/* The ids of the first few questions with that finding, quoted, and how many more there are. */
IdList findings_list_ids(const Survey *survey, Finding finding);

/* Notes the questions that are not used as the file gives them: for training those that are
 * repaired or left out, and otherwise those that are answered under another id. */
void findings_note_changes(const Survey *survey, bool training);

/* Notes the files, lines and columns that were passed over, and the keys that were although they
 * looked like an id or an answer. */
void findings_note_keys(const Dataset *dataset);

/* Notes those, and how the file counts its offsets if that is not SQuAD's way. */
void findings_note_reading(const Dataset *dataset);

/* Notes it, and returns true, if `text` spells a special token. `name` says where the text is. */
bool findings_note_literal(const Tokenizer *tokenizer, Text text, const char *name);

/* The same for the first such context or question. */
void findings_note_literals(const Tokenizer *tokenizer, const Dataset *dataset);

/* Fails if an empty answer may mean either "no answer" or "not labelled yet". */
bool findings_check_undecided(const Dataset *dataset, Error *error);

/* What would make a poor model, or a score that cannot be trusted, and only the user can mend. */

/* Notes what `dev` shares with `train`, and raises `*seen` to the number of its questions that
 * training would give away. */
bool findings_note_overlap(const Dataset *train, const Dataset *dev, size_t *seen, Error *error);

void findings_warn_of_unknown(const Survey *survey);

/* Notes whatever would make a poor model or poor answers, each with its remedy. */
void findings_warn(const Survey *survey, const WindowOptions *options);

/* Fails if training would leave out more of the questions than --max_dropped_share allows. */
bool findings_check_dropped(const Survey *survey, double max_share, Error *error);

/* The same for texts to classify, and for plain text. */

bool findings_note_copies(const Dataset *train, const Dataset *dev, size_t *seen, Error *error);
bool findings_note_sentences(const Dataset *train, const Dataset *dev, size_t *seen, Error *error);
bool findings_review_texts(const Survey *survey, const WindowOptions *options,
                           double max_dropped_share, Error *error);

#endif
