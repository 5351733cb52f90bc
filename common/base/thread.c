#include "base/thread.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"

pthread_t thread_start(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, run, argument);
    if (failure) {
        log_error("start the %s thread: %s", name, strerror(failure));
        abort();
    }
    pthread_setname_np(thread, name);
    return thread;
}
