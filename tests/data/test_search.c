/* Passages, the search over them, and the index as a file. */
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/numbers.h"
#include "data/search/search.h"
#include "tests/data/datasets.h"

typedef struct {
    Search *search;
    SearchCounts counts;
    TestPath index_file;
    Pool storage;
} Case;

static TestPath make_folder(const char *parent, const char *name) {
    TestPath path = path_in(parent, name);
    Error error = {0};
    assert_ok(file_make_directory(path.text, &error), &error);
    return path;
}

static void release(Case *test) {
    search_close(test->search);
    test->search = NULL;
    pool_free(&test->storage);
}

static void open_collection(Case *test, const char *path) {
    release(test);
    Error error = {0};
    test->search = collection_open(path, *test->index_file.text ? test->index_file.text : NULL, 2,
                                   &test->counts, &error);
    assert_ok(test->search, &error);
}

static Passages find(Case *test, Query query) {
    Error error = {0};
    Passages found;
    assert_ok(search_find(test->search, &query, 1, &found, &test->storage, &error), &error);
    return found;
}

/* The name of the best document, or "". */
static const char *best_for(Case *test, const char *question) {
    Passages found = find(test, (Query){text_of(question), .wanted = 1});
    return found.count > 0 ? found.items[0].document : "";
}

static TestPath write_documents(const char *parent) {
    TestPath folder = make_folder(parent, "documents");
    write_text(folder.text, "mill.txt", "\xEF\xBB\xBFThe mill was built by Ann Lee in 1871.\r\n");
    write_text(folder.text, "bridge.MD", "# Crossing\n\nBob sold the Café near the river.");
    write_text(make_folder(folder.text, "far/east").text, "wall.md", "长城始建于春秋战国时期。");
    write_text(folder.text, "tower.txt", "東京タワーは1958年に完成した。");
    write_text(folder.text, "seoul.txt", "서울은 대한민국의 수도이다.");
    write_text(folder.text, "health.txt", "The WHO has its seat in Geneva.");
    return folder;
}

