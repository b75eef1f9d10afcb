/* serve: answers over HTTP. Two threads share the work, and only the queue:
 *
 *     network (http.c)    receives, checks, parses --> waiting --+
 *                         sends <----------------- answered <-+  |
 *     model (serve.c)                       answers a batch --+<-+
 *
 * So whatever arrives during one batch is the next, and a slow client holds up nobody. */
#ifndef TRAINER_COMMANDS_SERVE_SERVE_H
#define TRAINER_COMMANDS_SERVE_SERVE_H

#include <pthread.h>
#include <sys/queue.h>

#include "trainer/commands/predict/predict.h"
#include "trainer/commands/serve/microhttpd.h"

/* The limits, which docs/serving.md lists. */
enum {
    MOST_BODY_BYTES = 1 << 20,
    MOST_BODY_VALUES = 10000,
    MOST_WAITING = 512,
    MOST_WAITING_BYTES = 32 << 20,
    MOST_CLIENTS = 900, /* with the other files, within the usual `ulimit -n` */
    TRANSFER_SECONDS = 10,
    IDLE_SECONDS = 30,
};

enum {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_WRONG_METHOD = 405,
    HTTP_TIMEOUT = 408,
    HTTP_TOO_LARGE = 413,
    HTTP_FAILED = 500,
    HTTP_UNAVAILABLE = 503,
};

/* The settings that a request may choose. A batch has one set of them. */
typedef struct {
    int top_k, max_answer_length, max_question_length;
    bool whole_words, allow_no_answer;
} Choices;

/* Hugging Face's inference API: {"inputs": {"question", "context"}, "parameters": {...}}. */

/* As message_read(), for `message->json`. `choices` come as the server's own. */
bool hub_read(Message *message, Choices *choices, bool searches, Error *error);

/* The same for a classifier, whose "inputs" are a text or {"text", "text_pair"}. */
bool hub_read_text(Message *message, Choices *choices, Error *error);

/* A request on its way through the queue. */
typedef struct Exchange {
    Message message; /* whose stream collects the reply */
    Choices choices;
    size_t size; /* of its body */
    STAILQ_ENTRY(Exchange) link;
} Exchange;

typedef STAILQ_HEAD(Exchanges, Exchange) Exchanges;

/* It must not be moved. */
typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    Exchanges waiting, answered;
    size_t waiting_count, waiting_bytes;
    bool closed; /* no more will come */
    int bell;    /* readable while any are answered */
} Queue;

/* Whether or not it succeeds, release it with queue_free(). */
bool queue_create(Queue *queue, Error *error);
void queue_free(Queue *queue);

/* The network's side. The first returns false if the queue is full, and the second NULL if none is
 * answered. */
bool queue_offer(Queue *queue, Exchange *exchange);
Exchange *queue_collect(Queue *queue);
void queue_close(Queue *queue);

/* The model's side. The first waits for a batch of up to MOST_MESSAGES, and returns their count, or
 * 0 once the queue is closed. */
size_t queue_take(Queue *queue, const Answerer *answerer, Exchange **batch);
void queue_return(Queue *queue, Exchange *const *batch, size_t count);

/* Where the server listens, and whom it lets in. */

#define TOKEN_VARIABLE "BERT_SQUAD_TOKEN"

typedef struct {
    int socket;
    char url[128];
    const char *host;  /* as it was given; borrowed, like the next */
    const char *token; /* or NULL */
    bool on_loopback;
} Listener;

/* Refuses any address but loopback without a token. Whether or not it succeeds, release it with
 * listener_close(). */
bool listener_open(Listener *listener, const char *host, int port, const char *token, Error *error);
void listener_close(Listener *listener);

/* A request's headers; NULL for one that it lacks. */
typedef struct {
    const char *host, *origin, *authorization;
} Credentials;

/* HTTP_OK, or else why not. What `is_public` tells nothing of the model or the documents. */
unsigned listener_admit(const Listener *listener, Credentials credentials, bool is_public,
                        const char **reason);

/* The network's thread. */

/* A failure says what to install. The library stays loaded. */
bool http_load(MhdLibrary *library, Error *error);

/* All are borrowed. */
typedef struct {
    const MhdLibrary *library;
    Listener *listener;
    Queue *queue;
    Choices choices;
    DatasetKind kind; /* of its requests */
    bool searches;
} Service;

/* Serves until interrupt_requested(), and then until every request that had begun has its reply.
 * Whether or not it succeeds, it closes the queue. */
bool http_serve(void *service, Error *error);

#endif
