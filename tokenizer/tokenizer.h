/* A tokenizer in the stages that Hugging Face's tokenizer.json describes:
 *
 *                 normalizer       pre-tokenizer   model       pair template
 *     BERT        BERT's           BERT's          WordPiece   [CLS] A [SEP] B [SEP]
 *     RoBERTa     none             byte level      BPE         <s> A </s> </s> B </s>
 *     ModernBERT  NFC              byte level      BPE         [CLS] A [SEP] B [SEP]
 *     mmBERT      spaces to U+2581 metaspace       BPE         <bos> A <eos> B <eos>
 *     XLM-R       a charsmap       metaspace       Unigram     <s> A </s> </s> B </s>
 *
 * Each of the first two may be any sequence of steps. Added tokens are cut out before and after the
 * normalizer. The ids are those of `tokenizers`, except that a literal "[SEP]" or the like in a
 * text is ordinary text. */
#ifndef TOKENIZER_TOKENIZER_H
#define TOKENIZER_TOKENIZER_H

#include "tokenizer/added_tokens.h"
#include "tokenizer/models.h"
#include "tokenizer/pair_template.h"
#include "tokenizer/pre_tokenizer.h"
#include "tokenizer/word_cache.h"

/* Tokenizing only reads it, so threads may share one. */
typedef struct {
    Vocabulary *vocabulary; /* the added tokens included */
    AddedTokens added;
    Normalizer normalizer;
    PreTokenizer pre_tokenizer;
    TokenizerModel model;
    Bpe bpe; /* zero unless it is the model, as is the next */
    Unigram unigram;
    PairTemplate pair;
    int32_t unknown; /* an id; VOCABULARY_ABSENT in BPE, where nothing is unknown */

    char *definition;     /* the tokenizer.json to save; NULL if a vocab.txt will do */
    bool casing_declared; /* WordPiece: by the settings file, as opposed to the vocabulary's */
    int32_t embeddings;   /* the caller may set it: a text with an added token past them fails */
} Tokenizer;

/* `vocabulary_path` names a vocab.txt, a tokenizer.json, or a vocab.json with merges.txt beside it.
 * An added_tokens.json beside it is read too, and so is the tokenizer.json beside a vocab.txt.
 * `settings_path` names a tokenizer_config.json, which overrides the vocabulary's settings, or is
 * NULL. On failure nothing is left to free. */
bool tokenizer_load(Tokenizer *tokenizer, const char *vocabulary_path, const char *settings_path,
                    Error *error);
void tokenizer_free(Tokenizer *tokenizer);

static inline bool tokenizer_is_uncased(const Tokenizer *tokenizer) {
    return normalizer_bert_settings(&tokenizer->normalizer).lower_case;
}

/* Of the vocabulary and the model alone; and of those with every step before them. Saved runs and
 * saved models keep these, so their values for a given tokenizer never change. */
uint64_t tokenizer_hash_model(const Tokenizer *tokenizer);
uint64_t tokenizer_hash(const Tokenizer *tokenizer);

/* The id of a special token that has either spelling, or VOCABULARY_ABSENT. */
int32_t tokenizer_find_special(const Tokenizer *tokenizer, const char *first, const char *second);

/* What `transformers` has to know of the model that a tokenizer feeds. */
typedef struct {
    int longest_window;
    int token_types;
} TokenizerConsumer;

/* Writes tokenizer_config.json, vocab.txt for BERT's stages or else tokenizer.json, and
 * added_tokens.json if there are any. */
bool tokenizer_save(const Tokenizer *tokenizer, const char *directory, TokenizerConsumer consumer,
                    Error *error);

/* Appends the tokens of `text`, which has passed text_check(). Adds none of the template's. */
bool tokenizer_encode(const Tokenizer *tokenizer, Text text, TokenList *tokens, Error *error);

/* The same, but faster over many texts. `cache` may be NULL. */
bool tokenizer_encode_cached(const Tokenizer *tokenizer, WordCache *cache, Text text,
                             TokenList *tokens, Error *error);

#endif