static void words_are_found_in_any_form_and_script(void **state) {
    Case test = {0};
    open_collection(&test, write_documents(*state).text);
    static const char *const cases[][2] = {
        {"Who is building MILLS?", "mill.txt"},      {"cafe", "bridge.MD"},
        {"Where is the bridge?", "bridge.MD"},       {"长城是什么时候建的？", "far/east/wall.md"},
        {"タワーはいつ完成しましたか", "tower.txt"}, {"서울의 인구", "seoul.txt"},
        {"Where is the WHO?", "health.txt"},         {"Who was the?", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(best_for(&test, cases[i][0]), cases[i][1]);
    release(&test);
}

static void a_question_is_never_query_syntax(void **state) {
    Case test = {0};
    open_collection(&test, write_documents(*state).text);
    static const char *const questions[] = {"\"mill",
                                            "NOT mill",
                                            "mill AND unicorn",
                                            "words: mill*",
                                            "NEAR(mill x",
                                            "-mill ^ {x}",
                                            "mill'); DROP TABLE passages; --"};
    for (size_t i = 0; i < COUNT_OF(questions); i++)
        assert_string_equal(best_for(&test, questions[i]), "mill.txt");
    assert_string_equal(best_for(&test, "\"*\" ()"), "");
    release(&test);
}

static void a_small_collection_is_given_whole(void **state) {
    Case test = {0};
    open_collection(&test, write_documents(*state).text);
    Passages found = find(&test, (Query){text_of("river"), .wanted = 6});
    assert_int_equal(found.count, 6);
    assert_string_equal(found.items[0].document, "bridge.MD");
    assert_true(found.items[0].score > 0 && found.items[1].score == 0);
    release(&test);
}

static void common_words_count_without_being_searched(void **state) {
    (void)state;
    Error error = {0};
    Case test = {.search = search_open(NULL, 1, &error)};
    bool ok = test.search && search_add_document(test.search, "", 0, &(bool){false}, &error);
    for (size_t i = 0; ok && i < 40; i++)
        ok = search_add_passage(test.search, text_of(""),
                                text_of(i == 0   ? "mill snow"
                                        : i == 1 ? "mill rain"
                                        : i < 10 ? "rain snow"
                                                 : "sun snow"),
                                i, &error);
    assert_ok(ok && search_finish(test.search, &test.counts, &error), &error);
    Passages thorough = find(&test, (Query){text_of("rain mill"), .wanted = 2});
    Passages quick = find(&test, (Query){text_of("rain mill"), 2, .effort = 2});
    assert_int_equal(quick.count, 2);
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(quick.items[i].number, 1 - i);
        assert_near(quick.items[i].score, thorough.items[i].score, 1e-9);
    }
    Query skipping = {text_of("mill"), 2, .skip_first = 1, .skip_count = 1};
    assert_int_equal(find(&test, skipping).count, 1);
    assert_int_equal(find(&test, skipping).items[0].number, 0);
    release(&test);
}

static size_t repeat(char *text, size_t size, const char *piece, int count) {
    for (int i = 0; i < count; i++)
        size = (size_t)(stpcpy(text + size, piece) - text);
    return size;
}

static void a_passage_is_a_paragraph_with_its_heading(void **state) {
    (void)state;
    char text[2048];
    size_t first = repeat(text, repeat(text, 0, "Short.\r\n\r\n", 1), "Wrapped line\r\n", 40);
    size_t second = repeat(text, first, "\r\n", 1);
    size_t size = repeat(text, repeat(text, second, "# Heading", 50), "\n\nIts text.\n", 1);
    size_t next = 0;
    assert_int_equal(passage_cut((Text){text, size}, &next).size, first - 2);
    assert_int_equal(next, second);
    assert_true(text_ends_with(passage_cut((Text){text, size}, &next), "Heading\n\nIts text."));
    assert_int_equal(passage_cut((Text){text, size}, &next).size, 0);
}

static void a_long_paragraph_is_cut_into_passages_that_overlap(void **state) {
    (void)state;
    static const char *const pieces[] = {"It rained all day. ", "word ", "下了一天雨。", "雨"};
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        static char bytes[1 << 16];
        Text text = {bytes, repeat(bytes, 0, pieces[i], 2000)};
        const char *end = NULL;
        size_t next = 0;
        for (Text passage; (passage = passage_cut(text, &next)).size > 0;) {
            assert_true(passage.size <= 1600 && text_starts_with(passage, pieces[i]));
            assert_true(!end || passage.bytes + 100 <= end);
            end = passage.bytes + passage.size;
        }
        assert_ptr_equal(end, bytes + text_trim(text).size);
    }
}

static void a_passage_knows_where_it_starts(void **state) {
    char text[1024];
    repeat(text, repeat(text, 0, "é", 300), "\r\n\r\n  The mill.", 1);
    Case test = {0};
    open_collection(&test, write_text(*state, "one.txt", text).text);
    Passage passage = find(&test, (Query){text_of("mill"), .wanted = 1}).items[0];
    assert_string_equal(passage.document, "one.txt");
    assert_int_equal(passage.start, 306);
    assert_true(text_equal(passage.text, text_of("The mill.")));
    release(&test);
}

static void a_folder_is_read_once_however_many_links_lead_there(void **state) {
    TestPath folder = write_documents(*state);
    static const char *const links[][2] = {
        {"far", "near"}, {"east", "far/west"}, {"../..", "far/east/top"}, {"../apart", "other"}};
    write_text(make_folder(*state, "apart").text, "harbour.txt", "A harbour.");
    for (size_t i = 0; i < COUNT_OF(links); i++)
        assert_int_equal(symlink(links[i][0], path_in(folder.text, links[i][1]).text), 0);
    Case test = {0};
    open_collection(&test, folder.text);
    assert_int_equal(test.counts.documents, 7);
    assert_string_equal(best_for(&test, "harbour"), "other/harbour.txt");
    release(&test);
}

