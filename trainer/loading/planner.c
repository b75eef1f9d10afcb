#include "trainer/loading/planner.h"

#include <limits.h>
#include <math.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/resources.h"
#include "data/windows/windows.h"

/* Left free on a GPU for what CUDA takes as it goes: kernels' code and graphs. */
#define GPU_HEADROOM_BYTES ((size_t)384 << 20)
/* NCCL takes its buffers only when it first uses each algorithm. */
#define NCCL_HEADROOM_BYTES ((size_t)768 << 20)

/* Each cap that is tried is this share of the one before. */
#define CAP_RATIO 0.9

/* What saving memory costs, in the time that one token takes through both passes. As all of these
 * grow with the weights, one rough figure serves every model. */
#define RECOMPUTATION_COST 0.2  /* for each token, if all layers are recomputed */
#define ACCUMULATION_COST 500.0 /* for each micro-batch */
#define OFFLOAD_COST 1250.0     /* for each step, and each byte a weight that is on the host */

_Static_assert(PLANNER_MOST_TOKENS / BATCH_TILE_ROWS + PLANNER_MOST_TOKENS / SHORTEST_WINDOW <
                   BATCH_MOST_TILES,
               "a micro-batch of the shortest windows there can be must fit a GPU's grid");

void demand_admit(Demand *demand, int tokens, int windows) {
    demand->limits.tokens = MAX_OF(demand->limits.tokens, tokens);
    demand->limits.windows = MAX_OF(demand->limits.windows, windows);
}

void demand_count_step(Demand *demand, int64_t tokens, int micro_batches) {
    demand->micro_batches = MAX_OF(demand->micro_batches, micro_batches);
    demand->total_steps++;
    demand->total_micro_batches += micro_batches;
    demand->total_tokens += tokens;
}

/* Containers that have memory limits of their own, such as pods, have names of their own too. */
static uint64_t identify_host(void) {
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    return hash_then_text(0, text_of(name));
}

static Budget own_budget(const Workload *workload, const ProcessGroup *group, MemoryLimits limits) {
    Device *device = group->device;
    size_t bytes = device->runtime->free_bytes(device, workload->moved_bytes);
    if (group->shares_memory)
        bytes /= (size_t)group->ranks;
    if (limits.bytes)
        bytes = MIN_OF(bytes, limits.bytes);
    size_t headroom = GPU_HEADROOM_BYTES + (group->ranks > 1 ? NCCL_HEADROOM_BYTES : 0);
    if (device->kind == DEVICE_CUDA)
        bytes -= MIN_OF(bytes, headroom);
    int token_cap = limits.tokens ? limits.tokens : workload->token_cap;
    return (Budget){.bytes = bytes,
                    .host_bytes = workload->trained ? resources_free_bytes("") : 0,
                    .host = identify_host(),
                    .token_cap =
                        MAX_OF(MIN_OF(token_cap, PLANNER_MOST_TOKENS), workload->longest_window)};
}

/* Every rank offloads as much as any other, so those of one host get equal shares of it. */
static size_t share_of_host(const Budget *budgets, int ranks, int rank) {
    size_t sharers = 1;
    for (int other = 0; other < ranks; other++)
        sharers += other != rank && budgets[other].host == budgets[rank].host;
    return budgets[rank].host_bytes / sharers;
}

/* Ranks that plan for the least budget and the greatest need all get the same plan. */
static bool share_budget(Budget *budget, const ProcessGroup *group, Error *error) {
    Budget budgets[MOST_RANKS] = {0};
    budgets[group->rank] = *budget;
    if (!group_all_gather(group, budgets, sizeof *budgets, error))
        return false;
    for (int rank = 0; rank < group->ranks; rank++) {
        size_t share = share_of_host(budgets, group->ranks, rank);
        budget->bytes = MIN_OF(budget->bytes, budgets[rank].bytes);
        budget->host_bytes = MIN_OF(budget->host_bytes, share);
        budget->token_cap = MIN_OF(budget->token_cap, budgets[rank].token_cap);
    }
    return true;
}

/* Returns the bytes that count against the device's budget. */
static size_t measure(MemoryPlan *plan, const Workload *workload, const Device *device) {
    plan->memory = plan->host_memory = (Arena){0};
    if (workload->trained) {
        optimizer_measure(&plan->memory, &plan->host_memory, workload->trained, &plan->optimizer);
        model_measure(&plan->memory, device, workload->trained, planner_trained_model(plan));
    }
    if (workload->predicting)
        model_measure(&plan->memory, device, workload->predicting, planner_predicting_model(plan));
    return plan->memory.used + (device->uses_host_memory ? plan->host_memory.used : 0);
}

/* The time that the plan adds to the run. */
static double cost_of(const MemoryPlan *plan, const ParameterTable *trained) {
    if (!trained)
        return 0;
    const Demand *demand = &plan->demand;
    double recomputed = (double)plan->recomputed_layers / trained->config.layers;
    double offloaded = (double)plan->host_memory.used / (double)trained->length;
    return RECOMPUTATION_COST * recomputed * (double)demand->total_tokens +
           ACCUMULATION_COST * plan->optimizer.accumulates * (double)demand->total_micro_batches +
           OFFLOAD_COST * offloaded * (double)demand->total_steps;
}

