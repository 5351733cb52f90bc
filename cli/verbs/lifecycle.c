#include "verbs/common.h"
#include "verbs/timers.h"

struct lifecycle_options {
    bool without_memory;
    const char *timeout;
};

#define OPTION(member) offsetof(struct lifecycle_options, member), .flag_only = true

static const struct setting pause_settings[] = {
    { "disk-only", SETTING_SWITCH, OPTION(without_memory),
      .help = "Keep only its files, so that resuming is a new boot" },
    { 0 },
};

static const struct setting resume_settings[] = {
    { "timeout", SETTING_TEXT, OPTION(timeout), .value_name = "TIME",
      .help = "The least time until its deadline (default: 5m)" },
    { "reboot", SETTING_SWITCH, OPTION(without_memory),
      .help = "Drop its saved memory, and boot from its files" },
    { 0 },
};

static const struct setting timer_settings[] = { TIMER_SETTINGS, { 0 } };

static int change_state(struct call *call, const char *suffix, struct error *err)
{
    const struct lifecycle_options *options = call->options;
    auto_json json_t *body = json_object();
    if (options->without_memory)
        json_object_set_new(body, "memory", json_false());
    if (put_duration(body, "timeout", options->timeout, "--timeout", err) < 0)
        return -1;
    return change_sandbox(call, suffix, body, err);
}

static int run_pause(struct call *call, struct error *err)
{
    return change_state(call, "/pause", err);
}

static int run_resume(struct call *call, struct error *err)
{
    return change_state(call, "/connect", err);
}

/* The second operand, if there is one, becomes `member`. */
static int change_time(struct call *call, const char *suffix, const char *member, struct error *err)
{
    auto_json json_t *body = json_object();
    if (put_duration(body, member, call->operands[1], "TIME", err) < 0)
        return -1;
    return change_sandbox(call, suffix, body, err);
}

static int run_timeout(struct call *call, struct error *err)
{
    return change_time(call, "/timeout", "timeout", err);
}

static int run_keepalive(struct call *call, struct error *err)
{
    return change_time(call, "/refreshes", "duration", err);
}

static int run_lifecycle(struct call *call, struct error *err)
{
    auto_json json_t *body = json_object();
    auto_json json_t *sandbox = NULL;
    if (timers_put(body, call->options, err) < 0)
        return -1;
    if (json_object_size(body) == 0)
        return error_set(err, ERR_INVALID, "nothing to change; see 'paddock lifecycle --help'");
    if (call_sandbox(call, "PATCH", "/lifecycle", body, &sandbox, err) < 0)
        return -1;
    if (call->json)
        json_print(sandbox);
    return 0;
}

const struct verb verb_pause = {
    .name = "pause",
    ONE_SANDBOX,
    .summary = "Put a sandbox to sleep, keeping its processes and files",
    .settings = pause_settings,
    .options_size = sizeof(struct lifecycle_options),
    .run = run_pause,
};

const struct verb verb_resume = {
    .name = "resume",
    ONE_SANDBOX,
    .summary = "Wake a paused sandbox",
    .settings = resume_settings,
    .options_size = sizeof(struct lifecycle_options),
    .run = run_resume,
};

const struct verb verb_timeout = {
    .name = "timeout",
    .operands = "SANDBOX TIME",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Move a sandbox's deadline to TIME from now, such as 30m or 1800",
    .run = run_timeout,
};

const struct verb verb_keepalive = {
    .name = "keepalive",
    .operands = "SANDBOX [TIME]",
    .min_operands = 1,
    .max_operands = 2,
    .summary =
        "Restart a sandbox's idle timer\n\n"
        "With a TIME, also keeps its deadline at least that far away.",
    .run = run_keepalive,
};

const struct verb verb_lifecycle = {
    .name = "lifecycle",
    ONE_SANDBOX,
    .summary = "Change when a sandbox pauses, wakes and ends",
    .settings = timer_settings,
    .options_size = sizeof(struct timer_options),
    .run = run_lifecycle,
};
