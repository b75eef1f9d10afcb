#include "trainer/commands/job.h"

#include "trainer/settings/fit.h"
#include "trainer/settings/recipe.h"

static bool check_options(Options *options, Error *error) {
    if (options->dev_share > 0 && options->predict_file)
        return FAIL_INPUT(error, "--dev_share and --predict_file each give a dev set. Leave one "
                                 "of them out.");
    if (options->patience && options_given(options, &options->keep_best) && !options->keep_best)
        return FAIL_INPUT(error, "--patience always keeps the best model. Leave out "
                                 "--keep_best=false.");
    if (options->train_file && options->documents && !options->predict_file &&
        options->dev_share == 0)
        return FAIL_INPUT(error, "train asks its dev set of the --documents. Give one, with "
                                 "--dev_share or --predict_file.");
    options->keep_best |= options->patience > 0;
    return true;
}

/* Others' classifiers are also a place to start question answering from, so training takes over
 * only the task of a model that was saved here. */
static bool open_for_task(Checkpoint *checkpoint, Options *options, Error *error) {
    CheckpointRequest request = {.model_file = options->model_file,
                                 .config_file = options->model_config,
                                 .bert_model = options->bert_model,
                                 .pre_norm = options->preln,
                                 .head = (HeadKind)options->task};
    if (!checkpoint_open(checkpoint, &request, error))
        return false;
    if (checkpoint->saved_head == request.head || options_given(options, &options->task) ||
        !(options_only_answer(options) || checkpoint->saved_here))
        return true;
    request.head = checkpoint->saved_head;
    checkpoint_close(checkpoint);
    return options_set(options, "task", TASK_NAMES[request.head], SOURCE_FITTED, "--task", error) &&
           checkpoint_open(checkpoint, &request, error);
}

static bool open_model(Inputs *inputs, Options *options, Error *error) {
    Checkpoint *checkpoint = &inputs->checkpoint;
    if (!open_for_task(checkpoint, options, error))
        return false;
    const TaskSpec *task = tasks_find(&checkpoint->table.config);
    if (!task->request && (options->command == COMMAND_SERVE || options_asking(options)))
        return FAIL_INPUT(error,
                          "--task %s gives no replies, but only the loss on a --predict_file. "
                          "Fine-tune the model with --task qa or --task classify first.",
                          TASK_NAMES[options->task]);
    const char *foreign = task->finds_spans ? NULL : options_find_span_flag(options);
    if (foreign)
        return FAIL_INPUT(error,
                          "--%s is for answering questions, but the task is %s. Leave it out of "
                          "the flags and any recipe%s.",
                          foreign, TASK_NAMES[options->task],
                          options_asking(options) ? ", and send {\"text\": \"...\"} to --stream"
                                                  : "");
    if (*checkpoint->note)
        note("%s", checkpoint->note);
    if (options_only_answer(options) && !checkpoint->has_head)
        return FAIL_INPUT(error,
                          "%s: has no %s, so its answers would be random. Fine-tune it "
                          "first with bert-squad train%s.",
                          options->model_file, task->head,
                          options_given(options, &options->task) ? ", or check --task" : "");
    ModelConfig *config = &checkpoint->table.config;
    if (options_given(options, &options->dropout))
        config->hidden_dropout = config->attention_dropout = (float)options->dropout;
    if (options->deepspeed_transformer_kernel)
        config->gelu = GELU_TANH;
    return (!options->teacher_file ||
            teacher_open(&inputs->teacher, options->teacher_file, error)) &&
           fit_to_model(options, checkpoint, inputs_longest_window(inputs), error);
}

/* The batch of each rank, where another number of ranks would give another global batch; else 0. */
static int batch_per_rank(const Options *options, int ranks) {
    int size = recipe_batch_size(options, ranks);
    bool fixed = options_source(options, &options->global_batch_size) == SOURCE_FLAG;
    return fixed || size % ranks != 0 ? 0 : size / ranks;
}

static bool is_open(const Options *options, const void *field) {
    return !options_chosen(options, field) &&
           (field != &options->global_batch_size ||
            !options_chosen(options, &options->train_batch_size));
}

/* Writes the identity's settings anew, as the options now stand. */
static void identify_settings(cJSON *identity, const Options *options, const Inputs *inputs,
                              int ranks) {
    cJSON_DeleteItemFromObject(identity, "settings");
    cJSON *settings = cJSON_AddObjectToObject(identity, "settings");
    options_record_identity(options, settings);
    cJSON_AddNumberToObject(settings, "global_batch_size", recipe_batch_size(options, ranks));
    const ParameterTable *table = &inputs->checkpoint.table;
    cJSON_AddNumberToObject(settings, "parameters", (double)table->value_count);
    cJSON_AddBoolToObject(settings, "preln", table->config.pre_norm);
    cJSON_AddBoolToObject(settings, "do_lower_case", tokenizer_is_uncased(&inputs->tokenizer));
    cJSON_AddBoolToObject(settings, "model_may_abstain",
                          fit_model_may_abstain(&inputs->checkpoint));
    identity_add_model(settings, &table->config);
}

