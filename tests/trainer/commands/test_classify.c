/* --task classify, on a toy task: say which animal a row of filler words has. */
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "tests/trainer/commands/serve/client.h"
#include "tests/trainer/process.h"
#include "trainer/commands/serve/serve.h"

#define TRAIN                                                                                      \
    "train --task classify --gpus 0 --fp32 --model_file 0 --model_config config.json "             \
    "--train_file train.csv --end_of_defaults --global_batch_size 16 --num_train_epochs 3 "        \
    "--learning_rate 1e-2 "
#define MODEL " --gpus 0 --fp32 --model_file out/model.safetensors "

static const char *const ANIMALS[] = {"owl", "cat", "dog"};

/* In `row`, T stands for the text and L for its label. */
static void write_rows(const char *folder, const char *name, const char *header, const char *row,
                       int count) {
    static const char *const FILLERS[] = {"one", "two three", "four five six", "red", "blue two"};
    FILE *stream = fopen(path_in(folder, name).text, "w");
    assert_non_null(stream);
    fputs(header, stream);
    Random random = random_stream((uint64_t)count, RANDOM_SAMPLING, 0);
    for (int i = 0; i < count; i++) {
        char words[64];
        const char *filler = FILLERS[random_below(&random, 5)];
        snprintf(words, sizeof words, "%s %s %s", filler, ANIMALS[i % 3],
                 FILLERS[random_below(&random, 5)]);
        for (const char *next = row; *next; next++)
            if (*next == 'T' || *next == 'L')
                fputs(*next == 'T' ? words : ANIMALS[i % 3], stream);
            else
                fputc(*next, stream);
    }
    fclose(stream);
}

static int train_once(void **state) {
    if (toy_create(state) != 0)
        return -1;
    /* The toy's own model is so narrow that it may never tell two of the labels apart. */
    write_quoted(
        *state, "config.json",
        "{'vocab_size': 20, 'hidden_size': 32, 'num_hidden_layers': 1, 'num_attention_heads': 4, "
        "'intermediate_size': 32, 'max_position_embeddings': 32, 'initializer_range': 0.1}");
    write_rows(*state, "train.csv", "text,category\n", "T,L\n", 96);
    write_rows(*state, "dev.csv", "text,category\n", "T,L\n", 12);
    Run run =
        toy_run(*state, TRAIN
                "--num_train_epochs 20 --predict_file dev.csv --eval_steps 60 --output_dir out");
    assert_string_equal(run.out, "{\"accuracy\":100,\"macro_f1\":100}\n");
    assert_contains(run.err, "3 labels");
    assert_contains(run.err, "shares texts with train.csv");
    return 0;
}

static void assert_file_contains(const char *folder, const char *name, const char *part) {
    char *text = toy_read(folder, name);
    assert_contains(text, part);
    free(text);
}

static void the_saved_model_knows_its_task_and_labels(void **state) {
    assert_file_contains(*state, "out/config.json", "BertForSequenceClassification");
    assert_file_contains(*state, "out/log.jsonl",
                         "{\"step\":120,\"accuracy\":100,\"macro_f1\":100}");
    cJSON *config = toy_read_json(*state, "out/config.json");
    assert_string_equal(json_spelling(json_member(json_member(config, "id2label"), "2")), "owl");
    cJSON_Delete(config);
    toy_run(*state, "predict" MODEL "--predict_file dev.csv --output_dir again");
    assert_true(toy_files_equal(*state, "out/predictions.json", "again/predictions.json"));
    toy_run(*state, "predict --int8 --model_file out/model.safetensors --predict_file dev.csv "
                    "--output_dir int8");
    assert_true(toy_files_equal(*state, "out/predictions.json", "int8/predictions.json"));
}

