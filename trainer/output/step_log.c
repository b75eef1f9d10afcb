#include "trainer/output/log.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "trainer/output/folder.h"

#define LINE_START "{\"step\":"

/* A killed run leaves lines beyond its last save, and perhaps half of one. The scores of the saved
 * step go too, as they are taken again. Returns the bytes to keep. */
static off_t measure_kept(const char *path, int64_t done) {
    FILE *stream = done > 0 ? fopen(path, "re") : NULL;
    if (!stream)
        return 0;
    char *line = NULL;
    size_t capacity = 0;
    off_t kept = 0;
    int64_t step = 0;
    for (ssize_t size; step < done && (size = getline(&line, &capacity, stream)) > 0;
         kept += size) {
        if (line[size - 1] != '\n' || strncmp(line, LINE_START, strlen(LINE_START)) != 0)
            break;
        step = strtoll(line + strlen(LINE_START), NULL, 10);
        if (step > done)
            break;
    }
    free(line);
    fclose(stream);
    return kept;
}

bool step_log_open(StepLog *log, StepLogSettings settings, int64_t done, Error *error) {
    *log = (StepLog){.steps_per_epoch = settings.steps_per_epoch,
                     .batch_size = settings.batch_size,
                     .progress = progress_start("step", settings.steps, settings.print_steps)};
    log->progress.first = log->progress.shown = done;
    Path path = path_join(settings.directory, LOG_FILE);
    if (!line_file_open(&log->file, path, measure_kept(path.text, done), error))
        return false;
    if (tensorboard_open(&log->tensorboard, settings.directory, settings.batch_size, error))
        return true;
    line_file_close(&log->file);
    return false;
}

typedef struct {
    char text[32];
} Number;

/* JSON has no word for a number that is not finite. */
static Number spell(float value) {
    Number number = {"null"};
    if (isfinite(value))
        snprintf(number.text, sizeof number.text, "%.9g", value);
    return number;
}

/* Over the last tenth of the steps at most, since a short run's loss falls fast. */
static double mean_recent_loss(const StepLog *log, int64_t done) {
    int64_t count = MIN_OF(DIVIDE_UP(done - log->progress.first, 10), MOST_RECENT_STEPS);
    double sum = 0;
    for (int64_t step = done; step > done - count; step--)
        sum += log->recent_losses[step % MOST_RECENT_STEPS];
    return sum / (double)count;
}

void step_log_add_step(StepLog *log, int64_t done, const StepReport *report) {
    line_file_add(&log->file,
                  LINE_START "%" PRId64 ",\"epoch\":%.6g,\"loss\":%s,\"learning_rate\":%s,"
                             "\"gradient_norm\":%s,\"loss_scale\":%s,\"skipped\":%s}\n",
                  done, (double)done / (double)log->steps_per_epoch, spell(report->loss).text,
                  spell(report->rate).text, spell(report->gradient_norm).text,
                  spell(report->loss_scale).text, report->skipped ? "true" : "false");
    tensorboard_add_step(&log->tensorboard, (LoggedStep){.step = done,
                                                         .loss = report->loss,
                                                         .learning_rate = report->rate,
                                                         .loss_scale = report->loss_scale,
                                                         .skipped = report->skipped});

    log->recent_losses[done % MOST_RECENT_STEPS] = report->loss;
    double windows = (double)(done - log->progress.first) * log->batch_size;
    double pace = windows / (clock_seconds() - log->progress.started);
    char detail[96];
    snprintf(detail, sizeof detail, "  loss %.3f  rate %.2e  %.*f windows/s",
             mean_recent_loss(log, done), report->rate, pace < 100, pace);
    progress_show(&log->progress, done, detail);
}

void step_log_add_scores(StepLog *log, int64_t done, const Metrics *dev) {
    Score all = dev->all;
    ScoreNames names = SCORE_NAMES[dev->kind];
    line_file_add(&log->file, LINE_START "%" PRId64 ",\"%s\":%.9g,\"%s\":%.9g}\n", done,
                  names.keys[0], all.exact, names.keys[1], all.f1);
    tensorboard_add_scores(&log->tensorboard, (LoggedScores){done, all.exact, all.f1, dev->kind});
    fprintf(stderr, "dev       step %" PRId64 ": %s %.2f, %s %.*f\n", done, names.words[0],
            all.exact, names.words[1], names.decimals, all.f1);
}

void step_log_sync(StepLog *log) {
    line_file_sync(&log->file);
}

void step_log_close(StepLog *log) {
    progress_end(&log->progress);
    if (!line_file_close(&log->file))
        note("%s: could not be written whole. Check the free space.", log->file.path.text);
    Error error;
    if (!tensorboard_close(&log->tensorboard, &error))
        note("%s", error.message);
}
