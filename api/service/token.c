#include "service/token.h"

#include "base/clock.h"
#include "base/encoding.h"
#include "base/text.h"
#include "store/sealed.h"

/* Most URLs are for a young sandbox, so a short search comes first. */
#define SHORT_SEARCH 32
#define LONG_SEARCH 2048

/* In tokens looked at. */
static const struct rate search_rate = { .per_second = 8 * LONG_SEARCH, .burst = 32 * LONG_SEARCH };

static const char *derive(const struct call *call, const Stored__Config *config,
                          const char *secret_id, struct arena *arena)
{
    const char *seed = arena_printf(arena, "token:%s:%s", config->access_token, secret_id);
    struct bytes digest =
        keyring_fingerprint(&call->app->keyring, (struct bytes){ seed, strlen(seed) }, arena);
    auto_buffer struct buffer token = { 0 };
    buffer_puts(&token, "pdk_sandbox_"); /* by which previews know to hold it back */
    hex_encode(&token, digest.data, digest.len);
    return arena_strdup(arena, token.data);
}

bool token_is_due(const struct caller *caller, const struct sandbox *sandbox)
{
    /* Not to a grant, which the token would outlive. */
    return text_equal(caller->via, VIA_KEY) &&
           (caller_has(caller, SCOPE_EXEC) || caller_has(caller, SCOPE_FILE_WRITE)) &&
           caller_check_sandbox(caller, SCOPE_EXEC, sandbox->name, sandbox->created_by,
                                &(struct error){ 0 }) == 0;
}

int token_reserve(struct call *call, struct store *db, const struct sandbox *sandbox,
                  struct error *err)
{
    if (!token_is_due(&call->caller, sandbox))
        return 0;
    return store_token_holder_add(db, sandbox->id, call->caller.secret_id, err);
}

int token_issue(struct call *call, const struct sandbox *sandbox, const Stored__Config *config,
                const char **out, struct error *err)
{
    *out = NULL;
    if (!*config->access_token || !token_is_due(&call->caller, sandbox))
        return 0;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || token_reserve(call, db, sandbox, err) < 0)
        return -1;
    *out = derive(call, config, call->caller.secret_id, call->arena);
    return 0;
}

int token_admit(struct call *call, const struct sandbox *sandbox, struct proof proof,
                struct error *err)
{
    const Stored__Config *config = sandbox_config(call, sandbox, err);
    if (!config)
        return -1;
    call->sandbox_id = sandbox->id;
    if (!*config->access_token) {
        call->caller = (struct caller){ .tenant_id = sandbox->tenant_id, .scopes = TRAFFIC_SCOPES };
        return 0;
    }

    struct credential *holders;
    size_t count;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_token_holders(db, sandbox->id, call->arena, &holders, &count, err) < 0)
        return -1;
    for (const struct credential *holder = holders; holder < holders + count; holder++) {
        if (proof.fits(proof.shown, derive(call, config, holder->secret_id, call->arena)))
            return call_assume(call, holder, (struct delegation){ VIA_TOKEN, NULL, TRAFFIC_SCOPES },
                               err);
    }
    return error_set(err, ERR_UNAUTHENTICATED, "the access token is not this sandbox's");
}

static bool fits(struct call *call, const struct sealed_sandbox *candidate, struct proof proof)
{
    auto_arena struct arena arena = { 0 };
    const Stored__Config *config =
        keyring_open(&call->app->keyring, candidate->id, candidate->sealed_config,
                     &stored__config__descriptor, &arena, &(struct error){ 0 });
    return config && *config->access_token &&
           proof.fits(proof.shown, derive(call, config, candidate->secret_id, &arena));
}

static int load_newest(struct call *call, size_t limit, struct arena *arena,
                       struct sealed_sandbox **out, size_t *count, struct error *err)
{
    if (!bucket_take(&call->app->token_searches, search_rate, limit, clock_steady_ms()))
        return error_set(err, ERR_LIMIT,
                         "too many signed URLs that name no sandbox: try again in a second, or use "
                         "the sandbox's own host name");
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_sandboxes_sealed(db, limit, arena, out, count, err) < 0)
        return -1;
    bucket_return(&call->app->token_searches, search_rate, limit - MAX(*count, SHORT_SEARCH));
    return 0;
}

int token_search(struct call *call, struct proof proof, const char **sandbox_id, struct error *err)
{
    static const size_t limits[] = { SHORT_SEARCH, LONG_SEARCH };
    for (size_t round = 0; round < ARRAY_LEN(limits); round++) {
        auto_arena struct arena arena = { 0 };
        struct sealed_sandbox *candidates;
        size_t count;
        if (load_newest(call, limits[round], &arena, &candidates, &count, err) < 0)
            return -1;
        for (size_t i = 0; i < count; i++) {
            if (fits(call, &candidates[i], proof)) {
                *sandbox_id = arena_strdup(call->arena, candidates[i].id);
                return 0;
            }
        }
        if (count < limits[round])
            break;
    }
    return error_set(err, ERR_UNAUTHENTICATED, "no sandbox has that token");
}
