#include "service/lifecycle.h"

#include "service/operation.h"
#include "service/quota.h"
#include "store/revocations.h"

/* The least that E2B promises a sandbox that traffic has woken. */
#define WAKE_TIMEOUT_S 300

const char *const expiry_names[] = {
    [CONTROL__EXPIRY__KILL] = "kill",
    [CONTROL__EXPIRY__PAUSE] = "pause",
    [CONTROL__EXPIRY__PAUSE_DISK] = "pause_disk",
    NULL,
};

const char *expiry_name(Control__Expiry expiry)
{
    return (size_t)expiry < ARRAY_LEN(expiry_names) - 1 ? expiry_names[expiry] : "unknown";
}

#define AT(member) offsetof(struct retime_args, member)

static const struct field retime_fields[] = {
    SANDBOX_FIELD(struct retime_args),
    TIMER_FIELDS(AT(timers)),
    { "auto_resume", FIELD_BOOL, AT(timers.auto_resume), "Whether traffic wakes it when paused." },
    { 0 },
};

static const struct field timeout_fields[] = {
    SANDBOX_FIELD(struct retime_args),
    { "timeout", FIELD_SECONDS, AT(timers.timeout_s),
      "Seconds from now; may be sooner than before.", .min = 1, .max = MAX_TIMER_S,
      .required = true },
    { 0 },
};

static const struct field keepalive_fields[] = {
    SANDBOX_FIELD(struct retime_args),
    { "duration", FIELD_SECONDS, AT(at_least_s), "Also keeps the deadline this many seconds away.",
      .max = MAX_TIMER_S },
    { 0 },
};

static const struct field retention_fields[] = {
    SANDBOX_FIELD(struct retime_args),
    RETENTION_FIELD(AT(timers), .required = true),
    { 0 },
};

static const struct field pause_fields[] = {
    SANDBOX_FIELD(struct pause_args),
    { "memory", FIELD_BOOL, offsetof(struct pause_args, memory),
      "False keeps only the disk, so that resuming is a new boot." },
    { "requireHealthyGuest", FIELD_UNBUILT, .audience = FOR_REST },
    { 0 },
};

static const struct field connect_fields[] = {
    SANDBOX_FIELD(struct connect_args),
    { "ttl_seconds", FIELD_SECONDS, offsetof(struct connect_args, timeout_s),
      "The deadline, if it has one, is then at least this many seconds away; 300 by default.",
      .rest_name = "timeout", .min = 1, .max = MAX_TIMER_S },
    { "memory", FIELD_BOOL, offsetof(struct connect_args, memory),
      "False drops a paused sandbox's memory and boots it from its disk." },
    { "cpuCount", FIELD_UNBUILT, .audience = FOR_REST },
    { "memoryMB", FIELD_UNBUILT, .audience = FOR_REST },
    { 0 },
};

const struct action sandbox_retime_action = {
    "sandbox.retime", "Change a sandbox's timers.", SCOPE_SANDBOX_WRITE,
    retime_fields,    sizeof(struct retime_args),
};
const struct action sandbox_timeout_action = {
    "sandbox.timeout", "Set a sandbox's deadline.", SCOPE_SANDBOX_WRITE,
    timeout_fields,    sizeof(struct retime_args),
};
const struct action sandbox_keepalive_action = {
    "sandbox.keepalive", "Restart a sandbox's idle timer.", SCOPE_SANDBOX_WRITE,
    keepalive_fields,    sizeof(struct retime_args),
};
const struct action sandbox_retention_action = {
    "sandbox.retention",        "Set how long a sandbox is kept while paused.",
    SCOPE_SANDBOX_WRITE,        retention_fields,
    sizeof(struct retime_args),
};
const struct action sandbox_pause_action = {
    "sandbox.pause",           "Pause a sandbox, keeping its processes and files.",
    SCOPE_SANDBOX_WRITE,       pause_fields,
    sizeof(struct pause_args),
};
const struct action sandbox_connect_action = {
    "sandbox.connect",           "Get a sandbox's tokens, resuming it if it is paused.",
    SCOPE_SANDBOX_WRITE,         connect_fields,
    sizeof(struct connect_args),
};
const struct action sandbox_kill_action = {
    "sandbox.kill", "End a sandbox and delete its files.", SCOPE_SANDBOX_WRITE,
    sandbox_fields, sizeof(struct sandbox_args),
};

