/* Each thread takes a chunk of contexts with their questions, tokenizes it into a list of its own,
 * finds the answers there, and keeps only what is needed later. No thread outlives the call, since
 * the process may fork afterwards. */
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/progress.h"
#include "base/task.h"
#include "data/windows/windows.h"

/* Less text than this is done before a thread has paid for itself. */
enum { CHUNK_BYTES = 1 << 16 };

/* What the threads share. */
typedef struct {
    WindowSet *set;
    const Tokenizer *tokenizer;
    WindowOptions options;
    pthread_mutex_t lock; /* for the rest, and for the set's storage */
    size_t next_question;
    size_t bytes_taken;
    Meter meter;
} Tokenizing;

typedef struct {
    size_t first, end; /* questions; no context has some inside and some outside */
} Chunk;

/* A request's one question, asked of each of its contexts, is tokenized once. */
static bool shares_text(const Dataset *dataset, size_t index) {
    return index > 0 &&
           dataset->questions[index].text.bytes == dataset->questions[index - 1].text.bytes;
}

static size_t bytes_of(const Dataset *dataset, size_t index) {
    const Question *question = &dataset->questions[index];
    return (shares_text(dataset, index) ? 0 : question->text.size) +
           (dataset_opens_context(dataset, index) ? dataset->contexts[question->context].size : 0);
}

static Chunk take_chunk(Tokenizing *shared) {
    const Dataset *dataset = shared->set->dataset;
    pthread_mutex_lock(&shared->lock);
    meter_show(&shared->meter, shared->bytes_taken);
    Chunk chunk = {shared->next_question, shared->next_question};
    size_t enough = shared->bytes_taken + CHUNK_BYTES;
    while (chunk.end < dataset->question_count &&
           (shared->bytes_taken < enough || !dataset_opens_context(dataset, chunk.end)))
        shared->bytes_taken += bytes_of(dataset, chunk.end++);
    shared->next_question = chunk.end;
    pthread_mutex_unlock(&shared->lock);
    return chunk;
}

