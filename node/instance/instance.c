/* The handle: opening, closing, and what it can tell. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/id.h"
#include "base/log.h"
#include "base/text.h"
#include "instance/internal.h"
#include "process/spawn.h"
#include "wire/guest.h"

/* The disk, and room for a pause image of disk and memory. */
uint64_t instance_promise_mib(const struct resources *resources)
{
    return 2 * resources->disk_mib + resources->memory_mib;
}

struct instance *instance_new(struct instance_host *host, const struct host_runtime *driver,
                              const char *id, const struct instance_record *record)
{
    struct instance *instance = xmalloc(sizeof *instance);
    *instance = (struct instance){
        .host = host,
        .driver = driver,
        .dir = xasprintf("%s/%s", host->instances_dir, id),
        .console = xasprintf("%s/%s/console", host->instances_dir, id),
        .death_fd = -1,
        .console_fd = -1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .record = *record,
    };
    text_copy(instance->id, sizeof instance->id, id);
    instance->machine = (struct machine){
        .id = instance->id,
        .dir = instance->dir,
        .console = instance->console,
        .cgroup = &instance->record.cgroup,
        .network = host->network,
        .resources = record->resources,
    };

    pthread_mutex_lock(&host->lock);
    LIST_INSERT_HEAD(&host->open, instance, link);
    pthread_mutex_unlock(&host->lock);
    return instance;
}

void instance_close(struct instance *instance)
{
    if (!instance)
        return;

    struct instance_host *host = instance->host;
    pthread_mutex_lock(&host->lock);
    LIST_REMOVE(instance, link);
    pthread_mutex_unlock(&host->lock);

    admission_return(&host->admission, instance_promise_mib(&instance->machine.resources));
    fd_release(&instance->death_fd);
    fd_release(&instance->console_fd);
    free(instance->console);
    free(instance->dir);
    free(instance);
}

void instance_abort(struct instance *instance)
{
    pidfd_send_signal(instance->death_fd, SIGKILL, NULL, 0);
    instance_rouse(instance);
}

void instance_destroy(struct instance *instance)
{
    if (!instance)
        return;

    struct instance_host *host = instance->host;
    struct error err;
    if (instance_remove(host->instances_dir, instance->id, host->network, &err) < 0)
        log_error("%s", err.message);
    instance_close(instance);
}

int instance_remember(struct instance *instance, struct error *err)
{
    /* After a reboot the record is of use only if there is a disk to salvage. */
    bool durable = instance->record.pid && instance->driver->abilities.salvages_disk;
    return instance_record_write(instance->dir, &instance->record, durable, err);
}

static bool host_rebooted(const struct instance *instance)
{
    return !text_equal(instance->record.boot_id, instance->host->boot_id);
}

