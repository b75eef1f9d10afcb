/* A batch of requests is a data set, with a question for each context of each request. */
#include "trainer/answering/answerer.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "data/reading/read.h"
#include "model/cpu/cpu.h"

enum { MOST_WINDOWS = 256 }; /* in a micro-batch, which is planned before its questions come */

static void admit_any(const void *context, int token_cap, Demand *demand) {
    (void)context;
    demand_admit(demand, token_cap, MIN_OF(token_cap / SHORTEST_WINDOW, MOST_WINDOWS));
}

bool answerer_create(Answerer *answerer, Device *device, Inputs *inputs, AnswererSettings settings,
                     Error *error) {
    const ParameterTable *table = &inputs->checkpoint.table;
    settings.windows.threads = settings.search ? settings.windows.threads : 1;
    settings.windows.classes = inputs_classes(inputs);
    *answerer = (Answerer){settings, .tokenizer = &inputs->tokenizer, .task = inputs_task(inputs)};
    Workload workload = predictor_workload(device, table, settings.prediction.use);
    workload.moved_bytes = settings.takes_weights ? table->length * sizeof(float) : 0;
    workload.longest_window = settings.windows.max_length;
    workload.admit = admit_any;
    MemoryPlan plan;
    if (!planner_fit(&plan, &workload, &(ProcessGroup){.ranks = 1, .device = device},
                     settings.prediction.limits, error))
        return false;
    answerer->batch_tokens = plan.demand.limits.tokens;
    if (settings.takes_weights) {
        answerer->predictor = predictor_create_moving(device, inputs, &plan, error);
        free(inputs->weights);
        inputs->weights = NULL;
    } else {
        answerer->predictor = predictor_create(device, inputs, inputs->weights, &plan, error);
    }
    return answerer->predictor != NULL;
}

void answerer_free(Answerer *answerer) {
    predictor_free(answerer->predictor);
    *answerer = (Answerer){0};
}

static bool is_searched(const Request *request) {
    return request->context_count == 0;
}

static bool find_passages(const Answerer *answerer, const Request *requests, size_t count,
                          Replies *replies, Error *error) {
    const AnswererSettings *settings = &answerer->settings;
    if (!settings->search)
        return true;
    Query *queries = memory_allocate(count, sizeof *queries, error);
    Passages *found = memory_allocate(count, sizeof *found, error);
    size_t asked = 0;
    for (size_t i = 0; queries && i < count; i++)
        if (is_searched(&requests[i]))
            queries[asked++] = (Query){requests[i].question, .wanted = (size_t)settings->passages};
    double start = clock_seconds();
    bool ok = queries && found &&
              search_find(settings->search, queries, asked, found, &replies->passages, error);
    replies->search_seconds = clock_seconds() - start;
    for (size_t i = 0, next = 0; ok && i < count; i++)
        if (is_searched(&requests[i]))
            replies->items[i].found = found[next++];
    free(found);
    free(queries);
    return ok;
}

/* A question for which nothing was found is asked of one blank context. */
static size_t count_contexts(const Request *request, Passages found) {
    return is_searched(request) ? MAX_OF(found.count, 1) : request->context_count;
}

static Text context_at(const Request *request, Passages found, size_t index) {
    return !is_searched(request) ? request->contexts[index]
           : found.count > 0     ? found.items[index].text
                                 : text_of("");
}

static bool gather_questions(Replies *replies, const Request *requests, size_t count,
                             Error *error) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += count_contexts(&requests[i], replies->items[i].found);
    Text *questions = memory_allocate(2 * total, sizeof(Text), error);
    if (!questions)
        return false;
    Text *contexts = questions + total;
    for (size_t i = 0, next = 0; i < count; i++)
        for (size_t j = 0; j < count_contexts(&requests[i], replies->items[i].found); j++, next++) {
            questions[next] = requests[i].question;
            contexts[next] = context_at(&requests[i], replies->items[i].found, j);
        }
    bool ok = dataset_from_questions(&replies->texts, questions, contexts, total, error);
    free(questions);
    return ok;
}

static bool predict(const Answerer *answerer, const WindowSet *windows, Predictions *predictions,
                    Error *error) {
    DecodeOptions decoding = answerer->settings.decoding;
    Candidate *candidates = memory_allocate(decode_first_candidate(decoding, windows->count),
                                            sizeof *candidates, error);
    bool ok = candidates &&
              predictor_decode(answerer->predictor, windows, (WindowRange){0, windows->count},
                               decoding, (Observer){0}, candidates, error) &&
              answerer->task->decode_finish(windows, decoding, candidates, predictions, error);
    free(candidates);
    return ok;
}

