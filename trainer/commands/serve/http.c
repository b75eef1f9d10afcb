/* One thread drives libmicrohttpd's event loop, so nothing here needs a lock. A connection has one
 * request at a time, and each of its stages but the model's has a deadline:
 *
 *     IDLE -> RECEIVING -> WAITING -> SENDING -> IDLE
 *                 |    \______________^   refused, or needs no model
 *                 +--> CLOSING            too slow or too large
 *
 * The library sends no response in the middle of a request, and its own timeout starts afresh with
 * each byte. So the last kind of refusal is written to the socket from here. */
#include "trainer/commands/serve/serve.h"

#include <dlfcn.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "trainer/distributed/interrupt.h"

/* page.html, ending in a NUL; see trainer/CMakeLists.txt. */
extern const unsigned char serve_page[];

#define FIND(name) (*(void **)&library->name = dlsym(handle, "MHD_" #name))

bool http_load(MhdLibrary *library, Error *error) {
    void *handle = dlopen("libmicrohttpd.so.12", RTLD_NOW | RTLD_LOCAL);
    return (handle && FIND(get_version) && FIND(start_daemon) && FIND(quiesce_daemon) &&
            FIND(stop_daemon) && FIND(run) && FIND(get_timeout) && FIND(get_daemon_info) &&
            FIND(get_connection_info) && FIND(lookup_connection_value) &&
            FIND(suspend_connection) && FIND(resume_connection) &&
            FIND(create_response_from_buffer) && FIND(add_response_header) &&
            FIND(queue_response) && FIND(destroy_response)) ||
           FAIL_SYSTEM(error,
                       "serve needs libmicrohttpd, which cannot be loaded: %s. Install it: on "
                       "Debian and Ubuntu it is libmicrohttpd12.",
                       dlerror());
}

enum { SWEEP_MILLISECONDS = 100, CLOSING_SECONDS = 2 };

typedef enum { IDLE, RECEIVING, WAITING, SENDING, CLOSING } Stage;
typedef enum { ROUTE_UNREAD, ROUTE_REFUSAL, ROUTE_PAGE, ROUTE_HEALTH, ROUTE_QUESTION } Route;

typedef struct {
    Route route;
    unsigned status;
    const char *reason; /* for ROUTE_REFUSAL */
    bool is_late;       /* it began after the server was told to stop */
    char *body, *reply;
    size_t capacity, reply_size;
} Transfer;

typedef struct Client {
    Exchange exchange; /* first, so that the queue's pointer to it is one to the client */
    Transfer transfer;
    MhdConnection *connection;
    int socket;
    Stage stage;
    double deadline;
    LIST_ENTRY(Client) link;
} Client;

typedef struct {
    const Service *service;
    const MhdLibrary *library;
    LIST_HEAD(, Client) clients;
    bool stopping;
} Server;

static void enter(Client *client, Stage stage) {
    static const double seconds[] = {[IDLE] = IDLE_SECONDS,
                                     [RECEIVING] = TRANSFER_SECONDS,
                                     [WAITING] = INFINITY,
                                     [SENDING] = TRANSFER_SECONDS,
                                     [CLOSING] = CLOSING_SECONDS};
    client->stage = stage;
    client->deadline = clock_seconds() + seconds[stage];
}

static void forget_request(Client *client) {
    if (client->exchange.message.stream)
        fclose(client->exchange.message.stream);
    message_free(&client->exchange.message);
    free(client->transfer.body);
    free(client->transfer.reply);
    client->exchange = (Exchange){0};
    client->transfer = (Transfer){0};
}

/* A connection for which there is no memory has no client, and is closed at its first request. */
static void on_connection(void *context, MhdConnection *connection, void **slot, int event) {
    Server *server = context;
    Client *client = *slot;
    if (event == MHD_CONNECTION_NOTIFY_STARTED && (*slot = client = calloc(1, sizeof *client))) {
        client->connection = connection;
        client->socket =
            server->library->get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
                ->descriptor;
        enter(client, IDLE);
        LIST_INSERT_HEAD(&server->clients, client, link);
    } else if (client) {
        LIST_REMOVE(client, link);
        forget_request(client);
        free(client);
    }
}

