/* predict --question and --stream, on toy models that are trained once for all the tests. */
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/numbers.h"
#include "tests/trainer/toy.h"

#define ASK "predict --gpus 0 --model_file one/model.safetensors "
#define ASK_2 "predict --gpus 0 --model_file two/model.safetensors "
#define CONTEXT "one two three blue owl four five six"
#define FIELDS "\"question\": \"Who?\", \"context\": \"" CONTEXT "\""

static int train_models(void **state) {
    if (toy_create(state) != 0)
        return -1;
    toy_run(*state, TOY_LEARN "--doc_stride 8 --output_dir one");
    toy_run(*state, TOY_LEARN "--train_file train2.json --num_train_epochs 24 --output_dir two");
    return 0;
}

static const char *string_in(const cJSON *object, const char *name) {
    const char *string = cJSON_GetStringValue(json_member(object, name));
    assert_non_null(string);
    return string;
}

static const cJSON *answer_at(const cJSON *reply, int index) {
    return cJSON_GetArrayItem(json_member(reply, "answers"), index);
}

static void assert_best(const cJSON *reply, const char *text, size_t start) {
    assert_string_equal(string_in(reply, "answer"), text);
    assert_string_equal(string_in(answer_at(reply, 0), "text"), text);
    assert_int_equal(toy_number(answer_at(reply, 0), "start"), start);
    assert_int_equal(toy_number(answer_at(reply, 0), "end"), start + strlen(text));
}

/* The caller deletes the array of replies. */
static cJSON *replies_to(const char *folder, const char *arguments, int count) {
    toy_run(folder, arguments);
    cJSON *replies = toy_read_log(folder, "stdout");
    assert_int_equal(cJSON_GetArraySize(replies), count);
    return replies;
}

static void a_question_gets_what_a_file_would(void **state) {
    write_text(*state, "single.json", "{\"id\": \"q\", " FIELDS "}");
    toy_run(*state, ASK "--predict_file single.json --output_dir single");
    cJSON *lists = toy_read_json(*state, "single/nbest_predictions.json");
    cJSON *replies = replies_to(*state, ASK "--question 'Who?' --context '" CONTEXT "'", 1);
    assert_best(replies->child, "blue owl", 14);
    assert_int_equal(cJSON_GetArraySize(json_member(replies->child, "answers")), 3);
    assert_null(json_member(replies->child, "null_odds"));
    for (const cJSON *member = answer_at(replies->child, 0)->child; member; member = member->next)
        assert_true(cJSON_Compare(member, json_member(lists->child->child, member->string), true));
    cJSON_Delete(replies);
    cJSON_Delete(lists);
}

static void the_answers_of_a_reply_do_not_overlap(void **state) {
    cJSON *replies = replies_to(
        *state, ASK "--question Who --context '" CONTEXT "' --top_k 25 --n_best_size 1", 1);
    int count = cJSON_GetArraySize(json_member(replies->child, "answers"));
    assert_true(count >= 3);
    for (int i = 0; i < count; i++)
        for (int j = 0; j < i; j++) {
            const cJSON *a = answer_at(replies->child, i);
            const cJSON *b = answer_at(replies->child, j);
            assert_true(toy_number(a, "end") <= toy_number(b, "start") ||
                        toy_number(b, "end") <= toy_number(a, "start"));
        }
    cJSON_Delete(replies);
}

static void offsets_count_a_files_characters_after_its_mark(void **state) {
    write_text(*state, "context.txt", "\xEF\xBB\xBFoné two\r\nthree blue owl four five six\r\n");
    cJSON *replies = replies_to(*state, ASK "--question 'Who?' --context_file context.txt", 1);
    assert_best(replies->child, "blue owl", 15);
    cJSON_Delete(replies);
}

static void a_long_context_takes_many_micro_batches(void **state) {
    enum { REPEATS = 1000 };
    const char *filler = "one two three ";
    FILE *file = fopen(path_in(*state, "long.txt").text, "we");
    assert_non_null(file);
    for (int i = 0; i < 2 * REPEATS; i++)
        fprintf(file, "%s%s", i == REPEATS ? "green dog " : "", filler);
    fclose(file);
    cJSON *roomy = replies_to(*state, ASK "--question 'Who?' --context_file long.txt", 1);
    assert_best(roomy->child, "green dog", REPEATS * strlen(filler));
    cJSON *narrow =
        replies_to(*state, ASK "--question 'Who?' --context_file long.txt --max_batch_tokens 1", 1);
    assert_best(narrow->child, "green dog", REPEATS * strlen(filler));
    cJSON_Delete(narrow);
    cJSON_Delete(roomy);
}

