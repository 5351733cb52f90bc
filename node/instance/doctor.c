#include "instance/doctor.h"

#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "disk/admission.h"
#include "runtime/runtime.h"

static struct instance_check failed(const char *name, const struct error *err, const char *remedy)
{
    struct instance_check check = { .name = name };
    text_copy(check.detail, sizeof check.detail, err->message);
    text_copy(check.remedy, sizeof check.remedy, remedy);
    return check;
}

static struct instance_check check_cgroups(void)
{
    struct cgroup parent;
    struct error err;
    if (cgroup_find_parent(CGROUP_ROOT, &parent, &err) < 0)
        return failed("cgroups", &err, CGROUP_REMEDY);

    struct instance_check check = { .name = "cgroups", .ok = true };
    snprintf(check.detail, sizeof check.detail, "version %d", parent.is_v2 ? 2 : 1);
    return check;
}

static struct instance_check check_disk(const char *dir)
{
    static const char remedy[] = "free some space, or choose another --dir";

    auto_free char *copy = xstrdup(text_is_empty(dir) ? "." : dir);
    char *existing = copy;
    while (access(existing, F_OK) < 0 && strlen(existing) > 1)
        existing = dirname(existing);

    uint64_t free_mib = 0;
    struct error err;
    if (disk_free_mib(existing, &free_mib, &err) < 0)
        return failed("disk", &err, remedy);

    struct instance_check check = { .name = "disk", .ok = free_mib >= ADMISSION_FLOOR_MIB };
    snprintf(check.detail, sizeof check.detail, "%" PRIu64 " MiB free in %s", free_mib, existing);
    text_copy(check.remedy, sizeof check.remedy, check.ok ? "" : remedy);
    return check;
}

static struct instance_check check_runtime(const struct runtime_ops *ops,
                                           const struct runtime_config *paths)
{
    const char *remedy = "";
    struct error err;
    struct runtime *runtime = ops->open(paths, &remedy, &err);
    if (!runtime)
        return failed(ops->name, &err, remedy);

    struct instance_check check = { .name = ops->name, .ok = true };
    snprintf(check.detail, sizeof check.detail, "%s%s", runtime->version,
             ops->shares_kernel ? "; shares the host's kernel, so only used when asked for" : "");
    if (runtime->slow_because)
        snprintf(check.detail, sizeof check.detail, "%s; slow, so only used when asked for: %s",
                 runtime->version, runtime->slow_because);
    ops->close(runtime);
    return check;
}

void instance_doctor(const struct instance_host_config *config, instance_check_fn *report,
                     void *context)
{
    struct instance_check check = check_cgroups();
    report(&check, context);
    check = check_disk(config->dir);
    report(&check, context);

    struct runtime_config paths = {
        .node_dir = config->dir,
        .cache_dir = config->cache_dir,
        .bin_dir = config->bin_dir,
    };
    for (const struct runtime_ops *const *ops = runtime_table; *ops; ops++) {
        check = check_runtime(*ops, &paths);
        check.is_runtime = true;
        report(&check, context);
    }
}
