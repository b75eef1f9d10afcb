/* The page is fixed, apart from one JSON object that page.js draws. No text of the user's is ever
 * written as HTML. */
#include "trainer/output/results.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/scores/scores.h"
#include "trainer/output/report/parts.h"

/* page.html with its style and script, ending in a NUL; see CMakeLists.txt. */
extern const unsigned char report_page[];
#define DATA_SLOT "{{data}}"

/* About 3 MB. */
enum { MOST_ANSWERS = 5000 };

/* An answer for the page's list: a wrong one, or any one if there are no labels. */
typedef struct {
    size_t question;
    double sureness;
} Entry;

/* A path need not be UTF-8, and then it is left out. */
static void write_name(FILE *stream, const char *key, const char *name) {
    Error left_out;
    if (name && text_check(text_of(name), key, &left_out)) {
        fprintf(stream, ",\"%s\":", key);
        json_write_string(stream, text_of(name));
    }
}

static bool write_metrics(FILE *stream, const Metrics *metrics, Error *error) {
    cJSON *scores = metrics_to_json(metrics);
    char *text = cJSON_PrintUnformatted(scores);
    cJSON_Delete(scores);
    if (!text)
        return FAIL_SYSTEM(error, "report.html: out of memory while writing it.");
    fprintf(stream, ",\"metrics\":%s", text);
    cJSON_free(text);
    return true;
}

static bool write_scores(FILE *stream, const Metrics *metrics, const Grades *grades, Error *error) {
    if (!write_metrics(stream, metrics, error))
        return false;
    fprintf(stream, ",\"scored\":%zu,\"documents\":%zu", grades->count,
            grades_count_documents(grades));
    Interval exact = interval_of_score(grades, MEASURE_EXACT);
    Interval f1 = interval_of_score(grades, MEASURE_F1);
    if (f1.known)
        fprintf(stream, ",\"intervals\":{\"exact\":[%.3f,%.3f],\"f1\":[%.3f,%.3f]}", exact.low,
                exact.high, f1.low, f1.high);
    return true;
}

static bool write_breakdowns(FILE *stream, const Predictions *predictions, const Grades *grades,
                             Error *error) {
    bool is_calibrated = false;
    for (size_t i = 0; i < predictions->dataset->question_count; i++)
        is_calibrated |= predictions->rankings[i].chosen->has_confidence;
    fprintf(stream, ",\"calibrated\":%s,\"coverage\":", is_calibrated ? "true" : "false");
    coverage_write(stream, predictions, grades);
    fputs(",\"by_answer_length\":", stream);
    if (!groups_write(stream, predictions->dataset, grades, GROUPS_BY_ANSWER_LENGTH, error))
        return false;
    fputs(",\"by_question_word\":", stream);
    return groups_write(stream, predictions->dataset, grades, GROUPS_BY_QUESTION_WORD, error);
}

static Span gold_span(const Question *question) {
    bool located = question->label == LABEL_EXACT || question->label == LABEL_REPAIRED;
    return located ? (Span){question->answer_start, question->answer_end} : (Span){0};
}

static Span span_of(Text answer, Text context) {
    size_t start = answer.size ? (size_t)(answer.bytes - context.bytes) : 0;
    return (Span){start, start + answer.size};
}

/* After a search it is the best span's passage, even where that span was withheld. */
static void write_source(FILE *stream, const Predictions *predictions, size_t index) {
    const Question *question = &predictions->dataset->questions[index];
    Text context = predictions->dataset->contexts[question->context];
    Span gold = gold_span(question);
    if (predictions->searched) {
        const Answer *best = ranking_best_span(predictions->rankings[index]);
        write_name(stream, "document", best ? best->passage->document : NULL);
        context = best ? best->passage->text : text_of("");
        gold = (Span){0};
    }
    fputs(",\"excerpt\":", stream);
    excerpt_write(stream, context, gold, span_of(predictions->texts[index], context));
}

static bool write_entry(FILE *stream, const Predictions *predictions, Entry entry, Error *error) {
    const Dataset *dataset = predictions->dataset;
    if (dataset->kind == DATASET_CLASSES) {
        confusion_write_entry(stream, predictions, entry.question);
        return true;
    }
    const Question *question = &dataset->questions[entry.question];
    Ranking ranking = predictions->rankings[entry.question];
    Text answer = predictions->texts[entry.question];
    Verdict verdict = {0};
    if (question->label != LABEL_NONE &&
        !mistake_judge(dataset, entry.question, answer, &verdict, error))
        return false;
    fprintf(stream, "{\"probability\":%.4f,\"f1\":%.4g,\"mistake\":\"%s\",\"id\":",
            ranking.chosen->probability, verdict.score.f1, mistake_name(verdict.mistake));
    json_write_string(stream, text_of(question->id));
    fputs(",\"question\":", stream);
    json_write_string(stream, question->text);
    fputs(",\"answer\":", stream);
    json_write_string(stream, answer);
    fputs(",\"golds\":[", stream);
    for (size_t i = 0; i < question->gold_count; i++) {
        fputs(i ? "," : "", stream);
        json_write_string(stream, dataset->golds[question->first_gold + i]);
    }
    fputc(']', stream);
    if (ranking.chosen->has_confidence)
        fprintf(stream, ",\"confidence\":%.4f", ranking.chosen->confidence);
    write_source(stream, predictions, entry.question);
    fputc('}', stream);
    return true;
}

