/* The lines of JSON in which questions come and answers go. */
#include "trainer/commands/predict/predict.h"

#include <stdlib.h>

#include "base/limits.h"
#include "base/memory.h"

#define EXAMPLE "{\"question\": \"...\", \"context\": \"...\"}"

bool message_check_text(Text text, const char *name, Error *error) {
    return text_check(text, name, error) &&
           (text_trim(text).size > 0 || FAIL_INPUT(error, "%s is blank. Give it some text.", name));
}

static bool read_text(const cJSON *member, const char *name, Text *text, Error *error) {
    if (!cJSON_IsString(member))
        return FAIL_INPUT(
            error, "%s is %s. Write " EXAMPLE "%s.", name, member ? "not a string" : "missing",
            cJSON_IsArray(member) ? ", or give a list of strings as \"contexts\"" : "");
    *text = text_of(member->valuestring);
    return message_check_text(*text, name, error);
}

static bool read_contexts(Message *message, const cJSON *object, Error *error) {
    const cJSON *single = json_member(object, "context");
    const cJSON *list = json_member(object, "contexts");
    message->has_list = list && !cJSON_IsString(single);
    if (message->has_list && !(cJSON_IsArray(list) && list->child))
        return FAIL_INPUT(error, "\"contexts\" is %s. Make it a list of one or more strings.",
                          cJSON_IsArray(list) ? "empty" : "not a list");
    message->request.context_count = message->has_list ? (size_t)cJSON_GetArraySize(list) : 1;
    if (message->request.context_count > MOST_REQUEST_CONTEXTS)
        return FAIL_INPUT(error, "there are over %d \"contexts\", which is the limit. Send fewer.",
                          MOST_REQUEST_CONTEXTS);
    Text *contexts = memory_allocate(message->request.context_count, sizeof(Text), error);
    message->request.contexts = contexts;
    if (!contexts)
        return false;
    if (!message->has_list)
        return read_text(single, "\"context\"", contexts, error);
    size_t index = 0;
    bool has_text = false; /* A search may well find an empty passage among others. */
    for (const cJSON *item = list->child; item; item = item->next, index++) {
        char name[48];
        snprintf(name, sizeof name, "\"contexts\"[%zu]", index);
        if (!cJSON_IsString(item))
            return FAIL_INPUT(error, "%s is not a string. Give only each context's text.", name);
        contexts[index] = text_of(item->valuestring);
        if (!text_check(contexts[index], name, error))
            return false;
        has_text = has_text || text_trim(contexts[index]).size > 0;
    }
    return has_text || FAIL_INPUT(error, "all \"contexts\" are blank. Give one some text.");
}

static bool read_id(Message *message, Error *error) {
    const cJSON *id = json_member(message->json, "id");
    if (json_spelling(id))
        message->id = id;
    return message->id || !id || cJSON_IsNull(id) ||
           FAIL_INPUT(error, "\"id\" is not a string or a number. Make it a string.");
}

static bool read_question(Message *message, const cJSON *object, bool searches, Error *error) {
    if (!cJSON_IsObject(object))
        return FAIL_INPUT(error, "this is not a JSON object. Write " EXAMPLE "%s.",
                          message->line > 0 ? " on each line" : "");
    bool has_context = json_given(object, "context") || json_given(object, "contexts");
    return read_id(message, error) &&
           read_text(json_member(object, "question"), "\"question\"", &message->request.question,
                     error) &&
           ((searches && !has_context) || read_contexts(message, object, error));
}

#define TEXT_EXAMPLE "{\"text\": \"...\"}"

