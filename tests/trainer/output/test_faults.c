/* A run is stopped at each of its file operations in turn, by a kill and by a full disk, and at
 * each line of its log by a signal. Each time the folder must hold the old model or the new one,
 * whole, or none; and --resume must end with the files of the run that was never stopped. */
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/numbers.h"
#include "tests/trainer/output/faults.h"
#include "tests/trainer/toy.h"
#include "trainer/output/folder.h"

/* A start under AddressSanitizer takes several times as long, so only every so many are tried. */
#ifdef __SANITIZE_ADDRESS__
enum { STRIDE = 7 };
#else
enum { STRIDE = 1 };
#endif

/* SQuAD 2.0, so that the config changes once more, along with the answers. */
#define RUN                                                                                        \
    "train" TOY_MODEL "--train_file train2.json --predict_file dev2.json --global_batch_size 2 "   \
    "--learning_rate 1e-2 --n_best_size 1 --threads 1 --output_dir out "
#define SAVING RUN "--save_steps 2 --eval_steps 2 --keep_best "

typedef struct {
    const char *earlier; /* the run that leaves the folder as it is found, or NULL */
    const char *run;
    const char *mine; /* the name of another program's file in the folder */
    bool discards_save;
} Scenario;

/* As cp -a does, which would take as long to start as a run. */
static void copy_file(const char *from, const char *to, const char *name) {
    struct stat status;
    assert_int_equal(stat(path_in(from, name).text, &status), 0);
    toy_copy(from, name, to, name);
    const struct timespec times[] = {status.st_atim, status.st_mtim};
    assert_int_equal(utimensat(AT_FDCWD, path_in(to, name).text, times, 0), 0);
}

static void copy_files(const char *from, const char *to) {
    Listing listing;
    Error absent;
    file_list(&listing, from, &absent);
    for (int i = 0; i < listing.count; i++)
        if (!file_is_directory(path_in(from, listing.entries[i]->d_name).text))
            copy_file(from, to, listing.entries[i]->d_name);
    listing_free(&listing);
}

/* Moves "out" to `name`, and makes it again as "old" is. */
static void renew_output(const char *folder, const char *name) {
    assert_int_equal(rename(path_in(folder, "out").text, path_in(folder, name).text), 0);
    const char *parts[] = {".", STATE_FOLDER, EVENTS_FOLDER};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        copy_files(path_in(path_in(folder, "old").text, parts[i]).text,
                   path_in(path_in(folder, "out").text, parts[i]).text);
}

static bool holds(const char *folder, const char *output, const char *name) {
    return file_exists(path_in(path_in(folder, output).text, name).text);
}

static bool is_as_in(const char *folder, const char *other, const char *name) {
    return holds(folder, "out", name) && holds(folder, other, name) &&
           toy_files_equal(folder, path_in("out", name).text, path_in(other, name).text);
}

static cJSON *read_config_without_threshold(const char *folder, const char *output) {
    cJSON *config = toy_read_json(folder, path_in(output, "config.json").text);
    cJSON_DeleteItemFromObject(json_member(config, "bert_squad"), "null_score_diff_threshold");
    return config;
}

/* The first name of a file with one of `roles` that `from` has and that differs between "out" and
 * `other`, or an empty one. */
static TestPath find_difference(const char *folder, const char *from, const char *other,
                                unsigned roles, const char *except) {
    Listing listing;
    Error error;
    assert_ok(file_list(&listing, path_in(folder, from).text, &error), &error);
    TestPath different = {""};
    for (int i = 0; i < listing.count && !*different.text; i++) {
        const char *name = listing.entries[i]->d_name;
        if (file_role(name) & roles && strcmp(name, except) != 0 && !is_as_in(folder, other, name))
            different = path_in(other, name);
    }
    listing_free(&listing);
    return different;
}

/* All of its model, nothing of another's, and no answers but its own. */
static bool holds_model_of(const char *folder, const char *other) {
    unsigned model = FILE_WEIGHTS | FILE_MODEL_PART;
    if (!is_as_in(folder, other, WEIGHTS_FILE) ||
        *find_difference(folder, other, other, model, "config.json").text ||
        *find_difference(folder, "out", other, model | FILE_ANSWERS, "config.json").text)
        return false;
    cJSON *configs[] = {read_config_without_threshold(folder, "out"),
                        read_config_without_threshold(folder, other)};
    bool same = cJSON_Compare(configs[0], configs[1], true);
    cJSON_Delete(configs[0]);
    cJSON_Delete(configs[1]);
    return same;
}

static bool was_moved_aside(const char *folder, const char *name) {
    glob_t found = {0};
    glob(path_in(path_in(folder, "out/earlier-*").text, name).text, 0, NULL, &found);
    bool kept = found.gl_pathc == 1 && size_of_file(found.gl_pathv[0]) == (off_t)strlen("mine");
    globfree(&found);
    return kept;
}

/* NULL if all is well. */
static const char *judge_stop(const char *folder, const Trace *trace, Fault fault) {
    if (fault == FAULT_KILL ? trace->status != -1 : trace->status < 0)
        return "the run ended in the wrong way";
    if (trace->status == 0 && !holds(folder, "out", "metrics.json"))
        return "the run failed in silence";
    bool whole = !holds(folder, "out", WEIGHTS_FILE) || holds_model_of(folder, "new") ||
                 holds_model_of(folder, "old");
    return whole ? NULL : "the folder holds a mixture";
}

static int count_lines_after(const Trace *trace, int at) {
    int lines = 0;
    for (int i = at + 1; i < trace->count; i++)
        lines += trace->operations[i].kind == OPERATION_LOG;
    return lines;
}

/* The line that the signal came at may be tried twice, as its system call starts again. After the
 * last score a run has its answers already, and so finishes. */
