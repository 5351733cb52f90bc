/* paddock-node: runs the sandboxes of one host. */
#include <curl/curl.h>
#include <libgen.h>
#include <signal.h>
#include <sodium.h>
#include <unistd.h>

#include "agent/enrolment.h"
#include "agent/export.h"
#include "agent/figures.h"
#include "base/daemon.h"
#include "base/fd.h"
#include "base/settings.h"
#include "base/text.h"
#include "doctor.h"

#define PROGRAM "paddock-node"

struct options {
    struct agent_config agent;
    struct join_config join;
    struct export_config export;
    const char *metrics_listen;
    bool verbose, json;
};

#define AT(field) offsetof(struct options, field)
#define CACHE_DIR_SETTING                                                                          \
    {                                                                                              \
        "cache-dir", SETTING_TEXT, AT(agent.cache_dir), "/var/cache/paddock",                      \
            "Templates and tools, which nodes may share", "DIR"                                    \
    }
#define DIR_HELP "The node's own folder: records, disks and snapshots"

static const struct setting serve_settings[] = {
    { "dir", SETTING_TEXT, AT(agent.dir), NULL, DIR_HELP, "DIR", .required = true },
    CACHE_DIR_SETTING,
    { "join", SETTING_TEXT, AT(join.url), NULL, "The API of the fleet to be part of", "URL" },
    { "join-token", SETTING_SECRET, AT(join.token), NULL,
      "From `paddock node token`; needed the first time", "TOKEN" },
    { "join-ca", SETTING_TEXT, AT(join.ca_file), NULL,
      "The authorities to trust for that API, in place of the system's", "FILE" },
    { "name", SETTING_TEXT, AT(join.name), NULL,
      "What operators call the node; unset, the host's name", "NAME" },
    { "node-listen", SETTING_TEXT, AT(join.listen), NULL,
      "Where schedulers call, and APIs at the next port; unset, 0.0.0.0:7171", "HOST[:PORT]" },
    { "advertise", SETTING_TEXT, AT(join.advertise), NULL,
      "That place as they know it; unset, the address from which the API is reached",
      "HOST[:PORT]" },
    { "memory", SETTING_MIB, AT(agent.memory_mib), NULL,
      "Memory to offer sandboxes, before overcommit; unset, all", "MIB", .min = 128,
      .max = INT32_MAX },
    { "id", SETTING_TEXT, AT(agent.id), NULL,
      "Without --join, on the API's own machine: the id given to bootstrap", "ID" },
    { "credential", SETTING_SECRET, AT(agent.credential), NULL, "Likewise, its credential",
      "TEXT" },
    { "control", SETTING_TEXT, AT(agent.control), NULL,
      "Likewise, where the scheduler calls: ipc://PATH or tcp://127.0.0.1:PORT", "URL" },
    { "stream", SETTING_TEXT, AT(agent.stream), NULL,
      "Likewise, where the API opens streams: unix:PATH or 127.0.0.1:PORT", "ADDRESS" },
    { "socket-group", SETTING_INT, AT(agent.socket_group), "0",
      "The group that may use those two, if they are files", "GID", .max = INT32_MAX },
    { "runtime", SETTING_TEXT, AT(agent.runtime), NULL,
      "The default runtime: microvm, gvisor or container; unset, the best that works", "NAME" },
    { "extra-runtimes", SETTING_TEXT, AT(agent.extra_runtimes), NULL,
      "Runtimes of weaker isolation to offer as well, comma-separated", "NAMES" },
    { "cgroup-parent", SETTING_TEXT, AT(agent.cgroup_parent), NULL,
      "A top-level cgroup for sandboxes, in which they outlive the node's unit or container",
      "NAME" },
    { "disk-overcommit", SETTING_INT, AT(agent.disk_overcommit), NULL,
      "How many times the free disk space sandboxes may be promised", "N", .min = 1, .max = 10000 },
    { "pool", SETTING_INT, AT(agent.pool.size), "2",
      "Machines to keep started, of each template and size that is asked for; 0: none", "N",
      .max = 1024 },
    { "pool-idle", SETTING_DURATION, AT(agent.pool.idle_ms), "30m",
      "How long they are kept after the last request for their kind" },
    { "pool-spare-memory", SETTING_PERCENT, AT(agent.pool.spare_memory_percent), "15",
      "They are given up while less than this much of the host's memory is available", "PERCENT",
      .max = 100 },
    { "keep-ended", SETTING_DURATION, AT(agent.keep_ended_ms), "20m",
      "How long a sandbox's end is remembered, to refuse a start that arrives after its kill" },
    { "gpus", SETTING_TEXT, AT(agent.gpus.wanted), "all",
      "The NVIDIA GPUs to offer: all, none, or indexes and UUIDs, comma-separated", "LIST" },
    { "cdi-dirs", SETTING_TEXT, AT(agent.gpus.cdi_folders), "/etc/cdi,/var/run/cdi",
      "Where CDI files describe them; without any, the driver's own files are passed in", "DIRS" },
    { "gpu-root", SETTING_TEXT, AT(agent.gpus.driver_root), NULL,
      "The folder below which the driver is installed, if not /", "DIR" },
    { "storage", SETTING_TEXT, AT(agent.storage.url), NULL,
      "Where the region's nodes share templates, snapshots and paused sandboxes: "
      "s3://BUCKET[/PREFIX] or a folder; unset, they stay in --dir alone",
      "URL" },
    { "storage-endpoint", SETTING_TEXT, AT(agent.storage.endpoint), NULL,
      "The S3 server; unset, Amazon's", "URL" },
    { "storage-region", SETTING_TEXT, AT(agent.storage.region), NULL,
      "The bucket's region; unset, us-east-1", "NAME" },
    { "storage-access-key", SETTING_SECRET, AT(agent.storage.access_key), NULL,
      "The id of a key that may list, read, write and delete there", "ID" },
    { "storage-secret-key", SETTING_SECRET, AT(agent.storage.secret_key), NULL, "That key",
      "TEXT" },
    { "storage-ca", SETTING_PEM_FILE, AT(agent.storage.ca_file), NULL,
      "The authorities to trust for the S3 server, in place of the system's", "FILE" },
    { "keep-fetched", SETTING_DURATION, AT(agent.fetched_idle_ms), "24h",
      "How long an unused copy from there is kept" },
    { "workers", SETTING_INT, AT(agent.workers), NULL,
      "Starts that may run at once, and likewise saves and removals; unset, two per CPU", "N",
      .min = 1, .max = 1024 },
    { "egress-allow", SETTING_TEXT, AT(agent.egress_allow), NULL,
      "Private ranges that sandboxes may reach, comma-separated", "CIDRS" },
    { "egress-deny", SETTING_TEXT, AT(agent.egress_deny), NULL,
      "Further ranges to close, such as a control plane on public addresses", "CIDRS" },
    { "dns", SETTING_TEXT, AT(agent.dns), NULL,
      "Resolvers as ADDRESS[:PORT], comma-separated; unset, those of /etc/resolv.conf", "LIST" },
    { "builds", SETTING_INT, AT(agent.builds.at_once), "2", "Template builds that may run at once",
      "N", .min = 1, .max = 256 },
    { "build-cache", SETTING_MIB, AT(agent.builds.cache_mib), "20480",
      "Room for the cached steps of builds", "MIB", .max = INT32_MAX },
    { "import-space", SETTING_MIB, AT(agent.builds.import_mib), "16384",
      "Room to import one image, which takes up to four times its unpacked size", "MIB", .min = 64,
      .max = INT32_MAX },
    { "insecure-registries", SETTING_TEXT, AT(agent.builds.insecure_registries), NULL,
      "Registries as HOST[:PORT] that need no trusted certificate, comma-separated", "LIST" },
    { "registry-ca", SETTING_PEM_FILE, AT(agent.builds.registry_ca), NULL,
      "An authority to trust for registries, besides the host's", "FILE" },
    METRICS_LISTEN_SETTING(AT(metrics_listen)),
    { "verbose", SETTING_SWITCH, AT(verbose), NULL, "Log every stream, and its own tasks" },
    { 0 },
};

