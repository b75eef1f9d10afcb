#include "trainer/settings/option_table.h"

#include <float.h>
#include <limits.h>

#include "base/launcher.h"
#include "base/numbers.h"
#include "base/precision.h"
#include "optim/recipe.h"
#include "trainer/loading/tasks.h"

const CommandInfo command_table[COMMAND_COUNT] = {
    [COMMAND_TRAIN] = {"train", "--model_file F --train_file T [--predict_file D] --output_dir O",
                       "Fine-tune a model and save it; with a dev set, predict and score too.", 0,
                       0},
    [COMMAND_PREDICT] = {"predict", "--model_file F --predict_file D --output_dir O",
                         "Answer a file of questions, and score the answers if it has labels.", 0,
                         0},
    [COMMAND_SERVE] = {"serve", "--model_file F [--documents PATH] [--port N]",
                       "Answer questions over HTTP, and on a page in the browser.", 0, 0},
    [COMMAND_EVALUATE] = {"evaluate", "DATASET PREDICTIONS [--interval]",
                          "Score a file of predictions by the official rules.", 2, 2},
    [COMMAND_COMPARE] =
        {"compare", "DATASET A B [C ...]",
         "Tell what each run gains on A, with an interval; each is a run's folder or predictions.",
         3, OPERANDS_MAX},
    [COMMAND_CHECK] = {"check", "DATASET --vocab_file V [--json]",
                       "Report what training would make of a data file; needs no model.", 1, 1},
    [COMMAND_SPLIT] = {"split", "DATASET --dev_share X [--seed N] --output_dir O",
                       "Divide a data file by document, into a folder that run_squad.sh takes.", 1,
                       1},
    [COMMAND_TOKENIZE] = {"tokenize", "--vocab_file V",
                          "Turn each line of standard input into a line of JSON tokens.", 0, 0},
    [COMMAND_BENCH] = {"bench", "--model_config C --train_file T --vocab_file V",
                       "Time the training step on real batches.", 0, 0},
    [COMMAND_DOCTOR] = {"doctor", "", "Check the build, the driver, each GPU and the libraries.", 0,
                        0},
};

enum {
    IN_TRAINING = IN_TRAIN | IN_BENCH,
    IN_ANSWERING = IN_TRAIN | IN_PREDICT,
    IN_MODELS = IN_TRAIN | IN_PREDICT | IN_BENCH,
    IN_WINDOWS = IN_MODELS | IN_CHECK,
};

static const char *const precisions[] = {
    [PRECISION_FP32] = "fp32", [PRECISION_FP16] = "fp16", [PRECISION_BF16] = "bf16", NULL};
static const char *const optimizers[] = {[UPDATE_ADAMW] = "AdamW",
                                         [UPDATE_ADAM] = "Adam",
                                         [UPDATE_LAMB] = "Lamb",
                                         [UPDATE_ONEBIT_ADAM] = "OneBitAdam",
                                         NULL};
static const char *const schedulers[] = {[SCHEDULE_LINEAR] = "linear",
                                         [SCHEDULE_WARMUP] = "WarmupLR",
                                         [SCHEDULE_WARMUP_DECAY] = "WarmupDecayLR",
                                         [SCHEDULE_WARMUP_COSINE] = "WarmupCosineLR",
                                         NULL};
static const char *const moment_sizes[] = {[MOMENTS_32] = "32", [MOMENTS_16] = "16", NULL};
static const char *const warmups[] = {[WARMUP_LOG] = "log", [WARMUP_LINEAR] = "linear", NULL};

/* A row's flag is named after its member of Options. */
#define FIELD(member, kind, in)                                                                    \
    .name = #member, .type = (kind), .offset = offsetof(Options, member), .commands = (in)
#define SWITCH(member, in, value) FIELD(member, OPTION_SWITCH, in), .preset = (value)
#define TEXT(member, in, word) FIELD(member, OPTION_TEXT, in), .placeholder = (word)
#define INTEGER(member, in, value, from, to)                                                       \
    FIELD(member, OPTION_INTEGER, in), .placeholder = "N", .preset = (value), .low = (from),       \
                                       .high = (to)
#define REAL(member, in, value, from, to)                                                          \
    FIELD(member, OPTION_REAL, in), .placeholder = "X", .preset = (value), .low = (from),          \
                                    .high = (to)
#define CHOICE(member, in, value, list)                                                            \
    FIELD(member, OPTION_CHOICE, in), .placeholder = "NAME", .preset = (value), .choices = (list)
