/* Watches that are polled by id. Workers share them, with one thread that keeps them current. */
#pragma once

#include <pthread.h>
#include <stddef.h>
#include <sys/queue.h>

struct kept_watches {
    pthread_mutex_t lock; /* guards the rest, and every watcher in the list */
    LIST_HEAD(, kept_watch) all;
    size_t count;
    int epoll; /* -1 until the thread is needed */
};

void kept_watches_init(struct kept_watches *watches);
