#include <errno.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/folder.h"
#include "build/builder.h"
#include "net/network.h"

static void end_sandbox(const struct record *stored, void *folder)
{
    struct record record = *stored;
    if (record.state != CONTROL__STATE__ENDED) {
        record_end(&record, "killed", "its node was purged");
        record_revise(&record);
    } else if (!record.is_unreported) {
        return;
    }
    node_folder_report(folder, &record);
}

static int purge_folder(struct node_folder *folder, struct error *err)
{
    if (record_for_each(folder->records, end_sandbox, folder, err) < 0)
        return error_wrap(err, "%s", folder->path);

    /* Each step is tried even if one before it has failed. */
    struct error later;
    int result = instance_purge(folder->path, err);
    result |= builder_purge(folder->path, folder->journal, result ? &later : err);
    result |= network_purge(folder->network_path, result ? &later : err);
    result |= node_folder_collect(folder, NULL, NULL, result ? &later : err);
    return result;
}

int agent_purge(const struct agent_config *config, struct error *err)
{
    if (access(config->dir, F_OK) < 0 && errno == ENOENT)
        return 0;
    struct node_folder *folder = node_folder_open(config->dir, config->cache_dir, err);
    if (!folder)
        return -1;
    int result = purge_folder(folder, err);
    node_folder_close(folder);
    return result;
}
