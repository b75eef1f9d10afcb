#include "trainer/loading/findings.h"

#include "base/json.h"
#include "base/numbers.h"
#include "data/documents/documents.h"

enum { MOST_IDS_SHOWN = 5, MOST_ID_CHARACTERS = 64 };

static IdList quote_id(const Dataset *dataset, size_t question) {
    IdList list = {""};
    FILE *stream = fmemopen(list.text, sizeof list.text - 1, "w");
    if (!stream)
        return list;
    TextCursor id = {.text = text_of(dataset->questions[question].id)};
    json_write_string(stream, text_slice(id.text, 0, text_byte_at(&id, MOST_ID_CHARACTERS)));
    fclose(stream);
    return list;
}

IdList findings_list_ids(const Survey *survey, Finding finding) {
    IdList list = {""};
    FILE *stream = fmemopen(list.text, sizeof list.text - 1, "w");
    if (!stream)
        return list;
    size_t count = survey->counts[finding];
    size_t shown = 0;
    for (size_t i = 0; shown < count && shown < MOST_IDS_SHOWN; i++) {
        if (!survey_finds(survey, finding, i))
            continue;
        fprintf(stream, "%s%s", shown++ ? ", " : "", quote_id(survey->set->dataset, i).text);
    }
    if (shown < count)
        fprintf(stream, " and %zu more", count - shown);
    fclose(stream);
    return list;
}

static void note_questions(const Survey *survey, Finding finding, const char *what) {
    size_t count = survey->counts[finding];
    bool has_list = count > MOST_IDS_SHOWN && survey->set->dataset->kind == DATASET_QUESTIONS;
    if (count > 0)
        note("%s: %s: %zu (%s).%s", survey->set->dataset->name, what, count,
             findings_list_ids(survey, finding).text,
             has_list ? " bert-squad check --json lists them all." : "");
}

bool findings_check_undecided(const Dataset *dataset, Error *error) {
    size_t count = 0;
    size_t first = 0;
    for (size_t i = 0; i < dataset->question_count; i++)
        if (dataset->questions[i].undecided && count++ == 0)
            first = i;
    return count == 0 ||
           FAIL_INPUT(
               error,
               "%s: has %zu empty answer%s, the first in question %s, which may mean \"no "
               "answer\" or \"not labelled yet\": no question on the same context has an "
               "answer. Add a column is_impossible, with true for \"no answer\" and false for "
               "all other rows.",
               dataset->name, WITH_PLURAL(count), quote_id(dataset, first).text);
}

void findings_note_changes(const Survey *survey, bool training) {
    Error undecided;
    if (!training && !findings_check_undecided(survey->set->dataset, &undecided))
        note("%s Until then such questions are not scored.", undecided.message);
    note_questions(survey, FINDING_BLANK,
                   "empty answers, taken to mean that the context holds none; delete any that are "
                   "merely not labelled yet");
    note_questions(survey, FINDING_CONTRADICTORY,
                   "contradictions, which are marked impossible and so trained as \"no answer\", "
                   "but have an answer and are scored by it");
    if (!training) {
        note_questions(survey, FINDING_RENAMED, "repeated ids, answered under new ones");
        return;
    }
    if (survey->set->dataset->has_table)
        note_questions(survey, FINDING_RENAMED,
                       "repeated ids, taken for other questions, as their text or context differs");
    note_questions(survey, FINDING_REPAIRED,
                   "answers moved from a missing or wrong offset to their text");
    note_questions(survey, FINDING_GUESSED,
                   "guesses among them, as the text occurs more than once");
    note_questions(survey, FINDING_DROPPED, "answers left out, as they are not in their context");
    note_questions(survey, FINDING_UNLABELLED, "questions left out, as they have no answer given");
}

void findings_note_reading(const Dataset *dataset) {
    OffsetConvention convention = dataset->convention;
    if (convention.unit != UNIT_CODE_POINT || convention.line_ends != LINE_ENDS_AS_THEY_ARE)
        note("%s: its offsets count %s, and are read so.", dataset->name,
             offset_convention_name(convention).text);
    findings_note_keys(dataset);
}

