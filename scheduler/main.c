#include "base/daemon.h"
#include "base/fd.h"
#include "base/settings.h"
#include "figures.h"
#include "scheduler.h"

#define PROGRAM "paddock-scheduler"
#define AT(member) offsetof(struct scheduler_settings, member)

static const struct setting settings[] = {
    { "database-url", SETTING_SECRET, AT(database_url), NULL,
      "Postgres, as a URL or a libpq connection string", .required = true },
    { "region", SETTING_TEXT, AT(region), "local", "The region to lead", "NAME" },
    { "memory-overcommit", SETTING_PERCENT, AT(memory_overcommit_percent), "400",
      "How much memory to promise sandboxes, as a percentage of a node's", "PERCENT", .min = 1,
      .max = 10000 },
    { "cpu-overcommit", SETTING_PERCENT, AT(cpu_overcommit_percent), "0",
      "The same for CPUs; 0 sets no limit", "PERCENT", .max = 1000000 },
    { "node-grace", SETTING_DURATION, AT(node_grace_ms), "15m",
      "How long a node may be silent before its sandboxes are lost; 0 is for ever" },
    { "capacity-wait", SETTING_DURATION, AT(capacity_wait_ms), "10s",
      "How long a new or resumed sandbox waits for room before it is refused" },
    { "artifact-grace", SETTING_DURATION, AT(artifact_grace_ms), "1m",
      "How long a snapshot that nothing refers to stays on disk" },
    { "history", SETTING_DURATION, AT(history_ms), "30d",
      "How long ended sandboxes and their logs are remembered" },
    { "audit-retention", SETTING_DURATION, AT(audit_ms), "90d",
      "How long the audit trail is kept" },
    { "usage-retention", SETTING_DURATION, AT(usage_ms), "400d", "How long usage is kept" },
    METRICS_LISTEN_SETTING(AT(metrics_listen)),
    { "verbose", SETTING_SWITCH, AT(verbose), NULL, "Log in detail" },
    { 0 },
};

static const struct usage usage = {
    .command = PROGRAM,
    .summary =
        "Places sandboxes on nodes and carries operations to them. One leads each region;\n"
        "any others stand by.",
    .settings = settings,
};

static int run(int argc, char **argv, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct scheduler scheduler = { 0 };
    int result = settings_parse(&usage, argc, argv, &arena, &scheduler.settings, NULL, err);
    if (result != 0)
        return result;
    /* A fork's snapshot has no reference between its making and its first child. */
    if (scheduler.settings.artifact_grace_ms < 1000)
        return error_set(err, ERR_INVALID, "--artifact-grace must be at least 1s");
    if (scheduler.settings.audit_ms == 0 || scheduler.settings.usage_ms == 0)
        return error_set(err, ERR_INVALID, "--audit-retention and --usage-retention cannot be 0");

    auto_fd int signals = -1;
    if (daemon_refuse_root(err) < 0 ||
        daemon_begin(PROGRAM, scheduler.settings.verbose, &signals, err) < 0)
        return -1;
    auto_endpoint struct endpoint *endpoint = NULL;
    if (endpoint_start(scheduler.settings.metrics_listen, figures_begin(scheduler.settings.region),
                       &endpoint, err) < 0)
        return -1;
    return scheduler_run(&scheduler, signals, err);
}

int main(int argc, char **argv)
{
    struct error err;
    return daemon_exit_status(PROGRAM, run(argc, argv, &err), &err);
}