/* Each timer is a oneof, whose case says that it is present. */
#define COPY_IF_SET(retime, group, member, GROUP_MEMBER, maybe)                                    \
    do {                                                                                           \
        if ((maybe).set) {                                                                         \
            (retime)->group##_case = CONTROL__RETIME__##GROUP_MEMBER;                              \
            (retime)->member = (maybe).value;                                                      \
        }                                                                                          \
    } while (0)

static void fill_retime(Control__Retime *retime, const struct retime_args *args)
{
    const struct timer_args *timers = &args->timers;
    COPY_IF_SET(retime, deadline, at_least_s, DEADLINE_AT_LEAST_S, args->at_least_s);
    COPY_IF_SET(retime, deadline, timeout_s, DEADLINE_TIMEOUT_S, timers->timeout_s);
    COPY_IF_SET(retime, deadline_action, on_deadline, DEADLINE_ACTION_ON_DEADLINE,
                timers->on_timeout);
    COPY_IF_SET(retime, idle, idle_timeout_s, IDLE_IDLE_TIMEOUT_S, timers->idle_timeout_s);
    COPY_IF_SET(retime, idle_action, on_idle, IDLE_ACTION_ON_IDLE, timers->on_idle);
    COPY_IF_SET(retime, lifetime, max_lifetime_s, LIFETIME_MAX_LIFETIME_S, timers->max_lifetime_s);
    COPY_IF_SET(retime, retention, paused_retention_s, RETENTION_PAUSED_RETENTION_S,
                timers->paused_retention_s);
    COPY_IF_SET(retime, waking, auto_resume, WAKING_AUTO_RESUME, timers->auto_resume);
    COPY_IF_SET(retime, waiting, idle_waits_for_commands, WAITING_IDLE_WAITS_FOR_COMMANDS,
                timers->idle_waits);
}

int policy_check_waking(const Control__Policy *policy, struct error *err)
{
    if (policy->auto_resume && policy_drops_memory(policy))
        return error_set(err, ERR_INVALID,
                         "autoResume needs pauses that keep memory, not pause_disk or "
                         "autoPauseMemory: false");
    return 0;
}

static int check_retimed(const Control__Policy *now, const struct timer_args *changes,
                         struct error *err)
{
    Control__Policy policy = *now;
    policy.on_deadline = VALUE_OR(changes->on_timeout, now->on_deadline);
    policy.on_idle = VALUE_OR(changes->on_idle, now->on_idle);
    policy.auto_resume = VALUE_OR(changes->auto_resume, now->auto_resume);
    return policy_check_waking(&policy, err);
}

int sandbox_retime(struct call *call, const struct retime_args *args, struct sandbox *out,
                   struct error *err)
{
    Control__Retime retime = CONTROL__RETIME__INIT;
    fill_retime(&retime, args);
    Control__Operation operation = OPERATION(RETIME, retime, &retime);

    struct maybe_int at_least_s = { args->at_least_s.value > 0, args->at_least_s.value };
    if (sandbox_find(call, args->sandbox_id, out, err) < 0 ||
        check_retimed(out->status->policy, &args->timers, err) < 0 ||
        quota_check_timeout(&call->caller, args->timers.timeout_s, err) < 0 ||
        quota_check_timeout(&call->caller, at_least_s, err) < 0 ||
        operation_run(call, (struct intent){ out->id, &operation }, err) < 0)
        return -1;
    return sandbox_recall(call, out->id, out, err);
}

int sandbox_pause(struct call *call, const struct pause_args *args, struct error *err)
{
    Control__Pause pause = CONTROL__PAUSE__INIT;
    pause.disk_only = !VALUE_OR(args->memory, true);
    Control__Operation operation = OPERATION(PAUSE, pause, &pause);

    struct sandbox sandbox;
    if (sandbox_find(call, args->sandbox_id, &sandbox, err) < 0)
        return -1;
    return operation_run(call, (struct intent){ sandbox.id, &operation }, err);
}

int sandbox_hold(struct call *call, const struct pause_args *args, struct sandbox *out,
                 struct error *err)
{
    struct error failure = { 0 };
    bool failed = sandbox_pause(call, args, &failure) < 0;
    if (sandbox_find(call, args->sandbox_id, out, err) < 0)
        return -1;
    if (failed && (failure.code != ERR_CONFLICT || out->status->state != CONTROL__STATE__PAUSED))
        return error_set(err, failure.code, "%s", failure.message);
    return 0;
}

