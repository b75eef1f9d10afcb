/* What a run does with the settings that nobody has chosen. */
#include <stdlib.h>

#include "base/random.h"
#include "tests/trainer/toy.h"
#include "trainer/commands/job.h"

#define LEARN_TO_ABSTAIN                                                                           \
    "train" TOY_MODEL "--train_file train2.json --learning_rate 5e-3 --num_train_epochs 20 "
#define FROM(model) " --gpus 0 --model_file " model "/model.safetensors "
#define NONE "'context': 'one two three four five six one', 'question': 'Who?'"

static double setting(const char *folder, const char *name) {
    return toy_number_in_file(folder, "out/run.json", "settings", name);
}

static double planned(const char *folder, const char *name) {
    return toy_number_in_file(folder, "out/run.json", "plan", name);
}

static bool saves(const char *folder, const char *key) {
    cJSON *config = toy_read_json(folder, "out/config.json");
    bool found = json_member(json_member(config, "bert_squad"), key);
    cJSON_Delete(config);
    return found;
}

/* What a downloaded model's config lacks. */
static void forget_settings(const char *folder, const char *model) {
    toy_copy(folder, "config.json", path_in(folder, model).text, "config.json");
}

/* Each question has its own words, and an answer of `answer_words` in the middle of its context. */
static void write_rows(const char *folder, const char *name, int count, int context_words,
                       int answer_words) {
    static const char *const words[] = {"one", "two", "three", "four", "five", "six"};
    FILE *file = fopen(path_in(folder, name).text, "w");
    assert_non_null(file);
    for (int row = 0; row < count; row++) {
        char answer[1024] = "";
        for (int i = 0, used = 0; i < answer_words; i++)
            used += sprintf(answer + used, " %s",
                            i ? "cat" : (const char *[]){"red", "green", "blue"}[row % 3]);
        fprintf(file, "{\"question\": \"Who %d?\", \"context\": \"n%d", row, row);
        for (int i = 0; i < context_words; i++)
            fprintf(file, "%s %s", i == context_words / 2 ? answer : "", words[(i + row) % 6]);
        fprintf(file, "\", \"answers\": [\"%s\"]}\n", answer + 1);
    }
    fclose(file);
}

static void write_long_config(const char *folder) {
    write_quoted(folder, "config.json",
                 "{'vocab_size': 20, 'hidden_size': 8, 'num_hidden_layers': 1, "
                 "'num_attention_heads': 1, 'intermediate_size': 8}");
}

static void write_modernbert_config(const char *folder) {
    write_quoted(folder, "config.json",
                 "{'model_type': 'modernbert', 'vocab_size': 20, 'hidden_size': 4, "
                 "'num_hidden_layers': 1, 'num_attention_heads': 1, 'intermediate_size': 4, "
                 "'max_position_embeddings': 4096}");
}

#define TRAIN_ON(file)                                                                             \
    "train --gpus 0 --model_file 0 --model_config config.json --max_steps 1 "                      \
    "--overwrite_output_dir --output_dir out --train_file " file " "

static void a_long_models_window_grows_and_its_batch_shrinks(void **state) {
    write_modernbert_config(*state);
    write_rows(*state, "short.jsonl", 4, 100, 1);
    toy_run(*state, TRAIN_ON("short.jsonl"));
    assert_near(setting(*state, "max_seq_length"), 384, 0);

    write_rows(*state, "whole.jsonl", 2, 1000, 1);
    assert_contains(toy_run(*state, TRAIN_ON("whole.jsonl")).err, "holds the longest document");
    assert_near(setting(*state, "max_seq_length"), 1002 + 64 + 3, 0);
    assert_near(planned(*state, "train_windows"), 2, 0);
    toy_run(*state, TRAIN_ON("whole.jsonl") "--max_seq_length 800");
    assert_near(setting(*state, "doc_stride"), 700, 0);

    write_rows(*state, "long.jsonl", 1, 7600, 1);
    toy_run(*state, TRAIN_ON("long.jsonl"));
    assert_near(setting(*state, "max_seq_length"), 4096, 0);
    assert_near(setting(*state, "doc_stride"), 3584, 0);
    assert_near(planned(*state, "train_windows"), 2, 0);
    assert_near(setting(*state, "global_batch_size"), 6, 0);

    Run checked = toy_run(*state, "check long.jsonl --vocab_file vocab.txt --json");
    assert_contains(checked.out, "--max_seq_length 4096 --doc_stride 3584");
    assert_near(toy_number_in(checked.out, "windows"), 2, 0);

    write_rows(*state, "many.jsonl", 70, 7600, 1);
    toy_run(*state, "train" FROM("out") "--train_file many.jsonl --train_batch_size 1 "
                                        "--max_steps 1 --output_dir again");
    assert_near(toy_number_in_file(*state, "again/run.json", "settings", "num_train_epochs"), 2, 0);
}

