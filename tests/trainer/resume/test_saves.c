/* What guards the output folder and the state in it. */
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/numbers.h"
#include "tests/trainer/process.h"
#include "tests/trainer/toy.h"

#define SAVING TOY_TRAIN "--output_dir out --save_steps 4 "
#define RESUMING SAVING "--resume "

enum { ECHO_PASSED_MICROSECONDS = 1100000 }; /* A sooner SIGINT counts as the same press. */

typedef struct {
    char *bytes;
    size_t size;
} Content;

static Content read_content(const char *folder, const char *name) {
    Error error = {0};
    Content content = {0};
    content.bytes = file_read(path_in(folder, name).text, &content.size, &error);
    assert_ok(content.bytes, &error);
    return content;
}

static void write_content(const char *folder, const char *name, Content content) {
    Error error = {0};
    assert_ok(file_make_directory(folder, &error), &error);
    assert_ok(file_write(folder, name, content.bytes, content.size, &error), &error);
}

static void refused(const char *folder, const char *arguments, const char *message_part) {
    toy_copy(folder, "out/log.jsonl", folder, "log.before");
    toy_copy(folder, "out/run.json", folder, "run.before");
    toy_fail(folder, arguments, 2, message_part);
    assert_true(toy_files_equal(folder, "out/log.jsonl", "log.before"));
    assert_true(toy_files_equal(folder, "out/run.json", "run.before"));
}

static void a_finished_model_is_replaced_only_with_the_flag(void **state) {
    toy_run(*state, TOY_TRAIN "--output_dir out --max_steps 2 --predict_file dev.json");
    assert_false(file_exists(path_in(*state, "out/state").text));
    refused(*state, TOY_TRAIN "--output_dir out", "out: holds a finished model");
    refused(*state, RESUMING, "out: holds a finished model with other inputs, settings or steps");
    toy_run(*state, SAVING "--max_steps 5 --overwrite_output_dir");
    assert_false(file_exists(path_in(*state, "out/metrics.json").text));

    refused(*state, SAVING, "out: holds a saved run. Add --resume");
    toy_run(*state, TOY_TRAIN "--output_dir out --max_steps 2 --overwrite_output_dir");
    assert_false(file_exists(path_in(*state, "out/state").text));
    refused(*state,
            TOY_TRAIN "--model_file out/model.safetensors --output_dir out/ --overwrite_output_dir",
            "holds the model to start from");
}

static void the_starting_model_keeps_its_config(void **state) {
    toy_run(*state, TOY_TRAIN "--output_dir out --max_steps 1");
    assert_int_equal(rename(path_in(*state, "out/model.safetensors").text,
                            path_in(*state, "out/mine.safetensors").text),
                     0);
    refused(*state, TOY_TRAIN "--model_file out/mine.safetensors --output_dir ./out",
            "holds the model to start from");
    refused(*state, TOY_TRAIN "--model_config out/config.json --output_dir out",
            "out/config.json: is this run's --model_config");
}

static void a_requeued_job_that_has_finished_changes_nothing(void **state) {
#define REQUEUED TOY_TRAIN "--predict_file dev.json --max_steps 3 --resume --output_dir out "
    const char *lines[] = {REQUEUED, REQUEUED "--cpu_ranks 2", REQUEUED "--overwrite_output_dir"};
    Run first = toy_run(*state, REQUEUED);
    assert_contains(first.out, "\"f1\"");
    toy_copy(*state, "out/run.json", *state, "run.first");
    toy_run(*state, "predict --gpus 0 --model_file out/model.safetensors --predict_file dev2.json "
                    "--output_dir out");
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        Run again = toy_run(*state, lines[i]);
        assert_contains(again.err, "out: this run has already finished");
        assert_string_equal(again.out, first.out);
        assert_true(toy_files_equal(*state, "out/run.json", "run.first"));
    }
    refused(*state, REQUEUED "--seed 7", "holds a finished model with other");
    refused(*state, REQUEUED "--max_steps 4", "holds a finished model with other");

    toy_run(*state, REQUEUED "--output_dir kept --save_steps 2");
    assert_contains(toy_run(*state, REQUEUED "--output_dir kept --save_steps 2").err,
                    "has already finished");
}