static bool identify_inputs(Loaded *loaded, int ranks, Error *error) {
    Options *options = &loaded->options;
    cJSON *identity = loaded->identity = cJSON_CreateObject();
    cJSON *open = cJSON_AddArrayToObject(identity, "open");
    int place = 0;
    const char *name = NULL;
    for (void *field; (field = options_next_fitted(options, &place, &name));)
        if (is_open(options, field))
            cJSON_AddItemToArray(open, cJSON_CreateString(name));
    return (cJSON_AddNumberToObject(identity, "batch_per_rank", batch_per_rank(options, ranks)) &&
            cJSON_AddItemToObject(identity, "inputs", identity_hash_inputs(&loaded->inputs))) ||
           FAIL_SYSTEM(error, "out of memory while describing the run.");
}

static bool is_listed(const cJSON *names, const char *name) {
    const cJSON *item = NULL;
    cJSON_ArrayForEach(item, names) {
        if (cJSON_IsString(item) && strcmp(item->valuestring, name) == 0)
            return true;
    }
    return false;
}

/* A global batch is also kept if only the ranks or the accumulation would have changed it. */
static bool keeps_batch(const Options *options, const cJSON *earlier, int ranks) {
    double before = cJSON_GetNumberValue(json_member(earlier, "batch_per_rank"));
    if (before > 0 && before == batch_per_rank(options, ranks))
        return true;
    return !options_chosen(options, &options->global_batch_size) &&
           options_chosen(options, &options->train_batch_size) &&
           before == options->train_batch_size;
}

/* Takes over the settings that both starts have left open. */
static Options resume_options(Options options, const cJSON *earlier, int ranks) {
    int place = 0;
    const char *name = NULL;
    for (void *field; (field = options_next_fitted(&options, &place, &name));) {
        const cJSON *value = json_member(json_member(earlier, "settings"), name);
        bool resumes =
            (is_open(&options, field) && is_listed(json_member(earlier, "open"), name)) ||
            (field == &options.global_batch_size && keeps_batch(&options, earlier, ranks));
        if (value && resumes)
            options_resume(&options, field,
                           cJSON_IsNumber(value) ? value->valuedouble : cJSON_IsTrue(value));
    }
    return options;
}

/* A record may be another run's, which then has no say. A save must be this one's. */
static bool find_earlier_start(Loaded *loaded, int ranks, Error *error) {
    EarlierStart *earlier = &loaded->earlier;
    Options presets = options_defaults(COMMAND_TRAIN);
    cJSON *defaults = cJSON_CreateObject();
    options_record_identity(&presets, defaults);
    cJSON *options = cJSON_CreateObject();
    options_record(&loaded->options, options);
    Upgrade run = {&loaded->inputs, loaded->identity, options,
                   .directory = loaded->options.output_dir};
    bool ok = earlier_open(earlier, run, defaults, error);
    cJSON_Delete(options);
    cJSON_Delete(defaults);
    const cJSON *identity = earlier->saved ? earlier->saved : earlier->recorded;
    if (!ok || !identity)
        return ok;
    Options resumed = resume_options(loaded->options, identity, ranks);
    identify_settings(loaded->identity, &resumed, &loaded->inputs, ranks);
    if (earlier->saved && !identity_check(identity, loaded->identity, earlier->path.text, error))
        return false;
    if (identity_matches(identity, loaded->identity))
        loaded->options = resumed;
    return true;
}

/* Windows that slide are fitted to the data, and so is an epoch's choice of them. */
static bool fit_and_tile(Options *options, Inputs *inputs, Error *error) {
    fit_to_texts(options, &inputs->shape, inputs_longest_window(inputs));
    if (!fit_abstaining(options, inputs, error) ||
        !inputs_tile(inputs, configure_corpus(options), error))
        return false;
    fit_to_windows(options, &inputs->train.windows);
    return true;
}

static bool tile_for_training(Loaded *loaded, int ranks, Error *error) {
    Options *options = &loaded->options;
    Inputs *inputs = &loaded->inputs;
    if (!identify_inputs(loaded, ranks, error) ||
        (options->resume && !find_earlier_start(loaded, ranks, error)))
        return false;
    if (!(inputs_task(inputs)->finds_spans ? fit_and_tile(options, inputs, error)
                                           : inputs_tile(inputs, configure_corpus(options), error)))
        return false;
    fit_steps(options, inputs, ranks);
    identify_settings(loaded->identity, options, inputs, ranks);
    fit_save_settings(&inputs->checkpoint.settings, options, inputs_task(inputs));
    return true;
}

bool load_model(Loaded *loaded, Error *error) {
    return check_options(&loaded->options, error) &&
           open_model(&loaded->inputs, &loaded->options, error);
}

bool load_job(Loaded *loaded, int ranks, Error *error) {
    Options *options = &loaded->options;
    Inputs *inputs = &loaded->inputs;
    if (options->train_file)
        recipe_note_unused_batch(options, ranks);
    InputRequest request = configure_inputs(options);
    request.windows.keeps_offsets =
        options->wrong_passages > 0 || fit_model_may_abstain(&inputs->checkpoint);
    if (!inputs_read(inputs, &request, error))
        return false;
    return options->command == COMMAND_TRAIN
               ? tile_for_training(loaded, ranks, error)
               : inputs_tile(inputs, configure_corpus(options), error);
}

void load_free(Loaded *loaded) {
    earlier_close(&loaded->earlier);
    cJSON_Delete(loaded->identity);
    inputs_free(&loaded->inputs);
}