static bool read_classified(Message *message, const cJSON *object, bool searches, Error *error) {
    (void)searches;
    if (!read_id(message, error))
        return false;
    const cJSON *first = cJSON_IsString(object) ? object : json_member(object, "text");
    const cJSON *second = json_given(object, "text_pair");
    if (!cJSON_IsString(first) || (second && !cJSON_IsString(second)))
        return FAIL_INPUT(error, "this model classifies texts. Write " TEXT_EXAMPLE
                                 ", with a string \"text_pair\" if it takes pairs.");
    Text *context = memory_allocate(1, sizeof *context, error);
    if (!context)
        return false;
    *context = text_of((second ? second : first)->valuestring);
    message->request = (Request){text_of(second ? first->valuestring : ""), context, 1};
    return message_check_text(text_of(first->valuestring), "\"text\"", error) &&
           (!second || message_check_text(*context, "\"text_pair\"", error));
}

enum { BYTES_PER_TOKEN = 4, PASSAGE_BYTES = 800 }; /* about, in English */

size_t message_weight(const Message *message, size_t size, const Answerer *answerer) {
    return message->request.context_count > 0 ? size
                                              : (size_t)answerer->settings.passages * PASSAGE_BYTES;
}

size_t messages_batch_weight(const Answerer *answerer) {
    return (size_t)answerer->batch_tokens * BYTES_PER_TOKEN;
}

void message_free(Message *message) {
    free((Text *)message->request.contexts);
    cJSON_Delete(message->json);
    *message = (Message){0};
}

/* cJSON also takes spellings such as 007 and 1., which the caller's parser may not. */
static bool is_plain_integer(const char *spelling) {
    const char *digits = spelling + (*spelling == '-');
    return *digits >= '1' && *digits <= '9' && digits[strspn(digits, "0123456789")] == '\0';
}

static void start_reply(FILE *stream, const cJSON *id) {
    fputc('{', stream);
    if (!id)
        return;
    fputs("\"id\":", stream);
    if (cJSON_IsString(id))
        json_write_string(stream, text_of(id->valuestring));
    else if (is_plain_integer(json_spelling(id))) /* of any length, which a double would round */
        fputs(json_spelling(id), stream);
    else
        fprintf(stream, "%.17g", id->valuedouble);
    fputc(',', stream);
}

void message_write_extras(FILE *stream, const Answer *answer) {
    if (answer->passage) {
        fputs(",\"document\":", stream);
        json_write_string(stream, text_of(answer->passage->document));
    }
    if (answer->has_confidence)
        fprintf(stream, ",\"confidence\":%.7g", answer->confidence);
}

/* The text, and what a reply says of its own answer as well as of each in its list. */
static void write_text(const Message *message, const Answer *answer) {
    FILE *stream = message->stream;
    bool is_span = answer->context != ANSWER_NO_CONTEXT;
    json_write_string(stream, answer->text);
    if (message->has_list && is_span)
        fprintf(stream, ",\"context\":%d", answer->context);
    else if (message->has_list)
        fputs(",\"context\":null", stream);
    else if (message->request.context_count == 0 && !is_span)
        fputs(",\"document\":null", stream);
    message_write_extras(stream, answer);
}

static void write_reply(const Message *message, Ranking ranking, DecodeOptions decoding) {
    FILE *stream = message->stream;
    start_reply(stream, message->id);
    fputs("\"answer\":", stream);
    write_text(message, ranking.chosen);
    fputs(",\"answers\":[", stream);
    for (int i = 0, shown = 0; i < ranking.count && shown < decoding.disjoint; i++) {
        const Answer *answer = &ranking.answers[i];
        if (answer->overlaps || (answer->context == ANSWER_NO_CONTEXT && answer != ranking.chosen))
            continue;
        fputs(shown++ ? ",{\"text\":" : "{\"text\":", stream);
        write_text(message, answer);
        fprintf(stream, ",\"start\":%zu,\"end\":%zu,\"probability\":%.7g", answer->start,
                answer->end, answer->probability);
        if (answer->passage) {
            fprintf(stream, ",\"passage_start\":%zu,\"passage\":", answer->passage->start);
            json_write_string(stream, answer->passage->text);
        }
        fputc('}', stream);
    }
    fputc(']', stream);
    if (decoding.allow_no_answer)
        fprintf(stream, ",\"null_odds\":%.7g", ranking.null_odds);
    fputs("}\n", stream);
}

