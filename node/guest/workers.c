#include "workers.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "base/thread.h"

enum {
    THREADS_MAX = 256,
    SPARE_THREADS = 2,
    STACK_SIZE = 1024 * 1024,
};

int worker_thread_start(void *(*run)(void *), void *argument, struct error *err)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    int failure = pthread_create(&thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    if (failure) {
        errno = failure;
        return error_set(err, ERR_LIMIT, "the sandbox cannot start another thread: %m");
    }
    return 0;
}

static void *work(void *argument)
{
    struct workers *workers = argument;

    pthread_mutex_lock(&workers->lock);
    while (workers->threads <= workers->tasks + SPARE_THREADS) {
        struct task *task = STAILQ_FIRST(&workers->waiting);
        if (!task) {
            pthread_cond_wait(&workers->work_came, &workers->lock);
            continue;
        }
        STAILQ_REMOVE_HEAD(&workers->waiting, link);
        pthread_mutex_unlock(&workers->lock);

        task->run(task);

        pthread_mutex_lock(&workers->lock);
        workers->tasks--;
        STAILQ_INSERT_TAIL(&workers->finished, task, link);
        eventfd_write(workers->wake.fd, 1);
    }
    workers->threads--;
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

static void on_finished(struct source *source, UNUSED uint32_t events)
{
    struct workers *workers = CONTAINER_OF(source, struct workers, wake);
    struct task_queue finished = STAILQ_HEAD_INITIALIZER(finished);
    eventfd_t count;

    eventfd_read(source->fd, &count);
    pthread_mutex_lock(&workers->lock);
    STAILQ_CONCAT(&finished, &workers->finished);
    pthread_mutex_unlock(&workers->lock);

    for (struct task *task = STAILQ_FIRST(&finished), *next; task; task = next) {
        next = STAILQ_NEXT(task, link);
        task->done(task);
    }
}

int workers_init(struct workers *workers, struct loop *loop, struct error *err)
{
    int fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (fd < 0)
        return error_system(err, "eventfd");

    source_init(&workers->wake, loop, fd, on_finished);
    source_want(&workers->wake, EPOLLIN);
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->work_came, NULL);
    STAILQ_INIT(&workers->waiting);
    STAILQ_INIT(&workers->finished);
    return 0;
}

int workers_submit(struct workers *workers, struct task *task, struct error *err)
{
    WITH_LOCK(&workers->lock);
    bool all_busy = workers->threads <= workers->tasks;
    if (all_busy && workers->threads < THREADS_MAX && worker_thread_start(work, workers, err) == 0)
        workers->threads++;
    if (workers->threads == 0)
        return -1;

    workers->tasks++;
    STAILQ_INSERT_TAIL(&workers->waiting, task, link);
    pthread_cond_signal(&workers->work_came);
    return 0;
}
