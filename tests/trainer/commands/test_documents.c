/* --documents and confidence, on a toy model that is trained once for all the tests. */
#include <stdlib.h>

#include "base/file.h"
#include "base/numbers.h"
#include "tests/trainer/toy.h"

#define ASK "predict --gpus 0 --model_file out/model.safetensors "
#define FILLER "one two three four five six "

static int train_model(void **state) {
    if (toy_create(state) != 0)
        return -1;
    toy_write_questions(*state, "many.json", 80, true);
    toy_run(*state, TOY_LEARN "--train_file train2.json --num_train_epochs 24 --doc_stride 8 "
                              "--predict_file many.json --output_dir out");
    Error error = {0};
    TestPath folder = path_in(*state, "docs/deep");
    assert_ok(file_make_directory(folder.text, &error), &error);
    char text[1024] = "\xEF\xBB\xBFoné ";
    char *end = text + strlen(text);
    for (int i = 0; i < 15; i++)
        end = stpcpy(end, FILLER);
    stpcpy(end, "\r\n\r\none two three blue owl four five six\r\n");
    write_text(folder.text, "birds.md", text);
    folder = path_in(*state, "docs");
    write_text(folder.text, "plain.txt", FILLER "one");
    write_text(folder.text, "scan.pdf", "%PDF");
    write_text(folder.text, "done.pdf", "%PDF");
    write_text(folder.text, "done.pdf.txt", "two");
    write_text(folder.text, "photo.png", "PNG");
    write_text(folder.text, ".secret.txt", "red cat");
    write_text(folder.text, "latin.txt", "caf\xE9");
    return 0;
}

static cJSON *reply_to(const char *folder, const char *arguments) {
    toy_run(folder, arguments);
    return toy_read_json(folder, "stdout");
}

static const char *string_in(const cJSON *object, const char *name) {
    assert_true(cJSON_IsString(json_member(object, name)));
    return json_spelling(json_member(object, name));
}

static void an_answer_names_its_file_and_its_place_there(void **state) {
    Run run = toy_run(*state, ASK "--documents docs/ --question 'Who?'");
    assert_contains(run.err, "passed over scan.pdf. To make text of each PDF");
    assert_contains(run.err, "passed over photo.png.");
    assert_contains(run.err, "passed over .secret.txt.");
    assert_contains(run.err, "latin.txt: line 1, column 4: this is not UTF-8");
    cJSON *reply = toy_read_json(*state, "stdout");
    const cJSON *best = json_member(reply, "answers")->child;
    assert_string_equal(string_in(reply, "answer"), "blue owl");
    assert_string_equal(string_in(reply, "document"), "deep/birds.md");
    size_t paragraph = 4 + 15 * strlen(FILLER) + 4;
    assert_int_equal(toy_number(best, "passage_start"), paragraph);
    assert_int_equal(toy_number(best, "start"), paragraph + 14);
    assert_int_equal(toy_number(best, "end"), paragraph + 22);
    assert_null(json_member(reply, "confidence")); /* which was fitted only for contexts */
    cJSON_Delete(reply);
}

static void a_stream_searches_only_where_it_has_no_context(void **state) {
    write_text(*state, "in.jsonl",
               "{\"question\": \"Who owl?\"}\n{\"question\": \"unicorn\"}\n"
               "{\"question\": \"Who?\", \"context\": \"one two green dog four five six\"}\n");
    toy_run(*state, ASK "--documents docs --passages 1 --index_file index --stream <in.jsonl");
    cJSON *replies = toy_read_log(*state, "stdout");
    const cJSON *unfound = replies->child->next;
    assert_string_equal(string_in(replies->child, "document"), "deep/birds.md");
    assert_string_equal(string_in(unfound, "answer"), "");
    assert_true(cJSON_IsNull(json_member(unfound, "document")));
    assert_string_equal(string_in(unfound->next, "answer"), "green dog");
    assert_null(json_member(unfound->next, "document"));
    cJSON_Delete(replies);
    toy_fail(*state, ASK "--documents docs --index_file index --stream", 0, "0 indexed");
}