typedef struct {
    const Workload *workload;
    const ProcessGroup *group;
    Budget budget;
    MemoryPlan best;
    double best_cost;        /* infinite until a plan fits */
    size_t least_bytes;      /* of any plan */
    size_t least_host_bytes; /* of any that fits the device */
    size_t excess; /* of the neediest rank's bytes over this one's, for the plans in hand */
    int largest;   /* micro-batch under the current cap, in tokens */
} Search;

static void consider(Search *search, MemoryPlan plan) {
    size_t bytes = measure(&plan, search->workload, search->group->device) + search->excess;
    double cost = cost_of(&plan, search->workload->trained);
    search->least_bytes = MIN_OF(search->least_bytes, bytes);
    if (bytes > search->budget.bytes)
        return;
    /* A job that pins more than its memory limit is killed, and not refused. */
    search->least_host_bytes = MIN_OF(search->least_host_bytes, plan.host_memory.used);
    if (plan.host_memory.used <= search->budget.host_bytes && cost < search->best_cost) {
        search->best = plan;
        search->best_cost = cost;
    }
}

/* Unlike devices differ in their workspace and activations, but not in the optimizer's state. */
static bool share_need(Search *search, MemoryPlan plan, Error *error) {
    const ProcessGroup *group = search->group;
    size_t needs[MOST_RANKS] = {0};
    size_t own = needs[group->rank] = measure(&plan, search->workload, group->device);
    if (!group_all_gather(group, needs, sizeof *needs, error))
        return false;
    size_t greatest = own;
    for (int rank = 0; rank < group->ranks; rank++)
        greatest = MAX_OF(greatest, needs[rank]);
    search->excess = greatest - own;
    return true;
}

/* Considers every way to run under this cap. */
static bool consider_cap(Search *search, int token_cap, Error *error) {
    const Workload *workload = search->workload;
    MemoryPlan plan = {.token_cap = token_cap,
                       .demand.limits = {.tokens = workload->least_tokens,
                                         .window_length = MAX_OF(workload->longest_window,
                                                                 workload->least_tokens)},
                       .fp8 = workload->fp8,
                       .predicting_use = workload->predicting_use,
                       .optimizer = workload->optimizer};
    workload->admit(workload->context, token_cap, &plan.demand);
    plan.optimizer.accumulates = plan.demand.micro_batches > 1;
    search->largest = plan.demand.limits.tokens;
    int layers = workload->trained ? workload->trained->config.layers : 1;
    int stages = workload->trained ? workload->trained->stages : 0;
    for (; plan.recomputed_layers < layers; plan.recomputed_layers++) {
        if (workload->trained && !share_need(search, plan, error))
            return false;
        for (MemoryPlan each = plan; each.optimizer.offloaded_stages <= stages;
             each.optimizer.offloaded_stages++)
            consider(search, each);
    }
    return true;
}

/* No lower cap can be faster than a plan that only splits batches. */
static bool is_settled(const Search *search) {
    const Workload *workload = search->workload;
    const MemoryPlan *best = &search->best;
    return isfinite(search->best_cost) &&
           (workload->keeps_cap ||
            (best->recomputed_layers == 0 &&
             best->optimizer.offloaded_stages == workload->optimizer.offloaded_stages));
}

static bool refuse(const Search *search, Error *error) {
    const double gib = 1 << 30;
    if (search->least_host_bytes != SIZE_MAX)
        return FAIL_INPUT(error,
                          "the optimizer's state needs %.3g GiB of host memory for each rank, and "
                          "%.3g GiB is free for each. Free some, raise the job's memory limit, or "
                          "use a smaller model.",
                          (double)search->least_host_bytes / gib,
                          (double)search->budget.host_bytes / gib);
    return FAIL_INPUT(error,
                      "even one window at a time needs %.3g GiB on %s to %s, and %.3g GiB can be "
                      "used. Free some memory, raise any --max_memory_gib or ulimit -v, or use a "
                      "smaller model.",
                      (double)search->least_bytes / gib, search->group->device->name,
                      search->workload->trained ? "train" : "predict",
                      (double)search->budget.bytes / gib);
}

bool planner_fit(MemoryPlan *plan, const Workload *workload, const ProcessGroup *group,
                 MemoryLimits limits, Error *error) {
    const ParameterTable *in_fp8 = workload->fp8 ? workload->trained
                                   : workload->predicting_use == MODEL_PREDICTS_FP8
                                       ? workload->predicting
                                       : NULL;
    if (in_fp8 && !fp8_check(group->device, &in_fp8->config, error))
        return false;
    Budget budget = own_budget(workload, group, limits);
    if (workload->trained && !share_budget(&budget, group, error))
        return false;
    Search search = {workload,
                     group,
                     budget,
                     .best_cost = INFINITY,
                     .least_bytes = SIZE_MAX,
                     .least_host_bytes = SIZE_MAX};
    for (int cap = (int)budget.token_cap;;) {
        if (!consider_cap(&search, cap, error))
            return false;
        if (is_settled(&search) || cap == workload->longest_window)
            break;
        cap = MAX_OF((int)(CAP_RATIO * MIN_OF(cap, search.largest)), workload->longest_window);
    }
    *plan = search.best;
    return isfinite(search.best_cost) || refuse(&search, error);
}