static Precision precision_for(bool model_outgrows, bool teacher_outgrows, char **argv, int argc) {
    Options options;
    Error error = {0};
    assert_ok(options_parse(&options, argc, argv, &error) && deepspeed_apply(&options, 1, &error),
              &error);
    Inputs inputs = {.checkpoint.table.config.outgrows_fp16 = model_outgrows,
                     .teacher.checkpoint.table.config.outgrows_fp16 = teacher_outgrows};
    return configure_device(&options, &inputs).precision;
}

static void a_model_that_outgrows_fp16_gets_it_only_by_choice(void **state) {
    (void)state;
    char *argv[] = {"bert-squad", "bench", "--train_file", "t", "--fp16", "--end_of_defaults"};
    assert_int_equal(precision_for(false, false, argv, 4), PRECISION_FP16);
    assert_int_equal(precision_for(true, false, argv, 4), PRECISION_BF16);
    assert_int_equal(precision_for(false, true, argv, 4), PRECISION_BF16);
    assert_int_equal(precision_for(true, false, argv, 5), PRECISION_FP16);
    assert_int_equal(precision_for(true, false, argv, 6), PRECISION_BF16);
    argv[4] = "--deepspeed_config=configs/distil.json";
    assert_int_equal(precision_for(false, false, argv, 5), PRECISION_FP16);
    assert_int_equal(precision_for(true, true, argv, 5), PRECISION_BF16);
}

static void saved_lengths_follow_a_shorter_window(void **state) {
    write_modernbert_config(*state);
    write_rows(*state, "whole.jsonl", 2, 2000, 100);
    toy_run(*state, TRAIN_ON("whole.jsonl") "--output_dir m");
    Run run = toy_run(*state, "predict" FROM("m") "--predict_file whole.jsonl --max_seq_length 600 "
                                                  "--output_dir asked");
    assert_contains(run.err, "doc_stride 436: ");
    assert_contains(run.err, "max_query_length 300: ");
    run = toy_run(*state, "predict" FROM("m") "--predict_file whole.jsonl --max_seq_length 4096 "
                                              "--max_answer_length 4096 --output_dir asked");
    assert_contains(run.err, "doc_stride 3584: ");

    write_long_config(*state);
    toy_run(*state, TRAIN_ON("whole.jsonl") "--output_dir teacher");
    toy_run(*state, "train" FROM("m") "--train_file whole.jsonl --max_steps 1 --output_dir out "
                                      "--teacher_file teacher/model.safetensors");
    assert_near(setting(*state, "max_seq_length"), 512, 0);
    assert_near(setting(*state, "doc_stride"), 170, 0);
}

static void lengths_are_fitted_to_long_documents(void **state) {
    write_long_config(*state);
    write_rows(*state, "long.jsonl", 4, 3000, 50);
    Run run = toy_run(*state, TRAIN_ON("long.jsonl"));
    assert_contains(run.err, "max_answer_length 50: that holds 99% of the answers");
    assert_contains(run.err, "max_negative_windows 4: ");
    assert_near(setting(*state, "doc_stride"), 128, 0);
    assert_near(planned(*state, "train_windows"), 4 * (2 + 4), 0);

    toy_run(*state, TRAIN_ON("long.jsonl") "--max_answer_length 30 --max_negative_windows 0");
    assert_near(setting(*state, "max_answer_length"), 30, 0);
    assert_near(planned(*state, "train_windows"), 4 * 22, 0);

    write_rows(*state, "longer.jsonl", 4, 3000, 250);
    run = toy_run(*state, TRAIN_ON("longer.jsonl") "--max_seq_length 300");
    assert_near(setting(*state, "doc_stride"), 300 - 3 - 3 - 250 + 1, 0);
    assert_null(strstr(run.err, "fit in no window"));
}

