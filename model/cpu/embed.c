#include "model/cpu/backend.h"
#include "model/cpu/vector.h"

typedef struct {
    const Batch *batch;
    const EmbedOp *op;
} EmbedArgs;

static void embed_part(const void *context, int part, const Scratch *scratch) {
    (void)scratch;
    const EmbedArgs *args = context;
    const EmbedOp *op = args->op;
    Span rows = span_of(args->batch->rows, CPU_PARTS, part);
    for (int row = rows.first; row < rows.end; row++) {
        float *sum = (float *)op->sum + (size_t)row * op->width;
        vector_set(sum, NULL, op->width);
        for (int kind = 0; kind < LOOKUP_COUNT; kind++) {
            if (!op->tables[kind])
                continue;
            size_t entry = (size_t)args->batch->lookups[kind].entries[row];
            vector_add(sum, (const float *)op->tables[kind] + entry * op->width, op->width);
        }
    }
}

void cpu_embed(Device *device, const Batch *batch, const EmbedOp *op) {
    cpu_run(cpu_of(device), CPU_PARTS, embed_part, &(EmbedArgs){batch, op});
}

static void clear_part(const void *context, int part, const Scratch *scratch) {
    (void)scratch;
    const EmbedOp *op = context;
    for (int kind = 0; kind < LOOKUP_COUNT; kind++) {
        if (!op->d_tables[kind] || (kind == LOOKUP_WORD && op->add_to_d_words))
            continue;
        Span entries = span_of(op->entries[kind], CPU_PARTS, part);
        vector_set((float *)op->d_tables[kind] + (size_t)entries.first * op->width, NULL,
                   span_length(entries) * op->width);
    }
}

/* No two groups share an entry, so tasks never write to the same place. */
static void gather_part(const void *context, int index, const Scratch *scratch) {
    (void)scratch;
    const EmbedArgs *args = context;
    const EmbedOp *op = args->op;
    int kind = index % LOOKUP_COUNT;
    if (!op->d_tables[kind])
        return;
    const BatchLookup *lookup = &args->batch->lookups[kind];
    Span groups = span_of(args->batch->rows, CPU_PARTS, index / LOOKUP_COUNT);
    for (int i = lookup->group_starts[groups.first]; i < lookup->group_starts[groups.end]; i++) {
        size_t row = (size_t)lookup->sorted_rows[i];
        vector_add((float *)op->d_tables[kind] + (size_t)lookup->entries[row] * op->width,
                   (const float *)op->d_sum + row * op->width, op->width);
    }
}

void cpu_embed_backward(Device *device, const Batch *batch, const EmbedOp *op) {
    cpu_run(cpu_of(device), CPU_PARTS, clear_part, op);
    cpu_run(cpu_of(device), CPU_PARTS * LOOKUP_COUNT, gather_part, &(EmbedArgs){batch, op});
}
