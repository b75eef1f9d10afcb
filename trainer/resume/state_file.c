#include "trainer/resume/state_file.h"

#include <endian.h>
#include <float.h>
#include <limits.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/memory.h"
#include "trainer/resume/upgrade.h"

enum { FORMAT_VERSION = 3 };

#define MAGIC "BSQSTATE"
#define MOST_STEPS 1e15

typedef struct {
    char magic[8];
    uint32_t version;
    uint32_t header_bytes;
} Preamble;

typedef struct {
    char name[36];
    uint32_t rank;
    uint64_t bytes;
} SectionHead;

struct StateWriter {
    OutputFile file;
    const ParameterTable *table;
    XXH3_state_t *checksum;
};

static bool put(cJSON *object, const char *name, double value) {
    return cJSON_AddNumberToObject(object, name, value) != NULL;
}

/* Returns NULL when memory runs out. */
static char *print_header(const StateHeader *header, const ParameterTable *table) {
    const OptimizerProgress *progress = &header->progress;
    cJSON *root = cJSON_CreateObject();
    bool ok = put(root, "steps", (double)progress->steps) &&
              put(root, "applied_steps", (double)progress->applied_steps) &&
              put(root, "last_overflow", (double)progress->last_overflow) &&
              put(root, "loss_scale", progress->loss_scale) &&
              put(root, "hysteresis_left", progress->hysteresis_left) &&
              put(root, "skipped_in_a_row", header->skipped_in_a_row) &&
              put(root, "ranks", header->ranks) && put(root, "token_cap", header->token_cap) &&
              put(root, "best_step", (double)header->best_step) &&
              put(root, "best_f1", header->best_f1) &&
              cJSON_AddItemReferenceToObject(root, "identity", header->identity);
    cJSON *sizes = cJSON_AddObjectToObject(root, "parameters");
    for (const Parameter *one = table->parameters; one < table->parameters + table->count; one++)
        ok = ok && put(sizes, one->name, (double)parameter_size(one));
    char *text = ok ? cJSON_PrintUnformatted(root) : NULL;
    cJSON_Delete(root);
    return text;
}

static void write_bytes(StateWriter *writer, const void *bytes, size_t size) {
    XXH3_64bits_update(writer->checksum, bytes, size);
    fwrite(bytes, 1, size, writer->file.stream);
}

StateWriter *state_writer_open(const char *directory, const char *name, const StateHeader *header,
                               const ParameterTable *table, Error *error) {
    StateWriter *writer = memory_allocate(1, sizeof *writer, error);
    if (!writer)
        return NULL;
    *writer = (StateWriter){.table = table, .checksum = XXH3_createState()};
    char *text = print_header(header, table);
    bool ok = text && writer->checksum
                  ? output_open(&writer->file, directory, name, error)
                  : FAIL_SYSTEM(error, "%s/%s: out of memory while writing it.", directory, name);
    if (ok) {
        Preamble preamble = {MAGIC, htole32(FORMAT_VERSION), htole32((uint32_t)strlen(text))};
        XXH3_64bits_reset(writer->checksum);
        write_bytes(writer, &preamble, sizeof preamble);
        write_bytes(writer, text, strlen(text));
    } else {
        state_writer_discard(writer);
    }
    cJSON_free(text);
    return ok ? writer : NULL;
}

static void write_section_head(StateWriter *writer, const char *name, int rank, size_t size) {
    SectionHead head = {.rank = htole32((uint32_t)rank), .bytes = htole64(size)};
    REQUIRE(snprintf(head.name, sizeof head.name, "%s", name) < (int)sizeof head.name);
    write_bytes(writer, &head, sizeof head);
}

void state_writer_add(StateWriter *writer, const char *name, int rank, const void *bytes,
                      size_t size) {
    write_section_head(writer, name, rank, size);
    write_bytes(writer, bytes, size);
}

void state_writer_add_parameters(StateWriter *writer, const char *name, int rank,
                                 const float *flat) {
    const ParameterTable *table = writer->table;
    write_section_head(writer, name, rank, table->value_count * sizeof *flat);
    for (const Parameter *one = table->parameters; one < table->parameters + table->count; one++)
        write_bytes(writer, flat + one->offset, parameter_size(one) * sizeof *flat);
}

bool state_writer_commit(StateWriter *writer, Error *error) {
    uint64_t checksum = htole64(XXH3_64bits_digest(writer->checksum));
    fwrite(&checksum, sizeof checksum, 1, writer->file.stream);
    bool ok = output_commit(&writer->file, error);
    state_writer_discard(writer);
    return ok;
}

void state_writer_discard(StateWriter *writer) {
    if (!writer)
        return;
    output_discard(&writer->file);
    XXH3_freeState(writer->checksum);
    free(writer);
}

static bool damaged(const StateReader *reader, const char *sign, Error *error) {
    return FAIL_INPUT(error,
                      "%s: is damaged: %s. Put back a whole copy, or delete it to start afresh.",
                      reader->path, sign);
}

/* Clears `*ok`, and gives 0, unless `item` is a number within the bounds. */
static double bounded(const cJSON *item, double low, double high, bool *ok) {
    double value = cJSON_GetNumberValue(item);
    bool within = value >= low && value <= high;
    *ok = *ok && within;
    return within ? value : 0;
}

static double get(const cJSON *object, const char *name, double low, double high, bool *ok) {
    return bounded(json_member(object, name), low, high, ok);
}

