/*
 * One thread listens to Postgres for all requests. It wakes one whose operation is done, and cuts
 * the tethers of what was revoked.
 */
#pragma once

#include "base/clock.h"
#include "core/tether.h"

struct waiter;

int waiter_start(const char *database_url, struct tethers *tethers, struct waiter **out,
                 struct error *err);
/* Accepts NULL. No watch may be left. */
void waiter_stop(struct waiter *waiter);

/* Lives on the waiting thread's stack. */
struct watch {
    struct waiter *waiter;
    int64_t operation_id;
    bool woken;
    pthread_cond_t wake;
    struct watch *prev, *next;
};

/* Begin before looking at the operation, so that no wake-up falls between. */
void watch_begin(struct watch *watch, struct waiter *waiter, int64_t operation_id);
/* Returns when the operation may be done, or at the deadline. */
void watch_wait(struct watch *watch, int64_t deadline);
void watch_end(struct watch *watch);
