#include "service/client.h"

#include "base/id.h"
#include "base/text.h"

#define DEEDS_PER_MINUTE 120
#define UNUSED_LIFE_MS (24 * 3600 * 1000) /* a grant prolongs it */
#define DOCUMENT_LIFE_MS (10 * 60 * 1000)
#define SECRET_DIGITS 64

bool client_is_document(const char *id)
{
    return text_after(id, "https://");
}

int client_pace(struct call *call, const char *deed, struct error *err)
{
    auto_store struct store *db = store_acquire(call->app->pool, err);
    const char *spender = arena_printf(call->arena, "oauth %s", deed);
    if (!db || store_key_spend(db, spender, 1, DEEDS_PER_MINUTE, &call->retry_after_s, err) < 0)
        return -1;
    return call->retry_after_s ? error_set(err, ERR_LIMIT, "too many %s: try again soon", deed) : 0;
}

static int save(struct call *call, const struct oauth_client *client, int64_t life_ms,
                struct error *err)
{
    auto_store struct store *db = store_acquire(call->app->pool, err);
    return db ? store_client_put(db, client, call_region(call), life_ms, err) : -1;
}

int client_register(struct call *call, struct oauth_client *client, const char **secret,
                    struct error *err)
{
    client->id = arena_strdup(call->arena, id_new().text);
    if (secret) {
        *secret = secret_new(call->arena, "", SECRET_DIGITS);
        client->secret_hash = digest_of(call->arena, *secret);
    }
    return client_pace(call, "registrations", err) < 0 ? -1
                                                       : save(call, client, UNUSED_LIFE_MS, err);
}

int client_remember(struct call *call, const struct oauth_client *client, struct error *err)
{
    return save(call, client, DOCUMENT_LIFE_MS, err);
}

int client_find(struct call *call, const char *id, struct oauth_client *out, struct error *err)
{
    auto_store struct store *db = store_acquire(call->app->pool, err);
    return db ? store_client_find(db, id, call->arena, out, err) : -1;
}

int client_authenticate(struct call *call, const char *id, const char *secret, struct error *err)
{
    if (text_is_empty(id))
        return error_set(err, ERR_UNAUTHENTICATED, "client_id is required");
    /* Such a client is public, and its grants name it: there is nothing more to learn. */
    if (client_is_document(id))
        return 0;

    struct oauth_client client;
    if (client_find(call, id, &client, err) < 0)
        return err->code == ERR_NOT_FOUND
                   ? error_set(err, ERR_UNAUTHENTICATED, "the client is unknown: register again")
                   : -1;
    struct bytes given = digest_of(call->arena, secret ? secret : "");
    if (client.secret_hash.len &&
        !secret_equal(given.data, given.len, client.secret_hash.data, client.secret_hash.len))
        return error_set(err, ERR_UNAUTHENTICATED, "the client's secret is wrong");
    return 0;
}
