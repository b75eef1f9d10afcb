#include "trainer/commands/predict/predict.h"

#include "base/line_reader.h"
#include "trainer/commands/print.h"
#include "trainer/loading/findings.h"

/* The requests that have been read and not yet answered. */
typedef struct {
    const Answerer *answerer;
    Message messages[MOST_MESSAGES];
    size_t count;
    size_t weight;
} Queue;

static bool answer_queue(Queue *queue, Error *error) {
    Message *batch[MOST_MESSAGES] = {0};
    for (size_t i = 0; i < queue->count; i++)
        batch[i] = &queue->messages[i];
    bool ok = messages_answer(queue->answerer, batch, queue->count, error);
    for (size_t i = 0; i < queue->count; i++)
        message_free(&queue->messages[i]);
    queue->count = queue->weight = 0;
    return ok && print_flush(error);
}

/* A line that is no request is answered at once, behind those before it. */
static bool refuse(Queue *queue, const Message *message, const Error *fault, Error *error) {
    if (!answer_queue(queue, error))
        return false;
    message_refuse(message, fault->message);
    return print_flush(error);
}

static cJSON *parse_line(Text text, Error *error) {
    Error fault;
    cJSON *root = json_parse_line(text, &fault);
    if (!root)
        error_set(error, fault.kind, "%s Each line must be one whole JSON object.", fault.message);
    return root;
}

static bool take_line(Queue *queue, Text text, size_t line, Error *error) {
    if (strspn(text.bytes, " \t\r") >= text.size)
        return true;
    Error fault;
    Message message = {.line = line, .json = parse_line(text, &fault), .stream = stdout};
    const Answerer *answerer = queue->answerer;
    if (message.json && message_read(&message, answerer->task->data, message.json,
                                     answerer->settings.search != NULL, &fault)) {
        queue->messages[queue->count++] = message;
        queue->weight += message_weight(&message, text.size, answerer);
        return true;
    }
    bool ok = refuse(queue, &message, &fault, error);
    message_free(&message);
    return ok;
}

bool stream_answer(const Answerer *answerer, Error *error) {
    LineReader reader = {0};
    Queue queue = {.answerer = answerer};
    bool ok = true;
    bool noted = false;
    while (ok) {
        Text text;
        Error fault;
        bool has_room =
            queue.count < MOST_MESSAGES && queue.weight < messages_batch_weight(answerer);
        LineStatus status =
            has_room ? line_reader_next(&reader, queue.count == 0, &text, &fault) : LINE_NONE;
        if (status == LINE_TAKEN) {
            ok = take_line(&queue, text_without_bom(text), reader.number, error);
            noted = noted || findings_note_literal(answerer->tokenizer, text, "standard input");
        } else if (status == LINE_REFUSED) {
            ok = refuse(&queue, &(Message){.line = reader.number, .stream = stdout}, &fault, error);
        } else if (queue.count > 0) {
            ok = answer_queue(&queue, error);
        } else {
            break;
        }
    }
    return line_reader_close(&reader, error) && ok;
}