/* What it returns is the request's context in the next two. */
static void *on_request_line(void *context, const char *target, MhdConnection *connection) {
    (void)target;
    const Server *server = context;
    Client *client =
        server->library->get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
            ->context;
    if (client) {
        enter(client, RECEIVING);
        client->transfer.is_late = server->stopping;
    }
    return client;
}

static void on_completion(void *context, MhdConnection *connection, void **request, int how) {
    (void)context, (void)connection, (void)how;
    if (*request) {
        forget_request(*request);
        enter(*request, IDLE);
    }
}

/* What the client still sends is read for a while, or a reset would overtake the reply. */
static void cut_off(Client *client, unsigned status) {
    char body[160];
    if (status == HTTP_TIMEOUT)
        snprintf(body, sizeof body,
                 "{\"error\":\"the request took over %d s to arrive. Send it again.\"}\n",
                 TRANSFER_SECONDS);
    else
        snprintf(body, sizeof body,
                 "{\"error\":\"the request is over %d MiB or %d JSON values. Send less, or serve "
                 "the text with --documents.\"}\n",
                 MOST_BODY_BYTES >> 20, MOST_BODY_VALUES);
    char response[sizeof body + 160];
    int size = snprintf(response, sizeof response,
                        "HTTP/1.1 %u %s\r\nConnection: close\r\nContent-Type: application/json\r\n"
                        "Content-Length: %zu\r\n\r\n%s",
                        status, status == HTTP_TIMEOUT ? "Request Timeout" : "Content Too Large",
                        strlen(body), body);
    send(client->socket, response, (size_t)size, MSG_NOSIGNAL | MSG_DONTWAIT);
    shutdown(client->socket, SHUT_WR);
    forget_request(client);
    enter(client, CLOSING);
}

