/* From a file, or a folder of shards, to the reader's records. */
#include "data/reading/read.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/json_parts.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/task.h"
#include "data/reading/contents.h"
#include "data/reading/reader.h"

typedef struct {
    Reader *reader;
    Text text;
    const char *path;
} JsonFile;

static bool visit_record(void *context, const cJSON *record, size_t offset, Error *error) {
    const JsonFile *file = context;
    Reader *reader = file->reader;
    reader_advance(reader, offset);
    bool ok = reader_add_record(reader, record);
    if (reader->fault) {
        offset +=
            json_offset_of(text_slice(file->text, offset, file->text.size), record, reader->fault);
        text_place_error(file->text, offset, file->path, error);
    }
    return ok;
}

/* Only its name can tell plain text from a table. */
static bool is_plain_text(const Reader *reader, const char *path) {
    Path name;
    size_t packed = text_ends_with(text_of(path), ".gz") ? strlen(".gz") : 0;
    snprintf(name.text, sizeof name.text, "%.*s", (int)(strlen(path) - packed), path);
    return reader->dataset->kind == DATASET_TEXTS && document_has_ending(name.text);
}

/* The content decides. How it begins, and the name, only choose which complaint a file gets that is
 * neither JSON nor a table. */
static bool read_text(Reader *reader, Text text, const char *path) {
    if (is_plain_text(reader, path))
        return texts_read_document(reader, text);
    Text trimmed = text_trim(text);
    bool like_json =
        trimmed.size == 0 || strchr("{[<", *trimmed.bytes) || strstr(basename(path), ".json");
    TableHeader header = table_find_header(reader, text);
    reader->is_table = header.usable || !like_json;
    reader->dataset->has_table |= reader->is_table;
    if (reader->is_table)
        return table_read(reader, text, &header, path);
    JsonVisitor visitor = {"data", "paragraphs", reader_only_wraps, visit_record,
                           &(JsonFile){reader, text, path}};
    return json_visit_records(text, path, visitor, task_cores(), reader->error);
}

static bool read_file(Reader *reader, const char *path, bool is_shard, bool shows_progress) {
    Contents contents = {0};
    size_t size = file_size(path);
    bool is_parquet = parquet_is_file(path);
    bool ok = is_parquet || contents_load(&contents, path, shows_progress, reader->error);
    reader->packing = (double)size / (double)MAX_OF(contents.text.size, 1);
    reader->stored_bytes += is_parquet ? size : contents.stored_size;
    reader->is_table = reader->is_mrqa = false;
    reader->path = path;
    if (ok && is_shard && !is_parquet && text_trim(contents.text).size == 0) {
        ok = reader_pass_over(reader, "the empty file %s", basename(path));
    } else if (ok) {
        ok = is_parquet ? parquet_read(reader, path) : read_text(reader, contents.text, path);
        reader->dataset->file_count++;
    }
    contents_free(&contents);
    reader->bytes_before += size;
    reader_advance(reader, 0);
    return ok;
}

/* Beside plain text lie pictures and the like, and perhaps this run's results. A link to a folder
 * may lead back to this one. */
