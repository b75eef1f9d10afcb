/* The CPU back end's threads, of which there are more here than most machines have cores. */
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#include "model/cpu/backend.h"
#include "model/cpu/cpu.h"
#include "tests/support.h"

enum { THREADS = 17, MOST_ITEMS = 100 };

static int open_device(void **state) {
    Error error;
    Device *device = cpu_open(THREADS, &error);
    assert_ok(device && cpu_start_threads(cpu_of(device), &error), &error);
    *state = device;
    return 0;
}

static int close_device(void **state) {
    device_close(*state);
    return 0;
}

static void visit(const void *args, size_t index) {
    int *visits = *(int *const *)args;
    visits[index]++;
    sched_yield(); /* so that other threads get a turn in the middle of an operation */
}

static void each_item_is_visited_once(void **state) {
    for (size_t count = 0; count < MOST_ITEMS; count++) {
        int visits[MOST_ITEMS] = {0};
        cpu_for_each(*state, count, visit, &(int *){visits});
        for (size_t i = 0; i < MOST_ITEMS; i++)
            assert_int_equal(visits[i], i < count);
    }
}

/* The signal brings two semaphores: one to say that a thread is held, and one to let it go. */
static void hold_thread(int number, siginfo_t *info, void *context) {
    (void)number, (void)context;
    sem_t *semaphores = info->si_value.sival_ptr;
    sem_post(&semaphores[0]);
    sem_wait(&semaphores[1]);
    sem_post(&semaphores[0]);
}

/* As when Linux has given its core to another program. */
static void no_operation_waits_for_an_idle_thread(void **state) {
    sem_t semaphores[2];
    sem_init(&semaphores[0], 0, 0);
    sem_init(&semaphores[1], 0, 0);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, NULL); /* which leaves it to a worker */
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = hold_thread, .sa_flags = SA_SIGINFO},
              NULL);
    sigqueue(getpid(), SIGUSR1, (union sigval){.sival_ptr = semaphores});
    sem_wait(&semaphores[0]);

    each_item_is_visited_once(state);

    sem_post(&semaphores[1]);
    sem_wait(&semaphores[0]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_item_is_visited_once),
        cmocka_unit_test(no_operation_waits_for_an_idle_thread),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
