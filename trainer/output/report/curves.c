#include "trainer/output/report/parts.h"

#include <inttypes.h>
#include <math.h>

#include "base/numbers.h"

enum { MOST_POINTS = 400 };

static void write_number(FILE *stream, const char *name, double value) {
    if (isfinite(value))
        fprintf(stream, ",\"%s\":%.5g", name, value);
}

/* One point for `count` steps: the range and mean of their losses, and the last one's rate. */
static void write_point(FILE *stream, const LoggedStep *steps, size_t count) {
    double sum = 0;
    double low = INFINITY;
    double high = -INFINITY;
    size_t finite = 0;
    for (const LoggedStep *step = steps; step < steps + count; step++) {
        if (!isfinite(step->loss))
            continue;
        sum += step->loss;
        low = MIN_OF(low, step->loss);
        high = MAX_OF(high, step->loss);
        finite++;
    }
    fprintf(stream, "{\"step\":%" PRId64, steps[count - 1].step);
    write_number(stream, "loss", finite > 0 ? sum / (double)finite : NAN);
    write_number(stream, "low", low);
    write_number(stream, "high", high);
    write_number(stream, "rate", steps[count - 1].learning_rate);
    fputc('}', stream);
}

void curves_write(FILE *stream, const History *history) {
    size_t count = history->step_count;
    size_t each = DIVIDE_UP(count, MOST_POINTS);
    size_t skipped = 0;
    for (size_t i = 0; i < count; i++)
        skipped += history->steps[i].skipped;
    fprintf(stream, "{\"skipped\":%zu,\"steps_per_point\":%zu,\"train\":[", skipped, each);
    for (size_t first = 0; first < count; first += each) {
        fputs(first ? "," : "", stream);
        write_point(stream, history->steps + first, MIN_OF(each, count - first));
    }
    fputs("],\"dev\":[", stream);
    for (size_t i = 0; i < history->score_count; i++) {
        LoggedScores scores = history->scores[i];
        fprintf(stream, "%s{\"step\":%" PRId64, i ? "," : "", scores.step);
        write_number(stream, SCORE_NAMES[scores.kind].keys[0], scores.exact_match);
        write_number(stream, SCORE_NAMES[scores.kind].keys[1], scores.f1);
        fputc('}', stream);
    }
    fputs("]}", stream);
}
