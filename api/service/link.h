/* Ticketed streams to the node that holds a sandbox (stream.proto). Nothing here is audited. */
#pragma once

#include "base/fd.h"
#include "service/sandbox.h"
#include "stream.pb-c.h"

struct link_request {
    Stream__Purpose purpose;
    uint16_t port;
    bool leave_paused;   /* fails with ERR_PAUSED even if the sandbox has auto-resume */
    bool is_passive;     /* does not keep the sandbox from being idle */
    int64_t patience_ms; /* with a node that is restarting; 0: a few seconds */
};

struct link {
    int fd;                       /* non-blocking; the caller closes it */
    const Stream__Opened *opened; /* in the call's arena */
    const char *sandbox_id;
};

/*
 * Blocks, also while an operation on the sandbox is under way. The node's word on its state counts,
 * not the database's: ERR_GONE, ERR_PAUSED or ERR_PORT_CLOSED. Waking it refreshes *sandbox.
 */
int link_open(struct call *call, struct sandbox *sandbox, struct link_request request,
              struct link *out, struct error *err);
