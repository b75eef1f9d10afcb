#include "model/parameters.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"

static int *index_of(const ParameterTable *table, ModuleRole role, int layer, bool bias) {
    return &table->index_of[(layer * ROLE_COUNT + (int)role) * 2 + bias];
}

static void append(ParameterTable *table, ModuleRole role, int layer, bool bias,
                   ModuleSpec module) {
    const RoleTraits *traits = &ROLE_TRAITS[role];
    *index_of(table, role, layer, bias) = table->count;
    Parameter *parameter = &table->parameters[table->count++];
    *parameter =
        (Parameter){.role = role,
                    .bias = bias,
                    .layer = layer,
                    .rows = bias ? 1 : module.rows,
                    .columns = bias && traits->kind == MODULE_LINEAR ? module.rows : module.columns,
                    .vector = bias || traits->kind == MODULE_NORM,
                    .offset = table->length};
    const char *ending = bias ? ".bias" : traits->kind == MODULE_TABLE ? "" : ".weight";
    if (traits->scope == SCOPE_LAYER)
        snprintf(parameter->name, sizeof parameter->name, "layer.%d.%s%s", layer, traits->name,
                 ending);
    else
        snprintf(parameter->name, sizeof parameter->name, "%s%s", traits->name, ending);
    bool decodes = role == ROLE_WORD_EMBEDDINGS && spec_module(&table->config, ROLE_HEAD, 0).tied;
    size_t rows = (size_t)(decodes ? model_decoder_width(&table->config) : parameter->rows);
    table->length += ROUND_UP(rows * (size_t)parameter->columns, PARAMETER_BLOCK);
    table->value_count += parameter_size(parameter);
}

enum { MATRICES = 1, VECTORS = 2, OUTSIDE_LAYERS = 4 };

static void append_modules(ParameterTable *table, int layer, unsigned wanted) {
    for (ModuleRole role = 0; role < ROLE_COUNT; role++) {
        ModuleSpec module = spec_module(&table->config, role, layer);
        if (!module.rows || (ROLE_TRAITS[role].scope == SCOPE_LAYER) != !(wanted & OUTSIDE_LAYERS))
            continue;
        if (!module.tied && wanted & (ROLE_TRAITS[role].kind == MODULE_NORM ? VECTORS : MATRICES))
            append(table, role, layer, false, module);
        if (module.bias && wanted & VECTORS)
            append(table, role, layer, true, module);
    }
}

bool parameter_table_create(ParameterTable *table, const ModelConfig *config, Error *error) {
    REQUIRE(config->layers > 0);
    size_t slots = (size_t)config->layers * ROLE_COUNT * 2;
    *table = (ParameterTable){
        .config = *config,
        .parameters = memory_allocate(slots, sizeof(Parameter), error),
        .index_of = memory_allocate(slots, sizeof(int), error),
        .stage_starts = memory_allocate((size_t)config->layers + 2, sizeof(size_t), error),
        .stages = config->layers + 1,
    };
    if (!table->parameters || !table->index_of || !table->stage_starts) {
        parameter_table_free(table);
        return false;
    }
    for (size_t slot = 0; slot < slots; slot++)
        table->index_of[slot] = -1;

    append_modules(table, 0, OUTSIDE_LAYERS | MATRICES | VECTORS);
    for (int layer = 0; layer < config->layers; layer++)
        append_modules(table, layer, VECTORS);
    for (int layer = 0; layer < config->layers; layer++) {
        table->stage_starts[layer + 1] = table->length;
        append_modules(table, layer, MATRICES);
    }
    table->stage_starts[table->stages] = table->length;
    return true;
}

void parameter_table_free(ParameterTable *table) {
    free(table->parameters);
    free(table->index_of);
    free(table->stage_starts);
    *table = (ParameterTable){0};
}

static const Parameter *find(const ParameterTable *table, ModuleRole role, int layer, bool bias) {
    int index = layer < 0 ? -1 : *index_of(table, role, layer, bias);
    return index < 0 ? NULL : &table->parameters[index];
}

const Parameter *parameter_find(const ParameterTable *table, ModuleRole role, int layer) {
    return find(table, role, layer, false);
}

const Parameter *parameter_find_bias(const ParameterTable *table, ModuleRole role, int layer) {
    return find(table, role, layer, true);
}

void parameter_initialize(const ParameterTable *table, const Parameter *parameter, uint64_t seed,
                          float *weights) {
    uint32_t stream =
        (uint32_t)parameter->layer * STREAMS_PER_LAYER + ROLE_TRAITS[parameter->role].stream;
    Random random = random_stream(seed, RANDOM_WEIGHTS, stream);
    float *values = weights + parameter->offset;
    for (size_t i = 0; i < parameter_size(parameter); i++)
        values[i] = parameter->vector ? (float)!parameter->bias
                                      : table->config.initializer_range * random_normal(&random);
}