/* A limit on the size of files that the model is within, and the answers are not. */
static void a_requeued_job_that_has_its_model_only_answers(void **state) {
    Process process =
        process_start(*state, "full", "prlimit --fsize=40000", REQUEUED "--threads 1");
    process_finish(&process);
    assert_contains(process.output, "error: out/nbest_predictions.json: cannot be written");
    assert_false(file_exists(path_in(*state, "out/predictions.json").text));
    toy_copy(*state, "out/model.safetensors", *state, "model.first");
    refused(*state, REQUEUED "--seed 7", "holds a finished model with other");
    Run run = toy_run(*state, REQUEUED "--cpu_ranks 2");
    assert_contains(run.err, "resuming after the last step");
    assert_contains(run.out, "\"f1\"");
    assert_true(toy_files_equal(*state, "out/model.safetensors", "model.first"));

    assert_int_equal(remove(path_in(*state, "out/model.safetensors").text), 0);
    assert_contains(toy_run(*state, REQUEUED).err, "starts from its first step");
    assert_true(toy_files_equal(*state, "out/model.safetensors", "model.first"));
}

/* A pipe that nobody reads holds the save up for as long as the test needs. */
static void a_second_ctrl_c_stops_at_once_and_keeps_the_last_save(void **state) {
#define UNENDING TOY_TRAIN "--output_dir out --threads 1 --num_train_epochs 1e4 --resume "
    toy_run(*state, UNENDING "--max_steps 2 --save_steps 2");
    toy_copy(*state, "out/state/state.bin", *state, "state.before");
    TestPath log = path_in(*state, "out/log.jsonl");
    assert_int_equal(remove(log.text), 0);
    Process process = process_start(*state, "pressed", "nice", UNENDING);
    process_await_file(&process, log.text);
    assert_int_equal(mkfifo(path_in(*state, "out/state/.state.bin.partial").text, 0600), 0);
    kill(process.pid, SIGINT);
    usleep(ECHO_PASSED_MICROSECONDS);
    assert_true(process_is_running(&process));
    while (process_is_running(&process)) { /* A busy machine may have put off the first. */
        kill(process.pid, SIGINT);
        usleep(ECHO_PASSED_MICROSECONDS / 10);
    }
    int status = 0;
    assert_int_equal(waitpid(process.pid, &status, 0), process.pid);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGINT);
    char *output = toy_read(*state, "pressed.log");
    assert_contains(output, "Press Ctrl-C again to stop at once");
    free(output);
    assert_true(toy_files_equal(*state, "out/state/state.bin", "state.before"));
    assert_contains(toy_run(*state, UNENDING "--max_steps 3").err, "resuming after step 2.");
}

static void two_runs_cannot_share_a_folder(void **state) {
    Process first = process_start(*state, "first", "nice",
                                  TOY_TRAIN "--output_dir out --threads 1 --num_train_epochs 1e4");
    process_await_file(&first, path_in(*state, "out/log.jsonl").text);
    kill(first.pid, SIGSTOP);
    refused(*state, RESUMING "--overwrite_output_dir", "out: is in use by another run");
    kill(first.pid, SIGKILL);
    process_finish(&first);
    toy_run(*state, RESUMING "--max_steps 1");
}

static void another_run_is_refused_with_what_changed(void **state) {
    toy_run(*state, TOY_TRAIN "--output_dir first --max_steps 2");
    toy_run(*state, TOY_TRAIN "--output_dir second --max_steps 3");
#define FROM_FIRST RESUMING "--model_file first/model.safetensors "
    toy_run(*state, FROM_FIRST "--max_steps 6");
    refused(*state, FROM_FIRST "--learning_rate 1e-4 --seed 7",
            "learning_rate was 5e-05 and is now 0.0001; seed was 42 and is now 7");
    refused(*state, FROM_FIRST "--global_batch_size 8", "global_batch_size was 16 and is now 8");
    refused(*state, FROM_FIRST "--dropout 0.2", "hidden_dropout was 0.1 and is now 0.2");
    refused(*state, FROM_FIRST "--train_file train2.json", "train_file has other content");
    refused(*state, FROM_FIRST "--predict_file dev.json", "predict_file has other content");
    refused(*state, RESUMING "--model_file second/model.safetensors",
            "model_file has other content");
    refused(*state, FROM_FIRST "--max_steps 5", "is already at step 6");

    toy_copy(*state, "train.json", *state, "moved.json");
    Run run = toy_run(*state, FROM_FIRST "--train_file moved.json --dropout 0.1");
    assert_contains(run.err, "resuming after step 6.");
}

static void a_resume_keeps_the_global_batch_and_the_token_cap(void **state) {
#define PER_RANK "train" TOY_MODEL "--train_file train.json --train_batch_size 8 --save_steps 4 "
    toy_run(*state, PER_RANK "--output_dir a --cpu_ranks 2 --max_steps 2");
    assert_contains(toy_run(*state, PER_RANK "--output_dir a --resume --max_steps 4").err,
                    "global_batch_size 16: the run that is resumed had it");
    assert_contains(toy_run(*state, PER_RANK "--output_dir a --resume").err,
                    "56, each a batch of 16 windows");

    toy_run(*state, SAVING "--max_batch_tokens 70 --output_dir whole");
    toy_run(*state, SAVING "--max_batch_tokens 70 --max_steps 5");
    toy_run(*state, RESUMING);
    assert_true(toy_files_equal(*state, "whole/model.safetensors", "out/model.safetensors"));
}

