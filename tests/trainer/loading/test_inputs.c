/* What check and train say of a data file, and the options that choose what is learnt from it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/numbers.h"
#include "tests/trainer/toy.h"

/* Windows with room for four tokens of the context, beside a question of two. */
#define NARROW " --max_seq_length 9 --doc_stride 4 --max_query_length 2 "
#define ONE_STEP "train" TOY_MODEL "--max_steps 1 --output_dir out "

#define ROW(id, question, answers)                                                                 \
    "{\"id\": " id ", \"context\": \"one two three four five six red cat dog owl zebra one\", "    \
    "\"question\": \"" question "\"" answers "}\n"
#define ANSWER(text, start)                                                                        \
    ", \"answers\": [{\"text\": \"" text "\", \"answer_start\": " #start "}]"

static void write_faults(const char *folder) {
    write_text(folder, "faults.json",
               ROW("\"exact\"", "who?", ANSWER("two", 4))             /* in the first window */
               ROW("7", "who?", ANSWER("red cat", 27))                /* off by one */
               ROW("7", "who?", ANSWER("green", 0))                   /* not in the context */
               ROW("\"split\"", "who?", ANSWER("three four five", 8)) /* across two windows */
               ROW("\"none\"", "who who who?", ", \"answers\": []")   /* impossible */
               ROW("\"\\u001b[2J\"", "who?", ""));                    /* unlabelled */
}

static void check_accounts_for_every_question(void **state) {
    write_faults(*state);
    Run run = toy_run(*state, "check faults.json --json --max_dropped_share 0.25 "
                              "--max_answer_length 2" NARROW);
    assert_string_equal(
        run.out,
        "{\"contexts\":1,\"questions\":6,\"exact\":2,\"impossible\":1,\"unlabelled\":1,"
        "\"repaired\":1,\"dropped\":1,\"renamed\":1,\"cut_questions\":1,\"long_answers\":1,"
        "\"split_answers\":1,\"guessed\":0,\"contradictory\":0,\"blank\":0,"
        "\"offsets\":\"code points\",\"windows\":12,\"negative_windows\":10,\"tokens\":108,"
        "\"do_lower_case\":true,\"unknown_share\":0.041666666666666664,"
        "\"context_tokens\":{\"least\":12,\"median\":12,\"percentile_99\":12,\"most\":12},"
        "\"question_tokens\":{\"least\":2,\"median\":2,\"percentile_99\":4,\"most\":4},"
        "\"answer_tokens\":{\"least\":1,\"median\":2,\"percentile_99\":3,\"most\":3},"
        "\"suggested_options\":\"\","
        "\"ids\":{\"unlabelled\":[\"\\u001b[2J\"],\"repaired\":[\"7\"],\"dropped\":[\"7#2\"],"
        "\"renamed\":[\"7#2\"],\"cut_questions\":[\"none\"],\"long_answers\":[\"split\"],"
        "\"split_answers\":[\"split\"],\"guessed\":[],\"contradictory\":[],\"blank\":[]}}\n");
}

static void check_reports_and_then_stops_where_train_would(void **state) {
    write_faults(*state);
    Run run = toy_fail(*state, "check faults.json --max_dropped_share 0.2", 2,
                       "25% of the answers are not in their");
    assert_contains(run.out, "dropped                1  answers are not in their context\n"
                             "                          \"7#2\"\n");
    assert_contains(run.out, "\"\\u001b[2J\"");
    toy_fail(*state, ONE_STEP "--train_file faults.json", 2, "raise --max_dropped_share");
    assert_false(file_exists(path_in(*state, "out").text));

    write_text(*state, "asked.json", ROW("1", "who?", ""));
    assert_true(toy_number_in(toy_run(*state, "check asked.json --json").out, "windows") == 1);
}