void findings_note_keys(const Dataset *dataset) {
    if (dataset->passed_over)
        note("%s: passed over: %s.", dataset->name, dataset->passed_over);
    if (dataset->ignored_id.count > 0)
        note("%s: the key %s is not read, which leaves %zu question%s keyed by position. Rename it "
             "\"id\" to use it.",
             dataset->name, dataset->ignored_id.name, WITH_PLURAL(dataset->ignored_id.count));
    if (dataset->ignored_answer.count > 0)
        note("%s: the key %s is not read, which leaves %zu question%s unlabelled. If it holds "
             "answers, write them as \"answers\": [{\"text\": ..., \"answer_start\": ...}].",
             dataset->name, dataset->ignored_answer.name,
             WITH_PLURAL(dataset->ignored_answer.count));
}

bool findings_note_literal(const Tokenizer *tokenizer, Text text, const char *name) {
    const int32_t ids[] = {tokenizer->pair.closing.ids[0], tokenizer->pair.opening.ids[0]};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        const char *token = vocabulary_token(tokenizer->vocabulary, ids[i]);
        if (!memmem(text.bytes, text.size, token, strlen(token)))
            continue;
        note("%s: has %s in its text. That is ordinary text here, whereas transformers makes it "
             "the special token. Remove it if the model will be used there too.",
             name, token);
        return true;
    }
    return false;
}

void findings_note_literals(const Tokenizer *tokenizer, const Dataset *dataset) {
    for (size_t i = 0; i < dataset->context_count; i++)
        if (findings_note_literal(tokenizer, dataset->contexts[i], dataset->name))
            return;
    for (size_t i = 0; i < dataset->question_count; i++)
        if (findings_note_literal(tokenizer, dataset->questions[i].text, dataset->name))
            return;
}

static bool check_answers_found(const Survey *survey, double max_share, Error *error) {
    double share = survey_dropped_share(survey);
    return share <= max_share ||
           FAIL_INPUT(
               error,
               "%s: %.3g%% of the answers are not in their context, and the limit for "
               "training is %g%%. Copy each answer's \"text\" exactly from its context, mark "
               "a question that has none with is_impossible and not with a word such as NA, or "
               "raise --max_dropped_share to train without them.",
               survey->set->dataset->name, 100 * share, 100 * max_share);
}

/* The shares above which a warning is due. SQuAD's own are far below each. */
#define HIGH_UNKNOWN_SHARE 0.02
#define HIGH_UNREACHABLE_SHARE 0.05
#define HIGH_REPEATED_SHARE 0.01
#define HIGH_SHARED_TEXT 0.05

bool findings_note_overlap(const Dataset *train, const Dataset *dev, size_t *seen, Error *error) {
    Overlap overlap;
    if (!overlap_measure(&overlap, train, dev, error))
        return false;
    OverlapCount contexts = overlap.same_context;
    OverlapCount questions = overlap.same_question;
    if ((double)questions.count <= HIGH_REPEATED_SHARE * (double)dev->question_count)
        questions.count = 0;
    *seen = MAX_OF(*seen, MAX_OF(contexts.count, questions.count));
    if (contexts.count > 0)
        note("%s: shares contexts with %s, so its scores will be too high. Questions about those: "
             "%zu of %zu, such as %s. Keep each document on one side, as bert-squad split does.",
             dev->name, train->name, contexts.count, dev->question_count,
             quote_id(dev, contexts.first).text);
    if (questions.count > 0)
        note(
            "%s: shares questions with %s, so its scores will be too high: %zu of %zu, such as %s. "
            "Remove them from one side.",
            dev->name, train->name, questions.count, dev->question_count,
            quote_id(dev, questions.first).text);
    return true;
}

static double cut_share(const Survey *survey) {
    return (double)survey->counts[FINDING_CUT_QUESTION] / (double)survey->set->question_count;
}

void findings_warn_of_unknown(const Survey *survey) {
    double unknown = survey_unknown_share(survey);
    if (unknown > HIGH_UNKNOWN_SHARE)
        note("%s: %.1f%% of the tokens are [UNK], which the model cannot tell apart. Use a model "
             "made for this language, with its own vocabulary and casing.",
             survey->set->dataset->name, 100 * unknown);
}

