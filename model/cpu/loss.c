/* Only a vocabulary's logits are enough work to share among threads. */
#include <math.h>

#include "base/numbers.h"
#include "model/cpu/backend.h"
#include "model/cpu/vector.h"

/* Without a `stride`, `logits` and `d_logits` are a window's starts or its ends. */
enum { STRIDE = SPAN_OUTPUTS };

/* Not with fmax(), which GCC 12 for ARM fails to compile here. */
static double log_sum_exp(const float *logits, int stride, int length, double temperature) {
    double maximum = -INFINITY;
    for (int i = 0; i < length; i++)
        maximum = MAX_OF(maximum, logits[stride * i] / temperature);
    double sum = 0;
    for (int i = 0; i < length; i++)
        sum += exp(logits[stride * i] / temperature - maximum);
    return maximum + log(sum);
}

/* Writes the gradient, times `weight`. */
static double cross_entropy(const float *logits, int stride, int length, int answer, double weight,
                            float *d_logits) {
    double log_sum = log_sum_exp(logits, stride, length, 1);
    for (int i = 0; i < length; i++)
        d_logits[stride * i] =
            (float)(weight * (exp(logits[stride * i] - log_sum) - (i == answer)));
    return log_sum - logits[stride * answer];
}

/* Adds the gradient, times `weight`. */
static double divergence(const float *logits, const float *taught, int length, double temperature,
                         double weight, float *d_logits) {
    double log_sum = log_sum_exp(logits, STRIDE, length, temperature);
    double taught_log_sum = log_sum_exp(taught, STRIDE, length, temperature);
    double sum = 0;
    for (int i = 0; i < length; i++) {
        double log_own = logits[STRIDE * i] / temperature - log_sum;
        double log_taught = taught[STRIDE * i] / temperature - taught_log_sum;
        sum += exp(log_taught) * (log_taught - log_own);
        d_logits[STRIDE * i] += (float)(weight * temperature * (exp(log_own) - exp(log_taught)));
    }
    return temperature * temperature * sum;
}

static bool abstains(const float *logits, int length) {
    for (int i = 1; i < length; i++)
        if (logits[STRIDE * i] > logits[0])
            return false;
    return true;
}

void cpu_span_loss(Device *device, const Batch *batch, const LossOp *op) {
    (void)device;
    double weight = 0.5 * batch->header->window_weight;
    double scaled = weight * *op->scale;
    double total = 0;
    for (int i = 0; i < batch->window_count; i++) {
        const BatchWindow *window = &batch->windows[i];
        const float *logits = op->logits + STRIDE * window->first_row;
        float *d_logits = op->d_logits + STRIDE * window->first_row;
        if (window->answer_start == BATCH_NO_ANSWER) {
            vector_set(d_logits, NULL, STRIDE * window->length);
            continue;
        }
        const int answers[] = {window->answer_start, window->answer_end};
        for (int end = 0; end < SPAN_OUTPUTS; end++) {
            const float *taught =
                op->teacher.logits ? op->teacher.logits + STRIDE * window->first_row + end : NULL;
            bool teaches = taught && (answers[end] > 0 || abstains(taught, window->length));
            double share = teaches ? op->teacher.share : 0;
            total += (1 - share) * cross_entropy(logits + end, STRIDE, window->length, answers[end],
                                                 (1 - share) * scaled, d_logits + end);
            if (teaches)
                total +=
                    share * divergence(logits + end, taught, window->length,
                                       op->teacher.temperature, share * scaled, d_logits + end);
        }
    }
    *op->loss += (float)(weight * total);
}

void cpu_class_loss(Device *device, const Batch *batch, const LossOp *op) {
    (void)device;
    double weight = batch->header->window_weight;
    double total = 0;
    for (int row = 0; row < batch->pooled_rows; row++) {
        int label = row < batch->window_count ? batch->windows[row].answer_start : BATCH_NO_ANSWER;
        size_t first = (size_t)row * op->outputs;
        if (label == BATCH_NO_ANSWER)
            vector_set(op->d_logits + first, NULL, op->outputs);
        else
            total += cross_entropy(op->logits + first, 1, op->outputs, label, weight * *op->scale,
                                   op->d_logits + first);
    }
    *op->loss += (float)(weight * total);
}

typedef struct {
    const Batch *batch;
    const MaskedLossOp *op;
} MaskedLossArgs;

static void restore_target(const void *context, int row, const Scratch *scratch) {
    (void)scratch;
    const MaskedLossArgs *args = context;
    const MaskedLossOp *op = args->op;
    BatchTarget target = args->batch->targets[row];
    float *logits = (float *)op->logits + (size_t)row * op->width;
    int words = target.word == BATCH_NO_ANSWER ? 0 : op->words;
    if (op->scale)
        vector_set(logits + words, NULL, op->width - words);
    if (words == 0)
        return;
    float top = -INFINITY;
#pragma omp simd reduction(max : top)
    for (int i = 0; i < words; i++)
        top = MAX_OF(top, logits[i]);
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int i = 0; i < words; i++)
        sum += exp_nonpositive(logits[i] - top);
    op->target_losses[row] = target.share * (logf(sum) + (top - logits[target.word]));
    if (!op->scale)
        return;
    float weight = *op->scale * args->batch->header->window_weight * target.share;
    float factor = weight / sum;
#pragma omp simd
    for (int i = 0; i < words; i++)
        logits[i] = factor * exp_nonpositive(logits[i] - top);
    logits[target.word] -= weight;
}

void cpu_masked_loss(Device *device, const Batch *batch, const MaskedLossOp *op) {
    cpu_run(cpu_of(device), batch->pooled_rows, restore_target, &(MaskedLossArgs){batch, op});
    double total = 0;
    for (int i = 0; i < batch->window_count; i++) {
        int first = batch->first_targets[i];
        op->window_losses[i] =
            vector_sum(op->target_losses + first, batch->first_targets[i + 1] - first);
        total += op->window_losses[i];
    }
    if (!op->scale)
        return;
    *op->loss += (float)(batch->header->window_weight * total);
    cpu_sum_columns(cpu_of(device), op->logits, batch->pooled_rows, op->width, op->d_bias);
}
