#include <stdlib.h>
#include <string.h>

#include "tests/trainer/toy.h"

/* What both of the tutorial's launchers pass, but for the files and the window's size. */
#define LAUNCHER_FLAGS                                                                             \
    "--local_rank=0 --bert_model bert-large-uncased --do_train --do_lower_case "                   \
    "--predict_batch_size 3 --do_predict --train_file train.json --predict_file dev.json "         \
    "--train_batch_size 24 --learning_rate 0.00003 --num_train_epochs 2.0 --max_seq_length 32 "    \
    "--max_query_length 8 --doc_stride 128 --job_name 1GPUs_24batch_size "                         \
    "--gradient_accumulation_steps 8 --fp16 "

static void tokenize_prints_a_line_for_each_line(void **state) {
    write_text(*state, "text", "\xEF\xBB\xBFRéd cats\r\n\nowl");
    assert_string_equal(toy_run(*state, "tokenize --vocab_file vocab.txt <text").out,
                        "{\"ids\":[13,16,19],\"tokens\":[\"red\",\"cat\",\"##s\"],"
                        "\"offsets\":[[0,3],[4,7],[7,8]]}\n"
                        "{\"ids\":[],\"tokens\":[],\"offsets\":[]}\n"
                        "{\"ids\":[18],\"tokens\":[\"owl\"],\"offsets\":[[0,3]]}\n");
    write_text(*state, "text", "owl\ncaf\xE9\n");
    toy_fail(*state, "tokenize --vocab_file vocab.txt <text", 2, "text 2 of standard input");
}

static void evaluate_scores_and_counts_what_is_missing(void **state) {
    write_text(
        *state, "gold.json",
        "{\"data\":[{\"paragraphs\":[{\"context\":\"red cat\",\"qas\":["
        "{\"id\":\"a\",\"question\":\"?\",\"answers\":[{\"text\":\"red\",\"answer_start\":0}]},"
        "{\"id\":\"b\",\"question\":\"?\",\"answers\":[{\"text\":\"cat\",\"answer_start\":4}]}"
        "]}]}]}");
    write_text(*state, "answers.json", "{\"a\":\"The red cat\",\"z\":\"owl\"}");
    Run run = toy_run(*state, "evaluate gold.json answers.json");
    assert_near(toy_number_in(run.out, "exact_match"), 0, 0);
    assert_near(toy_number_in(run.out, "f1"), 100.0 / 3, 1e-4);
    assert_contains(run.err, "which score 0: 1.");
    assert_contains(run.err, "which are ignored: 1.");
}

static void bench_reports_the_batches_it_ran(void **state) {
    Run run = toy_run(*state, "bench --gpus 0 --model_config config.json --max_query_length 8 "
                              "--train_file train.json --train_batch_size 25 --max_steps 8");
    const char *counted = strstr(run.err, "100 windows, ");
    assert_non_null(counted);
    double epoch_tokens = strtod(counted + strlen("100 windows, "), NULL);
    assert_near(toy_number_in(run.out, "tokens_per_step"), epoch_tokens / 4, 0.01);
    assert_near(toy_number_in(run.out, "batch"), 25, 0);
    assert_near(toy_number_in(run.out, "steps_timed"), 24, 0);
    assert_near(toy_number_in(run.out, "steps_skipped"), 0, 0);
    assert_true(toy_number_in(run.out, "ms_per_step") > 0);
}

static void fp8_on_the_cpu_gets_a_note(void **state) {
    Run run = toy_run(*state, TOY_TRAIN "--max_steps 1 --fp8 --output_dir imitated");
    assert_contains(run.err, "note: the CPU only imitates FP8");
}

static void the_baseline_launchers_arguments_run(void **state) {
    toy_run(*state, TOY_TRAIN "--max_steps 1 --output_dir start");
    Run run = toy_run(*state, LAUNCHER_FLAGS "--output_dir a --model_file start/model.safetensors");
    assert_contains(run.err, "note: the CPU computes in ");
    assert_contains(run.err, ", not fp16");
    assert_contains(run.err, "note: --local_rank has no effect");
    assert_contains(run.err, "10, each a batch of 24 windows (2 epochs)");
    assert_contains(run.out, "exact_match");
}

static void the_deepspeed_launchers_arguments_run(void **state) {
    write_text(*state, "ds.json",
               "{\"train_batch_size\":20,\"train_micro_batch_size_per_gpu\":2,"
               "\"steps_per_print\":3,\"optimizer\":{\"type\":\"Adam\",\"params\":{\"lr\":3e-5,"
               "\"weight_decay\":0.0,\"bias_correction\":false}},\"gradient_clipping\":1.0,"
               "\"fp16\":{\"enabled\":true}}");
    toy_run(*state, TOY_TRAIN "--max_steps 1 --output_dir start --preln");
    Run run =
        toy_run(*state, LAUNCHER_FLAGS "--output_dir a --model_file start/model.safetensors "
                                       "--deepspeed --deepspeed_config ds.json --dropout 0.12 "
                                       "--seed 12345 --preln");
    assert_contains(run.err, "pre-LN");
    assert_contains(run.err, "the global batch is 20, from ds.json");
    assert_contains(run.err, "no bias correction, decay 0, clip 1, dropout 0.12");
    assert_contains(run.err, "step 3/10");
    assert_contains(run.out, "exact_match");
}

static void help_goes_to_standard_output(void **state) {
    assert_contains(toy_run(*state, "--help").out, "bert-squad evaluate DATASET PREDICTIONS");
    assert_contains(toy_run(*state, "train -h").out,
                    "tokens in a window (default: 384, or as fitted)");
    assert_null(strstr(toy_run(*state, "predict --help").out, "--learning_rate"));
    assert_contains(toy_run(*state, "--version").out, "bert-squad ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        toy_test(tokenize_prints_a_line_for_each_line),
        toy_test(evaluate_scores_and_counts_what_is_missing),
        toy_test(bench_reports_the_batches_it_ran),
        toy_test(fp8_on_the_cpu_gets_a_note),
        toy_test(the_baseline_launchers_arguments_run),
        toy_test(the_deepspeed_launchers_arguments_run),
        toy_test(help_goes_to_standard_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
