#include <sodium.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/id.h"
#include "base/text.h"
#include "instance/internal.h"
#include "runtime/container.h"

#define CONNECT_TIMEOUT_MS 25
#define MIN_MEMORY_MIB 32
#define MIN_DISK_MIB 16
#define MIN_PROCESSES 8

/* What is to be started, once the spec and the artifacts are weighed. */
struct plan {
    struct artifact *template;
    struct artifact *saved; /* NULL for a new disk */
    const struct host_runtime *driver;
    struct resources resources;
    bool restore_memory;
    json_t *devices; /* NULL without GPUs */
};

static void plan_release(struct plan *plan)
{
    artifact_free(plan->template);
    artifact_free(plan->saved);
    json_decref(plan->devices);
}

static int load_artifacts(struct instance_host *host, const char *id, struct plan *plan,
                          struct error *err)
{
    plan->template = artifact_load(host->artifacts, id, err);
    if (!plan->template || !plan->template->is_saved)
        return plan->template ? 0 : -1;

    plan->saved = plan->template;
    plan->template = artifact_load(host->artifacts, plan->saved->template_id, err);
    return plan->template ? 0 : error_wrap(err, "the template below %s", id);
}

static int choose_runtime(struct instance_host *host, const char *wanted, struct plan *plan,
                          struct error *err)
{
    const struct artifact *source = plan->saved ? plan->saved : plan->template;
    const char *name = host->runtimes[0].abilities.name;

    if (!text_is_empty(source->runtime))
        name = source->runtime;
    if (!text_is_empty(wanted)) {
        if (!text_is_empty(source->runtime) && !text_equal(wanted, source->runtime))
            return error_set(err, ERR_INVALID, "%s runs only on the %s runtime, not on %s",
                             source->id, source->runtime, wanted);
        name = wanted;
    }
    if (plan->devices && !text_equal(name, container_ops.name))
        return error_set(err, ERR_INVALID, "only a container can have GPUs, not %s", name);
    plan->driver = (plan->devices ? host_any_runtime : host_offered_runtime)(host, name, err);
    return plan->driver ? 0 : -1;
}

static int choose_resources(const struct instance_spec *spec, struct plan *plan, struct error *err)
{
    struct resources *resources = &plan->resources;

    *resources = plan->restore_memory ? plan->saved->resources : spec->resources;
    if (plan->saved)
        resources->disk_mib = plan->saved->resources.disk_mib; /* a disk keeps its size */

    if (resources->cpu_count < 1 || resources->memory_mib < MIN_MEMORY_MIB ||
        resources->disk_mib < MIN_DISK_MIB || resources->max_processes < MIN_PROCESSES)
        return error_set(err, ERR_INVALID,
                         "a sandbox needs at least 1 CPU, %d MiB of memory, %d MiB of disk and %d "
                         "processes",
                         MIN_MEMORY_MIB, MIN_DISK_MIB, MIN_PROCESSES);
    return 0;
}

static int make_plan(struct instance_host *host, const struct instance_spec *spec,
                     struct plan *plan, struct error *err)
{
    if (!text_is_empty(spec->gpu_ids) &&
        !(plan->devices = gpus_edits(host->gpus, spec->gpu_ids, err)))
        return -1;
    if (load_artifacts(host, spec->artifact_id, plan, err) < 0 ||
        choose_runtime(host, spec->runtime, plan, err) < 0)
        return -1;

    const char *version = plan->driver->abilities.version;
    plan->restore_memory = plan->saved && plan->saved->has_memory && !spec->drop_memory;
    if (plan->restore_memory && !text_equal(plan->saved->runtime_version, version))
        return error_set(err, ERR_CONFLICT, "its memory was saved by %s, and this node has %s",
                         plan->saved->runtime_version, version);
    return choose_resources(spec, plan, err);
}

static struct instance *new_instance(struct instance_host *host, const struct plan *plan)
{
    char id[INSTANCE_ID_SIZE];
    random_hex(id, sizeof id - 1);

    struct instance_record record = { .resources = plan->resources,
                                      .restored = plan->restore_memory };
    text_copy(record.runtime, sizeof record.runtime, plan->driver->abilities.name);
    text_copy(record.runtime_version, sizeof record.runtime_version,
              plan->driver->abilities.version);
    text_copy(record.template_id, sizeof record.template_id, plan->template->id);
    text_copy(record.boot_id, sizeof record.boot_id, host->boot_id);
    if (plan->restore_memory)
        text_copy(record.secret, sizeof record.secret, plan->saved->guest_secret);
    else
        random_hex(record.secret, sizeof record.secret - 1);

