#include "core/call.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "store/sandboxes.h"

#define TETHER_COUNT 2 /* to the secret, and to a grant that rests on it */

static void untie(void *untyped)
{
    struct tether *tethers = untyped;
    for (size_t i = 0; tethers && i < TETHER_COUNT; i++)
        tether_untie(&tethers[i]);
}

void call_untie(struct call *call)
{
    untie(TAKE(call->tethers));
}

int call_assume(struct call *call, const struct credential *credential,
                struct delegation delegation, struct error *err)
{
    if (credential->ending)
        return error_set(err, ERR_UNAUTHENTICATED, "the API key%s %s",
                         text_equal(delegation.via, VIA_KEY) ? "" : " behind this token",
                         credential->ending);
    call->caller = (struct caller){
        .tenant_id = credential->tenant_id,
        .tenant_name = credential->tenant_name,
        .key_id = credential->key_id,
        .key_name = credential->key_name,
        .secret_id = credential->secret_id,
        .via = delegation.via,
        .scopes = scopes_parse(credential->scopes) & delegation.scopes,
        .limits = credential->limits,
        .max_timeout_s = credential->max_timeout_s,
    };

    const char *subjects[] = { caller_subject(&call->caller, call->arena), delegation.subject };
    call->tethers = ARENA_NEW(call->arena, struct tether, TETHER_COUNT);
    arena_defer(call->arena, untie, call->tethers);
    for (size_t i = 0; i < TETHER_COUNT && subjects[i]; i++)
        tether_tie(&call->tethers[i], &call->app->tethers, subjects[i], call->client_fd);
    return 0;
}

static int refuse_unknown_key(struct error *err)
{
    if (err->code == ERR_NOT_FOUND)
        return error_set(err, ERR_UNAUTHENTICATED, "the API key is not valid");
    return -1;
}

int call_authenticate(struct call *call, const char *key, struct error *err)
{
    if (text_is_empty(key))
        return error_set(err, ERR_UNAUTHENTICATED,
                         "an API key is required: send it as X-API-Key or as a Bearer token");

    struct bytes hash = digest_of(call->arena, key);
    struct credential found;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_credential_by_hash(db, hash, call->arena, &found, err) < 0)
        return refuse_unknown_key(err);
    return call_assume(call, &found, (struct delegation){ VIA_KEY, NULL, ALL_SCOPES }, err);
}

int call_delegate(struct call *call, const char *secret_id, struct delegation delegation,
                  struct error *err)
{
    struct credential found;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_credential_by_id(db, secret_id, call->arena, &found, err) < 0)
        return refuse_unknown_key(err);
    return call_assume(call, &found, delegation, err);
}

int call_spend(struct call *call, int64_t requests, struct error *err)
{
    int64_t limit = call->caller.limits.rate_limit;
    if (!limit)
        return 0;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_key_spend(db, call->caller.key_id, requests, limit, &call->retry_after_s, err))
        return -1;
    if (call->retry_after_s)
        return error_set(err, ERR_LIMIT,
                         "this key's rate limit is %" PRId64 " requests a minute: wait %" PRId64
                         " s",
                         limit, call->retry_after_s);
    return 0;
}

bool call_was_cut(const struct call *call)
{
    return call->tethers && (call->tethers[0].is_cut || call->tethers[1].is_cut);
}

int call_admit(struct call *call, const struct action *action, struct error *err)
{
    call->action = action;
    call->started_ms = clock_steady_ms();
    /* The rest of a batch was read before the socket was shut. */
    if (call_was_cut(call))
        return error_set(err, ERR_UNAUTHENTICATED, "the credential has just ended");
    if (action->scope == SCOPE_PUBLIC || caller_has(&call->caller, action->scope))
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
        .region = call_region(call),
        .key_id = call->caller.key_id,
        .via = call->caller.via,
        .request_id = call->request_id,
        .action = call->action->name,
        .sandbox_id = sandbox_id,
        .subject = subject ? subject : "",
        .command = call->command_line,
    };
    return store_audit_begin(db ? db : own, &entry, &call->audit, err);
}

/* A call that was refused early knows its sandbox only as it was given, perhaps by name. */
static const char *sandbox_id_of(struct call *call, struct store *db)
{
    struct sandbox sandbox;
    if (call->sandbox_id &&
        store_sandbox_find(db, call->caller.tenant_id, call_region(call), call->sandbox_id,
                           call->arena, &sandbox, &(struct error){ 0 }) == 0)
        return sandbox.id;
    return call->sandbox_id;
}

static int record_outcome(struct call *call, const char *outcome, struct error *err)
{
    int64_t duration_ms = clock_steady_ms() - call->started_ms;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db)
        return -1;
    int found = call->audit.id ? store_audit_finish(db, call->audit, outcome, duration_ms, err) : 0;
    if (found != 0)
        return found;

    /* It was refused before it had a row, or the row went with its transaction. */
    call->audit = (struct audit_mark){ 0 };
    if (call_audit(call, db, sandbox_id_of(call, db), NULL, err) < 0)
        return -1;
    return store_audit_finish(db, call->audit, outcome, duration_ms, err);
}

/* Not what the rate limit refused, or a flood would fill the trail. */
static bool is_notable_refusal(const struct call *call, const struct error *failure)
{
    return failure && call->caller.tenant_id && !call->retry_after_s &&
           (failure->code == ERR_FORBIDDEN || failure->code == ERR_LIMIT);
}

void call_finish(struct call *call, const struct error *failure)
{
    if (failure && failure->code == ERR_INTERNAL)
        log_error("%s: %s", call->action ? call->action->name : "request", failure->message);

    struct error err;
    const char *outcome = failure ? error_form(failure->code)->name : "ok";
    if ((call->audit.id || is_notable_refusal(call, failure)) &&
        record_outcome(call, outcome, &err) < 0)
        log_warn("the audit trail lacks the outcome '%s': %s", outcome, err.message);
    call->audit = (struct audit_mark){ 0 };
    call->sandbox_id = call->command_line = NULL;
}

struct call call_branch(const struct call *call, const struct action *action)
{
    struct call branch = *call;
    branch.action = action;
    branch.started_ms = clock_steady_ms();
    branch.command_line = NULL;
    branch.audit = (struct audit_mark){ 0 };
    return branch;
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

int call_sleep(const struct call *call, int64_t duration_ms, struct error *err)
{
    call_wait(call, -1, 0, deadline_in(duration_ms), err);
    return err->code == ERR_TIMEOUT ? 0 : -1;
}
