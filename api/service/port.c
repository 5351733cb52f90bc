#include "service/port.h"

#include "base/encoding.h"
#include "base/id.h"
#include "base/text.h"
#include "service/interpreter.h"
#include "service/region.h"
#include "service/tunnel.h"
#include "store/revocations.h"
#include "wire/guest.h"

static const struct field expose_fields[] = {
    SANDBOX_FIELD(struct port_args),
    PORT_FIELD(struct port_args),
    { "access", FIELD_CHOICE, offsetof(struct port_args, access),
      "public: anybody. token, the default: whoever has the URL with its token. slug: whoever has "
      "a URL under a random name, which does not show the sandbox's id.",
      .choices =
          (const char *const[]){
              [PORT_PUBLIC] = "public", [PORT_TOKEN] = "token", [PORT_SLUG] = "slug", NULL } },
    { 0 },
};

static const struct field port_fields[] = { SANDBOX_FIELD(struct port_args),
                                            PORT_FIELD(struct port_args),
                                            { 0 } };

const struct action port_expose_action = {
    "port.expose", "Give a port a preview URL.", SCOPE_SANDBOX_WRITE,
    expose_fields, sizeof(struct port_args),
};
const struct action port_revoke_action = {
    "port.revoke",
    "Close a port's preview URL and its connections.",
    SCOPE_SANDBOX_WRITE,
    port_fields,
    sizeof(struct port_args),
};
/* The list holds tokens and slugs, so reading alone does not earn it. */
const struct action port_list_action = {
    "port.list",
    "List the ports that were exposed or revoked.",
    SCOPE_SANDBOX_WRITE,
    sandbox_fields,
    sizeof(struct sandbox_args),
};
const struct action port_tunnel_action = {
    "port.tunnel",
    "Upgrade this connection (Upgrade: tcp) to a port's raw bytes.",
    SCOPE_EXEC,
    port_fields,
    sizeof(struct port_args),
};

/* A rule without a grant id is that of a port which was never exposed. */
const char *port_subject(struct arena *arena, const struct port_rule *rule)
{
    return arena_printf(arena, "port:%s:%u:%s", rule->sandbox_id, rule->port,
                        rule->grant_id ? rule->grant_id : "");
}

static const char *token_of(struct call *call, const struct port_rule *rule)
{
    const char *subject = port_subject(call->arena, rule);
    struct bytes digest = keyring_fingerprint(
        &call->app->keyring, (struct bytes){ subject, strlen(subject) }, call->arena);
    auto_buffer struct buffer token = { 0 };
    hex_encode(&token, digest.data, digest.len / 2);
    return arena_strdup(call->arena, token.data);
}

struct exposure port_exposure(struct call *call, const char *region, const struct port_rule *rule)
{
    struct exposure exposure = { rule->port, rule->access };
    if (rule->access == PORT_CLOSED)
        return exposure;

    struct arena *arena = call->arena;
    const char *domain = region_domain(call, region);
    exposure.token = rule->access == PORT_TOKEN ? token_of(call, rule) : NULL;
    const char *query =
        exposure.token ? arena_printf(arena, "?" PORT_TOKEN_PARAMETER "=%s", exposure.token) : "";
    const char *label = rule->access == PORT_SLUG
                            ? rule->grant_id
                            : arena_printf(arena, "%u-%s", rule->port, rule->sandbox_id);
    exposure.url = arena_printf(arena, "https://%s.%s/%s", label, domain, query);

    const char *name = arena_memdup(arena, domain, strcspn(domain, ":"));
    const char *http_port = strrchr(call->app->settings.listen, ':');
    if (text_ends_with(name, ".localhost") && http_port)
        exposure.local_url =
            arena_printf(arena, "http://%s.%s%s/%s", label, name, http_port, query);
    return exposure;
}

int port_check_offered(int64_t port, struct error *err)
{
    if (port == GUEST_PORT || port == INTERPRETER_PORT)
        return error_set(err, ERR_INVALID, "port %d is Paddock's own", (int)port);
    return 0;
}

/* Leaves *rule as it is if the port has none. */
static int load_rule(struct call *call, struct store *db, struct port_rule *rule, struct error *err)
{
    struct port_rule *rules;
    size_t count;
    if (store_ports_list(db, rule->sandbox_id, rule->port, call->arena, &rules, &count, err) < 0)
        return -1;
    if (count > 0)
        *rule = rules[0];
    return 0;
}

static int set_access(struct call *call, const struct port_args *args, enum port_access access,
                      struct port_rule *rule, const char **region, struct error *err)
{
    struct sandbox sandbox;
    if (port_check_offered(args->port.value, err) < 0 ||
        sandbox_find(call, args->sandbox_id, &sandbox, err) < 0)
        return -1;

