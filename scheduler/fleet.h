/* The region's nodes, each with a socket of its own. */
#pragma once

#include <uthash.h>

#include "line.h"
#include "scheduler.h"
#include "store/nodes.h"

/* What liveness.c knows of a node. It starts afresh in each term, and after each silence. */
struct conversation {
    bool waiting; /* for a Hello or Poll */
    bool greeted;
    bool ready;
    int64_t not_before;
    /* From the greeting, until the journal has been read as far as it then went. */
    struct arena arena;
    uint64_t journal_end;
    const char **present;
    size_t present_count;
    int64_t greeted_ms;
};

struct peer {
    char *id;
    uint8_t credential_hash[32];
    struct line line;
    int64_t epoch; /* that the members below belong to */
    uint64_t cursor;
    struct conversation conversation;
    bool is_removed; /* its credential counts no more, and nothing is sent to it */
    bool is_listed;  /* by the last roll call */
    bool has_doomed_strays;
    int64_t silent_ms;   /* when this term first found it silent; 0 while it answers */
    int64_t disowned_ms; /* answers to orders that were sent before this are not heard */
    bool silence_reported;
    UT_hash_handle hh;
};

/* Brings the table up to date with the database. */
int fleet_roll_call(struct scheduler *scheduler, struct error *err);
void fleet_release(struct scheduler *scheduler);
/* The next few nodes in turn. False if the region has no more than that. */
bool fleet_sample(struct scheduler *scheduler, struct node_sample *out);
/* NULL for a node that is not known yet. */
struct peer *fleet_find(struct scheduler *scheduler, const char *node_id);

void peer_forget_conversation(struct peer *peer);
/* A call in the outbox, for the caller to fill in `request.call`. */
struct rpc_call *peer_call(struct scheduler *scheduler, struct peer *peer, int64_t timeout_ms,
                           int (*conclude)(struct scheduler *, struct rpc_call *, struct error *));
/* Turns a reply that lacks the node's credential into a failure. */
void peer_authenticate(struct rpc_call *call);
