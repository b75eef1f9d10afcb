/* RFC 4180, after the byte order mark without which Excel does not take a file for UTF-8. */
#include "trainer/output/results.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>
#include <utf8proc.h>

#include "base/file.h"
#include "base/numbers.h"
#include "data/labels/occurrence.h"
#include "data/reading/contents.h"
#include "trainer/output/report/parts.h"

/* Every release's file begins so. */
#define FIRST_COLUMNS                                                                              \
    "\xEF\xBB\xBF"                                                                                 \
    "id,question,gold,prediction,mistake,exact_match,f1,confidence,start,end,gold_start,gold_end"
#define HEADER FIRST_COLUMNS ",probability,document\r\n"

#define SIGNS ".,:/-+%()'’年月日년월일"

/* Quotes do not stop a spreadsheet from reading a formula, nor do spaces before one. */
static bool could_be_formula(Text text) {
    static const char *const openings[] = {"=", "+", "-", "@", "＝", "＋", "－", "＠", NULL};
    for (const char *const *opening = openings; *opening; opening++)
        if (text_starts_with(text_trim(text), *opening))
            return true;
    return false;
}

static bool begins_one_of(Text word, size_t least, const char *const *names) {
    for (; word.size >= least && *names; names++)
        if (word.size <= strlen(*names) && strncasecmp(word.bytes, *names, word.size) == 0)
            return true;
    return false;
}

/* Whether it has a digit, and besides only what numbers, dates, times and prices are written with.
 * The months are those that an English spreadsheet knows. */
static bool is_like_a_value(Text text) {
    static const char *const months[] = {"january",  "february", "march",  "april",     "may",
                                         "june",     "july",     "august", "september", "october",
                                         "november", "december", NULL};
    static const char *const suffixes[] = {"am", "pm", "e", "t", "z", NULL};
    bool has_digit = false;
    for (size_t at = 0; at < text.size;) {
        size_t start = at;
        while (at < text.size && isalpha((unsigned char)text.bytes[at]))
            at++;
        Text word = text_slice(text, start, at);
        if (word.size > 0) {
            if (!begins_one_of(word, 3, months) && !(has_digit && begins_one_of(word, 1, suffixes)))
                return false;
            continue;
        }
        int32_t code_point = text_next(text, &at);
        utf8proc_category_t category = utf8proc_category(code_point);
        has_digit |= category == UTF8PROC_CATEGORY_ND;
        if (category != UTF8PROC_CATEGORY_ND && category != UTF8PROC_CATEGORY_SC &&
            category != UTF8PROC_CATEGORY_ZS &&
            !memmem(SIGNS, strlen(SIGNS), text.bytes + start, at - start))
            return false;
    }
    return has_digit;
}

/* Whether a spreadsheet shows it as it is written: 1889 and 3.5, but not 007, 3.10 or a long id. */
static bool is_plain_number(Text text) {
    enum { EXACT_DIGITS = 15 };
    size_t digits = 0, points = 0;
    for (size_t i = 0; i < text.size; i++) {
        digits += isdigit((unsigned char)text.bytes[i]) != 0;
        points += text.bytes[i] == '.';
    }
    if (digits == 0 || digits + MIN_OF(points, 1) < text.size || digits > EXACT_DIGITS)
        return false;
    bool leading_zero = text.size > 1 && text.bytes[0] == '0' && text.bytes[1] != '.';
    return !leading_zero && text.bytes[0] != '.' &&
           !(points > 0 && strchr("0.", text.bytes[text.size - 1]));
}

/* TRUE and #N/A are values of their own. */
static bool would_change(Text text) {
    Text trimmed = text_trim(text);
    return begins_one_of(trimmed, 4, (const char *const[]){"true", NULL}) ||
           begins_one_of(trimmed, 5, (const char *const[]){"false", NULL}) ||
           text_starts_with(trimmed, "#") || (is_like_a_value(trimmed) && !is_plain_number(text));
}

/* An apostrophe in front keeps a cell text. Text that has its own gets one more, so that a program
 * can always take the first away. */
static void write_quoted(FILE *stream, Text text) {
    fputc('"', stream);
    if (could_be_formula(text) || would_change(text) || text_starts_with(text, "'"))
        fputc('\'', stream);
    for (size_t i = 0; i < text.size; i++) {
        if (text.bytes[i] == '"')
            fputc('"', stream);
        fputc(text.bytes[i], stream);
    }
    fputc('"', stream);
}

static void write_text(FILE *stream, Text text) {
    write_quoted(stream, text);
    fputc(',', stream);
}

/* What is not there has empty cells. */
static void write_offsets(FILE *stream, size_t start, size_t end) {
    if (end > 0)
        fprintf(stream, ",%zu,%zu", start, end);
    else
        fputs(",,", stream);
}

/* `context` is that of the question. */
static bool write_row(FILE *stream, const Predictions *predictions, size_t index,
                      TextCursor *context, Error *error) {
    const Dataset *dataset = predictions->dataset;
    const Question *question = &dataset->questions[index];
    const Answer *answer = predictions->rankings[index].chosen;
    bool labelled = question->label != LABEL_NONE;
    Verdict verdict = {0};
    if (labelled && !mistake_judge(dataset, index, answer->text, &verdict, error))
        return false;
    size_t gold = question->first_gold + verdict.gold;
    write_text(stream, text_of(question->id));
    write_text(stream, question->text);
    write_text(stream, question->gold_count > 0 ? dataset->golds[gold] : text_of(""));
    write_text(stream, answer->text);
    write_text(stream, text_of(mistake_name(verdict.mistake)));
    if (labelled)
        fprintf(stream, "%.0f,%.4f,", verdict.score.exact, verdict.score.f1);
    else
        fputs(",,", stream);
    if (answer->has_confidence)
        fprintf(stream, "%.4f", answer->confidence);
    write_offsets(stream, answer->start, answer->end);
    GoldSpan span =
        question->gold_count > 0 && !predictions->searched ? dataset->spans[gold] : (GoldSpan){0};
    size_t gold_start = text_code_point_at(context, span.start);
    write_offsets(stream, gold_start, text_code_point_at(context, span.end));
    fprintf(stream, ",%.4f,", answer->probability);
    if (answer->passage)
        write_quoted(stream, text_of(answer->passage->document));
    fputs("\r\n", stream);
    return true;
}

