/*
 * The dispatcher. Every front turns a request into a call of one action, and passes it through
 * call_admit and call_finish. Services take the call and the action's decoded arguments.
 */
#pragma once

#include "core/app.h"
#include "core/caller.h"
#include "core/field.h"
#include "store/audit.h"

/* One thing that a caller can ask for, whatever the front. */
struct action {
    const char *name; /* in the audit trail, such as "sandbox.create" */
    const char *summary;
    enum scope scope;
    const struct field *fields; /* may be NULL */
    size_t args_size;
};

struct call {
    struct app *app;
    struct arena *arena;
    const char *request_id;
    const char *region; /* only if the host name gives another than the API's: see call_region */
    int client_fd;      /* only watched for a hang-up */
    struct caller caller;
    const struct action *action;
    /* Set by a service once a blind retry could repeat an effect. */
    bool had_effect;
    size_t guest_bytes; /* how much of the arena holds what guests sent */
    int64_t started_ms;
    struct tether *tethers; /* of client_fd to the caller's credential; NULL for a stranger */
    int64_t retry_after_s;  /* set when the rate limit has refused it */
    /* For the audit trail. */
    const char *sandbox_id;   /* what the call is about, as far as is known */
    const char *command_line; /* set before call_audit by a service that starts a command */
    struct audit_mark audit;
};

/* Where the call makes sandboxes, and looks up names. */
static inline const char *call_region(const struct call *call)
{
    return call->region ? call->region : call->app->settings.region;
}

/*
 * These three set the caller, or fail with ERR_UNAUTHENTICATED. From then on, the end of its
 * credential shuts client_fd down. `key` may be NULL.
 */
int call_authenticate(struct call *call, const char *key, struct error *err);
int call_delegate(struct call *call, const char *secret_id, struct delegation delegation,
                  struct error *err);
int call_assume(struct call *call, const struct credential *credential,
                struct delegation delegation, struct error *err);
/* For a call that is about to end its own credential, and still owes a reply. */
void call_untie(struct call *call);
/* Whether we shut client_fd down ourselves: the credential has ended, or the API is stopping. */
bool call_was_cut(const struct call *call);

/* Counts requests against the caller's rate limit, all or none: ERR_LIMIT. */
int call_spend(struct call *call, int64_t requests, struct error *err);
/* Lets the caller start the action, or says why not. */
int call_admit(struct call *call, const struct action *action, struct error *err);
/*
 * Writes the call's audit row, once; services do so before they act. `subject` is a program's name
 * or a path. `db` is the connection whose transaction it joins, or NULL to commit it alone.
 */
int call_audit(struct call *call, struct store *db, const char *sandbox_id, const char *subject,
               struct error *err);
/*
 * Records the outcome: `failure` is NULL for success. A refusal for want of rights or quota gets a
 * row if it has none. The call may then be admitted again.
 */
void call_finish(struct call *call, const struct error *failure);
/* A part of the call that needs an audit row, and so a call_finish, of its own. */
struct call call_branch(const struct call *call, const struct action *action);

/* Admits a branch for `action`, calls `service(branch, arguments..., err)` and finishes the branch.
 */
#define CALL_PART(call, action, err, service, ...)                                                 \
    ({                                                                                             \
        struct call part = call_branch(call, action);                                              \
        bool failed = call_admit(&part, action, err) < 0 || service(&part, __VA_ARGS__, err) < 0;  \
        call_finish(&part, failed ? (err) : NULL);                                                 \
        failed ? -1 : 0;                                                                           \
    })

/* fd_wait that gives up with ERR_CANCELLED when the client hangs up or the API stops. */
int call_wait(const struct call *call, int fd, short events, int64_t deadline, struct error *err);
/* A sleep that gives up in the same way. */
int call_sleep(const struct call *call, int64_t duration_ms, struct error *err);
