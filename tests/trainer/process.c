#include "tests/trainer/process.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

enum { LIMIT_SECONDS = 60, END_SECONDS = 10, POLL_MICROSECONDS = 10000 };

Process process_start(const char *folder, const char *name, const char *prefix,
                      const char *arguments) {
    const char *chosen = getenv("BERT_SQUAD");
    char *program = realpath(chosen ? chosen : PROGRAM, NULL);
    if (!program)
        fail_msg("there is no executable at %s", chosen ? chosen : PROGRAM);
    char command[2048];
    snprintf(command, sizeof command, "%s.log", name);
    Process process = {.log = path_in(folder, command), .started = clock_seconds()};
    snprintf(command, sizeof command, "cd \"$1\" && exec env %s \"$2\" %s </dev/null >\"$3\" 2>&1",
             prefix, arguments);
    process.pid = fork();
    if (process.pid == 0) {
        alarm(LIMIT_SECONDS); /* which outlives exec */
        execl("/bin/sh", "sh", "-c", command, "sh", folder, program, process.log.text, NULL);
        _exit(127);
    }
    free(program);
    assert_true(process.pid > 0);
    return process;
}

void process_finish(Process *process) {
    int status = 0;
    assert_int_equal(waitpid(process->pid, &status, 0), process->pid);
    process->status = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    process->seconds = clock_seconds() - process->started;
    Error error = {0};
    size_t size = 0;
    char *text = file_read(process->log.text, &size, &error);
    assert_ok(text, &error);
    size_t room = sizeof process->output;
    snprintf(process->output, room, "%s", size < room ? text : text + size - room + 1);
    free(text);
}

typedef struct {
    char name[32];
    char state; /* 0 when there is no such process */
    long parent;
} Status;

static Status status_of(long pid) {
    char line[128];
    snprintf(line, sizeof line, "/proc/%ld/stat", pid);
    FILE *stream = fopen(line, "re");
    Status status = {0};
    int end = 0;
    if (stream && fgets(line, sizeof line, stream) &&
        sscanf(line, "%*s (%31[^)]) %c%n", status.name, &status.state, &end) == 2)
        status.parent = strtol(line + end, NULL, 10);
    if (stream)
        fclose(stream);
    return status;
}

static bool has_ended(pid_t pid) {
    char state = status_of(pid).state;
    return state == 0 || state == 'Z';
}

bool process_is_running(const Process *process) {
    return !has_ended(process->pid);
}

void process_await_file(Process *process, const char *path) {
    while (size_of_file(path) <= 0) {
        if (!process_is_running(process)) {
            process_finish(process);
            fail_msg("status %d before %s was written:\n%s", process->status, path,
                     process->output);
        }
        usleep(POLL_MICROSECONDS);
    }
}

void process_kill_after_save(const char *folder, const char *arguments, const char *output) {
    Process process = process_start(folder, output, "", arguments);
    process_await_file(&process, path_in(path_in(folder, output).text, "state/state.bin").text);
    assert_int_equal(kill(process.pid, SIGKILL), 0);
    process_finish(&process);
}

pid_t process_find_rank(const Process *process, int rank) {
    char name[32];
    snprintf(name, sizeof name, "bert-squad:%d", rank);
    DIR *all = opendir("/proc");
    REQUIRE(all);
    long found = 0;
    for (const struct dirent *entry; !found && (entry = readdir(all));) {
        long pid = strtol(entry->d_name, NULL, 10);
        Status status = status_of(pid);
        if (status.parent == process->pid && strcmp(status.name, name) == 0)
            found = pid;
    }
    closedir(all);
    assert_true(found > 0);
    return (pid_t)found;
}

bool process_ends(pid_t pid) {
    double deadline = clock_seconds() + END_SECONDS;
    while (!has_ended(pid) && clock_seconds() < deadline)
        usleep(POLL_MICROSECONDS);
    return has_ended(pid);
}

bool process_can_run(const char *name) {
    char command[128];
    snprintf(command, sizeof command, "command -v %s >/dev/null", name);
    return system(command) == 0;
}

int process_free_port(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int probe = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(probe, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(probe, (struct sockaddr *)&address, &size), 0);
    close(probe);
    return ntohs(address.sin_port);
}
