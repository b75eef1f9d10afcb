#include "data/reading/reader.h"

#include <stdarg.h>
#include <stdlib.h>
#include <strings.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/labels/labels.h"
#include "data/reading/read.h"

bool reader_pass_over(Reader *reader, const char *format, ...) {
    enum { RECENT_BYTES = 4096 };
    char *phrase = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&phrase, format, arguments);
    va_end(arguments);
    if (length < 0)
        return FAIL_SYSTEM(reader->error, "out of memory while reading the data. Free some.");
    size_t size = reader->passed_over_size;
    char *all = memory_grow(reader->dataset->passed_over, &reader->passed_over_capacity,
                            size + (size_t)length + sizeof "; ", 1, reader->error);
    if (all) {
        reader->dataset->passed_over = all;
        if (size == 0 || !strstr(all + size - MIN_OF(size, RECENT_BYTES), phrase))
            reader->passed_over_size +=
                (size_t)sprintf(all + size, "%s%s", size ? "; " : "", phrase);
    }
    free(phrase);
    return all != NULL;
}

bool reader_fail_on_keys(Reader *reader, const cJSON *item, const char *problem,
                         const char *expected) {
    NameList keys = {""};
    for (const cJSON *key = cJSON_IsObject(item) ? item->child : NULL; key; key = key->next)
        name_list_add(&keys, text_of(key->string));
    return READER_FAIL(reader, item, "%s. The keys found are: %s. %s", problem,
                       *keys.text ? keys.text : "none", expected);
}

static bool fail_on_keys(Reader *reader, const cJSON *item, const char *problem) {
    return reader_fail_on_keys(
        reader, item, problem,
        "Those expected are \"context\" and \"question\", with \"id\" and \"answers\" if there are "
        "any; or \"context\" and a list \"qas\" of such questions; or lists \"data\" or "
        "\"paragraphs\" of either. Rename or add them." HINT_AT_TASKS);
}

bool reader_keep(Reader *reader, Text *text) {
    reader->unpacked_bytes += text->size;
    text->bytes = pool_copy(&reader->dataset->storage, *text, reader->error);
    return text->bytes != NULL;
}

bool reader_add_gold(Reader *reader, Text text, GoldSpan span) {
    Dataset *dataset = reader->dataset;
    size_t count = dataset->gold_count;
    Text *golds =
        bulk_grow(dataset->golds, &reader->gold_capacity, count + 1, sizeof *golds, reader->error);
    if (!golds)
        return false;
    dataset->golds = golds;
    GoldSpan *spans =
        bulk_grow(dataset->spans, &reader->span_capacity, count + 1, sizeof *spans, reader->error);
    if (!spans)
        return false;
    dataset->spans = spans;
    /* MRQA gives one text many offsets, and many texts have one label. */
    bool repeats = count > 0 && text_equal(text, golds[count - 1]);
    golds[count] = repeats ? golds[count - 1] : text;
    spans[count] = span;
    dataset->gold_count++;
    dataset->questions[dataset->question_count - 1].gold_count++;
    return repeats || reader_keep(reader, &golds[count]);
}

/* Flat rows repeat their context, which is kept, and so tokenized, only once. */
static bool add_context(Reader *reader, Text text) {
    Dataset *dataset = reader->dataset;
    size_t count = dataset->context_count;
    if (count > 0 && text_equal(text, dataset->contexts[count - 1]))
        return true;
    Text *contexts = bulk_grow(dataset->contexts, &reader->context_capacity, count + 1, sizeof text,
                               reader->error);
    if (!contexts)
        return false;
    dataset->contexts = contexts;
    free(reader->document);
    reader->document = NULL;
    contexts[dataset->context_count++] = text;
    return reader_keep(reader, &contexts[count]);
}

/* A data file may come from anyone, so it can reach only documents that came with it. */
static bool lies_below(Text name) {
    return name.size > 0 && *name.bytes != '/' && !text_starts_with(name, "../") &&
           !memmem(name.bytes, name.size, "/../", strlen("/../"));
}

static bool load_document(Reader *reader, const cJSON *member, const char *path) {
    Text text;
    char *bytes = document_read(path, &text, reader->error);
    if (!bytes) {
        reader->fault = member;
        return false;
    }
    reader->stored_bytes += text.size;
    bool ok = add_context(reader, text);
    free(bytes);
    return ok;
}

