#include "core/link_pool.h"

#include <utlist.h>

#include "base/fd.h"
#include "base/text.h"
#include "base/thread.h"

#define IDLE_LIFE_MS 1000
#define MAX_IDLE_LINKS 512

struct idle_link {
    struct guest_link link;
    int64_t deadline;
    struct idle_link *prev, *next;
};

struct link_pool {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t closer;
    struct idle_link *newest; /* the head of a list whose `prev` is the oldest */
    size_t count;
    bool stopping;
};

static struct guest_link withdraw(struct link_pool *pool, struct idle_link *idle)
{
    struct guest_link link = idle->link;
    DL_DELETE(pool->newest, idle);
    pool->count--;
    free(idle);
    return link;
}

static void close_oldest(struct link_pool *pool)
{
    struct guest_link link = withdraw(pool, pool->newest->prev);
    fd_release(&link.fd);
}

static void *close_idle_links(void *argument)
{
    struct link_pool *pool = argument;
    WITH_LOCK(&pool->lock);
    while (pool->newest || !pool->stopping) {
        int64_t deadline = pool->newest ? pool->newest->prev->deadline : NO_DEADLINE;
        if (pool->newest && (pool->stopping || deadline_left_ms(deadline) == 0))
            close_oldest(pool);
        else
            deadline_wait(&pool->changed, &pool->lock, deadline);
    }
    return NULL;
}

struct link_pool *link_pool_new(void)
{
    struct link_pool *pool = xcalloc(1, sizeof *pool);
    pthread_mutex_init(&pool->lock, NULL);
    deadline_cond_init(&pool->changed);
    pool->closer = thread_start("link-pool", close_idle_links, pool);
    return pool;
}

void link_pool_free(struct link_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_signal(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    pthread_join(pool->closer, NULL);
    free(pool);
}

void link_pool_put(struct link_pool *pool, struct guest_link *link)
{
    struct idle_link *idle = xmalloc(sizeof *idle);
    *idle = (struct idle_link){ *link, deadline_in(IDLE_LIFE_MS) };
    link->fd = -1;

    WITH_LOCK(&pool->lock);
    DL_PREPEND(pool->newest, idle);
    if (++pool->count == 1)
        pthread_cond_signal(&pool->changed);
    else if (pool->count > MAX_IDLE_LINKS)
        close_oldest(pool);
}

bool link_pool_take(struct link_pool *pool, const char *sandbox_id, struct guest_link *out)
{
    WITH_LOCK(&pool->lock);
    for (struct idle_link *idle = pool->newest; idle; idle = idle->next) {
        if (text_equal(idle->link.sandbox_id, sandbox_id)) {
            *out = withdraw(pool, idle);
            return true;
        }
    }
    return false;
}