#define ALIAS(flag, in, word, of, value)                                                           \
    .name = (flag), .type = OPTION_ALIAS, .commands = (in), .placeholder = (word), .target = (of), \
    .preset = (value)
#define SAME_AS(flag, in, word, of) ALIAS(flag, in, word, of, NULL), .help = "--" of
#define UNUSED(flag, word)                                                                         \
    .name = (flag), .type = OPTION_UNUSED, .commands = IN_MODELS, .placeholder = (word)
#define MAY_CHANGE .may_change = true
#define FITTED .fitted = true
#define FOR_SPANS .for_spans = true
#define HEADING(text) .type = OPTION_HEADING, .help = (text)

#define BELOW_ONE 0.999999

const Option option_table[] = {
    {HEADING("Files")},
    {TEXT(model_file, IN_MODELS | IN_SERVE, "FILE"), MAY_CHANGE,
     .required_by = IN_ANSWERING | IN_SERVE,
     .help = "the checkpoint to start from; 0 for random weights"},
    {TEXT(model_config, IN_MODELS | IN_TOKENIZE | IN_SERVE, "FILE"), MAY_CHANGE,
     .help = "the model's shape (default: config.json beside the model)"},
    {TEXT(vocab_file, IN_WINDOWS | IN_TOKENIZE | IN_SERVE, "FILE"), MAY_CHANGE,
     .required_by = IN_TOKENIZE,
     .help = "the vocabulary (default: beside the model, or in the data folder)"},
    {TEXT(train_file, IN_TRAINING, "FILE"), MAY_CHANGE, .required_by = IN_TRAINING,
     .help = "questions to learn from: JSON, CSV, TSV or Parquet, or a folder of shards"},
    {FIELD(extra_train_file, OPTION_FILES, IN_TRAINING), .placeholder = "FILE", MAY_CHANGE,
     .help = "more to learn from; may be repeated"},
    {TEXT(predict_file, IN_ANSWERING, "FILE"), MAY_CHANGE, .required_by = IN_PREDICT,
     .help = "questions to answer, in the same formats"},
    {TEXT(teacher_file, IN_TRAINING, "FILE"), FOR_SPANS, MAY_CHANGE,
     .help = "a fine-tuned model to distil from"},
    {TEXT(output_dir, IN_MODELS | IN_SPLIT, "DIR"), MAY_CHANGE,
     .required_by = IN_ANSWERING | IN_SPLIT,
     .help = "the folder for the results, and where a launcher's ranks meet"},
    {TEXT(deepspeed_config, IN_MODELS, "FILE"), MAY_CHANGE,
     .help = "a recipe in DeepSpeed's JSON; flags override it"},
    {SWITCH(end_of_defaults, IN_MODELS, NULL), MAY_CHANGE,
     .help = "for scripts: later flags and fitted values replace the options before this"},

    {HEADING("Task")},
    {CHOICE(task, IN_MODELS | IN_SERVE, "qa", TASK_NAMES),
     .help = "qa; classify to give texts labels; or mlm to learn from plain text"},

    {HEADING("Text and windows")},
    {SWITCH(do_lower_case, IN_WINDOWS | IN_TOKENIZE | IN_SERVE, NULL), MAY_CHANGE,
     .help = "insist that the model is uncased (default: as its files say)"},
    {INTEGER(max_seq_length, IN_WINDOWS | IN_SERVE, "384", 5, 1 << 16), FITTED,
     .help = "tokens in a window"},
    {INTEGER(doc_stride, IN_WINDOWS | IN_SERVE, "128", 1, 1 << 16), FOR_SPANS, FITTED,
     .help = "tokens between window starts"},
    {INTEGER(max_query_length, IN_WINDOWS | IN_SERVE, "64", 1, 1 << 16), FOR_SPANS, FITTED,
     .help = "tokens kept of a question"},
    {INTEGER(max_negative_windows, IN_TRAINING | IN_CHECK, "0", 0, INT_MAX), FOR_SPANS, FITTED,
     .help = "windows without its answer that a question has in an epoch; 0 for no limit"},
    {REAL(wrong_passages, IN_TRAIN, "0", 0, 100), FOR_SPANS, FITTED,
     .help = "passages that lack its answer for each question, to learn \"no answer\" from"},
    {REAL(crop_share, IN_TRAINING, "0", 0, 1), FOR_SPANS,
     .help = "cut this share of the windows down to the sentences around their answers"},
    {REAL(dev_share, IN_TRAIN | IN_SPLIT, NULL, 1e-6, 0.99), .required_by = IN_SPLIT,
     .help = "hold out this share of the documents as the dev set"},
    {REAL(max_dropped_share, IN_TRAINING | IN_CHECK, "0.05", 0, 1), MAY_CHANGE,
     .help = "stop if more of the questions have no answer that can be learnt"},
    {INTEGER(max_train_samples, IN_TRAINING, NULL, 1, INT_MAX), MAY_CHANGE,
     .help = "use only the first N questions of --train_file"},
    {INTEGER(max_predict_samples, IN_ANSWERING, NULL, 1, INT_MAX), MAY_CHANGE,
     .help = "answer only the first N questions of the dev set"},

    {HEADING("Answers")},
    {INTEGER(max_answer_length, IN_ANSWERING | IN_CHECK | IN_SERVE, "30", 1, 1 << 16), FOR_SPANS,
     FITTED, .help = "tokens in an answer"},
    {SWITCH(whole_words, IN_ANSWERING | IN_SERVE, NULL), FOR_SPANS, FITTED,
     .help = "widen an answer that begins or ends inside a word"},
    {INTEGER(n_best_size, IN_ANSWERING | IN_SERVE, "20", 1, 1000), MAY_CHANGE,
     .help = "answers kept for each question"},
    {REAL(null_score_diff_threshold, IN_ANSWERING | IN_SERVE, "0", -FLT_MAX, FLT_MAX), FOR_SPANS,
     FITTED, .help = "the margin by which \"no answer\" must win"},
    {SWITCH(always_answer, IN_ANSWERING | IN_SERVE, NULL), FOR_SPANS, FITTED,
     .help = "never say \"no answer\""},
    {REAL(min_confidence, IN_PREDICT | IN_SERVE, NULL, 0, 1), FOR_SPANS,
     .help = "say \"no answer\" if the chance of being right is lower"},
    {SWITCH(calibrate, IN_PREDICT, NULL), FOR_SPANS,
     .help = "fit the confidence on --predict_file, and save it beside the model"},
    {INTEGER(top_k, IN_PREDICT | IN_SERVE, "3", 1, 1000), .help = "answers in a reply"},

    {HEADING("Documents")},
    {TEXT(documents, IN_ANSWERING | IN_SERVE, "PATH"), FOR_SPANS, MAY_CHANGE,
     .help = "search these for the context: a folder of text and Markdown, or a data file"},
    {INTEGER(passages, IN_ANSWERING | IN_SERVE, "20", 1, 1000), MAY_CHANGE,
     .help = "passages to read for a question"},
    {TEXT(index_file, IN_ANSWERING | IN_SERVE, "PATH"), MAY_CHANGE,
     .help = "keep the search's index here, and index only what has changed"},

    {HEADING("Serving")},
    {TEXT(host, IN_SERVE, "ADDRESS"), .preset = "127.0.0.1",
     .help = "where to listen; beyond loopback, set BERT_SQUAD_TOKEN"},
    {INTEGER(port, IN_SERVE, "8080", 0, 65535), .help = "0 takes a free one"},

    {HEADING("Asking, in place of --predict_file and --output_dir")},
    {TEXT(question, IN_PREDICT, "TEXT"), FOR_SPANS,
     .help = "one question, with --documents or either of the next two"},
    {TEXT(context, IN_PREDICT, "TEXT"), FOR_SPANS, .help = "the text that holds its answer"},
    {TEXT(context_file, IN_PREDICT, "FILE"), FOR_SPANS, .help = "a file of that text"},
    {SWITCH(stream, IN_PREDICT, NULL), .help = "answer each JSON line of standard input"},

    {HEADING("Recipe")},
    {INTEGER(global_batch_size, IN_TRAINING, NULL, 1, 1 << 20), MAY_CHANGE, FITTED,
     .help = "windows in an update, over all GPUs"},
    {INTEGER(train_batch_size, IN_TRAINING, "32", 1, 1 << 20), MAY_CHANGE,
     .help = "windows per GPU, when nothing gives the global batch"},
    {INTEGER(gradient_accumulation_steps, IN_MODELS, NULL, 0, 1 << 20), MAY_CHANGE,
     .help = "multiplies --train_batch_size; a batch is split only to fit memory"},
    {REAL(num_train_epochs, IN_TRAINING, "3", 1e-6, 1e6), FITTED,
     .help = "times to go through the data"},
    {REAL(learning_rate, IN_TRAINING, "5e-5", 0, FLT_MAX), FITTED, .help = "the peak rate"},
    {REAL(warmup_proportion, IN_TRAINING, "0.1", 0, 1), .help = "share of steps that warm up"},
    {REAL(weight_decay, IN_TRAINING, "0.01", 0, FLT_MAX),
     .help = "never applied to biases and LayerNorm"},
    {REAL(layer_decay, IN_TRAINING, "1", 1e-6, 1),
     .help = "the rate falls by this factor for each layer down"},
    {REAL(max_grad_norm, IN_TRAINING, "1", 0, FLT_MAX), .help = "clipping limit; 0 for none"},
    {REAL(adam_beta1, IN_TRAINING, "0.9", 0, BELOW_ONE), .help = "decay of the first moment"},
    {REAL(adam_beta2, IN_TRAINING, "0.999", 0, BELOW_ONE), .help = "decay of the second moment"},
    {REAL(adam_epsilon, IN_TRAINING, "1e-8", 1e-30, 1), .help = "added to the denominator"},
    {CHOICE(moment_bits, IN_TRAINING, "32", moment_sizes),
     .help = "32, or 16 for moments in BF16, which is faster and smaller"},
    {REAL(dropout, IN_TRAINING, NULL, 0, 0.99), MAY_CHANGE,
     .help = "hidden and attention dropout (default: the model's)"},
    {INTEGER(seed, IN_TRAINING | IN_CHECK | IN_SPLIT, "42", 0, INT_MAX),
     .help = "decides order, dropout, new weights and what is held out"},
    {INTEGER(max_steps, IN_TRAINING, NULL, 1, INT_MAX), MAY_CHANGE,
     .help = "stop early, on the same schedule; for bench, steps to time (60)"},
    {INTEGER(max_steps_per_epoch, IN_TRAIN, NULL, 1, INT_MAX),
     .help = "cut each epoch short, on the same schedule"},

    /* Only a config sets these. */
    {CHOICE(optimizer, IN_TRAINING, "AdamW", optimizers)},
    {SWITCH(adam_w_mode, IN_TRAINING, "true")},
    {SWITCH(bias_correction, IN_TRAINING, "true"), FITTED},
    {SWITCH(eps_inside_sqrt, IN_TRAINING, "false")},
    {REAL(min_coeff, IN_TRAINING, "0.01", 0, FLT_MAX)},
    {REAL(max_coeff, IN_TRAINING, "10", 0, FLT_MAX)},
    {INTEGER(freeze_step, IN_TRAINING, "100000", 1, INT_MAX)},
    {CHOICE(scheduler, IN_TRAINING, "linear", schedulers)},
    {CHOICE(warmup_type, IN_TRAINING, "log", warmups)},
    {INTEGER(warmup_num_steps, IN_TRAINING, NULL, 0, INT_MAX)},
    {INTEGER(total_num_steps, IN_TRAINING, NULL, 1, INT_MAX)},
    {REAL(warmup_min_lr, IN_TRAINING, "0", 0, FLT_MAX)},
    {REAL(warmup_max_lr, IN_TRAINING, NULL, 0, FLT_MAX)},
    {REAL(warmup_min_ratio, IN_TRAINING, "0", 0, 1)},
    {REAL(cos_min_ratio, IN_TRAINING, "1e-4", 0, 1)},
    {INTEGER(initial_scale_power, IN_TRAINING, "16", 0, 64)},
    {INTEGER(loss_scale_window, IN_TRAINING, "1000", 1, INT_MAX)},
    {INTEGER(hysteresis, IN_TRAINING, "2", 1, INT_MAX)},
    {SWITCH(consecutive_hysteresis, IN_TRAINING, "false")},
    {REAL(min_loss_scale, IN_TRAINING, "1", 0, FLT_MAX)},
    {REAL(teacher_share, IN_TRAINING, "0.5", 0, 1)},
    {REAL(teacher_temperature, IN_TRAINING, "2", 0.01, 100)},
    {INTEGER(zero_stage, IN_TRAINING, "0", 0, 3), MAY_CHANGE},

    {HEADING("Device")},
    {INTEGER(gpus, IN_MODELS | IN_SERVE, NULL, 0, MOST_RANKS), MAY_CHANGE,
     .help = "GPUs to use; 0 for the CPU (default: 1 if there is one)"},
    {INTEGER(threads, IN_WINDOWS | IN_SERVE, NULL, 1, 4096), MAY_CHANGE,
     .help = "CPU threads (default: all cores)"},
    {CHOICE(precision, IN_MODELS | IN_SERVE, "fp16", precisions), MAY_CHANGE,
     .help = "fp16, bf16 or fp32; a CPU takes bf16 where that is faster, unless given fp32"},
    {ALIAS("fp16", IN_MODELS | IN_SERVE, NULL, "precision", "fp16"), .help = "--precision fp16"},
    {ALIAS("bf16", IN_MODELS | IN_SERVE, NULL, "precision", "bf16"), .help = "--precision bf16"},
    {ALIAS("fp32", IN_MODELS | IN_SERVE, NULL, "precision", "fp32"), .help = "--precision fp32"},
    {SWITCH(int8, IN_PREDICT | IN_SERVE, NULL),
     .help = "on the CPU, with the layers' GEMMs in int8"},
    {SWITCH(fp8, IN_MODELS | IN_SERVE, NULL),
     .help = "the layers' GEMMs in FP8, from compute capability 8.9 on"},
    {REAL(loss_scale, IN_TRAINING, "0", 0, FLT_MAX), .help = "for fp16; 0 is dynamic"},
    {REAL(max_memory_gib, IN_MODELS | IN_SERVE, NULL, 1e-6, 1e6), MAY_CHANGE,
     .help = "device memory to stay within (default: what is free)"},
    {INTEGER(max_batch_tokens, IN_MODELS | IN_SERVE, NULL, 1, INT_MAX), MAY_CHANGE,
     .help = "tokens in a micro-batch, from a window to 131072"},
    {SWITCH(offload_optimizer, IN_TRAINING, NULL), MAY_CHANGE,
     .help = "keep the optimizer's state on the host, even if it would fit"},

    {HEADING("Several ranks")},
    {INTEGER(cpu_ranks, IN_MODELS, NULL, 1, MOST_RANKS), MAY_CHANGE,
     .help = "CPU processes that share the work as GPUs would"},
    {REAL(stall_seconds, IN_MODELS, "120", 2, 1e6), MAY_CHANGE,
     .help = "stop the job when no rank has advanced for this long"},
    {SWITCH(share_gpu, IN_MODELS, NULL), MAY_CHANGE,
     .help = "for tests: put every rank on the first GPU"},

    {HEADING("Saving and resuming")},
    {INTEGER(save_steps, IN_TRAIN, NULL, 1, INT_MAX), MAY_CHANGE,
     .help = "steps between saves of the whole state (default: only on a signal)"},
    {SWITCH(resume, IN_TRAIN, NULL), MAY_CHANGE,
     .help = "go on from the last save, if there is one"},
    {SWITCH(overwrite_output_dir, IN_TRAIN | IN_SPLIT, NULL), MAY_CHANGE,
     .help = "allow a finished model, a saved run or a split to be replaced"},
    {INTEGER(eval_steps, IN_TRAIN, NULL, 1, INT_MAX), MAY_CHANGE,
     .help = "steps between scores on the dev set"},
    {SWITCH(keep_best, IN_TRAIN, NULL), .help = "end with the model whose dev score was the best"},
    {INTEGER(patience, IN_TRAIN, NULL, 1, INT_MAX),
     .help = "stop after this many dev scores without a gain, and keep the best model"},

    {HEADING("Reports")},
    {INTEGER(print_steps, IN_TRAIN, "100", 1, INT_MAX), MAY_CHANGE,
     .help = "steps between progress lines, when not on a terminal"},
    {INTEGER(passes, IN_BENCH, "3", 1, 1000),
     .help = "timed repeats of the steps, after the one that warms up"},
    {SWITCH(interval, IN_EVALUATE, NULL), .help = "add the scores' 95% intervals"},
    {SWITCH(wall_clock_breakdown, IN_MODELS, NULL), MAY_CHANGE,
     .help = "time each phase of a training step, which slows it"},
    {SWITCH(json, IN_CHECK | IN_COMPARE, NULL), .help = "print the report as JSON"},
    {SWITCH(help, IN_ALL, NULL), .help = "show this text"},
    {SWITCH(version, IN_ALL, NULL), .help = "show the version"},

    {HEADING("From the DeepSpeed tutorial")},
    {SWITCH(do_train, IN_TRAIN, NULL), MAY_CHANGE, .help = "in place of the command word train"},
    {SWITCH(do_predict, IN_ANSWERING, NULL), MAY_CHANGE,
     .help = "likewise for predict, or after training"},
    {TEXT(bert_model, IN_MODELS, "NAME"), MAY_CHANGE,
     .help = "a vocabulary, its folder, or the name of a bare checkpoint's shape"},
    {SWITCH(preln, IN_MODELS, NULL), MAY_CHANGE, .help = "insist that the model is pre-LN"},
    {SWITCH(deepspeed_transformer_kernel, IN_MODELS, NULL), MAY_CHANGE,
     .help = "use the tanh form of GELU"},
    {SAME_AS("origin_bert_config_file", IN_MODELS, "FILE", "model_config")},
    {SAME_AS("deepscale_config", IN_MODELS, "FILE", "deepspeed_config")},
    {ALIAS("no_cuda", IN_MODELS, NULL, "gpus", "0"), .help = "--gpus 0"},

    {HEADING("From run_qa.py in transformers")},
    {SAME_AS("model_name_or_path", IN_MODELS, "FILE", "model_file")},
    {SAME_AS("config_name", IN_MODELS, "FILE", "model_config")},
    {SAME_AS("tokenizer_name", IN_WINDOWS, "FILE", "vocab_file")},
    {SAME_AS("validation_file", IN_ANSWERING, "FILE", "predict_file")},
    {SAME_AS("test_file", IN_ANSWERING, "FILE", "predict_file")},
    {SAME_AS("max_eval_samples", IN_ANSWERING, "N", "max_predict_samples")},
    {SAME_AS("per_device_train_batch_size", IN_TRAINING, "N", "train_batch_size")},
    {SAME_AS("per_gpu_train_batch_size", IN_TRAINING, "N", "train_batch_size")},
    {SAME_AS("warmup_ratio", IN_TRAINING, "X", "warmup_proportion")},
    {SAME_AS("logging_steps", IN_TRAIN, "N", "print_steps")},
    {SAME_AS("preprocessing_num_workers", IN_WINDOWS, "N", "threads")},
    {ALIAS("do_eval", IN_ANSWERING, NULL, "do_predict", "true"), .help = "--do_predict"},
    {ALIAS("load_best_model_at_end", IN_TRAIN, NULL, "keep_best", "true"), .help = "--keep_best"},
    {ALIAS("use_cpu", IN_MODELS, NULL, "gpus", "0"), .help = "--gpus 0"},

    {HEADING("Accepted, and without effect")},
    {UNUSED("per_device_eval_batch_size", "N"), .help = "prediction is batched by tokens"},
    {UNUSED("pad_to_max_length", NULL), .help = "nothing is padded"},
    {UNUSED("overwrite_cache", NULL), .help = "nothing is cached"},
    {UNUSED("cache_dir", "DIR"), .help = "nothing is cached"},
    {UNUSED("dataloader_num_workers", "N"), .help = "batches are made beside the step"},
    {UNUSED("save_total_limit", "N"), .help = "only the last save is kept"},
    {UNUSED("report_to", "NAME"), .help = "the log and TensorBoard's events are always written"},
    {UNUSED("predict_batch_size", "N"), .help = "prediction is batched by tokens"},
    {UNUSED("ckpt_type", "NAME"), .help = "a checkpoint's content tells its format"},
    {UNUSED("version_2_with_negative", NULL), .help = "the model knows whether it may abstain"},
    {UNUSED("deepspeed", NULL), .help = "--deepspeed_config is enough"},
    {UNUSED("deepscale", NULL), .help = "--deepspeed_config is enough"},
    {UNUSED("deepspeed_mpi", NULL), .help = "mpirun is known by its variables"},
    {UNUSED("local_rank", "N"), .help = "a launcher is known by its variables, and none is needed"},
    {UNUSED("job_name", "NAME"), .help = "TensorBoard's events go to runs/ in --output_dir"},
    {UNUSED("loss_plot_alpha", "X"), .help = "the smoothing of train_ema_loss is fixed at 0.2"},
    {UNUSED("verbose_logging", NULL), .help = "answers are exact slices, with nothing to align"},
};

const int option_count = COUNT_OF(option_table);

_Static_assert(COUNT_OF(option_table) <= OPTIONS_MAX, "Options.sources needs a place for each row");
