#include "trainer/loading/micro_batch.h"

#include "base/numbers.h"

int window_list_length(WindowList list, const WindowSet *windows, int item) {
    return window_layout(windows, epoch_crop_window(windows, list.items[item], list.variation))
        .length;
}

int64_t window_list_tokens(WindowList list, const WindowSet *windows) {
    int64_t tokens = 0;
    for (int i = 0; i < list.count; i++)
        tokens += window_list_length(list, windows, i);
    return tokens;
}

WindowList micro_batch_at(WindowList list, int index, int count) {
    int first = (int)((int64_t)list.count * index / count);
    int end = (int)((int64_t)list.count * (index + 1) / count);
    return (WindowList){list.items + first, end - first, list.variation};
}

static bool shares_fit(WindowList list, const WindowSet *windows, int count, int token_cap) {
    for (int index = 0; index < count; index++)
        if (window_list_tokens(micro_batch_at(list, index, count), windows) > token_cap)
            return false;
    return true;
}

int micro_batch_count(WindowList list, const WindowSet *windows, int token_cap) {
    int64_t tokens = window_list_tokens(list, windows);
    int count = (int)MAX_OF(DIVIDE_UP(tokens, token_cap), 1);
    while (!shares_fit(list, windows, count, token_cap))
        count++;
    return count;
}

size_t micro_batch_end(const WindowSet *windows, WindowRange range, int token_cap, int *tokens) {
    size_t end = range.first;
    for (*tokens = 0; end < range.end; end++) {
        int length = window_layout(windows, windows->windows[end]).length;
        if (*tokens + length > token_cap)
            break;
        *tokens += length;
    }
    return end;
}

void micro_batch_add(BatchBuilder *builder, const WindowSet *windows, int32_t index,
                     Variation variation) {
    Window window = epoch_crop_window(windows, index, variation);
    WindowLayout layout = window_layout(windows, window);
    WindowShape shape = {.length = layout.length,
                         .second_segment = layout.second_segment,
                         .id = index,
                         .answer_start = layout.answer_start,
                         .answer_end = layout.answer_end};
    int32_t *ids = batch_add_window(builder, shape);
    window_write_ids(windows, window, ids);
    if (windows_are_packed(windows))
        epoch_mask_window(windows, index, variation, BATCH_TARGET_PERCENT, ids,
                          batch_window_targets(builder));
}
