/* Keeps a few programs running. One thread; it takes over SIGCHLD and the signals that mean stop.
 */
#pragma once

#include <signal.h>

#include "up/launch.h"
#include "up/layout.h"

#define MAX_SERVICES 8

struct service {
    const char *name; /* also of its pid file and its log */
    struct launch launch;
    bool is_task;        /* is meant to end, and is not started again */
    int harmless_status; /* of a task: an exit status that counts as success, besides 0 */
    bool stops_last;     /* the others use it */
    /* Optional: clears away what a killed run left behind. */
    void (*tidy)(const struct service *service);
    const char *sockets; /* for `tidy` */

    /* The supervisor's own. */
    const char *pid_stem, *log_path;
    off_t log_start;
    pid_t pid; /* 0 while it is not running */
    int wait_status;
    int64_t started_at, restart_at, delay_ms;
};

struct supervisor {
    const struct layout *layout;
    sigset_t signals;
    struct service services[MAX_SERVICES];
    size_t count;
};

/* Each runs as root, and has no arguments yet. `program` is an absolute path. */
struct service service_of(struct arena *arena, const char *name, const char *program);
struct service task_of(struct arena *arena, const char *name, const char *program);

void supervisor_init(struct supervisor *supervisor, const struct layout *layout);
/* Copies `service` and starts it. */
int supervisor_start(struct supervisor *supervisor, const struct service *service,
                     struct error *err);

/*
 * While the cluster starts, these wait a moment, or until the task has succeeded. They fail when a
 * service ends, saying why, and with ERR_CANCELLED when we are told to stop.
 */
int supervisor_pause(struct supervisor *supervisor, struct error *err);
int supervisor_run_task(struct supervisor *supervisor, const struct service *task,
                        struct error *err);

/* Starts again whatever ends, until we are told to stop. */
void supervisor_keep_running(struct supervisor *supervisor);
/* Stops everything. Fails if a service did not end cleanly. */
int supervisor_stop(struct supervisor *supervisor, struct error *err);
/* Stops a service that an earlier supervisor left running. */
void supervisor_stop_orphan(const struct layout *layout, const char *name, int stop_signal);
