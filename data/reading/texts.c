/* The reader's rules for plain text, which is its own label. */
#include <stdlib.h>

#include "base/memory.h"
#include "data/reading/reader.h"

/* A longer file becomes several texts, so that threads can share it and part of it be held out. */
enum { PIECE_BYTES = 1 << 16, MOST_PIECE_BYTES = 4 * PIECE_BYTES };

/* Rows of questions repeat their context, which counts once. */
static bool add_text(Reader *reader, Text text) {
    Dataset *dataset = reader->dataset;
    size_t count = dataset->context_count;
    text = text_trim(text);
    if (text.size == 0 || (count > 0 && text_equal(text, dataset->contexts[count - 1])))
        return true;
    if (!reader_add_question(reader, &(Text){"", 0}, text))
        return false;
    dataset->questions[count].label = LABEL_EXACT;
    return true;
}

/* Only beside a question does a context outrank "text", which may then be the answer's. */
bool texts_read_record(Reader *reader, const cJSON *record) {
    const cJSON *text = json_member(record, "text"); /* A null is as good as a blank. */
    const cJSON *context = field_in(record, FIELD_CONTEXT);
    if (context && strcmp(context->string, DOCUMENT_KEY) != 0 &&
        (!text || json_member(record, "question")))
        text = context;
    if (!text)
        return reader_fail_on_keys(reader, record, "this record has no text",
                                   RECORD_FORMS[DATASET_TEXTS].expected_columns);
    if (!cJSON_IsString(text) && !cJSON_IsNull(text))
        return READER_FAIL(reader, text, "\"%s\" is not a string. Make it one.", text->string);
    return cJSON_IsNull(text) || add_text(reader, text_of(text->valuestring));
}

/* At the end of a line if one comes soon enough, or else of a word, or else of a character. */
static bool ends_piece(size_t size, char next) {
    return (size >= PIECE_BYTES && next == '\n') || (size >= 2 * PIECE_BYTES && next == ' ') ||
           (size >= 3 * PIECE_BYTES && text_starts_character(next));
}

/* Every line ends in LF, since BPE would learn a CR as a token. */
bool texts_read_document(Reader *reader, Text text) {
    char *piece = memory_allocate(MOST_PIECE_BYTES, 1, reader->error);
    bool ok = piece != NULL;
    size_t size = 0;
    for (size_t at = 0; ok && at < text.size; at++) {
        if (at > 0 && text.bytes[at] == '\n' && text.bytes[at - 1] == '\r')
            continue;
        char byte = (char)(text.bytes[at] == '\r' ? '\n' : text.bytes[at]);
        if (ends_piece(size, byte)) {
            ok = add_text(reader, (Text){piece, size});
            reader_advance(reader, at);
            size = 0;
        }
        piece[size++] = byte;
    }
    ok = ok && add_text(reader, (Text){piece, size});
    free(piece);
    return ok;
}