#define RECIPE "--deepspeed_config recipe.json "

static void small_data_gets_enough_steps_unless_the_user_has_chosen(void **state) {
    write_quoted(*state, "recipe.json",
                 "{'train_batch_size': 24, 'bert_squad': {'num_train_epochs': 2}}");
    const char *const fitted[] = {TRAIN_ON("train.json"),
                                  TRAIN_ON("train.json") RECIPE "--end_of_defaults"};
    for (int i = 0; i < 2; i++) {
        toy_run(*state, fitted[i]);
        assert_near(planned(*state, "global_batch_size"), 8, 0);
        assert_near(planned(*state, "scheduled_steps"), 8 * 13, 0);
    }
    toy_run(*state, TRAIN_ON("train.json") "--end_of_defaults " RECIPE);
    assert_near(planned(*state, "scheduled_steps"), 2 * 5, 0);
    toy_run(*state,
            TRAIN_ON("train.json") RECIPE "--end_of_defaults --train_batch_size 4 "
                                          "--gradient_accumulation_steps 8 --learning_rate 1e-5");
    assert_near(planned(*state, "global_batch_size"), 32, 0);
    assert_near(planned(*state, "peak_learning_rate"), 1e-5, 1e-12);
}

static void data_of_squads_size_keeps_its_recipe(void **state) {
    write_long_config(*state);
    write_rows(*state, "large.jsonl", 20000, 4, 2);
    write_quoted(*state, "recipe.json",
                 "{'train_batch_size': 24, 'bert_squad': {'num_train_epochs': 2}}");
    toy_run(*state, TRAIN_ON("large.jsonl") RECIPE "--end_of_defaults");
    cJSON *record = toy_read_json(*state, "out/run.json");
    assert_int_equal(cJSON_GetArraySize(json_member(record, "fitted")), 1);
    assert_non_null(json_member(json_member(record, "fitted"), "always_answer"));
    cJSON_Delete(record);
    assert_near(planned(*state, "scheduled_steps"), 2 * 834, 0);
}

static bool abstains(const char *folder, const char *arguments) {
    write_quoted(folder, "none.jsonl", "{" NONE "}\n");
    char command[512];
    snprintf(command, sizeof command, "predict %s --stream <none.jsonl", arguments);
    bool in_stream = strstr(toy_run(folder, command).out, "\"answer\":\"\"");
    snprintf(command, sizeof command, "predict %s --predict_file none.jsonl --output_dir asked",
             arguments);
    toy_run(folder, command);
    char *predictions = toy_read(folder, "asked/predictions.json");
    assert_int_equal(strstr(predictions, ": \"\"") != NULL, in_stream);
    free(predictions);
    return in_stream;
}

static void the_model_decides_when_to_abstain(void **state) {
    toy_run(*state, LEARN_TO_ABSTAIN "--output_dir m");
    assert_true(abstains(*state, FROM("m")));
    assert_false(abstains(*state, FROM("m") "--always_answer"));
    forget_settings(*state, "m");
    assert_true(abstains(*state, FROM("m")));
    toy_run(*state, LEARN_TO_ABSTAIN "--always_answer --output_dir always");
    assert_false(abstains(*state, FROM("always")));
    assert_true(abstains(*state, FROM("always") "--null_score_diff_threshold 0"));
    toy_fail(*state, "predict" FROM("m") "--stream --always_answer --null_score_diff_threshold 1",
             2, "Give only one");
}