static bool take_header(StateHeader *header, const cJSON *root) {
    bool ok = true;
    double steps = get(root, "steps", 1, MOST_STEPS, &ok);
    header->progress.steps = (int64_t)steps;
    header->progress.applied_steps = (int64_t)get(root, "applied_steps", 0, steps, &ok);
    header->progress.last_overflow = (int64_t)get(root, "last_overflow", -1, steps - 1, &ok);
    header->progress.loss_scale = (float)get(root, "loss_scale", 0, FLT_MAX, &ok);
    header->progress.hysteresis_left = (int32_t)get(root, "hysteresis_left", 1, INT_MAX, &ok);
    header->skipped_in_a_row = (int)get(root, "skipped_in_a_row", 0, INT_MAX - 1, &ok);
    header->ranks = (int)get(root, "ranks", 1, INT_MAX, &ok);
    header->token_cap = (int)get(root, "token_cap", 1, INT_MAX, &ok);
    header->best_step = (int64_t)get(root, "best_step", 0, steps, &ok);
    header->best_f1 = (float)get(root, "best_f1", 0, 1000, &ok);
    header->identity = json_member(root, "identity");
    return ok && cJSON_IsObject(json_member(header->identity, "settings")) &&
           cJSON_IsObject(json_member(header->identity, "inputs"));
}

static bool take_sizes(StateReader *reader) {
    const cJSON *sizes = json_member(reader->root, "parameters");
    bool ok = cJSON_IsObject(sizes);
    for (const cJSON *size = ok ? sizes->child : NULL; ok && size; size = size->next) {
        double room = (double)(reader->sections.size - reader->parameter_bytes) / sizeof(float);
        reader->parameter_bytes += (size_t)bounded(size, 1, room, &ok) * sizeof(float);
    }
    return ok;
}

MappedFile state_reader_find(const StateReader *reader, const char *name, int rank) {
    SectionHead head;
    MappedFile unnamed;
    if (upgrade_find_section(reader, name, rank, &unnamed))
        return unnamed;
    for (MappedFile rest = reader->sections; rest.size >= sizeof head;) {
        memcpy(&head, rest.bytes, sizeof head);
        MappedFile section = {rest.bytes + sizeof head, le64toh(head.bytes)};
        if (section.size > rest.size - sizeof head)
            break;
        if (strncmp(head.name, name, sizeof head.name) == 0 && le32toh(head.rank) == (uint32_t)rank)
            return section;
        rest = (MappedFile){section.bytes + section.size, rest.size - sizeof head - section.size};
    }
    return (MappedFile){0};
}

bool state_reader_open(StateReader *reader, MappedFile content, const char *path, Error *error) {
    *reader = (StateReader){.path = path};
    Preamble preamble;
    uint64_t checksum = 0;
    if (content.size < sizeof preamble + sizeof checksum)
        return damaged(reader, "it is cut short", error);
    size_t checked = content.size - sizeof checksum;
    memcpy(&preamble, content.bytes, sizeof preamble);
    memcpy(&checksum, content.bytes + checked, sizeof checksum);
    if (memcmp(preamble.magic, MAGIC, sizeof preamble.magic) != 0)
        return damaged(reader, "it does not begin as a saved state does", error);
    if (le64toh(checksum) != XXH3_64bits(content.bytes, checked))
        return damaged(reader, "it is cut short or altered, as its checksum shows", error);
    reader->version = le32toh(preamble.version);
    if (reader->version < 1 || reader->version > FORMAT_VERSION)
        return FAIL_INPUT(error,
                          "%s: has format %u, and this version reads formats up to %d. Resume with "
                          "the version that run.json names.",
                          path, reader->version, FORMAT_VERSION);

    size_t header_bytes = le32toh(preamble.header_bytes);
    size_t rest = checked - sizeof preamble;
    const unsigned char *header = content.bytes + sizeof preamble;
    if (header_bytes > rest)
        return damaged(reader, "its header runs past its end", error);
    reader->root = json_parse((const char *)header, header_bytes, path, error);
    if (!reader->root && error->kind == ERROR_SYSTEM)
        return false;
    reader->sections = (MappedFile){header + header_bytes, rest - header_bytes};
    return (take_header(&reader->header, reader->root) && take_sizes(reader)) ||
           damaged(reader, "its header makes no sense", error);
}

void state_reader_close(StateReader *reader) {
    cJSON_Delete(reader->root);
    *reader = (StateReader){0};
}

/* Returns NULL unless the section at `values` has a parameter of that name and size. */
static const unsigned char *find_values(const StateReader *reader, const unsigned char *values,
                                        const Parameter *parameter) {
    for (const cJSON *one = json_member(reader->root, "parameters")->child; one; one = one->next) {
        size_t size = (size_t)one->valuedouble;
        if (strcmp(one->string, parameter->name) == 0)
            return size == parameter_size(parameter) ? values : NULL;
        values += size * sizeof(float);
    }
    return NULL;
}

bool state_reader_read(const StateReader *reader, const char *name, int rank,
                       const ParameterTable *table, float *flat, Error *error) {
    MappedFile section = state_reader_find(reader, name, rank);
    if (!section.bytes || section.size != reader->parameter_bytes)
        return damaged(reader, "one of its sections is missing or has the wrong length", error);
    for (const Parameter *one = table->parameters; one < table->parameters + table->count; one++) {
        const void *values = find_values(reader, section.bytes, one);
        if (!values)
            return FAIL_INPUT(error,
                              "%s: has no %s of this model's size. Resume with the model that the "
                              "run started from.",
                              reader->path, one->name);
        memcpy(flat + one->offset, values, parameter_size(one) * sizeof *flat);
    }
    return true;
}