static void a_model_of_squad_2_may_decline(void **state) {
    write_text(*state, "in.jsonl",
               "{\"question\": \"Who?\", \"context\": \"one two three four five six one\"}\n"
               "{" FIELDS "}\n");
    cJSON *replies = replies_to(*state, ASK_2 "--stream <in.jsonl", 2);
    assert_best(replies->child, "", 0);
    assert_true(toy_number(replies->child, "null_odds") > 0);
    assert_best(replies->child->next, "blue owl", 14);
    assert_true(toy_number(replies->child->next, "null_odds") < 0);
    cJSON_Delete(replies);
}

static void a_bad_line_gets_an_error_and_the_stream_goes_on(void **state) {
    static const char *const cases[][2] = {
        {"Who?", "column 1: "},
        {"{" FIELDS, "column "},
        {"[1]", "not a JSON object"},
        {"{\"context\": \"one\"}", "\"question\" is missing"},
        {"{\"question\": \"Who?\", \"context\": [\"one\"]}", "\"context\" is not a string"},
        {"{\"question\": \" \", \"context\": \"one\"}", "\"question\" is blank"},
        {"{\"question\": \"Who\xE9\", \"context\": \"one\"}", "not UTF-8"},
        {"{\"question\": \"Who?\", \"contexts\": []}", "\"contexts\" is empty"},
        {"{\"question\": \"Who?\", \"contexts\": \"one\"}", "\"contexts\" is not a list"},
        {"{\"question\": \"Who?\", \"contexts\": [\"one\", {}]}", "[1] is not a string"},
        {"{\"question\": \"Who?\", \"contexts\": [\"\", \" \"]}", "are blank"},
        {"{\"id\": [1], " FIELDS "}", "\"id\" is not a string or a number"},
    };
    FILE *file = fopen(path_in(*state, "in.jsonl").text, "we");
    assert_non_null(file);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        fprintf(file, "%s\n{" FIELDS "}\n", cases[i][0]);
    fclose(file);
    cJSON *replies = replies_to(*state, ASK "--stream <in.jsonl", 2 * COUNT_OF(cases));
    const cJSON *reply = replies->child;
    for (size_t i = 0; i < COUNT_OF(cases); i++, reply = reply->next->next) {
        assert_contains(string_in(reply, "error"), cases[i][1]);
        assert_int_equal(toy_number(reply, "line"), 2 * i + 1);
        assert_best(reply->next, "blue owl", 14);
    }
    cJSON_Delete(replies);
}

static void ids_come_back_from_a_file_as_windows_saves_it(void **state) {
    write_text(*state, "in.jsonl",
               "\xEF\xBB\xBF{\"id\": \"<é\\n>\", " FIELDS "}\r\n\r\n"
               "{\"id\": 12345678901234567891, \"title\": \"T\", " FIELDS "}\r\n"
               "{\"id\": 007, " FIELDS "}\r\n"
               "{\"id\": \"bad\"}");
    Run run = toy_run(*state, ASK "--stream <in.jsonl");
    assert_contains(run.out, "{\"id\":\"<\\u00e9\\u000a>\",\"answer\":\"blue owl\",");
    assert_contains(run.out, "\n{\"id\":12345678901234567891,\"answer\":\"blue owl\",");
    assert_contains(run.out, "\n{\"id\":7,\"answer\":\"blue owl\",");
    assert_contains(run.out, "\n{\"id\":\"bad\",\"line\":5,\"error\":");
}

