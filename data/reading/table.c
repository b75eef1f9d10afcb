#include "data/reading/reader.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/numbers.h"

enum { MOST_TITLE_ROWS = 32, MOST_TITLE_BYTES = 1 << 20 };

static Text cell_text(const cJSON *cell) {
    return text_trim(text_of(cell->valuestring));
}

static void trim_cell(cJSON *cell) {
    Text text = cell_text(cell);
    memmove(cell->valuestring, text.bytes, text.size);
    cell->valuestring[text.size] = '\0';
}

static int count_filled(const cJSON *cells) {
    int count = 0;
    for (const cJSON *cell = cells->child; cell; cell = cell->next)
        count += cell_text(cell).size > 0;
    return count;
}

typedef struct {
    char text[64]; /* empty if the name is too long to be a field's */
} Key;

/* " Answer Start" becomes "answer_start". */
static Key key_of(const cJSON *cell) {
    Key key = {""};
    Text name = cell_text(cell);
    for (size_t i = 0; name.size < sizeof key.text && i < name.size; i++) {
        char byte = name.bytes[i];
        key.text[i] = (char)(byte == ' ' || byte == '-' ? '_' : tolower((unsigned char)byte));
    }
    return key;
}

static Field field_named(const Reader *reader, const cJSON *cell) {
    return field_called(key_of(cell).text, RECORD_FORMS[reader->dataset->kind].fields);
}

/* A bit for each field that one of the cells is a name of. */
static unsigned fields_named(const Reader *reader, const cJSON *cells) {
    unsigned fields = 0;
    for (const cJSON *cell = cells->child; cell; cell = cell->next)
        fields |= 1U << field_named(reader, cell);
    return fields & ~(1U << FIELD_NONE);
}

static TableHeader consider_row(const Reader *reader, const Rows *rows, Dialect dialect) {
    unsigned needed = RECORD_FORMS[reader->dataset->kind].needed &
                      ~((unsigned)reader->needs_no_context << FIELD_CONTEXT);
    TableHeader header = {dialect, .start = rows->start};
    for (const cJSON *cell = rows->cells->child; cell; cell = cell->next)
        name_list_add(&header.names, cell_text(cell));
    header.usable = (fields_named(reader, rows->cells) & needed) == needed;
    return header;
}

static bool has_stray_quote(Text text, Dialect dialect) {
    Rows rows;
    rows_open(&rows, text, dialect);
    while (rows_next(&rows))
        continue;
    bool found = rows.stray_quote;
    rows_close(&rows);
    return found;
}

/* The earliest wins: cut at the wrong separator, a row of data may have a field's name as a cell.
 */
TableHeader table_find_header(const Reader *reader, Text text) {
    TableHeader best = {.start = SIZE_MAX};
    Text top = text;
    if (top.size > MOST_TITLE_BYTES)
        top.size = text_previous(text, MOST_TITLE_BYTES);
    for (const char *separator = ",\t;|"; *separator; separator++) {
        Dialect dialect = {*separator, .quoted = true};
        Rows rows;
        rows_open(&rows, top, dialect);
        for (int i = 0; i < MOST_TITLE_ROWS && rows_next(&rows); i++) {
            if (best.usable && rows.start >= best.start)
                break;
            TableHeader header = consider_row(reader, &rows, dialect);
            if (header.usable ||
                (!best.usable && header.start < best.start && count_filled(rows.cells) > 1))
                best = header;
        }
        rows_close(&rows);
    }
    /* TSV is written both ways: with CSV's quotes, and with none and no tabs or breaks in cells.
     * A quote that is merely never closed is no sign of the second: the file may be cut off. */
    if (best.usable && best.dialect.separator == '\t')
        best.dialect.quoted =
            !has_stray_quote(text_slice(text, best.start, text.size), best.dialect);
    return best;
}

typedef struct {
    Key key;
    Field field;
    const cJSON *name; /* as the header spells it */
    bool is_filled;    /* in some row */
} Column;

typedef struct {
    Reader *reader;
    Rows rows;
    Dialect dialect;
    cJSON *header;   /* its cells */
    unsigned fields; /* as from fields_named() */
    Column *columns;
    size_t column_count;
    size_t least_cells; /* Rows may lack the cells at their end that have no column's name. */
    size_t doubtful;    /* the start of the first row whose lines could each be a row, or 0 */
    bool has_breaks;    /* in a row whose lines could not */
} Table;

/* Label Studio and others put lists in a cell as JSON. An answer such as [12] is still a text. */
static cJSON *parse_cell(Field field, Text text) {
    static const char *const openings[] = {"{\"", "[{", "[\"", "[]"};
    bool is_json = field == FIELD_START && text_starts_with(text, "[");
    for (size_t i = 0; (field == FIELD_ANSWERS || field == FIELD_CLASS) && i < COUNT_OF(openings);
         i++)
        is_json |= text_starts_with(text, openings[i]);
    return is_json ? json_parse(text.bytes, text.size, "", &(Error){0}) : NULL;
}

