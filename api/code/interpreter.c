/* What E2B's code-interpreter SDKs call, on a port that is no preview. */
#include "service/interpreter.h"

#include "base/id.h"
#include "base/text.h"
#include "code/bridge.h"
#include "code/fronts.h"
#include "envd/access.h"
#include "envd/front.h"
#include "http/address.h"
#include "preview/rewrite.h"
#include "service/command.h"

#define MAX_BODY (16 * MIB)

static int handle_execute(struct request *req, void *untyped, struct error *err)
{
    const struct cell_args *args = untyped;
    const char *subject = !text_is_empty(args->context_id) ? args->context_id
                          : !text_is_empty(args->language) ? args->language
                                                           : "python";
    req->call.command_line = args->code.data;
    struct pairs sandbox_env;
    if (cell_check(args, err) < 0 ||
        call_audit(&req->call, NULL, envd_sandbox(req)->id, subject, err) < 0 ||
        command_environment(&req->call, envd_sandbox(req), &sandbox_env, err) < 0)
        return -1;

    const struct member members[] = {
        { "code", json_of_bytes(args->code.data, args->code.len) },
        { "context_id", json_unless_empty(args->context_id) },
        { "language", json_unless_empty(args->language) },
        { "env_vars", json_of_pairs(&args->env) },
        { "sandbox_env", json_of_pairs(&sandbox_env) },
    };
    json_t *body = json_of_members(members, ARRAY_LEN(members));
    return bridge_relay(req, envd_sandbox(req),
                        (struct bridge_request){ "/execute", body, .is_cell = true }, err);
}

static int handle_create(struct request *req, void *untyped, struct error *err)
{
    const struct context_args *args = untyped;
    json_t *body = json_pack("{so* so*}", "language", json_unless_empty(args->language), "cwd",
                             json_unless_empty(args->cwd));
    return bridge_relay(req, envd_sandbox(req),
                        (struct bridge_request){ "/contexts", body, args->language }, err);
}

static int handle_list(struct request *req, UNUSED void *args, struct error *err)
{
    return bridge_relay(req, envd_sandbox(req), (struct bridge_request){ "/contexts" }, err);
}

static int relay_to_context(struct request *req, const struct context_args *args,
                            const char *suffix, struct error *err)
{
    const char *id = args->context_id;
    if (id[strspn(id, "0123456789abcdefghijklmnopqrstuvwxyz-")])
        return error_set(err, ERR_NOT_FOUND, "context '%s' was not found", id);
    const char *path = arena_printf(&req->arena, "/contexts/%s%s", id, suffix);
    return bridge_relay(req, envd_sandbox(req), (struct bridge_request){ path, .subject = id },
                        err);
}

static int handle_restart(struct request *req, void *args, struct error *err)
{
    return relay_to_context(req, args, "/restart", err);
}

static int handle_delete(struct request *req, void *args, struct error *err)
{
    return relay_to_context(req, args, "", err);
}

static int handle_other(struct request *req, UNUSED void *args, struct error *err)
{
    if (text_equal(req->method, "OPTIONS"))
        return envd_reply_preflight(req, "GET, POST, DELETE");
    return error_set(err, ERR_NOT_FOUND, "there is no route %s %s on port %d, the interpreter's",
                     req->method, req->path, INTERPRETER_PORT);
}

static const struct route routes[] = {
    { "POST", "/execute", &cell_run_action, handle_execute, 200, .max_body = MAX_BODY },
    { "GET", "/contexts", &context_list_action, handle_list, 200 },
    { "POST", "/contexts", &context_create_action, handle_create, 200 },
    { "POST", "/contexts/{context_id}/restart", &context_restart_action, handle_restart, 200 },
    { "DELETE", "/contexts/{context_id}", &context_delete_action, handle_delete, 200 },
    { "*", "/*", &envd_preflight_action, handle_other, 204, BODY_STREAMED },
    { 0 },
};

static bool claims(struct request *req)
{
    struct port_address address = address_of_request(req);
    return address.sandbox_id && address.port == INTERPRETER_PORT;
}

/* Both SDKs leave the token out of the context routes, none of which runs code or shows data. */
static int admit_stranger(struct request *req, struct sandbox *out, struct error *err)
{
    if (sandbox_find_unowned(&req->call, address_of_request(req).sandbox_id, out, err) < 0)
        return err->code == ERR_NOT_FOUND ? error_set(err, ERR_GONE, "%s", err->message) : -1;
    req->call.caller = (struct caller){ out->tenant_id, .scopes = SCOPE_BIT(SCOPE_EXEC) };
    req->call.sandbox_id = out->id;
    return 0;
}

static int check_traffic_token(struct request *req, const struct sandbox *sandbox,
                               struct error *err)
{
    const Stored__Config *config = sandbox_config(&req->call, sandbox, err);
    if (!config)
        return -1;
    const char *token = config->traffic_token, *given = request_header(req, PREVIEW_TOKEN_HEADER);
    if (!*token || (given && secret_equal(given, strlen(given), token, strlen(token))))
        return 0;
    return error_set(err, ERR_UNAUTHENTICATED,
                     "this sandbox takes no public traffic: send its " PREVIEW_TOKEN_HEADER);
}

static int authenticate(struct request *req, struct error *err)
{
    envd_add_common_headers(req);
    if (req->route->action == &envd_preflight_action)
        return 0;

    struct access *access = req->front_state = ARENA_NEW(&req->arena, struct access, 1);
    bool is_stranger = req->route->action != &cell_run_action && text_is_empty(request_key(req)) &&
                       text_is_empty(request_header(req, "X-Access-Token"));
    if ((is_stranger ? admit_stranger(req, &access->sandbox, err) : access_check(req, access, err)))
        return -1;
    if (access->user)
        return error_set(err, ERR_INVALID,
                         "Authorization cannot name a user: cells run as the sandbox's own");
    return req->call.caller.key_id ? 0 : check_traffic_token(req, &access->sandbox, err);
}

/* The SDKs show the body as it is. */
static void reply_failure(struct request *req, const struct error *err)
{
    const char *text = err->code == ERR_GONE ? "The sandbox was not found"
                                             : arena_strdup(&req->arena, err->message);
    reply_bytes(req, error_form(err->code)->http_status, "text/plain; charset=utf-8",
                (struct bytes){ text, strlen(text) });
}

const struct front interpreter_front = {
    .tables = (const struct route *const[]){ routes, NULL },
    .claims = claims,
    .authenticate = authenticate,
    .takes_access_token = true,
    .reply_error = reply_failure,
};
