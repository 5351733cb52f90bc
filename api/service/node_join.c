#include "service/node_join.h"

#include "base/id.h"
#include "base/log.h"
#include "base/text.h"
#include "service/name.h"
#include "store/roster.h"
#include "tls/bridge.h"

#define TOKEN_PREFIX "paddock_join_"
#define TOKEN_DIGITS 40
#define DEFAULT_TTL_S 3600
#define MIN_CREDENTIAL_LEN 32

static const struct field token_fields[] = {
    { "region", FIELD_TEXT, offsetof(struct node_token_args, region),
      "Where the node will be; by default this host's region." },
    { "ttl_seconds", FIELD_SECONDS, offsetof(struct node_token_args, ttl_s),
      "How long it may stay unused; an hour by default.", "ttlSeconds", 1, 30 * 24 * 3600 },
    { "nodes", FIELD_INT, offsetof(struct node_token_args, node_count),
      "How many nodes may join with it; one by default.", .min = 1, .max = 10000 },
    { 0 },
};

#define AT(member) offsetof(struct join_args, member)

static const struct field join_fields[] = {
    { "token", FIELD_TEXT, AT(token), "From POST /nodes/tokens. Needed only the first time." },
    { "node_id", FIELD_TEXT, AT(id), "Chosen by the node.", "nodeID", .required = true },
    { "name", FIELD_TEXT, AT(name), "For operators.", .required = true },
    { "credential", FIELD_TEXT, AT(credential), "Chosen by the node.", .required = true },
    { "certificate", FIELD_TEXT, AT(certificate), "What it will show, in PEM.", .required = true },
    { "host", FIELD_TEXT, AT(host), "Its name or address.", .max = 253, .required = true },
    { "control_port", FIELD_INT, AT(control_port), "For schedulers.", "controlPort", 1, UINT16_MAX,
      .required = true },
    { "stream_port", FIELD_INT, AT(stream_port), "For APIs.", "streamPort", 1, UINT16_MAX,
      .required = true },
    { 0 },
};

const struct action node_token_action = {
    "node.token",
    "Make a token with which a node can join.",
    SCOPE_FLEET,
    token_fields,
    sizeof(struct node_token_args),
};
const struct action node_join_action = {
    "node.join",
    "Enrol a node: what paddock-node --join calls.",
    SCOPE_PUBLIC,
    join_fields,
    sizeof(struct join_args),
};

int node_token_make(struct call *call, const struct node_token_args *args, struct node_token *out,
                    struct error *err)
{
    out->token = secret_new(call->arena, TOKEN_PREFIX, TOKEN_DIGITS);
    out->region = args->region ? args->region : call_region(call);
    if (name_check_label("region", out->region, err) < 0)
        return -1;

    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || call_audit(call, db, NULL, out->region, err) < 0)
        return -1;
    return store_node_token_add(db, digest_of(call->arena, out->token), out->region,
                                VALUE_OR(args->ttl_s, DEFAULT_TTL_S) * 1000,
                                VALUE_OR(args->node_count, 1), &out->expires_ms, err);
}

static int check_host(const char *host, struct error *err)
{
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-:";
    if (host[strspn(host, letters)])
        return error_set(err, ERR_INVALID, "host must be a name or an address, not '%s'", host);
    return 0;
}

static int describe(struct call *call, const struct join_args *args, struct node_record *out,
                    struct error *err)
{
    if (!id_is_valid(args->id))
        return error_set(err, ERR_INVALID, "nodeID must be 1 to 63 of a-z and 0-9");
    if (strlen(args->credential) < MIN_CREDENTIAL_LEN)
        return error_set(err, ERR_INVALID, "credential must have at least %d random characters",
                         MIN_CREDENTIAL_LEN);
    struct tls_fingerprint pin;
    if (name_check_word("name", args->name, err) < 0 || check_host(args->host, err) < 0 ||
        tls_fingerprint_pem(args->certificate, args->id, &pin, err) < 0)
        return -1;

    struct arena *arena = call->arena;
    const char *host =
        strchr(args->host, ':') ? arena_printf(arena, "[%s]", args->host) : args->host;
    const char *pinned = arena_printf(arena, TLS_ADDRESS_PREFIX "%s@%s", pin.text, host);
    *out = (struct node_record){
        .id = args->id,
        .credential_hash = digest_of(call->arena, args->credential),
        .control_url = arena_printf(arena, "%s:%d", pinned, (int)args->control_port.value),
        .stream_address = arena_printf(arena, "%s:%d", pinned, (int)args->stream_port.value),
    };
    return 0;
}

/* Sets the node's region. */
static int authenticate(struct call *call, struct store *db, const char *token,
                        struct node_record *node, struct error *err)
{
    if (store_node_recognise(db, node, call->arena, &node->region, err) == 0)
        return 0;
    if (err->code == ERR_NOT_FOUND && token &&
        store_node_token_spend(db, digest_of(call->arena, token), call->arena, &node->region,
                               err) == 0)
        return 0;
    if (err->code != ERR_NOT_FOUND)
        return -1;
    return error_set(err, ERR_UNAUTHENTICATED, "%s: make one with `paddock node token`",
                     token ? "the token is unknown, used or expired" : "joining needs a token");
}

int node_join(struct call *call, const struct join_args *args, const char **region,
              struct error *err)
{
    struct node_record node;
    if (describe(call, args, &node, err) < 0)
        return -1;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0 || authenticate(call, db, args->token, &node, err) < 0 ||
        store_node_enrol(db, &node, args->name, err) < 0 || store_commit(db, err) < 0)
        return -1;
    log_info("node %s (%s) has joined region %s at %s", node.id, args->name, node.region,
             tls_address_place(node.control_url));
    *region = node.region;
    return 0;
}
