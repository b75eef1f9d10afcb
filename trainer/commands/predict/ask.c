#include "trainer/commands/predict/predict.h"

#include <malloc.h>
#include <stdlib.h>

#include "base/file.h"
#include "trainer/commands/job.h"
#include "trainer/loading/findings.h"

static bool check_source(const Options *options, Error *error) {
    const char *context_flag = options->context        ? "--context"
                               : options->context_file ? "--context_file"
                                                       : NULL;
    if (options->stream)
        return !(options->question || context_flag) ||
               FAIL_INPUT(error,
                          "--stream takes its questions and contexts from standard input. Leave "
                          "out either it or %s.",
                          options->question ? "--question" : context_flag);
    if (options->context && options->context_file)
        return FAIL_INPUT(error, "--context and --context_file were both given. Keep one.");
    if (!options->question)
        return FAIL_INPUT(error, "%s needs --question, what to ask about it.", context_flag);
    if (context_flag && options->documents)
        return FAIL_INPUT(error, "%s and --documents were both given. Keep one.", context_flag);
    return context_flag || options->documents ||
           FAIL_INPUT(error,
                      "--question needs --context or --context_file, the text that holds its "
                      "answer, or --documents to search.");
}

static bool check_flags(const Options *options, Error *error) {
    const char *mode = options->stream ? "--stream" : "--question";
    if (!check_source(options, error))
        return false;
    if (!options->model_file)
        return FAIL_INPUT(error, "%s needs --model_file, a fine-tuned model.", mode);
    if (options->predict_file || options->output_dir)
        return FAIL_INPUT(error, "%s answers on standard output. Leave out either it or %s.", mode,
                          options->predict_file ? "--predict_file" : "--output_dir");
    if (options->calibrate)
        return FAIL_INPUT(error,
                          "--calibrate needs the gold answers of a --predict_file. Leave out "
                          "either it or %s.",
                          mode);
    return asking_check_one_rank(options, mode, error);
}

static bool answer_flags(const Options *options, const Answerer *answerer, Error *error) {
    Text context = text_of(options->documents ? "" : options->context);
    Message message = {.request = {text_of(options->question), &context, !options->documents},
                       .stream = stdout};
    findings_note_literal(answerer->tokenizer, context, "the context");
    return messages_try(answerer, &(Message *){&message}, 1, error) == ATTEMPT_ANSWERED;
}

static bool answer_stream(const Job *job, const Answerer *answerer, Error *error) {
    malloc_trim(0); /* what loading has freed */
    fprintf(stderr, "ready     on %s in %s, for %s on each JSON line\n", job->group->device->name,
            job->options->int8  ? "int8"
            : job->options->fp8 ? "fp8"
                                : precision_name(job->group->device->gemm_precision),
            answerer->task->request);
    return stream_answer(answerer, error);
}

static bool answer(const Job *job, Error *error) {
    const Options *options = job->options;
    Answerer answerer;
    bool ok = asking_start(&answerer, job, error) &&
              (options->stream ? answer_stream(job, &answerer, error)
                               : answer_flags(options, &answerer, error));
    asking_end(&answerer);
    return ok;
}

/* The texts are read first, so that a mistake in them does not wait for the model. */
static bool ask_question(Options *options, Error *error) {
    const char *path = options->context_file;
    size_t size = 0;
    char *bytes = path ? file_read_record(path, &size, error) : NULL;
    if (path && !bytes)
        return false;
    Text context = path ? text_without_bom((Text){bytes, size})
                        : text_of(options->context ? options->context : "");
    options->context = context.bytes;
    bool ok =
        message_check_text(text_of(options->question), "--question", error) &&
        (options->documents || message_check_text(context, path ? path : "--context", error)) &&
        job_run(options, answer, error);
    free(bytes);
    return ok;
}

bool ask_run(const Options *options, Error *error) {
    if (!check_flags(options, error))
        return false;
    Options asking = *options;
    return asking.stream ? job_run(&asking, answer, error) : ask_question(&asking, error);
}
