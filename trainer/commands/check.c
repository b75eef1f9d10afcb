#include <libgen.h>

#include "data/reading/read.h"
#include "trainer/commands/commands.h"
#include "trainer/commands/job.h"
#include "trainer/commands/print.h"
#include "trainer/loading/findings.h"
#include "trainer/settings/fit.h"

static const struct {
    const char *key, *meaning;
    bool listed; /* by id */
} findings[FINDING_COUNT] = {
    [FINDING_IMPOSSIBLE] = {"impossible", "have no answer, as in SQuAD 2.0", false},
    [FINDING_UNLABELLED] = {"unlabelled", "can only be predicted", true},
    [FINDING_REPAIRED] = {"repaired", "answers were moved to their text", true},
    [FINDING_DROPPED] = {"dropped", "answers are not in their context", true},
    [FINDING_RENAMED] = {"renamed", "repeat an earlier id", true},
    [FINDING_CUT_QUESTION] = {"cut_questions", "are longer than --max_query_length", true},
    [FINDING_LONG_ANSWER] = {"long_answers", "are longer than --max_answer_length", true},
    [FINDING_NO_WINDOW] = {"split_answers", "fit in no window", true},
    [FINDING_GUESSED] = {"guessed", "of the repaired occur more than once", true},
    [FINDING_CONTRADICTORY] = {"contradictory", "of the impossible have an answer", true},
    [FINDING_BLANK] = {"blank", "of the impossible are so by an empty answer alone", true},
};

/* With the impossible, unlabelled, repaired and dropped ones, these are all the questions. */
static size_t count_exact(const Survey *survey) {
    return survey->answer_count - survey->counts[FINDING_REPAIRED];
}

static void print_lengths(const char *name, Lengths lengths) {
    printf("%-15s%9d%9d%9d%9d\n", name, lengths.shortest, lengths.median, lengths.percentile_99,
           lengths.longest);
}

static void print_text(const Survey *survey, const TextLengths *lengths,
                       const Tokenizer *tokenizer) {
    const WindowSet *set = survey->set;
    printf("%-15s%9zu\n", "contexts", set->dataset->context_count);
    printf("%-15s%9zu\n", "questions", set->dataset->question_count);
    printf("%-15s%9zu  answers are at their offset\n", "exact", count_exact(survey));
    for (Finding finding = 0; finding < FINDING_COUNT; finding++) {
        printf("%-15s%9zu  %s\n", findings[finding].key, survey->counts[finding],
               findings[finding].meaning);
        if (findings[finding].listed && survey->counts[finding] > 0)
            printf("%26s%s\n", "", findings_list_ids(survey, finding).text);
    }
    printf("%-26s%s\n", "offsets count", offset_convention_name(set->dataset->convention).text);
    printf("%-15s%9zu  of which %zu hold no answer\n", "windows", set->count,
           survey->windows_without_answer);
    printf("%-15s%9zu  in the windows, %s\n", "tokens", set->token_count,
           tokenizer_is_uncased(tokenizer) ? "uncased" : "cased");
    printf("%-15s%8.2f%%  of the text's tokens\n", "unknown", 100 * survey_unknown_share(survey));
    printf("\n%-15s%9s%9s%9s%9s\n", "tokens in a", "least", "median", "99%", "most");
    print_lengths("context", lengths->contexts);
    print_lengths("question", lengths->questions);
    print_lengths("answer", lengths->answers);
    fflush(stdout); /* so that the warnings come after it */
}

static bool add_count(cJSON *object, const char *key, size_t count) {
    return cJSON_AddNumberToObject(object, key, (double)count) != NULL;
}

static bool add_lengths(cJSON *report, const char *key, Lengths lengths) {
    cJSON *object = cJSON_AddObjectToObject(report, key);
    return cJSON_AddNumberToObject(object, "least", lengths.shortest) &&
           cJSON_AddNumberToObject(object, "median", lengths.median) &&
           cJSON_AddNumberToObject(object, "percentile_99", lengths.percentile_99) &&
           cJSON_AddNumberToObject(object, "most", lengths.longest);
}

static bool add_ids(cJSON *lists, const Survey *survey, Finding finding) {
    const Dataset *dataset = survey->set->dataset;
    cJSON *ids = cJSON_AddArrayToObject(lists, findings[finding].key);
    bool ok = ids != NULL;
    for (size_t i = 0; ok && survey->counts[finding] > 0 && i < dataset->question_count; i++)
        if (survey_finds(survey, finding, i))
            ok = cJSON_AddItemToArray(ids, cJSON_CreateString(dataset->questions[i].id));
    return ok;
}