    *region = sandbox.region;
    *rule = (struct port_rule){ sandbox.id, args->port.value };
    const char *subject = arena_printf(call->arena, "%u", rule->port);
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0 || store_sandbox_lock(db, sandbox.id, err) < 0 ||
        load_rule(call, db, rule, err) < 0 || call_audit(call, db, sandbox.id, subject, err) < 0)
        return -1;
    if (args->slugs_only && rule->grant_id &&
        (rule->access == PORT_PUBLIC || rule->access == PORT_TOKEN))
        return error_set(err, ERR_FORBIDDEN, "port %u has a URL that the sandbox's owner chose",
                         rule->port);
    if (rule->grant_id && rule->access == access)
        return store_commit(db, err);

    const char *ended = port_subject(call->arena, rule);
    rule->access = access;
    rule->grant_id = arena_strdup(call->arena, id_new().text);
    if (store_revocation_add(db, ended, sandbox.tenant_id, sandbox.region, err) < 0 ||
        store_port_put(db, rule, err) < 0 || store_commit(db, err) < 0)
        return -1;
    /* Other replicas hear of it a moment later. */
    tethers_cut(&call->app->tethers, ended);
    return 0;
}

int port_expose(struct call *call, const struct port_args *args, struct exposure *out,
                struct error *err)
{
    struct port_rule rule;
    const char *region;
    if (set_access(call, args, VALUE_OR(args->access, PORT_TOKEN), &rule, &region, err) < 0)
        return -1;
    *out = port_exposure(call, region, &rule);
    return 0;
}

int port_revoke(struct call *call, const struct port_args *args, struct error *err)
{
    struct port_rule rule;
    if (set_access(call, args, PORT_CLOSED, &rule, &(const char *){ NULL }, err) < 0)
        return -1;
    return args->slugs_only ? 0 : tunnel_close(call, rule.sandbox_id, rule.port, err);
}

int port_list(struct call *call, const struct sandbox_args *args, struct exposure **out,
              size_t *count, struct error *err)
{
    struct sandbox sandbox;
    if (sandbox_find(call, args->sandbox_id, &sandbox, err) < 0)
        return -1;
    struct port_rule *rules;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_ports_list(db, sandbox.id, 0, call->arena, &rules, count, err) < 0)
        return -1;

    *out = ARENA_NEW(call->arena, struct exposure, *count);
    for (size_t i = 0; i < *count; i++)
        (*out)[i] = port_exposure(call, sandbox.region, &rules[i]);
    return 0;
}

int port_tunnel(struct call *call, const struct port_args *args, struct link *out,
                struct error *err)
{
    struct sandbox sandbox;
    struct link_request request = { STREAM__PURPOSE__PORT, args->port.value };
    if (port_check_offered(request.port, err) < 0 ||
        sandbox_find(call, args->sandbox_id, &sandbox, err) < 0 ||
        call_audit(call, NULL, sandbox.id, arena_printf(call->arena, "%u", request.port), err) < 0)
        return -1;
    return link_open(call, &sandbox, request, out, err);
}

static int not_found_as_gone(struct error *err)
{
    err->code = err->code == ERR_NOT_FOUND ? ERR_GONE : err->code;
    return -1;
}

static int follow_rule(struct call *call, const struct port_rule *rule, struct port_route *out,
                       struct error *err)
{
    *out = (struct port_route){ .port = rule->port, .subject = port_subject(call->arena, rule) };
    if (sandbox_find_unowned(call, rule->sandbox_id, &out->sandbox, err) < 0)
        return not_found_as_gone(err);
    out->config = sandbox_config(call, &out->sandbox, err);
    if (!out->config)
        return -1;

    size_t count = 0;
    if (rule->access == PORT_TOKEN)
        out->tokens[count++] = token_of(call, rule);
    if (*out->config->traffic_token && (!rule->grant_id || rule->access == PORT_TOKEN))
        out->tokens[count++] = out->config->traffic_token;
    return 0;
}

int port_route_by_id(struct call *call, const char *sandbox_id, uint16_t port,
                     struct port_route *out, struct error *err)
{
    struct port_rule rule = { sandbox_id, port, PORT_PUBLIC };
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || load_rule(call, db, &rule, err) < 0)
        return -1;
    store_release(&db);
    if (rule.access == PORT_SLUG || rule.access == PORT_CLOSED)
        return error_set(err, ERR_FORBIDDEN, "Port %u is not exposed at this address", port);
    return follow_rule(call, &rule, out, err);
}

int port_route_by_slug(struct call *call, const char *slug, struct port_route *out,
                       struct error *err)
{
    struct port_rule rule;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_port_by_slug(db, slug, call->arena, &rule, err) < 0)
        return not_found_as_gone(err);
    store_release(&db);
    return follow_rule(call, &rule, out, err);
}