static void a_reply_comes_before_the_next_request(void **state) {
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    TestPath model = path_in(*state, "one/model.safetensors");
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        alarm(60); /* so that a reply that is held back fails the test instead of hanging it */
        dup2(ends[1], STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        execl(PROGRAM, PROGRAM, "predict", "--gpus=0", "--threads=1", "--stream", "--model_file",
              model.text, NULL);
        _exit(127);
    }
    close(ends[1]);
    FILE *replies = fdopen(ends[0], "r");
    assert_non_null(replies);
    const char *opening = "{\"id\": "; /* Half a line that waits must not hold a reply back. */
    for (int id = 1; id <= 3; id++) {
        char line[1024];
        dprintf(ends[0], "%s%d, " FIELDS "}\n%s", id == 1 ? opening : "", id,
                id < 3 ? opening : "");
        assert_non_null(fgets(line, sizeof line, replies));
        assert_int_equal(toy_number_in(line, "id"), id);
    }
    fclose(replies);
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

#define NOTHING "one two three four five six one"

static void answers_from_several_contexts_are_ranked_together(void **state) {
    write_text(*state, "in.jsonl",
               "{\"question\": \"Who?\", \"contexts\": [\"" NOTHING "\", \"" CONTEXT
               "\", \"" CONTEXT "\", \"\"]}\n"
               "{\"question\": \"Who?\", \"contexts\": [\"" NOTHING "\", \"" NOTHING "\"]}\n"
               "{" FIELDS ", \"contexts\": 2}\n");
    cJSON *replies = replies_to(*state, ASK_2 "--stream --top_k 21 <in.jsonl", 3);
    const cJSON *found = replies->child;
    const cJSON *declined = found->next;
    const cJSON *single = declined->next;
    assert_best(found, "blue owl", 14);
    assert_int_equal(toy_number(found, "context"), 1);
    assert_int_equal(toy_number(answer_at(found, 0), "context"), 1);
    assert_near(toy_number(found, "null_odds"), toy_number(single, "null_odds"), 0);
    assert_non_null(answer_at(found, 2));
    for (int i = 1; answer_at(found, i); i++) {
        const cJSON *answer = answer_at(found, i);
        assert_true(toy_number(answer, "probability") <=
                    toy_number(answer_at(found, i - 1), "probability"));
        for (int j = 0; j < i; j++)
            assert_string_not_equal(string_in(answer, "text"),
                                    string_in(answer_at(found, j), "text"));
        const char *text = string_in(answer, "text");
        const char *source = *text && toy_number(answer, "context") == 0 ? NOTHING : CONTEXT;
        assert_memory_equal(source + (int)toy_number(answer, "start"), text, strlen(text));
    }
    assert_best(declined, "", 0);
    assert_true(cJSON_IsNull(cJSON_GetObjectItem(declined, "context")));
    assert_null(cJSON_GetObjectItem(single, "context"));
    cJSON_Delete(replies);
}

/* From a file every line is waiting. A cap of one token leaves room for only one window. */
static void a_batch_changes_no_reply(void **state) {
    FILE *file = fopen(path_in(*state, "in.jsonl").text, "we");
    assert_non_null(file);
    for (int i = 0; i < 700; i++)
        fprintf(file,
                i % 300 == 7 ? "[%d]\n"
                             : "{\"id\": %d, \"question\": \"Who?\", \"context\": \"%s\"}\n",
                i, &CONTEXT[i % 15]);
    fclose(file);
    static const char *const modes[] = {"", "--int8 ", "--fp8 "};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        char command[256];
        snprintf(command, sizeof command,
                 ASK_2 "%s--stream --max_seq_length 20 --threads 1 "
                       "--max_batch_tokens 1 <in.jsonl >alone",
                 modes[i]);
        toy_run(*state, command);
        snprintf(command, sizeof command,
                 ASK_2 "%s--stream --max_seq_length 20 --threads 2 "
                       "--max_batch_tokens 9999 <in.jsonl >together",
                 modes[i]);
        toy_run(*state, command);
        assert_true(toy_files_equal(*state, "alone", "together"));
    }
    cJSON *replies = toy_read_log(*state, "together");
    assert_int_equal(cJSON_GetArraySize(replies), 700);
    assert_int_equal(toy_number(cJSON_GetArrayItem(replies, 699), "id"), 699);
    cJSON_Delete(replies);
}

static void eight_bits_give_the_answers_but_not_the_scores(void **state) {
    static const char *const formats[] = {"int8", "fp8"};
    toy_run(*state, ASK "--predict_file dev.json --output_dir exact");
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        char text[128];
        snprintf(text, sizeof text,
                 "predict --%s --model_file one/model.safetensors --predict_file dev.json "
                 "--output_dir rounded",
                 formats[i]);
        Run run = toy_run(*state, text);
        snprintf(text, sizeof text, "GEMMs in %s", formats[i]);
        assert_contains(run.err, text);
        assert_true(toy_files_equal(*state, "exact/predictions.json", "rounded/predictions.json"));
        assert_false(toy_files_equal(*state, "exact/nbest_predictions.json",
                                     "rounded/nbest_predictions.json"));
    }
}