static bool print_json(const Survey *survey, const TextLengths *lengths, const Tokenizer *tokenizer,
                       const char *suggestion, Error *error) {
    const WindowSet *set = survey->set;
    cJSON *report = cJSON_CreateObject();
    bool built = add_count(report, "contexts", set->dataset->context_count) &&
                 add_count(report, "questions", set->dataset->question_count) &&
                 add_count(report, "exact", count_exact(survey));
    for (Finding finding = 0; built && finding < FINDING_COUNT; finding++)
        built = add_count(report, findings[finding].key, survey->counts[finding]);
    built = built &&
            cJSON_AddStringToObject(report, "offsets",
                                    offset_convention_name(set->dataset->convention).text) &&
            add_count(report, "windows", set->count) &&
            add_count(report, "negative_windows", survey->windows_without_answer) &&
            add_count(report, "tokens", set->token_count) &&
            cJSON_AddBoolToObject(report, "do_lower_case", tokenizer_is_uncased(tokenizer)) &&
            cJSON_AddNumberToObject(report, "unknown_share", survey_unknown_share(survey)) &&
            add_lengths(report, "context_tokens", lengths->contexts) &&
            add_lengths(report, "question_tokens", lengths->questions) &&
            add_lengths(report, "answer_tokens", lengths->answers) &&
            cJSON_AddStringToObject(report, "suggested_options", suggestion);
    cJSON *lists = cJSON_AddObjectToObject(report, "ids");
    for (Finding finding = 0; built && finding < FINDING_COUNT; finding++)
        built = !findings[finding].listed || add_ids(lists, survey, finding);
    bool ok = print_result(built ? report : NULL, error);
    cJSON_Delete(report);
    return ok;
}

typedef struct {
    char text[256];
} Flags;

static Flags spell_fitted(const Options *options) {
    Flags flags = {""};
    cJSON *fitted = cJSON_CreateObject();
    options_record_reasons(options, fitted);
    const cJSON *entry = NULL;
    cJSON_ArrayForEach(entry, fitted) {
        size_t used = strlen(flags.text);
        snprintf(flags.text + used, sizeof flags.text - used, "%s--%s %g", used ? " " : "",
                 entry->string, cJSON_GetNumberValue(json_member(entry, "value")));
    }
    cJSON_Delete(fitted);
    return flags;
}

enum { USUAL_POSITIONS = 512 }; /* Nearly every encoder has that many. */

/* Takes the lengths that `train` would from the model beside the vocabulary, and returns the
 * longest window. No model is needed, so one that `train` would refuse has no say. */
static int fit_to_neighbour(Options *options, Path vocabulary) {
    CheckpointRequest request = {.bert_model = dirname(vocabulary.text)};
    Path weights = path_join(request.bert_model, "model.safetensors");
    request.model_file = file_exists(weights.text) ? weights.text : NULL;
    Checkpoint model;
    Error unused;
    if (!checkpoint_open(&model, &request, &unused))
        return USUAL_POSITIONS;
    Options fitted = *options;
    int positions = model_longest_window(&model.table.config);
    if (fit_to_model(&fitted, &model, positions, &unused))
        *options = fitted;
    checkpoint_close(&model);
    return positions;
}

/* A file with nothing to train on is reported as prediction would see it. */
static bool report(Corpus *corpus, const Tokenizer *tokenizer, Path vocabulary, Options options,
                   Error *error) {
    const size_t *labels = corpus->dataset.label_counts;
    bool trains = labels[LABEL_EXACT] + labels[LABEL_REPAIRED] + labels[LABEL_IMPOSSIBLE] > 0;
    DataShape shape = {0};
    TextLengths lengths;
    WindowOptions windows = {.training = trains, .threads = options.threads};
    if (!corpus_tokenize(corpus, tokenizer, windows, &shape, error) ||
        !survey_measure(&lengths, &corpus->windows, error))
        return false;
    int positions = fit_to_neighbour(&options, vocabulary);
    fit_to_texts(&options, &shape, positions);
    windows = configure_corpus(&options).windows;
    windows.training = trains;
    if (!windows_tile(&corpus->windows, windows, error))
        return false;
    if (trains)
        fit_to_windows(&options, &corpus->windows);
    Survey survey = survey_take(&corpus->windows, options.max_answer_length);
    Flags fitted = spell_fitted(&options);
    if (!options.json)
        print_text(&survey, &lengths, tokenizer);
    else if (!print_json(&survey, &lengths, tokenizer, fitted.text, error))
        return false;
    findings_warn(&survey, &windows);
    if (!options.json && *fitted.text)
        printf("\nFor this file, train sets these options by itself:\n%s\n", fitted.text);
    return findings_check_dropped(&survey, options.max_dropped_share, error);
}

bool command_check(const Options *options, Error *error) {
    Tokenizer tokenizer = {0};
    Corpus corpus = {0};
    TokenizerRequest request = configure_tokenizer(options);
    Path vocabulary;
    bool ok = tokenizer_files_load(&tokenizer, &request, &vocabulary, error) &&
              dataset_read(&corpus.dataset, options->operands[0], error) &&
              report(&corpus, &tokenizer, vocabulary, *options, error);
    corpus_free(&corpus);
    tokenizer_free(&tokenizer);
    return ok;
}