void findings_warn(const Survey *survey, const WindowOptions *options) {
    const char *name = survey->set->dataset->name;
    if (survey->set->dataset->has_table && survey->counts[FINDING_DROPPED] > 0)
        note("%s: some answers are not in their context. A spreadsheet does that when it turns "
             "1,000 or 3/4 into a number or a date: import that column as text.",
             name);
    findings_warn_of_unknown(survey);
    double too_long = survey_answer_share(survey, FINDING_LONG_ANSWER);
    if (too_long > HIGH_UNREACHABLE_SHARE)
        note("%s: %.1f%% of the answers have over %d tokens, so they cannot be predicted. "
             "Raise --max_answer_length.",
             name, 100 * too_long, survey->max_answer_length);
    double split = survey_answer_share(survey, FINDING_NO_WINDOW);
    if (split > HIGH_UNREACHABLE_SHARE)
        note("%s: %.1f%% of the answers fit in no window, so they cannot be learnt or predicted. "
             "Raise --max_seq_length or lower --doc_stride.",
             name, 100 * split);
    if (cut_share(survey) > HIGH_UNREACHABLE_SHARE)
        note("%s: %.1f%% of the questions are cut to %d tokens. Raise --max_query_length.", name,
             100 * cut_share(survey), options->max_question_length);
}

bool findings_check_dropped(const Survey *survey, double max_share, Error *error) {
    const Dataset *dataset = survey->set->dataset;
    size_t unlabelled = survey->counts[FINDING_UNLABELLED];
    double share = (double)unlabelled / (double)dataset->question_count;
    if (!findings_check_undecided(dataset, error))
        return false;
    if (share > max_share && dataset_has_labels(dataset))
        return FAIL_INPUT(error,
                          "%s: %.3g%% of the questions have no answer given, and the limit for "
                          "training is %g%%. Label them, or raise --max_dropped_share to train "
                          "without them.",
                          dataset->name, 100 * share, 100 * max_share);
    return check_answers_found(survey, max_share, error);
}

bool findings_note_copies(const Dataset *train, const Dataset *dev, size_t *seen, Error *error) {
    OverlapCount copies;
    if (!overlap_count_copies(&copies, train, dev, error))
        return false;
    *seen = MAX_OF(*seen, copies.count);
    if (copies.count > 0)
        note("%s: shares texts with %s, which flatters its scores: %zu of %zu, such as %s. Remove "
             "them from one side.",
             dev->name, train->name, copies.count, dev->question_count,
             quote_id(dev, copies.first).text);
    return true;
}

bool findings_note_sentences(const Dataset *train, const Dataset *dev, size_t *seen, Error *error) {
    double share = 0;
    if (!overlap_share_sentences(&share, train, dev, error))
        return false;
    if (share <= HIGH_SHARED_TEXT)
        return true;
    *seen = MAX_OF(*seen, 1);
    note("%s: %.0f%% of its text is in %s too, which flatters its loss. Keep each document, with "
         "its copies and versions, on one side.",
         dev->name, 100 * share, train->name);
    return true;
}

bool findings_review_texts(const Survey *survey, const WindowOptions *options,
                           double max_dropped_share, Error *error) {
    const WindowSet *set = survey->set;
    size_t cut = 0;
    for (const Window *window = set->windows; window < set->windows + set->count; window++)
        cut += window->token_count < window_context(set, *window).count ||
               survey_finds(survey, FINDING_CUT_QUESTION, (size_t)window->question);
    if (cut > 0)
        note("%s: texts cut to the %d tokens of --max_seq_length: %zu of %zu.", set->dataset->name,
             options->max_length, cut, set->count);
    findings_warn_of_unknown(survey);
    if (!options->training) {
        note_questions(survey, FINDING_RENAMED, "repeated ids, answered under new ones");
        return true;
    }
    double share = (double)survey->counts[FINDING_UNLABELLED] / (double)set->question_count;
    note_questions(survey, FINDING_UNLABELLED, "texts left out, as they have no label");
    return share <= max_dropped_share ||
           FAIL_INPUT(error,
                      "%s: %.3g%% of the texts have no label, and the limit for training is %g%%. "
                      "Label them, or raise --max_dropped_share to train without them.",
                      set->dataset->name, 100 * share, 100 * max_dropped_share);
}