void message_write_labels(FILE *stream, Ranking ranking, int most, const char *key) {
    for (int i = 0; i < ranking.count && i < most; i++) {
        fputs(i ? ",{\"label\":" : "[{\"label\":", stream);
        json_write_string(stream, ranking.answers[i].text);
        fprintf(stream, ",\"%s\":%.7g}", key, ranking.answers[i].probability);
    }
    fputc(']', stream);
}

static void write_labels(const Message *message, Ranking ranking, DecodeOptions decoding) {
    FILE *stream = message->stream;
    start_reply(stream, message->id);
    fputs("\"label\":", stream);
    json_write_string(stream, ranking.chosen->text);
    fputs(",\"labels\":", stream);
    message_write_labels(stream, ranking, decoding.disjoint, "probability");
    fputs("}\n", stream);
}

/* Of the tasks that take requests, by their kind of data. */
static const struct {
    bool (*read)(Message *message, const cJSON *object, bool searches, Error *error);
    ReplyWriter *write;
} FORMS[] = {[DATASET_QUESTIONS] = {read_question, write_reply},
             [DATASET_CLASSES] = {read_classified, write_labels}};

bool message_read(Message *message, DatasetKind kind, const cJSON *object, bool searches,
                  Error *error) {
    return FORMS[kind].read(message, object, searches, error);
}

Attempt messages_try(const Answerer *answerer, Message *const *messages, size_t count,
                     Error *error) {
    Request requests[MOST_MESSAGES] = {0};
    for (size_t i = 0; i < count; i++)
        requests[i] = messages[i]->request;
    ReplyWriter *usual = FORMS[answerer->task->data].write;
    Replies replies;
    Attempt attempt = answerer_answer(answerer, requests, count, &replies, error);
    for (size_t i = 0; attempt == ATTEMPT_ANSWERED && i < count; i++) {
        const Message *message = messages[i];
        Reply reply = replies.items[i];
        (message->writer ? message->writer : usual)(message, reply.ranking,
                                                    answerer->settings.decoding);
        char place[32] = "";
        if (message->line > 0)
            snprintf(place, sizeof place, "line %zu: ", message->line);
        if (reply.question_length > reply.kept_length)
            note("%sthe %s was cut from %d tokens to %d. Raise %s to keep more.", place,
                 answerer->task->record, reply.question_length, reply.kept_length,
                 answerer->task->cutting_flag);
    }
    replies_free(&replies);
    return attempt;
}

/* If the batch fails, each is tried alone to find out whose fault that was. */
bool messages_answer(const Answerer *answerer, Message *const *messages, size_t count,
                     Error *error) {
    bool together = count > 1 && messages_try(answerer, messages, count, error) == ATTEMPT_ANSWERED;
    for (size_t i = 0; i < count; i++) {
        Attempt attempt =
            together ? ATTEMPT_ANSWERED : messages_try(answerer, &messages[i], 1, error);
        messages[i]->attempt = attempt;
        if (attempt != ATTEMPT_ANSWERED)
            message_refuse(messages[i], error->message);
        if (attempt == ATTEMPT_FAILED)
            return false;
    }
    return true;
}

void message_refuse(const Message *message, const char *reason) {
    /* A reason may quote the line, cut short in the middle of a character. */
    Error torn;
    bool whole = text_check(text_of(reason), "", &torn);
    FILE *stream = message->stream;
    start_reply(stream, message->id);
    if (message->line > 0)
        fprintf(stream, "\"line\":%zu,", message->line);
    fputs("\"error\":", stream);
    json_write_string(stream, text_of(whole ? reason : "this is not valid JSON. Correct it."));
    fputs("}\n", stream);
}
