/*
 * Connections to Postgres. Every store function blocks, and fails with ERR_UNAVAILABLE when the
 * database cannot be reached. What it returns lives in the arena that it was given.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Owns what all tenants share. */
#define SYSTEM_TENANT "system"
#define SYSTEM_TENANT_NAME "paddock"

/* One connection, for one thread at a time. */
struct store;

int store_connect(const char *url, struct store **out, struct error *err);
void store_free(struct store *db);

int store_begin(struct store *db, struct error *err);
int store_commit(struct store *db, struct error *err);
/* Has the server end this session if it stalls inside a transaction, holding locks. */
int store_limit_stalls(struct store *db, int64_t limit_ms, struct error *err);
/* Plans each prepared statement once. Postgres would plan a placement anew, for longer than it
 * runs. */
int store_keep_plans(struct store *db, struct error *err);

/* Applies the missing migrations under a lock. Refuses a schema newer than this program. */
int store_migrate(struct store *db, struct error *err);

/* Wake-ups. They are lost while not connected, so look at the tables after store_listen. */
#define CHANNEL_QUEUED "operation_queued" /* carries the region */
#define CHANNEL_DONE "operation_done"     /* carries the operation's id */

int store_listen(struct store *db, const char *channel, struct error *err);
/* Readable when store_drain has work. Queries read it too, so drain before waiting. */
int store_fd(const struct store *db);
/* Calls `woken` for each wake-up that has arrived. Does not block. */
typedef void store_woken_fn(void *context, const char *channel, const char *payload);
int store_drain(struct store *db, store_woken_fn *woken, void *context, struct error *err);

/* A bounded pool that connects on demand. Thread-safe. */
struct store_pool;

#define auto_store __attribute__((cleanup(store_release)))

struct store_pool *store_pool_new(const char *url, size_t size);
void store_pool_free(struct store_pool *pool);
/* NULL on failure. Hold one at a time, and none while waiting for anything else. */
struct store *store_acquire(struct store_pool *pool, struct error *err);
/* How many more could be acquired now. */
size_t store_pool_spare(struct store_pool *pool);
/* Rolls back an open transaction, returns *holder to its pool and leaves NULL behind. */
void store_release(struct store **holder);
