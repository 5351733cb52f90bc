/* Removing instances by their records, so that it works alike on whole ones and on remains. */
#include "base/file.h"
#include "base/folder.h"
#include "base/log.h"
#include "disk/mount.h"
#include "instance/internal.h"

static int remove_machine(const char *dir, const char *id, struct error *err)
{
    struct instance_record record;
    if (instance_record_read(dir, &record, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1; /* nothing is made before the record */

    const struct runtime_ops *ops = runtime_find(record.runtime);
    struct machine machine = { .id = id, .dir = dir };
    if (cgroup_destroy(&record.cgroup, err) < 0)
        return -1;
    return ops && ops->clean ? ops->clean(&machine, err) : 0;
}

int instance_remove(const char *instances_dir, const char *id, struct network *network,
                    struct error *err)
{
    /* The folder goes last: while it is there, a sweep will try again. */
    auto_free char *dir = xasprintf("%s/%s", instances_dir, id);
    if (remove_machine(dir, id, err) < 0 || (network && network_destroy(network, id, err) < 0) ||
        file_remove_tree(dir, err) < 0)
        return error_wrap(err, "remove instance %s", id);
    return 0;
}

/* Spares those that `host`, which may be NULL, has open. */
static int remove_all(const char *instances_dir, struct instance_host *host, struct error *err)
{
    struct network *network = host ? host->network : NULL;
    auto_arena struct arena arena = { 0 };
    char **ids = folder_names(&arena, instances_dir, err);
    if (!ids)
        return -1;

    int result = 0;
    for (; *ids; ids++) {
        struct error later;
        if (host && host_has_open(host, *ids))
            continue;
        log_info("removing instance %s", *ids);
        if (instance_remove(instances_dir, *ids, network, result < 0 ? &later : err) < 0)
            result = -1;
    }
    return result;
}

int instance_sweep(struct instance_host *host, struct error *err)
{
    return remove_all(host->instances_dir, host, err);
}

int instance_purge(const char *node_dir, struct error *err)
{
    auto_free char *instances_dir = xasprintf("%s/instances", node_dir);
    if (remove_all(instances_dir, NULL, err) < 0)
        return -1;
    return mount_purge_roots(node_dir, err);
}