static void train_names_what_it_changed_and_warns(void **state) {
    write_faults(*state);
    Run run = toy_run(*state, ONE_STEP "--train_file faults.json --predict_file faults.json "
                                       "--max_dropped_share 1 --max_answer_length 2" NARROW);
    static const char *const parts[] = {
        "wrong offset to their text: 1 (\"7\")", "not in their context: 1 (\"7#2\")",
        "no answer given: 1 (\"\\u001b[2J\")",   "answered under new ones: 1 (\"7#2\")",
        "4.2% of the tokens are [UNK]",          "over 2 tokens, so they cannot be predicted",
        "33.3% of the answers fit in no window"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        assert_contains(run.err, parts[i]);
    cJSON *predictions = toy_read_json(*state, "out/predictions.json");
    assert_int_equal(cJSON_GetArraySize(predictions), 6);
    cJSON_Delete(predictions);

    run = toy_run(*state, "evaluate faults.json out/predictions.json");
    assert_true(toy_number_in(run.out, "total") == 5);
    assert_contains(run.err, "unlabelled questions, which are not scored: 1.");
}

static void no_doubtful_label_passes_in_silence(void **state) {
    write_quoted(*state, "odd.json",
                 "{'id': 'a', 'context': '😀 cat', 'question': 'q', 'answers': {'text': 'cat', "
                 "'answer_start': 3}}"
                 "{'id': 'b', 'context': 'cat cat', 'question': 'q', 'answers': ['cat', 'dog'], "
                 "'is_impossible': true}"
                 "{'id': 'c', 'context': 'a cat, a cat', 'question': 'q', 'answer': 'cat'}"
                 "{'id': 'd', 'context': 'one [SEP] two', 'question': 'q', 'answer': []}"
                 "{'uid': 'e', 'context': 'cat', 'question': 'q', 'answer_span': [0, 3]}");
    Run run = toy_run(*state, ONE_STEP "--train_file odd.json --max_dropped_share 0.2");
    static const char *const parts[] = {
        "its offsets count UTF-16 units,",     "to their text: 2 (\"a\", \"c\")",
        "occurs more than once: 1 (\"c\")",    "are scored by it: 1 (\"b\")",
        "not labelled yet: 1 (\"d\")",         "the key \"uid\" is not read",
        "the key \"answer_span\" is not read", "has [SEP] in its text"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        assert_contains(run.err, parts[i]);
    run = toy_run(*state, "check odd.json --json --max_dropped_share 0.2");
    assert_contains(run.out, "\"offsets\":\"UTF-16 units\"");
    assert_contains(run.out, "\"guessed\":[\"c\"],\"contradictory\":[\"b\"],\"blank\":[\"d\"]");
    assert_contains(toy_run(*state, "tokenize --vocab_file . <odd.json").err, "has [SEP] in its");
}

#define PAIR(id, context, question)                                                                \
    "{'id': '" id "', 'context': '" context "', 'question': '" question "', 'answers': ['cat']}"

static void a_dev_set_that_was_learnt_draws_a_warning(void **state) {
    write_quoted(*state, "learnt.json",
                 PAIR("1", "red cat", "one?") PAIR("2", "cat two", "two?")
                     PAIR("3", "cat", "who?"));
    write_quoted(*state, "leaks.json",
                 PAIR("a", "cat six", "who?") PAIR("b", "red cat", "who?")
                     PAIR("c", "cat  two", "two?") PAIR("d", "red cat", "six?"));
    Run run = toy_run(*state, ONE_STEP "--train_file learnt.json --predict_file leaks.json");
    assert_contains(run.err, "leaks.json: shares contexts with learnt.json");
    assert_contains(run.err, "about those: 3 of 4, such as \"b\"");
    assert_contains(run.err, "too high: 1 of 4, such as \"c\"");

    write_quoted(*state, "fresh.json", PAIR("a", "cat six", "who?") PAIR("b", "cat five", "who?"));
    run = toy_run(*state, ONE_STEP "--train_file learnt.json --predict_file fresh.json "
                                   "--overwrite_output_dir");
    assert_null(strstr(run.err, "shares"));
}

static void check_ends_with_the_options_that_train_would_fit(void **state) {
    write_text(*state, "long.json", ROW("1", "who?", ANSWER("three four five", 8)));
    Run run = toy_run(*state, "check long.json --max_seq_length 9");
    assert_contains(run.out, "by itself:\n--doc_stride 2\n");
    assert_null(strstr(run.err, "answers"));
    assert_contains(toy_run(*state, "check long.json").out, "by itself:\n--max_seq_length 32\n");
    write_text(*state, "config.json", "{}"); /* which is no model's */
    assert_null(strstr(toy_run(*state, "check long.json").out, "by itself"));
}

static void clean_data_draws_no_remark(void **state) {
    assert_string_equal(toy_run(*state, "check train2.json").err, "");
    assert_null(strstr(toy_run(*state, ONE_STEP "--train_file train.json").err, "train.json:"));
}

static void long_lists_point_to_check(void **state) {
#define MOVED(id) ROW(#id, "who?", ANSWER("two", 5))
    write_text(*state, "moved.json", MOVED(1) MOVED(2) MOVED(3) MOVED(4) MOVED(5) MOVED(6));
    toy_fail(*state, ONE_STEP "--train_file moved.json", 0,
             "6 (\"1\", \"2\", \"3\", \"4\", \"5\" and 1 more). bert-squad check --json");
    assert_contains(toy_run(*state, "check moved.json --json").out,
                    "\"repaired\":[\"1\",\"2\",\"3\",\"4\",\"5\",\"6\"]");
}

static void the_cap_applies_to_training_alone(void **state) {
    write_text(*state, "one.json", ROW("1", "who?", ANSWER("two", 4)));
    Run run = toy_run(*state, ONE_STEP "--train_file one.json --predict_file one.json "
                                       "--max_negative_windows 1" NARROW);
    assert_contains(run.err, "an epoch takes 2 of the windows");
    assert_contains(run.err, "predict   1 question, 3 windows");
}

static void a_share_is_held_out_and_scored(void **state) {
    Run run = toy_run(*state, ONE_STEP "--train_file train.json --dev_share 0.2");
    assert_contains(run.err, "train     80 questions");
    assert_contains(run.out, "\"f1\":");
    cJSON *predictions = toy_read_json(*state, "out/predictions.json");
    assert_int_equal(cJSON_GetArraySize(predictions), 20);
    cJSON_Delete(predictions);
    toy_fail(*state, ONE_STEP "--train_file train.json --dev_share 0.2 --predict_file dev.json", 2,
             "each give a dev set");
}

static void tokenizer_json_stands_in_for_vocab_txt(void **state) {
    write_text(*state, "tokenizer.json",
               "{\"normalizer\": {\"type\": \"BertNormalizer\", \"lowercase\": true},"
               "\"pre_tokenizer\": {\"type\": \"BertPreTokenizer\"},"
               "\"model\": {\"unk_token\": \"[UNK]\", \"continuing_subword_prefix\": \"##\","
               "\"vocab\": {\"[UNK]\": 0, \"[SEP]\": 2, \"[CLS]\": 1, \"cat\": 3}}}");
    write_text(*state, "line", "Cat\n");
    assert_contains(toy_run(*state, "tokenize --vocab_file . <line").out, "\"ids\":[16]");
    assert_int_equal(remove(path_in(*state, "vocab.txt").text), 0);
    assert_contains(toy_run(*state, "tokenize --vocab_file . <line").out, "\"ids\":[3]");
    toy_run(*state, ONE_STEP "--train_file train.json");
    char *saved = toy_read(*state, "out/vocab.txt");
    assert_string_equal(saved, "[UNK]\n[CLS]\n[SEP]\ncat\n");
    free(saved);
}

static void a_vocabulary_of_the_wrong_size_is_named(void **state) {
    char lines[4096] = "[UNK]\n[CLS]\n[SEP]\n";
    for (int i = 0; i < 500; i++)
        sprintf(lines + strlen(lines), "w%d\n", i);
    write_text(*state, "vocab.txt", lines);
    toy_fail(*state, ONE_STEP "--train_file train.json", 2,
             "vocab.txt: has 503 tokens, but the model has only");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        toy_test(check_accounts_for_every_question),
        toy_test(check_reports_and_then_stops_where_train_would),
        toy_test(train_names_what_it_changed_and_warns),
        toy_test(no_doubtful_label_passes_in_silence),
        toy_test(a_dev_set_that_was_learnt_draws_a_warning),
        toy_test(check_ends_with_the_options_that_train_would_fit),
        toy_test(clean_data_draws_no_remark),
        toy_test(long_lists_point_to_check),
        toy_test(the_cap_applies_to_training_alone),
        toy_test(a_share_is_held_out_and_scored),
        toy_test(tokenizer_json_stands_in_for_vocab_txt),
        toy_test(a_vocabulary_of_the_wrong_size_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
