/*
 * The dispatcher. Every front turns a request into a call of one action, and passes it through
 * call_admit and call_finish. Services take the call and the action's decoded arguments.
 */
#pragma once

#include "core/app.h"
#include "core/field.h"
#include "core/scope.h"
#include "store/audit.h"

/* One thing that a caller can ask for, whatever the front. */
struct action {
    const char *name; /* in the audit trail, such as "sandbox.create" */
    const char *summary;
    enum scope scope;
    const struct field *fields; /* may be NULL */
    size_t args_size;
};

/* Zeroed, it is nobody. */
struct caller {
    const char *tenant_id;
    const char *tenant_name;
    const char *key_id; /* NULL if the credential was a sandbox's own token */
    uint32_t scopes;
};

struct call {
    struct app *app;
    struct arena *arena;
    const char *request_id;
    int client_fd; /* only watched for a hang-up */
    struct caller caller;
    const struct action *action;
    /* Set by a service once a blind retry could repeat an effect. */
    bool had_effect;
    size_t guest_bytes; /* how much of the arena holds what guests sent */
    int64_t started_ms;
    struct audit_mark audit;
};

/* Sets the caller from an API key. NULL and unknown keys are ERR_UNAUTHENTICATED. */
int call_authenticate(struct call *call, const char *key, struct error *err);
/* Lets the caller start the action, or says why not. */
int call_admit(struct call *call, const struct action *action, struct error *err);
/*
 * Writes the call's audit row, once; services do so before they act. `subject` is a program's name
 * or a path. `db` is the connection whose transaction it joins, or NULL to commit it alone.
 */
int call_audit(struct call *call, struct store *db, const char *sandbox_id, const char *subject,
               struct error *err);
/* Records the outcome: `failure` is NULL for success. The call may then be admitted again. */
void call_finish(struct call *call, const struct error *failure);

/* fd_wait that gives up with ERR_CANCELLED when the client hangs up or the API stops. */
int call_wait(const struct call *call, int fd, short events, int64_t deadline, struct error *err);
