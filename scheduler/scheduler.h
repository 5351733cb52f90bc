/*
 * One thread owns all of this. It works in rounds: one transaction, fenced by the lease, takes in
 * the calls that have finished and decides the next; only after its commit are those sent.
 *
 * Any failure ends the term and drops what was in memory. The next term, this process's or a
 * standby's, starts from the database and sends open operations again, which nodes expect.
 */
#pragma once

#include "rpc.h"
#include "store/cluster.h"

struct scheduler_settings {
    const char *database_url;
    const char *region;
    int64_t memory_overcommit_percent, cpu_overcommit_percent;
    int64_t node_grace_ms;
    int64_t capacity_wait_ms;
    int64_t artifact_grace_ms;
    int64_t history_ms;
    int64_t audit_ms, usage_ms;
    const char *metrics_listen;
    bool verbose;
};

struct scheduler {
    struct scheduler_settings settings;
    struct rpc rpc;
    struct peer *peers; /* a uthash table by node id; outlives terms */
    struct peer *next_sampled;

    struct store *db;
    int64_t epoch; /* 0 while another leads */
    struct arena term_arena;
    struct cluster cluster;

    struct rpc_call *outbox; /* sent once the round has committed */
    int64_t round_ends;      /* work that can wait is left to the next round from then on */
    int64_t next_round;      /* at the latest */
    int64_t next_beat; /* the round in which chores fall due, so that no request waits for them */
    int64_t next_roll_call;
    int64_t next_collection;
    int64_t next_cleanup;
    int64_t next_moves, next_stocktaking;
    bool may_have_transfers;
};

/* Leads the region whenever it can, until `signals` (see base/daemon.h) says to stop. */
int scheduler_run(struct scheduler *scheduler, int signals, struct error *err);

/* Asks for a round no later than `delay_ms` from now. */
void scheduler_wake_in(struct scheduler *scheduler, int64_t delay_ms);
/* Whether this round may take on more. If not, another follows at once. */
bool scheduler_has_time(struct scheduler *scheduler);
