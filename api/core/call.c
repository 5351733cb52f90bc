#include "core/call.h"

#include <errno.h>
#include <poll.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "store/keys.h"

int call_authenticate(struct call *call, const char *key, struct error *err)
{
    if (text_is_empty(key))
        return error_set(err, ERR_UNAUTHENTICATED,
                         "an API key is required: send it as X-API-Key or as a Bearer token");

    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db)
        return -1;
    struct api_key found;
    if (store_key_find(db, digest_of(call->arena, key, strlen(key)), call->arena, &found, err) < 0)
        return err->code == ERR_NOT_FOUND
                   ? error_set(err, ERR_UNAUTHENTICATED, "the API key is not valid")
                   : -1;

    call->caller =
        (struct caller){ found.tenant_id, found.tenant_name, found.id, scopes_parse(found.scopes) };
    return 0;
}

int call_admit(struct call *call, const struct action *action, struct error *err)
{
    call->action = action;
    call->started_ms = clock_steady_ms();
    if (action->scope == SCOPE_PUBLIC || call->caller.scopes & SCOPE_BIT(action->scope))
        return 0;
    return error_set(err, ERR_FORBIDDEN, "%s needs the scope '%s', which this credential lacks",
                     action->name, scope_name(action->scope));
}

int call_audit(struct call *call, struct store *db, const char *sandbox_id, const char *subject,
               struct error *err)
{
    if (call->audit.id)
        return 0;
    auto_store struct store *own = db ? NULL : store_acquire(call->app->pool, err);
    if (!db && !own)
        return -1;

    struct audit_entry entry = {
        .tenant_id = call->caller.tenant_id,
        .region = call->app->settings.region,
        .key_id = call->caller.key_id,
        .request_id = call->request_id,
        .action = call->action->name,
        .sandbox_id = sandbox_id,
        .subject = subject ? subject : "",
    };
    return store_audit_begin(db ? db : own, &entry, &call->audit, err);
}

void call_finish(struct call *call, const struct error *failure)
{
    if (failure && failure->code == ERR_INTERNAL)
        log_error("%s: %s", call->action ? call->action->name : "request", failure->message);
    if (!call->audit.id)
        return;

    struct error err;
    const char *outcome = failure ? error_form(failure->code)->name : "ok";
    int64_t duration_ms = clock_steady_ms() - call->started_ms;
    auto_store struct store *db = store_acquire(call->app->pool, &err);
    if (!db || store_audit_finish(db, call->audit, outcome, duration_ms, &err) < 0)
        log_warn("the audit trail lacks the outcome '%s': %s", outcome, err.message);
    call->audit = (struct audit_mark){ 0 };
}

int call_wait(const struct call *call, int fd, short events, int64_t deadline, struct error *err)
{
    /* Stopping the server shuts every client's socket down, which shows as a hang-up. */
    struct pollfd fds[] = { { fd, events }, { call->client_fd, POLLRDHUP } };
    int ready;
    do
        ready = poll(fds, ARRAY_LEN(fds), deadline_left_ms(deadline));
    while (ready < 0 && errno == EINTR);

    if (ready < 0)
        return error_system(err, "poll");
    if (fds[1].revents)
        return error_set(err, ERR_CANCELLED, "the client hung up");
    return ready ? 0 : error_set(err, ERR_TIMEOUT, "timed out");
}
