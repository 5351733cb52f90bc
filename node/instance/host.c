#include <stdlib.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "instance/internal.h"

static int read_boot_id(char out[RECORD_BOOT_ID_SIZE], struct error *err)
{
    auto_buffer struct buffer text = { 0 };
    if (file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", KIB, &text, err) < 0)
        return -1;
    text_copy(out, RECORD_BOOT_ID_SIZE, buffer_text(&text));
    return 0;
}

static const struct host_runtime *find_open(const struct instance_host *host, size_t count,
                                            const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (text_equal(host->runtimes[i].abilities.name, name))
            return &host->runtimes[i];
    }
    return NULL;
}

static const struct host_runtime *open_runtime(struct instance_host *host, const char *name,
                                               struct error *err)
{
    const struct host_runtime *known = find_open(host, host->runtime_count, name);
    if (known)
        return known;

    const struct runtime_ops *ops = runtime_find(name);
    if (!ops) {
        auto_buffer struct buffer names = { 0 };
        for (const struct runtime_ops *const *each = runtime_table; *each; each++)
            buffer_printf(&names, "%s%s", names.len ? ", " : "", (*each)->name);
        error_format(err, ERR_INVALID, "there is no runtime \"%s\", only %s", name, names.data);
        return NULL;
    }

    const char *remedy = "";
    struct runtime *runtime = ops->open(&host->paths, &remedy, err);
    if (!runtime) {
        error_format(err, ERR_UNSUPPORTED, "the %s runtime cannot run here: %s; %s", name,
                     err->message, remedy);
        return NULL;
    }
    host->runtimes[host->runtime_count] = (struct host_runtime){
        .runtime = runtime,
        .abilities = { .name = ops->name,
                       .version = runtime->version,
                       .own_kernel = !ops->shares_kernel,
                       .virtual_machine = ops->virtual_machine,
                       .saves_memory = ops->saves_memory,
                       .is_restless = ops->is_restless,
                       .salvages_disk = ops->salvage != NULL },
    };
    return &host->runtimes[host->runtime_count++];
}

static void demote_slow_default(struct instance_host *host)
{
    struct host_runtime first = host->runtimes[0];
    if (first.runtime->slow_because && host->runtime_count > 1) {
        host->runtimes[0] = host->runtimes[1];
        host->runtimes[1] = first;
    }
}

/* Those that the operator names must work. The others are offered if they do. */
static int open_runtimes(struct instance_host *host, const struct instance_host_config *config,
                         struct error *err)
{
    if (!text_is_empty(config->runtime) && !open_runtime(host, config->runtime, err))
        return -1;

    for (const struct runtime_ops *const *ops = runtime_table; *ops; ops++) {
        if (!(*ops)->shares_kernel && !open_runtime(host, (*ops)->name, err))
            log_info("%s", err->message);
    }
    if (host->runtime_count == 0)
        return -1; /* never a weaker one by default */
    if (text_is_empty(config->runtime))
        demote_slow_default(host);

    char *extras = arena_strdup(&host->arena, config->extra_runtimes);
    for (char *name; (name = strsep(&extras, ","));) {
        name = text_trim(name);
        if (*name && !open_runtime(host, name, err))
            return -1;
    }
    host->offered_count = host->runtime_count;
    return 0;
}

/* Helpers run in other folders than the agent's. */
static const char *absolute(struct arena *arena, const char *path)
{
    auto_free char *resolved = realpath(path, NULL);
    return arena_strdup(arena, resolved ? resolved : path);
}

static int host_init(struct instance_host *host, const struct instance_host_config *config,
                     struct error *err)
{
    if (folder_make(arena_printf(&host->arena, "%s/instances", config->dir), 0700, err) < 0)
        return -1;

    host->paths = (struct runtime_config){
        .node_dir = absolute(&host->arena, config->dir),
        .cache_dir = absolute(&host->arena, config->cache_dir),
        .bin_dir = absolute(&host->arena, config->bin_dir),
    };
    host->instances_dir = arena_printf(&host->arena, "%s/instances", host->paths.node_dir);
    admission_init(&host->admission, host->instances_dir,
                   config->disk_overcommit ? config->disk_overcommit : INSTANCE_DISK_OVERCOMMIT);

    if (read_boot_id(host->boot_id, err) < 0)
        return -1;
    if (config->cgroup_parent)
        host->cgroup_parent = *config->cgroup_parent;
    else if (cgroup_find_parent(CGROUP_ROOT, &host->cgroup_parent, err) < 0)
        return error_set(err, err->code, "%s; " CGROUP_REMEDY, err->message);
    return open_runtimes(host, config, err);
}

struct instance_host *instance_host_new(const struct instance_host_config *config,
                                        struct error *err)
{
    struct instance_host *host = xmalloc(sizeof *host);
    *host = (struct instance_host){
        .artifacts = config->artifacts,
        .network = config->network,
        .gpus = config->gpus,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };

    if (host_init(host, config, err) < 0) {
        instance_host_free(host);
        return NULL;
    }
    return host;
}

void instance_host_free(struct instance_host *host)
{
    if (!host)
        return;
    for (size_t i = 0; i < host->runtime_count; i++)
        host->runtimes[i].runtime->ops->close(host->runtimes[i].runtime);
    arena_release(&host->arena);
    free(host);
}

const struct runtime_abilities *instance_host_runtime(const struct instance_host *host,
                                                      size_t index)
{
    return index < host->offered_count ? &host->runtimes[index].abilities : NULL;
}

const struct host_runtime *host_offered_runtime(struct instance_host *host, const char *name,
                                                struct error *err)
{
    const struct host_runtime *runtime = find_open(host, host->offered_count, name);
    if (!runtime)
        error_format(err, ERR_INVALID, "this node does not offer the runtime \"%s\"", name);
    return runtime;
}

const struct host_runtime *host_any_runtime(struct instance_host *host, const char *name,
                                            struct error *err)
{
    pthread_mutex_lock(&host->lock);
    const struct host_runtime *runtime = open_runtime(host, name, err);
    pthread_mutex_unlock(&host->lock);
    return runtime;
}

bool host_has_open(struct instance_host *host, const char *id)
{
    pthread_mutex_lock(&host->lock);
    const struct instance *instance = LIST_FIRST(&host->open);
    while (instance && !text_equal(instance->id, id))
        instance = LIST_NEXT(instance, link);
    pthread_mutex_unlock(&host->lock);
    return instance != NULL;
}
