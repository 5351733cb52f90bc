/* What the guest has to tell the node: that a limit killed something, or that all is quiet. */
#pragma once

#include "session/session.h"

enum {
    NOTICES_KEPT = 64
};

struct notice {
    int64_t time_ms;
    Guest__Cause cause;
    char *job_id, *message;
};

struct notices {
    struct guest *guest;
    struct notice ring[NOTICES_KEPT]; /* by number */
    uint64_t last, forgotten_up_to;
    struct session_list listeners;
    struct timer quiet_check;
};

void notices_init(struct guest *guest);
/* Copies both texts, and answers those who wait. */
void notices_post(struct notices *notices, Guest__Cause cause, const char *job_id,
                  const char *message);
void notices_forget(struct notices *notices);
request_handler handle_notices;