/* Cats have an F1 of 4/5, dogs of 0 and owls of 2/3. */
static void scores_and_confusion_are_right(void **state) {
    write_text(*state, "wrong.csv",
               "id,text,label\na,one cat red,cat\nb,red cat one,cat\nc,red owl one,owl\nd,one dog "
               "red,owl\ne,one cat one,dog\nf,=one dog red,\n");
    Run run = toy_run(*state, "predict" MODEL "--predict_file wrong.csv --output_dir wrong");
    assert_near(toy_number_in(run.out, "accuracy"), 60, 1e-9);
    assert_near(toy_number_in(run.out, "macro_f1"), 100 * (0.8 + 2.0 / 3) / 3, 1e-9);
    assert_file_contains(*state, "wrong/report.html",
                         "\"confusion\":[[0,0,2],[1,0,1],[2,1,1],[2,2,1]]");
    assert_file_contains(*state, "wrong/answers.csv",
                         "\"d\",\"one dog red\",\"\",\"owl\",\"dog\",0,");
    assert_file_contains(*state, "wrong/answers.csv", "\"f\",\"'=one dog red\",\"\",\"\",");
    cJSON *lists = toy_read_json(*state, "wrong/nbest_predictions.json");
    double sum = 0;
    for (const cJSON *label = json_member(lists, "a")->child; label; label = label->next)
        sum += toy_number(label, "probability");
    assert_near(sum, 1, 1e-6);
    cJSON_Delete(lists);
}

static void every_format_trains_the_same_model(void **state) {
    static const char *const FORMS[][2] = {
        {"", "{\"text\": \"T\", \"label\": \"L\", \"category\": 1}\n"},
        {"\xEF\xBB\xBF"
         "Label\tSentence\tNotes\r\n",
         " L \tT\ttext, or so\r\n"},
        {"A title\n\ntext;intent\n", "\"T\";L\n"}};
    toy_run(*state, TRAIN "--max_steps 3 --output_dir plain");
    for (size_t i = 0; i < COUNT_OF(FORMS); i++) {
        write_rows(*state, "other", FORMS[i][0], FORMS[i][1], 96);
        toy_run(*state,
                TRAIN "--max_steps 3 --train_file other --output_dir form --overwrite_output_dir");
        assert_true(toy_files_equal(*state, "plain/model.safetensors", "form/model.safetensors"));
    }
}

static void pairs_are_learnt_and_the_longer_text_is_cut(void **state) {
    write_rows(*state, "pairs.csv", "premise,hypothesis,label\n",
               "who who who who who who who who who who who who who who who who,T,L\n", 96);
    Run run =
        toy_run(*state, TRAIN "--train_file pairs.csv --predict_file pairs.csv --max_seq_length 17 "
                              "--num_train_epochs 25 --output_dir pairs");
    assert_near(toy_number_in(run.out, "accuracy"), 100, 0);
    assert_contains(run.err, "texts cut to the 17 tokens");
    write_quoted(*state, "asked", "{'text': 'who'}\n{'text': 'who', 'text_pair': 'one owl red'}\n");
    run = toy_run(*state, "predict --gpus 0 --model_file pairs/model.safetensors --stream <asked");
    assert_contains(run.out, "the model is trained on pairs");
    assert_contains(run.out, "}\n{\"label\":");
}

/* Ten texts, each with two topics; the rows go topic by topic. */
static void a_pair_is_held_out_by_its_longer_text(void **state) {
    static const char *const HEADERS[] = {"text,text_pair,label\n", "text_pair,text,label\n"};
    for (size_t i = 0; i < COUNT_OF(HEADERS); i++) {
        FILE *stream = fopen(path_in(*state, "topics.csv").text, "w");
        assert_non_null(stream);
        fputs(HEADERS[i], stream);
        for (int row = 0; row < 20; row++)
            fprintf(stream, "one two %d,%s,%d\n", row % 10, ANIMALS[row / 10], row / 10);
        fclose(stream);
        Run run = toy_run(*state, TRAIN "--train_file topics.csv --extra_train_file topics.csv "
                                        "--dev_share 0.1 --max_steps 1 --output_dir topics "
                                        "--overwrite_output_dir");
        assert_contains(run.err, "train     36 texts");
        assert_contains(run.err, "predict   2 texts");
        assert_file_contains(*state, "topics/answers.csv", "\"owl\"");
        assert_file_contains(*state, "topics/answers.csv", "\"cat\"");
    }
}

