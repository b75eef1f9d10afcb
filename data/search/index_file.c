/* The index as a file, and how it is brought up to date.
 *
 *     documents   a name, and the hash of the content that was indexed
 *     passages    a document's pieces: where each starts, and its text
 *     terms       FTS5's table, with a row for each passage
 *
 * SQLite's journal makes each transaction whole, and one ends only between two documents. The
 * file's header says whose it is, and in which format. */
#include "data/search/internal.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/task.h"

/* The format covers the tables, the cutting of passages and the choice of terms. */
#define INDEX_FORMAT 1
#define APPLICATION_ID 0x42537149 /* "BSqI" */
#define SPELL(number) #number
#define SET_PRAGMA(name, value) "PRAGMA " #name " = " SPELL(value) ";"
#define STAMP SET_PRAGMA(user_version, INDEX_FORMAT) SET_PRAGMA(application_id, APPLICATION_ID)

static const char SCHEMA[] =
    "BEGIN;"
    "CREATE TABLE documents (id INTEGER PRIMARY KEY, name TEXT UNIQUE, hash INTEGER);"
    "CREATE TABLE passages (id INTEGER PRIMARY KEY, document INTEGER, start INTEGER, text TEXT);"
    "CREATE INDEX passages_by_document ON passages (document);"
    "CREATE VIRTUAL TABLE terms USING fts5 (words, tokenize = 'porter ascii');" STAMP "COMMIT";

enum { TRANSACTION_BYTES = 8 << 20 }; /* of text: what a kill may cost is about a second */

/* The start of a database's file, whose numbers are big-endian. */
typedef struct {
    char magic[16];
    uint32_t before[11], user_version, between, application_id;
} FileHeader;

/* Whether it is a regular file, in which case what it lacks of a header is zeroed. */
static bool read_header(const char *path, FileHeader *header) {
    *header = (FileHeader){0};
    struct stat status;
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool ok = file >= 0 && fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
              read(file, header, sizeof *header) >= 0;
    if (file >= 0)
        close(file);
    return ok;
}

/* SQLite deletes what has these names, unless it is a journal, which begins in one of two ways. */
static bool check_neighbours(const char *path, Error *error) {
    static const char *const suffixes[] = {"-journal", "-wal"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        Path other;
        FileHeader start;
        snprintf(other.text, sizeof other.text, "%s%s", path, suffixes[i]);
        if (read_header(other.text, &start) && memcmp(start.magic, "\xD9\xD5\x05\xF9", 4) != 0 &&
            memcmp(start.magic, "\0\0\0\0\0\0\0", 8) != 0)
            return FAIL_INPUT(error,
                              "%s: has a name that the index needs for its journal. Name another "
                              "--index_file.",
                              other.text);
    }
    return true;
}

/* The file is read as bytes, since SQLite may write to any database that it opens. An empty one is
 * what a kill leaves of a new index. That holds the documents' text, so only its owner may read it.
 */
static bool claim_file(const char *path, Error *error) {
    if (!check_neighbours(path, error))
        return false;
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file >= 0)
        close(file);
    else if (errno != EEXIST)
        return FAIL_INPUT(error, "%s: cannot be created: %s. Name another --index_file.", path,
                          strerror(errno));
    if (access(path, R_OK) != 0)
        return file_cannot_read(path, error);
    FileHeader header;
    if (!read_header(path, &header) ||
        (file_size(path) > 0 && ntohl(header.application_id) != APPLICATION_ID))
        return FAIL_INPUT(error,
                          "%s: is not an index that bert-squad made, and is left as it is. Name "
                          "another --index_file.",
                          path);
    return ntohl(header.user_version) <= INDEX_FORMAT ||
           FAIL_INPUT(error,
                      "%s: is an index of format %u, and this release knows only up to %d. Use the "
                      "release that made it, or name another --index_file.",
                      path, ntohl(header.user_version), INDEX_FORMAT);
}

static void connect_all(Search *search, const char *path, const char *name, size_t count) {
    while (search->connection_count < count) {
        Database *database = &search->connections[search->connection_count++];
        *database = (Database){&search->library, .name = name};
        sql_open(database, path);
    }
}

/* The file loses its name at once, so it goes with the process. If the folder cannot take it, the
 * index lies in memory, which only one connection can reach. */
