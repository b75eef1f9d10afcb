/* predict --question and predict --stream: answers on standard output, and no files. */
#ifndef TRAINER_COMMANDS_PREDICT_PREDICT_H
#define TRAINER_COMMANDS_PREDICT_PREDICT_H

#include "trainer/answering/answerer.h"
#include "trainer/settings/options.h"

/* For options that are options_asking(). */
bool ask_run(const Options *options, Error *error);

/* Requests that are already waiting are answered together. A fault of a line is only its reply. Any
 * other also ends the stream. */
bool stream_answer(const Answerer *answerer, Error *error);

typedef struct Message Message;

/* Writes one line of ASCII JSON to the message's stream. */
typedef void ReplyWriter(const Message *message, Ranking ranking, DecodeOptions decoding);

/* A request as it was sent. Its texts and `id` belong to `json`, if it has that. */
struct Message {
    Request request;
    bool has_list;   /* it has "contexts", so the reply says which one each answer is in */
    const cJSON *id; /* the caller's string or number, or NULL */
    size_t line;     /* of the stream, from 1; 0 from elsewhere */
    cJSON *json;

    FILE *stream;        /* where the reply goes */
    ReplyWriter *writer; /* NULL for the stream's own form */
    Attempt attempt;     /* set by messages_answer() */
};

/* Reads {"question", "context" or else "contexts", "id"} from `object`, which is `message->json` or
 * a part of it, and passes over other members. If the answerer `searches`, it needs no context.
 * For DATASET_CLASSES it reads {"text", "text_pair", "id"}, or a bare string.
 * Whether or not it succeeds, any `id` is set; release the message with message_free(). */
bool message_read(Message *message, DatasetKind kind, const cJSON *object, bool searches,
                  Error *error);
void message_free(Message *message);

/* What the request weighs in a batch, as bytes of text. `size` is that of its JSON. */
size_t message_weight(const Message *message, size_t size, const Answerer *answerer);

/* What a batch should weigh, so that it fills the device and keeps nobody waiting. */
size_t messages_batch_weight(const Answerer *answerer);

/* Fails unless `text` is UTF-8 and more than white space; `name` is what the error calls it. */
bool message_check_text(Text text, const char *name, Error *error);

enum { MOST_MESSAGES = 256 };

/* Answers up to that many as one batch, and writes a reply for each or for none. */
Attempt messages_try(const Answerer *answerer, Message *const *messages, size_t count,
                     Error *error);

/* The same, but a message that is at fault gets a refusal, and the rest their replies. It fails,
 * after refusing one of them, only on a fault that would come again. */
bool messages_answer(const Answerer *answerer, Message *const *messages, size_t count,
                     Error *error);

void message_refuse(const Message *message, const char *reason);

/* Writes the members that an answer may have beyond its span, each after a comma. */
void message_write_extras(FILE *stream, const Answer *answer);

/* Writes the likeliest labels as a list of {"label", `key`}, where the second is the probability.
 */
void message_write_labels(FILE *stream, Ranking ranking, int most, const char *key);

#endif