    auto_free char *cgroup_name = xasprintf("paddock-%s", id);
    cgroup_name_child(&host->cgroup_parent, cgroup_name, &record.cgroup);
    return instance_new(host, plan->driver, id, &record);
}

static int make_surroundings(struct instance *instance, const struct egress_policy *egress,
                             struct error *err)
{
    const struct runtime_ops *ops = instance->driver->runtime->ops;
    struct cgroup_limits limits = ops->host_limits(&instance->machine.resources);

    if (mkdir(instance->dir, 0700) < 0 || mkfifo(instance->console, 0600) < 0)
        return error_system(err, "make the sandbox's folder");
    if (instance_remember(instance, err) < 0 || instance_open_console(instance, err) < 0 ||
        cgroup_create(instance->machine.cgroup, &limits, err) < 0)
        return -1;
    return network_create(instance->host->network, instance->id, ops->device, egress, err);
}

static int run_machine(struct instance *instance, const struct instance_spec *spec,
                       const struct plan *plan, struct patience patience, struct error *err)
{
    const char *secret = instance->record.secret;
    uint8_t hash[crypto_hash_sha256_BYTES];
    char hash_hex[2 * sizeof hash + 1];
    crypto_hash_sha256(hash, (const uint8_t *)secret, strlen(secret));
    sodium_bin2hex(hash_hex, sizeof hash_hex, hash, sizeof hash);

    auto_free char *root_image = xasprintf("%s/%s", plan->template->dir, plan->template->root);
    struct launch launch = {
        .template = plan->template,
        .root_image = root_image,
        .saved = plan->saved,
        .restore_memory = plan->restore_memory,
        .egress = &spec->egress,
        .devices = plan->devices,
        .hostname = GUEST_HOSTNAME,
        .secret_hash = hash_hex,
        .patience = patience,
    };
    struct runtime *runtime = instance->driver->runtime;
    return runtime->ops->start(runtime, &instance->machine, &launch, &instance->record.pid, err);
}

static int await_guest(struct instance *instance, struct patience patience, struct error *err)
{
    /* Timeouts grow, or a guest that is always slower than the first could never answer. */
    for (int timeout_ms = CONNECT_TIMEOUT_MS, attempt = 1;; attempt++) {
        int64_t timeout_at = deadline_in(timeout_ms);
        auto_fd int probe = instance_connect(instance, timeout_ms, err);
        if (probe >= 0)
            return 0;
        if (err->code != ERR_UNAVAILABLE)
            return -1;
        if (deadline_left_ms(timeout_at) == 0)
            timeout_ms = MIN(timeout_ms + CONNECT_TIMEOUT_MS, 500);

        char detail[sizeof instance->death_detail];
        if (instance_death(instance, detail, sizeof detail) != INSTANCE_ALIVE)
            return error_set(err, ERR_INTERNAL, "%s", detail);
        if (patience_check(patience, err) < 0)
            return error_wrap(err, "wait for the guest");
        clock_sleep_ms(MIN(1 + attempt / 16, 20));
    }
}

static int bring_up(struct instance *instance, const struct instance_spec *spec,
                    const struct plan *plan, int cancel_fd, struct error *err)
{
    uint64_t saved_mib = plan->saved ? plan->saved->size_bytes / MIB : 0;
    struct patience patience = patience_for_mib(saved_mib, cancel_fd);

    if (make_surroundings(instance, &spec->egress, err) < 0 ||
        run_machine(instance, spec, plan, patience, err) < 0 || instance_watch(instance, err) < 0 ||
        instance_remember(instance, err) < 0)
        return -1;
    if (instance->driver->abilities.salvages_disk &&
        file_sync(AT_FDCWD, instance->host->instances_dir, err) < 0)
        return -1;
    return await_guest(instance, patience, err);
}

struct instance *instance_start(struct instance_host *host, const struct instance_spec *spec,
                                int cancel_fd, struct error *err)
{
    __attribute__((cleanup(plan_release))) struct plan plan = { 0 };
    if (make_plan(host, spec, &plan, err) < 0 ||
        admission_reserve(&host->admission, instance_promise_mib(&plan.resources), err) < 0)
        return NULL;

    struct instance *instance = new_instance(host, &plan);
    text_copy(instance->record.gpu_ids, sizeof instance->record.gpu_ids, spec->gpu_ids ?: "");
    text_copy(instance->record.lineage, sizeof instance->record.lineage, spec->lineage ?: "");
    if (bring_up(instance, spec, &plan, cancel_fd, err) == 0)
        return instance;
    instance_destroy(instance);
    return NULL;
}
