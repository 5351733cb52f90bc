#include "service/summary.h"

#define MAX_GROUPS 200

static const struct field fields[] = {
    SANDBOX_FILTER_FIELDS(offsetof(struct summary_args, filter)),
    { "group_by", FIELD_TEXT, offsetof(struct summary_args, group_key),
      "Also count by each value of this metadata key; the 200 largest groups are given.",
      "groupBy" },
    { 0 },
};

const struct action summary_action = {
    "sandbox.summary",           "Count the sandboxes that a list would give, and what they hold.",
    SCOPE_SANDBOX_READ,          fields,
    sizeof(struct summary_args),
};

int sandbox_summarize(struct call *call, const struct summary_args *args, struct summary *out,
                      struct error *err)
{
    struct sandbox_filter filter;
    if (sandbox_filter_of(&call->caller, &args->filter, &filter, err) < 0)
        return -1;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db)
        return -1;
    return store_sandboxes_summarize(db, &filter, args->group_key, MAX_GROUPS, call->arena, out,
                                     err);
}
