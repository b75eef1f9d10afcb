#include "data/reading/reader.h"

enum { MOST_NAMES = 8, MOST_NAME_CHARACTERS = 32, MOST_NAME_BYTES = 4 * MOST_NAME_CHARACTERS };

/* "text", "label" and "start" are Label Studio's words, and "qid" is MRQA's. Those with "review" or
 * "human" are SubjQA's. */
static const char *const NAMES[FIELD_NONE][MOST_NAMES + 1] = {
    [FIELD_CONTEXT] = {"context", "text", "review", DOCUMENT_KEY},
    [FIELD_QUESTION] = {"question"},
    [FIELD_ID] = {"id", "qid", "question_id", "q_review_id"},
    [FIELD_ANSWERS] = {"answers", "answer", "answer_text", "answers.text", "human_ans_spans",
                       "label"},
    [FIELD_START] = {"answer_start", "answers.answer_start", "start"},
    [FIELD_SPAN] = {"human_ans_indices"},
    [FIELD_IMPOSSIBLE] = {"is_impossible"},
    [FIELD_ANNOTATION] = {"annotation_id"},
    [FIELD_TEXT] = {"text", "sentence", "question", "premise", "text1", "text_a", "sentence1",
                    "question1"},
    [FIELD_SECOND_TEXT] = {"text_pair", "context", "passage", "hypothesis", "text2", "text_b",
                           "sentence2", "question2"},
    [FIELD_CLASS] = {"label", "category", "class", "intent"}};

const RecordForm RECORD_FORMS[DATASET_KINDS] = {
    [DATASET_QUESTIONS] =
        {(1 << FIELD_TEXT) - 1, 1 << FIELD_CONTEXT | 1 << FIELD_QUESTION,
         "Those expected are \"context\" and \"question\", with \"id\", \"answer_text\" and "
         "\"answer_start\" if there are any. Rename or add them." HINT_AT_TASKS},
    [DATASET_CLASSES] =
        {1 << FIELD_ID | 1 << FIELD_TEXT | 1 << FIELD_SECOND_TEXT | 1 << FIELD_CLASS,
         1 << FIELD_TEXT,
         "Those expected are \"text\" and \"label\", with \"text_pair\" and \"id\" if there are "
         "any. Rename or add them, or give --task qa for a model that answers questions."},
    [DATASET_TEXTS] = {1 << FIELD_CONTEXT, 1 << FIELD_CONTEXT,
                       "The one expected is \"text\" or \"context\". Rename it or, if the file is "
                       "plain text, end its name in .txt."}};

const char *const *field_names(Field field) {
    return NAMES[field];
}

Field field_called(const char *name, unsigned fields) {
    for (Field field = 0; field < FIELD_NONE; field++)
        for (const char *const *known = NAMES[field]; fields >> field & 1 && *known; known++)
            if (strcmp(name, *known) == 0)
                return field;
    return FIELD_NONE;
}

const cJSON *field_in(const cJSON *object, Field field) {
    const cJSON *member = NULL;
    for (const char *const *name = NAMES[field]; !member && *name; name++)
        member = json_given(object, *name);
    return member;
}

void name_list_add(NameList *list, Text name) {
    size_t used = strlen(list->text);
    size_t room = sizeof list->text - used;
    int size = (int)text_byte_at(&(TextCursor){.text = name}, MOST_NAME_CHARACTERS);
    if (room > MOST_NAME_BYTES + sizeof ", \"\" and more")
        snprintf(list->text + used, room, "%s\"%.*s\"", used ? ", " : "", size, name.bytes);
    else if (list->text[used - 1] == '"')
        snprintf(list->text + used, room, " and more");
}
