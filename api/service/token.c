#include "service/token.h"

#include "base/clock.h"
#include "store/sealed.h"

/* Most URLs are for a young sandbox, so a short search comes first. */
#define SHORT_SEARCH 32
#define LONG_SEARCH 2048

/* In sandboxes looked at. */
static const struct rate search_rate = { .per_second = 8 * LONG_SEARCH, .burst = 32 * LONG_SEARCH };

int token_admit(struct call *call, const struct sandbox *sandbox, struct proof proof,
                struct error *err)
{
    const Stored__Config *config = sandbox_config(call, sandbox, err);
    if (!config)
        return -1;
    if (*config->access_token && !proof.fits(proof.shown, config->access_token))
        return error_set(err, ERR_UNAUTHENTICATED, "the access token is not this sandbox's");
    call->caller = (struct caller){
        .tenant_id = sandbox->tenant_id,
        .scopes = SCOPE_BIT(SCOPE_EXEC) | SCOPE_BIT(SCOPE_FILE_READ) | SCOPE_BIT(SCOPE_FILE_WRITE),
    };
    return 0;
}

static bool fits(struct call *call, const struct sealed_sandbox *candidate, struct proof proof)
{
    auto_arena struct arena arena = { 0 };
    const Stored__Config *config =
        keyring_open(&call->app->keyring, candidate->id, candidate->sealed_config,
                     &stored__config__descriptor, &arena, &(struct error){ 0 });
    return config && *config->access_token && proof.fits(proof.shown, config->access_token);
}

static int load_newest(struct call *call, size_t limit, struct arena *arena,
                       struct sealed_sandbox **out, size_t *count, struct error *err)
{
    if (!bucket_take(&call->app->token_searches, search_rate, limit, clock_steady_ms()))
        return error_set(err, ERR_LIMIT,
                         "too many signed URLs that name no sandbox: try again in a second, or use "
                         "the sandbox's own host name");
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db ||
        store_sandboxes_sealed(db, call->app->settings.region, limit, arena, out, count, err) < 0)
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