static const struct setting purge_settings[] = {
    { "dir", SETTING_TEXT, AT(agent.dir), NULL, DIR_HELP, "DIR", .required = true },
    CACHE_DIR_SETTING,
    { 0 },
};

static const struct setting export_settings[] = {
    { "dir", SETTING_TEXT, AT(agent.dir), NULL, DIR_HELP, "DIR", .required = true },
    CACHE_DIR_SETTING,
    { "to", SETTING_TEXT, AT(export.to), NULL,
      "The folder to make; on the same file system it takes next to no room", "DIR",
      .required = true, .flag_only = true },
    { "without-cache", SETTING_SWITCH, AT(export.leaves_out_cache), NULL,
      "Leave out the cache's images that snapshots stand on", .flag_only = true },
    { 0 },
};

static const struct setting doctor_settings[] = {
    { "dir", SETTING_TEXT, AT(agent.dir), "/var/lib/paddock", DIR_HELP, "DIR" },
    CACHE_DIR_SETTING,
    { "json", SETTING_SWITCH, AT(json), NULL, "Print JSON", .flag_only = true },
    { 0 },
};

static int require_root(struct error *err)
{
    return geteuid() == 0 ? 0 : error_set(err, ERR_FORBIDDEN, "this needs root: run it with sudo");
}

