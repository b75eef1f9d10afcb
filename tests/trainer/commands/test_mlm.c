/* --task mlm, on a toy language whose words always come in one order. */
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "tests/trainer/process.h"
#include "tests/trainer/toy.h"

#define TRAIN                                                                                      \
    "train --task mlm --gpus 0 --fp32 --threads 1 --model_file 0 --model_config config.json "      \
    "--train_file train.txt --end_of_defaults --global_batch_size 16 --num_train_epochs 3 "        \
    "--learning_rate 1e-2 --max_seq_length 14 "
#define MODEL " --gpus 0 --fp32 --model_file out/model.safetensors "

/* A window of 14 tokens has room for just this. */
#define VERSE "one two three four five six red green blue cat dog owl"

static void write_copies(const char *folder, const char *name, const char *text, int count) {
    FILE *stream = fopen(path_in(folder, name).text, "w");
    assert_non_null(stream);
    for (int i = 0; i < count; i++)
        fputs(text, stream);
    fclose(stream);
}

static int train_once(void **state) {
    if (toy_create(state) != 0)
        return -1;
    write_copies(*state, "train.txt", VERSE "\n", 160);
    write_copies(*state, "dev.txt", VERSE "\n", 20);
    Run run = toy_run(*state, TRAIN "--num_train_epochs 20 --predict_file dev.txt --eval_steps 20 "
                                    "--keep_best --output_dir out");
    assert_contains(run.err, "1 text, 160 windows, 2240 tokens");
    assert_contains(run.err, "whose dev loss of 0.");
    double loss = toy_number_in(run.out, "eval_loss");
    assert_true(loss < 0.1);
    assert_near(toy_number_in(run.out, "perplexity"), exp(loss), 1e-9);
    return 0;
}

static void the_model_of_the_lowest_loss_is_kept_with_its_head(void **state) {
    double lowest = INFINITY;
    cJSON *log = toy_read_log(*state, "out/log.jsonl");
    for (const cJSON *line = log->child; line; line = line->next)
        if (json_member(line, "eval_loss"))
            lowest = fmin(lowest, toy_number(line, "eval_loss"));
    cJSON_Delete(log);
    Run run = toy_run(*state, "predict --task mlm" MODEL
                              "--max_seq_length 14 --predict_file dev.txt --output_dir again");
    assert_near(toy_number_in(run.out, "eval_loss"), lowest, 1e-7);
    assert_int_equal(size_of_file(path_in(*state, "again/predictions.json").text), -1);
    char *config = toy_read(*state, "out/config.json");
    assert_contains(config, "BertForMaskedLM");
    free(config);
}

static void the_saved_model_is_a_start_for_questions(void **state) {
    Run run = toy_run(*state,
                      "train" MODEL
                      "--train_file train.json --max_query_length 8 --max_steps 1 --output_dir qa");
    assert_contains(run.err, "new answer head");
    assert_contains(run.err, "windows of up to 32 tokens");
    toy_fail(*state, "predict" MODEL "--predict_file dev.json --output_dir no", 2,
             "has no answer head");
}

static void every_format_trains_the_same_model(void **state) {
    assert_int_equal(mkdir(path_in(*state, "papers").text, 0700), 0);
    assert_int_equal(mkdir(path_in(*state, "papers/a").text, 0700), 0);
    assert_int_equal(symlink(".", path_in(*state, "papers/loop").text), 0);
    write_text(path_in(*state, "papers/a").text, "first.md",
               "\xEF\xBB\xBF"
               "one two\r\nthree\r\n");
    write_text(path_in(*state, "papers").text, "b.TXT", "red cat");
    write_text(path_in(*state, "papers").text, "c.txt", " \n");
    write_text(path_in(*state, "papers").text, "d.png", "\x89PNG");
    Run run = toy_run(*state, TRAIN "--train_file papers --output_dir folder");
    assert_contains(run.err, "2 texts, 1 window, 8 tokens");
    assert_contains(run.err, "d.png, loop");
    static const char *const FORMS[] = {
        "{'text': 'one two three', 'url': 1}\n{'text': ''}\n{'text': null}\n{'text': 'red cat'}\n",
        "{'data': [{'paragraphs': [{'context': 'one two three'}, {'context': 'red cat'}]}]}",
        "question,context\nwho,one two three\nwho?,one two three\nwho,red cat\n",
        "question,context,text\nwho,one two three,one\nwho,red cat,cat\n",
        "{'context': 'owl', 'text': 'one two three'}\n{'context': 'owl', 'text': 'red cat'}\n",
        "context,text\nowl,one two three\nowl,\nowl,red cat\n",
        "text\none two three\nred cat\n"};
    for (size_t i = 0; i < COUNT_OF(FORMS); i++) {
        write_quoted(*state, "other", FORMS[i]);
        toy_run(*state, TRAIN "--train_file other --output_dir form --overwrite_output_dir");
        assert_true(toy_files_equal(*state, "folder/model.safetensors", "form/model.safetensors"));
    }
}

static void results_inside_the_corpus_are_not_read(void **state) {
#define INSIDE TRAIN "--train_file corpus --output_dir corpus/out --save_steps 1 --resume "
    assert_int_equal(mkdir(path_in(*state, "corpus").text, 0700), 0);
    write_text(path_in(*state, "corpus").text, "verse.txt", VERSE);
    toy_run(*state, INSIDE "--max_steps 1");
    Run run = toy_run(*state, INSIDE);
    assert_contains(run.err, "passed over: out (");
    assert_contains(run.err, "resuming after step 1");
}

