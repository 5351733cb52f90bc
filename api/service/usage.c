#include "service/usage.h"

#include "base/clock.h"
#include "service/tenant.h"

#define DEFAULT_SPAN_MS (INT64_C(30) * 24 * 3600 * 1000)
#define MAX_GROUPS 10000

#define AT(member) offsetof(struct usage_args, member)

static const struct field fields[] = {
    { "by_metadata", FIELD_TEXT, AT(metadata_key),
      "Group by the value of this metadata key, not by the API key that created each sandbox.",
      "byMetadata" },
    { "since", FIELD_TIME, AT(since_ms), "By default, 30 days before the end." },
    { "until", FIELD_TIME, AT(until_ms), "By default, now." },
    TENANT_FIELD(struct usage_args),
    { 0 },
};

const struct action usage_action = {
    "usage.get",
    "Sum up vCPU-seconds and GiB-seconds.",
    SCOPE_SANDBOX_READ,
    fields,
    sizeof(struct usage_args),
};

int usage_report(struct call *call, const struct usage_args *args, struct usage_report *out,
                 struct error *err)
{
    out->until_ms = VALUE_OR(args->until_ms, clock_unix_ms());
    out->since_ms = VALUE_OR(args->since_ms, out->until_ms - DEFAULT_SPAN_MS);
    if (out->since_ms > out->until_ms)
        return error_set(err, ERR_INVALID, "since must not come after until");

    struct usage_filter filter = {
        .tenant_id = tenant_choose(call, args->tenant, err),
        .key_id = caller_is_confined(&call->caller) ? call->caller.key_id : NULL,
        .metadata_key = args->metadata_key,
        .since_ms = out->since_ms,
        .until_ms = out->until_ms,
    };
    auto_store struct store *db = filter.tenant_id ? store_acquire(call->app->pool, err) : NULL;
    if (!db ||
        store_usage_sum(db, &filter, MAX_GROUPS + 1, call->arena, &out->totals, &out->count, err))
        return -1;
    if (out->count > MAX_GROUPS)
        return error_set(err, ERR_INVALID, "that makes more than %d groups: ask for a shorter time",
                         MAX_GROUPS);
    return 0;
}
