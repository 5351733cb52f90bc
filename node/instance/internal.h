/* The insides of hosts and instances, for the rest of instance/. */
#pragma once

#include <sys/queue.h>

#include "disk/admission.h"
#include "instance/instance.h"
#include "instance/record.h"
#include "runtime/runtime.h"

#define HOST_MAX_RUNTIMES 4

struct host_runtime {
    struct runtime *runtime;
    struct runtime_abilities abilities;
};

struct instance_host {
    struct arena arena; /* holds the strings */
    struct runtime_config paths;
    const char *instances_dir;
    char boot_id[RECORD_BOOT_ID_SIZE];
    struct artifact_store *artifacts;
    struct network *network;
    const struct gpus *gpus;
    struct cgroup cgroup_parent;
    struct admission admission;

    /* Those on offer come first. The others only serve instances that an earlier agent made. */
    struct host_runtime runtimes[HOST_MAX_RUNTIMES];
    size_t offered_count, runtime_count;

    pthread_mutex_t lock; /* guards `open` and the opening of runtimes */
    LIST_HEAD(, instance) open;
};

struct instance {
    struct instance_host *host;
    const struct host_runtime *driver;
    LIST_ENTRY(instance) link;
    char id[INSTANCE_ID_SIZE];
    char *dir;
    char *console;
    struct machine machine;
    int death_fd;
    int console_fd; /* held open so that the console's text outlives the machine */

    pthread_mutex_t lock; /* guards the rest */
    struct instance_record record;
    uint64_t use_count;
    bool is_dozing;
    enum instance_death death;
    char death_detail[400];
};

/* ERR_INVALID, saying why, if `name` is not on offer. */
const struct host_runtime *host_offered_runtime(struct instance_host *host, const char *name,
                                                struct error *err);
/* On offer or not. */
const struct host_runtime *host_any_runtime(struct instance_host *host, const char *name,
                                            struct error *err);
bool host_has_open(struct instance_host *host, const char *id);

/* An open handle, which takes over the promise that admission made. Touches nothing on the host. */
struct instance *instance_new(struct instance_host *host, const struct host_runtime *driver,
                              const char *id, const struct instance_record *record);
/* What admission sets aside for a machine of this size. */
uint64_t instance_promise_mib(const struct resources *resources);
int instance_open_console(struct instance *instance, struct error *err);
/* Begins to watch the recorded process, which may be dead already. */
int instance_watch(struct instance *instance, struct error *err);
/* Writes the record. The caller holds the lock, or is alone with the instance. */
int instance_remember(struct instance *instance, struct error *err);
/* Removes all that the instance in `instances_dir`/`id` has on the host. `network` may be NULL. */
int instance_remove(const char *instances_dir, const char *id, struct network *network,
                    struct error *err);
