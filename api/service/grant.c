#include "service/grant.h"

#include <sodium.h>

#include "base/id.h"
#include "base/text.h"
#include "service/client.h"
#include "store/revocations.h"

#define CODE_LIFE_MS 120000
#define REFRESH_LIFE_MS (INT64_C(30) * 24 * 3600 * 1000)
/* Two of an app's requests may race to refresh. Later than this, a second use is a thief's. */
#define REUSE_GRACE_MS 30000
#define TOKEN_DIGITS 64

static const struct field disconnect_fields[] = {
    { "app_id", FIELD_TEXT, offsetof(struct app_args, app_id), "From the list of connected apps.",
      "appID", .required = true },
    { 0 },
};

const struct action app_list_action = {
    "app.list",
    "List the apps that are connected through OAuth.",
    SCOPE_SANDBOX_READ,
};
const struct action app_disconnect_action = {
    "app.disconnect",  "Disconnect an app at once.", SCOPE_SANDBOX_READ,
    disconnect_fields, sizeof(struct app_args),
};

static const char *subject_of(struct call *call, const struct grant *grant)
{
    return arena_printf(call->arena, "grant:%s", grant->id);
}

/* NULL on failure. */
static const char *issue(struct call *call, struct store *db, const char *grant_id,
                         const char *kind, int64_t life_ms, struct error *err)
{
    struct arena *arena = call->arena;
    const char *token = secret_new(arena, arena_printf(arena, "pdk_%s_", kind), TOKEN_DIGITS);
    struct bytes hash = digest_of(arena, token);
    return store_token_add(db, grant_id, kind, hash, life_ms, err) < 0 ? NULL : token;
}

/* Commits the open transaction. */
static int end_grant(struct call *call, struct store *db, const struct grant *grant,
                     struct error *err)
{
    const char *subject = subject_of(call, grant);
    if (store_grant_delete(db, grant->id, err) < 0 ||
        store_revocation_add(db, subject, grant->tenant_id, grant->region, err) < 0)
        return -1;
    return store_commit(db, err);
}

int grant_give(struct call *call, struct grant grant, const char **code, struct error *err)
{
    if (!(scopes_parse(grant.scopes) & call->caller.scopes))
        return error_set(err, ERR_FORBIDDEN, "this key allows none of what the app asks for");
    grant.id = arena_strdup(call->arena, id_new().text);
    grant.tenant_id = call->caller.tenant_id;
    grant.region = call_region(call);
    grant.secret_id = call->caller.secret_id;

    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0 || store_grant_insert(db, &grant, CODE_LIFE_MS, err) < 0 ||
        call_audit(call, db, NULL, grant.client_name, err) < 0)
        return -1;
    *code = issue(call, db, grant.id, "code", CODE_LIFE_MS, err);
    return *code ? store_commit(db, err) : -1;
}

static bool meets_challenge(struct call *call, const char *verifier, const char *challenge)
{
    char expected[sodium_base64_ENCODED_LEN(DIGEST_LEN, sodium_base64_VARIANT_URLSAFE_NO_PADDING)];
    sodium_bin2base64(expected, sizeof expected, digest_of(call->arena, verifier).data, DIGEST_LEN,
                      sodium_base64_VARIANT_URLSAFE_NO_PADDING);
    return text_equal(expected, challenge);
}

/* NULL if the token may be spent so. */
static const char *objection(struct call *call, const struct redemption *redemption,
                             const struct grant_token *found)
{
    const struct grant *grant = &found->grant;
    if (!text_equal(found->kind, redemption->verifier ? "code" : "refresh"))
        return "that is another kind of token";
    if (!text_equal(grant->client_id, redemption->client_id))
        return "it was issued to another client";
    if (!text_equal(grant->audience, redemption->audience))
        return "it was issued for another host";
    if (redemption->redirect_uri && !text_equal(redemption->redirect_uri, grant->redirect_uri))
        return "redirect_uri is not that of the authorization";
    if (redemption->verifier && !meets_challenge(call, redemption->verifier, grant->challenge))
        return "code_verifier does not meet the challenge";
    return NULL;
}

static int refuse_reuse(struct call *call, struct store *db, const struct grant_token *found,
                        struct error *err)
{
    bool is_theft = text_equal(found->kind, "code") || found->spent_ago_ms > REUSE_GRACE_MS;
    if (is_theft && end_grant(call, db, &found->grant, err) < 0)
        return -1;
    return error_set(err, ERR_FORBIDDEN, "it was used before%s",
                     is_theft ? ", so the app is now disconnected" : "");
}

