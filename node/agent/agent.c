/* Puts the agent's parts together, and takes them apart. */
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "agent/adoption.h"
#include "agent/calls.h"
#include "agent/egress.h"
#include "agent/figures.h"
#include "agent/reaper.h"
#include "agent/transfers.h"
#include "base/log.h"
#include "base/socket.h"
#include "base/text.h"
#include "base/thread.h"
#include "build/builder.h"
#include "net/network.h"

#define PROMPT_WORKERS 4

static void report_limit(void *context, const char *sandbox_id, const char *kind,
                         const char *message)
{
    struct agent *agent = context;
    figures_note_limit(kind);
    journal_add_notice(agent->folder->journal, sandbox_id, "warn", kind, message);
}

/* `path` is NULL for a socket that has no file. */
static int share_socket(const char *path, gid_t group, struct error *err)
{
    if (path && (chown(path, 0, group) < 0 || chmod(path, 0660) < 0))
        return error_system(err, "give %s to group %u", path, group);
    return 0;
}

static int open_storage(struct agent *agent, struct error *err)
{
    agent->depot = depot_new(&agent->config->storage, agent->folder->artifacts, err);
    agent->transfers = agent->depot ? transfers_new(agent, err) : NULL;
    return agent->transfers ? 0 : -1;
}

/* So that sandboxes can still resolve names after the agent's container has ended. */
static int shelter_egress(void *cgroup_parent, pid_t pid, struct error *err)
{
    struct cgroup group;
    cgroup_name_child(cgroup_parent, "egress", &group);
    return cgroup_create(&group, NULL, err) < 0 ? -1 : cgroup_add_process(&group, pid, err);
}

static int open_host(struct agent *agent, struct error *err)
{
    const struct agent_config *config = agent->config;
    struct cgroup *parent = config->cgroup_parent ? &agent->cgroup_parent : NULL;
    if (parent && cgroup_make_parent(CGROUP_ROOT, config->cgroup_parent, parent, err) < 0)
        return error_wrap(err, "--cgroup-parent");

    auto_free char *egress_program = xasprintf("%s/paddock-egress", config->bin_dir);
    const struct network_config network = {
        .dir = agent->folder->network_path,
        .egress_program = egress_program,
        .allow = config->egress_allow,
        .deny = config->egress_deny,
        .resolvers = config->dns,
        .on_egress_start = parent ? shelter_egress : NULL,
        .context = parent,
    };
    if (network_open(&network, &agent->network, err) < 0)
        return -1;

    agent->gpus = gpus_find(&config->gpus, err);
    if (!agent->gpus)
        return -1;

    const struct instance_host_config host = {
        .dir = agent->folder->path,
        .cache_dir = config->cache_dir,
        .bin_dir = config->bin_dir,
        .runtime = config->runtime,
        .extra_runtimes = config->extra_runtimes,
        .disk_overcommit = config->disk_overcommit,
        .cgroup_parent = parent,
        .artifacts = agent->folder->artifacts,
        .network = agent->network,
        .gpus = agent->gpus,
    };
    agent->host = instance_host_new(&host, err);
    return agent->host ? 0 : -1;
}

static int open_relay(struct agent *agent, struct error *err)
{
    const struct agent_config *config = agent->config;
    struct relay_config relay = { config->id, .on_limit = report_limit, .context = agent };
    if (config->pem) {
        relay.tls = agent->tls = tls_bridges_new(config->pem, err);
        if (!relay.tls)
            return -1;
    }
    if (socket_listen(config->stream, &relay.listener, err) < 0)
        return -1;
    agent->relay = relay_new(&relay, err);
    if (!agent->relay)
        return -1;
    if (*agent->identity.cluster_id)
        relay_set_ticket_key(agent->relay, agent->identity.ticket_key);
    return share_socket(text_after(config->stream, "unix:"), config->socket_group, err);
}

static int open_server(struct agent *agent, struct error *err)
{
    const struct agent_config *config = agent->config;
    agent->server = server_new(config->control, config->credential, config->pem, err);
    if (!agent->server)
        return -1;
    return share_socket(text_after(config->control, "ipc://"), config->socket_group, err);
}

