/* The operations' working memory, taken once as a single block. */
#include "base/numbers.h"
#include "model/arena.h"
#include "model/cpu/backend.h"
#include "model/cpu/quantize.h"

static ScratchSizes sizes_for(const Device *device, const ModelConfig *config, BatchLimits limits,
                              ModelUse use) {
    ScratchSizes held = ((const Cpu *)device)->sizes;
    limits = batch_limits_filled(limits, device);
    size_t keys = ROUND_UP((size_t)limits.window_length, CPU_MASK_WORD);
    ModuleSpec widest = spec_widest(config);
    size_t longest_row = (size_t)quantized_length(widest.columns);
    int vectors = MAX_OF(CPU_NORM_SUMS, spec_head(config).outputs);
    int words = config->head == HEAD_MLM ? model_decoder_width(config) : 0;
    size_t sums = (size_t)MAX_OF(vectors * config->hidden, MAX_OF(widest.rows, words));
    Packing packing = packing_for(device, use);
    size_t row_words = packing == PACKING_INT8   ? longest_row / 4 + 1
                       : packing == PACKING_BF16 ? longest_row / 2 + 1
                                                 : 0;
    bool trains = use == MODEL_TRAINS; /* Only gradients need partial sums and a second matrix. */
    return (ScratchSizes){.scores = MAX_OF(held.scores, (trains ? 2 : 1) * keys * CPU_QUERY_BLOCK),
                          .columns = MAX_OF(held.columns, MAX_OF(keys, longest_row)),
                          .partials = MAX_OF(held.partials, trains ? CPU_PARTS * sums : 0),
                          .narrowed = MAX_OF(held.narrowed, limits.tokens * row_words)};
}

static Scratch take_scratch(Arena *arena, ScratchSizes sizes) {
    Scratch scratch;
    scratch.panels = arena_take(arena, CPU_BLOCK_DEPTH * CPU_BLOCK_COLUMNS, sizeof(float));
    scratch.strips = arena_take(arena, CPU_BLOCK_DEPTH * CPU_STRIP_ROWS, sizeof(float));
    scratch.scores = arena_take(arena, sizes.scores, sizeof(float));
    scratch.row = arena_take(arena, sizes.columns, sizeof(float));
    scratch.zeros = arena_take(arena, sizes.columns, sizeof(float));
    scratch.mask_factors = arena_take(arena, sizes.columns, sizeof(float));
    scratch.mask_bits =
        arena_take(arena, sizes.columns / CPU_MASK_WORD * CPU_MASK_ROWS, sizeof(uint32_t));
    return scratch;
}

/* Returns the bytes taken. With no `memory`, `cpu->scratch` is left alone. */
static size_t lay_out(Cpu *cpu, void *memory) {
    Arena arena = {.base = memory};
    cpu->partials = arena_take(&arena, cpu->sizes.partials, sizeof(float));
    cpu->narrowed = arena_take(&arena, cpu->sizes.narrowed, sizeof(float));
    for (int thread = 0; thread < cpu->threads; thread++) {
        Scratch scratch = take_scratch(&arena, cpu->sizes);
        if (memory)
            cpu->scratch[thread] = scratch;
    }
    return arena.used;
}

size_t cpu_workspace_bytes(const Device *device, const ModelConfig *config, BatchLimits limits,
                           ModelUse use) {
    Cpu measured = *(const Cpu *)device;
    measured.sizes = sizes_for(device, config, limits, use);
    return lay_out(&measured, NULL);
}

bool cpu_reserve(Device *device, const ModelConfig *config, BatchLimits limits, ModelUse use,
                 Error *error) {
    Cpu *cpu = cpu_of(device);
    if (!cpu->pool && !cpu_start_threads(cpu, error))
        return false;
    size_t bytes = cpu_workspace_bytes(device, config, limits, use);
    char *memory = device->runtime->allocate(device, MEMORY_DEVICE, bytes, error);
    if (!memory)
        return false;
    device->runtime->release(device, MEMORY_DEVICE, cpu->partials);
    cpu->sizes = sizes_for(device, config, limits, use);
    lay_out(cpu, memory);
    return true;
}
