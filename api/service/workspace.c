#include "service/workspace.h"

#include "base/clock.h"
#include "base/text.h"
#include "service/quota.h"

#define START_PATIENCE_MS 40000
#define RECHECK_MS 50

int workspace_find(struct call *call, const char *name, struct sandbox *out, struct error *err)
{
    /* First, so that a key for another name does not learn whether this one is taken. */
    if (caller_check_sandbox(&call->caller, SCOPE_SANDBOX_READ, name, NULL, err) < 0 ||
        sandbox_find(call, name, out, err) < 0)
        return -1;
    if (!text_equal(out->name, name))
        return error_set(err, ERR_NOT_FOUND, "no sandbox is named '%s'", name);
    return 0;
}

static int await_start(struct call *call, struct sandbox *sandbox, struct error *err)
{
    for (int64_t deadline = deadline_in(START_PATIENCE_MS);
         sandbox->status->state == CONTROL__STATE__STARTING;) {
        if (deadline_left_ms(deadline) == 0)
            return error_set(err, ERR_UNAVAILABLE, "the sandbox is still starting");
        if (call_sleep(call, RECHECK_MS, err) < 0 ||
            sandbox_find(call, sandbox->id, sandbox, err) < 0)
            return -1;
    }
    return 0;
}

int workspace_rouse(struct call *call, struct sandbox *sandbox, struct error *err)
{
    if (await_start(call, sandbox, err) < 0)
        return -1;
    if (sandbox->status->state != CONTROL__STATE__PAUSED || sandbox_wake(call, sandbox, err) == 0)
        return 0;
    if (err->code != ERR_PAUSED)
        return -1;

    struct connect_args resume = {
        .sandbox_id = sandbox->id,
        .timeout_s = { true,
                       quota_timeout(&call->caller, (struct maybe_int){ 0 }, LASTING_TIMEOUT_S) },
    };
    bool was_paused;
    return CALL_PART(call, &sandbox_connect_action, err, sandbox_connect, &resume, sandbox,
                     &was_paused);
}

int workspace_open(struct call *call, struct create_args *args, struct sandbox *out,
                   bool *was_created, struct error *err)
{
    *was_created = false;
    if (workspace_find(call, args->name, out, err) == 0)
        return workspace_rouse(call, out, err);
    if (err->code != ERR_NOT_FOUND)
        return -1;

    *was_created = sandbox_create(call, args, out, err) == 0;
    if (*was_created)
        return 0;
    if (err->code != ERR_EXISTS || workspace_find(call, args->name, out, err) < 0)
        return -1;
    return workspace_rouse(call, out, err);
}
