#include "service/key.h"

#include "base/clock.h"
#include "base/id.h"
#include "base/text.h"
#include "service/name.h"
#include "service/tenant.h"

#define SECRET_PREFIX "e2b_" /* the E2B SDKs know keys by this form */
#define SECRET_DIGITS 40
#define MAX_OVERLAP_S (30 * 24 * 3600)
#define MAX_RATE_LIMIT 100000000

#define TENANT_SCOPES (ALL_SCOPES & ~SCOPE_BIT(SCOPE_FLEET) & ~SCOPE_BIT(SCOPE_BOUND))
#define SANDBOX_SCOPES (TENANT_SCOPES & ~SCOPE_BIT(SCOPE_ADMIN) & ~SCOPE_BIT(SCOPE_EGRESS_WRITE))

enum preset {
    READ_ONLY,
    SANDBOX,
    CI,
    BOUND,
    ADMIN,
    OPERATOR,
    PRESET_COUNT,
};

static const char *const preset_names[PRESET_COUNT + 1] = {
    [READ_ONLY] = "read-only", [SANDBOX] = "sandbox", [CI] = "ci",
    [BOUND] = "bound",         [ADMIN] = "admin",     [OPERATOR] = "operator",
};

static const uint32_t preset_scopes[PRESET_COUNT] = {
    [READ_ONLY] = SCOPE_BIT(SCOPE_SANDBOX_READ) | SCOPE_BIT(SCOPE_FILE_READ),
    [SANDBOX] = SANDBOX_SCOPES,
    [CI] = SANDBOX_SCOPES,
    [BOUND] = SCOPE_BIT(SCOPE_BOUND),
    [ADMIN] = TENANT_SCOPES,
    [OPERATOR] = ALL_SCOPES,
};

/* clang-format off */
#define AT(member) offsetof(struct key_create_args, member)
#define KEY_FIELD                                                                                  \
    { "key_id", FIELD_TEXT, offsetof(struct key_args, key), "The key's id or name.",               \
      .rest_name = "keyID", .required = true }
#define RATE_FIELD(args_type, ...)                                                                 \
    { "rate_limit", FIELD_INT, offsetof(args_type, rate_limit),                                    \
      "Requests a minute, 600 by default; 0: any number.", "rateLimit", 0, MAX_RATE_LIMIT,         \
      __VA_ARGS__ }
/* clang-format on */

static const struct field create_fields[] = {
    { "name", FIELD_TEXT, AT(name), "What it is for.", .max = 128, .required = true },
    { "preset", FIELD_CHOICE, AT(preset), "What it may do.", .choices = preset_names },
    { "scopes", FIELD_LIST, AT(scopes), "What it may do, in place of a preset.", .max = 32 },
    { "own_only", FIELD_BOOL, AT(own_only),
      "Whether it uses and changes only what it created, as the preset ci does.", "ownOnly" },
    { "sandbox_name", FIELD_TEXT, AT(sandbox_name), "The name of the one sandbox that it reaches.",
      "sandboxName" },
    { "expires_at", FIELD_TIME, AT(expires_ms), "When it ends.", "expiresAt" },
    { "expires_in_seconds", FIELD_SECONDS, AT(lifetime_s), "When it ends, counted from now.",
      "expiresInSeconds", 1, UINT32_MAX },
    RATE_FIELD(struct key_create_args),
    TENANT_FIELD(struct key_create_args),
    { 0 },
};

static const struct field rotate_fields[] = {
    KEY_FIELD,
    { "overlap_seconds", FIELD_SECONDS, offsetof(struct key_args, overlap_s),
      "How long the old secret goes on working; 0 by default.", "overlapSeconds", 0,
      MAX_OVERLAP_S },
    TENANT_FIELD(struct key_args),
    { 0 },
};

static const struct field update_fields[] = {
    KEY_FIELD,
    RATE_FIELD(struct key_args, .required = true),
    TENANT_FIELD(struct key_args),
    { 0 },
};

static const struct field revoke_fields[] = { KEY_FIELD, TENANT_FIELD(struct key_args), { 0 } };

static const struct field list_fields[] = {
    TENANT_FIELD(struct key_list_args),
    PAGE_FIELDS(offsetof(struct key_list_args, page)),
    { 0 },
};

