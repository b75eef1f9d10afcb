/* The threads that share an operation's tasks.
 *
 * An operation ends when its tasks have, and does not wait for a thread that took none. OpenMP's
 * loops wait for every thread and spin meanwhile, which makes answers several times slower on cores
 * that other programs use too. */
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/denormals.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "model/cpu/backend.h"
#include "model/cpu/cpu.h"

/* About what it costs to sleep and be woken. */
static const double SPIN_SECONDS = 50e-6;

typedef struct {
    ThreadPool *pool;
    const Scratch *scratch;
    pthread_t thread;
} Worker;

struct ThreadPool {
    /* The operation. Only a thread that holds one of its tasks reads these. */
    CpuTask *task;
    const void *args;
    int count;

    atomic_int unclaimed, unfinished; /* tasks; a failed claim makes `unclaimed` negative */
    atomic_uint begun, ended;         /* operations */
    atomic_bool stopping;
    int worker_count;
    Worker workers[];
};

/* Returns the counter once it is no longer `seen`. */
static unsigned wait_for_change(atomic_uint *counter, unsigned seen) {
    double deadline = clock_seconds() + SPIN_SECONDS;
    while (*counter == seen)
        if (clock_seconds() > deadline)
            syscall(SYS_futex, counter, FUTEX_WAIT_PRIVATE, seen, NULL);
    return *counter;
}

static void count_and_wake(atomic_uint *counter) {
    ++*counter;
    syscall(SYS_futex, counter, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static void take_tasks(ThreadPool *pool, const Scratch *scratch) {
    DenormalMode mode = denormals_flush();
    int taken = 0;
    for (int left; (left = atomic_fetch_sub(&pool->unclaimed, 1)) > 0; taken++)
        pool->task(pool->args, pool->count - left, scratch);
    denormals_restore(mode);
    if (taken > 0 && atomic_fetch_sub(&pool->unfinished, taken) == taken)
        count_and_wake(&pool->ended);
}

static void *run_worker(void *argument) {
    const Worker *worker = argument;
    ThreadPool *pool = worker->pool;
    for (unsigned seen = 0;;) {
        seen = wait_for_change(&pool->begun, seen);
        if (pool->stopping)
            return NULL;
        take_tasks(pool, worker->scratch);
    }
}

bool cpu_start_threads(Cpu *cpu, Error *error) {
    int wanted = cpu->threads - 1; /* the caller works too */
    ThreadPool *pool = memory_allocate(1, sizeof *pool + (size_t)wanted * sizeof(Worker), error);
    if (!pool)
        return false;
    cpu->pool = pool;
    for (; pool->worker_count < wanted; pool->worker_count++) {
        Worker *worker = &pool->workers[pool->worker_count];
        *worker = (Worker){.pool = pool, .scratch = &cpu->scratch[pool->worker_count + 1]};
        if (pthread_create(&worker->thread, NULL, run_worker, worker) != 0) {
            int started = pool->worker_count + 1;
            cpu_stop_threads(cpu);
            return FAIL_SYSTEM(error,
                               "out of memory or of processes after starting %d of %d threads. "
                               "Raise the limits (ulimit -v, ulimit -u), or lower --threads.",
                               started, cpu->threads);
        }
    }
    return true;
}

void cpu_stop_threads(Cpu *cpu) {
    ThreadPool *pool = cpu->pool;
    if (!pool)
        return;
    pool->stopping = true;
    count_and_wake(&pool->begun);
    for (int i = 0; i < pool->worker_count; i++)
        pthread_join(pool->workers[i].thread, NULL);
    free(pool);
    cpu->pool = NULL;
}

void cpu_run(const Cpu *cpu, int count, CpuTask *task, const void *args) {
    if (count == 0)
        return;
    ThreadPool *pool = cpu->pool ? cpu->pool : &(ThreadPool){0};
    unsigned ended = pool->ended;
    pool->task = task;
    pool->args = args;
    pool->count = count;
    pool->unfinished = count;
    pool->unclaimed = count; /* last, since a worker that is late for the one before may claim */
    count_and_wake(&pool->begun);
    take_tasks(pool, &cpu->scratch[0]);
    wait_for_change(&pool->ended, ended);
}

typedef struct {
    int count, parts;
    CpuWork *work;
    const void *args;
} ForEachArgs;

static void for_each_in_part(const void *context, int part, const Scratch *scratch) {
    (void)scratch;
    const ForEachArgs *each = context;
    Span span = span_of(each->count, each->parts, part);
    for (int index = span.first; index < span.end; index++)
        each->work(each->args, (size_t)index);
}

void cpu_for_each(Device *device, size_t count, CpuWork *work, const void *args) {
    REQUIRE(count <= INT_MAX);
    const Cpu *cpu = cpu_of(device);
    int parts = MIN_OF((int)count, cpu->threads * CPU_TASKS_PER_THREAD);
    cpu_run(cpu, parts, for_each_in_part, &(ForEachArgs){(int)count, parts, work, args});
}
