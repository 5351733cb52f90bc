/* Tools that pause, resume and retime a sandbox. */
#include "mcp/fleet/tools.h"

static json_t *run_pause(struct call *call, void *untyped, struct error *err)
{
    const struct pause_args *args = untyped;
    struct sandbox sandbox;
    if (sandbox_hold(call, args, &sandbox, err) < 0)
        return NULL;
    return view_sandbox(&sandbox);
}

const struct tool pause_tool = {
    .name = "sandbox_pause",
    .title = "Pause a sandbox",
    .description =
        "Stop a sandbox from running, keeping its files and processes. One that sandbox_create "
        "made wakes by itself on the next command or file call, unless memory was false.",
    .hints = IDEMPOTENT,
    .action = &sandbox_pause_action,
    .result = sandbox_shape,
    .run = run_pause,
};

static const struct field resume_fields[] = {
    SANDBOX_FIELD(struct connect_args),
    { "ttl_seconds", FIELD_SECONDS, offsetof(struct connect_args, timeout_s),
      "The deadline, if it has one, is then at least this many seconds away; an hour by default.",
      "timeout", 1, MAX_TIMER_S },
    { "memory", FIELD_BOOL, offsetof(struct connect_args, memory),
      "False drops its processes and boots it from its files." },
    { 0 },
};

static json_t *run_resume(struct call *call, void *untyped, struct error *err)
{
    struct connect_args *args = untyped;
    args->timeout_s = tool_lasting_timeout(call, args->timeout_s);
    struct sandbox sandbox;
    bool was_paused;
    if (sandbox_connect(call, args, &sandbox, &was_paused, err) < 0)
        return NULL;
    return view_sandbox(&sandbox);
}

const struct tool resume_tool = {
    .name = "sandbox_resume",
    .title = "Resume a sandbox",
    .description = "Make a paused sandbox run again, and return once it is ready.",
    .hints = IDEMPOTENT,
    .action = &sandbox_connect_action,
    .fields = resume_fields,
    .args_size = sizeof(struct connect_args),
    .result = sandbox_shape,
    .run = run_resume,
};

static json_t *run_retime(struct call *call, void *args, struct error *err)
{
    struct sandbox sandbox;
    return sandbox_retime(call, args, &sandbox, err) < 0 ? NULL : view_sandbox(&sandbox);
}

const struct tool timeout_tool = {
    .name = "sandbox_set_timeout",
    .title = "Change a sandbox's timers",
    .description =
        "Move a sandbox's deadline, sooner or later, with ttl_seconds, or change its other timers. "
        "Those that you leave out stay as they are.",
    .hints = DESTRUCTIVE,
    .action = &sandbox_retime_action,
    .result = sandbox_shape,
    .run = run_retime,
};
