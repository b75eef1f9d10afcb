/* A run's log.jsonl and TensorBoard's file: written as it trains, and read back for its report. */
#ifndef TRAINER_OUTPUT_LOG_H
#define TRAINER_OUTPUT_LOG_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/file.h"
#include "base/progress.h"
#include "data/scores/scores.h"
#include "optim/progress.h"

/* A run's log.jsonl, read back. */

/* A line {"step", "loss", "learning_rate", "loss_scale", "skipped"}. NaN stands for null. */
typedef struct {
    int64_t step; /* steps done, so the first is 1 */
    float loss;
    float learning_rate;
    float loss_scale;
    bool skipped;
} LoggedStep;

/* A line with "step" and the two keys of its kind's ScoreNames. */
typedef struct {
    int64_t step;
    double exact_match;
    double f1;
    DatasetKind kind;
} LoggedScores;

/* Both lists are in rising order of step. */
typedef struct {
    LoggedStep *steps;
    size_t step_count, step_capacity;
    LoggedScores *scores;
    size_t score_count, score_capacity;
} History;

/* Without a log in `directory` the history is empty. A line of neither kind, such as the one that a
 * killed run was writing, is passed over. A step that comes again replaces itself and all that
 * followed it. Whether or not it succeeds, release `history` with history_free(). */
bool history_read(History *history, const char *directory, Error *error);
void history_free(History *history);

/* A file that can be followed while it grows, and holds only whole lines. Those that a full disk
 * refuses are held back, and written once there is room. */

typedef struct {
    Path path;
    int descriptor;
    off_t size;
    char *held;
    size_t held_size, held_capacity;
    bool lost; /* a line, for lack of memory */
} LineFile;

/* Keeps the first `kept` bytes of what is there. On failure nothing is left to close. */
bool line_file_open(LineFile *file, Path path, off_t kept, Error *error);

/* The line ends in its line feed. */
void line_file_add(LineFile *file, const char *format, ...) __attribute__((format(printf, 2, 3)));
void line_file_sync(LineFile *file);

/* Returns whether the file has every line. */
bool line_file_close(LineFile *file);

/* A run's curves as a TensorBoard event file in OUTPUT/runs/. It mirrors log.jsonl: each line
 * written there is added here. One thread of rank 0 makes all the calls.
 *
 *   by step     Train/Steps/lr, Dev/Steps/ + each of the two scores
 *   by sample   Train/Samples/ + train_loss, train_ema_loss, lr, scale */

typedef struct {
    char *path;
    FILE *stream;
    int64_t global_batch; /* samples in a step */
    double average_loss;
    double flushed; /* when, by the wall clock */
} TensorBoard;

/* Starts a file that holds what `directory`/log.jsonl holds now, and removes the files of earlier
 * starts. So call it after the log has been emptied for a new run, or cut back to the saved step
 * for a resumed one. On failure nothing is left to close. */
bool tensorboard_open(TensorBoard *tensorboard, const char *directory, int global_batch,
                      Error *error);

/* Adding takes microseconds. Steps reach the disk every few seconds, and scores at once. */
void tensorboard_add_step(TensorBoard *tensorboard, LoggedStep step);
void tensorboard_add_scores(TensorBoard *tensorboard, LoggedScores scores);

/* Fails if any write did, which deserves a note and is no reason to lose a model. */
bool tensorboard_close(TensorBoard *tensorboard, Error *error);

/* What the user sees of each step: a line of log.jsonl, TensorBoard's curves, and the progress bar.
 * Only rank 0 has one. */

typedef struct {
    const char *directory;
    int64_t steps, steps_per_epoch;
    int batch_size;  /* global */
    int print_steps; /* between lines of progress, when not on a terminal */
} StepLogSettings;

enum { MOST_RECENT_STEPS = 50 };

typedef struct {
    LineFile file;
    TensorBoard tensorboard;
    int64_t steps_per_epoch;
    int batch_size;
    Progress progress;
    float recent_losses[MOST_RECENT_STEPS]; /* a ring, by step */
} StepLog;

/* Keeps the lines up to that of step `done`. On failure nothing is left to close. */
bool step_log_open(StepLog *log, StepLogSettings settings, int64_t done, Error *error);

/* `done` counts the step that is reported. */
void step_log_add_step(StepLog *log, int64_t done, const StepReport *report);
void step_log_add_scores(StepLog *log, int64_t done, const Metrics *dev);

/* Puts the lines on the disk, so that no saved state is ahead of them. */
void step_log_sync(StepLog *log);

/* A log that could not be written whole is only noted, since that is no reason to lose a model. */
void step_log_close(StepLog *log);

#endif
