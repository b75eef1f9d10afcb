/* Runs of the executable that go on in the background, and the ranks that they fork. */
#ifndef TESTS_TRAINER_PROCESS_H
#define TESTS_TRAINER_PROCESS_H

#include <sys/types.h>

#include "tests/support.h"

typedef struct {
    TestPath log; /* its standard output and error */
    double started;
    pid_t pid;

    /* Set by process_finish(). */
    int status; /* -1 after a signal, such as that of the time limit */
    double seconds;
    char output[8192]; /* the end of the log */
} Process;

/* Starts the shell command `prefix EXECUTABLE arguments` in `folder`, with a time limit. The
 * executable is $BERT_SQUAD, or else the one built with the tests. */
Process process_start(const char *folder, const char *name, const char *prefix,
                      const char *arguments);
void process_finish(Process *process);

bool process_is_running(const Process *process);

/* Waits until `path` has content. Fails the test if the process ends first. */
void process_await_file(Process *process, const char *path);

/* Starts a run, and kills it as soon as `output` has a saved state. */
void process_kill_after_save(const char *folder, const char *arguments, const char *output);

/* The pid of a rank that this process supervises. */
pid_t process_find_rank(const Process *process, int rank);

/* Whether `pid` has ended, or does so within a few seconds. */
bool process_ends(pid_t pid);

/* Whether a program of this name is on the PATH. */
bool process_can_run(const char *name);

/* A port of 127.0.0.1 that was free a moment ago. */
int process_free_port(void);

#endif
