/*
 * Work on a thread of its own, so that the connection's thread is free to send progress and to
 * notice that the client no longer wants the result.
 */
#pragma once

#include "core/call.h"

struct errand;

struct errand_plan {
    /* `call` is a copy of the request's, with another arena and a client_fd that the errand ends.
     */
    void (*work)(void *context, struct call *call, struct errand *errand);
    void *context;
    bool hang_up_cancels; /* otherwise the work goes on without its client */
    const char *handle;   /* for pending_call_cancel; may be NULL */
};

/* Releasing the call's arena waits for the work to end. NULL on failure. */
struct errand *errand_start(struct call *call, struct errand_plan plan, struct error *err);
/* Whether the work has ended. Once the client has gone, it waits past the deadline until then. */
bool errand_wait(struct errand *errand, int64_t deadline);

struct news {
    char text[200];
};

/* These three are for either thread. */
void errand_report(struct errand *errand, const struct news *news);
struct news errand_news(struct errand *errand);
bool errand_was_cancelled(struct errand *errand);