static void a_labelled_file_needs_no_contexts(void **state) {
    write_text(*state, "asked.csv", "question,answer\nWho?,blue owl\nWho one?,red cat\n");
    Run run = toy_run(*state, ASK "--documents docs --predict_file asked.csv --output_dir asked");
    assert_near(toy_number_in(run.out, "exact_match"), 50, 0);
    assert_near(toy_number_in(run.out, "recall"), 50, 0);
    static const char *const files[] = {"asked/answers.csv", "asked/nbest_predictions.json",
                                        "asked/report.html"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        char *text = toy_read(*state, files[i]);
        assert_contains(text, "\"deep/birds.md\"");
        free(text);
    }
}

static void answers_from_documents_can_be_scored_again(void **state) {
    Run run = toy_run(*state, ASK "--documents docs --predict_file dev.json --output_dir again");
    assert_near(toy_number_in(toy_run(*state, "evaluate dev.json again").out, "f1"),
                toy_number_in(run.out, "f1"), 0);
}

#define QUESTION "--question 'Who?' --context 'one two three blue owl four five six'"

static void training_saves_a_confidence_that_predict_repeats(void **state) {
    Run run = toy_run(*state, ASK "--predict_file many.json --null_score_diff_threshold 0 "
                                  "--output_dir repeated");
    assert_true(toy_files_equal(*state, "out/answers.csv", "repeated/answers.csv"));
    assert_near(toy_number_in(run.out, "calibration_error"), 0, 10);
    cJSON *reply = reply_to(*state, ASK QUESTION " --min_confidence 0.5");
    assert_string_equal(string_in(reply, "answer"), "blue owl");
    assert_true(toy_number(reply, "confidence") > 0.5 && toy_number(reply, "confidence") < 1);
    cJSON *withheld = reply_to(*state, ASK QUESTION " --min_confidence 1");
    assert_string_equal(string_in(withheld, "answer"), "");
    assert_near(toy_number(json_member(withheld, "answers")->child, "confidence"),
                toy_number(reply, "confidence"), 0);
    cJSON_Delete(withheld);
    cJSON_Delete(reply);
}

