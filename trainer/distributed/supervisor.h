/* Stops a job whole when one of its ranks fails, as torchrun's agent does.
 *
 * A rank that waits in a collective for a dead peer waits for ever, so something outside the ranks
 * must end it. The process that the user started therefore forks the ranks, and then only watches:
 *
 *     --gpus 3                           under a launcher, which starts one process for each rank
 *
 *           supervisor                   supervisor  <-- heartbeat files -->  supervisor
 *          /    |     \                      |          (rendezvous.h)            |
 *     rank 0  rank 1  rank 2              rank 0                               rank 1
 *
 * A rank reports through the control block, memory that it shares with its supervisor. Every tick
 * the supervisor reaps ranks, passes signals on, trades heartbeats, and asks the watchdog whether
 * the job has stalled. On the first failure it kills its ranks, and tells the other supervisors.
 *
 * Invariants:
 * - A supervisor never touches a device and never waits for a rank's work, so it can always act.
 * - No rank outlives its supervisor: the kernel kills it (PR_SET_PDEATHSIG).
 * - A failing rank closes nothing and prints nothing. Its supervisor reports the first cause. */
#ifndef TRAINER_DISTRIBUTED_SUPERVISOR_H
#define TRAINER_DISTRIBUTED_SUPERVISOR_H

#include "base/launcher.h"
#include "trainer/distributed/control_block.h"
#include "trainer/distributed/rendezvous.h"

typedef struct {
    Launch launch; /* with no launcher, `ranks` is how many to fork */
    bool on_cpu;
    double stall_seconds;
    const char *output_dir; /* where launched ranks meet */

    /* Runs in each rank's process, which ends when it returns. */
    bool (*work)(void *context, const Launch *place, ControlBlock *control, Error *error);
    void *context;
} SupervisorConfig;

/* Returns when all of this process's ranks have ended, with the first failure of any rank. The
 * caller must have one thread, and must not have used CUDA. */
bool supervisor_run(const SupervisorConfig *config, Error *error);

/* Decides, from what is known of the ranks, whether a job must stop and which rank is the cause. */

typedef struct {
    RankStatus status;
    bool heard;                /* at least once */
    double silence;            /* seconds since it was last heard */
    const Error *link_failure; /* or NULL; known only to the rank's own supervisor */
} WatchedRank;

typedef struct {
    int rank; /* the lowest that this supervisor forked; that of rank 0 hears of all */
    int ranks;
    double limit;       /* seconds */
    WatchedRank *known; /* [ranks] */
    int64_t activity;
    double standstill; /* seconds since `activity` changed */
    double broken;     /* seconds since a link broke */
} Watchdog;

/* Notes that the status of `rank` is fresh. */
void watchdog_hear(Watchdog *watchdog, int rank);

/* Lets `seconds` pass, and fails if the job has stalled or a link has broken. */
bool watchdog_check(Watchdog *watchdog, double seconds, Error *error);

#endif
