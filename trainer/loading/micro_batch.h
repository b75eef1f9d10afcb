/* How windows are grouped into micro-batches: what goes through the model at one time. */
#ifndef TRAINER_LOADING_MICRO_BATCH_H
#define TRAINER_LOADING_MICRO_BATCH_H

#include "data/windows/windows.h"
#include "model/batch.h"

/* Adds the window at that index to a batch, with its label or its masks. */
void micro_batch_add(BatchBuilder *builder, const WindowSet *windows, int32_t index,
                     Variation variation);

/* Training takes lists of indexes into a WindowSet. */
typedef struct {
    const int32_t *items;
    int count;
    Variation variation;
} WindowList;

int window_list_length(WindowList list, const WindowSet *windows, int item);
int64_t window_list_tokens(WindowList list, const WindowSet *windows);

/* A list is cut into the fewest equal shares of windows that keep within the cap, and at least one.
 * Equal shares come in few shapes, so a GPU has few graphs to capture. */
int micro_batch_count(WindowList list, const WindowSet *windows, int token_cap);
WindowList micro_batch_at(WindowList list, int index, int count);

/* Prediction takes windows in order. */
typedef struct {
    size_t first, end;
} WindowRange;

/* Returns the end of the first micro-batch of `range`, and stores its token count. */
size_t micro_batch_end(const WindowSet *windows, WindowRange range, int token_cap, int *tokens);

#endif
