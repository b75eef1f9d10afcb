#include "trainer/loading/tasks.h"

#include <limits.h>

#include "trainer/loading/findings.h"

static bool review_questions(const WindowSet *set, const CorpusSettings *settings, Error *error) {
    bool training = settings->windows.training;
    Survey survey = survey_take(set, settings->max_answer_length);
    findings_note_changes(&survey, training);
    findings_warn(&survey, &settings->windows);
    return !training || findings_check_dropped(&survey, settings->max_dropped_share, error);
}

static bool review_texts(const WindowSet *set, const CorpusSettings *settings, Error *error) {
    Survey survey = survey_take(set, 0);
    return findings_review_texts(&survey, &settings->windows, settings->max_dropped_share, error);
}

static bool review_plain_text(const WindowSet *set, const CorpusSettings *settings, Error *error) {
    (void)settings;
    (void)error;
    Survey survey = survey_take(set, 0);
    findings_warn_of_unknown(&survey);
    return true;
}

const char *const TASK_NAMES[HEAD_KINDS + 1] = {
    [HEAD_SPAN] = "qa", [HEAD_CLASS] = "classify", [HEAD_MLM] = "mlm"};

static const TaskSpec TASKS[HEAD_KINDS] = {
    [HEAD_SPAN] = {.record = "question",
                   .head = "answer head",
                   .request = "a question and a context",
                   .cutting_flag = "--max_query_length",
                   .finds_spans = true,
                   .wanted_steps = 300,
                   .most_epochs = 8,
                   .data = DATASET_QUESTIONS,
                   .note_overlap = findings_note_overlap,
                   .tile = windows_tile,
                   .review = review_questions,
                   .decode_window = decode_window,
                   .candidates_fit = decode_candidates_fit,
                   .decode_finish = decode_finish},
    [HEAD_CLASS] = {.record = "text",
                    .head = "single-label head",
                    .request = "a text",
                    .cutting_flag = "--max_seq_length",
                    .usual_window = INT_MAX,
                    .wanted_steps = 2000,
                    .most_epochs = 20,
                    .data = DATASET_CLASSES,
                    .note_overlap = findings_note_copies,
                    .tile = windows_cut,
                    .review = review_texts,
                    .decode_window = classes_decode_window,
                    .candidates_fit = classes_candidates_fit,
                    .decode_finish = classes_decode_finish},
    [HEAD_MLM] = {.record = "text",
                  .head = "masked-LM head",
                  .usual_window = 512,
                  .wanted_steps = 300,
                  .most_epochs = 8,
                  .data = DATASET_TEXTS,
                  .note_overlap = findings_note_sentences,
                  .tile = windows_pack,
                  .review = review_plain_text,
                  .decode_window = losses_decode_window,
                  .decode_finish = losses_decode_finish},
};

const TaskSpec *tasks_find(const ModelConfig *config) {
    return &TASKS[config->head];
}
