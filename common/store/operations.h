/* The queue between the API, which adds operations and waits, and the scheduler that runs them. */
#pragma once

#include "store/store.h"
#include "wire/operation.h"

/* An initialiser: OPERATION(KILL, kill, &kill). */
#define OPERATION(KIND, member, message)                                                           \
    {                                                                                              \
        PROTOBUF_C_MESSAGE_INIT(&control__operation__descriptor),                                  \
            .kind_case = CONTROL__OPERATION__KIND_##KIND, .member = (message)                      \
    }

struct intent {
    const char *sandbox_id;
    const Control__Operation *operation;
    const char *artifact_id; /* that it reads or writes, or NULL */
    const char *request_id;
    int64_t timeout_ms;          /* 0: tried until it is answered */
    const char *idempotency_key; /* or NULL */
    struct bytes request_hash;
};

/* ERR_NOT_FOUND if the sandbox has ended; ERR_EXISTS if the idempotency key is in use. */
int store_operation_add(struct store *db, const struct intent *intent, int64_t *id,
                        struct error *err);
/* Returns 1 once done, with `outcome->code` 0 for success; 0 until then; or -1. */
int store_operation_outcome(struct store *db, int64_t id, struct error *outcome, struct error *err);

struct keyed_operation {
    int64_t id;
    const char *sandbox_id;
    struct bytes request_hash;
};

/* ERR_NOT_FOUND if the key is free. A failed operation frees its key. */
int store_operation_by_key(struct store *db, const char *tenant_id, const char *idempotency_key,
                           struct arena *arena, struct keyed_operation *out, struct error *err);

/* For SQL: the kinds that may take up memory on a node. */
#define NEEDING_ROOM "('start', 'resume', 'rollback')"

struct due_operation {
    int64_t id;
    const char *sandbox_id;
    Control__Operation *operation;
    const char *request_id;
    int64_t age_ms;
    int64_t left_ms; /* INT64_MAX if it has no deadline */
    bool ever_sent;
    bool was_refused;     /* by some node, or taken from one */
    struct error refusal; /* the last; code 0 if none */
    const char *node_id;  /* NULL until the sandbox is placed */
    uint64_t generation;
    bool is_arriving; /* its node may not know of it yet */
    bool is_moving;   /* another node is fetching it */
    /* The sandbox's size, if this would bring it back into its node's memory. Otherwise 0. */
    uint64_t waking_mib, waking_cpus;
};

/*
 * Queued operations whose turn it is: each sandbox's earliest, any kill, and those past their
 * deadline. Of placed sandboxes, only those on a node that is ready in `epoch`.
 *
 * Tenants take turns, each with its oldest. For what needs room, a tenant first sits out one turn
 * for each sandbox that it was given in the last minute.
 */
int store_operations_due(struct store *db, const char *region, int64_t epoch, size_t limit,
                         struct arena *arena, struct due_operation **out, size_t *count,
                         struct error *err);
/* Stores a start that placement has changed, and makes its artifact the sandbox's. */
int store_operation_restate(struct store *db, int64_t id, const Control__Operation *start,
                            struct error *err);
/* Also notes if it may consume the sandbox's pause image. */
int store_operation_mark_sent(struct store *db, int64_t id, struct error *err);
/* Queues it again, to be looked at after `delay_ms`. */
int store_operation_postpone(struct store *db, int64_t id, int64_t delay_ms, struct error *err);
/* Queues a start again, for another node. Returns 1, or 0 if it was closed meanwhile, or -1. */
int store_operation_refused(struct store *db, int64_t id, const char *node_id,
                            const struct error *refusal, struct error *err);
/* `failure` is NULL for success. */
int store_operation_finish(struct store *db, int64_t id, const struct error *failure,
                           struct error *err);
/* Queues again all that an earlier leader had sent. */
int store_operations_recover(struct store *db, const char *region, struct error *err);
/* After a backup was restored: makes new operations' ids rise above one that a node has seen. */
int store_operations_skip_past(struct store *db, uint64_t id, struct error *err);
