/* Every file is read and hashed at each start, since a time stamp can hide a change. That takes a
 * small part of the time that indexing does. */
#include "data/search/search.h"

#include <errno.h>
#include <fts.h>
#include <search.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/memory.h"
#include "data/index.h"
#include "data/reading/read.h"

enum { MOST_NAMED = 100 }; /* for each reason */

typedef enum { PASS_PDF, PASS_KIND, PASS_HIDDEN, PASS_REASONS } Reason;

/* The files that were passed over for one reason. */
typedef struct {
    size_t count;
    char *names;
} Passed;

typedef struct {
    uint64_t device, inode;
} FolderId;

typedef struct {
    const char *path, *index_file;
    int threads;
    Search *search; /* opened by the first document, so that a wrong path changes no index */
    Passed passed[PASS_REASONS];
    void *folders; /* those that were entered, as a tree of FolderId */
    Error *error;
} Indexer;

static bool add_document(Indexer *indexer, const char *name, Text title, Text text) {
    size_t next = 0;
    Text passage = passage_cut(text, &next);
    if (passage.size == 0)
        return true;
    if (!indexer->search)
        indexer->search = search_open(indexer->index_file, indexer->threads, indexer->error);
    bool is_current = false;
    bool ok = indexer->search && search_add_document(indexer->search, name, hash_then_text(0, text),
                                                     &is_current, indexer->error);
    TextCursor cursor = {.text = text};
    for (; ok && !is_current && passage.size > 0; passage = passage_cut(text, &next))
        ok = search_add_passage(indexer->search, title, passage,
                                text_code_point_at(&cursor, (size_t)(passage.bytes - text.bytes)),
                                indexer->error);
    return ok;
}

static bool check_name(const char *path, const char *name, Error *error) {
    return text_check(text_of(name), path, error) ||
           FAIL_INPUT(error, "%s: its name is not UTF-8. Rename it.", path);
}

/* One bad file does not keep the rest of a folder from being searched. */
static bool add_file(Indexer *indexer, const char *path, const char *name) {
    Error fault;
    Text text;
    char *bytes = check_name(path, name, &fault) ? document_read(path, &text, &fault) : NULL;
    if (!bytes && (fault.kind == ERROR_SYSTEM || path == indexer->path)) {
        *indexer->error = fault;
        return false;
    }
    if (!bytes)
        note("passed over %s", fault.message);
    else if (text_trim(text).size == 0)
        note("passed over %s: it has no text.", path);
    Text title = {name, (size_t)(strrchr(name, '.') - name)};
    bool ok = !bytes || add_document(indexer, name, title, text);
    free(bytes);
    return ok;
}

static bool pass_over(Indexer *indexer, Reason reason, const char *name) {
    Passed *passed = &indexer->passed[reason];
    if (passed->count++ >= MOST_NAMED)
        return true;
    char *before = passed->names;
    passed->names =
        memory_format(indexer->error, "%s%s%s", before ? before : "", before ? ", " : "", name);
    free(before);
    return passed->names != NULL;
}

static void note_passed(const Indexer *indexer) {
    static const char *const reasons[PASS_REASONS] = {
        [PASS_PDF] = "To make text of each PDF, run this there, with poppler-utils: "
                     "find . -iname '*.pdf' -exec pdftotext {} {}.txt \\;",
        [PASS_KIND] = "A document's name ends in " DOCUMENT_ENDINGS ".",
        [PASS_HIDDEN] = "A name that begins with a dot is hidden."};
    for (Reason reason = 0; reason < PASS_REASONS; reason++) {
        const Passed *passed = &indexer->passed[reason];
        char more[48] = "";
        if (passed->count > MOST_NAMED)
            snprintf(more, sizeof more, " and %zu more", passed->count - MOST_NAMED);
        if (passed->names)
            note("%s: passed over %s%s. %s", indexer->path, passed->names, more, reasons[reason]);
    }
}

static bool is_pdf(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot && strcasecmp(dot, ".pdf") == 0;
}

/* The command in the note adds an ending, since report.txt may be a file of the user's own. */
static bool pass_over_pdf(Indexer *indexer, const char *path, const char *name) {
    Path text;
    snprintf(text.text, sizeof text.text, "%s.txt", path);
    return file_exists(text.text) || pass_over(indexer, PASS_PDF, name);
}

static int compare_folders(const void *first, const void *second) {
    return memcmp(first, second, sizeof(FolderId));
}

