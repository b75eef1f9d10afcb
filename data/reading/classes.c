/* The reader's rules for a text to classify, or a pair, and its label. */
#include "data/reading/reader.h"

/* Sets NULL if the record lacks it. Of two names neither is guessed at, but "label" outranks the
 * others, which often name a coarser grouping beside it. */
static bool find_field(Reader *reader, const cJSON *record, Field field, const cJSON **found) {
    *found = field_in(record, field);
    const char *usual = *field_names(field);
    if (!*found && field == FIELD_TEXT) /* A null is then refused as that. */
        *found = json_member(record, usual);
    if (field == FIELD_CLASS && json_member(record, usual)) {
        *found = json_given(record, usual);
        return true;
    }
    for (const char *const *name = field_names(field); *found && *name; name++) {
        const cJSON *other = json_given(record, *name);
        if (other && other != *found)
            return READER_FAIL(
                reader, other, "either \"%s\" or \"%s\" could be the %s. %s", (*found)->string,
                *name, usual,
                field == FIELD_CLASS
                    ? "Call the right one \"label\"."
                    : "Rename the one that is not, or call a pair \"text\" and \"text_pair\".");
    }
    return true;
}

static bool read_text(Reader *reader, const cJSON *member, Text *text) {
    const char *spelling = json_spelling(member);
    *text = text_of(spelling ? spelling : "");
    return text_trim(*text).size > 0 ||
           READER_FAIL(reader, member, "\"%s\" is %s. Give it some text, or delete the record.",
                       member->string, spelling ? "blank" : "not a string");
}

/* One that is missing or blank leaves the text unlabelled. */
static bool read_label(Reader *reader, const cJSON *member) {
    const char *spelling = !member                ? ""
                           : cJSON_IsBool(member) ? (cJSON_IsTrue(member) ? "true" : "false")
                                                  : json_spelling(member);
    if (!spelling)
        return READER_FAIL(reader, member,
                           "\"%s\" is not a string or a number. Give each text one label.",
                           member->string);
    Text label = text_trim(text_of(spelling));
    if (label.size == 0)
        return true;
    Dataset *dataset = reader->dataset;
    dataset->questions[dataset->question_count - 1].label = LABEL_EXACT;
    return reader_add_gold(reader, label, (GoldSpan){.stated = SPAN_ONLY_SCORED});
}

bool classes_read_record(Reader *reader, const cJSON *record) {
    const cJSON *first = NULL, *second = NULL, *label = NULL;
    if (!find_field(reader, record, FIELD_TEXT, &first) ||
        !find_field(reader, record, FIELD_SECOND_TEXT, &second) ||
        !find_field(reader, record, FIELD_CLASS, &label))
        return false;
    if (!first)
        return reader_fail_on_keys(reader, record, "this is not a text to classify",
                                   RECORD_FORMS[DATASET_CLASSES].expected_columns);
    Text question = text_of("");
    Text context;
    return (!second || read_text(reader, first, &question)) &&
           read_text(reader, second ? second : first, &context) &&
           reader_add_question(reader, &question, context) &&
           reader_name_question(reader, record) && read_label(reader, label);
}
