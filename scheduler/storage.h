/* Has nodes upload what should outlive them, and erase what nothing needs. */
#pragma once

#include "fleet.h"

/* A transfer takes as long as it takes: the call is repeated until the node answers it. */
#define TRANSFER_CALL_MS 15000
#define TRANSFER_LEASE_MS (TRANSFER_CALL_MS + 2000)

int storage_step(struct scheduler *scheduler, struct error *err);

void storage_send(struct scheduler *scheduler, struct peer *peer, Control__Transfer__Action action,
                  const char *artifact_id, bool is_urgent,
                  int (*conclude)(struct scheduler *, struct rpc_call *, struct error *));

enum transfer_outcome {
    TRANSFER_UNRECORDED = -1, /* `err` says why */
    TRANSFER_DONE,
    TRANSFER_UNDER_WAY,
    TRANSFER_DELAYED, /* the store is away, but not for long yet */
    TRANSFER_FAILED,  /* the call's `failure` says why */
};

/* Reads the answer to a transfer, and records any damage that it reports. */
enum transfer_outcome storage_outcome(struct scheduler *scheduler, struct rpc_call *call,
                                      struct error *err);
/* Only records the damage, for the answer to an order. */
int storage_note_damage(struct scheduler *scheduler, const struct rpc_call *call,
                        struct error *err);