/* Links can lead to one folder by any number of ways. Only the first is taken. */
static bool enter_folder(Indexer *indexer, FTS *walk, FTSENT *entry) {
    FolderId *id = memory_allocate(1, sizeof *id, indexer->error);
    if (!id)
        return false;
    *id = (FolderId){entry->fts_statp->st_dev, entry->fts_statp->st_ino};
    FolderId **known = tsearch(id, &indexer->folders, compare_folders);
    if (known && *known == id)
        return true;
    free(id);
    if (!known)
        return FAIL_SYSTEM(indexer->error, "%s: has too many folders for the memory.",
                           indexer->path);
    fts_set(walk, entry, FTS_SKIP);
    note("passed over %s: that folder is searched under another name.", entry->fts_path);
    return true;
}

static bool visit(Indexer *indexer, FTS *walk, FTSENT *entry) {
    if (entry->fts_info == FTS_DP)
        return true;
    errno = entry->fts_errno;
    if (entry->fts_level == 0)
        return entry->fts_info == FTS_D ? enter_folder(indexer, walk, entry)
                                        : file_cannot_read(indexer->path, indexer->error);
    const char *name = entry->fts_path + strlen(indexer->path);
    name += strspn(name, "/");
    if (*entry->fts_name == '.') {
        fts_set(walk, entry, FTS_SKIP);
        return pass_over(indexer, PASS_HIDDEN, name);
    }
    if (entry->fts_info == FTS_D || entry->fts_info == FTS_DC)
        return enter_folder(indexer, walk, entry);
    if (entry->fts_info == FTS_F)
        return document_has_ending(name) ? add_file(indexer, entry->fts_path, name)
               : is_pdf(name)            ? pass_over_pdf(indexer, entry->fts_path, name)
                                         : pass_over(indexer, PASS_KIND, name);
    note("passed over %s: %s.", entry->fts_path,
         entry->fts_errno                ? strerror(entry->fts_errno)
         : entry->fts_info == FTS_SLNONE ? "it is a link to nothing"
                                         : "it is a pipe or a device");
    return true;
}

static int compare_names(const FTSENT **first, const FTSENT **second) {
    return strcmp((*first)->fts_name, (*second)->fts_name);
}

static bool add_folder(Indexer *indexer) {
    FTS *walk = fts_open((char *[]){(char *)indexer->path, NULL}, FTS_LOGICAL, compare_names);
    if (!walk)
        return file_cannot_read(indexer->path, indexer->error);
    bool ok = true;
    for (FTSENT *entry; ok && (errno = 0, entry = fts_read(walk));)
        ok = visit(indexer, walk, entry);
    ok = ok && (errno == 0 || file_cannot_read(indexer->path, indexer->error));
    fts_close(walk);
    tdestroy(indexer->folders, free);
    note_passed(indexer);
    return ok;
}

/* A context that the file repeats is one document. */
static bool add_contexts(Indexer *indexer) {
    Dataset dataset;
    Index copies = {0};
    bool ok = dataset_read_for_scoring(&dataset, indexer->path, indexer->error);
    if (!ok)
        note("%s: is read as a data file, since a document's name ends in " DOCUMENT_ENDINGS ".",
             indexer->path);
    ok = ok && index_create(&copies, &dataset, BY_CONTEXT, indexer->error);
    for (size_t i = 0, number = 0; ok && i < dataset.context_count; i++) {
        if (index_add(&copies, i) != i)
            continue;
        char name[32];
        snprintf(name, sizeof name, "#%zu", number++);
        ok = add_document(indexer, name, text_of(""), dataset.contexts[i]);
    }
    index_free(&copies);
    dataset_free(&dataset);
    return ok;
}

static bool add_all(Indexer *indexer) {
    const char *path = indexer->path;
    if (!file_exists(path))
        return file_cannot_read(path, indexer->error);
    if (file_is_directory(path))
        return add_folder(indexer);
    if (is_pdf(path))
        return FAIL_INPUT(indexer->error,
                          "%s: is a PDF. Make text of it with pdftotext, from poppler-utils, and "
                          "name the result.",
                          path);
    return document_has_ending(path) ? add_file(indexer, path, basename(path))
                                     : add_contexts(indexer);
}

Search *collection_open(const char *path, const char *index_file, int threads, SearchCounts *counts,
                        Error *error) {
    Indexer indexer = {path, index_file, threads, .error = error};
    bool ok =
        add_all(&indexer) &&
        (indexer.search || FAIL_INPUT(error,
                                      "%s: has no text to search. Name a folder of files that "
                                      "end in " DOCUMENT_ENDINGS ", or a data file.",
                                      path)) &&
        search_finish(indexer.search, counts, error);
    for (Reason reason = 0; reason < PASS_REASONS; reason++)
        free(indexer.passed[reason].names);
    if (!ok)
        search_close(indexer.search);
    return ok ? indexer.search : NULL;
}