static int renew(struct call *call, struct store *db, const struct grant *grant,
                 struct token_pair *out, struct error *err)
{
    struct credential key;
    if (store_credential_by_id(db, grant->secret_id, call->arena, &key, err) < 0)
        return -1;
    if (key.ending)
        return error_set(err, ERR_FORBIDDEN, "the API key behind it %s", key.ending);

    out->scopes = scopes_parse(grant->scopes) & scopes_parse(key.scopes);
    out->access = issue(call, db, grant->id, "access", ACCESS_LIFE_S * 1000, err);
    out->refresh = out->access ? issue(call, db, grant->id, "refresh", REFRESH_LIFE_MS, err) : NULL;
    if (!out->refresh || store_grant_renew(db, grant->id, REFRESH_LIFE_MS, err) < 0)
        return -1;
    if (client_is_document(grant->client_id))
        return 0;
    return store_client_prolong(db, grant->client_id, 3 * REFRESH_LIFE_MS, err);
}

static int not_found_as(enum error_code code, struct error *err)
{
    err->code = err->code == ERR_NOT_FOUND ? code : err->code;
    return -1;
}

int grant_redeem(struct call *call, const struct redemption *redemption, struct token_pair *out,
                 struct error *err)
{
    struct bytes hash = digest_of(call->arena, redemption->token);
    struct grant_token found;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0 || store_token_lock(db, hash, err) < 0 ||
        store_token_find(db, hash, call->arena, &found, err) < 0)
        return not_found_as(ERR_FORBIDDEN, err);

    const char *problem = objection(call, redemption, &found);
    if (problem)
        return error_set(err, ERR_FORBIDDEN, "%s", problem);
    if (found.spent_ago_ms >= 0)
        return refuse_reuse(call, db, &found, err);
    if (store_token_spend(db, hash, err) < 0 || renew(call, db, &found.grant, out, err) < 0)
        return -1;
    return store_commit(db, err);
}

int grant_give_up(struct call *call, const char *client_id, const char *token, struct error *err)
{
    struct grant_token found;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0 ||
        store_token_find(db, digest_of(call->arena, token), call->arena, &found, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    return text_equal(found.grant.client_id, client_id) ? end_grant(call, db, &found.grant, err)
                                                        : 0;
}

int grant_authenticate(struct call *call, const char *token, const char *audience, uint32_t *asked,
                       struct error *err)
{
    struct grant_token found;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_token_find(db, digest_of(call->arena, token), call->arena, &found, err) < 0)
        return not_found_as(ERR_UNAUTHENTICATED, err);
    store_release(&db);
    if (!text_equal(found.kind, "access") || !text_equal(found.grant.audience, audience))
        return error_set(err, ERR_UNAUTHENTICATED, "the token was not issued for %s", audience);

    const char *subject = subject_of(call, &found.grant);
    *asked = scopes_parse(found.grant.scopes) & GRANTABLE_SCOPES;
    return call_delegate(call, found.grant.secret_id,
                         (struct delegation){ subject, subject, *asked }, err);
}

static int list_visible(struct call *call, struct store *db, const char *id, struct grant **out,
                        size_t *count, struct error *err)
{
    const struct caller *caller = &call->caller;
    bool sees_all = caller_has(caller, SCOPE_ADMIN) && !caller_is_confined(caller);
    return store_grants_list(db, caller->tenant_id, sees_all ? NULL : caller->key_id, id,
                             call->arena, out, count, err);
}

int grant_list(struct call *call, struct grant **out, size_t *count, struct error *err)
{
    auto_store struct store *db = store_acquire(call->app->pool, err);
    return db ? list_visible(call, db, NULL, out, count, err) : -1;
}

int grant_disconnect(struct call *call, const struct app_args *args, struct error *err)
{
    struct grant *grants;
    size_t count;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0 ||
        list_visible(call, db, args->app_id, &grants, &count, err))
        return -1;
    if (count == 0)
        return error_set(err, ERR_NOT_FOUND, "app '%s' was not found", args->app_id);
    if (call_audit(call, db, NULL, grants->client_name, err) < 0)
        return -1;
    return end_grant(call, db, grants, err);
}
