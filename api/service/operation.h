/* Having a node do something: write the intent, then wait for the scheduler's word. */
#pragma once

#include "core/call.h"
#include "store/operations.h"

struct pending {
    int64_t id;
    int64_t deadline; /* how long a caller waits for it */
};

/* Adds the operation in `db`'s transaction, with the time limit of its kind, if quotas allow. */
int operation_submit(struct call *call, struct store *db, struct intent intent, struct pending *out,
                     struct error *err);
/* For waiting on an operation that was added elsewhere, as by an earlier request. */
struct pending operation_adopt(int64_t id, Control__Operation__KindCase kind);
/* Blocks, holding no connection. Fails with the operation's own error, or ERR_TIMEOUT. */
int operation_await(struct call *call, struct pending pending, struct error *err);
/* Audits the call, submits and awaits. */
int operation_run(struct call *call, struct intent intent, struct error *err);
