#include "trainer/passes.h"

#include "base/numbers.h"
#include "model/ops.h"

enum {
    GPU_PREDICTION_TOKENS = 16384,
    CPU_PREDICTION_TOKENS = 4096,
    SET_ASIDE_PARTS = 8,   /* beside learning, prediction aims at one such part of the memory */
    MOST_TOKENS = 1 << 17, /* keeps a pass's tensors within 32-bit indexes */
};

_Static_assert(MOST_TOKENS / BATCH_TILE_ROWS + MOST_TOKENS / SPECIAL_TOKEN_COUNT < BATCH_MOST_TILES,
               "a pass of the shortest windows there can be must fit a batch");

WindowList passes_share(WindowList batch, int pass, int passes) {
    int first = (int)((int64_t)batch.count * pass / passes);
    int end = (int)((int64_t)batch.count * (pass + 1) / passes);
    return (WindowList){batch.items + first, end - first};
}

static bool shares_fit(WindowList batch, const WindowSet *windows, int passes, int token_cap) {
    for (int pass = 0; pass < passes; pass++)
        if (window_list_tokens(passes_share(batch, pass, passes), windows) > token_cap)
            return false;
    return true;
}

int passes_count(WindowList batch, const WindowSet *windows, int token_cap) {
    int64_t tokens = window_list_tokens(batch, windows);
    int passes = (int)MAX_OF(DIVIDE_UP(tokens, token_cap), 1);
    while (!shares_fit(batch, windows, passes, token_cap))
        passes++;
    return passes;
}

size_t passes_windows_per_rank(const WindowSet *windows, int ranks) {
    return DIVIDE_UP(windows->count, (size_t)ranks);
}

WindowRange passes_range(const WindowSet *windows, int rank, int ranks) {
    size_t each = passes_windows_per_rank(windows, ranks);
    size_t first = MIN_OF((size_t)rank * each, windows->count);
    return (WindowRange){first, MIN_OF(first + each, windows->count)};
}

size_t passes_end(const WindowSet *windows, WindowRange range, int token_cap, int *tokens) {
    size_t end = range.first;
    for (*tokens = 0; end < range.end; end++) {
        int length = window_layout(windows, end).length;
        if (*tokens + length > token_cap)
            break;
        *tokens += length;
    }
    return end;
}

void passes_add_window(BatchBuilder *builder, const WindowSet *windows, size_t window) {
    WindowLayout layout = window_layout(windows, window);
    WindowShape shape = {.length = layout.length,
                         .second_segment = layout.second_segment,
                         .id = (int)window,
                         .answer_start = layout.answer_start,
                         .answer_end = layout.answer_end};
    window_write_ids(windows, window, batch_add_window(builder, shape));
}

/* What is being planned: learning if there is a timetable, else prediction. */
typedef struct {
    const Job *job;
    const WindowSet *windows;
    const Timetable *timetable;
    OptimizerSettings settings;
} Demand;

static void admit_pass(PassPlan *plan, int tokens, int windows) {
    plan->limits.tokens = MAX_OF(plan->limits.tokens, tokens);
    plan->limits.windows = MAX_OF(plan->limits.windows, windows);
}

static void admit_steps(PassPlan *plan, const Timetable *timetable, int rank) {
    for (int64_t step = 0; step < timetable->steps; step++) {
        WindowList batch = timetable_part(timetable, step, rank);
        int passes = passes_count(batch, timetable->windows, plan->token_cap);
        plan->most_passes = MAX_OF(plan->most_passes, passes);
        for (int pass = 0; pass < passes; pass++) {
            WindowList share = passes_share(batch, pass, passes);
            admit_pass(plan, (int)window_list_tokens(share, timetable->windows), share.count);
        }
    }
}

static void admit_windows(PassPlan *plan, const WindowSet *windows, WindowRange left) {
    while (left.first < left.end) {
        int tokens = 0;
        size_t end = passes_end(windows, left, plan->token_cap, &tokens);
        admit_pass(plan, tokens, (int)(end - left.first));
        left.first = end;
    }
}