static bool read_document(Reader *reader, const cJSON *member) {
    Text name = text_trim(text_of(member->valuestring));
    char *path =
        memory_format(reader->error, "%.*s%.*s", (int)(basename(reader->path) - reader->path),
                      reader->path, (int)MIN_OF(name.size, PATH_MAX), name.bytes);
    if (!path)
        return false;
    bool ok = (lies_below(name) && document_has_ending(path)) ||
              READER_FAIL(reader, member,
                          "a \"document\" is the path of a file that ends in " DOCUMENT_ENDINGS
                          ", from the data file's folder down. Correct it, or call it \"context\" "
                          "if it is the text itself.");
    ok = ok && ((reader->document && strcmp(path, reader->document) == 0) ||
                load_document(reader, member, path));
    free(reader->document);
    reader->document = path;
    return ok;
}

static bool read_context(Reader *reader, const cJSON *owner) {
    const cJSON *member = NULL;
    for (const char *const *name = field_names(FIELD_CONTEXT); !member && *name; name++)
        member = json_member(owner, *name);
    if (reader->needs_no_context && !cJSON_IsString(member))
        return add_context(reader, text_of(""));
    if (!member || !cJSON_IsString(member))
        return fail_on_keys(reader, owner, "this object has no \"context\" string");
    if (strcmp(member->string, DOCUMENT_KEY) == 0 && !reader->needs_no_context)
        return read_document(reader, member);
    return add_context(reader, text_of(member->valuestring));
}

/* Keeping the question's text is left to the caller. Returns NULL on failure. */
static Question *add_question(Reader *reader, Text text) {
    Dataset *dataset = reader->dataset;
    size_t count = dataset->question_count;
    if (count == INT32_MAX) {
        error_set(reader->error, ERROR_INPUT,
                  "%s: has over 2 billion questions, the limit. Use fewer.", dataset->name);
        return NULL;
    }
    StatedLabel *stated = bulk_grow(reader->stated, &reader->stated_capacity, count + 1,
                                    sizeof *stated, reader->error);
    if (!stated)
        return NULL;
    reader->stated = stated;
    Question *questions = bulk_grow(dataset->questions, &reader->question_capacity, count + 1,
                                    sizeof *questions, reader->error);
    if (!questions)
        return NULL;
    dataset->questions = questions;
    stated[count] = (StatedLabel){0};
    questions[count] = (Question){.text = text,
                                  .context = dataset->context_count - 1,
                                  .first_gold = dataset->gold_count,
                                  .position = (uint32_t)count};
    return &questions[dataset->question_count++];
}

bool reader_add_question(Reader *reader, const Text *question, Text context) {
    const Dataset *dataset = reader->dataset;
    Text text = question ? *question : dataset->questions[dataset->question_count - 1].text;
    Question *added = add_context(reader, context) ? add_question(reader, text) : NULL;
    return added && (!question || reader_keep(reader, &added->text));
}

static bool repeats_latest(const Dataset *dataset, const char *id, Text text) {
    if (dataset->question_count == 0)
        return false;
    const Question *latest = &dataset->questions[dataset->question_count - 1];
    return latest->context == dataset->context_count - 1 && text_equal(latest->text, text) &&
           (id && latest->id ? strcmp(id, latest->id) == 0 : id == latest->id);
}

static bool looks_like_id(const char *key) {
    static const char *const names[] = {"id",  "_id",  "qid",         "q_id",       "qas_id",
                                        "uid", "uuid", "question_id", "questionid", "query_id"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(key, names[i]) == 0)
            return true;
    return false;
}

static bool looks_like_answer(const char *key) {
    return strcasestr(key, "answer") || strcasestr(key, "label") || strcasestr(key, "gold");
}

static const cJSON *find_key(const cJSON *item, bool (*looks_useful)(const char *key)) {
    const cJSON *member = item->child;
    while (member && !(looks_useful(member->string) && answers_are_filled(member)))
        member = member->next;
    return member;
}

static bool note_ignored(Reader *reader, IgnoredKey *ignored, const cJSON *member) {
    if (!member || ignored->count++ > 0)
        return true;
    NameList name = {""};
    name_list_add(&name, text_of(member->string));
    ignored->name = pool_copy(&reader->dataset->storage, text_of(name.text), reader->error);
    return ignored->name != NULL;
}

/* MRQA has an "id" too, but is scored by its "qid". Sets `*is_other` for any other name. */
static const cJSON *id_of(const Reader *reader, const cJSON *item, bool *is_other) {
    bool is_mrqa = reader->is_mrqa || (answers_are_mrqas(item) && json_member(item, "answers"));
    const cJSON *id = is_mrqa ? json_given(item, "qid") : NULL;
    id = id ? id : json_given(item, "id");
    *is_other = !id && json_spelling(field_in(item, FIELD_ID));
    return *is_other ? field_in(item, FIELD_ID) : id;
}

