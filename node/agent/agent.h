/* The node agent: obeys the scheduler, keeps each sandbox's timers and lets streams through. */
#pragma once

#include <stdint.h>

#include "agent/pool.h"
#include "base/error.h"
#include "blob/blob.h"
#include "build/settings.h"
#include "gpu/gpus.h"
#include "tls/identity.h"

/* The settings of paddock-node; main.c explains each. */
struct agent_config {
    const char *dir, *cache_dir, *bin_dir;
    const char *id, *credential;
    const char *control, *stream;
    const struct tls_pem *pem; /* NULL: both are plain */
    int64_t socket_group;
    const char *runtime, *extra_runtimes;
    const char *cgroup_parent;
    int64_t memory_mib, disk_overcommit, workers, keep_ended_ms;
    const char *egress_allow, *egress_deny, *dns;
    struct pool_settings pool;
    struct gpu_config gpus;
    struct blob_config storage;
    int64_t fetched_idle_ms;
    struct build_settings builds;
};

/* How many starts run at once, and likewise saves and removals. */
size_t agent_worker_count(const struct agent_config *config);

struct agent;

/* Adopts what an earlier agent left, then serves on threads of its own. `config` must outlive it.
 */
struct agent *agent_start(const struct agent_config *config, struct error *err);
/* Gives up the operations under way and frees the agent. Sandboxes go on running. */
void agent_stop(struct agent *agent);

/* With no agent running: ends every sandbox and removes every host resource. Snapshots stay. */
int agent_purge(const struct agent_config *config, struct error *err);