static void a_data_files_contexts_are_documents(void **state) {
    Case test = {0};
    open_collection(
        &test,
        write_text(*state, "data.csv", "context,question\nrain,a\nsnow,b\nrain,c\nmill,d\n").text);
    assert_int_equal(test.counts.documents, 3);
    assert_string_equal(best_for(&test, "mill"), "#2");
    release(&test);
}

static void an_index_takes_in_only_what_changed(void **state) {
    TestPath folder = write_documents(*state);
    Case test = {.index_file = path_in(*state, "index")};
    open_collection(&test, folder.text);
    assert_int_equal(test.counts.added, 6);
    struct stat status;
    assert_int_equal(stat(test.index_file.text, &status), 0);
    assert_int_equal(status.st_mode & (S_IRWXG | S_IRWXO), 0);
    write_text(folder.text, "health.txt", "The WHO has its seat in Zurich.");
    write_text(folder.text, "new.txt", "A harbour.");
    assert_int_equal(unlink(path_in(folder.text, "mill.txt").text), 0);
    open_collection(&test, folder.text);
    SearchCounts expected = {.documents = 6, .passages = 6, .added = 2, .removed = 1};
    assert_memory_equal(&test.counts, &expected, sizeof expected);
    assert_string_equal(best_for(&test, "Geneva, 1871"), "");
    assert_string_equal(best_for(&test, "Zurich"), "health.txt");
    assert_string_equal(best_for(&test, "harbour"), "new.txt");

    Case second = {.index_file = test.index_file}; /* beside the first, since nothing has changed */
    open_collection(&second, folder.text);
    assert_int_equal(second.counts.added + second.counts.removed, 0);
    release(&second);
    release(&test);
}

static void assert_not_opened(const char *path, TestPath index_file, const char *message) {
    Error error = {0};
    size_t sizes[2] = {0};
    char *before = file_read(index_file.text, &sizes[0], &error);
    assert_null(collection_open(path, index_file.text, 1, &(SearchCounts){0}, &error));
    assert_error(&error, ERROR_INPUT, message);
    char *after = file_read(index_file.text, &sizes[1], &error);
    assert_int_equal(!before, !after);
    assert_int_equal(sizes[0], sizes[1]);
    assert_true(!before || !after || memcmp(before, after, sizes[0]) == 0);
    free(before);
    free(after);
}

/* The fixture's copy, with one byte set if `offset` is not 0. */
static TestPath copy_fixture(const char *folder, size_t offset, char byte) {
    Error error = {0};
    size_t size = 0;
    char *bytes = file_read("tests/fixtures/search/index-1.sqlite", &size, &error);
    assert_ok(bytes, &error);
    if (offset > 0)
        bytes[offset] = byte;
    assert_ok(file_write(folder, "index", bytes, size, &error), &error);
    free(bytes);
    return path_in(folder, "index");
}

#define FIXTURE_DOCUMENTS "tests/fixtures/search/documents"

static void a_refusal_changes_no_file(void **state) {
    enum { FORMAT_BYTE = 63, APPLICATION_BYTE = 71 };
    assert_not_opened(FIXTURE_DOCUMENTS, write_text(*state, "notes", "Mine."), "is not an index");
    assert_not_opened(FIXTURE_DOCUMENTS, make_folder(*state, "folder"), "is not an index");
    assert_not_opened(FIXTURE_DOCUMENTS, copy_fixture(*state, APPLICATION_BYTE, 0), "not an index");
    assert_not_opened(FIXTURE_DOCUMENTS, copy_fixture(*state, FORMAT_BYTE, 2), "of format 2");
    assert_not_opened(path_in(*state, "folder").text, copy_fixture(*state, 0, 0), "has no text");
    write_text(*state, "my-journal", "Dear diary");
    assert_not_opened(FIXTURE_DOCUMENTS, path_in(*state, "my"), "needs for its journal");
}

