/* Threads and locks. */
#pragma once

#include <pthread.h>

typedef pthread_mutex_t *held_lock;

/* Holds the mutex from here to the end of the enclosing block. */
#define WITH_LOCK(mutex)                                                                           \
    __attribute__((cleanup(lock_release), unused)) held_lock held_lock_ = lock_take(mutex)

static inline pthread_mutex_t *lock_take(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void lock_release(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

/* For a service's fixed threads: ends the program rather than fail. `name` has up to 15 bytes. */
pthread_t thread_start(const char *name, void *(*run)(void *), void *argument);
