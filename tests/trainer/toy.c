#include "tests/trainer/toy.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/random.h"

static const char *const fillers[] = {"one", "two", "three", "four", "five", "six"};
static const char *const colours[] = {"Red", "green", "blue"};
static const char *const animals[] = {"cat", "dog", "owl"};

static void write_question(FILE *stream, Random *random, int number, bool impossible) {
    char context[256] = "";
    char answer[32];
    const char *colour = colours[random_below(random, 3)];
    snprintf(answer, sizeof answer, "%s %s", colour, animals[random_below(random, 3)]);
    uint64_t words = 6 + random_below(random, 12);
    uint64_t place = impossible ? words : random_below(random, words);
    int used = 0;
    int start = 0;
    for (uint64_t i = 0; i < words; i++) {
        start = i == place ? used : start;
        used += snprintf(context + used, sizeof context - (size_t)used, "%s ",
                         i == place ? answer : fillers[random_below(random, 6)]);
    }
    fprintf(stream,
            "%s{\"context\":\"%s\",\"qas\":[{\"id\":\"q%d\",\"question\":\"Who?\","
            "\"is_impossible\":%s,\"answers\":[",
            number ? "," : "", context, number, impossible ? "true" : "false");
    if (!impossible)
        fprintf(stream, "{\"text\":\"%s\",\"answer_start\":%d}", answer, start);
    fputs("]}]}", stream);
}

void toy_write_questions(const char *folder, const char *name, int count, bool some_impossible) {
    Error error = {0};
    OutputFile file;
    assert_ok(output_open(&file, folder, name, &error), &error);
    Random random = random_stream((uint64_t)count, RANDOM_SAMPLING, 0);
    fputs("{\"data\":[{\"paragraphs\":[", file.stream);
    for (int i = 0; i < count; i++)
        write_question(file.stream, &random, i, some_impossible && i % 4 == 0);
    fputs("]}]}", file.stream);
    assert_ok(output_commit(&file, &error), &error);
}

int toy_create(void **state) {
    if (scratch_create(state) != 0)
        return -1;
    write_text(*state, "vocab.txt",
               "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nwho\n?\none\ntwo\nthree\nfour\nfive\nsix\n"
               "red\ngreen\nblue\ncat\ndog\nowl\n##s\n");
    write_text(*state, "config.json",
               "{\"model_type\":\"bert\",\"vocab_size\":20,\"hidden_size\":16,"
               "\"num_hidden_layers\":2,\"num_attention_heads\":2,\"intermediate_size\":32,"
               "\"max_position_embeddings\":32,\"type_vocab_size\":2}");
    toy_write_questions(*state, "train.json", TOY_TRAIN_QUESTIONS, false);
    toy_write_questions(*state, "dev.json", TOY_DEV_QUESTIONS, false);
    toy_write_questions(*state, "train2.json", TOY_TRAIN_QUESTIONS, true);
    toy_write_questions(*state, "dev2.json", TOY_DEV_QUESTIONS, true);
    return 0;
}

static char *read_sized(const char *folder, const char *name, size_t *size) {
    Error error = {0};
    char *text = file_read(path_in(folder, name).text, size, &error);
    assert_ok(text, &error);
    return text;
}

char *toy_read(const char *folder, const char *name) {
    size_t size = 0;
    return read_sized(folder, name, &size);
}

void toy_copy(const char *from, const char *name, const char *to, const char *new_name) {
    Error error = {0};
    size_t size = 0;
    char *bytes = read_sized(from, name, &size);
    assert_ok(file_make_directory(to, &error) && file_write(to, new_name, bytes, size, &error),
              &error);
    free(bytes);
}

static void take_output(const char *folder, const char *name, char *target, size_t size) {
    char *text = toy_read(folder, name);
    snprintf(target, size, "%s", text);
    free(text);
}

Run toy_fail(const char *folder, const char *arguments, int status, const char *message_part) {
    char command[2048];
    snprintf(command, sizeof command,
             "cd \"$TOY_FOLDER\" && CUDA_VISIBLE_DEVICES= \"$TOY_PROGRAM\" "
             "</dev/null >stdout 2>stderr %s",
             arguments);
    setenv("TOY_FOLDER", folder, true);
    setenv("TOY_PROGRAM", PROGRAM, true);
    int result = system(command);
    Run run = {.status = WIFEXITED(result) ? WEXITSTATUS(result) : -1};
    take_output(folder, "stdout", run.out, sizeof run.out);
    take_output(folder, "stderr", run.err, sizeof run.err);
    if (run.status != status)
        fail_msg("status %d, not %d, from: %s\n%s", run.status, status, arguments, run.err);
    assert_contains(run.err, message_part);
    return run;
}

Run toy_run(const char *folder, const char *arguments) {
    return toy_fail(folder, arguments, 0, "");
}

static cJSON *parse(const char *text) {
    Error error = {0};
    cJSON *root = json_parse(text, strlen(text), text, &error);
    assert_ok(root, &error);
    return root;
}

cJSON *toy_read_json(const char *folder, const char *name) {
    char *text = toy_read(folder, name);
    cJSON *root = parse(text);
    free(text);
    return root;
}

cJSON *toy_read_log(const char *folder, const char *name) {
    char *text = toy_read(folder, name);
    cJSON *lines = cJSON_CreateArray();
    char *rest = NULL;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        cJSON_AddItemToArray(lines, parse(line));
    free(text);
    return lines;
}

double toy_number(const cJSON *object, const char *name) {
    if (!cJSON_IsNumber(json_member(object, name)))
        fail_msg("there is no number called %s", name);
    return cJSON_GetNumberValue(json_member(object, name));
}

double toy_number_in(const char *text, const char *name) {
    cJSON *object = parse(text);
    double number = toy_number(object, name);
    cJSON_Delete(object);
    return number;
}

double toy_number_in_file(const char *folder, const char *file, const char *block,
                          const char *name) {
    cJSON *root = toy_read_json(folder, file);
    double number = toy_number(json_member(root, block), name);
    cJSON_Delete(root);
    return number;
}

void toy_assert_same_losses(const char *folder, const char *first_log, const char *second_log,
                            int steps) {
    cJSON *logs[] = {toy_read_log(folder, first_log), toy_read_log(folder, second_log)};
    for (int step = 0; step < steps; step++)
        assert_near(toy_number(cJSON_GetArrayItem(logs[0], step), "loss"),
                    toy_number(cJSON_GetArrayItem(logs[1], step), "loss"), 1e-5);
    cJSON_Delete(logs[0]);
    cJSON_Delete(logs[1]);
}

bool toy_files_equal(const char *folder, const char *first, const char *second) {
    size_t sizes[2];
    char *contents[2] = {read_sized(folder, first, &sizes[0]),
                         read_sized(folder, second, &sizes[1])};
    bool equal = sizes[0] == sizes[1] && memcmp(contents[0], contents[1], sizes[0]) == 0;
    free(contents[0]);
    free(contents[1]);
    return equal;
}