size_t agent_worker_count(const struct agent_config *config)
{
    /* They mostly wait for children and for the disk. */
    return config->workers ? (size_t)config->workers : 2 * (size_t)get_nprocs();
}

static int open_builder(struct agent *agent, struct error *err)
{
    const struct builder_config config = {
        .settings = &agent->config->builds,
        .node_dir = agent->folder->path,
        .bin_dir = agent->config->bin_dir,
        .host = agent->host,
        .artifacts = agent->folder->artifacts,
        .depot = agent->depot,
        .journal = agent->folder->journal,
    };
    agent->builder = builder_new(&config, err);
    return agent->builder ? 0 : -1;
}

static void hire_workers(struct agent *agent)
{
    size_t count = agent_worker_count(agent->config);
    agent->lanes[LANE_PROMPT] = workers_new("prompt", PROMPT_WORKERS);
    agent->lanes[LANE_START] = workers_new("start", count);
    agent->lanes[LANE_ARRIVE] = workers_new("arrive", count);
    agent->lanes[LANE_SAVE] = workers_new("save", count);
    agent->lanes[LANE_SURVEY] = workers_new("survey", count);
    agent->lanes[LANE_RELEASE] = workers_new("release", count);
    agent->lanes[LANE_POLL] = workers_new("poll", 1);
}

static int assemble(struct agent *agent, struct error *err)
{
    agent->folder = node_folder_open(agent->config->dir, agent->config->cache_dir, err);
    if (!agent->folder)
        return -1;
    if (identity_load(agent->folder->dir, &agent->identity, err) < 0)
        return error_wrap(err, "%s", agent->folder->path);
    if (open_storage(agent, err) < 0 || open_host(agent, err) < 0 || open_relay(agent, err) < 0)
        return -1;
    agent->reaper = reaper_new(agent, err);
    if (!agent->reaper || adoption_run(agent, err) < 0 || open_builder(agent, err) < 0 ||
        network_watch_denials(agent->network, agent_note_denial, agent, err) < 0)
        return -1;
    return open_server(agent, err);
}

struct agent *agent_start(const struct agent_config *config, struct error *err)
{
    struct agent *agent = xmalloc(sizeof *agent);
    *agent = (struct agent){ .config = config, .lock = PTHREAD_MUTEX_INITIALIZER };
    if (assemble(agent, err) < 0) {
        agent_stop(agent);
        return NULL;
    }
    log_info("node %s is ready, with %s as its default runtime", config->id,
             instance_host_runtime(agent->host, 0)->name);
    hire_workers(agent);
    agent->pool = pool_new(&config->pool, agent->host, agent->lanes[LANE_START]);
    adoption_follow_up(agent);
    reaper_start(agent->reaper);
    relay_start(agent->relay);
    server_start(agent->server, calls_handle, agent);
    return agent;
}

static void cancel_tasks(struct agent *agent)
{
    WITH_LOCK(&agent->lock);
    agent->is_stopping = true;
    for (struct sandbox *sandbox = agent->sandboxes; sandbox; sandbox = sandbox->hh.next)
        sandbox_cancel(sandbox);
}

void agent_stop(struct agent *agent)
{
    server_stop(agent->server);
    network_unwatch_denials(agent->network);
    cancel_tasks(agent);
    transfers_stop(agent->transfers);
    reaper_stop(agent->reaper);
    if (agent->folder)
        journal_take_turn(agent->folder->journal);
    for (size_t i = 0; i < LANE_COUNT; i++)
        workers_stop(agent->lanes[i]);
    builder_free(agent->builder);

    pool_free(agent->pool);
    while (agent->sandboxes)
        sandbox_free(agent->sandboxes);
    for (size_t i = 0; i < LANE_COUNT; i++)
        workers_free(agent->lanes[i]);
    transfers_free(agent->transfers);
    depot_free(agent->depot);
    server_free(agent->server);
    reaper_free(agent->reaper);
    relay_free(agent->relay);
    tls_bridges_free(agent->tls);
    instance_host_free(agent->host);
    gpus_free(agent->gpus);
    network_close(agent->network);
    node_folder_close(agent->folder);
    free(agent);
}