/* Writes the toy's dev set with each question's label kept, emptied or taken away at random. */
static void relabel(const char *folder, const char *name, uint32_t kinds, uint32_t seed) {
    cJSON *root = toy_read_json(folder, "dev2.json");
    Random random = random_stream(seed, RANDOM_SAMPLING, 0);
    cJSON *paragraph = NULL;
    cJSON_ArrayForEach(paragraph, json_member(json_member(root, "data")->child, "paragraphs")) {
        cJSON *question = json_member(paragraph, "qas")->child;
        uint64_t kind = random_below(&random, kinds);
        cJSON_DeleteItemFromObject(question, "is_impossible");
        if (kind != 1 || !json_member(question, "answers")->child)
            cJSON_DeleteItemFromObject(question, "answers");
        if (kind == 2)
            cJSON_AddArrayToObject(question, "answers");
    }
    Error error = {0};
    assert_ok(json_write(folder, name, root, &error), &error);
    cJSON_Delete(root);
}

static void labels_change_no_prediction(void **state) {
    toy_run(*state, LEARN_TO_ABSTAIN "--output_dir m0");
    toy_run(*state, LEARN_TO_ABSTAIN "--output_dir m1");
    forget_settings(*state, "m1");
    toy_run(*state, TOY_LEARN "--output_dir m2");
    static const char *const commands[] = {
        "predict" FROM("m0"), "predict" FROM("m1"), "predict" FROM("m2"),
        "train" FROM("m0") "--train_file train.json --max_steps 2 --overwrite_output_dir "};
    for (uint32_t trial = 0; trial < 24; trial++) {
        char command[512];
        relabel(*state, "other.json", 1 + trial / 4 % 3, trial);
        for (int side = 0; side < 2; side++) {
            snprintf(command, sizeof command, "%s --predict_file %s --output_dir %c%u",
                     commands[trial % 4], side ? "other.json" : "dev2.json", "ab"[side], trial % 4);
            if (side || trial < 4)
                toy_run(*state, command);
        }
        for (int file = 0; file < 2; file++) {
            char first[64];
            char second[64];
            snprintf(first, sizeof first, "a%u/%spredictions.json", trial % 4,
                     file ? "nbest_" : "");
            snprintf(second, sizeof second, "b%s", first + 1);
            assert_true(toy_files_equal(*state, first, second));
        }
    }
}

#define AGAIN(model)                                                                               \
    "train" FROM(model) "--train_file own.jsonl --overwrite_output_dir --output_dir out "

static void a_model_that_abstains_is_kept_so(void **state) {
    write_rows(*state, "own.jsonl", 30, 8, 2);
    toy_run(*state, LEARN_TO_ABSTAIN "--output_dir m");
    for (int downloaded = 0; downloaded < 2; downloaded++) {
        Run run = toy_run(*state, AGAIN("m"));
        assert_contains(run.err, "teacher   the starting model");
        assert_contains(run.err, "18 of the windows are wrong passages");
        assert_true(abstains(*state, FROM("out")));
        forget_settings(*state, "m");
    }
    assert_null(strstr(toy_run(*state, AGAIN("m") "--wrong_passages 0").err, "teacher"));
    assert_false(saves(*state, "null_score_diff_threshold"));
}

static void a_model_that_never_abstains_is_not_made_to(void **state) {
    write_rows(*state, "own.jsonl", 30, 8, 2);
    toy_run(*state, TOY_LEARN "--output_dir m");
    for (int downloaded = 0; downloaded < 2; downloaded++) {
        toy_run(*state, AGAIN("m"));
        assert_near(planned(*state, "train_windows"), 30, 0);
        assert_false(saves(*state, "null_score_diff_threshold"));
        forget_settings(*state, "m");
    }
    toy_run(*state, AGAIN("m") "--wrong_passages 1");
    assert_near(planned(*state, "train_windows"), 60, 0);
    assert_true(saves(*state, "null_score_diff_threshold"));
}