/* The index of the first token that ends after byte `offset`, or the count. */
static int32_t first_ending_after(TokenRun tokens, size_t offset) {
    int32_t low = 0;
    for (int32_t high = tokens.count; low < high;) {
        int32_t middle = low + (high - low) / 2;
        if (tokens.items[middle].end > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* An answer that begins or ends inside a piece takes all of that piece. */
static TokenSpan tokens_between(TokenRun context, size_t start, size_t end) {
    TokenSpan span = {WINDOW_NO_TOKEN, WINDOW_NO_TOKEN};
    int32_t first = first_ending_after(context, start);
    for (int32_t i = first; i < context.count && context.items[i].start < end; i++)
        span = (TokenSpan){first, i};
    return span;
}

typedef struct {
    Tokenizing *shared;
    WordCache *cache; /* or NULL */
    TokenList list;   /* each context of the chunk, followed by its questions */
    Error *error;
} Worker;

static bool encode(Worker *worker, Text text, int32_t *count) {
    size_t before = worker->list.count;
    bool ok = tokenizer_encode_cached(worker->shared->tokenizer, worker->cache, text, &worker->list,
                                      worker->error);
    *count = (int32_t)(worker->list.count - before);
    return ok;
}

static bool encode_question(Worker *worker, size_t index) {
    WindowSet *set = worker->shared->set;
    const Question *question = &set->dataset->questions[index];
    EncodedQuestion *encoded = &set->questions[index];
    encoded->context = (int32_t)question->context;
    if (dataset_opens_context(set->dataset, index) &&
        !encode(worker, set->dataset->contexts[question->context],
                &set->contexts[question->context].count))
        return false;
    /* To BPE a space before a question makes another first token. */
    return shares_text(set->dataset, index) ||
           encode(worker, text_trim(question->text), &encoded->uncut_length);
}

static void find_answers(const Tokenizing *shared, size_t index, TokenRun context) {
    const Dataset *dataset = shared->set->dataset;
    const Question *question = &dataset->questions[index];
    shared->set->questions[index].answer =
        tokens_between(context, question->answer_start, question->answer_end);
    for (size_t i = 0, gold = question->first_gold; i < question->gold_count; i++, gold++)
        shared->set->golds[gold] =
            tokens_between(context, dataset->spans[gold].start, dataset->spans[gold].end);
}

/* Offsets take three quarters of the memory. */
static bool keep_chunk(Worker *worker, Chunk chunk) {
    Tokenizing *shared = worker->shared;
    WindowSet *set = shared->set;
    TokenList list = worker->list;
    bool keeps_offsets = !shared->options.training || shared->options.keeps_offsets;
    size_t token_bytes = keeps_offsets ? list.count * sizeof(Token) : 0;
    pthread_mutex_lock(&shared->lock);
    int32_t *ids = pool_allocate(&set->storage, list.count * sizeof *ids + token_bytes,
                                 alignof(Token), worker->error);
    pthread_mutex_unlock(&shared->lock);
    if (!ids)
        return false;
    for (size_t i = 0; i < list.count; i++)
        ids[i] = list.items[i].id;
    const Token *kept = token_bytes > 0 ? memcpy(ids + list.count, list.items, token_bytes) : NULL;
    TokenRun context = {0};
    for (size_t i = chunk.first, next = 0; i < chunk.end; i++) {
        EncodedQuestion *question = &set->questions[i];
        if (dataset_opens_context(set->dataset, i)) {
            TokenRun *run = &set->contexts[question->context];
            *run = (TokenRun){ids + next, kept ? kept + next : NULL, run->count};
            context =
                (TokenRun){.items = run->count ? list.items + next : NULL, .count = run->count};
            next += (size_t)run->count;
        }
        question->tokens = (TokenRun){.ids = ids + next, .count = question->uncut_length};
        next += (size_t)question->uncut_length;
        find_answers(shared, i, context);
    }
    return true;
}

static bool work(void *context, Error *error) {
    Worker worker = {context, .error = error};
    bool caches = worker.shared->set->question_count > 1; /* which one question does not repay */
    worker.cache = caches ? memory_allocate(1, sizeof *worker.cache, error) : NULL;
    bool ok = worker.cache || !caches;
    for (Chunk chunk; ok && (chunk = take_chunk(worker.shared), chunk.first < chunk.end);) {
        worker.list.count = 0;
        for (size_t i = chunk.first; ok && i < chunk.end; i++)
            ok = encode_question(&worker, i);
        ok = ok && keep_chunk(&worker, chunk);
    }
    free(worker.list.items);
    free(worker.cache);
    return ok;
}

typedef struct {
    char text[16];
} Stop;

/* Byte-level BPE has a character for each byte. */
static Stop spell_stop(const Tokenizer *tokenizer, Stop stop) {
    if (tokenizer->model != MODEL_BPE || tokenizer->bpe.characters)
        return stop;
    Stop spelled = {""};
    char *end = spelled.text;
    for (const char *byte = stop.text; *byte; byte++)
        end = stpcpy(end, vocabulary_token(tokenizer->vocabulary,
                                           tokenizer->bpe.byte_ids[(unsigned char)*byte]));
    return spelled;
}

/* A full stop that ends no sentence, as in "Dr.", only gives cropping one more place to cut. */
static const bool *find_sentence_ends(Pool *storage, const Tokenizer *tokenizer, Error *error) {
    Stop stops[] = {{"."}, {"?"}, {"!"}, {".\""}, {"。"}, {"？"}, {"！"}, {"।"}, {"؟"}};
    for (size_t i = 0; i < COUNT_OF(stops); i++)
        stops[i] = spell_stop(tokenizer, stops[i]);
    size_t count = (size_t)vocabulary_size(tokenizer->vocabulary);
    bool *ends = pool_allocate(storage, count, 1, error);
    for (size_t id = 0; ends && id < count; id++) {
        Text token = text_of(vocabulary_token(tokenizer->vocabulary, (int32_t)id));
        ends[id] = false;
        for (size_t i = 0; i < COUNT_OF(stops); i++)
            ends[id] |= text_ends_with(token, stops[i].text);
    }
    return ends;
}

bool windows_tokenize(WindowSet *set, const Dataset *dataset, const Tokenizer *tokenizer,
                      WindowOptions options, Error *error) {
    *set = (WindowSet){
        .dataset = dataset,
        .pair = tokenizer->pair,
        .unknown = tokenizer->unknown,
        .contexts = bulk_allocate(dataset->context_count, sizeof *set->contexts, error),
        .context_count = dataset->context_count,
        .questions = bulk_allocate(dataset->question_count, sizeof *set->questions, error),
        .question_count = dataset->question_count,
        .golds = bulk_allocate(dataset->gold_count, sizeof *set->golds, error)};
    if (options.training)
        set->ends_sentence = find_sentence_ends(&set->storage, tokenizer, error);
    if (!set->contexts || !set->questions || !set->golds ||
        (options.training && !set->ends_sentence))
        return false;
    size_t bytes = 0;
    for (size_t i = 0; i < set->question_count; i++)
        bytes += bytes_of(set->dataset, i);
    size_t count = options.threads > 0 ? (size_t)options.threads : task_cores();
    count = MIN_OF(count, bytes / CHUNK_BYTES + 1);
    Task *tasks = memory_allocate(count, sizeof *tasks, error);
    if (!tasks)
        return false;
    Tokenizing shared = {set, tokenizer, options, PTHREAD_MUTEX_INITIALIZER,
                         .meter = meter_start("tokenizing MiB", bytes, options.shows_progress)};
    for (size_t i = 0; i < count; i++)
        task_start(&tasks[i], work, &shared);
    bool ok = true;
    for (size_t i = 0; i < count; i++)
        ok = task_finish(&tasks[i], error) && ok;
    for (size_t i = 0; ok && i < set->question_count; i++)
        if (shares_text(dataset, i)) {
            set->questions[i].tokens = set->questions[i - 1].tokens;
            set->questions[i].uncut_length = set->questions[i - 1].uncut_length;
        }
    meter_end(&shared.meter);
    free(tasks);
    return ok;
}