static void a_finished_run_is_known_on_other_ranks(void **state) {
#define BY_RANKS "train" TOY_MODEL "--train_file train.json --predict_file dev.json --resume "
    write_quoted(*state, "micro.json", "{'train_micro_batch_size_per_gpu':8}");
    const char *lines[] = {BY_RANKS "--output_dir a --train_batch_size 8",
                           BY_RANKS "--output_dir b --deepspeed_config micro.json"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        char line[512];
        snprintf(line, sizeof line, "%s --max_steps 2 --save_steps 2", lines[i]);
        toy_run(*state, line);
        snprintf(line, sizeof line, "%s --cpu_ranks 2", lines[i]);
        Run first = toy_run(*state, line);
        for (int ranks = 1; ranks <= 3; ranks++) {
            snprintf(line, sizeof line, "%s --cpu_ranks %d", lines[i], ranks);
            Run again = toy_run(*state, line);
            assert_contains(again.err, "has already finished");
            assert_string_equal(again.out, first.out);
        }
    }
    toy_run(*state, BY_RANKS "--output_dir a --train_batch_size 8 --cpu_ranks 3 --seed 7 "
                             "--max_steps 1 --overwrite_output_dir");
    assert_near(toy_number_in_file(*state, "a/run.json", "plan", "global_batch_size"), 24, 0);
}

static void a_damaged_state_is_refused_by_name(void **state) {
    toy_run(*state, SAVING "--max_steps 4");
    TestPath folder = path_in(*state, "out/state");
    Content whole = read_content(folder.text, "state.bin");
    const size_t places[] = {0, 8, 12, 30, whole.size / 2, whole.size - 1};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        write_content(folder.text, "state.bin", (Content){whole.bytes, places[i]});
        refused(*state, RESUMING, "out/state/state.bin: is damaged");
        whole.bytes[places[i]] ^= 1;
        write_content(folder.text, "state.bin", whole);
        refused(*state, RESUMING, "out/state/state.bin: is damaged");
        whole.bytes[places[i]] ^= 1;
    }
    free(whole.bytes);
}

/* A limit on the size of files fails writes as a full disk does, and at a chosen byte. */
static void a_full_disk_leaves_the_last_save_whole(void **state) {
    toy_run(*state, SAVING "--threads 1 --output_dir whole");
    toy_run(*state, SAVING "--threads 1 --max_steps 4");
    toy_copy(*state, "out/state/state.bin", *state, "state.before");
    Process process =
        process_start(*state, "full", "prlimit --fsize=16000", RESUMING "--threads 1");
    process_finish(&process);
    assert_contains(process.output, "note: out/state/state.bin: cannot be written");
    assert_contains(process.output, "error: out/model.safetensors: cannot be written");
    assert_int_equal(process.status, 1);
    assert_true(toy_files_equal(*state, "out/state/state.bin", "state.before"));
    assert_false(file_exists(path_in(*state, "out/state/.state.bin.partial").text));

    toy_run(*state, RESUMING "--threads 1");
    assert_true(toy_files_equal(*state, "whole/model.safetensors", "out/model.safetensors"));
    assert_true(toy_files_equal(*state, "whole/log.jsonl", "out/log.jsonl"));
}

static void a_full_disk_tears_no_line_of_the_log(void **state) {
    Process process = process_start(*state, "full", "prlimit --fsize=7000",
                                    TOY_LEARN "--output_dir out --threads 1");
    process_finish(&process);
    assert_contains(process.output, "out/log.jsonl: could not be written whole");
    cJSON *log = toy_read_log(*state, "out/log.jsonl");
    int lines = cJSON_GetArraySize(log);
    assert_in_range(lines, 30, 70);
    assert_near(toy_number(cJSON_GetArrayItem(log, lines - 1), "step"), lines, 0);
    cJSON_Delete(log);
}

#define ROW(id, second)                                                                            \
    "{'id': '" id "', 'context': 'ówl cat cat', 'question': 'who', 'answers': "                   \
    "[{'text': 'ówl', 'answer_start': 0}, {'text': 'cat', 'answer_start': " second "}]}"