/* If a new index finds other passages or scores than the stored one, the format has changed. */
static void a_stored_index_is_current(void **state) {
    Case stored = {.index_file = copy_fixture(*state, 0, 0)};
    Case fresh = {0};
    open_collection(&stored, FIXTURE_DOCUMENTS);
    open_collection(&fresh, FIXTURE_DOCUMENTS);
    assert_int_equal(stored.counts.added + stored.counts.removed, 0);
    Query query = {text_of("Who repaired the café's 灯塔 lamps?"), .wanted = 20};
    Passages old = find(&stored, query);
    Passages new = find(&fresh, query);
    assert_true(old.count == 3 && new.count == 3 && old.items[0].score > 0);
    for (size_t i = 0; i < old.count; i++) {
        assert_true(text_equal(old.items[i].text, new.items[i].text));
        assert_near(old.items[i].score, new.items[i].score, 1e-9);
    }
    release(&fresh);
    release(&stored);
}

/* So much is written that SQLite's cache spills into the file before the transaction ends. */
static void add_much_and_die(const char *index_file) {
    static char text[1 << 20];
    memset(text, '-', sizeof text);
    Error error;
    Search *search = search_open(index_file, 1, &error);
    bool ok = search && search_add_document(search, "lighthouse.md", 1, &(bool){false}, &error);
    for (int i = 0; ok && i < 24; i++)
        ok = search_add_passage(search, text_of(""), (Text){text, sizeof text}, 0, &error);
    raise(ok ? SIGKILL : SIGABRT);
}

static void an_index_survives_a_kill(void **state) {
    Case test = {.index_file = copy_fixture(*state, 0, 0)};
    off_t size = size_of_file(test.index_file.text);
    pid_t child = fork();
    if (child == 0)
        add_much_and_die(test.index_file.text);
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(WTERMSIG(status), SIGKILL);
    assert_true(size_of_file(test.index_file.text) > size);
    open_collection(&test, FIXTURE_DOCUMENTS);
    assert_int_equal(test.counts.added, 0);
    assert_string_equal(best_for(&test, "lamp"), "lighthouse.md");
    release(&test);
}

static void a_row_may_name_its_document(void **state) {
    write_documents(*state);
    TestPath inline_rows = write_text(
        *state, "inline.csv",
        "context,question,answer\n\"The mill was built by Ann Lee in 1871.\r\n\",Who?,Ann\n"
        "\"The mill was built by Ann Lee in 1871.\r\n\",When?,1871\n"
        "The WHO has its seat in Geneva.,Where?,Geneva\n");
    TestPath named =
        write_text(*state, "named.csv",
                   "Document,question,answer\ndocuments/mill.txt,Who?,Ann\n"
                   " documents/mill.txt ,When?,1871\ndocuments/health.txt,Where?,Geneva\n");
    assert_true(hash_of(named) == hash_of(inline_rows));
    assert_refused(write_text(*state, "bad.csv", "document,question\nabsent.txt,Who?\n"),
                   "absent.txt: cannot be read");
    static const char *const names[] = {"../mill.txt", "documents/../../x.txt", "/x.txt",
                                        "named.csv", "Ann built it."};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char row[128];
        snprintf(row, sizeof row, "{'document': '%s', 'question': 'Who?'}", names[i]);
        assert_refused(write_quoted(*state, "bad.json", row), "from the data file's folder down");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(words_are_found_in_any_form_and_script),
        scratch_test(a_question_is_never_query_syntax),
        scratch_test(a_small_collection_is_given_whole),
        cmocka_unit_test(common_words_count_without_being_searched),
        cmocka_unit_test(a_passage_is_a_paragraph_with_its_heading),
        cmocka_unit_test(a_long_paragraph_is_cut_into_passages_that_overlap),
        scratch_test(a_passage_knows_where_it_starts),
        scratch_test(a_folder_is_read_once_however_many_links_lead_there),
        scratch_test(a_data_files_contexts_are_documents),
        scratch_test(an_index_takes_in_only_what_changed),
        scratch_test(a_refusal_changes_no_file),
        scratch_test(a_stored_index_is_current),
        scratch_test(an_index_survives_a_kill),
        scratch_test(a_row_may_name_its_document),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
