#include "trainer/commands/serve/serve.h"

#include <malloc.h>
#include <stdlib.h>

#include "base/task.h"
#include "trainer/commands/commands.h"
#include "trainer/commands/job.h"
#include "trainer/distributed/interrupt.h"

static Choices choices_of(const AnswererSettings *settings) {
    return (Choices){settings->decoding.disjoint, settings->decoding.max_answer_length,
                     settings->windows.max_question_length, settings->decoding.whole_words,
                     settings->decoding.allow_no_answer};
}

/* The copy shares the model. */
static Answerer with_choices(Answerer answerer, Choices choices) {
    AnswererSettings *settings = &answerer.settings;
    settings->decoding.disjoint = choices.top_k;
    settings->decoding.max_answer_length = choices.max_answer_length;
    settings->windows.max_question_length = choices.max_question_length;
    settings->decoding.whole_words = choices.whole_words;
    settings->decoding.allow_no_answer = choices.allow_no_answer;
    return answerer;
}

static bool answer_batch(const Answerer *answerer, Exchange *const *batch, size_t count,
                         Error *error) {
    Message *messages[MOST_MESSAGES];
    for (size_t i = 0; i < count; i++)
        messages[i] = &batch[i]->message;
    Answerer chosen = with_choices(*answerer, batch[0]->choices);
    return messages_answer(&chosen, messages, count, error);
}

/* A failure of the model or the device would come again, so it stops the server as a signal does.
 * Whoever is still waiting is told of it. */
static bool answer_until_closed(const Answerer *answerer, Queue *queue, Error *error) {
    bool ok = true;
    Exchange *batch[MOST_MESSAGES];
    for (size_t count; (count = queue_take(queue, answerer, batch)) > 0;) {
        for (size_t i = 0; i < count; i++)
            batch[i]->message.attempt = ATTEMPT_FAILED;
        ok = ok && answer_batch(answerer, batch, count, error);
        for (size_t i = 0; !ok && i < count; i++)
            if (ftell(batch[i]->message.stream) == 0)
                message_refuse(&batch[i]->message, error->message);
        if (!ok)
            raise(SIGTERM);
        queue_return(queue, batch, count);
    }
    return ok;
}

static bool run_service(const Job *job, const Answerer *answerer, Service *service, Error *error) {
    service->choices = choices_of(&answerer->settings);
    service->searches = answerer->settings.search != NULL;
    service->kind = answerer->task->data;
    malloc_trim(0); /* what loading has freed */
    interrupt_listen(false);
    fprintf(stderr, "ready     on %s%s, at %s\n", job->group->device->name,
            service->listener->token ? ", for those who have the token" : "",
            service->listener->url);
    Task network;
    if (!task_start_beside(&network, http_serve, service))
        return FAIL_SYSTEM(error, "the server's thread cannot be started. Raise ulimit -u.");
    bool ok = answer_until_closed(answerer, service->queue, error);
    return task_finish(&network, error) && ok;
}

static bool serve(const Job *job, Error *error) {
    const Options *options = job->options;
    MhdLibrary library;
    Listener listener = {.socket = -1};
    Queue queue;
    Answerer answerer = {0};
    Service service = {&library, &listener, .queue = &queue};
    bool ok =
        queue_create(&queue, error) && http_load(&library, error) &&
        listener_open(&listener, options->host, options->port, getenv(TOKEN_VARIABLE), error) &&
        asking_start(&answerer, job, error) && run_service(job, &answerer, &service, error);
    asking_end(&answerer);
    listener_close(&listener);
    queue_free(&queue);
    return ok;
}

bool command_serve(const Options *options, Error *error) {
    return asking_check_one_rank(options, "serve", error) && job_run(options, serve, error);
}
