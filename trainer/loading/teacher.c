#include "trainer/loading/inputs.h"

#include <stdlib.h>

#include "base/numbers.h"

static bool same_tokens(const Vocabulary *a, const Vocabulary *b) {
    bool same = vocabulary_size(a) == vocabulary_size(b);
    for (int32_t id = 0; same && id < vocabulary_size(a); id++)
        same = strcmp(vocabulary_token(a, id), vocabulary_token(b, id)) == 0;
    return same;
}

static bool same_merges(const PairMap *a, const PairMap *b) {
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < pair_map_slot_count(a); i++) {
        PairEntry merge = a->slots[i];
        const PairEntry *other = pair_map_find(b, merge.first, merge.second);
        same = merge.number == 0 || (other && other->number == merge.number);
    }
    return same;
}

/* Returns NULL if the teacher would know the student's windows as its own. */
static const char *find_difference(const Tokenizer *a, const Tokenizer *b) {
    BertSettings first = normalizer_bert_settings(&a->normalizer);
    BertSettings second = normalizer_bert_settings(&b->normalizer);
    if (a->model != b->model || !same_tokens(a->vocabulary, b->vocabulary))
        return "its tokens";
    if (first.lower_case != second.lower_case)
        return "its casing";
    if (first.strip_accents != second.strip_accents ||
        first.split_ideographs != second.split_ideographs)
        return "how it treats accents or Chinese characters";
    if (!same_merges(&a->bpe.merges, &b->bpe.merges))
        return "its merges";
    if (!pair_template_equal(&a->pair, &b->pair))
        return "its special tokens";
    return NULL;
}

static bool check_tokenizer(Teacher *teacher, const char *model_file, const Tokenizer *students,
                            const char *vocabulary_file, Error *error) {
    Tokenizer own;
    Path own_file;
    if (!tokenizer_files_beside(model_file))
        return FAIL_INPUT(error,
                          "%s: has no vocabulary beside it, so the teacher's tokenizer cannot be "
                          "compared with the student's. Put its vocabulary in its folder.",
                          model_file);
    if (!tokenizer_files_load(&own, &(TokenizerRequest){.model_file = model_file}, &own_file,
                              error))
        return false;
    const char *difference = find_difference(&own, students);
    teacher->pair = own.pair;
    tokenizer_free(&own);
    return !difference ||
           FAIL_INPUT(error,
                      "%s: the teacher's tokenizer, %s, differs from the student's, %s, in %s. "
                      "Use a teacher that was trained with the student's vocabulary.",
                      model_file, own_file.text, vocabulary_file, difference);
}

bool teacher_open(Teacher *teacher, const char *model_file, Error *error) {
    if (strcmp(model_file, "0") == 0)
        return FAIL_INPUT(error, "--teacher_file is 0, but random weights teach nothing. Name a "
                                 "fine-tuned model.");
    return checkpoint_open(&teacher->checkpoint, &(CheckpointRequest){.model_file = model_file},
                           error);
}

bool teacher_check(Teacher *teacher, const char *model_file, const Tokenizer *tokenizer,
                   const char *vocabulary_file, int window_length, Error *error) {
    if (!check_tokenizer(teacher, model_file, tokenizer, vocabulary_file, error))
        return false;
    const ModelConfig *config = &teacher->checkpoint.table.config;
    if (!teacher->checkpoint.has_head)
        return FAIL_INPUT(error,
                          "%s: has no answer head, so it has nothing to teach. Fine-tune it first "
                          "with bert-squad train.",
                          model_file);
    int32_t tokens = vocabulary_size(tokenizer->vocabulary);
    if (tokenizer->embeddings > 0) /* No window has a token that the student cannot embed. */
        tokens = MIN_OF(tokens, tokenizer->embeddings);
    if (tokens > config->vocab_size)
        return FAIL_INPUT(error,
                          "%s: has only %d embeddings, but the vocabulary beside it has %d tokens. "
                          "Put the teacher's own vocabulary there.",
                          model_file, config->vocab_size, tokens);
    return window_length <= model_longest_window(config) ||
           FAIL_INPUT(error,
                      "%s: the teacher has only %d positions, but windows have up to %d tokens. "
                      "Lower --max_seq_length.",
                      model_file, model_longest_window(config), window_length);
}

void teacher_free(Teacher *teacher) {
    free(teacher->weights);
    checkpoint_close(&teacher->checkpoint);
    *teacher = (Teacher){0};
}