static int await_stop(struct agent *agent, const struct options *options, int signals,
                      struct error *err)
{
    auto_endpoint struct endpoint *endpoint = NULL;
    if (endpoint_start(options->metrics_listen, figures_source(agent), &endpoint, err) < 0)
        return -1;
    while (daemon_next_signal(signals) == SIGHUP)
        continue;
    return 0;
}

static int serve(const struct options *options, struct error *err)
{
    auto_fd int signals = -1;
    if (require_root(err) < 0 || daemon_begin(PROGRAM, options->verbose, &signals, err) < 0 ||
        node_folder_check_format(options->agent.dir, err) < 0)
        return -1;
    auto_arena struct arena arena = { 0 };
    struct agent_config config = options->agent;
    const struct join_config *join = &options->join;
    curl_global_init(CURL_GLOBAL_DEFAULT);
    int identified = join->url ? enrolment_apply(join, &config, &arena, err)
                               : enrolment_check_local(join, &config, err);
    struct agent *agent = identified < 0 ? NULL : agent_start(&config, err);
    int result = agent ? await_stop(agent, options, signals, err) : -1;
    if (agent)
        agent_stop(agent);
    curl_global_cleanup();
    return result;
}

static int purge(const struct options *options, struct error *err)
{
    auto_fd int signals = -1;
    if (require_root(err) < 0 || daemon_begin(PROGRAM, false, &signals, err) < 0)
        return -1;
    return agent_purge(&options->agent, err);
}

static int export(const struct options *options, struct error *err)
{
    struct export_config config = options->export;
    config.dir = options->agent.dir;
    config.cache_dir = options->agent.cache_dir;
    return require_root(err) < 0 ? -1 : export_node(&config, err);
}

static int doctor(const struct options *options, struct error *err)
{
    return doctor_run(&options->agent, options->json, err);
}

/* The first is the default. */
static const struct command {
    const char *name;
    struct usage usage;
    int (*run)(const struct options *options, struct error *err);
} commands[] = {
    { NULL,
      { PROGRAM, NULL, "Runs the sandboxes of one host. Also: " PROGRAM " purge, export and doctor",
        serve_settings },
      serve },
    { "purge",
      { PROGRAM " purge", NULL,
        "Ends every sandbox of a stopped node, and removes all that it made on the host",
        purge_settings },
      purge },
    { "export",
      { PROGRAM " export", NULL,
        "Copies what a backup needs of a node, running or not: a folder that a node can start in",
        export_settings },
      export },
    { "doctor",
      { PROGRAM " doctor", NULL, "Says which runtimes this host can run, why not, and the remedy",
        doctor_settings },
      doctor },
};

static int run(int argc, char **argv, struct error *err)
{
    const struct command *command = &commands[0];
    for (size_t i = 1; argc > 1 && i < ARRAY_LEN(commands); i++)
        if (text_equal(argv[1], commands[i].name))
            command = &commands[i];
    int skipped = command->name ? 1 : 0;

    auto_arena struct arena arena = { 0 };
    struct options options = { 0 };
    int parsed = settings_parse(&command->usage, argc - skipped, argv + skipped, &arena, &options,
                                NULL, err);
    if (parsed != 0)
        return parsed;

    auto_free char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        return error_system(err, "find this program's folder");
    options.agent.bin_dir = dirname(program);
    if (sodium_init() < 0)
        return error_set(err, ERR_INTERNAL, "libsodium failed to start");
    return command->run(&options, err);
}

int main(int argc, char **argv)
{
    struct error err;
    return daemon_exit_status(PROGRAM, run(argc, argv, &err), &err);
}