static void copy_model(const char *folder, const char *to) {
    static const char *const names[] = {"model.safetensors", "config.json", "vocab.txt",
                                        "confidence.json"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        toy_copy(path_in(folder, "out").text, names[i], path_in(folder, to).text, names[i]);
}

static void calibrating_adds_a_fit_beside_the_model(void **state) {
    copy_model(*state, "copy");
    toy_run(*state, "predict --gpus 0 --model_file copy/model.safetensors --documents docs "
                    "--predict_file many.json --calibrate --output_dir calibrated");
    assert_int_equal(toy_number_in_file(*state, "copy/confidence.json", "contexts", "questions"),
                     80);
    Run run = toy_run(*state, "predict --gpus 0 --model_file copy/model.safetensors "
                              "--documents docs --question 'Who?'");
    assert_true(toy_number_in(run.out, "confidence") <
                0.3); /* The owl is seldom the gold answer. */
}

static void training_with_documents_fits_both(void **state) {
    Run run = toy_run(*state, TOY_TRAIN "--max_steps 1 --predict_file many.json --documents docs "
                                        "--cpu_ranks 2 --output_dir both");
    assert_true(toy_number_in(run.out, "recall") > 0);
    assert_int_equal(toy_number_in_file(*state, "both/confidence.json", "documents", "questions"),
                     80);
    assert_int_equal(toy_number_in_file(*state, "both/confidence.json", "contexts", "questions"),
                     80);
    toy_run(*state, TOY_TRAIN "--max_steps 2 --overwrite_output_dir --output_dir both");
    assert_false(file_exists(path_in(*state, "both/confidence.json").text));
}

static void a_stored_fit_serves_only_its_own_weights(void **state) {
    copy_model(*state, "stored");
    TestPath folder = path_in(*state, "stored");
    toy_copy("tests/fixtures/search", "confidence-1.json", folder.text, "confidence.json");
    const char *command = "predict --gpus 0 --model_file stored/model.safetensors --documents docs "
                          "--question 'Who?'";
    assert_null(strstr(toy_fail(*state, command, 0, "for other weights").out, "confidence"));
    cJSON *own = toy_read_json(*state, "out/confidence.json");
    char *text = toy_read(folder.text, "confidence.json");
    char *hash = strstr(text, "0123456789abcdef");
    REQUIRE(hash);
    for (int i = 0; i < 16; i++)
        hash[i] = string_in(own, "model_hash")[i];
    write_text(folder.text, "confidence.json", text);
    assert_true(toy_number_in(toy_run(*state, command).out, "confidence") > 0.5);
    Run run = toy_run(*state, "predict --gpus 0 --model_file stored/model.safetensors " QUESTION);
    assert_near(toy_number_in(run.out, "confidence"), 0.5, 0); /* with no fit of "has_answer" */
    write_text(folder.text, "confidence.json", "{\"format\": 2}");
    toy_fail(*state, command, 2, "has format 2");
    free(text);
    cJSON_Delete(own);
}

static void wrong_flags_are_explained(void **state) {
    static const char *const cases[][2] = {
        {ASK "--documents docs " QUESTION, "Keep one"},
        {ASK "--documents absent --question Who", "absent: cannot be read"},
        {ASK "--documents docs/scan.pdf --question Who", "pdftotext"},
        {ASK "--documents docs/latin.txt --question Who", "error: docs/latin.txt: line 1"},
        {ASK "--documents docs/photo.png --question Who", "is read as a data file"},
        {ASK "--documents docs --index_file vocab.txt --question Who", "is not an index"},
        {ASK "--passages 3 " QUESTION, "--passages needs --documents"},
        {ASK "--documents docs --question Who --min_confidence 0.5", "--calibrate --documents"},
        {ASK "--always_answer --min_confidence 0.5 " QUESTION, "Give only one"},
        {ASK "--calibrate " QUESTION, "needs the gold answers"},
        {ASK "--calibrate --predict_file dev.json --output_dir refused", "needs 50 questions"},
        {TOY_TRAIN "--documents docs --output_dir refused", "--dev_share or --predict_file"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(toy_fail(*state, cases[i][0], 2, cases[i][1]).out, "");
    assert_false(file_exists(path_in(*state, "refused").text));
}

static void a_missing_library_costs_only_its_own_feature(void **state) {
    write_text(*state, "libsqlite3.so.0", "broken");
    write_text(*state, "libmicrohttpd.so.12", "broken");
    const char *others = getenv("LD_LIBRARY_PATH");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s:%s", (char *)*state, others ? others : "");
    setenv("LD_LIBRARY_PATH", path, true);
    toy_run(*state, ASK QUESTION);
    toy_fail(*state, ASK "--documents docs --question Who", 1, "it is libsqlite3-0");
    toy_fail(*state, "serve --gpus 0 --model_file out/model.safetensors", 1,
             "it is libmicrohttpd12");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_answer_names_its_file_and_its_place_there),
        cmocka_unit_test(a_stream_searches_only_where_it_has_no_context),
        cmocka_unit_test(a_labelled_file_needs_no_contexts),
        cmocka_unit_test(answers_from_documents_can_be_scored_again),
        cmocka_unit_test(training_saves_a_confidence_that_predict_repeats),
        cmocka_unit_test(calibrating_adds_a_fit_beside_the_model),
        cmocka_unit_test(training_with_documents_fits_both),
        cmocka_unit_test(a_stored_fit_serves_only_its_own_weights),
        cmocka_unit_test(wrong_flags_are_explained),
        cmocka_unit_test(a_missing_library_costs_only_its_own_feature),
    };
    return cmocka_run_group_tests(tests, train_model, scratch_remove);
}