static bool may_hold_text(const Reader *reader, const char *path) {
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return !file_exists(path_join(path, RESULTS_LOCK_FILE).text);
    return is_plain_text(reader, path) || fnmatch("*.@(json|jsonl|ndjson|csv|tsv|parquet)?(.gz)",
                                                  path, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* Anything else must be data. */
static bool is_shard(const Reader *reader, const char *folder, const char *name) {
    if (*name == '.' || *name == '_')
        return false;
    return reader->dataset->kind == DATASET_TEXTS
               ? may_hold_text(reader, path_join(folder, name).text)
               : !text_ends_with(text_of(name), ".md") && !text_ends_with(text_of(name), ".txt");
}

static const char *shard_rule(const Reader *reader) {
    return reader->dataset->kind == DATASET_TEXTS
               ? "a folder's file is read if its name ends in " DOCUMENT_ENDINGS
                 ", or in .json, .jsonl, .csv, .tsv or .parquet, and does not begin with . or _; a "
                 "run's results are not"
               : "a folder's file is no data if its name begins with . or _ or ends in .md or .txt";
}

/* Takes the other files out of the listing, and names them as passed over. */
static bool keep_shards(Reader *reader, Listing *listing, const char *folder) {
    char *names = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&names, &size);
    int kept = 0;
    for (int i = 0; i < listing->count; i++) {
        struct dirent *entry = listing->entries[i];
        if (is_shard(reader, folder, entry->d_name)) {
            listing->entries[kept++] = entry;
            continue;
        }
        if (stream)
            fprintf(stream, ", %s", entry->d_name);
        free(entry);
    }
    listing->count = kept;
    bool ok = (stream && fclose(stream) == 0) ||
              FAIL_SYSTEM(reader->error, "out of memory while listing a folder.");
    ok = ok && (size == 0 || reader_pass_over(reader, "%s (%s)", names + 2, shard_rule(reader)));
    free(names);
    return ok;
}

/* The "train" of train-00000-of-00002.parquet, as the Hub names its shards; or nothing. */
static Text split_of(const char *name) {
    for (const char *dash = name; (dash = strchr(dash, '-')); dash++)
        if (fnmatch("-[0-9][0-9][0-9][0-9][0-9]-of-[0-9]*", dash, 0) == 0)
            return (Text){name, (size_t)(dash - name)};
    return (Text){name, 0};
}

/* The Hub keeps all of a data set's splits in one folder. Read as one, the test would be learnt. */
static bool check_one_split(const Listing *listing, const char *folder, Error *error) {
    const char *first = NULL;
    for (int i = 0; i < listing->count; i++) {
        const char *name = listing->entries[i]->d_name;
        if (split_of(name).size == 0)
            continue;
        first = first ? first : name;
        if (!text_equal(split_of(name), split_of(first)))
            return FAIL_INPUT(error,
                              "%s: holds shards of different splits, such as %s and %s. Name one "
                              "file, or give each split a folder of its own.",
                              folder, first, name);
    }
    return true;
}

static int compare_names(const void *first, const void *second) {
    return versionsort((const struct dirent **)first, (const struct dirent **)second);
}

/* The progress is that through the outermost folder's own files. */
/* NOLINTNEXTLINE(misc-no-recursion): a path's length limits the depth. */
static bool read_folder(Reader *reader, const char *folder, bool shows_progress) {
    Listing listing;
    if (!file_list(&listing, folder, reader->error))
        return false;
    if (listing.count > 1)
        qsort(listing.entries, (size_t)listing.count, sizeof(struct dirent *), compare_names);
    bool ok =
        keep_shards(reader, &listing, folder) && check_one_split(&listing, folder, reader->error);
    size_t bytes = 0;
    for (int i = 0; shows_progress && i < listing.count; i++)
        bytes += file_size(path_join(folder, listing.entries[i]->d_name).text);
    if (shows_progress)
        reader->meter = meter_start("reading MiB", bytes, true);
    for (int i = 0; ok && i < listing.count; i++) {
        Path path = path_join(folder, listing.entries[i]->d_name);
        if (!file_is_directory(path.text))
            ok = read_file(reader, path.text, true, false);
        else if (reader->dataset->kind == DATASET_TEXTS)
            ok = read_folder(reader, path.text, false);
        else
            ok = FAIL_INPUT(
                reader->error,
                "%s: is a folder inside a folder of shards. Name it instead, or move it out.",
                path.text);
    }
    listing_free(&listing);
    return ok;
}

static bool files_read(Reader *reader, const char *path, bool shows_progress) {
    bool ok = false;
    if (file_is_directory(path)) {
        ok = read_folder(reader, path, shows_progress) &&
             (reader->dataset->file_count > 0 ||
              FAIL_INPUT(reader->error,
                         "%s: is a folder without data files. Empty ones do not count, and %s. "
                         "Check the path.%s",
                         path, shard_rule(reader),
                         reader->dataset->kind == DATASET_TEXTS
                             ? ""
                             : " For plain text, train with --task mlm."));
    } else {
        reader->meter = meter_start("reading MiB", file_size(path), shows_progress);
        ok = read_file(reader, path, false, shows_progress);
    }
    meter_end(&reader->meter);
    return ok;
}

/* `ok` says whether all was read. */
static bool finish(Reader *reader, bool ok, bool searches) {
    ok = ok && reader_finish(reader, searches);
    reader_free(reader);
    if (!ok)
        dataset_free(reader->dataset);
    return ok;
}

typedef enum { FOR_ANY_USE, FOR_SCORING, FOR_A_SEARCH } Purpose;

static bool read_path(Dataset *dataset, DatasetKind kind, const char *path, bool shows_progress,
                      Purpose purpose, Error *error) {
    *dataset = (Dataset){.name = memory_format(error, "%s", path), .kind = kind};
    Reader reader = {dataset, .needs_no_context = purpose == FOR_A_SEARCH, .error = error};
    return finish(&reader, dataset->name && files_read(&reader, path, shows_progress),
                  purpose == FOR_ANY_USE);
}

bool dataset_read(Dataset *dataset, const char *path, Error *error) {
    return read_path(dataset, DATASET_QUESTIONS, path, true, FOR_ANY_USE, error);
}

bool dataset_read_for_scoring(Dataset *dataset, const char *path, Error *error) {
    return read_path(dataset, DATASET_QUESTIONS, path, true, FOR_SCORING, error);
}

bool dataset_read_as(Dataset *dataset, DatasetKind kind, const char *path, bool shows_progress,
                     Error *error) {
    return read_path(dataset, kind, path, shows_progress, FOR_ANY_USE, error);
}

bool dataset_read_questions(Dataset *dataset, const char *path, Error *error) {
    return read_path(dataset, DATASET_QUESTIONS, path, true, FOR_A_SEARCH, error);
}

bool dataset_from_questions(Dataset *dataset, const Text *questions, const Text *contexts,
                            size_t count, Error *error) {
    *dataset = (Dataset){.name = memory_format(error, "the question")};
    Reader reader = {dataset, .error = error};
    bool ok = dataset->name != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        bool repeats = i > 0 && questions[i].bytes == questions[i - 1].bytes &&
                       questions[i].size == questions[i - 1].size;
        ok = (repeats || text_check(questions[i], "the question", error)) &&
             text_check(contexts[i], "the context", error) &&
             reader_add_question(&reader, repeats ? NULL : &questions[i], contexts[i]);
    }
    return finish(&reader, ok, false);
}
