/* Tools that make, time and end the bound sandbox. */
#include "base/text.h"
#include "mcp/bound/tools.h"
#include "service/binding.h"

static const char *phase_of(const struct sandbox *sandbox)
{
    const Control__Status *status = sandbox->status;
    if (sandbox->unreachable_ms)
        return "Unknown";
    switch (status->state) {
    case CONTROL__STATE__STARTING:
        return "Pending";
    case CONTROL__STATE__RUNNING:
        return "Ready";
    case CONTROL__STATE__PAUSED:
        return *status->detail ? "RestoreFailed" : "Paused";
    default:
        return "NotReady";
    }
}

const struct shape phase_shape[] = {
    { "name", SHAPE_TEXT },
    { "phase", SHAPE_TEXT },
    { "runtime", SHAPE_TEXT },
    { "created_at", SHAPE_TEXT },
    { "idle_timeout_seconds", SHAPE_INT },
    { "on_idle", SHAPE_TEXT },
    { "max_lifetime_seconds", SHAPE_INT },
    { "deadline_at", SHAPE_TEXT, OPTIONAL },
    { 0 },
};

/* In the order of control.Expiry. */
static const char *const idle_actions[] = { "delete", "pause", NULL };

json_t *view_phase(const struct sandbox *sandbox)
{
    const Control__Status *status = sandbox->status;
    const Control__Policy *policy = status->policy;
    bool has_deadline = status->state == CONTROL__STATE__RUNNING && status->deadline_ms;
    const struct member members[] = {
        { "name", json_of_text(sandbox->name) },
        { "phase", json_string(phase_of(sandbox)) },
        { "runtime", json_of_text(status->runtime) },
        { "created_at", json_of_time(sandbox->created_us / 1000) },
        { "idle_timeout_seconds", json_integer(policy->idle_timeout_s) },
        { "on_idle", json_string(idle_actions[policy->on_idle != CONTROL__EXPIRY__KILL]) },
        { "max_lifetime_seconds", json_integer(policy->max_lifetime_s) },
        { "deadline_at", has_deadline ? json_of_time(status->deadline_ms) : NULL },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

static json_t *run_get(struct call *call, UNUSED void *args, struct error *err)
{
    struct sandbox sandbox;
    return bound_find(call, &sandbox, err) < 0 ? NULL : view_phase(&sandbox);
}

const struct tool bound_get_tool = {
    .name = "get_sandbox",
    .title = "Describe the sandbox",
    .description =
        "Report the sandbox's phase, without waking it. Ready: run commands now. Paused: carry "
        "on, the next call wakes it. Pending, NotReady or Unknown: wait a few seconds and check "
        "again. RestoreFailed: it will not recover, so delete it and create another.",
    .hints = READ_ONLY,
    .action = &sandbox_get_action,
    .fields = no_fields,
    .result = phase_shape,
    .run = run_get,
};

/* clang-format off */
#define WINDOW_FIELDS(at)                                                                          \
    TIMER_FIELD(at, "idle_timeout_seconds", idle_timeout_s,                                        \
                "Seconds without a call or connection until it is idle; 900 at first, 0: never."), \
    { "on_idle", FIELD_CHOICE, (at) + offsetof(struct timer_args, on_idle),                        \
      "What idleness does; pause at first.", .choices = idle_actions },                            \
    TIMER_FIELD(at, "max_lifetime_seconds", max_lifetime_s,                                        \
                "Seconds from creation until it is deleted, paused or not; 0: never.")
/* clang-format on */

static const struct field create_fields[] = {
    { "name", FIELD_TEXT, offsetof(struct create_args, name),
      "Not needed: it can only be the name that the connection has." },
    WINDOW_FIELDS(offsetof(struct create_args, timers)),
    { 0 },
};

static json_t *run_create(struct call *call, void *untyped, struct error *err)
{
    struct create_args *args = untyped;
    const char *name = tool_client(call)->sandbox_name;
    if (!text_is_empty(args->name) && !text_equal(args->name, name)) {
        tool_advise(call, "Leave name out.");
        error_format(err, ERR_INVALID, "this connection is bound to the name '%s'", name);
        return NULL;
    }

    struct sandbox sandbox;
    args->name = name;
    tool_prepare_create(call, args);
    if (binding_create(call, args, tool_client(call)->may_choose_type, &sandbox, err) == 0)
        return view_phase(&sandbox);
    if (err->code == ERR_EXISTS)
        tool_advise(call, "Use it as it is: any call wakes it.");
    return NULL;
}

const struct tool bound_create_tool = {
    .name = "create_sandbox",
    .title = "Create the sandbox",
    .description =
        "Create the sandbox that this connection names, and return once it is usable. No argument "
        "is needed. It is kept until delete_sandbox.",
    .action = &sandbox_create_action,
    .fields = create_fields,
    .args_size = sizeof(struct create_args),
    .result = phase_shape,
    .run = run_create,
};

static json_t *run_pause(struct call *call, UNUSED void *args, struct error *err)
{
    struct sandbox sandbox;
    if (bound_find(call, &sandbox, err) < 0 ||
        sandbox_hold(call, &(struct pause_args){ sandbox.id }, &sandbox, err) < 0)
        return NULL;
    return view_phase(&sandbox);
}

const struct tool bound_pause_tool = {
    .name = "pause_sandbox",
    .title = "Pause the sandbox",
    .description = "Stop the sandbox, keeping its files and processes. The next call wakes it.",
    .hints = IDEMPOTENT,
    .action = &sandbox_pause_action,
    .fields = no_fields,
    .result = phase_shape,
    .run = run_pause,
};

static json_t *run_resume(struct call *call, UNUSED void *args, struct error *err)
{
    struct sandbox sandbox;
    return bound_enter(call, &sandbox, err) < 0 ? NULL : view_phase(&sandbox);
}

const struct tool bound_resume_tool = {
    .name = "resume_sandbox",
    .title = "Resume the sandbox",
    .description = "Wake the sandbox if it is paused, and return once it is ready.",
    .hints = IDEMPOTENT,
    .action = &sandbox_connect_action,
    .fields = no_fields,
    .result = phase_shape,
    .run = run_resume,
};

static json_t *run_retime(struct call *call, void *untyped, struct error *err)
{
    struct retime_args *args = untyped;
    struct sandbox sandbox;
    if (bound_enter(call, &sandbox, err) < 0)
        return NULL;

    /* Every sandbox runs under one timer or the other. */
    struct maybe_int idle_s = args->timers.idle_timeout_s;
    if (idle_s.set && !idle_s.value && !sandbox.status->deadline_ms)
        args->timers.timeout_s = tool_lasting_timeout(call, (struct maybe_int){ 0 });
    args->sandbox_id = sandbox.id;
    return sandbox_retime(call, args, &sandbox, err) < 0 ? NULL : view_phase(&sandbox);
}

const struct tool bound_keepalive_tool = {
    .name = "keepalive_sandbox",
    .title = "Keep the sandbox awake",
    .description = "Restart the idle timer, so that the sandbox runs on while you work elsewhere.",
    .hints = IDEMPOTENT,
    .action = &sandbox_keepalive_action,
    .fields = no_fields,
    .args_size = sizeof(struct retime_args),
    .result = phase_shape,
    .run = run_retime,
};

const struct tool bound_timeout_tool = {
    .name = "update_sandbox_timeout",
    .title = "Change the sandbox's timers",
    .description =
        "Change the idle and lifetime windows. Those that you leave out stay as they are. Without "
        "an idle timeout it gets a deadline an hour away instead, which pauses it.",
    .hints = DESTRUCTIVE | IDEMPOTENT,
    .action = &sandbox_retime_action,
    .fields = (const struct field[]){ WINDOW_FIELDS(offsetof(struct retime_args, timers)), { 0 } },
    .args_size = sizeof(struct retime_args),
    .result = phase_shape,
    .run = run_retime,
};

static json_t *run_delete(struct call *call, UNUSED void *args, struct error *err)
{
    struct sandbox sandbox;
    if (bound_find(call, &sandbox, err) < 0 ||
        sandbox_kill(call, &(struct sandbox_args){ sandbox.id }, err) < 0)
        return NULL;
    return json_pack("{ss sb}", "name", sandbox.name, "deleted", true);
}

const struct tool bound_delete_tool = {
    .name = "delete_sandbox",
    .title = "Delete the sandbox",
    .description = "Delete the sandbox and all that is in it. This cannot be undone.",
    .hints = DESTRUCTIVE | IDEMPOTENT,
    .action = &sandbox_kill_action,
    .fields = no_fields,
    .result = (const struct shape[]){ { "name", SHAPE_TEXT }, { "deleted", SHAPE_BOOL }, { 0 } },
    .run = run_delete,
};
