/* The one place where settings that the user has not chosen are fitted to the model and the data.
 * Each step needs more of the inputs than the one before. On data of SQuAD's kind and size, none
 * changes the published recipes. Only training data is looked at, so no answer depends on a label
 * of the questions that are asked. */
#ifndef TRAINER_SETTINGS_FIT_H
#define TRAINER_SETTINGS_FIT_H

#include "trainer/loading/inputs.h"
#include "trainer/settings/options.h"

/* Whether the model is fine-tuned, and was not saved as always answering. */
bool fit_model_may_abstain(const Checkpoint *checkpoint);

/* Takes over what the model saved, for windows of at most `longest` tokens. Fails if the user has
 * chosen what cannot be. */
bool fit_to_model(Options *options, const Checkpoint *checkpoint, int longest, Error *error);

/* Lengths, for texts that are tokenized, and windows of at most `positions` tokens. */
void fit_to_texts(Options *options, const DataShape *shape, int positions);

/* Whether the model learns to abstain, and from what. Sets `inputs->teaches_itself`. */
bool fit_abstaining(Options *options, Inputs *inputs, Error *error);

/* What an epoch holds. */
void fit_to_windows(Options *options, const WindowSet *windows);

/* The batch, the epochs and the rate, for data so small that SQuAD's would give too few steps,
 * and for windows so long that its batch would be too large. */
void fit_steps(Options *options, const Inputs *inputs, int ranks);

/* Replaces the starting model's settings by those of the model that the run trains. */
void fit_save_settings(AnswerSettings *saved, const Options *options, const TaskSpec *task);

#endif