const struct action key_create_action = {
    "key.create",
    "Make a key, whose secret is shown once.",
    SCOPE_ADMIN,
    create_fields,
    sizeof(struct key_create_args),
};
const struct action key_list_action = {
    "key.list", "List keys, newest first.", SCOPE_ADMIN, list_fields, sizeof(struct key_list_args),
};
const struct action key_update_action = {
    "key.update", "Change a key's rate limit.", SCOPE_ADMIN, update_fields, sizeof(struct key_args),
};
const struct action key_rotate_action = {
    "key.rotate", "Give a key a new secret.", SCOPE_ADMIN, rotate_fields, sizeof(struct key_args),
};
const struct action key_revoke_action = {
    "key.revoke", "End a key and its streams.", SCOPE_ADMIN, revoke_fields, sizeof(struct key_args),
};

const char *key_state(const struct api_key *key)
{
    int64_t expires_ms = key->limits.expires_ms;
    return key->revoked_ms                               ? "revoked"
           : expires_ms && expires_ms <= clock_unix_ms() ? "expired"
                                                         : "active";
}

static int choose_scopes(struct arena *arena, const struct key_create_args *args, uint32_t *out,
                         struct error *err)
{
    if (args->preset.set == (args->scopes.count > 0))
        return error_set(err, ERR_INVALID, "give either a preset or scopes");
    *out = args->preset.set ? preset_scopes[args->preset.value] : 0;
    for (size_t i = 0; i < args->scopes.count; i++) {
        const char *name = args->scopes.items[i];
        uint32_t scope = scopes_parse(name);
        if (!scope || strchr(name, ','))
            return error_set(err, ERR_INVALID, "scopes can hold %s, but not '%s'",
                             scopes_format(arena, ALL_SCOPES), name);
        *out |= scope;
    }
    return 0;
}

static int choose_limits(const struct caller *caller, const struct key_create_args *args,
                         uint32_t scopes, struct key_limits *out, struct error *err)
{
    bool is_ci = args->preset.set && args->preset.value == CI;
    int64_t own_rate = caller->limits.rate_limit, now_ms = clock_unix_ms();
    *out = (struct key_limits){
        .own_only = VALUE_OR(args->own_only, is_ci),
        .sandbox_name = args->sandbox_name,
        .rate_limit = VALUE_OR(args->rate_limit,
                               own_rate ? MIN(own_rate, DEFAULT_RATE_LIMIT) : DEFAULT_RATE_LIMIT),
        .expires_ms =
            args->lifetime_s.set ? now_ms + args->lifetime_s.value * 1000 : args->expires_ms.value,
    };
    if (is_ci && !out->own_only)
        return error_set(err, ERR_INVALID, "the preset ci is always ownOnly");
    if (scopes == SCOPE_BIT(SCOPE_BOUND) && !out->sandbox_name)
        return error_set(err, ERR_INVALID, "a bound key needs sandboxName");
    if (args->expires_ms.set && args->lifetime_s.set)
        return error_set(err, ERR_INVALID, "give either expiresAt or expiresInSeconds");
    if (args->expires_ms.set && out->expires_ms <= now_ms)
        return error_set(err, ERR_INVALID, "expiresAt lies in the past");
    if (scopes & SCOPE_BIT(SCOPE_FLEET) && (out->own_only || out->sandbox_name))
        return error_set(err, ERR_INVALID, "ownOnly and sandboxName cannot limit the scope fleet");
    return out->sandbox_name ? name_check_label("sandboxName", out->sandbox_name, err) : 0;
}

static struct key_secret issue_secret(struct arena *arena, struct issued_key *issued)
{
    issued->secret = secret_new(arena, SECRET_PREFIX, SECRET_DIGITS);
    issued->key.hint = issued->secret + strlen(issued->secret) - KEY_HINT_LEN;
    return (struct key_secret){ arena_strdup(arena, id_new().text),
                                digest_of(arena, issued->secret), issued->key.hint };
}

static int audit_and_commit(struct call *call, struct store *db, const struct api_key *key,
                            struct error *err)
{
    const char *subject = arena_printf(call->arena, "%s (%s)", key->id, key->name);
    return call_audit(call, db, NULL, subject, err) < 0 ? -1 : store_commit(db, err);
}

