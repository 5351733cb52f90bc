#include "agent/workers.h"

#include <utlist.h>

#include "base/memory.h"
#include "base/thread.h"

struct workers {
    const char *name;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct job *waiting;
    size_t unfinished;
    bool is_stopping;
    size_t count;
    pthread_t threads[];
};

static void take_out(struct workers *workers, struct job *job)
{
    DL_DELETE(workers->waiting, job);
    job->prev = NULL;
}

static void *work(void *argument)
{
    struct workers *workers = argument;
    WITH_LOCK(&workers->lock);
    while (!workers->is_stopping) {
        struct job *job = workers->waiting;
        if (!job) {
            pthread_cond_wait(&workers->changed, &workers->lock);
            continue;
        }
        take_out(workers, job);
        pthread_mutex_unlock(&workers->lock);
        job->run(job);
        pthread_mutex_lock(&workers->lock);
        workers->unfinished--;
    }
    return NULL;
}

struct workers *workers_new(const char *name, size_t count)
{
    struct workers *workers = xmalloc(sizeof *workers + count * sizeof(pthread_t));
    *workers = (struct workers){
        .name = name,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .count = count,
    };
    for (size_t i = 0; i < count; i++)
        workers->threads[i] = thread_start(name, work, workers);
    return workers;
}

void workers_stop(struct workers *workers)
{
    if (!workers)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->is_stopping = true;
    pthread_cond_broadcast(&workers->changed);
    pthread_mutex_unlock(&workers->lock);
    for (size_t i = 0; i < workers->count; i++)
        pthread_join(workers->threads[i], NULL);
}

void workers_free(struct workers *workers)
{
    free(workers);
}

void workers_submit(struct workers *workers, struct job *job)
{
    WITH_LOCK(&workers->lock);
    DL_APPEND(workers->waiting, job);
    workers->unfinished++;
    pthread_cond_signal(&workers->changed);
}

bool workers_withdraw(struct workers *workers, struct job *job)
{
    WITH_LOCK(&workers->lock);
    if (!job->prev)
        return false;
    take_out(workers, job);
    workers->unfinished--;
    return true;
}

bool workers_are_busy(struct workers *workers)
{
    WITH_LOCK(&workers->lock);
    return workers->unfinished >= workers->count;
}

size_t workers_backlog(struct workers *workers)
{
    WITH_LOCK(&workers->lock);
    return workers->unfinished - MIN(workers->unfinished, workers->count);
}

const char *workers_name(const struct workers *workers)
{
    return workers->name;
}