#define CLASS_HEADER                                                                               \
    "\xEF\xBB\xBF"                                                                                 \
    "id,text,text_pair,gold,prediction,correct,probability\r\n"

static void write_class_row(FILE *stream, const Predictions *predictions, size_t index) {
    const Dataset *dataset = predictions->dataset;
    const Question *question = &dataset->questions[index];
    const Answer *answer = predictions->rankings[index].chosen;
    TextPair texts = text_pair_of(dataset, index);
    Text gold = question->gold_count > 0 ? dataset->golds[question->first_gold] : text_of("");
    const Text cells[] = {text_of(question->id), texts.first, texts.second, gold, answer->text};
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        write_text(stream, cells[i]);
    const char *correct = text_equal(gold, answer->text) ? "1" : "0";
    fprintf(stream, "%s,%.4f\r\n", gold.size > 0 ? correct : "", answer->probability);
}

bool spreadsheet_write(const Predictions *predictions, const char *directory, Error *error) {
    const Dataset *dataset = predictions->dataset;
    OutputFile file;
    if (!output_open(&file, directory, "answers.csv", error))
        return false;
    if (dataset->kind == DATASET_CLASSES) {
        fputs(CLASS_HEADER, file.stream);
        for (size_t i = 0; i < dataset->question_count; i++)
            write_class_row(file.stream, predictions, i);
        return output_commit(&file, error);
    }
    fputs(HEADER, file.stream);
    TextCursor context = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < dataset->question_count; i++) {
        Text text = dataset->contexts[dataset->questions[i].context];
        if (text.bytes != context.text.bytes)
            context = (TextCursor){.text = text};
        ok = write_row(file.stream, predictions, i, &context, error);
    }
    ok = ok && output_commit(&file, error);
    output_discard(&file);
    return ok;
}

enum {
    ID_COLUMN = 0,
    QUESTION_COLUMN = 1,
    PREDICTION_COLUMN = 3,
    START_COLUMN = 8,
    DOCUMENT_COLUMN = 13
};

static const char *read_text(const Rows *rows, int column) {
    const char *text = cJSON_GetArrayItem(rows->cells, column)->valuestring;
    return text + (*text == '\'');
}

/* The answer is sought where the row says, and only then anywhere: line ends may have changed. */
static bool holds_answer(OffsetMap *context, Text answer, const Rows *rows) {
    size_t start = offset_map_byte(context, strtoul(read_text(rows, START_COLUMN), NULL, 10));
    return occurrence_is_exact_at(context->text, answer, start) || answer.size == 0 ||
           memmem(context->text.bytes, context->text.size, answer.bytes, answer.size);
}

/* A row with another prediction than the file's is of another run, or was edited. */
static bool check_row(const PredictionFile *answers, const Rows *rows, OffsetMap *context,
                      const char *path, Error *error) {
    const Dataset *dataset = answers->dataset;
    const char *id = read_text(rows, ID_COLUMN);
    size_t index = prediction_file_find(answers, id);
    Text answer = text_of(read_text(rows, PREDICTION_COLUMN));
    if (index == INDEX_ABSENT || !answers->texts[index].bytes ||
        !text_equal(answer, answers->texts[index]))
        return true;
    const Question *question = &dataset->questions[index];
    if (context->text.bytes != dataset->contexts[question->context].bytes)
        offset_map_reset(context, dataset->contexts[question->context]);
    bool is_same = occurrence_spells(text_of(read_text(rows, QUESTION_COLUMN)), question->text);
    bool is_searched = rows->cell_count > DOCUMENT_COLUMN && *read_text(rows, DOCUMENT_COLUMN);
    return (is_same && (is_searched || holds_answer(context, answer, rows))) ||
           FAIL_INPUT(
               error,
               "%s: shows that the answers are not to %s, where question %s has another %s. "
               "Name the data set that they were made for, in the order that it had if it has "
               "no ids, or run bert-squad predict on this one.",
               path, dataset->name, id, is_same ? "context" : "text");
}

bool spreadsheet_check_questions(const PredictionFile *answers, const char *directory,
                                 Error *error) {
    Path path = path_join(directory, "answers.csv");
    MappedFile file = {0};
    Error unread;
    if (file_size(path.text) == 0 || !file_map(path.text, &file, &unread))
        return true;
    Text text = {(const char *)file.bytes, file.size};
    bool is_ours =
        (text_starts_with(text, HEADER "\"") || text_starts_with(text, FIRST_COLUMNS "\r\n\"")) &&
        text_check(text, "", &unread);
    Rows rows;
    rows_open(&rows, text, (Dialect){',', .quoted = true});
    is_ours = is_ours && rows_next(&rows);
    OffsetMap context = {0};
    bool ok = true;
    while (is_ours && ok && rows_next(&rows) && rows.cell_count > START_COLUMN)
        ok = check_row(answers, &rows, &context, path.text, error);
    offset_map_free(&context);
    rows_close(&rows);
    file_unmap(&file);
    return ok;
}