static void connect_to_scratch(Search *search, size_t count) {
    Path path = path_join(bulk_directory(), "bert-squad-XXXXXX");
    int file = mkostemp(path.text, O_CLOEXEC);
    if (file < 0) {
        connect_all(search, ":memory:", "the search's index", 1);
        return;
    }
    close(file);
    connect_all(search, path.text, bulk_directory(), count);
    unlink(path.text);
    sql_script(search->connections, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
}

Search *search_open(const char *index_file, int threads, Error *error) {
    Search *search = memory_allocate(1, sizeof *search, error);
    if (!search || !sql_load(&search->library, error) ||
        (index_file && !claim_file(index_file, error))) {
        free(search);
        return NULL;
    }
    size_t count = threads > 0 ? (size_t)threads : task_cores();
    count = MIN_OF(count, MOST_CONNECTIONS);
    if (index_file) /* By itself, a name such as "file:x" or ":memory:" means more to SQLite. */
        connect_all(search, path_join(*index_file == '/' ? "" : ".", index_file).text, index_file,
                    count);
    else
        connect_to_scratch(search, count);
    for (size_t i = 0; i < search->connection_count; i++)
        sql_script(&search->connections[i],
                   "PRAGMA busy_timeout = 3000; PRAGMA cache_size = -16384;"
                   "PRAGMA temp_store = MEMORY");
    Database *writer = search->connections;
    if (!sql_run(writer, "SELECT 1 FROM sqlite_master", ""))
        sql_script(writer, SCHEMA);
    sql_script(writer, "CREATE TEMP TABLE given (id INTEGER PRIMARY KEY); BEGIN");
    if (sql_check(writer, error))
        return search;
    search_close(search);
    return NULL;
}

void search_close(Search *search) {
    if (!search)
        return;
    for (size_t i = 0; i < search->connection_count; i++)
        sql_close(&search->connections[i]);
    terms_free(&search->terms);
    free(search);
}

static void remove_document(Database *writer, int64_t id) {
    sql_run(writer, "DELETE FROM terms WHERE rowid IN (SELECT id FROM passages WHERE document = ?)",
            "i", id);
    sql_run(writer, "DELETE FROM passages WHERE document = ?", "i", id);
    sql_run(writer, "DELETE FROM documents WHERE id = ?", "i", id);
}

bool search_add_document(Search *search, const char *name, uint64_t hash, bool *is_current,
                         Error *error) {
    static const char find[] = "SELECT id, hash FROM documents WHERE name = ?";
    Database *writer = search->connections;
    if (search->unsaved_bytes >= TRANSACTION_BYTES) {
        sql_script(writer, "COMMIT; BEGIN");
        search->unsaved_bytes = 0;
    }
    bool is_known = sql_run(writer, find, "t", text_of(name));
    *is_current = is_known && (uint64_t)sql_integer(writer, 1) == hash;
    if (is_known && !*is_current)
        remove_document(writer, sql_integer(writer, 0));
    if (!*is_current) {
        sql_run(writer, "INSERT INTO documents (name, hash) VALUES (?, ?)", "ti", text_of(name),
                (int64_t)hash);
        sql_run(writer, find, "t", text_of(name));
        search->counts.added++;
    }
    search->counts.documents++;
    search->document = sql_integer(writer, 0);
    sql_run(writer, "INSERT OR IGNORE INTO given VALUES (?)", "i", search->document);
    return sql_check(writer, error);
}

bool search_add_passage(Search *search, Text title, Text text, size_t start, Error *error) {
    Database *writer = search->connections;
    Terms *terms = &search->terms;
    terms->size = 0;
    if (!terms_append(terms, title, error) || !terms_append(terms, text, error))
        return false;
    sql_run(writer, "INSERT INTO passages (document, start, text) VALUES (?, ?, ?)", "iit",
            search->document, (int64_t)start, text);
    sql_run(writer, "INSERT INTO terms (rowid, words) VALUES (last_insert_rowid(), ?)", "t",
            (Text){terms->bytes, terms->size});
    search->unsaved_bytes += text.size;
    return sql_check(writer, error);
}

bool search_finish(Search *search, SearchCounts *counts, Error *error) {
    Database *writer = search->connections;
    for (int64_t id = 0;
         sql_run(writer, "SELECT id FROM documents WHERE id > ? AND id NOT IN given ORDER BY id",
                 "i", id);
         search->counts.removed++)
        remove_document(writer, id = sql_integer(writer, 0));
    sql_script(writer, "COMMIT");
    /* A transaction that has read holds its lock until it ends. */
    for (size_t i = 0; i < search->connection_count; i++) {
        sql_script(&search->connections[i], "BEGIN; SELECT 1 FROM documents LIMIT 1");
        if (!sql_check(&search->connections[i], error))
            return false;
    }
    if (sql_run(writer, "SELECT count(*) FROM passages", ""))
        search->counts.passages = (size_t)sql_integer(writer, 0);
    *counts = search->counts;
    return sql_check(writer, error);
}

const char *search_library_version(Error *error) {
    SqlLibrary library;
    return sql_load(&library, error) ? library.libversion() : NULL;
}
