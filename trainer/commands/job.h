/* How every command that runs a model starts: the inputs are loaded, and each rank gets a process
 * and a device. */
#ifndef TRAINER_COMMANDS_JOB_H
#define TRAINER_COMMANDS_JOB_H

#include "data/answers/decode.h"
#include "data/scores/scores.h"
#include "trainer/answering/answerer.h"
#include "trainer/distributed/placement.h"
#include "trainer/distributed/process_group.h"
#include "trainer/loading/inputs.h"
#include "trainer/loading/planner.h"
#include "trainer/output/folder.h"
#include "trainer/resume/earlier.h"
#include "trainer/settings/options.h"
#include "trainer/training/plan.h"

/* From the options to the inputs, whose reading and the fitting of the options take turns. */

/* All that the ranks of one machine have in common. It must not be moved. */
typedef struct {
    Options options; /* with the recipe applied, and then fitted */
    Inputs inputs;   /* whose checkpoint has the settings to be saved */

    /* For `train`. */
    cJSON *identity; /* short of what the plan adds */
    EarlierStart earlier;
} Loaded;

/* These fill in the rest from `loaded->options`: first, and quickly, what the model is; then all
 * else, for a job of that many ranks. Whether or not they succeed, release it with load_free(). */
bool load_model(Loaded *loaded, Error *error);
bool load_job(Loaded *loaded, int ranks, Error *error);
void load_free(Loaded *loaded);

/* What one rank of a command is handed, all borrowed. It goes no further down than this folder. */
typedef struct {
    const Options *options; /* these four are as in Loaded */
    Inputs *inputs;
    cJSON *identity;
    EarlierStart *earlier;
    const ProcessGroup *group;
    bool folder_locked; /* as it must be before launched ranks meet there */
    double started;     /* by clock_seconds() */
} Job;

typedef bool RankMain(const Job *job, Error *error);

/* Calls `rank_main` on every rank, and returns the first failure. */
bool job_run(const Options *options, RankMain *rank_main, Error *error);

/* Turns the options into the small structs that the folders below take. */

/* The first needs only the flags. The rest are for after deepspeed_apply(), which needs its result.
 */
DeviceRequest configure_placement(const Options *options);
DeviceSettings configure_device(const Options *options, const Inputs *inputs);
MemoryLimits configure_memory(const Options *options);
PredictionSettings configure_prediction(const Options *options);
TokenizerRequest configure_tokenizer(const Options *options);
CorpusSettings configure_corpus(const Options *options);
InputRequest configure_inputs(const Options *options);
DecodeOptions configure_decoding(const Options *options);

bool configure_training(TrainingRequest *request, const Options *options, const Inputs *inputs,
                        int ranks, Precision precision, Error *error);

/* What a job tells the guard of its output folder. */

/* The job's inputs, and the size of its answers. A training adds the rest. */
FolderRequest configure_folder(const Job *job);

/* The end that `train` and `predict` share: answering the dev set with a finished model. */

bool dev_set_plan(MemoryPlan *plan, const Job *job, Error *error);

typedef struct {
    Predictions predictions; /* on rank 0 */
    bool interrupted;        /* which is why it failed, on all ranks alike */
} DevAnswers;

/* All ranks call it together. Whether or not it succeeds, release the predictions with
 * predictions_free(). */
bool dev_set_answer(const Job *job, const float *weights, DevAnswers *answers, Error *error);

/* Prints what metrics.json holds, if there are scores. */
bool dev_set_print_scores(const Metrics *metrics, Error *error);

/* Answering with the documents and the confidence that the options ask for. */

bool asking_check_flags(const Options *options, Error *error);

/* `mode` is what the message calls the use that needs it, such as "--stream". */
bool asking_check_one_rank(const Options *options, const char *mode, Error *error);

/* Without --documents it sets NULL. Release it with search_close(). */
bool asking_open_documents(const Options *options, Search **search, Error *error);

Path asking_model_folder(const Options *options);

/* Fails if --min_confidence would have no fit. */
bool asking_read_calibrations(const Job *job, Calibrations *calibrations, Error *error);

/* For questions that come one by one. It takes the job's weights over. Whether or not it succeeds,
 * release it with asking_end(). */
bool asking_start(Answerer *answerer, const Job *job, Error *error);
void asking_end(Answerer *answerer);

/* As dev_set_answer(), but from the documents, and on one rank alone. */
bool asking_answer_dev_set(const Job *job, Search *search, float *weights, DevAnswers *answers,
                           Error *error);

/* What a run writes down about itself: run.json. */

/* The versions, the settings and the plan, or NULL if memory ran out. `plan` is NULL for a run that
 * only predicts. */
cJSON *record_create(const Job *job, const TrainingPlan *plan);

#endif