static void a_cut_question_is_noted(void **state) {
    toy_fail(*state, ASK "--question '" CONTEXT " who?' --context 'red cat'", 0,
             "the question was cut from 10 tokens to 8");
}

static void wrong_flags_are_explained(void **state) {
    write_text(*state, "blank.txt", "\n");
    write_text(*state, "latin.txt", "one\ncaf\xE9");
    static const char *const cases[][2] = {
        {ASK "--question Who", "--question needs --context or --context_file"},
        {ASK "--context one", "--context needs --question"},
        {ASK "--question Who --context one --context_file vocab.txt", "Keep one"},
        {ASK "--stream --question Who", "either it or --question"},
        {ASK "--stream --context_file vocab.txt", "either it or --context_file"},
        {ASK "--stream --predict_file dev.json", "either it or --predict_file"},
        {ASK "--question Who --context one --output_dir out", "either it or --output_dir"},
        {ASK "--stream --cpu_ranks 2", "one rank. Leave out --cpu_ranks"},
        {ASK "--stream --gpus 2", "one rank. Leave out --gpus"},
        {ASK "--stream --int8 --gpus 1", "--int8 runs on the CPU"},
        {ASK "--stream --int8 --fp8", "--fp8 for a GPU"},
        {"predict --stream", "--stream needs --model_file"},
        {ASK "--predict_file dev.json --output_dir out --top_k 2", "Use --n_best_size"},
        {ASK "--question ' ' --context one", "--question is blank"},
        {ASK "--question Who --context_file absent.txt", "absent.txt: cannot be read"},
        {ASK "--question Who --context_file blank.txt", "blank.txt is blank"},
        {ASK "--question Who --context_file latin.txt", "latin.txt: line 2, column 4"},
        {ASK "--stream <.", "standard input: cannot be read"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(toy_fail(*state, cases[i][0], 2, cases[i][1]).out, "");
    assert_false(file_exists(path_in(*state, "out").text));
}

static void a_question_that_fills_its_window_is_that_lines_error(void **state) {
    write_text(*state, "in.jsonl",
               "{\"question\":\"who who who who who who\",\"context\":\"red cat\"}\n{" FIELDS
               "}\n");
    Run run = toy_run(*state, ASK "--stream --max_seq_length 9 <in.jsonl");
    assert_null(strstr(run.out, "error")); /* The saved limit has followed the window. */
    run = toy_run(*state, ASK "--stream --max_seq_length 9 --max_query_length 8 <in.jsonl");
    assert_contains(run.out, "{\"line\":1,\"error\":");
    assert_contains(run.out, "lower --max_query_length.\"}\n{\"answer\":");
}

static void a_reply_that_cannot_be_written_ends_the_stream(void **state) {
    write_text(*state, "in.jsonl", "{" FIELDS "}\n");
    toy_fail(*state, ASK "--stream <in.jsonl >/dev/full", 1, "standard output: cannot be written");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_question_gets_what_a_file_would),
        cmocka_unit_test(the_answers_of_a_reply_do_not_overlap),
        cmocka_unit_test(offsets_count_a_files_characters_after_its_mark),
        cmocka_unit_test(a_long_context_takes_many_micro_batches),
        cmocka_unit_test(a_model_of_squad_2_may_decline),
        cmocka_unit_test(a_bad_line_gets_an_error_and_the_stream_goes_on),
        cmocka_unit_test(ids_come_back_from_a_file_as_windows_saves_it),
        cmocka_unit_test(a_reply_comes_before_the_next_request),
        cmocka_unit_test(answers_from_several_contexts_are_ranked_together),
        cmocka_unit_test(a_batch_changes_no_reply),
        cmocka_unit_test(eight_bits_give_the_answers_but_not_the_scores),
        cmocka_unit_test(a_cut_question_is_noted),
        cmocka_unit_test(a_question_that_fills_its_window_is_that_lines_error),
        cmocka_unit_test(wrong_flags_are_explained),
        cmocka_unit_test(a_reply_that_cannot_be_written_ends_the_stream),
    };
    return cmocka_run_group_tests(tests, train_models, scratch_remove);
}