static int send_response(const Server *server, Client *client, unsigned status, const char *type,
                         Text body) {
    const char *const headers[][2] = {
        {"Content-Type", type},
        {"Cache-Control", "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"Content-Security-Policy",
         "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src "
         "data:; "
         "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
        {"WWW-Authenticate", status == HTTP_UNAUTHORIZED ? "Bearer" : NULL},
        {"Allow", status == HTTP_WRONG_METHOD ? "GET, HEAD, POST" : NULL},
        {"Retry-After", status == HTTP_UNAVAILABLE ? "1" : NULL},
        {"Connection", server->stopping ? "close" : NULL}};
    const MhdLibrary *library = server->library;
    MhdResponse *response =
        library->create_response_from_buffer(body.size, body.bytes, MHD_RESPMEM_MUST_COPY);
    int result = response ? MHD_YES : MHD_NO;
    for (size_t i = 0; result == MHD_YES && i < COUNT_OF(headers); i++)
        if (headers[i][1])
            result = library->add_response_header(response, headers[i][0], headers[i][1]);
    if (result == MHD_YES)
        result = library->queue_response(client->connection, status, response);
    if (response)
        library->destroy_response(response);
    enter(client, SENDING);
    return result;
}

/* Sends what was written to the message's stream. */
static int send_reply(const Server *server, Client *client, unsigned status) {
    const Transfer *transfer = &client->transfer;
    FILE *stream = client->exchange.message.stream;
    return fflush(stream) != 0 || ferror(stream)
               ? MHD_NO
               : send_response(server, client, status, "application/json",
                               (Text){transfer->reply, transfer->reply_size});
}

static int refuse(const Server *server, Client *client, unsigned status, const char *reason) {
    message_refuse(&client->exchange.message, reason);
    return send_reply(server, client, status);
}

static const char *header_of(const Server *server, const Client *client, const char *name) {
    return server->library->lookup_connection_value(client->connection, MHD_HEADER_KIND, name);
}

static Route choose_route(const Server *server, Client *client, const char *path,
                          const char *method) {
    Transfer *transfer = &client->transfer;
    bool reads = strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0;
    bool is_root = strcmp(path, "/") == 0;
    Credentials credentials = {header_of(server, client, "Host"),
                               header_of(server, client, "Origin"),
                               header_of(server, client, "Authorization")};
    transfer->status =
        listener_admit(server->service->listener, credentials, reads, &transfer->reason);
    if (transfer->status != HTTP_OK)
        return ROUTE_REFUSAL;
    if (transfer->is_late) {
        transfer->status = HTTP_UNAVAILABLE;
        transfer->reason = "the server is stopping. Ask again when it is back.";
        return ROUTE_REFUSAL;
    }
    if (is_root && (reads || strcmp(method, "POST") == 0))
        return reads ? ROUTE_PAGE : ROUTE_QUESTION;
    if (reads && strcmp(path, "/health") == 0)
        return ROUTE_HEALTH;
    transfer->status = is_root ? HTTP_WRONG_METHOD : HTTP_NOT_FOUND;
    transfer->reason = "this server has only POST / for questions, GET / and GET /health.";
    return ROUTE_REFUSAL;
}

static int take_headers(const Server *server, Client *client, const char *path,
                        const char *method) {
    Transfer *transfer = &client->transfer;
    transfer->route = choose_route(server, client, path, method);
    const char *length = header_of(server, client, "Content-Length");
    if (length && strtoull(length, NULL, 10) > MOST_BODY_BYTES) {
        cut_off(client, HTTP_TOO_LARGE);
        return MHD_YES;
    }
    client->exchange.message.stream = open_memstream(&transfer->reply, &transfer->reply_size);
    return client->exchange.message.stream ? MHD_YES : MHD_NO;
}

/* Only a question's body is kept. */
static int take_upload(Client *client, Text upload) {
    Transfer *transfer = &client->transfer;
    size_t size = client->exchange.size += upload.size;
    if (size > MOST_BODY_BYTES)
        cut_off(client, HTTP_TOO_LARGE);
    if (transfer->route != ROUTE_QUESTION)
        return MHD_YES;
    char *body = memory_grow(transfer->body, &transfer->capacity, size, 1, &(Error){0});
    if (!body)
        return MHD_NO;
    transfer->body = body;
    memcpy(body + size - upload.size, upload.bytes, upload.size);
    return MHD_YES;
}

static bool read_question(const Service *service, Exchange *exchange, Text body, Error *error) {
    Message *message = &exchange->message;
    exchange->choices = service->choices;
    if (body.size == 0)
        return FAIL_INPUT(error, "the request has no body. Send a JSON object.");
    message->json = json_parse(body.bytes, body.size, "the request", error);
    if (!message->json)
        return false;
    bool classifies = service->kind == DATASET_CLASSES;
    if (!json_member(message->json, "inputs") ||
        (!classifies && json_member(message->json, "question")))
        return message_read(message, service->kind, message->json, service->searches, error);
    return classifies ? hub_read_text(message, &exchange->choices, error)
                      : hub_read(message, &exchange->choices, service->searches, error);
}

static int take_question(const Server *server, Client *client) {
    Exchange *exchange = &client->exchange;
    Text body = {exchange->size > 0 ? client->transfer.body : "", exchange->size};
    if (json_has_more_values(body, MOST_BODY_VALUES)) {
        cut_off(client, HTTP_TOO_LARGE);
        return MHD_NO;
    }
    Error fault;
    if (!read_question(server->service, exchange, body, &fault))
        return refuse(server, client, HTTP_BAD_REQUEST, fault.message);
    if (!queue_offer(server->service->queue, exchange))
        return refuse(server, client, HTTP_UNAVAILABLE,
                      "too many questions are waiting. Ask again in a moment.");
    enter(client, WAITING);
    server->library->suspend_connection(client->connection);
    return MHD_YES;
}

static int take_whole_request(const Server *server, Client *client) {
    const Transfer *transfer = &client->transfer;
    switch (transfer->route) {
    case ROUTE_QUESTION:
        return take_question(server, client);
    case ROUTE_PAGE:
        return send_response(server, client, HTTP_OK, "text/html; charset=utf-8",
                             text_of((const char *)serve_page));
    case ROUTE_HEALTH:
        fprintf(client->exchange.message.stream, "{\"status\":\"ok\",\"documents\":%s%s}\n",
                server->service->searches ? "true" : "false",
                server->service->kind == DATASET_CLASSES ? ",\"task\":\"classify\"" : "");
        return send_reply(server, client, HTTP_OK);
    default:
        return refuse(server, client, transfer->status, transfer->reason);
    }
}

/* Called for the headers, for each piece of the body, at its end, and once more after the model. */
static int on_request(void *context, MhdConnection *connection, const char *path,
                      const char *method, const char *version, const char *upload,
                      size_t *upload_size, void **request) {
    static const unsigned statuses[] = {[ATTEMPT_ANSWERED] = HTTP_OK,
                                        [ATTEMPT_REFUSED] = HTTP_BAD_REQUEST,
                                        [ATTEMPT_FAILED] = HTTP_FAILED};
    (void)connection, (void)version;
    const Server *server = context;
    Client *client = *request;
    Text piece = {upload, *upload_size};
    *upload_size = 0;
    if (!client || client->stage == CLOSING)
        return client && piece.size > 0 ? MHD_YES : MHD_NO;
    if (client->stage == WAITING)
        return send_reply(server, client, statuses[client->exchange.message.attempt]);
    if (client->transfer.route == ROUTE_UNREAD)
        return take_headers(server, client, path, method);
    return piece.size > 0 ? take_upload(client, piece) : take_whole_request(server, client);
}

/* Enforces the deadlines, and returns whether any request is under way. */
static bool sweep(Server *server) {
    double now = clock_seconds();
    bool is_busy = false;
    for (Client *client = LIST_FIRST(&server->clients); client; client = LIST_NEXT(client, link)) {
        if (now > client->deadline && client->stage == RECEIVING)
            cut_off(client, HTTP_TIMEOUT);
        else if (now > client->deadline)
            shutdown(client->socket, SHUT_RDWR); /* The library then finds it closed. */
        is_busy |= client->stage != IDLE;
    }
    return is_busy;
}

static void wait_for_work(const Server *server, MhdDaemon *daemon) {
    const MhdLibrary *library = server->library;
    struct pollfd sources[] = {
        {library->get_daemon_info(daemon, MHD_DAEMON_INFO_EPOLL_FD)->descriptor, .events = POLLIN},
        {server->service->queue->bell, .events = POLLIN}};
    unsigned long long milliseconds = 0;
    if (library->get_timeout(daemon, &milliseconds) != MHD_YES)
        milliseconds = SWEEP_MILLISECONDS;
    poll(sources, COUNT_OF(sources), (int)MIN_OF(milliseconds, SWEEP_MILLISECONDS));
}

static void run_loop(Server *server, MhdDaemon *daemon) {
    const MhdLibrary *library = server->library;
    for (double next_sweep = 0;;) {
        wait_for_work(server, daemon);
        for (Exchange *exchange; (exchange = queue_collect(server->service->queue));)
            library->resume_connection(((Client *)exchange)->connection);
        library->run(daemon);
        if (clock_seconds() < next_sweep)
            continue;
        next_sweep = clock_seconds() + SWEEP_MILLISECONDS / 1e3;
        if (!sweep(server) && server->stopping)
            return;
        if (interrupt_requested() && !server->stopping) {
            server->stopping = true;
            library->quiesce_daemon(daemon);
            listener_close(server->service->listener);
        }
    }
}

bool http_serve(void *service, Error *error) {
    Server server = {service, .library = ((const Service *)service)->library};
    MhdDaemon *daemon = server.library->start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, &server,
        MHD_OPTION_LISTEN_SOCKET, server.service->listener->socket, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)MOST_CLIENTS, MHD_OPTION_NOTIFY_CONNECTION, on_connection, &server,
        MHD_OPTION_URI_LOG_CALLBACK, on_request_line, &server, MHD_OPTION_NOTIFY_COMPLETED,
        on_completion, &server, MHD_OPTION_END);
    if (daemon) {
        run_loop(&server, daemon);
        server.library->stop_daemon(daemon);
    }
    queue_close(server.service->queue);
    return daemon ||
           FAIL_SYSTEM(error, "libmicrohttpd does not start. Check that it was built with "
                              "epoll, and that ulimit -n leaves it some files.");
}