int key_create(struct call *call, const struct key_create_args *args, struct issued_key *out,
               struct error *err)
{
    struct api_key *key = &out->key;
    *key = (struct api_key){
        .id = arena_strdup(call->arena, id_new().text),
        .tenant_id = tenant_choose(call, args->tenant, err),
        .region = call_region(call),
        .name = args->name,
        .preset = args->preset.set ? preset_names[args->preset.value] : NULL,
        .created_by = call->caller.key_id,
        .created_us = clock_unix_ms() * 1000,
    };
    uint32_t scopes;
    if (!key->tenant_id || choose_scopes(call->arena, args, &scopes, err) < 0 ||
        choose_limits(&call->caller, args, scopes, &key->limits, err) < 0)
        return -1;
    if (caller_check_covers(&call->caller, scopes, &key->limits, err) < 0)
        return error_wrap(err, "a key cannot make one that can do more");
    key->scopes = scopes_format(call->arena, scopes);

    struct key_secret secret = issue_secret(call->arena, out);
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0 || store_key_insert(db, key, &secret, err) < 0)
        return -1;
    return audit_and_commit(call, db, key, err);
}

static bool is_callers(const struct call *call, const struct api_key *key)
{
    return text_equal(key->id, call->caller.key_id);
}

/* Returns a connection whose transaction has the key locked, or NULL. */
static struct store *open_key(struct call *call, const struct key_args *args, struct api_key *out,
                              struct error *err)
{
    const char *tenant_id = tenant_choose(call, args->tenant, err);
    auto_store struct store *db = tenant_id ? store_acquire(call->app->pool, err) : NULL;
    if (!db || store_begin(db, err) < 0 ||
        store_key_lock(db, tenant_id, args->key, call->arena, out, err) < 0 ||
        (!is_callers(call, out) &&
         caller_check_made(&call->caller, out->name, out->created_by, err)))
        return NULL;
    return TAKE(db);
}

static int check_covered(const struct call *call, const struct api_key *key, struct error *err)
{
    if (caller_check_covers(&call->caller, scopes_parse(key->scopes), &key->limits, err) < 0)
        return error_wrap(err, "a key cannot manage one that can do more");
    return 0;
}

static int check_active(const struct api_key *key, struct error *err)
{
    if (!text_equal(key_state(key), "active"))
        return error_set(err, ERR_CONFLICT, "key '%s' is %s", key->name, key_state(key));
    return 0;
}

int key_rotate(struct call *call, const struct key_args *args, struct issued_key *out,
               struct error *err)
{
    auto_store struct store *db = open_key(call, args, &out->key, err);
    if (!db || check_covered(call, &out->key, err) < 0 || check_active(&out->key, err) < 0)
        return -1;
    if (is_callers(call, &out->key))
        call_untie(call);

    struct key_secret secret = issue_secret(call->arena, out);
    if (store_key_rotate(db, out->key.id, &secret, args->overlap_s.value * 1000, err) < 0)
        return -1;
    return audit_and_commit(call, db, &out->key, err);
}

int key_update(struct call *call, const struct key_args *args, struct api_key *out,
               struct error *err)
{
    auto_store struct store *db = open_key(call, args, out, err);
    if (!db)
        return -1;
    out->limits.rate_limit = args->rate_limit.value;
    if (check_covered(call, out, err) < 0 || check_active(out, err) < 0 ||
        store_key_set_rate(db, out->id, out->limits.rate_limit, err) < 0)
        return -1;
    return audit_and_commit(call, db, out, err);
}

int key_revoke(struct call *call, const struct key_args *args, struct error *err)
{
    struct api_key key;
    auto_store struct store *db = open_key(call, args, &key, err);
    if (!db)
        return -1;
    /* Revoking reveals nothing, so a leaked key's longer life or higher rate is no obstacle. */
    key.limits = call->caller.limits;
    if (check_covered(call, &key, err) < 0)
        return -1;
    if (is_callers(call, &key))
        call_untie(call);

    if (store_keys_revoke(db, key.tenant_id, key.id, err) < 0)
        return -1;
    return audit_and_commit(call, db, &key, err);
}

int key_list(struct call *call, const struct key_list_args *args, struct key_list *out,
             struct error *err)
{
    const char *tenant_id = tenant_choose(call, args->tenant, err);
    const char *maker_id = caller_is_confined(&call->caller) ? call->caller.key_id : NULL;
    struct page page = { 0 };
    if (!tenant_id || page_begin(&args->page, &page, err) < 0)
        return -1;

    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db ||
        store_keys_list(db, tenant_id, maker_id, &page, call->arena, &out->items, &out->count, err))
        return -1;
    out->next_token = NULL;
    if (page_trim(&page, &out->count)) {
        const struct api_key *last = &out->items[out->count - 1];
        out->next_token = page_token(call->arena, (struct position){ last->created_us, last->id });
    }
    return 0;
}
