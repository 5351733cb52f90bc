/*
 * The agent's table of sandboxes, and the queue of tasks that each has.
 *
 * One task at a time runs on a sandbox, and only it changes the record and the instance. It does so
 * under the agent's lock, so it may read them without, and all others with it.
 */
#pragma once

#include <pthread.h>
#include <uthash.h>

#include "agent/agent.h"
#include "agent/folder.h"
#include "agent/identity.h"
#include "agent/server.h"
#include "agent/workers.h"
#include "depot/depot.h"
#include "process/cgroup.h"
#include "relay/relay.h"

/* Each has its own workers, so that a queue of one kind of work never delays another. */
enum lane {
    LANE_PROMPT, /* takes no longer than a write to a record */
    LANE_START,
    LANE_ARRIVE, /* waits for the object store, or restores a sandbox in transit */
    LANE_SAVE,
    LANE_SURVEY,
    LANE_RELEASE,
    LANE_POLL,
    LANE_COUNT,
};

struct agent {
    const struct agent_config *config;
    struct node_folder *folder;
    struct cgroup cgroup_parent; /* only with --cgroup-parent */
    struct network *network;
    struct gpus *gpus;
    struct instance_host *host;
    struct pool *pool;
    struct relay *relay;
    struct tls_bridges *tls; /* or NULL */
    struct depot *depot;
    struct transfers *transfers;
    struct builder *builder;
    struct reaper *reaper;
    struct server *server;
    struct workers *lanes[LANE_COUNT];

    struct identity identity; /* the server's thread owns it */

    pthread_mutex_t lock;
    struct sandbox *sandboxes;
    bool is_stopping;
    bool was_greeted;
    uint64_t templates_stamp; /* at the last Hello */
};

struct sandbox {
    struct agent *agent;
    struct record record;
    struct arena egress_arena; /* holds record.egress */
    struct instance *instance;
    struct instance *spent_instance; /* killed by a pause, and yet to be removed */
    struct route *route;             /* until it has ended */

    struct job job;
    struct workers *lane; /* has the job, or is running it */
    struct task *current, *waiting;
    bool is_doomed; /* its end is queued or done */

    int64_t touched_ms; /* when an order last counted as activity */
    unsigned pause_failures;
    int64_t pause_after_ms;
    int64_t survey_after_ms;
    int64_t jobless_ms; /* when its guest last said that no job runs */

    /* Of a tombstone. */
    char spent_image[ARTIFACT_ID_SIZE];
    int64_t review_ms;
    uint64_t journal_number; /* the scheduler knows of the end once it has committed this */
    bool end_is_known;

    UT_hash_handle hh;
};

struct task_kind {
    const char *name;
    enum lane lane;
    /* It may change what the timers would do, so they wait for it. */
    bool defers_timers;
    bool is_passive; /* its order is no activity, and so restarts no idle timer */
    bool runs_when_ended;
    int (*run)(struct task *task, struct error *err);
};

struct task {
    const struct task_kind *kind;
    struct sandbox *sandbox;
    struct call *call;           /* NULL if the node acts by itself */
    const Control__Order *order; /* the call's, if it is one that applies in order */
    Control__Expiry expiry;      /* of a pause at a timer */
    char reason[32];             /* of an end */
    bool is_kill; /* an end that the scheduler asked for, and so needs no journal entry */

    /* While it runs. */
    struct record draft; /* a copy to change and commit */
    int cancel_fd;
    bool is_cancelled; /* under the agent's lock */

    struct task *prev, *next;
};

/* With the agent's lock held. */

struct sandbox *sandbox_find(struct agent *agent, const char *id);
struct sandbox *sandbox_add(struct agent *agent, const struct record *record);
/* Lets a tombstone with no tasks begin again, as `record`. */
void sandbox_revive(struct sandbox *sandbox, const struct record *record);
/* Frees memory only: a machine goes on running, and the record stays on disk. */
void sandbox_free(struct sandbox *sandbox);
/* Queues a copy of `task`. */
void sandbox_enqueue(struct sandbox *sandbox, struct task task);
/* Ends all access now, cancels the task under way, and puts the end before all others. */
void sandbox_doom(struct sandbox *sandbox, const char *reason, struct call *kill);
void sandbox_cancel(struct sandbox *sandbox);

/* For the task under way, without the lock. */

/* Makes the draft the sandbox's record, on disk and in the table, or else changes nothing. */
int task_commit(struct task *task, struct error *err);
/* The same for what has happened, whether or not it can be written. */
void task_commit_fact(struct task *task);
bool task_is_cancelled(struct task *task);
/* Returns the instance that the sandbox had, which is no longer watched. */
struct instance *sandbox_swap_instance(struct sandbox *sandbox, struct instance *instance);
