#include "trainer/commands/job.h"

#include "base/clock.h"
#include "base/task.h"
#include "model/cpu/cpu.h"
#include "trainer/distributed/supervisor.h"
#include "trainer/output/folder.h"
#include "trainer/settings/options.h"

typedef struct {
    Loaded loaded;
    Placement placement;
    RankMain *rank_main;
    double started;
} Startup;

static bool load_inputs(void *context, Error *error) {
    Startup *startup = context;
    return load_job(&startup->loaded, startup->placement.launch.ranks, error);
}

static DeviceSettings device_settings(const Loaded *loaded) {
    return configure_device(&loaded->options, &loaded->inputs);
}

/* BF16 where that is faster. A resumed run goes on as it began, whatever the CPU. */
static Precision choose_cpu_precision(const Loaded *loaded) {
    const Options *options = &loaded->options;
    bool given = options_given(options, &options->precision);
    if (given && options->precision == PRECISION_FP32)
        return PRECISION_FP32;
    Precision fastest = cpu_favors_bf16() ? PRECISION_BF16 : PRECISION_FP32;
    Precision precision = earlier_cpu_precision(&loaded->earlier, loaded->identity, fastest);
    if (precision != fastest)
        note("the run began in %s and goes on in it, though this CPU is faster in %s.",
             precision_name(precision), precision_name(fastest));
    else if (given && (Precision)options->precision != precision)
        note("the CPU computes in %s, not %s.", precision_name(precision),
             precision_name((Precision)options->precision));
    return precision;
}

static bool call_main(Startup *startup, const ProcessGroup *group, Error *error) {
    if (group->device->kind == DEVICE_CPU) {
        group->device->gemm_precision = choose_cpu_precision(&startup->loaded);
        if (startup->loaded.options.fp8)
            note("the CPU only imitates FP8's rounding, and is slower for it. Leave out --fp8, or "
                 "use a GPU.");
    }
    const Checkpoint *model = inputs_outgrowing_fp16(&startup->loaded.inputs);
    if (group->device->precision == PRECISION_FP16 && model)
        note("%s's activations come close to FP16's largest value, and may overflow it. --bf16 "
             "is as fast, and has room for them.",
             checkpoint_family_name(model));
    Job job = {.options = &startup->loaded.options,
               .inputs = &startup->loaded.inputs,
               .identity = startup->loaded.identity,
               .earlier = &startup->loaded.earlier,
               .group = group,
               .folder_locked = startup->placement.launch.launcher != NULL,
               .started = startup->started};
    return startup->rank_main(&job, error);
}

/* A single rank never forks, so the second that CUDA takes to start can pass during loading. */
static bool run_alone(Startup *startup, Error *error) {
    const Placement *placement = &startup->placement;
    DeviceSettings settings = device_settings(&startup->loaded);
    Task loading;
    task_start(&loading, load_inputs, startup);
    Device *device = placement_open(placement, &placement->launch, settings, error);
    bool ok = task_finish(&loading, error) && device &&
              call_main(startup, &(ProcessGroup){.ranks = 1, .device = device}, error);
    device_close(device);
    return ok;
}

/* A rank that fails closes nothing: see rank_abort(). */
static bool run_rank(void *context, const Launch *place, ControlBlock *control, Error *error) {
    Startup *startup = context;
    const Placement *placement = &startup->placement;
    DeviceSettings settings = device_settings(&startup->loaded);
    ProcessGroup group = {.rank = place->rank,
                          .ranks = place->ranks,
                          .device = placement_open(placement, place, settings, error),
                          .shares_memory = placement->on_cpu || placement->request.share_gpu,
                          .control = control};
    if (!group.device || !group_join(&group, error) || !call_main(startup, &group, error))
        return false;
    group_leave(&group);
    device_close(group.device);
    return true;
}

/* Forked after loading, the ranks of one machine share one copy of the inputs. */
static bool run_ranks(Startup *startup, Error *error) {
    SupervisorConfig config = {.launch = startup->placement.launch,
                               .on_cpu = startup->placement.on_cpu,
                               .stall_seconds = startup->loaded.options.stall_seconds,
                               .output_dir = startup->loaded.options.output_dir,
                               .work = run_rank,
                               .context = startup};
    if (config.launch.launcher && !config.output_dir)
        return FAIL_INPUT(error, "ranks that %s starts meet in --output_dir. Name a shared folder.",
                          config.launch.launcher);
    bool hosts_rendezvous = config.launch.launcher && config.launch.rank == 0;
    return load_inputs(startup, error) &&
           (!hosts_rendezvous || folder_lock(config.output_dir, error)) &&
           supervisor_run(&config, error);
}

bool job_run(const Options *options, RankMain *rank_main, Error *error) {
    Startup startup = {
        .loaded.options = *options, .rank_main = rank_main, .started = clock_seconds()};
    if (options->int8 && options->fp8)
        return FAIL_INPUT(error, "--int8 is for the CPU, and --fp8 for a GPU. Give only one.");
    if (options->int8 && options->gpus > 0)
        return FAIL_INPUT(error, "--int8 runs on the CPU, but --gpus is %d. Give only one.",
                          options->gpus);
    if (!asking_check_flags(options, error) ||
        !placement_choose(&startup.placement, configure_placement(options), error))
        return false;
    int ranks = startup.placement.launch.ranks;
    bool ok = deepspeed_apply(&startup.loaded.options, ranks, error) &&
              load_model(&startup.loaded, error) &&
              (ranks == 1 ? run_alone : run_ranks)(&startup, error);
    load_free(&startup.loaded);
    return ok;
}