static const char *judge_signal(const Scenario *scenario, const Trace *uncut, const Trace *trace,
                                int at) {
    bool finishes = strstr(scenario->run, "--eval_steps") && count_lines_after(uncut, at) == 0;
    bool as_due = trace->status == (finishes ? 0 : 1) && count_lines_after(trace, at) <= 1;
    return as_due ? NULL : "the run did not end where it should";
}

static const char *judge_resume(const char *folder, const Scenario *scenario) {
    /* --resume never discards another run's save, so a run that had not yet is simply repeated. */
    bool begun = !(scenario->discards_save && is_as_in(folder, "old", STATE_PATH));
    char line[512];
    snprintf(line, sizeof line, "%s %s", scenario->run, begun ? "--resume" : "");
    Trace trace;
    faults_run(&trace, folder, line, FAULT_NONE, 0);
    if (trace.status != 0)
        return "the run cannot be resumed";
    if (*find_difference(folder, "new", "new", ~0U, RECORD_FILE).text ||
        !holds_model_of(folder, "new"))
        return "the resumed run ends with other files";
    return was_moved_aside(folder, scenario->mine) ? NULL : "another program's file is lost";
}

static bool is_sync(const Trace *trace, int index) {
    return index < trace->count && trace->operations[index].kind == OPERATION_SYNC;
}

/* What a power cut needs: content is on the disk before its name, and the weights leave before
 * anything else does and arrive after it. */
static void assert_synced_in_order(const Trace *trace) {
    for (int i = 1; i < trace->count; i++) {
        const Operation *operation = &trace->operations[i];
        bool weights = strstr(operation->path, "/" WEIGHTS_FILE);
        bool renames = operation->kind == OPERATION_RENAME;
        if ((weights && !is_sync(trace, i + 1)) ||
            (renames && (weights || strstr(operation->path, ".partial")) &&
             !(is_sync(trace, i - 1) && is_sync(trace, i + 1))))
            fail_msg("operation %d, on %s, lacks a sync beside it", i, operation->path);
    }
}

/* A kill at a sync, or a full disk at a removal, leaves just what it does at the next operation. */
static bool is_tried(Fault fault, OperationKind kind) {
    return fault == FAULT_KILL        ? kind != OPERATION_SYNC
           : fault == FAULT_FULL_DISK ? kind != OPERATION_REMOVE
                                      : kind == OPERATION_LOG;
}

static void stop_once(const char *folder, const Scenario *scenario, const Trace *uncut, Fault fault,
                      int at) {
    static const char *const faults[] = {
        [FAULT_KILL] = "a kill", [FAULT_FULL_DISK] = "a full disk", [FAULT_SIGUSR1] = "SIGUSR1"};
    Trace trace;
    faults_run(&trace, folder, scenario->run, fault, at);
    const char *problem = judge_stop(folder, &trace, fault);
    if (!problem && fault == FAULT_SIGUSR1)
        problem = judge_signal(scenario, uncut, &trace, at);
    if (!problem)
        problem = judge_resume(folder, scenario);
    if (problem)
        fail_msg("after %s at operation %d, %s:\n%s", faults[fault], at, problem,
                 toy_read(folder, "output"));
    renew_output(folder, "used");
    void *used = strdup(path_in(folder, "used").text);
    assert_int_equal(scratch_remove(&used), 0);
}

static void stop_everywhere(const char *folder, Scenario scenario) {
    write_quoted(folder, "config.json",
                 "{'model_type':'bert','vocab_size':20,'hidden_size':4,'num_hidden_layers':1,"
                 "'num_attention_heads':1,'intermediate_size':4,'max_position_embeddings':32}");
    if (scenario.earlier)
        toy_run(folder, scenario.earlier);
    write_text(folder, "mine", "mine");
    toy_copy(folder, "mine", path_in(folder, "out").text, scenario.mine);
    renew_output(folder, "old");
    Trace uncut;
    faults_run(&uncut, folder, scenario.run, FAULT_NONE, 0);
    assert_int_equal(uncut.status, 0);
    assert_synced_in_order(&uncut);
    assert_false(is_as_in(folder, "old", WEIGHTS_FILE));
    renew_output(folder, "new");
    int stops = 0;
    for (Fault fault = FAULT_KILL; fault <= FAULT_SIGUSR1; fault++)
        for (int at = 0; at < uncut.count; at++)
            if (is_tried(fault, uncut.operations[at].kind) && stops++ % STRIDE == 0)
                stop_once(folder, &scenario, &uncut, fault, at);
    printf("%d operations, %d of %d stops tried\n", uncut.count, DIVIDE_UP(stops, STRIDE), stops);
}

static void a_fresh_run(void **state) {
    stop_everywhere(*state, (Scenario){.run = RUN "--max_steps 2", .mine = LOG_FILE});
}

static void an_overwrite(void **state) {
    write_text(*state, "other.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\nowl\ncat\nred\nblue\n");
    stop_everywhere(*state, (Scenario){SAVING "--max_steps 1 --vocab_file other.txt --dropout 0",
                                       SAVING "--max_steps 3 --overwrite_output_dir",
                                       "special_tokens_map.json", .discards_save = true});
}

static void a_resume(void **state) {
    stop_everywhere(*state, (Scenario){SAVING "--max_steps 1", SAVING "--max_steps 3 --resume",
                                       .mine = "vocab.json"});
}

int main(void) {
    if (!faults_are_possible())
        return TEST_SKIPPED;
    if (access("/dev/shm", W_OK) == 0) /* On a disk, most of the time would go to its journal. */
        setenv("TMPDIR", "/dev/shm", true);
    const struct CMUnitTest tests[] = {
        toy_test(a_fresh_run),
        toy_test(an_overwrite),
        toy_test(a_resume),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