/* The sentences have 43 letters each. */
static void dev_text_that_training_has_is_measured(void **state) {
#define OVERLAP TRAIN "--max_steps 1 --train_file book.txt --predict_file part.txt "
    write_text(*state, "book.txt", "cat. " VERSE ". dog.");
    write_text(*state, "part.txt",
               "One two three\nfour five six red green blue cat dog owl.\n"
               "owl dog cat blue green red six five four three two one.");
    assert_contains(toy_run(*state, OVERLAP "--output_dir half").err,
                    "part.txt: 50% of its text is in book.txt too");
    write_text(*state, "part.txt", "cat. dog.");
    assert_null(strstr(toy_run(*state, OVERLAP "--output_dir none").err, "of its text"));
}

static void windows_without_a_target_do_no_harm(void **state) {
    write_copies(*state, "void.jsonl", "{\"text\": \"\\u0001\"}\n{\"text\": \"\\u0002\"}\n", 12);
    FILE *stream = fopen(path_in(*state, "void.jsonl").text, "a");
    assert_non_null(stream);
    fputs("{\"text\": \"" VERSE "\"}\n", stream);
    fclose(stream);
    Run run = toy_run(*state, TRAIN "--train_file void.jsonl --predict_file void.jsonl "
                                    "--global_batch_size 1 --output_dir void");
    assert_true(toy_number_in(run.out, "eval_loss") > 0);
}

static void three_ranks_match_one(void **state) {
#define SHORT TRAIN "--max_steps 4 --predict_file dev.json "
    Run one = toy_run(*state, SHORT "--output_dir one");
    Run three = toy_run(*state, SHORT "--output_dir three --cpu_ranks 3 --max_batch_tokens 30");
    toy_assert_same_losses(*state, "one/log.jsonl", "three/log.jsonl", 4);
    assert_near(toy_number_in(one.out, "eval_loss"), toy_number_in(three.out, "eval_loss"), 1e-5);
}

static void a_killed_run_resumes_bit_for_bit(void **state) {
#define SAVING                                                                                     \
    TRAIN "--num_train_epochs 40 --predict_file dev.json --eval_steps 15 --keep_best "             \
          "--save_steps 45 --resume "
    toy_run(*state, SAVING "--output_dir whole");
    process_kill_after_save(*state, SAVING "--output_dir cut", "cut");
    toy_run(*state, SAVING "--output_dir cut");
    assert_true(toy_files_equal(*state, "whole/model.safetensors", "cut/model.safetensors"));
    assert_true(toy_files_equal(*state, "whole/log.jsonl", "cut/log.jsonl"));
    assert_true(toy_files_equal(*state, "whole/metrics.json", "cut/metrics.json"));
}

static void wrong_pairings_are_refused(void **state) {
    static const char *const DATA[][2] = {
        {"{\"body\": \"one\"}", "The keys found are: \"body\". The one expected is \"text\""},
        {"{\"text\": [\"one\"]}", "\"text\" is not a string"},
        {"{\"text\": \" \"}", "has no texts"},
        {"{\"text\": \"\\u0001\"}", "has no text that gives a token"},
        {"one, two three\nfour\n", "if the file is plain text, end its name in .txt"},
        {"one two three\nfour\n", "if the file is plain text, end its name in .txt"}};
    for (size_t i = 0; i < COUNT_OF(DATA); i++) {
        write_text(*state, "bad", DATA[i][0]);
        toy_fail(*state, TRAIN "--train_file bad --output_dir no", 2, DATA[i][1]);
    }
    write_text(*state, "maskless.txt",
               "[PAD]\n[UNK]\n[CLS]\n[SEP]\n4\n5\n6\n7\n8\n9\na\nb\nc\nd\ne\nf\ng\nh\ni\none\n");
    toy_fail(*state, TRAIN "--vocab_file maskless.txt --output_dir no", 2, "needs a token [MASK]");
    toy_fail(*state, TRAIN "--doc_stride 5 --output_dir no", 2, "--doc_stride is for answering");
    toy_fail(*state, "predict --task mlm" MODEL "--stream </dev/null", 2, "gives no replies");
    write_text(*state, "texts.jsonl", "{\"text\": \"one\"}");
    toy_fail(*state, TOY_TRAIN "--train_file texts.jsonl --output_dir no", 2, "--task mlm");
    assert_int_equal(mkdir(path_in(*state, "notes").text, 0700), 0);
    write_text(path_in(*state, "notes").text, "verse.txt", VERSE);
    toy_fail(*state, TOY_TRAIN "--train_file notes --output_dir no", 2, "--task mlm");
    toy_fail(*state, TRAIN "--dev_share 0.1 --output_dir no", 2, "has only one text");
    assert_int_equal(size_of_file(path_in(*state, "no").text), -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_model_of_the_lowest_loss_is_kept_with_its_head),
        cmocka_unit_test(the_saved_model_is_a_start_for_questions),
        cmocka_unit_test(every_format_trains_the_same_model),
        cmocka_unit_test(results_inside_the_corpus_are_not_read),
        cmocka_unit_test(dev_text_that_training_has_is_measured),
        cmocka_unit_test(windows_without_a_target_do_no_harm),
        cmocka_unit_test(three_ranks_match_one),
        cmocka_unit_test(a_killed_run_resumes_bit_for_bit),
        cmocka_unit_test(wrong_pairings_are_refused),
    };
    return cmocka_run_group_tests(tests, train_once, scratch_remove);
}
