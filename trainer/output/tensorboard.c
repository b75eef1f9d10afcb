/* The file is a row of TFRecords: a 64-bit length, its checksum, that many bytes, their checksum.
 * Each holds an Event of TensorFlow's event.proto. All numbers are little-endian, as is the host.
 *
 * TensorBoard discards repeated steps by one step number for all tags, which cannot serve tags that
 * count steps beside tags that count samples. So a resumed run writes the whole file again. */
#include "trainer/output/log.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "trainer/output/folder.h"

#define FILE_PREFIX "events.out.tfevents."
#define FILE_SUFFIX ".bert-squad"
#define FLUSH_SECONDS 2.0
/* The weight of the past in train_ema_loss: the tutorial's default. */
#define LOSS_SMOOTHING 0.2

/* A field's first byte: its number, and how its value is laid out. */
enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_SIZED = 2, WIRE_32_BITS = 5 };
enum {
    EVENT_WALL_TIME = 1 << 3 | WIRE_64_BITS,
    EVENT_STEP = 2 << 3 | WIRE_VARINT,
    EVENT_FILE_VERSION = 3 << 3 | WIRE_SIZED,
    EVENT_SUMMARY = 5 << 3 | WIRE_SIZED,
    SUMMARY_VALUE = 1 << 3 | WIRE_SIZED,
    VALUE_TAG = 1 << 3 | WIRE_SIZED,
    VALUE_NUMBER = 2 << 3 | WIRE_32_BITS,
};

typedef struct {
    unsigned char bytes[256];
    size_t size;
} Message;

typedef struct {
    const char *tag;
    double value;
} Scalar;

static void put_bytes(Message *message, const void *bytes, size_t size) {
    REQUIRE(size <= sizeof message->bytes - message->size);
    memcpy(message->bytes + message->size, bytes, size);
    message->size += size;
}

static void put_varint(Message *message, uint64_t value) {
    do {
        unsigned char byte = (value & 0x7F) | (value > 0x7F ? 0x80 : 0);
        put_bytes(message, &byte, 1);
        value >>= 7;
    } while (value > 0);
}

static void put_sized(Message *message, int field, const void *bytes, size_t size) {
    put_varint(message, (uint64_t)field);
    put_varint(message, size);
    put_bytes(message, bytes, size);
}

static void write_with_checksum(FILE *stream, const void *bytes, size_t size) {
    uint32_t checksum = crc32c_masked(bytes, size);
    fwrite(bytes, 1, size, stream);
    fwrite(&checksum, sizeof checksum, 1, stream);
}

static double wall_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void write_event(FILE *stream, int64_t step, int field, const void *content, size_t size) {
    double now = wall_seconds();
    Message event = {0};
    put_varint(&event, EVENT_WALL_TIME);
    put_bytes(&event, &now, sizeof now);
    put_varint(&event, EVENT_STEP);
    put_varint(&event, (uint64_t)step);
    put_sized(&event, field, content, size);
    uint64_t length = event.size;
    write_with_checksum(stream, &length, sizeof length);
    write_with_checksum(stream, event.bytes, event.size);
}

static void write_scalars(FILE *stream, int64_t step, const Scalar *scalars, size_t count) {
    Message summary = {0};
    for (const Scalar *scalar = scalars; scalar < scalars + count; scalar++) {
        float number = (float)scalar->value;
        Message value = {0};
        put_sized(&value, VALUE_TAG, scalar->tag, strlen(scalar->tag));
        put_varint(&value, VALUE_NUMBER);
        put_bytes(&value, &number, sizeof number);
        put_sized(&summary, SUMMARY_VALUE, value.bytes, value.size);
    }
    write_event(stream, step, EVENT_SUMMARY, summary.bytes, summary.size);
}

static void write_version(FILE *stream) {
    const char *version = "brain.Event:2";
    write_event(stream, 0, EVENT_FILE_VERSION, version, strlen(version));
}

static void flush(TensorBoard *tensorboard) {
    fflush(tensorboard->stream);
    tensorboard->flushed = wall_seconds();
}

void tensorboard_add_step(TensorBoard *tensorboard, LoggedStep step) {
    if (isfinite(step.loss))
        tensorboard->average_loss =
            LOSS_SMOOTHING * tensorboard->average_loss + (1 - LOSS_SMOOTHING) * step.loss;
    const Scalar by_step = {"Train/Steps/lr", step.learning_rate};
    const Scalar by_sample[] = {{"Train/Samples/train_loss", step.loss},
                                {"Train/Samples/train_ema_loss", tensorboard->average_loss},
                                {"Train/Samples/lr", step.learning_rate},
                                {"Train/Samples/scale", step.loss_scale}};
    write_scalars(tensorboard->stream, step.step, &by_step, 1);
    write_scalars(tensorboard->stream, step.step * tensorboard->global_batch, by_sample,
                  COUNT_OF(by_sample));
    if (wall_seconds() - tensorboard->flushed > FLUSH_SECONDS)
        flush(tensorboard);
}

void tensorboard_add_scores(TensorBoard *tensorboard, LoggedScores scores) {
    char tags[2][32];
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        snprintf(tags[i], sizeof tags[i], "Dev/Steps/%s", SCORE_NAMES[scores.kind].keys[i]);
    const Scalar scalars[] = {{tags[0], scores.exact_match}, {tags[1], scores.f1}};
    write_scalars(tensorboard->stream, scores.step, scalars, COUNT_OF(scalars));
    flush(tensorboard);
}

static void remove_earlier_files(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (fnmatch(FILE_PREFIX "*" FILE_SUFFIX, entry->d_name, 0) == 0)
            unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
}

static bool create_file(TensorBoard *tensorboard, const char *folder, Error *error) {
    if (!file_make_directory(folder, error))
        return false;
    remove_earlier_files(folder);
    /* A TensorBoard that is running reads a file from its start only if the name is new. */
    tensorboard->path =
        memory_format(error, "%s/" FILE_PREFIX "%.6f" FILE_SUFFIX, folder, wall_seconds());
    if (!tensorboard->path)
        return false;
    tensorboard->stream = fopen(tensorboard->path, "wbe");
    return tensorboard->stream ||
           FAIL_INPUT(error, "%s: cannot be written: %s. Choose another --output_dir.",
                      tensorboard->path, strerror(errno));
}

bool tensorboard_open(TensorBoard *tensorboard, const char *directory, int global_batch,
                      Error *error) {
    *tensorboard = (TensorBoard){.global_batch = global_batch};
    History history = {0};
    char *folder = memory_format(error, "%s/" EVENTS_FOLDER, directory);
    bool ok = folder && history_read(&history, directory, error) &&
              create_file(tensorboard, folder, error);
    if (ok) {
        write_version(tensorboard->stream);
        for (size_t i = 0; i < history.step_count; i++)
            tensorboard_add_step(tensorboard, history.steps[i]);
        for (size_t i = 0; i < history.score_count; i++)
            tensorboard_add_scores(tensorboard, history.scores[i]);
        flush(tensorboard);
    } else {
        free(tensorboard->path);
    }
    history_free(&history);
    free(folder);
    return ok;
}

bool tensorboard_close(TensorBoard *tensorboard, Error *error) {
    bool failed = ferror(tensorboard->stream);
    bool ok = (fclose(tensorboard->stream) == 0 && !failed) ||
              FAIL_SYSTEM(error, "%s: could not be written whole. Check the free space.",
                          tensorboard->path);
    free(tensorboard->path);
    *tensorboard = (TensorBoard){0};
    return ok;
}