static void labels_that_cannot_be_learnt_are_noted(void **state) {
    FILE *stream = fopen(path_in(*state, "scores.csv").text, "w");
    assert_non_null(stream);
    fputs("text,label\n", stream);
    for (int row = 0; row < 30; row++)
        fprintf(stream, "one %d,0.%d\n", row, row);
    fclose(stream);
    Run run = toy_run(*state, TRAIN
                      "--train_file scores.csv --dev_share 0.1 --max_steps 1 --output_dir scores");
    assert_contains(run.err, "has 27 different labels for 27 texts");
    assert_contains(run.err, "has all the texts of 3 labels");
}

static void three_ranks_match_one(void **state) {
    toy_run(*state, TRAIN "--max_steps 4 --predict_file dev.csv --output_dir one");
    toy_run(*state, TRAIN "--max_steps 4 --predict_file dev.csv --output_dir three --cpu_ranks 3");
    toy_assert_same_losses(*state, "one/log.jsonl", "three/log.jsonl", 4);
    assert_true(toy_files_equal(*state, "one/predictions.json", "three/predictions.json"));
}

static void a_run_resumes_bit_for_bit_unless_a_label_has_changed(void **state) {
#define SAVING TRAIN "--predict_file dev.csv --eval_steps 2 --keep_best --save_steps 2 --resume "
    toy_run(*state, SAVING "--output_dir whole");
    toy_run(*state, SAVING "--max_steps 4 --output_dir cut");
    write_rows(*state, "renamed.csv", "text,label\n", "T,Ls\n", 96);
    toy_fail(*state, SAVING "--train_file renamed.csv --output_dir cut", 2,
             "train_file has other content");
    assert_contains(toy_run(*state, SAVING "--output_dir cut").err, "resuming after step 4");
    assert_true(toy_files_equal(*state, "whole/model.safetensors", "cut/model.safetensors"));
    assert_true(
        toy_files_equal(*state, "whole/nbest_predictions.json", "cut/nbest_predictions.json"));
}

static void a_killed_run_resumes_bit_for_bit(void **state) {
#define LONG TRAIN "--num_train_epochs 30 --threads 1 --save_steps 25 --resume "
    toy_run(*state, LONG "--output_dir spared");
    process_kill_after_save(*state, LONG "--output_dir killed", "killed");
    toy_run(*state, LONG "--output_dir killed");
    assert_true(toy_files_equal(*state, "spared/model.safetensors", "killed/model.safetensors"));
}

static void a_head_is_kept_only_if_it_has_every_label(void **state) {
    write_text(*state, "few.csv", "text,label\none owl red,owl\n");
    Run run = toy_run(
        *state, "train" MODEL
                "--train_file few.csv --predict_file dev.csv --max_steps 1 --output_dir kept");
    assert_near(toy_number_in(run.out, "accuracy"), 100, 0);
    write_quoted(*state, "new.json",
                 "{'data': [{'text': 'one', 'label': 10}, {'text': 'two', 'label': 9}]}");
    run = toy_run(*state, "train" MODEL "--train_file new.json --max_steps 1 --output_dir new");
    assert_contains(run.err, "lacks the label \"9\", so it gets a new one");
    run = toy_run(
        *state,
        "train" MODEL
        "--task qa --train_file train.json --max_query_length 8 --max_steps 1 --output_dir qa");
    assert_contains(run.err, "new answer head");
    toy_fail(*state,
             "predict --task classify --gpus 0 --model_file qa/model.safetensors --predict_file "
             "dev.csv --output_dir no",
             2, "has no single-label head");
}

