/* The routes of one-shot execution. */
#include "code/fronts.h"
#include "code/views.h"
#include "service/batch.h"

#define MAX_BODY (16 * MIB)

static int handle_execute(struct request *req, void *args, struct error *err)
{
    struct language_table table;
    struct execution execution;
    if (execution_prepare(&req->call, &table, err) < 0 ||
        execution_run(&req->call, &table, args, &execution, err) < 0)
        return -1;
    return reply_json(req, 200, view_execution(&execution, 0));
}

static int handle_batch(struct request *req, void *untyped, struct error *err)
{
    const struct batch_args *args = untyped;
    struct execution *executions;
    if (batch_run(&req->call, args, &executions, err) < 0)
        return -1;
    return reply_json(req, 200, view_batch(executions, args->executions.count, 0));
}

static int handle_languages(struct request *req, UNUSED void *args, struct error *err)
{
    struct language_table table;
    if (language_list(&req->call, &table, err) < 0)
        return -1;
    return reply_json(req, 200, json_pack("{so}", "languages", view_languages(&table)));
}

/* SandboxAPI's clients have a header of their own for the key. */
static int authenticate(struct request *req, struct error *err)
{
    const char *key = request_key(req);
    return call_authenticate(&req->call, key ? key : request_header(req, "X-RapidAPI-Proxy-Secret"),
                             err);
}

/* They read the kind of failure from `error`. */
static void reply_failure(struct request *req, const struct error *err)
{
    json_t *body = error_json(err);
    json_object_set_new(body, "error", json_string(error_form(err->code)->name));
    reply_error_as(req, err, body);
}

static const struct route routes[] = {
    { "POST", "/v1/execute", &execution_action, handle_execute, 200, .max_body = MAX_BODY,
      .is_strict = true },
    { "POST", "/v1/execute/batch", &batch_action, handle_batch, 200, .max_body = MAX_BODY,
      .is_strict = true },
    { "GET", "/v1/languages", &language_list_action, handle_languages, 200 },
    { 0 },
};

const struct front execute_front = {
    .tables = (const struct route *const[]){ routes, NULL },
    .authenticate = authenticate,
    .reply_error = reply_failure,
};
