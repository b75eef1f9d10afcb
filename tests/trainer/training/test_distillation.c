/* train --teacher_file. The teacher is trained once for all the tests. */
#include "base/numbers.h"
#include "tests/trainer/ranks.h"

#define ONE ADAM RANKS "1 "
#define TAUGHT "--teacher_file teacher/model.safetensors "
#define ONLY_TAUGHT "--deepspeed_config only_taught.json " RANKS "1 " TAUGHT
#define LEARN "--learning_rate 5e-3 --max_steps 100 "
#define ONE_STEP "--max_steps 1 --dropout 0 "

/* Weights this small give every token the same logits. */
#define BLANK "\"vocab_size\":20,\"max_position_embeddings\":64,\"initializer_range\":1e-12}"
#define DISTILBERT                                                                                 \
    "{\"model_type\":\"distilbert\",\"dim\":32,\"n_layers\":1,\"n_heads\":1,\"hidden_dim\":32,"
#define BERT                                                                                       \
    "{\"hidden_size\":32,\"num_hidden_layers\":1,\"num_attention_heads\":1,\"intermediate_size\":" \
    "32,"

static int train_teacher(void **state) {
    if (ranks_create_files(state) != 0)
        return -1;
    write_text(*state, "only_taught.json",
               "{\"fp16\":{\"enabled\":false},\"bert_squad\":{\"teacher_share\":1}}");
    ranks_run(*state, "teacher", ONE LEARN, 0);
    return 0;
}

static double first_loss(const char *folder, const char *output, const char *flags) {
    ranks_run(folder, output, flags, 0);
    cJSON *log = toy_read_log(path_in(folder, output).text, "log.jsonl");
    double loss = toy_number(log->child, "loss");
    cJSON_Delete(log);
    return loss;
}

static void a_model_that_teaches_itself_has_only_the_labels_half(void **state) {
#define SELF ONE ONE_STEP "--model_file early/model.safetensors --model_config early/config.json "
    ranks_run(*state, "early", ONE "--max_steps 5", 0);
    double plain = first_loss(*state, "plain", SELF);
    double taught = first_loss(*state, "self", SELF "--teacher_file early/model.safetensors");
    assert_near(taught, plain / 2, 1e-5 * plain);
}

static void a_student_learns_from_the_teacher_alone(void **state) {
    write_text(*state, "student.json",
               DISTILBERT "\"vocab_size\":20,\"max_position_embeddings\":64}");
    ranks_run(*state, "student",
              ONLY_TAUGHT LEARN "--model_config student.json --max_seq_length 32", 0);
    cJSON *metrics = toy_read_json(*state, "student/metrics.json");
    assert_true(toy_number(metrics, "f1") > 95);
    cJSON_Delete(metrics);
}

static void a_teacher_that_cannot_abstain_does_not_teach_impossible_questions(void **state) {
    ranks_run(*state, "abstains",
              ONLY_TAUGHT LEARN "--train_file train2.json --predict_file dev2.json", 0);
    cJSON *metrics = toy_read_json(*state, "abstains/metrics.json");
    assert_true(toy_number(metrics, "NoAns_f1") > 95);
    cJSON_Delete(metrics);
}

static void the_teacher_has_its_token_types_though_the_student_has_none(void **state) {
    write_text(*state, "typed.json", BERT BLANK);
    write_text(*state, "untyped.json", DISTILBERT BLANK);
#define FIRST ONLY_TAUGHT ONE_STEP "--max_seq_length 32 --model_config "
    double typed = first_loss(*state, "typed", FIRST "typed.json");
    assert_true(typed > 1);
    assert_near(first_loss(*state, "untyped", FIRST "untyped.json"), typed, 1e-5 * typed);
}

static void ranks_and_micro_batches_change_only_rounding(void **state) {
    static const Case cases[] = {
        {"two", "one", .flags = ADAM TAUGHT RANKS "2"},
        {"five", "one", .flags = ADAM_ZERO TAUGHT ACCUMULATE RANKS "5"}, /* one is left idle */
    };
    ranks_run(*state, "one", ONE TAUGHT, 0);
    ranks_run_cases(*state, cases, COUNT_OF(cases));
}

static void a_run_resumes_with_its_own_teacher_only(void **state) {
    ranks_run(*state, "whole", RANKS "1 " TAUGHT "--max_steps 20", 0);
    ranks_run(*state, "parts", RANKS "1 " TAUGHT "--max_steps 9 --save_steps 9", 0);
#define RESUME RANKS "1 --max_steps 20 --resume "
    assert_contains(ranks_run(*state, "parts", RESUME, 2).output, "teacher_file has other content");
    assert_contains(
        ranks_run(*state, "parts", RESUME "--teacher_file whole/model.safetensors", 2).output,
        "teacher_file has other content");
    assert_contains(ranks_run(*state, "parts", RESUME TAUGHT, 0).output, "resuming after step 9");
    assert_true(toy_files_equal(*state, "whole/model.safetensors", "parts/model.safetensors"));
}

static void an_unfit_teacher_is_refused(void **state) {
    TestPath teacher = path_in(*state, "teacher");
    TestPath other = path_in(*state, "other");
    toy_copy(teacher.text, "model.safetensors", other.text, "model.safetensors");
    toy_copy(teacher.text, "config.json", other.text, "config.json");
#define OTHER ONE "--teacher_file other/model.safetensors"
    assert_contains(ranks_run(*state, "no", OTHER, 2).output, "has no vocabulary beside it");
    write_text(other.text, "vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nwhat\n");
    assert_contains(
        ranks_run(*state, "no", OTHER, 2).output,
        "tokenizer, other/vocab.txt, differs from the student's, vocab.txt, in its tokens");
    toy_copy(teacher.text, "vocab.txt", other.text, "vocab.txt");
    write_text(other.text, "tokenizer_config.json", "{\"do_lower_case\": false}");
    assert_contains(ranks_run(*state, "no", OTHER, 2).output, "in its casing");

    write_text(*state, "long.json", BERT "\"vocab_size\":20}");
#define LONG_STUDENT ONE TAUGHT "--model_config long.json "
    assert_contains(ranks_run(*state, "no", LONG_STUDENT "--max_seq_length 33", 2).output,
                    "Lower --max_seq_length");
    assert_contains(ranks_run(*state, "no", ONE "--teacher_file 0", 2).output, "teach nothing");
    assert_contains(ranks_run(*state, "teacher", ONE TAUGHT "--overwrite_output_dir", 2).output,
                    "--teacher_file");
}

int main(int argc, char **argv) {
    if (!ranks_choose_tests(argc, argv))
        return TEST_SKIPPED;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_model_that_teaches_itself_has_only_the_labels_half),
        cmocka_unit_test(a_student_learns_from_the_teacher_alone),
        cmocka_unit_test(a_teacher_that_cannot_abstain_does_not_teach_impossible_questions),
        cmocka_unit_test(the_teacher_has_its_token_types_though_the_student_has_none),
        cmocka_unit_test(ranks_and_micro_batches_change_only_rounding),
        cmocka_unit_test(a_run_resumes_with_its_own_teacher_only),
        cmocka_unit_test(an_unfit_teacher_is_refused),
    };
    return cmocka_run_group_tests(tests, train_teacher, scratch_remove);
}
