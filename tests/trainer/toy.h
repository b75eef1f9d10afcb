/* Runs the real executable in a scratch folder that holds a toy task: in a row of filler words,
 * find the colour and the animal that follows it.
 *
 *     config.json, vocab.txt       a tiny BERT
 *     train.json, dev.json         every question has an answer
 *     train2.json, dev2.json       every fourth has none
 */
#ifndef TESTS_TRAINER_TOY_H
#define TESTS_TRAINER_TOY_H

#include "base/json.h"
#include "tests/support.h"

enum { TOY_TRAIN_QUESTIONS = 100, TOY_DEV_QUESTIONS = 24 };

/* Seven steps an epoch, the last of four windows. A later flag may name other data. */
#define TOY_MODEL " --gpus 0 --model_file 0 --model_config config.json --max_query_length 8 "
#define TOY_TRAIN                                                                                  \
    "train --train_file train.json --end_of_defaults" TOY_MODEL                                    \
    "--global_batch_size 16 --num_train_epochs 3 --learning_rate 5e-5 "
#define TOY_LEARN TOY_TRAIN "--learning_rate 5e-3 --num_train_epochs 12 "

int toy_create(void **state);
#define toy_test(test) cmocka_unit_test_setup_teardown(test, toy_create, scratch_remove)

/* More of them, in another file. */
void toy_write_questions(const char *folder, const char *name, int count, bool some_impossible);

typedef struct {
    int status;
    char out[8192];
    char err[8192];
} Run;

/* `arguments` is read by the shell. Each fails the test unless the status is the expected one. */
Run toy_run(const char *folder, const char *arguments);
Run toy_fail(const char *folder, const char *arguments, int status, const char *message_part);

/* The caller releases these with free() and cJSON_Delete(). */
char *toy_read(const char *folder, const char *name);
cJSON *toy_read_json(const char *folder, const char *name);

/* The lines of a log.jsonl, as an array. */
cJSON *toy_read_log(const char *folder, const char *name);

/* A member that must be a number, of an object or of its text. */
double toy_number(const cJSON *object, const char *name);
double toy_number_in(const char *text, const char *name);

/* The same within a top-level `block` of a JSON file. */
double toy_number_in_file(const char *folder, const char *file, const char *block,
                          const char *name);

/* Creates the folder `to` if need be. */
void toy_copy(const char *from, const char *name, const char *to, const char *new_name);

/* Asserts that two runs logged the same loss, up to rounding, in each of their first steps. */
void toy_assert_same_losses(const char *folder, const char *first_log, const char *second_log,
                            int steps);

bool toy_files_equal(const char *folder, const char *first, const char *second);

#endif
