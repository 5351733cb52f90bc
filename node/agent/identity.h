/* Whom the node obeys, kept across restarts. Blocks; not thread-safe. */
#pragma once

#include "control.pb-c.h"
#include "wire/ticket.h"

#define IDENTITY_FILE "identity" /* in the node's folder */

struct identity {
    char cluster_id[128]; /* empty until a scheduler has said Hello */
    uint64_t epoch;
    uint8_t ticket_key[TICKET_KEY_LEN];
};

/* `dir` is the node's folder. A new node's identity is all zero. */
int identity_load(int dir, struct identity *out, struct error *err);

/*
 * Refuses a request from another cluster or a deposed scheduler. Otherwise takes on its epoch and,
 * from a Hello, its cluster and key, and has them on disk before it returns.
 */
int identity_admit(int dir, struct identity *identity, const Control__Request *request,
                   struct error *err);