static bool add_cell(Table *table, cJSON *record, Column *column, cJSON *cell) {
    Text text = cell_text(cell);
    bool is_required = column->field == FIELD_CONTEXT || column->field == FIELD_QUESTION ||
                       column->field == FIELD_TEXT;
    bool is_plain = column->field == FIELD_CONTEXT && table->reader->dataset->kind == DATASET_TEXTS;
    if (text.size == 0 && is_required && !is_plain)
        return READER_FAIL(table->reader, cell,
                           "this row's \"%s\" is empty. Fill it in on every row, without merged "
                           "cells, and delete any rows of notes or totals.",
                           column->key.text);
    if (text.size == 0 && !is_plain && column->field != FIELD_ANSWERS &&
        column->field != FIELD_CLASS)
        return true;
    column->is_filled = true;
    cJSON *value = parse_cell(column->field, text);
    if (text.size > 0 && !is_required && column->field != FIELD_ANSWERS &&
        column->field != FIELD_SECOND_TEXT)
        trim_cell(cell);
    value = value ? value : cJSON_CreateStringReference(cell->valuestring);
    return cJSON_AddItemToObjectCS(record, column->key.text, value) ||
           FAIL_SYSTEM(table->reader->error, "out of memory while reading a table. Free some.");
}

/* How many there are up to the last that is not empty. */
static size_t count_needed(const cJSON *cells) {
    size_t needed = 0;
    size_t count = 0;
    for (const cJSON *cell = cells->child; cell; cell = cell->next) {
        count++;
        needed = cell_text(cell).size > 0 ? count : needed;
    }
    return needed;
}

/* A table may have been written with no quoting at all. A quote that begins one row's cell and one
 * that ends a later row's then make a single row of those and all between. Commas in a long text
 * can fall so by chance, so the doubt ends with any row that shows that cells do hold line breaks.
 */
static void weigh_lines(Table *table) {
    const Rows *rows = &table->rows;
    size_t lines = 0;
    bool are_rows = true;
    for (size_t at = rows->start; !table->has_breaks && at < rows->next; at++) {
        const char *bytes = rows->text.bytes;
        size_t start = at, cells = 1, filled = 0;
        for (; at < rows->next && bytes[at] != '\r' && bytes[at] != '\n'; at++)
            if (bytes[at] == table->dialect.separator)
                cells++;
            else
                filled = cells;
        lines += at > start;
        are_rows &= at == start || (cells >= table->least_cells && filled <= table->column_count);
    }
    table->has_breaks |= lines > 1 && !are_rows;
    if (lines > 1 && table->doubtful == 0)
        table->doubtful = rows->start;
}

static bool check_quotes(const Table *table, const char *path) {
    Error *error = table->reader->error;
    if (table->doubtful == 0 || table->has_breaks)
        return true;
    error_set(error, ERROR_INPUT,
              "a quote here joins several lines into one row, though each could be a row of its "
              "own. If they are, put such a cell in quotes and double those inside it, as "
              "spreadsheets do. If not, save the table as JSON Lines or with another separator.");
    return text_place_error(table->rows.text, table->doubtful, path, error);
}

static bool read_row(Table *table) {
    const cJSON *cells = table->rows.cells;
    size_t filled = count_needed(cells);
    if (filled == 0)
        return true;
    weigh_lines(table);
    if (filled > table->column_count || table->rows.cell_count < table->least_cells)
        return READER_FAIL(table->reader, cells,
                           "this row has %zu cell%s, and the header %zu. Put quotes around a cell "
                           "that holds the separator or a line break, and delete any notes.",
                           WITH_PLURAL(table->rows.cell_count), table->column_count);
    cJSON *record = cJSON_CreateObject();
    bool ok = record || FAIL_SYSTEM(table->reader->error, "out of memory while reading a table.");
    cJSON *cell = cells->child;
    for (size_t i = 0; ok && cell && i < table->column_count; i++, cell = cell->next)
        ok = add_cell(table, record, &table->columns[i], cell);
    ok = ok && reader_add_record(table->reader, record);
    cJSON_Delete(record);
    return ok;
}

static size_t count_columns(const Table *table, const char *key) {
    size_t count = 0;
    for (size_t i = 0; i < table->column_count; i++)
        count += strcmp(table->columns[i].key.text, key) == 0;
    return count;
}

/* One column is the context. Beside a "context" and no other answers, "text" is the answer's, as in
 * SQuAD; but in plain text without questions it is the text. */
