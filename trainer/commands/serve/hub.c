/* The question answering and text classification tasks of Hugging Face's inference API, with the
 * defaults of the pipelines behind them: one answer, and never "no answer". */
#include "trainer/commands/serve/serve.h"

#include <math.h>

enum { MOST_TOP_K = 1000, MOST_LENGTH = 1 << 16 };

static void write_answer(FILE *stream, const Answer *answer) {
    fputs("{\"answer\":", stream);
    json_write_string(stream, answer->text);
    fprintf(stream, ",\"score\":%.7g,\"start\":%zu,\"end\":%zu", answer->probability, answer->start,
            answer->end);
    message_write_extras(stream, answer);
    fputc('}', stream);
}

/* One answer is an object, and several are a list, which the chosen one leads. */
static void write_reply(const Message *message, Ranking ranking, DecodeOptions decoding) {
    FILE *stream = message->stream;
    fputs(decoding.disjoint > 1 ? "[" : "", stream);
    write_answer(stream, ranking.chosen);
    for (int i = 0, shown = 1; i < ranking.count && shown < decoding.disjoint; i++) {
        const Answer *answer = &ranking.answers[i];
        if (answer == ranking.chosen || answer->overlaps || answer->context == ANSWER_NO_CONTEXT)
            continue;
        shown++;
        fputc(',', stream);
        write_answer(stream, answer);
    }
    fputs(decoding.disjoint > 1 ? "]\n" : "\n", stream);
}

static bool read_count(const cJSON *parameter, int most, int *count, Error *error) {
    double value = cJSON_GetNumberValue(parameter);
    if (!(value >= 1 && value <= most && value == floor(value)))
        return FAIL_INPUT(error, "\"%s\" must be a whole number from 1 to %d.", parameter->string,
                          most);
    *count = (int)value;
    return true;
}

static bool read_switch(const cJSON *parameter, bool *on, Error *error) {
    *on = cJSON_IsTrue(parameter);
    return cJSON_IsBool(parameter) ||
           FAIL_INPUT(error, "\"%s\" must be true or false.", parameter->string);
}

static bool read_parameter(const cJSON *parameter, Choices *choices, Error *error) {
    const char *name = parameter->string;
    if (strcmp(name, "top_k") == 0)
        return read_count(parameter, MOST_TOP_K, &choices->top_k, error);
    if (strcmp(name, "max_answer_len") == 0)
        return read_count(parameter, MOST_LENGTH, &choices->max_answer_length, error);
    /* A question that nearly fills a window would take a window for each token of the context. */
    if (strcmp(name, "max_question_len") == 0)
        return read_count(parameter, choices->max_question_length, &choices->max_question_length,
                          error);
    if (strcmp(name, "align_to_words") == 0)
        return read_switch(parameter, &choices->whole_words, error);
    if (strcmp(name, "handle_impossible_answer") == 0)
        return read_switch(parameter, &choices->allow_no_answer, error);
    if (strcmp(name, "max_seq_len") == 0 || strcmp(name, "doc_stride") == 0)
        return FAIL_INPUT(error,
                          "\"%s\" cannot be applied, since windows are set when the server starts. "
                          "Leave it out, and give serve --max_seq_length or --doc_stride.",
                          name);
    return FAIL_INPUT(error,
                      "\"%s\" is not a parameter. Those that apply are top_k, max_answer_len, "
                      "max_question_len, align_to_words and handle_impossible_answer.",
                      name);
}

typedef bool ParameterReader(const cJSON *parameter, Choices *choices, Error *error);

static bool read_parameters(const Message *message, ParameterReader *read, Choices *choices,
                            Error *error) {
    choices->top_k = 1;
    const cJSON *parameters = json_given(message->json, "parameters");
    if (parameters && !cJSON_IsObject(parameters))
        return FAIL_INPUT(error, "\"parameters\" is not an object. Write it as {\"top_k\": 3}.");
    for (const cJSON *item = parameters ? parameters->child : NULL; item; item = item->next)
        if (!cJSON_IsNull(item) && !read(item, choices, error))
            return false;
    return true;
}

bool hub_read(Message *message, Choices *choices, bool searches, Error *error) {
    bool may_abstain = choices->allow_no_answer;
    choices->allow_no_answer = false;
    message->writer = write_reply;
    if (!read_parameters(message, read_parameter, choices, error))
        return false;
    if (choices->allow_no_answer && !may_abstain)
        return FAIL_INPUT(error, "\"handle_impossible_answer\" cannot be applied, since this "
                                 "server's model always answers. Leave it out.");
    const cJSON *inputs = json_member(message->json, "inputs");
    return message_read(message, DATASET_QUESTIONS, inputs, searches, error) &&
           (!message->has_list ||
            FAIL_INPUT(error, "\"inputs\" takes one \"context\". For several, send {\"question\": "
                              "\"...\", \"contexts\": [...]} by itself."));
}

/* That API gives a list for each text. */
static void write_labels(const Message *message, Ranking ranking, DecodeOptions decoding) {
    fputc('[', message->stream);
    message_write_labels(message->stream, ranking, decoding.disjoint, "score");
    fputs("]\n", message->stream);
}

static bool read_text_parameter(const cJSON *parameter, Choices *choices, Error *error) {
    if (strcmp(parameter->string, "top_k") == 0)
        return read_count(parameter, MOST_TOP_K, &choices->top_k, error);
    return FAIL_INPUT(error, "\"%s\" is not a parameter. Only top_k applies to a classifier.",
                      parameter->string);
}

bool hub_read_text(Message *message, Choices *choices, Error *error) {
    message->writer = write_labels;
    return read_parameters(message, read_text_parameter, choices, error) &&
           message_read(message, DATASET_CLASSES, json_member(message->json, "inputs"), false,
                        error);
}