static bool check_fits(const AnswererSettings *settings, const Request *requests, size_t count,
                       Error *error) {
    for (size_t i = 0; settings->min_confidence > 0 && i < count; i++)
        if (calibrations_for(&settings->calibrations, is_searched(&requests[i]))->questions == 0)
            return FAIL_INPUT(error, "the model's confidence was fitted only for documents, so "
                                     "--min_confidence cannot judge this answer. Leave out the "
                                     "context.");
    return true;
}

/* `rankings` has one for each of the request's contexts. */
static Ranking merge(const Answerer *answerer, const Request *request, Passages found,
                     const Ranking *rankings, Answer *answers) {
    const AnswererSettings *settings = &answerer->settings;
    if (!answerer->task->finds_spans) {
        memcpy(answers, rankings->answers, (size_t)rankings->count * sizeof *answers);
        return (Ranking){answers, rankings->count, .chosen = answers};
    }
    Ranking merged =
        is_searched(request)
            ? decode_merge_found(rankings, found, settings->decoding, answers)
            : decode_merge(rankings, request->context_count, settings->decoding, answers);
    return calibration_apply(calibrations_for(&settings->calibrations, is_searched(request)),
                             settings->min_confidence, merged, answers);
}

Attempt answerer_answer(const Answerer *answerer, const Request *requests, size_t count,
                        Replies *replies, Error *error) {
    size_t each = decode_most_answers(answerer->settings.decoding);
    *replies = (Replies){memory_allocate(count, sizeof(Reply), error),
                         .answers = memory_allocate(count * each, sizeof(Answer), error)};
    if (!replies->items || !replies->answers ||
        !check_fits(&answerer->settings, requests, count, error))
        return ATTEMPT_REFUSED;
    if (!find_passages(answerer, requests, count, replies, error))
        return ATTEMPT_FAILED;
    WindowSet windows = {0};
    Predictions predictions = {0};
    bool built = gather_questions(replies, requests, count, error) &&
                 windows_tokenize(&windows, &replies->texts, answerer->tokenizer,
                                  answerer->settings.windows, error) &&
                 answerer->task->tile(&windows, answerer->settings.windows, error);
    errno = 0;
    bool ok = built && predict(answerer, &windows, &predictions, error);
    /* The model took its memory beforehand, so any that is lacking now is for these requests. */
    Attempt attempt = ok                          ? ATTEMPT_ANSWERED
                      : !built || errno == ENOMEM ? ATTEMPT_REFUSED
                                                  : ATTEMPT_FAILED;
    for (size_t i = 0, first = 0; ok && i < count; i++) {
        Passages found = replies->items[i].found;
        const EncodedQuestion *asked = &windows.questions[first];
        Reply *reply = &replies->items[i];
        *reply = (Reply){merge(answerer, &requests[i], found, predictions.rankings + first,
                               replies->answers + i * each),
                         asked->uncut_length, asked->tokens.count, found};
        if (!answerer->task->finds_spans) { /* Its one window may cut the context too. */
            reply->question_length += windows.contexts[asked->context].count;
            reply->kept_length += windows.windows[first].token_count;
        }
        first += count_contexts(&requests[i], found);
    }
    predictions_free(&predictions);
    windows_free(&windows);
    return attempt;
}

void replies_free(Replies *replies) {
    free(replies->items);
    free(replies->answers);
    dataset_free(&replies->texts);
    pool_free(&replies->passages);
    *replies = (Replies){0};
}

/* Each context has a phrase of the kind that its question asks for, and no answer. On each, a model
 * of SQuAD 2.0 had null odds above 9, and one of SQuAD 1.1 below -20. */
bool answerer_probe_abstaining(Inputs *inputs, bool *abstains, Error *error) {
    const Text contexts[] = {text_of("The harbour opened in 1871."),
                             text_of("Ann Lee painted the fence."),
                             text_of("The farm has twelve cows.")};
    const Request requests[] = {{text_of("When did the bakery open?"), &contexts[0], 1},
                                {text_of("Who wrote the letter?"), &contexts[1], 1},
                                {text_of("How many goats are there?"), &contexts[2], 1}};
    int length = MIN_OF(model_longest_window(&inputs->checkpoint.table.config), 128);
    AnswererSettings settings = {
        {.max_length = length, .stride = length, .max_question_length = MAX_OF(length / 4, 1)},
        .decoding = {.n_best = 1, .max_answer_length = length, .allow_no_answer = true}};
    Device *cpu = cpu_open(1, error);
    Answerer answerer = {0};
    Replies replies = {0};
    bool ok = cpu && answerer_create(&answerer, cpu, inputs, settings, error) &&
              answerer_answer(&answerer, requests, COUNT_OF(requests), &replies, error) ==
                  ATTEMPT_ANSWERED;
    double odds = 0;
    for (size_t i = 0; ok && i < COUNT_OF(requests); i++)
        odds += replies.items[i].ranking.null_odds;
    *abstains = odds > 0;
    replies_free(&replies);
    answerer_free(&answerer);
    device_close(cpu);
    return ok;
}