/* The plan has room for the passes of every rank, so that the same cap gives all the same plan. */
static PassPlan plan_with_cap(const Demand *demand, int token_cap) {
    const Device *device = demand->job->device;
    const ParameterTable *table = &demand->job->inputs.checkpoint.table;
    PassPlan plan = {.token_cap = token_cap, .limits.window_length = demand->windows->longest};
    int ranks = demand->job->team.ranks;
    if (demand->timetable) {
        for (int rank = 0; rank < ranks; rank++)
            admit_steps(&plan, demand->timetable, rank);
        OptimizerSettings settings = demand->settings;
        settings.accumulates = plan.most_passes > 1;
        plan.bytes = optimizer_bytes(device, table, &settings);
    } else {
        for (int rank = 0; rank < ranks; rank++)
            admit_windows(&plan, demand->windows, passes_range(demand->windows, rank, ranks));
    }
    plan.bytes +=
        model_bytes(device, table, plan.limits, demand->timetable ? MODEL_LEARNS : MODEL_PREDICTS);
    plan.bytes += device->ops->reserve_bytes(device, &table->config, plan.limits);
    return plan;
}

/* The highest cap, up to `token_cap`, that keeps within the budget; or else one window. */
static PassPlan fit_plan(const Demand *demand, int token_cap, size_t budget) {
    const Options *options = &demand->job->options;
    int longest = demand->windows->longest;
    if (options_given(options, &options->max_batch_tokens))
        token_cap = options->max_batch_tokens;
    token_cap = MIN_OF(token_cap, MOST_TOKENS);
    PassPlan plan = plan_with_cap(demand, MAX_OF(token_cap, longest));
    if (plan.bytes <= budget)
        return plan;

    int too_many = plan.limits.tokens;
    plan = plan_with_cap(demand, longest);
    while (plan.bytes <= budget && too_many - plan.token_cap > 1) {
        PassPlan middle = plan_with_cap(demand, (plan.token_cap + too_many) / 2);
        if (middle.bytes <= budget)
            plan = middle;
        else
            too_many = middle.token_cap;
    }
    return plan;
}

static bool check_fit(const Job *job, size_t bytes, size_t budget, const char *purpose,
                      Error *error) {
    return bytes <= budget ||
           FAIL_INPUT(error,
                      "even one window at a time needs %.3g GiB on %s to %s, and %.3g GiB can be "
                      "used. Free some memory, raise any --max_memory_gib, or use a smaller model.",
                      (double)bytes / (1 << 30), job->device->name, purpose,
                      (double)budget / (1 << 30));
}

bool passes_plan_learning(PassPlan *plan, OptimizerSettings *settings, const Job *job,
                          const Timetable *timetable, PassRoom room, Error *error) {
    Demand demand = {job, timetable->windows, timetable, *settings};
    size_t budget = job_memory_budget(job);
    *plan = fit_plan(&demand, room.token_cap ? room.token_cap : MOST_TOKENS,
                     budget - MIN_OF(budget, room.spare_bytes));
    int token_cap = plan->token_cap;
    if (!check_fit(job, plan->bytes + room.spare_bytes, budget,
                   room.spare_bytes ? "train with --eval_steps" : "train", error) ||
        !team_agree_on_least(&job->team, &token_cap, error))
        return false;
    if (token_cap < plan->token_cap)
        *plan = plan_with_cap(&demand, token_cap);
    settings->accumulates = plan->most_passes > 1;
    return true;
}

static PassPlan fit_prediction(const Job *job, const WindowSet *windows, size_t budget) {
    bool gpu = job->device->kind == DEVICE_CUDA;
    return fit_plan(&(Demand){.job = job, .windows = windows},
                    gpu ? GPU_PREDICTION_TOKENS : CPU_PREDICTION_TOKENS, budget);
}

/* Memory that was set aside is known to hold a window. A plan made later may seem to exceed it,
 * because it counts the scratch memory that the learner already has. */
bool passes_plan_prediction(PassPlan *plan, const Job *job, const WindowSet *windows,
                            Error *error) {
    size_t budget = job->memory_set_aside ? job->memory_set_aside : job_memory_budget(job);
    *plan = fit_prediction(job, windows, budget);
    return job->memory_set_aside || check_fit(job, plan->bytes, budget, "predict", error);
}

size_t passes_bytes_to_set_aside(const Job *job, const WindowSet *windows) {
    return fit_prediction(job, windows, job_memory_budget(job) / SET_ASIDE_PARTS).bytes;
}