static void wrong_pairings_are_refused(void **state) {
    static const char *const DATA[][2] = {
        {"text,label\none,cat\ntwo,cat\n", "every text has the label \"cat\""},
        {"text\none\ntwo\n", "has no labels to learn from"},
        {"text,label\none,cat\ntwo,dog\nred,\n", "33.3% of the texts have no label"},
        {"text,label\none,cat\n ,dog\n", "line 3, column 1: this row's \"text\" is empty"},
        {"{\"text\": null, \"label\": 1}", "\"text\" is not a string"},
        {"one cat\ntwo dog\n", "Those expected are \"text\" and \"label\""},
        {"review,stars\none,1\n", "Those expected are \"text\" and \"label\""},
        {"question,sentence,label\none,two,cat\n", "either \"sentence\" or \"question\""},
        {"{\"text\": \"one\", \"label\": [1, 2]}", "Give each text one label"}};
    for (size_t i = 0; i < COUNT_OF(DATA); i++) {
        write_text(*state, "bad", DATA[i][0]);
        toy_fail(*state, TRAIN "--train_file bad --output_dir no", 2, DATA[i][1]);
    }
    write_text(*state, "bad", "text,label\none,Cat\n");
    toy_fail(*state, TRAIN "--predict_file bad --output_dir no", 2,
             "text 0 has the label \"Cat\", which the model is not trained on");
    write_text(*state, "bad", "text,context,label\none,two,cat\n");
    toy_fail(*state, TRAIN "--predict_file bad --output_dir no", 2,
             "bad: text 0 has a second text");
    toy_fail(*state, "predict" MODEL "--predict_file bad --output_dir no", 2,
             "the model is trained on lone ones");
    toy_fail(*state, TRAIN "--train_file train.json --output_dir no", 2, "or give --task qa");
    toy_fail(*state, TOY_TRAIN "--train_file train.csv --output_dir no", 2, "--task classify");
    toy_fail(*state, TRAIN "--crop_share 0.5 --output_dir no", 2, "--crop_share is for answering");
    toy_fail(*state, "predict" MODEL "--task qa --predict_file dev.json --output_dir no", 2,
             "has no answer head");
    assert_int_equal(size_of_file(path_in(*state, "no").text), -1);
}

static void the_stream_gives_labels(void **state) {
    write_quoted(*state, "lines", "{'id': 7, 'text': 'one owl red'}\n{'question': 'who'}\n");
    Run run = toy_run(*state, "predict" MODEL "--stream --top_k 2 <lines");
    assert_contains(
        run.out, "{\"id\":7,\"label\":\"owl\",\"labels\":[{\"label\":\"owl\",\"probability\":0.9");
    assert_contains(run.out, "}]}\n{\"line\":2,\"error\":\"this model classifies texts");
}

static void the_server_gives_labels(void **state) {
    if (!http_load(&(MhdLibrary){0}, &(Error){0}))
        skip();
    Served served = served_start(*state, "", "");
    assert_contains(client_ask(served.port, "", "{\"text\": \"one cat red\"}").body,
                    "{\"label\":\"cat\",\"labels\":[");
    assert_contains(client_ask(served.port, "", "{\"inputs\": \"one dog red\"}").body,
                    "[[{\"label\":\"dog\",\"score\":0.9");
    assert_int_equal(client_ask(served.port, "", "{\"inputs\": [\"one\"]}").status, 400);
    served_stop(&served);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_saved_model_knows_its_task_and_labels),
        cmocka_unit_test(scores_and_confusion_are_right),
        cmocka_unit_test(every_format_trains_the_same_model),
        cmocka_unit_test(pairs_are_learnt_and_the_longer_text_is_cut),
        cmocka_unit_test(a_pair_is_held_out_by_its_longer_text),
        cmocka_unit_test(labels_that_cannot_be_learnt_are_noted),
        cmocka_unit_test(three_ranks_match_one),
        cmocka_unit_test(a_run_resumes_bit_for_bit_unless_a_label_has_changed),
        cmocka_unit_test(a_killed_run_resumes_bit_for_bit),
        cmocka_unit_test(a_head_is_kept_only_if_it_has_every_label),
        cmocka_unit_test(wrong_pairings_are_refused),
        cmocka_unit_test(the_stream_gives_labels),
        cmocka_unit_test(the_server_gives_labels),
    };
    return cmocka_run_group_tests(tests, train_once, scratch_remove);
}
