#include <poll.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "store/query.h"

#define ACQUIRE_TIMEOUT_MS 10000
/* A borrower that froze with a sandbox's row locked would hold up its region's scheduler. */
#define STALL_LIMIT_MS 5000

struct store_pool {
    char *url;
    pthread_mutex_t lock;
    pthread_cond_t returned;
    size_t spare; /* how many more may be lent */
    struct store *idle;
};

struct store_pool *store_pool_new(const char *url, size_t size)
{
    struct store_pool *pool = xcalloc(1, sizeof *pool);
    pool->url = xstrdup(url);
    pool->spare = size;
    pthread_mutex_init(&pool->lock, NULL);
    deadline_cond_init(&pool->returned);
    return pool;
}

void store_pool_free(struct store_pool *pool)
{
    if (!pool)
        return;
    while (pool->idle) {
        struct store *db = pool->idle;
        pool->idle = db->next_idle;
        store_free(db);
    }
    free(pool->url);
    free(pool);
}

size_t store_pool_spare(struct store_pool *pool)
{
    WITH_LOCK(&pool->lock);
    return pool->spare;
}

/* Ends a loan. `db` is NULL if its connection is not worth keeping. */
static void take_back(struct store_pool *pool, struct store *db)
{
    pthread_mutex_lock(&pool->lock);
    if (db) {
        db->next_idle = pool->idle;
        pool->idle = db;
    }
    pool->spare++;
    pthread_cond_signal(&pool->returned);
    pthread_mutex_unlock(&pool->lock);
}

/* An idle session hears from its server only to be told goodbye. */
static bool was_hung_up_on(const struct store *db)
{
    return poll(&(struct pollfd){ .fd = store_fd(db), .events = POLLIN }, 1, 0) != 0;
}

static int connect_for(struct store_pool *pool, struct store **out, struct error *err)
{
    struct store *db;
    if (store_connect(pool->url, &db, err) < 0)
        return -1;
    if (store_limit_stalls(db, STALL_LIMIT_MS, err) < 0) {
        store_free(db);
        return -1;
    }
    db->pool = pool;
    *out = db;
    return 0;
}

struct store *store_acquire(struct store_pool *pool, struct error *err)
{
    int64_t deadline = deadline_in(ACQUIRE_TIMEOUT_MS);
    pthread_mutex_lock(&pool->lock);
    while (pool->spare == 0 && deadline_wait(&pool->returned, &pool->lock, deadline))
        continue;
    bool lent = pool->spare > 0;
    struct store *db = lent ? pool->idle : NULL;
    pool->spare -= lent;
    if (db)
        pool->idle = db->next_idle;
    pthread_mutex_unlock(&pool->lock);

    if (!lent) {
        error_format(err, ERR_UNAVAILABLE, "the database is too busy");
        return NULL;
    }
    if (db && !was_hung_up_on(db))
        return db;

    store_free(db);
    if (connect_for(pool, &db, err) < 0) {
        log_error("%s", err->message);
        error_format(err, ERR_UNAVAILABLE, "the database is unavailable");
        take_back(pool, NULL);
        return NULL;
    }
    return db;
}

void store_release(struct store **holder)
{
    struct store *db = TAKE(*holder);
    if (!db)
        return;

    store_settle(db, &(struct error){ 0 });
    PGTransactionStatusType status = PQtransactionStatus(db->connection);
    if (status == PQTRANS_INTRANS || status == PQTRANS_INERROR)
        PQclear(PQexec(db->connection, "ROLLBACK"));

    struct store_pool *pool = db->pool;
    if (PQtransactionStatus(db->connection) != PQTRANS_IDLE ||
        PQpipelineStatus(db->connection) != PQ_PIPELINE_OFF)
        store_free(TAKE(db));
    take_back(pool, db);
}
