#include <math.h>

#include "trainer/commands/job.h"
#include "trainer/settings/recipe.h"

DeviceRequest configure_placement(const Options *options) {
    int gpus =
        options_given(options, &options->gpus) || options->int8 ? options->gpus : GPUS_IF_ANY;
    return (DeviceRequest){gpus, options->cpu_ranks, options->share_gpu};
}

DeviceSettings configure_device(const Options *options, const Inputs *inputs) {
    bool needs_range = inputs_outgrowing_fp16(inputs) && options->precision == PRECISION_FP16 &&
                       !options_chosen(options, &options->precision);
    return (DeviceSettings){options->threads,
                            needs_range ? PRECISION_BF16 : (Precision)options->precision,
                            .or_fp32 = needs_range};
}

MemoryLimits configure_memory(const Options *options) {
    return (MemoryLimits){.bytes = (size_t)ldexp(options->max_memory_gib, 30),
                          .tokens = options->max_batch_tokens};
}

/* A run that trains in FP8 is scored in 16 bits, so that its score compares with any other. */
PredictionSettings configure_prediction(const Options *options) {
    ModelUse use = options->int8                          ? MODEL_PREDICTS_INT8
                   : options->fp8 && !options->train_file ? MODEL_PREDICTS_FP8
                                                          : MODEL_PREDICTS;
    return (PredictionSettings){configure_memory(options), use};
}

TokenizerRequest configure_tokenizer(const Options *options) {
    bool random_weights = options->model_file && strcmp(options->model_file, "0") == 0;
    bool names_files = options->bert_model && file_exists(options->bert_model);
    return (TokenizerRequest){
        .vocab_file =
            !options->vocab_file && names_files ? options->bert_model : options->vocab_file,
        .model_file = random_weights ? NULL : options->model_file,
        .neighbours = {options->model_config, options->train_file, options->predict_file,
                       options->operands[0]},
        .casing_given = options_given(options, &options->do_lower_case),
        .lower_case = options->do_lower_case,
    };
}

CorpusSettings configure_corpus(const Options *options) {
    return (CorpusSettings){.windows = {.max_length = options->max_seq_length,
                                        .stride = options->doc_stride,
                                        .max_question_length = options->max_query_length,
                                        .threads = options->threads},
                            .max_answer_length = options->max_answer_length,
                            .max_dropped_share = options->max_dropped_share,
                            .wrong_passages = options->wrong_passages,
                            .seed = (uint64_t)options->seed};
}

InputRequest configure_inputs(const Options *options) {
    return (InputRequest){
        .tokenizer = configure_tokenizer(options),
        .train_file = options->train_file,
        .extra_train_files = options->extra_train_file.paths,
        .extra_train_file_count = options->train_file ? options->extra_train_file.count : 0,
        .dev_file = options->documents && !options->train_file ? NULL : options->predict_file,
        .teacher_file = options->teacher_file,
        .dev_share = options->dev_share,
        .most_train_questions = options->max_train_samples,
        .most_dev_questions = options->max_predict_samples,
        .windows = configure_corpus(options).windows,
        .seed = (uint64_t)options->seed};
}

DecodeOptions configure_decoding(const Options *options) {
    return (DecodeOptions){.n_best = options->n_best_size,
                           .max_answer_length = options->max_answer_length,
                           .whole_words = options->whole_words,
                           .allow_no_answer = !options->always_answer,
                           .null_threshold = options->null_score_diff_threshold};
}

static Teaching configure_teaching(const Options *options, const Inputs *inputs) {
    float share = (float)options->teacher_share;
    float temperature = (float)options->teacher_temperature;
    const Teacher *teacher = &inputs->teacher;
    if (options->teacher_file)
        return (Teaching){&teacher->checkpoint.table, teacher->weights, teacher->pair, share,
                          temperature};
    if (inputs->teaches_itself)
        return (Teaching){&inputs->checkpoint.table, inputs->weights, inputs->tokenizer.pair, share,
                          temperature};
    return (Teaching){0};
}

bool configure_training(TrainingRequest *request, const Options *options, const Inputs *inputs,
                        int ranks, Precision precision, Error *error) {
    const WindowSet *windows = &inputs->train.windows;
    int64_t scheduled_steps = 0;
    *request = (TrainingRequest){
        .table = &inputs->checkpoint.table,
        .teaching = configure_teaching(options, inputs),
        .windows = windows,
        .dev = options->eval_steps ? &inputs->dev.windows : NULL,
        .sampling =
            recipe_sampling(options, windows, recipe_batch_size(options, ranks), &scheduled_steps),
        .sharded = options->zero_stage > 0,
        .fp8 = options->fp8,
        .times_phases = options->wall_clock_breakdown,
        .offloaded = options->offload_optimizer,
        .limits = configure_memory(options),
    };
    return recipe_from_options(&request->recipe, options, scheduled_steps, precision, error);
}

static void add_input(FolderRequest *request, const char *flag, const char *path) {
    REQUIRE(request->input_count < MOST_INPUT_FILES);
    request->inputs[request->input_count++] = (InputFile){flag, path};
}

/* A vocab.txt may lie in the output folder if what replaces it is the same vocabulary. */
static bool vocabulary_is_saved_again(const Inputs *inputs) {
    return !inputs->tokenizer.definition &&
           strcmp(basename(inputs->vocabulary_file.text), "vocab.txt") == 0;
}

FolderRequest configure_folder(const Job *job) {
    const Options *options = job->options;
    FolderRequest request = {.directory = options->output_dir,
                             .locked = job->folder_locked,
                             .size = {.questions = inputs_task(job->inputs)->request
                                                       ? job->inputs->dev.dataset.question_count
                                                       : 0,
                                      .answers_each = options->n_best_size}};
    int place = 0;
    for (const char *flag, *path; (path = options_next_file(options, &place, &flag));)
        if (path != options->vocab_file) /* which may name only the vocabulary's folder */
            add_input(&request, flag, path);
    if (!vocabulary_is_saved_again(job->inputs))
        add_input(&request, "vocab_file", job->inputs->vocabulary_file.text);
    return request;
}
