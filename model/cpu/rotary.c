/* A row's sines and cosines serve all its heads, which makes them too cheap to keep in a table. */
#include <math.h>

#include "model/cpu/backend.h"

typedef struct {
    const Batch *batch;
    const AttentionOp *op;
    float *values;   /* [rows, 3, heads, head_size] */
    float direction; /* 1 or -1 */
} RotaryArgs;

static void turn_part(const void *context, int part, const Scratch *scratch) {
    (void)scratch;
    const RotaryArgs *args = context;
    const AttentionOp *op = args->op;
    int pairs = op->head_size / 2;
    float sines[MOST_ROTARY_HEAD_SIZE / 2];
    float cosines[MOST_ROTARY_HEAD_SIZE / 2];
    Span rows = span_of(args->batch->rows, CPU_PARTS, part);
    for (int row = rows.first; row < rows.end; row++) {
        for (int c = 0; c < pairs; c++) {
            float angle = args->direction * (float)args->batch->places[row] * op->frequencies[c];
            sincosf(angle, &sines[c], &cosines[c]);
        }
        float *head = args->values + (size_t)row * 3 * op->heads * op->head_size;
        for (int i = 0; i < 2 * op->heads; i++, head += op->head_size) {
#pragma omp simd
            for (int c = 0; c < pairs; c++) {
                float x = head[c];
                float y = head[pairs + c];
                head[c] = x * cosines[c] - y * sines[c];
                head[pairs + c] = y * cosines[c] + x * sines[c];
            }
        }
    }
}

void cpu_rotary(const Cpu *cpu, const Batch *batch, const AttentionOp *op, void *values,
                float direction) {
    if (op->rotary)
        cpu_run(cpu, CPU_PARTS, turn_part, &(RotaryArgs){batch, op, values, direction});
}