int sandbox_connect(struct call *call, const struct connect_args *args, struct sandbox *out,
                    bool *resumed, struct error *err)
{
    Control__Resume resume = CONTROL__RESUME__INIT;
    resume.timeout_s = quota_timeout(&call->caller, args->timeout_s, DEFAULT_TIMEOUT_S);
    resume.reboot = !VALUE_OR(args->memory, true);
    Control__Operation operation = OPERATION(RESUME, resume, &resume);

    if (sandbox_find(call, args->sandbox_id, out, err) < 0 ||
        quota_check_timeout(&call->caller, args->timeout_s, err) < 0)
        return -1;
    *resumed = out->status->state == CONTROL__STATE__PAUSED;
    if (operation_run(call, (struct intent){ out->id, &operation }, err) < 0)
        return -1;
    return sandbox_find(call, out->id, out, err);
}

static const struct action wake_action = { "sandbox.wake", "Resume a sandbox for its traffic." };

static int submit_wake(struct call *call, const struct sandbox *sandbox, struct pending *out,
                       struct error *err)
{
    const char *id = sandbox->id;
    struct tenant tenant = { .quotas.of[QUOTA_TIMEOUT_S] = UNLIMITED };
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0 ||
        store_quotas_lock(db, id, call->caller.key_id, call->arena, &tenant, err) < 0)
        return -1;

    int64_t usual_s = MAX(sandbox->status->timeout_s, WAKE_TIMEOUT_S);
    int64_t most_s = tenant.quotas.of[QUOTA_TIMEOUT_S];
    Control__Resume resume = CONTROL__RESUME__INIT;
    resume.timeout_s = most_s == UNLIMITED ? usual_s : MIN(most_s, usual_s);
    Control__Operation operation = OPERATION(RESUME, resume, &resume);
    if (operation_submit(call, db, (struct intent){ id, &operation }, out, err) < 0 ||
        call_audit(call, db, id, NULL, err) < 0)
        return -1;
    return store_commit(db, err);
}

int sandbox_wake(struct call *call, struct sandbox *sandbox, struct error *err)
{
    /* Mere traffic must not reboot a sandbox whose processes were dropped. */
    const Control__Status *status = sandbox->status;
    bool would_reboot = status->state == CONTROL__STATE__PAUSED && !status->memory_kept;
    if (!status->policy->auto_resume || would_reboot)
        return error_set(err, ERR_PAUSED, "sandbox '%s' is paused: resume it first", sandbox->id);

    struct pending pending;
    struct call wake = call_branch(call, &wake_action);
    wake.caller.tenant_id = sandbox->tenant_id; /* a preview's visitor has none */
    if (submit_wake(&wake, sandbox, &pending, err) < 0)
        return -1;
    bool failed = operation_await(&wake, pending, err) < 0;
    call_finish(&wake, failed ? err : NULL);
    return failed ? -1 : sandbox_find_unowned(call, sandbox->id, sandbox, err);
}

static int submit_kill(struct call *call, const char *id, struct pending *out, struct error *err)
{
    Control__Kill kill = CONTROL__KILL__INIT;
    kill.reason = "killed";
    Control__Operation operation = OPERATION(KILL, kill, &kill);

    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0 ||
        store_sandbox_condemn(db, id, call->caller.key_id, err) < 0 ||
        call_audit(call, db, id, NULL, err) < 0 ||
        operation_submit(call, db, (struct intent){ id, &operation }, out, err) < 0)
        return -1;
    return store_commit(db, err);
}

/* Ends the connections that the node would have ended. */
static int cut_off(struct call *call, const struct sandbox *sandbox, struct error *err)
{
    tethers_cut(&call->app->tethers, sandbox->id);
    auto_store struct store *db = store_acquire(call->app->pool, err);
    return db ? store_revocation_add(db, sandbox->id, sandbox->tenant_id, sandbox->region, err)
              : -1;
}

int sandbox_abandon(struct call *call, const char *id, struct error *err)
{
    return submit_kill(call, id, &(struct pending){ 0 }, err);
}

int sandbox_kill(struct call *call, const struct sandbox_args *args, struct error *err)
{
    struct sandbox sandbox;
    struct pending pending;
    if (sandbox_find(call, args->sandbox_id, &sandbox, err) < 0 ||
        submit_kill(call, sandbox.id, &pending, err) < 0)
        return -1;
    if (operation_await(call, pending, err) == 0)
        return 0;
    /* Once committed it is certain, so a slow or absent node is no failure. */
    return err->code == ERR_TIMEOUT ? cut_off(call, &sandbox, err) : -1;
}