int instance_open_console(struct instance *instance, struct error *err)
{
    instance->console_fd = open(instance->console, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (instance->console_fd < 0 && errno != ENOENT)
        return error_system(err, "open %s", instance->console);
    return 0;
}

int instance_watch(struct instance *instance, struct error *err)
{
    const struct instance_record *record = &instance->record;

    if (!host_rebooted(instance)) {
        instance->death_fd = pidfd_open(record->pid, 0);
        if (instance->death_fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
            return error_system(err, "watch the sandbox's process");
        /* The number may have gone to another process, but not to one in this cgroup. */
        if (instance->death_fd >= 0 && cgroup_has_process(&record->cgroup, record->pid))
            return 0;
    }
    fd_release(&instance->death_fd);
    instance->death_fd = eventfd(1, EFD_CLOEXEC);
    return instance->death_fd < 0 ? error_system(err, "make an event") : 0;
}

static int read_started(struct instance_host *host, const char *id, struct instance_record *record,
                        struct error *err)
{
    if (!id_is_valid(id) || strlen(id) >= INSTANCE_ID_SIZE)
        return error_set(err, ERR_NOT_FOUND, "there is no such instance");

    auto_free char *dir = xasprintf("%s/%s", host->instances_dir, id);
    if (instance_record_read(dir, record, err) < 0)
        return -1;
    return record->pid ? 0 : error_set(err, ERR_NOT_FOUND, "instance %s never started", id);
}

struct instance *instance_adopt(struct instance_host *host, const char *id, struct error *err)
{
    struct instance_record record;
    if (read_started(host, id, &record, err) < 0)
        return NULL;
    const struct host_runtime *driver = host_any_runtime(host, record.runtime, err);
    if (!driver)
        return NULL;

    admission_inherit(&host->admission, instance_promise_mib(&record.resources));
    struct instance *instance = instance_new(host, driver, id, &record);
    instance->is_dozing = driver->abilities.is_restless && !host_rebooted(instance); /* it may be */
    if (instance_open_console(instance, err) < 0 || instance_watch(instance, err) < 0) {
        instance_close(instance);
        return NULL;
    }

    /* Without its network a machine is out of reach for good, so it counts as dead. */
    if (network_adopt(host->network, id, err) < 0 && !host_rebooted(instance)) {
        log_warn("instance %s: %s", id, err->message);
        if (err->code != ERR_NOT_FOUND || cgroup_kill(&record.cgroup, err) < 0) {
            instance_close(instance);
            return NULL;
        }
    }
    return instance;
}

const char *instance_lineage(const struct instance *instance)
{
    return *instance->record.lineage ? instance->record.lineage : instance->id;
}

const char *instance_template_id(const struct instance *instance)
{
    return instance->record.template_id;
}

const char *instance_id(const struct instance *instance)
{
    return instance->id;
}

const struct runtime_abilities *instance_runtime(const struct instance *instance)
{
    return &instance->driver->abilities;
}

const struct resources *instance_resources(const struct instance *instance)
{
    return &instance->machine.resources;
}

bool instance_was_restored(const struct instance *instance)
{
    return instance->record.restored;
}

void instance_secret(struct instance *instance, char out[INSTANCE_SECRET_SIZE])
{
    pthread_mutex_lock(&instance->lock);
    memcpy(out, instance->record.secret, INSTANCE_SECRET_SIZE);
    pthread_mutex_unlock(&instance->lock);
}

int instance_set_secret(struct instance *instance, const char *secret, struct error *err)
{
    if (strlen(secret) >= INSTANCE_SECRET_SIZE)
        return error_set(err, ERR_INVALID, "the guest's secret is too long");

    pthread_mutex_lock(&instance->lock);
    text_copy(instance->record.secret, INSTANCE_SECRET_SIZE, secret);
    int result = instance_remember(instance, err);
    pthread_mutex_unlock(&instance->lock);
    return result;
}

int instance_connect(struct instance *instance, int timeout_ms, struct error *err)
{
    int fd = -1;
    instance_rouse(instance);
    if (network_connect(instance->host->network, instance->id, GUEST_PORT, timeout_ms, &fd, err) <
        0)
        return -1;
    return fd;
}

int instance_measure(struct instance *instance, struct instance_usage *out, struct error *err)
{
    struct cgroup_usage usage;
    if (cgroup_measure(instance->machine.cgroup, &usage, err) < 0)
        return -1;

    *out = (struct instance_usage){
        .cpu_us = usage.cpu_us,
        .memory_bytes = usage.memory_bytes,
        .gpus = gpus_usage(instance->host->gpus, instance->record.gpu_ids),
        .disk_bytes = instance->driver->runtime->ops->disk_bytes(&instance->machine),
        .oom_kills = usage.oom_kills,
        .refused_forks = usage.refused_forks,
    };
    return 0;
}

int instance_death_fd(const struct instance *instance)
{
    return instance->death_fd;
}

static enum instance_death examine_death(const struct instance *instance, char *detail, size_t size)
{
    const struct resources *resources = &instance->machine.resources;
    if (host_rebooted(instance)) {
        snprintf(detail, size, "the node's host was restarted");
        return INSTANCE_REBOOTED;
    }

    struct cgroup_usage usage = { 0 };
    cgroup_measure(instance->machine.cgroup, &usage, &(struct error){ 0 });
    if (usage.oom_kills) {
        snprintf(detail, size, "the sandbox ran out of its %" PRIu64 " MiB of memory",
                 resources->memory_mib);
        return INSTANCE_OOM;
    }

    auto_buffer struct buffer last_words = { 0 };
    auto_free char *crash_path = xasprintf("%s/" RUNTIME_CRASH_LOG, instance->dir);
    auto_fd int crash_log = open(crash_path, O_RDONLY | O_CLOEXEC);
    spawn_read_text(crash_log, &last_words);
    spawn_read_text(instance->console_fd, &last_words);
    if (last_words.len)
        snprintf(detail, size, "the sandbox stopped, saying: %s", text_trim(last_words.data));
    else if (usage.refused_forks)
        snprintf(detail, size, "the sandbox stopped after it exceeded its %" PRIu32 " processes",
                 resources->max_processes);
    else
        snprintf(detail, size, "the sandbox's first process or its %s runtime ended",
                 instance->record.runtime);
    return INSTANCE_CRASHED;
}

enum instance_death instance_death(struct instance *instance, char *detail, size_t detail_size)
{
    struct pollfd dead = { .fd = instance->death_fd, .events = POLLIN };
    if (poll(&dead, 1, 0) <= 0)
        return INSTANCE_ALIVE;

    pthread_mutex_lock(&instance->lock);
    if (instance->death == INSTANCE_ALIVE)
        instance->death =
            examine_death(instance, instance->death_detail, sizeof instance->death_detail);
    pthread_mutex_unlock(&instance->lock);

    snprintf(detail, detail_size, "%s", instance->death_detail);
    return instance->death;
}