static void what_a_model_saved_survives_a_second_training(void **state) {
    write_rows(*state, "own.jsonl", 30, 8, 2);
    toy_run(*state, TOY_TRAIN "--max_steps 1 --max_answer_length 107 --doc_stride 9 --whole_words "
                              "--null_score_diff_threshold -2 --output_dir m");
    toy_run(*state, AGAIN("m") "--max_steps 1");
    assert_true(toy_files_equal(*state, "m/config.json", "out/config.json"));
    assert_near(
        toy_number_in_file(*state, "out/config.json", "bert_squad", "null_score_diff_threshold"),
        -2, 0);
    assert_true(saves(*state, "whole_words"));

    forget_settings(*state, "m");
    Run run = toy_run(*state, "predict" FROM("m") "--predict_file dev.json --output_dir p");
    assert_contains(run.err, "max_answer_length 32: the model saved no limit");
    assert_contains(toy_run(*state, "check dev.json --vocab_file m").out, "--max_answer_length 32");
}

static void a_model_takes_long_questions_unless_the_user_has_chosen(void **state) {
    write_long_config(*state);
    toy_run(*state, TRAIN_ON("train.json"));
    assert_near(setting(*state, "max_query_length"), 64, 0);
    assert_near(toy_number_in_file(*state, "out/config.json", "bert_squad", "max_query_length"),
                192, 0);
    toy_run(*state, TRAIN_ON("train.json") "--max_query_length 64");
    assert_near(toy_number_in_file(*state, "out/config.json", "bert_squad", "max_query_length"), 64,
                0);
    toy_run(*state, TRAIN_ON("train.json") "--max_query_length 300");
    Run run = toy_run(*state, "predict" FROM("out") "--predict_file dev.json --max_seq_length 512 "
                                                    "--output_dir asked");
    assert_contains(run.err, "max_query_length 300: ");
}

static void held_out_documents_leave_every_source(void **state) {
    FILE *file = fopen(path_in(*state, "copies.jsonl").text, "w");
    assert_non_null(file);
    for (int i = 0; i < 40; i++)
        fprintf(
            file,
            "{\"context\": \"%s%d red%s\", \"question\": \"Who %d?\", \"answers\": [\"red\"]}\n",
            i % 2 ? "Caf\\u00e9 " : "cafe\\u0301\\r\\n", i / 2, i % 2 ? " " : "", i);
    fclose(file);
    Run run = toy_run(*state,
                      TRAIN_ON("copies.jsonl") "--extra_train_file copies.jsonl --dev_share 0.25");
    assert_null(strstr(run.err, "too high"));
    assert_near(planned(*state, "predict_windows"), 10, 0);
    assert_near(planned(*state, "train_windows"), 2 * 30, 0);

    toy_run(*state, TRAIN_ON("copies.jsonl") "--max_train_samples 3 --predict_file copies.jsonl");
    assert_near(planned(*state, "seen_in_training"), 4, 0);
    char *page = toy_read(*state, "out/report.html");
    assert_contains(page, "\"seen_in_training\":4");
    free(page);
}

static void unlabelled_questions_count_as_dropped(void **state) {
    write_quoted(*state, "half.jsonl",
                 "{" NONE "}\n{'context': 'red', 'question': 'Who?', 'answers': ['red']}");
    toy_fail(*state, TRAIN_ON("half.jsonl"), 2, "50% of the questions have no answer given");
    toy_run(*state, TRAIN_ON("half.jsonl") "--max_dropped_share 0.5");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        toy_test(a_long_models_window_grows_and_its_batch_shrinks),
        toy_test(saved_lengths_follow_a_shorter_window),
        cmocka_unit_test(a_model_that_outgrows_fp16_gets_it_only_by_choice),
        toy_test(lengths_are_fitted_to_long_documents),
        toy_test(small_data_gets_enough_steps_unless_the_user_has_chosen),
        toy_test(data_of_squads_size_keeps_its_recipe),
        toy_test(the_model_decides_when_to_abstain),
        toy_test(labels_change_no_prediction),
        toy_test(a_model_that_abstains_is_kept_so),
        toy_test(a_model_that_never_abstains_is_not_made_to),
        toy_test(what_a_model_saved_survives_a_second_training),
        toy_test(a_model_takes_long_questions_unless_the_user_has_chosen),
        toy_test(held_out_documents_leave_every_source),
        toy_test(unlabelled_questions_count_as_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
