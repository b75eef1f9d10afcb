#include "data/reading/contents.h"

#include <sys/stat.h>
#include <zlib.h>

#include "base/file.h"
#include "base/numbers.h"
#include "data/bulk.h"
#include "data/meter.h"

enum { CHUNK_BYTES = 1 << 20 };

#define MOST_PIPE_BYTES ((size_t)4 << 30)

static bool check_stream(gzFile stream, size_t size, const char *path, Error *error) {
    int fault = Z_OK;
    gzerror(stream, &fault);
    if (fault == Z_ERRNO)
        return file_cannot_read(path, error);
    if (fault == Z_MEM_ERROR)
        return FAIL_SYSTEM(error, "%s: out of memory while reading it. Free some.", path);
    if (fault != Z_OK)
        return FAIL_INPUT(error, "%s: is a gzip file that is %s. Save or download it again.", path,
                          fault == Z_BUF_ERROR ? "cut off" : "damaged");
    z_off_t packed = gzoffset(stream);
    if (packed < 0)
        return size <= MOST_PIPE_BYTES ||
               FAIL_INPUT(error, "%s: is over 4 GiB, the limit for a pipe. Save it as a file.",
                          path);
    return gzdirect(stream) || size <= GZIP_FREE_BYTES ||
           size / GZIP_MOST_RATIO <= (size_t)packed ||
           FAIL_INPUT(error,
                      "%s: unpacks to over %d times its size, which is the limit for a gzip file. "
                      "If it is the right file, unpack it with gunzip first.",
                      path, GZIP_MOST_RATIO);
}

/* zlib passes on what is not gzip. No text has a NUL, so one ends a long reading early. */
static bool copy_stream(Contents *contents, gzFile stream, Meter *meter, const char *path,
                        Error *error) {
    size_t capacity = 0;
    size_t size = 0;
    bool has_nul = false;
    for (int read = CHUNK_BYTES; read == CHUNK_BYTES;) {
        char *copy = bulk_grow(contents->copy, &capacity, size + CHUNK_BYTES, 1, error);
        if (!copy)
            return false;
        contents->copy = copy;
        read = gzread(stream, copy + size, CHUNK_BYTES);
        size_t start = size;
        size += (size_t)MAX_OF(read, 0);
        contents->text = (Text){copy, size};
        if (!check_stream(stream, size, path, error))
            return false;
        has_nul = has_nul || memchr(copy + start, '\0', size - start);
        if (has_nul && size > GZIP_FREE_BYTES)
            break;
        meter_show(meter, (size_t)MAX_OF(gzoffset(stream), 0));
    }
    return true;
}

static bool load_bytes(Contents *contents, const char *path, bool shows_progress, Error *error) {
    struct stat status;
    gzFile stream = stat(path, &status) == 0 ? gzopen(path, "rbe") : NULL;
    if (!stream)
        return file_cannot_read(path, error);
    bool ok = false;
    if (S_ISDIR(status.st_mode) || (status.st_size > 0 && gzdirect(stream))) {
        ok = file_map(path, &contents->file, error);
        contents->text = (Text){(const char *)contents->file.bytes, contents->file.size};
    } else {
        Meter meter = meter_start("unpacking MiB", (size_t)status.st_size, shows_progress);
        ok = copy_stream(contents, stream, &meter, path, error);
        meter_end(&meter);
    }
    gzclose(stream);
    return ok;
}

/* Data sets are often published in these forms, for which "not UTF-8" would be no help. */
static bool check_packing(Text bytes, const char *path, Error *error) {
    static const struct {
        size_t offset;
        const char *signature, *problem;
    } forms[] = {{0, "PAR1",
                  "a Parquet file. Export it as JSON Lines, which to_json() of Hugging Face's "
                  "datasets does"},
                 {0, "PK\x03\x04",
                  "a zip file, as a workbook is. Unpack it, or save the sheet as CSV in UTF-8"},
                 {0, "\x1F\x8B", "packed twice. Unpack it once with gunzip"},
                 {0, "\x28\xB5\x2F\xFD", "packed with zstd. Unpack it, or use gzip"},
                 {1, "7zXZ", "packed with xz. Unpack it, or use gzip"},
                 {4, "1AY&SY", "packed with bzip2. Unpack it, or use gzip"},
                 {257, "ustar", "a tar archive. Unpack it, and name its file or folder"}};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (bytes.size > forms[i].offset &&
            text_starts_with(text_slice(bytes, forms[i].offset, bytes.size), forms[i].signature))
            return FAIL_INPUT(error, "%s: is %s.", path, forms[i].problem);
    return true;
}

bool contents_load(Contents *contents, const char *path, bool shows_progress, Error *error) {
    *contents = (Contents){0};
    if (!load_bytes(contents, path, shows_progress, error))
        return false;
    Text bytes = contents->text;
    contents->text = text_without_bom(bytes);
    if (text_check(contents->text, path, error))
        return true;
    check_packing(bytes, path, error);
    return false;
}

void contents_free(Contents *contents) {
    file_unmap(&contents->file);
    bulk_free(contents->copy);
    *contents = (Contents){0};
}