/* Sets NULL if `item` has none. */
static bool read_id(Reader *reader, const cJSON *item, const char **name, bool *is_other) {
    const cJSON *id = id_of(reader, item, is_other);
    *name = id ? json_spelling(id) : NULL;
    return !id || *name ||
           READER_FAIL(reader, id, "\"%s\" is not a string or a number. Make it a string.",
                       id->string);
}

bool reader_name_question(Reader *reader, const cJSON *item) {
    Question *question = &reader->dataset->questions[reader->dataset->question_count - 1];
    const char *id = NULL;
    if (!read_id(reader, item, &id, &question->other_id))
        return false;
    if (!id)
        return note_ignored(reader, &reader->dataset->ignored_id, find_key(item, looks_like_id));
    Text kept = text_of(id);
    question->id = reader_keep(reader, &kept) ? kept.bytes : NULL;
    return question->id != NULL;
}

static bool start_question(Reader *reader, const cJSON *item, Text text) {
    Question *question = add_question(reader, text);
    return question && reader_keep(reader, &question->text) && reader_name_question(reader, item);
}

/* `asked` has the question's text, and `item` its id and answers. Where a row can hold only one
 * answer or annotation, one that repeats the row before it adds to that question. */
static bool read_question(Reader *reader, const cJSON *asked, const cJSON *item, AnswerForm form) {
    const char *text = cJSON_GetStringValue(json_member(asked, "question"));
    if (!text)
        return fail_on_keys(reader, asked, "this is not an object with a \"question\" string");
    bool is_other_id = false;
    const char *name = NULL;
    if (!read_id(reader, item, &name, &is_other_id))
        return false;
    Dataset *dataset = reader->dataset;
    bool continues = form == ANSWERS_ONE_A_ROW && repeats_latest(dataset, name, text_of(text));
    if ((!continues && !start_question(reader, item, text_of(text))) ||
        !answers_read(reader, item, form))
        return false;
    StatedLabel *stated = &reader->stated[dataset->question_count - 1];
    stated->one_a_row = form == ANSWERS_ONE_A_ROW;
    const cJSON *unread = stated->has_answers ? NULL : find_key(item, looks_like_answer);
    /* Label Studio's short exports have no answers at all where an annotation marks nothing. */
    if (!stated->has_answers && !unread && field_in(item, FIELD_ANNOTATION))
        stated->has_answers = stated->outright = true;
    return stated->marked || note_ignored(reader, &dataset->ignored_answer, unread);
}

static bool read_paragraph(Reader *reader, const cJSON *paragraph) {
    const cJSON *questions = json_given(paragraph, "qas");
    if (questions && !cJSON_IsArray(questions))
        return READER_FAIL(reader, questions,
                           "\"qas\" is not a list. Put the questions in [ and ].");
    if (!questions || !questions->child)
        return true;
    bool ok = read_context(reader, paragraph);
    for (const cJSON *item = questions->child; ok && item; item = item->next)
        ok = read_question(reader, item, item, ANSWERS_OF_SQUAD);
    return ok;
}

static bool read_row(Reader *reader, const cJSON *row) {
    const cJSON *question = json_member(row, "question");
    if (cJSON_IsArray(question))
        return READER_FAIL(reader, question,
                           "\"question\" is a list, of words or of all the questions. Write one "
                           "question a row, with its texts as strings and its answers as "
                           "\"answers\": [{\"text\": ..., \"answer_start\": ...}].");
    if (question->child)
        return READER_FAIL(reader, question,
                           "\"question\" is a whole column, as pandas writes it by default. Write "
                           "rows: pandas.read_json(FILE, dtype=False).to_json(\"rows.jsonl\", "
                           "orient=\"records\", lines=True)");
    const cJSON *context = field_in(row, FIELD_CONTEXT);
    bool one_a_row = reader->is_table || (context && !json_member(row, "context") &&
                                          strcmp(context->string, DOCUMENT_KEY) != 0);
    return read_context(reader, row) &&
           read_question(reader, row, row, one_a_row ? ANSWERS_ONE_A_ROW : ANSWERS_OF_SQUAD);
}

/* The member by which an object's level is known, so that a file may start at any level. */
static const cJSON *content_of(const cJSON *object) {
    static const char *const keys[] = {"qas", "question", "paragraphs", "data"};
    const cJSON *member = NULL;
    for (size_t i = 0; !member && i < COUNT_OF(keys); i++)
        member = json_member(object, keys[i]);
    return member;
}