static void choose_context(Table *table) {
    const char *const *context = field_names(FIELD_CONTEXT);
    if (table->reader->dataset->kind == DATASET_TEXTS && count_columns(table, "text") > 0 &&
        count_columns(table, "question") == 0)
        context++; /* to "text" */
    while (context[1] && count_columns(table, *context) == 0)
        context++;
    bool has_answers = false;
    for (const char *const *name = field_names(FIELD_ANSWERS); *name; name++)
        has_answers |= strcmp(*name, "label") != 0 && count_columns(table, *name) > 0;
    for (Column *column = table->columns; column < table->columns + table->column_count; column++) {
        if (column->field != FIELD_CONTEXT || strcmp(column->key.text, *context) == 0)
            continue;
        column->field = FIELD_NONE;
        if (!has_answers && strcmp(column->key.text, "text") == 0)
            *column = (Column){{"answers.text"}, FIELD_ANSWERS, .name = column->name};
    }
}

static bool name_other_columns(const Table *table) {
    NameList names = {""};
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].is_filled && table->columns[i].field == FIELD_NONE)
            name_list_add(&names, cell_text(table->columns[i].name));
    return !*names.text || reader_pass_over(table->reader, "the cells under %s", names.text);
}

static void free_header(Table *table) {
    cJSON_Delete(table->header);
    free(table->columns);
}

/* Whether the row has fields' names in the columns that are read. One name alone may be a question
 * or an answer, but no context is one, and no question is called "Context". */
static bool has_names_for_values(const Table *table) {
    int names = 0;
    const cJSON *cell = table->rows.cells->child;
    for (size_t i = 0; cell && i < table->column_count; i++, cell = cell->next) {
        Field column = table->columns[i].field;
        Field named = column == FIELD_NONE ? FIELD_NONE : field_named(table->reader, cell);
        if (named != FIELD_NONE && (++names > 1 || column == FIELD_CONTEXT ||
                                    (column == FIELD_QUESTION && named == FIELD_CONTEXT)))
            return true;
    }
    return false;
}

static bool read_header(Table *table) {
    Rows *rows = &table->rows;
    unsigned fields = fields_named(table->reader, rows->cells);
    if (table->header && (fields != table->fields || !has_names_for_values(table)))
        return READER_FAIL(
            table->reader, rows->cells,
            "this row looks like a second header, with other columns than the first. "
            "Keep two tables as separate files in a folder. If it is data, save the "
            "table as JSON Lines.");
    if (!name_other_columns(table))
        return false;
    Column *columns = memory_allocate(rows->cell_count, sizeof *columns, table->reader->error);
    if (!columns)
        return false;
    free_header(table);
    table->header = rows->cells;
    rows->cells = NULL;
    table->fields = fields;
    table->columns = columns;
    table->column_count = rows->cell_count;
    table->least_cells = count_needed(table->header);
    for (const cJSON *name = table->header->child; name; name = name->next)
        *columns++ = (Column){key_of(name), field_named(table->reader, name), .name = name};
    choose_context(table);
    for (const Column *column = table->columns; column < columns; column++)
        if (column->field != FIELD_NONE && count_columns(table, column->key.text) > 1)
            return READER_FAIL(table->reader, column->name,
                               "two columns are called \"%s\". Rename one, and give each further "
                               "answer a row of its own.",
                               key_of(column->name).text);
    return true;
}

/* The header comes again where files were joined, perhaps in another order. */
static bool is_header(const Table *table) {
    return !table->header || has_names_for_values(table) ||
           fields_named(table->reader, table->rows.cells) == table->fields;
}

/* Titles are usual there, but so would be the rows of a file without a header that was put first.
 */
static bool name_lines_above(Reader *reader, Text text, size_t header, const char *path) {
    return text_trim(text_slice(text, 0, header)).size == 0 ||
           reader_pass_over(reader, "what stands above the header in line %zu of %s",
                            text_line_at(text, header), basename(path));
}

bool table_read(Reader *reader, Text text, const TableHeader *header, const char *path) {
    if (!header->usable)
        return FAIL_INPUT(reader->error,
                          "%s: is not JSON, and as a table it lacks a column. The columns found "
                          "are: %s. %s",
                          path, *header->names.text ? header->names.text : "none",
                          RECORD_FORMS[reader->dataset->kind].expected_columns);
    Table table = {reader, .dialect = header->dialect};
    Rows *rows = &table.rows;
    rows_open(rows, text, header->dialect);
    rows->next = header->start;
    bool ok = name_lines_above(reader, text, header->start, path);
    while (ok && rows_next(rows)) {
        ok = is_header(&table) ? read_header(&table) : read_row(&table);
        reader_advance(reader, rows->next);
    }
    if (rows->problem.kind != ERROR_NONE)
        *reader->error = rows->problem;
    if (rows->problem.kind != ERROR_NONE || reader->fault)
        ok = text_place_error(text, rows->start, path, reader->error);
    ok = ok && check_quotes(&table, path) && name_other_columns(&table);
    free_header(&table);
    rows_close(rows);
    return ok;
}
