#include "trainer/training/plan.h"

#include "trainer/training/evaluation.h"

typedef struct {
    const Sampler *sampler;
    const WindowSet *dev;
} TrainingWindows;

static void admit_part(Demand *demand, WindowList part, const WindowSet *windows, int token_cap) {
    int count = micro_batch_count(part, windows, token_cap);
    demand_count_step(demand, window_list_tokens(part, windows), count);
    for (int index = 0; index < count; index++) {
        WindowList micro_batch = micro_batch_at(part, index, count);
        demand_admit(demand, (int)window_list_tokens(micro_batch, windows), micro_batch.count);
    }
}

/* The dev set makes do with the room that training needs, unless one of its windows needs more. */
static void admit_run(const void *context, int token_cap, Demand *demand) {
    const TrainingWindows *run = context;
    const Sampler *sampler = run->sampler;
    for (int64_t step = 0; step < sampler->settings.steps; step++)
        for (int rank = 0; rank < sampler->ranks; rank++)
            admit_part(demand, sampler_part(sampler, step, rank), sampler->windows, token_cap);
    if (run->dev)
        evaluation_admit(demand, run->dev, sampler->ranks,
                         MAX_OF(demand->limits.tokens, run->dev->longest));
}

bool plan_create(TrainingPlan *plan, const TrainingRequest *request, const ProcessGroup *group,
                 Error *error) {
    *plan = (TrainingPlan){.table = request->table,
                           .teaching = request->teaching,
                           .times_phases = request->times_phases};
    Workload workload = {
        .trained = request->table,
        .optimizer = {.recipe = request->recipe,
                      .collective = group_collective(group),
                      .sharded = request->sharded,
                      .offloaded_stages = request->offloaded ? request->table->stages : 0,
                      .only_trains = !request->dev},
        .fp8 = request->fp8,
        .predicting = request->teaching.table,
        .longest_window = request->windows->longest,
        .token_cap = request->token_cap ? request->token_cap : PLANNER_MOST_TOKENS,
        .keeps_cap = request->token_cap > 0,
        .admit = admit_run,
        .context = &(TrainingWindows){&plan->sampler, request->dev}};
    return sampler_create(&plan->sampler, request->windows, request->sampling, group->ranks,
                          error) &&
           planner_fit(&plan->fit, &workload, group, request->limits, error);
}

void plan_free(TrainingPlan *plan) {
    sampler_free(&plan->sampler);
    *plan = (TrainingPlan){0};
}
