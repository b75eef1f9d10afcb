/* serve, on a toy model that is trained once for all the tests. Every server is on loopback. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/task.h"
#include "tests/trainer/commands/serve/client.h"
#include "trainer/commands/serve/serve.h"
#include "trainer/distributed/interrupt.h"

#define FIELDS "\"question\": \"Who?\", \"context\": \"" CONTEXT "\""
#define REQUEST "{" FIELDS "}"
#define HUB(parameters) "{\"inputs\": " REQUEST ", \"parameters\": {" parameters "}}"
#define GET(path) "GET " path " HTTP/1.1\r\nHost: 127.0.0.1:1\r\n\r\n"
#define POST "POST / HTTP/1.1\r\nHost: localhost\r\n"
#define TOKEN "0123456789abcdef"

static void assert_response(Response response, int status, const char *part) {
    assert_contains(response.body, part);
    assert_int_equal(response.status, status);
}

static void many_clients_get_the_streams_replies(void **state) {
    enum { CLIENTS = 64 };
    char requests[CLIENTS][128];
    FILE *file = fopen(path_in(*state, "in.jsonl").text, "we");
    assert_non_null(file);
    for (int i = 0; i < CLIENTS; i++) {
        snprintf(requests[i], sizeof requests[i],
                 "{\"id\": %d, \"question\": \"Who?\", \"%s\": \"%s\"}", i,
                 i % 5 ? "context" : "unused", &CONTEXT[i % 15]);
        fprintf(file, "%s\n", requests[i]);
    }
    fclose(file);
    toy_run(*state, "predict --gpus 0 --model_file out/model.safetensors --documents docs --stream "
                    "<in.jsonl >streamed");
    char *streamed = toy_read(*state, "streamed");
    Served served = served_start(*state, "", "--documents docs");
    int connections[CLIENTS];
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < CLIENTS; i++) {
            connections[i] = round == 0 ? client_connect(served.port) : connections[i];
            client_post(connections[i], "", requests[i]);
        }
        const char *line = streamed;
        for (int i = 0; i < CLIENTS; i++, line += strcspn(line, "\n") + 1)
            assert_memory_equal(client_receive(connections[i]).body, line, strcspn(line, "\n") + 1);
    }
    served_stop(&served);
    assert_null(strstr(served.process.output, "Who"));
    for (int i = 0; i < CLIENTS; i++)
        close(connections[i]);
    free(streamed);
}

static void each_request_is_answered_or_told_why_not(void **state) {
    static const struct {
        const char *body;
        int status;
        const char *part;
    } cases[] = {
        {HUB(""), 200, "{\"answer\":\"blue owl\",\"score\":0."},
        {HUB("\"doc_stride\": null"), 200, "\"start\":14,\"end\":22,\"confidence\":0."},
        {HUB("\"top_k\": 2"), 200, "},{\"answer\":"},
        {HUB("\"max_answer_len\": 1, \"top_k\": 2"), 200, "{\"answer\":\"blue\","},
        {HUB("\"top_k\": 0.5"), 400, "must be a whole number"},
        {HUB("\"max_question_len\": 2"), 200, "blue owl"},
        {HUB("\"max_question_len\": 60"), 400, "must be a whole number from 1 to"},
        {HUB("\"doc_stride\": 64"), 400, "cannot be applied"},
        {HUB("\"handle_impossible_answer\": true"), 400, "always answers"},
        {HUB("\"topk\": 2"), 400, "is not a parameter"},
        {"{\"inputs\": \"Who?\"}", 400, "not a JSON object"},
        {"{\"id\": 7, \"question\": \"Who?\"}", 400,
         "{\"id\":7,\"error\":\"\\\"context\\\" is missing"},
        {"{\"question\": \"caf\xE9\"}", 400, "not UTF-8"},
        {"", 400, "has no body"},
        {REQUEST, 200, "{\"answer\":\"blue owl\",\"confidence\":0."},
    };
    Served served = served_start(*state, "", "");
    int connections[COUNT_OF(cases)];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        client_post(connections[i] = client_connect(served.port), "", cases[i].body);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_response(client_receive(connections[i]), cases[i].status, cases[i].part);
        close(connections[i]);
    }
    assert_response(client_exchange(served.port, GET("/health")), 200, "\"status\":\"ok\"");
    assert_response(client_exchange(served.port, GET("/out/config.json")), 404, "has only");
    assert_response(client_exchange(served.port, GET("/../vocab.txt")), 404, "has only");
    assert_response(client_exchange(served.port, "PUT / HTTP/1.1\r\nHost: localhost\r\n\r\n"), 405,
                    "has only");
    assert_response(client_ask(served.port, "Host: rebound.example\r\n", REQUEST), 403, "Host");
    assert_response(client_ask(served.port, "Origin: http://other.example\r\n", REQUEST), 403,
                    "other origins");
    Response own = client_ask(served.port, "Origin: http://localhost\r\n", REQUEST);
    assert_response(own, 200, "blue owl");
    assert_null(strstr(own.head, "Access-Control"));
    served_stop(&served);
}

static void a_token_guards_all_but_the_page_and_the_health(void **state) {
    toy_fail(*state, "serve --gpus 0 --model_file out/model.safetensors --host 0.0.0.0", 2,
             "needs a token");
    Served served = served_start(*state, TOKEN_VARIABLE "=" TOKEN, "");
    assert_response(client_ask(served.port, "", REQUEST), 401, "needs its token");
    assert_response(client_ask(served.port, "Authorization: Bearer " TOKEN TOKEN "\r\n", REQUEST),
                    401, "needs its token");
    assert_response(client_ask(served.port, "Authorization: Bearer " TOKEN "\r\n", REQUEST), 200,
                    "blue owl");
    assert_response(client_exchange(served.port, GET("/")), 200, "<form");
    assert_response(client_exchange(served.port, GET("/health")), 200, "ok");
    served_stop(&served);
    assert_null(strstr(served.process.output, TOKEN));
}

static void a_host_must_be_the_servers_own(void **state) {
    (void)state;
    static const struct {
        const char *host;
        unsigned on_loopback, beyond;
    } cases[] = {{"LOCALHOST:80", 200, 200},      {"[::1]:8080", 200, 200},
                 {"192.0.2.1:8080", 403, 200},    {"127.0.0.1.example", 403, 403},
                 {"localhost.example", 403, 403}, {NULL, 403, 403}};
    const char *reason = NULL;
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        Listener listener = {.host = "::", .token = TOKEN, .on_loopback = i % 2};
        assert_int_equal(
            listener_admit(&listener, (Credentials){.host = cases[i / 2].host}, true, &reason),
            i % 2 ? cases[i / 2].on_loopback : cases[i / 2].beyond);
    }
    Listener listener;
    Error error = {0};
    assert_false(listener_open(&listener, "127.0.0.1", 0, "short", &error));
    assert_error(&error, ERROR_INPUT, "16 or more");
}

static void slow_dropped_and_large_requests_cost_nobody_else(void **state) {
    Served served = served_start(*state, "", "");
    int slow_head = client_connect(served.port);
    int slow_body = client_connect(served.port);
    client_send(slow_head, POST);
    client_send(slow_body, POST "Content-Length: 99\r\n\r\n{");
    int dropped = client_connect(served.port);
    client_post(dropped, "", REQUEST);
    close(dropped);

    static char large[MOST_BODY_BYTES + 2];
    memset(large, ' ', MOST_BODY_BYTES + 1);
    assert_response(client_ask(served.port, "", large), 413, "over 1 MiB");
    int chunked = client_connect(served.port);
    client_send(chunked, POST "Transfer-Encoding: chunked\r\n\r\n100001\r\n");
    client_send(chunked, large);
    assert_response(client_receive(chunked), 413, "over 1 MiB");
    close(chunked);
    stpcpy(large + MOST_BODY_BYTES - strlen(REQUEST), REQUEST);
    assert_response(client_ask(served.port, "", large), 200, "blue owl");
    memset(large, ',', MOST_BODY_VALUES + 1);
    assert_response(client_ask(served.port, "", large), 413, "10000 JSON values");

    assert_response(client_receive(slow_head), 408, "over 10 s");
    assert_response(client_receive(slow_body), 408, "over 10 s");
    close(slow_head);
    close(slow_body);
    served_stop(&served);
}

static void a_request_that_has_begun_outlasts_sigterm(void **state) {
    Served served = served_start(*state, "", "");
    int begun = client_connect(served.port);
    dprintf(begun, POST "Expect: 100-continue\r\nContent-Length: %zu\r\n\r\n", strlen(REQUEST));
    assert_int_equal(client_receive(begun).status, 100);
    kill(served.process.pid, SIGTERM);
    for (int other; (other = client_connect(served.port)) >= 0; usleep(10000))
        close(other);
    client_send(begun, REQUEST);
    assert_response(client_receive(begun), 200, "blue owl");
    close(begun);
    process_finish(&served.process);
    assert_int_equal(served.process.status, 0);
}

/* The network's thread runs here, with no model that could empty the queue. */
static void a_full_queue_says_so(void **state) {
    (void)state;
    MhdLibrary library;
    Listener listener = {0};
    Queue queue;
    Error error = {0};
    assert_ok(http_load(&library, &error) && queue_create(&queue, &error) &&
                  listener_open(&listener, "127.0.0.1", 0, NULL, &error),
              &error);
    static Exchange waiting[MOST_WAITING];
    for (int i = 0; i < MOST_WAITING; i++)
        assert_true(queue_offer(&queue, &waiting[i]));
    int port = (int)strtol(strrchr(listener.url, ':') + 1, NULL, 10);
    interrupt_listen(false);
    Task network;
    Service service = {&library, &listener, .queue = &queue};
    assert_true(task_start_beside(&network, http_serve, &service));
    Response response = client_ask(port, "", REQUEST);
    raise(SIGTERM);
    assert_ok(task_finish(&network, &error), &error);
    assert_response(response, 503, "too many questions");
    assert_contains(response.head, "Retry-After: 1");
    queue_free(&queue);
}

int main(void) {
    Error error;
    if (!http_load(&(MhdLibrary){0}, &error)) {
        printf("skipped: %s\n", error.message);
        return TEST_SKIPPED;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_clients_get_the_streams_replies),
        cmocka_unit_test(each_request_is_answered_or_told_why_not),
        cmocka_unit_test(a_token_guards_all_but_the_page_and_the_health),
        cmocka_unit_test(a_host_must_be_the_servers_own),
        cmocka_unit_test(slow_dropped_and_large_requests_cost_nobody_else),
        cmocka_unit_test(a_request_that_has_begun_outlasts_sigterm),
        cmocka_unit_test(a_full_queue_says_so),
    };
    return cmocka_run_group_tests(tests, served_train, scratch_remove);
}
