#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "client/local.h"
#include "up/announce.h"
#include "up/cluster.h"
#include "up/postgres.h"
#include "up/process.h"
#include "up/requirements.h"
#include "up/verbs.h"

struct up_options {
    const char *dir;
    int64_t port;
    const char *runtime;
    const char *database_url;
    const char *cache_dir;
    int64_t metrics_port;
};

#define OPTION(member) offsetof(struct up_options, member)

static const struct setting settings[] = {
    { "dir", SETTING_TEXT, OPTION(dir), DEFAULT_CLUSTER_DIR, .value_name = "DIR",
      .help = "Where the cluster keeps its state" },
    { "port", SETTING_INT, OPTION(port), "7070", .min = 1024, .max = 65534,
      .help = "The HTTP port on 127.0.0.1; HTTPS takes the next one" },
    { "runtime", SETTING_TEXT, OPTION(runtime), .value_name = "NAME",
      .help = "microvm, gvisor or container (default: microvm where KVM works, else gvisor)" },
    { "database-url", SETTING_SECRET, OPTION(database_url), .value_name = "URL|@FILE",
      .help = "Use this Postgres database rather than a private one" },
    { "cache-dir", SETTING_TEXT, OPTION(cache_dir), DEFAULT_CACHE_DIR, .value_name = "DIR",
      .help = "Built images, which clusters share" },
    { "metrics-port", SETTING_INT, OPTION(metrics_port), .min = 1024, .max = 65534,
      .help =
          "Serve the scheduler's metrics at this port of 127.0.0.1, and the node's at the next" },
    { 0 },
};

/* Checks what the cluster needs, and fills in what that finds. */
static int prepare(const struct up_options *options, struct cluster *cluster, struct error *err)
{
    const struct layout *layout = cluster->layout;
    if (require_free_ports(cluster->port, cluster->metrics_port, err) < 0 ||
        require_cgroups(err) < 0 || require_template(options->cache_dir, err) < 0)
        return -1;

    auto_free char *cache_dir = realpath(options->cache_dir, NULL);
    if (!cache_dir)
        return error_system(err, "open %s", options->cache_dir);
    cluster->cache_dir = arena_strdup(layout->arena, cache_dir);
    cluster->database_url = options->database_url ?: postgres_url(layout);
    if (!options->database_url && postgres_find(layout, &cluster->postgres_bin_dir, err) < 0)
        return -1;
    if (account_for_services(&cluster->user, err) < 0)
        return -1;
    return secrets_load(layout, &cluster->secrets, err);
}

static int serve(const struct cluster *cluster, struct supervisor *supervisor, struct error *err)
{
    auto_fd int announcement = -1;
    if (cluster_start(cluster, supervisor, err) < 0)
        return err->code == ERR_CANCELLED ? 0 : -1;
    if (postgres_note_use(cluster->layout, cluster->postgres_bin_dir != NULL, err) < 0 ||
        announce_ready(cluster->layout, cluster->port, cluster->secrets.api_key, &announcement,
                       err) < 0)
        return -1;
    supervisor_keep_running(supervisor);
    return announce_withdraw(cluster->layout, err);
}

static int shut_down(struct supervisor *supervisor, struct error *err)
{
    int stopped = supervisor_stop(supervisor, err);
    pid_file_remove(layout_path(supervisor->layout, "run/up"));
    return cluster_clear(supervisor->layout, stopped < 0 ? &(struct error){ 0 } : err) < 0
               ? -1
               : stopped;
}

static int run_up(struct call *call, struct error *err)
{
    const struct up_options *options = call->options;
    struct layout layout;
    struct supervisor supervisor;
    struct cluster cluster = { &layout, (int)options->port, options->runtime,
                               .metrics_port = (int)options->metrics_port };
    auto_fd int lock = -1;

    if (!*options->dir)
        return error_set(err, ERR_INVALID, "--dir is empty");
    umask(022);
    if (require_root("up", err) < 0 || folder_make(options->dir, 0755, err) < 0 ||
        layout_init(&layout, call->arena, options->dir, err) < 0 ||
        require_trusted_folder(layout.dir, err) < 0 || require_disk_space(layout.dir, err) < 0 ||
        layout_make_folders(&layout, err) < 0)
        return -1;

    supervisor_init(&supervisor, &layout);
    if (layout_lock_for_up(&layout, &lock, err) < 0 || announce_withdraw(&layout, err) < 0 ||
        cluster_clear(&layout, err) < 0 || prepare(options, &cluster, err) < 0 ||
        pid_file_write(layout_path(&layout, "run/up"), getpid(), err) < 0)
        return -1;

    if (serve(&cluster, &supervisor, err) < 0) {
        shut_down(&supervisor, &(struct error){ 0 });
        return -1;
    }
    return shut_down(&supervisor, err);
}

const struct verb verb_up = {
    .name = "up",
    .summary =
        "Run a whole cluster on this machine, in the foreground\n\n"
        "Starts Postgres, the API, the scheduler and a node, and restarts any that dies.\n"
        "Ctrl-C stops them; sandboxes keep running, and the next 'up' adopts them.\n"
        "Other PADDOCK_* variables are passed on to the services.",
    .settings = settings,
    .options_size = sizeof(struct up_options),
    .local = true,
    .run = run_up,
};
