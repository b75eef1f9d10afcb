
#include "trainer/training/sampler.h"

#include <stdlib.h>

#include "base/launcher.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/windows/windows.h"

static int compare_longest_first(const void *first, const void *second) {
    const BalancedWindow *a = first;
    const BalancedWindow *b = second;
    return a->tokens != b->tokens ? b->tokens - a->tokens : a->window - b->window;
}

static int compare_ranks(const void *first, const void *second) {
    const BalancedWindow *a = first;
    const BalancedWindow *b = second;
    return a->rank != b->rank ? a->rank - b->rank : a->window - b->window;
}

/* The longest window left goes to the rank that has the fewest tokens so far. */
void balance_by_tokens(BalancedWindow *items, int count, int ranks) {
    int64_t loads[MOST_RANKS] = {0};
    qsort(items, (size_t)count, sizeof *items, compare_longest_first);
    for (BalancedWindow *item = items; item < items + count; item++) {
        item->rank = 0;
        for (int rank = 1; rank < ranks; rank++)
            if (loads[rank] < loads[item->rank])
                item->rank = rank;
        loads[item->rank] += item->tokens;
    }
    qsort(items, (size_t)count, sizeof *items, compare_ranks);
}

/* The planner goes through every epoch several times, so those of a small data set are all kept. */
enum { CACHE_BYTES = 16 << 20, NO_EPOCH = -1 };

typedef struct EpochOrder {
    int64_t epoch;
    int32_t *windows;    /* [epoch_windows], each batch grouped by rank */
    int32_t *part_sizes; /* [steps_per_epoch, ranks] */
} EpochOrder;

/* Of the step's batch in its epoch's order. */
static int64_t batch_start(const Sampler *sampler, int64_t step) {
    return step % sampler->settings.steps_per_epoch * sampler->settings.batch_size;
}

static int batch_count(const Sampler *sampler, int64_t step) {
    int64_t left = (int64_t)sampler->epoch_windows - batch_start(sampler, step);
    return (int)MIN_OF(sampler->settings.batch_size, left);
}

static int32_t *part_sizes_of(const Sampler *sampler, const EpochOrder *order, int64_t step) {
    return order->part_sizes + step % sampler->settings.steps_per_epoch * sampler->ranks;
}

static WindowList batch_of(const Sampler *sampler, const EpochOrder *order, int64_t step) {
    SamplerSettings settings = sampler->settings;
    Variation variation = {step < settings.cropped_steps ? settings.crop_share : 0, settings.seed,
                           (uint32_t)order->epoch};
    return (WindowList){order->windows + batch_start(sampler, step), batch_count(sampler, step),
                        variation};
}

static void balance_batch(const Sampler *sampler, const EpochOrder *order, int64_t step) {
    int32_t *windows = order->windows + batch_start(sampler, step);
    int32_t *sizes = part_sizes_of(sampler, order, step);
    WindowList batch = batch_of(sampler, order, step);
    int count = batch.count;
    BalancedWindow *items = sampler->scratch;
    for (int i = 0; i < count; i++)
        items[i] = (BalancedWindow){.window = windows[i],
                                    .tokens = window_list_length(batch, sampler->windows, i)};
    balance_by_tokens(items, count, sampler->ranks);
    memset(sizes, 0, (size_t)sampler->ranks * sizeof *sizes);
    for (int i = 0; i < count; i++) {
        windows[i] = items[i].window;
        sizes[items[i].rank]++;
    }
}

static const EpochOrder *order_of(const Sampler *sampler, int64_t step) {
    SamplerSettings settings = sampler->settings;
    REQUIRE(step >= 0 && step < settings.steps);
    int64_t epoch = step / settings.steps_per_epoch;
    EpochOrder *order = &sampler->orders[epoch % sampler->order_count];
    if (order->epoch == epoch)
        return order;
    order->epoch = epoch;
    epoch_draw_windows(order->windows, sampler->windows, settings.max_negative_windows,
                       settings.seed, (uint32_t)epoch);
    int64_t end = MIN_OF((epoch + 1) * settings.steps_per_epoch, settings.steps);
    for (step = epoch * settings.steps_per_epoch; sampler->ranks > 1 && step < end; step++)
        balance_batch(sampler, order, step);
    return order;
}

bool sampler_create(Sampler *sampler, const WindowSet *windows, SamplerSettings settings, int ranks,
                    Error *error) {
    size_t drawn = epoch_count_windows(windows, settings.max_negative_windows);
    *sampler = (Sampler){settings, windows, drawn, .ranks = ranks};
    size_t parts = (size_t)settings.steps_per_epoch * (size_t)ranks;
    size_t numbers = drawn + parts; /* for each epoch */
    int64_t room = (int64_t)(CACHE_BYTES / (numbers * sizeof(int32_t) + sizeof(EpochOrder)));
    sampler->order_count = MIN_OF(DIVIDE_UP(settings.steps, settings.steps_per_epoch), room + 1);
    size_t count = (size_t)sampler->order_count;
    sampler->scratch = memory_allocate(MIN_OF((size_t)settings.batch_size, drawn),
                                       sizeof *sampler->scratch, error);
    sampler->orders = memory_allocate(count, sizeof(EpochOrder) + numbers * sizeof(int32_t), error);
    if (!sampler->scratch || !sampler->orders)
        return false;
    int32_t *next = (int32_t *)(sampler->orders + count);
    for (size_t i = 0; i < count; i++, next += numbers)
        sampler->orders[i] = (EpochOrder){NO_EPOCH, next, next + drawn};
    return true;
}

void sampler_free(Sampler *sampler) {
    free(sampler->orders);
    free(sampler->scratch);
}

WindowList sampler_batch(const Sampler *sampler, int64_t step) {
    return batch_of(sampler, order_of(sampler, step), step);
}

WindowList sampler_part(const Sampler *sampler, int64_t step, int rank) {
    WindowList batch = sampler_batch(sampler, step);
    if (sampler->ranks == 1)
        return batch;
    const int32_t *sizes = part_sizes_of(sampler, order_of(sampler, step), step);
    for (int earlier = 0; earlier < rank; earlier++)
        batch.items += sizes[earlier];
    batch.count = sizes[rank];
    return batch;
}
