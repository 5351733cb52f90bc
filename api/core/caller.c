#include "core/caller.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"

const char *caller_subject(const struct caller *caller, struct arena *arena)
{
    return arena_printf(arena, "secret:%s", caller->secret_id);
}

int caller_check_sandbox(const struct caller *caller, enum scope scope, const char *name,
                         const char *created_by, struct error *err)
{
    const struct key_limits *limits = &caller->limits;
    if (limits->sandbox_name && !text_equal(name, limits->sandbox_name))
        return error_set(err, ERR_FORBIDDEN, "this key is limited to the sandbox named '%s'",
                         limits->sandbox_name);

    bool only_looks = scope == SCOPE_SANDBOX_READ || scope == SCOPE_PUBLIC;
    if (limits->own_only && !only_looks && !text_equal(created_by, caller->key_id))
        return error_set(err, ERR_FORBIDDEN, "this key is limited to sandboxes that it created");
    return 0;
}

bool caller_is_confined(const struct caller *caller)
{
    return caller->limits.own_only || caller->limits.sandbox_name;
}

int caller_check_unconfined(const struct caller *caller, const char *action, struct error *err)
{
    if (caller_is_confined(caller))
        return error_set(err, ERR_FORBIDDEN,
                         "%s concerns the whole tenant, but this key is limited to some sandboxes",
                         action);
    return 0;
}

int caller_check_made(const struct caller *caller, const char *what, const char *created_by,
                      struct error *err)
{
    if (caller_is_confined(caller) && !text_equal(created_by, caller->key_id))
        return error_set(err, ERR_FORBIDDEN, "this key can change '%s' only if it created it",
                         what);
    return 0;
}

/* Zero is no bound at all. */
static bool exceeds(int64_t value, int64_t bound)
{
    return bound && (!value || value > bound);
}

int caller_check_covers(const struct caller *caller, uint32_t scopes,
                        const struct key_limits *limits, struct error *err)
{
    const struct key_limits *own = &caller->limits;
    if (scopes & SCOPE_BIT(SCOPE_BOUND))
        scopes = (scopes | WORK_SCOPES) & ~SCOPE_BIT(SCOPE_BOUND);
    uint32_t lacking = scopes & ~caller->scopes;
    if (lacking)
        return error_set(err, ERR_FORBIDDEN, "this key lacks the scope '%s'",
                         scope_name(__builtin_ctz(lacking)));
    if (own->own_only && !limits->own_only)
        return error_set(err, ERR_FORBIDDEN, "this key is limited to what it created");
    if (own->sandbox_name && !text_equal(own->sandbox_name, limits->sandbox_name))
        return error_set(err, ERR_FORBIDDEN, "this key is limited to the sandbox named '%s'",
                         own->sandbox_name);
    if (exceeds(limits->expires_ms, own->expires_ms))
        return error_set(err, ERR_FORBIDDEN, "this key expires at %s",
                         time_format(own->expires_ms).text);

    /* Rates and quotas are the operator's to hand out. */
    if (caller_has(caller, SCOPE_FLEET))
        return 0;
    if (exceeds(limits->rate_limit, own->rate_limit))
        return error_set(err, ERR_FORBIDDEN, "this key has a rate limit of %" PRId64,
                         own->rate_limit);
    if (limits->no_quota && !own->no_quota)
        return error_set(err, ERR_FORBIDDEN, "this key is bound by quotas");
    return 0;
}
