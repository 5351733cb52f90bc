/* paddock-node: runs the sandboxes of one host. */
#include <libgen.h>
#include <nng/nng.h>
#include <signal.h>
#include <sodium.h>
#include <unistd.h>

#include "agent/agent.h"
#include "base/daemon.h"
#include "base/fd.h"
#include "base/settings.h"
#include "base/text.h"
#include "doctor.h"

#define PROGRAM "paddock-node"

struct options {
    struct agent_config agent;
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
    { "id", SETTING_TEXT, AT(agent.id), NULL, "The id that the node is registered under", "ID",
      .required = true },
    { "credential", SETTING_SECRET, AT(agent.credential), NULL,
      "The credential that the node is registered with", "TEXT", .required = true },
    { "control", SETTING_TEXT, AT(agent.control), NULL,
      "Where the scheduler calls: ipc://PATH or tcp://HOST:PORT", "URL", .required = true },
    { "stream", SETTING_TEXT, AT(agent.stream), NULL,
      "Where the API opens streams: unix:PATH or HOST:PORT", "ADDRESS", .required = true },
    { "socket-group", SETTING_INT, AT(agent.socket_group), "0",
      "The group that may use those two, if they are files", "GID", .max = INT32_MAX },
    { "runtime", SETTING_TEXT, AT(agent.runtime), NULL,
      "The default runtime: microvm, gvisor or container; unset, the best that works", "NAME" },
    { "extra-runtimes", SETTING_TEXT, AT(agent.extra_runtimes), NULL,
      "Runtimes of weaker isolation to offer as well, comma-separated", "NAMES" },
    { "disk-overcommit", SETTING_INT, AT(agent.disk_overcommit), NULL,
      "How many times the free disk space sandboxes may be promised", "N", .min = 1, .max = 10000 },
    { "workers", SETTING_INT, AT(agent.workers), NULL,
      "Starts that may run at once, and likewise saves and removals; unset, two per CPU", "N",
      .min = 1, .max = 1024 },
    { "egress-allow", SETTING_TEXT, AT(agent.egress_allow), NULL,
      "Private ranges that sandboxes may reach, comma-separated", "CIDRS" },
    { "egress-deny", SETTING_TEXT, AT(agent.egress_deny), NULL,
      "Further ranges to close, such as a control plane on public addresses", "CIDRS" },
    { "dns", SETTING_TEXT, AT(agent.dns), NULL,
      "Resolvers as ADDRESS[:PORT], comma-separated; unset, those of /etc/resolv.conf", "LIST" },
    { "verbose", SETTING_SWITCH, AT(verbose), NULL, "Log every operation and its duration" },
    { 0 },
};

static const struct setting purge_settings[] = {
    { "dir", SETTING_TEXT, AT(agent.dir), NULL, DIR_HELP, "DIR", .required = true },
    CACHE_DIR_SETTING,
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

static int serve(const struct options *options, struct error *err)
{
    auto_fd int signals = -1;
    if (require_root(err) < 0 || daemon_begin(PROGRAM, options->verbose, &signals, err) < 0)
        return -1;
    struct agent *agent = agent_start(&options->agent, err);
    if (agent) {
        while (daemon_next_signal(signals) == SIGHUP)
            continue;
        agent_stop(agent);
    }
    nng_fini();
    return agent ? 0 : -1;
}

static int purge(const struct options *options, struct error *err)
{
    auto_fd int signals = -1;
    if (require_root(err) < 0 || daemon_begin(PROGRAM, false, &signals, err) < 0)
        return -1;
    return agent_purge(&options->agent, err);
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
      { PROGRAM, NULL,
        "Runs the sandboxes of one host. Also: " PROGRAM " purge, " PROGRAM " doctor",
        serve_settings },
      serve },
    { "purge",
      { PROGRAM " purge", NULL,
        "Ends every sandbox of a stopped node, and removes all that it made on the host",
        purge_settings },
      purge },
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