static int compare_confidence(const void *first, const void *second) {
    const Entry *a = first;
    const Entry *b = second;
    if (a->sureness != b->sureness)
        return a->sureness > b->sureness ? -1 : 1;
    return (a->question > b->question) - (a->question < b->question);
}

static Entry entry_of(const Predictions *predictions, size_t question) {
    return (Entry){question, answer_sureness(predictions->rankings[question].chosen)};
}

static bool write_answers(FILE *stream, const Predictions *predictions, const Grades *grades,
                          Error *error) {
    size_t questions = predictions->dataset->question_count;
    Entry *entries = memory_allocate(questions, sizeof *entries, error);
    if (!entries)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < grades->count; i++) {
        const Grade *grade = &grades->items[i];
        if (grade->scores[MEASURE_EXACT] == 0)
            entries[count++] = entry_of(predictions, grade->question);
    }
    for (size_t i = 0; grades->count == 0 && i < questions; i++)
        entries[count++] = entry_of(predictions, i);
    qsort(entries, count, sizeof *entries, compare_confidence);
    fprintf(stream, ",\"questions\":%zu,\"answer_count\":%zu,\"answers\":[", questions, count);
    bool ok = true;
    for (size_t i = 0; ok && i < MIN_OF(count, MOST_ANSWERS); i++) {
        fputs(i ? ",\n" : "\n", stream);
        ok = write_entry(stream, predictions, entries[i], error);
    }
    fputc(']', stream);
    free(entries);
    return ok;
}

static bool write_dev_set(FILE *stream, const Report *report, Error *error) {
    const Predictions *predictions = report->predictions;
    Grades grades;
    bool ok = grades_take(&grades, predictions->dataset, predictions->texts, error) &&
              (!report->metrics || (write_scores(stream, report->metrics, &grades, error) &&
                                    write_breakdowns(stream, predictions, &grades, error))) &&
              write_answers(stream, predictions, &grades, error);
    free(grades.items);
    return ok;
}

static bool write_classified(FILE *stream, const Report *report, Error *error) {
    const Predictions *predictions = report->predictions;
    const Dataset *dataset = predictions->dataset;
    fputs(",\"classifies\":true", stream);
    Grades grades = {.items = memory_allocate(dataset->question_count, sizeof(Grade), error)};
    for (size_t i = 0; grades.items && i < dataset->question_count; i++) {
        const Question *question = &dataset->questions[i];
        if (question->gold_count > 0)
            grades.items[grades.count++] =
                (Grade){.question = i,
                        .scores[MEASURE_EXACT] = text_equal(dataset->golds[question->first_gold],
                                                            predictions->texts[i])};
    }
    bool ok = grades.items &&
              (!report->metrics || (write_metrics(stream, report->metrics, error) &&
                                    confusion_write(stream, predictions, error))) &&
              write_answers(stream, predictions, &grades, error);
    free(grades.items);
    return ok;
}

static bool write_loss(FILE *stream, const Report *report, Error *error) {
    fprintf(stream, ",\"masks\":true,\"questions\":%zu",
            report->predictions->dataset->question_count);
    return write_metrics(stream, report->metrics, error);
}

static bool write_data(FILE *stream, const Report *report, const History *history, Error *error) {
    fputs("{\"curves\":", stream);
    curves_write(stream, history);
    write_name(stream, "model", report->model);
    if (report->kept_step)
        fprintf(stream, ",\"kept_step\":%" PRId64, *report->kept_step);
    fprintf(stream, ",\"seen_in_training\":%zu", report->seen_in_training);
    static bool (*const WRITERS[DATASET_KINDS])(FILE *, const Report *,
                                                Error *) = {[DATASET_QUESTIONS] = write_dev_set,
                                                            [DATASET_CLASSES] = write_classified,
                                                            [DATASET_TEXTS] = write_loss};
    const Dataset *dataset = report->predictions ? report->predictions->dataset : NULL;
    write_name(stream, "dataset", dataset ? dataset->name : NULL);
    bool ok = !dataset || WRITERS[dataset->kind](stream, report, error);
    fputc('}', stream);
    return ok;
}

/* Only a '<' could end the script element that holds the data, and JSON has it only in strings. */
static ssize_t write_escaped(void *page, const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '<')
            fputs("\\u003c", page);
        else
            putc_unlocked(bytes[i], page);
    }
    return (ssize_t)size;
}

static bool write_page(FILE *page, const Report *report, const History *history, Error *error) {
    const char *text = (const char *)report_page;
    const char *slot = strstr(text, DATA_SLOT);
    REQUIRE(slot);
    FILE *data = fopencookie(page, "w", (cookie_io_functions_t){.write = write_escaped});
    if (!data)
        return FAIL_SYSTEM(error, "report.html: out of memory while writing it.");
    fwrite(text, 1, (size_t)(slot - text), page);
    bool ok = write_data(data, report, history, error);
    fclose(data);
    fputs(slot + strlen(DATA_SLOT), page);
    return ok;
}

bool report_write(const Report *report, const char *directory, Error *error) {
    History history;
    OutputFile file = {0};
    bool ok = history_read(&history, report->log_directory, error) &&
              output_open(&file, directory, "report.html", error) &&
              write_page(file.stream, report, &history, error) && output_commit(&file, error);
    output_discard(&file);
    history_free(&history);
    return ok;
}
