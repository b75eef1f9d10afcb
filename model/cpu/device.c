/* The CPU as a Device. All work is done on the call, so streams and events idle. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/resources.h"
#include "base/task.h"
#include "base/text.h"
#include "model/cpu/backend.h"
#include "model/cpu/cpu.h"

enum {
    ALIGNMENT = 256,
    HUGE_PAGE = 2 << 20,
    THREAD_ADDRESSES = 8 << 20, /* the usual stack */
    SPARE_ADDRESSES = 32 << 20, /* for alignment, and for the heap to grow */
};

static void close_cpu(Device *device) {
    Cpu *cpu = cpu_of(device);
    cpu_stop_threads(cpu);
    free(cpu->partials);
    free(cpu->scratch);
    free(cpu);
}

static void *allocate(Device *device, MemoryKind kind, size_t bytes, Error *error) {
    (void)device, (void)kind;
    bool huge = bytes >= HUGE_PAGE;
    void *memory = NULL;
    if (posix_memalign(&memory, huge ? HUGE_PAGE : ALIGNMENT, MAX_OF(bytes, 1)) != 0) {
        error_set(error, ERROR_SYSTEM,
                  "out of memory while asking for %.1f MiB. Free some memory, or use a smaller "
                  "model or batch.",
                  (double)bytes / (1 << 20));
        return NULL;
    }
    if (huge) /* a tile's rows lie far apart; this is only advice, and may be refused */
        madvise(memory, bytes, MADV_HUGEPAGE);
    memory_clear(memory, bytes);
    return memory;
}

static void release(Device *device, MemoryKind kind, void *memory) {
    (void)device, (void)kind;
    free(memory);
}

/* Under `ulimit -v`, the threads' stacks need addresses too, and cleared memory keeps its own. */
static size_t free_bytes(Device *device, size_t host_bytes) {
    size_t memory = MIN_OF(resources_free_bytes(""), SIZE_MAX - host_bytes) + host_bytes;
    size_t addresses = resources_free_addresses();
    size_t needed = (size_t)cpu_of(device)->threads * THREAD_ADDRESSES + SPARE_ADDRESSES;
    return MIN_OF(memory, addresses - MIN_OF(addresses, needed));
}

static void upload(Device *device, void *target, const void *source, size_t bytes) {
    (void)device;
    memmove(target, source, bytes);
}

static bool download(Device *device, void *target, const void *source, size_t bytes, Error *error) {
    (void)error;
    upload(device, target, source, bytes);
    return true;
}

static void download_async(Device *device, Stream stream, void *target, const void *source,
                           size_t bytes) {
    (void)stream;
    upload(device, target, source, bytes);
}

static void wait_stream(Device *device, Stream stream, Stream leader) {
    (void)device, (void)stream, (void)leader;
}

/* An event is never looked into, so any pointer but NULL will do. */
static Event *create_event(Device *device, Error *error) {
    (void)error;
    return (Event *)device;
}

static void ignore_event(Device *device, Stream stream, Event *event) {
    (void)device, (void)stream, (void)event;
}

static bool synchronize_event(Device *device, Event *event, Error *error) {
    (void)device, (void)event, (void)error;
    return true;
}

static bool synchronize(Device *device, Error *error) {
    (void)device, (void)error;
    return true;
}

static void launch_graph(Device *device, void *context, uint64_t key, void (*work)(void *context)) {
    (void)device, (void)key;
    work(context);
}

static void drop_graphs(Device *device, void *context) {
    (void)device, (void)context;
}

static const Runtime RUNTIME = {
    .close = close_cpu,
    .allocate = allocate,
    .release = release,
    .free_bytes = free_bytes,
    .upload = upload,
    .download = download,
    .download_async = download_async,
    .wait_stream = wait_stream,
    .create_event = create_event,
    .record_event = ignore_event,
    .wait_event = ignore_event,
    .synchronize_event = synchronize_event,
    .synchronize = synchronize,
    .launch_graph = launch_graph,
    .drop_graphs = drop_graphs,
};

Device *cpu_open_with(int threads, int choice, Error *error) {
    InstructionSet sets[MOST_INSTRUCTION_SETS];
    int count = list_instruction_sets(sets);
    REQUIRE(choice < count);
    if (threads <= 0)
        threads = (int)task_cores();
    Cpu *cpu = memory_allocate(1, sizeof *cpu, error);
    Scratch *scratch = memory_allocate((size_t)threads, sizeof *scratch, error);
    if (!cpu || !scratch) {
        free(cpu);
        free(scratch);
        return NULL;
    }
    cpu->threads = threads;
    cpu->tile_kernel = sets[choice].tile_kernel;
    cpu->scratch = scratch;
    cpu->device = (Device){.kind = DEVICE_CPU,
                           .precision = PRECISION_FP32,
                           .gemm_precision = PRECISION_FP32,
                           .row_multiple = 1,
                           .uses_host_memory = true,
                           .runtime = &RUNTIME,
                           .ops = sets[choice].ops};
    snprintf(cpu->device.name, sizeof cpu->device.name, "CPU (%d thread%s, %s)",
             WITH_PLURAL(threads), sets[choice].name);
    return &cpu->device;
}

Device *cpu_open(int threads, Error *error) {
    return cpu_open_with(threads, 0, error);
}

int cpu_count_instruction_sets(void) {
    InstructionSet sets[MOST_INSTRUCTION_SETS];
    return list_instruction_sets(sets);
}
