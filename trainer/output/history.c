#include "trainer/output/log.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "trainer/output/folder.h"

/* Beyond any run, and small enough to multiply by a batch size. */
#define MOST_STEPS 1e12

/* NaN if there is no such number. */
static double number_in(const cJSON *line, const char *name) {
    return cJSON_GetNumberValue(json_member(line, name));
}

static void forget_scores_from(History *history, int64_t step) {
    while (history->score_count > 0 && history->scores[history->score_count - 1].step >= step)
        history->score_count--;
}

static bool add_step(History *history, int64_t step, const cJSON *line, Error *error) {
    forget_scores_from(history, step);
    while (history->step_count > 0 && history->steps[history->step_count - 1].step >= step)
        history->step_count--;
    LoggedStep *steps = memory_grow(history->steps, &history->step_capacity,
                                    history->step_count + 1, sizeof *steps, error);
    if (!steps)
        return false;
    history->steps = steps;
    steps[history->step_count++] =
        (LoggedStep){.step = step,
                     .loss = (float)number_in(line, "loss"),
                     .learning_rate = (float)number_in(line, "learning_rate"),
                     .loss_scale = (float)number_in(line, "loss_scale"),
                     .skipped = cJSON_IsTrue(json_member(line, "skipped"))};
    return true;
}

static bool add_scores(History *history, int64_t step, DatasetKind kind, const cJSON *line,
                       Error *error) {
    forget_scores_from(history, step);
    LoggedScores *scores = memory_grow(history->scores, &history->score_capacity,
                                       history->score_count + 1, sizeof *scores, error);
    if (!scores)
        return false;
    history->scores = scores;
    ScoreNames names = SCORE_NAMES[kind];
    scores[history->score_count++] =
        (LoggedScores){step, number_in(line, names.keys[0]), number_in(line, names.keys[1]), kind};
    return true;
}

static bool add_line(History *history, Text text, Error *error) {
    Error passed_over;
    cJSON *line = json_parse(text.bytes, text.size, LOG_FILE, &passed_over);
    double step = number_in(line, "step");
    bool has_step = step >= 0 && step <= MOST_STEPS;
    bool ok = true;
    if (has_step && json_member(line, "loss"))
        ok = add_step(history, (int64_t)step, line, error);
    for (DatasetKind kind = 0; ok && has_step && kind < DATASET_KINDS; kind++)
        if (json_member(line, SCORE_NAMES[kind].keys[1]))
            ok = add_scores(history, (int64_t)step, kind, line, error);
    cJSON_Delete(line);
    return ok;
}

static bool add_file(History *history, const char *path, Error *error) {
    size_t size = 0;
    char *bytes = file_read(path, &size, error);
    bool ok = bytes != NULL;
    for (size_t start = 0; ok && start < size;) {
        const char *newline = memchr(bytes + start, '\n', size - start);
        size_t end = newline ? (size_t)(newline - bytes) : size;
        ok = add_line(history, (Text){bytes + start, end - start}, error);
        start = end + 1;
    }
    free(bytes);
    return ok;
}

bool history_read(History *history, const char *directory, Error *error) {
    *history = (History){0};
    char *path = memory_format(error, "%s/" LOG_FILE, directory);
    bool ok = path && (!file_exists(path) || add_file(history, path, error));
    free(path);
    return ok;
}

void history_free(History *history) {
    free(history->steps);
    free(history->scores);
    *history = (History){0};
}