static void what_the_model_sees_may_not_change(void **state) {
#define OWN                                                                                        \
    TOY_TRAIN "--train_file own.json --predict_file asked.json --output_dir out --save_steps 1 "   \
              "--resume "
    write_quoted(*state, "own.json", ROW("a", "4"));
    write_quoted(*state, "asked.json", ROW("a", "4"));
    write_quoted(*state, "tokenizer_config.json", "{'do_lower_case': true}");
    toy_run(*state, OWN "--max_steps 1");

    write_quoted(*state, "own.json", ROW("a", "8"));
    toy_fail(*state, OWN, 2, "run: train_file has other content.");
    write_quoted(*state, "own.json", ROW("renamed", "4"));
    write_quoted(*state, "asked.json", ROW("renamed", "4"));
    toy_fail(*state, OWN, 2, "run: predict_file has other content.");
    write_quoted(*state, "asked.json", ROW("a", "4"));
    write_quoted(*state, "tokenizer_config.json",
                 "{'do_lower_case': true, 'strip_accents': false}");
    toy_fail(*state, OWN, 2, "train_file has other content");
    write_quoted(*state, "tokenizer_config.json", "{'do_lower_case': true}");
    assert_contains(toy_run(*state, OWN).err, "resuming after step 1.");
}

/* The loss of the step that ruins them is still finite. */
static void weights_that_are_not_finite_are_never_saved(void **state) {
#define RUINED TOY_TRAIN "--weight_decay 3e38 --learning_rate 100 --max_steps 2 --output_dir out "
    toy_fail(*state, RUINED "--predict_file dev.json", 1, "weights that are not finite");
    assert_false(file_exists(path_in(*state, "out/model.safetensors").text));
    toy_fail(*state, RUINED "--save_steps 1", 1, "weights that are not finite");
    assert_contains(toy_run(*state, RUINED "--resume --max_steps 1").err, "after step 1.");
}

/* The second start has another --max_steps, which must not move the end of the cropping. */
static void a_run_that_crops_resumes_exactly(void **state) {
    write_text(*state, "vocab.txt", "[UNK]\n[CLS]\n[SEP]\n.\nthe\n");
    write_quoted(*state, "config.json",
                 "{'vocab_size': 5, 'hidden_size': 16, 'num_hidden_layers': 1,"
                 " 'num_attention_heads': 2, 'intermediate_size': 16}");
#define TEN_TOKENS "the a the b the c the d e. "
#define FORTY_TOKENS TEN_TOKENS TEN_TOKENS TEN_TOKENS TEN_TOKENS
    write_text(*state, "train.json",
               "context,question,answer\n" FORTY_TOKENS "Ann. " FORTY_TOKENS ",Who?,Ann\n");
#define CROPS TOY_TRAIN "--crop_share 1 --num_train_epochs 20 "
    assert_contains(toy_run(*state, CROPS "--output_dir whole").err, "cropped, until step 14");
    toy_run(*state, CROPS "--output_dir parts --save_steps 9 --max_steps 9");
    toy_run(*state, CROPS "--output_dir parts --resume --overwrite_output_dir");
    assert_true(toy_files_equal(*state, "whole/model.safetensors", "parts/model.safetensors"));
    write_quoted(*state, "short.json",
                 "{'scheduler': {'type': 'WarmupDecayLR', "
                 "'params': {'total_num_steps': 10, 'warmup_max_lr': 1e-4}}}");
    assert_contains(toy_run(*state, CROPS "--deepspeed_config short.json --output_dir short").err,
                    "cropped, until step 7");
    toy_run(*state, CROPS "--crop_share 0 --output_dir plain");
    assert_false(toy_files_equal(*state, "whole/model.safetensors", "plain/model.safetensors"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        toy_test(a_finished_model_is_replaced_only_with_the_flag),
        toy_test(what_the_model_sees_may_not_change),
        toy_test(the_starting_model_keeps_its_config),
        toy_test(a_requeued_job_that_has_finished_changes_nothing),
        toy_test(a_requeued_job_that_has_its_model_only_answers),
        toy_test(a_second_ctrl_c_stops_at_once_and_keeps_the_last_save),
        toy_test(two_runs_cannot_share_a_folder),
        toy_test(another_run_is_refused_with_what_changed),
        toy_test(a_resume_keeps_the_global_batch_and_the_token_cap),
        toy_test(a_run_that_crops_resumes_exactly),
        toy_test(a_finished_run_is_known_on_other_ranks),
        toy_test(a_damaged_state_is_refused_by_name),
        toy_test(a_full_disk_leaves_the_last_save_whole),
        toy_test(a_full_disk_tears_no_line_of_the_log),
        toy_test(weights_that_are_not_finite_are_never_saved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