/* NOLINTNEXTLINE(misc-no-recursion): cJSON limits the depth. */
static bool has_questions(const cJSON *item) {
    bool found = item->string && strcmp(item->string, "question") == 0 && !cJSON_IsNull(item);
    for (const cJSON *child = item->child; !found && child; child = child->next)
        found = has_questions(child);
    return found;
}

/* Another member than `content` may have questions too, as a second split beside "data" does. */
static bool name_other_questions(Reader *reader, const cJSON *record, const cJSON *content) {
    NameList names = {""};
    for (const cJSON *member = record->child; member; member = member->next)
        if (member != content && has_questions(member))
            name_list_add(&names, text_of(member->string));
    return !*names.text || reader_pass_over(reader, "the questions under %s, beside \"%s\"",
                                            names.text, content->string);
}

bool reader_only_wraps(const cJSON *object, const char *list_key) {
    const cJSON *content = content_of(object);
    bool wraps = content && strcmp(content->string, list_key) == 0;
    for (const cJSON *member = object->child; wraps && member; member = member->next)
        wraps = member == content || !has_questions(member);
    return wraps;
}

/* What counts is what the data set keeps: a context that the next rows repeat counts once, and a
 * tiny row for much more than its text. Only a packed file can come near the limit. */
static bool check_unpacked(Reader *reader, const cJSON *record) {
    const Dataset *dataset = reader->dataset;
    size_t bytes = reader->unpacked_bytes + dataset->question_count * sizeof(Question) +
                   dataset->gold_count * (sizeof(Text) + sizeof(GoldSpan));
    return reader->stored_bytes == 0 || unpacks_within_limit(reader->stored_bytes, bytes) ||
           READER_FAIL(reader, record,
                       "the data unpacks to over %d times its size, which is the limit. If it is "
                       "the right data, save it as JSON Lines or CSV, without gzip.",
                       MOST_UNPACKING_RATIO);
}

/* NOLINTNEXTLINE(misc-no-recursion): cJSON limits the depth. */
bool reader_add_record(Reader *reader, const cJSON *record) {
    if (!check_unpacked(reader, record))
        return false;
    if (cJSON_IsArray(record)) {
        for (const cJSON *child = record->child; child; child = child->next)
            if (!reader_add_record(reader, child))
                return false;
        return true;
    }
    if (reader->dataset->kind != DATASET_QUESTIONS) {
        bool is_plain = reader->dataset->kind == DATASET_TEXTS;
        const cJSON *list = json_member(record, "data");
        list = is_plain && !list ? json_member(record, "paragraphs") : list;
        if (list && cJSON_IsArray(list) && !field_in(record, is_plain ? FIELD_CONTEXT : FIELD_TEXT))
            return reader_add_record(reader, list);
        return (is_plain ? texts_read_record : classes_read_record)(reader, record);
    }
    const cJSON *content = content_of(record);
    if (!content) {
        reader->is_mrqa = json_member(record, "header") && !record->child->next;
        return reader->is_mrqa || fail_on_keys(reader, record, "this is not SQuAD data");
    }
    if (!name_other_questions(reader, record, content))
        return false;
    if (strcmp(content->string, "qas") == 0)
        return read_paragraph(reader, record);
    if (strcmp(content->string, "question") == 0)
        return read_row(reader, record);
    if (json_member(content, "question") && json_member(record, "annotations"))
        return read_context(reader, content) &&
               read_question(reader, content, record, ANSWERS_IN_ANNOTATIONS);
    return cJSON_IsNull(content) || reader_add_record(reader, content);
}

void reader_advance(Reader *reader, size_t offset) {
    meter_show(&reader->meter, reader->bytes_before + (size_t)((double)offset * reader->packing));
}

bool reader_finish(Reader *reader, bool searches) {
    Dataset *dataset = reader->dataset;
    if (dataset->question_count == 0)
        return FAIL_INPUT(reader->error, "%s: has no %s. Check that it is the right file.",
                          dataset->name,
                          dataset->kind == DATASET_QUESTIONS ? "questions" : "texts");
    if (!joining_join_rows(reader) || !ids_make_unique(dataset, reader->error))
        return false;
    if (dataset->kind == DATASET_QUESTIONS &&
        !(labels_settle(dataset, reader->stated, reader->error) &&
          labels_locate(dataset, searches, reader->error)))
        return false;
    for (size_t i = 0; i < dataset->question_count; i++)
        dataset->label_counts[dataset->questions[i].label]++;
    return true;
}

void reader_free(Reader *reader) {
    bulk_free(reader->stated);
    free(reader->document);
}
