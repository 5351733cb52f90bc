#include "service/logs.h"

#include "base/clock.h"

static const struct field logs_fields[] = {
    SANDBOX_FIELD(struct logs_args),
    { "start", FIELD_INT, offsetof(struct logs_args, start_ms), "From this Unix millisecond on.",
      "cursor", .max = LATEST_UNIX_MS },
    { "limit", FIELD_INT, offsetof(struct logs_args, limit), "The most lines; 1,000 by default.",
      .min = 1, .max = MAX_LOG_LINES },
    { "direction", FIELD_CHOICE, offsetof(struct logs_args, direction),
      "backward gives the newest first, and starts from now by default.",
      .choices =
          (const char *const[]){ [LOGS_FORWARD] = "forward", [LOGS_BACKWARD] = "backward", NULL } },
    { 0 },
};

const struct action sandbox_logs_action = {
    "sandbox.logs",
    "Read what happened to a sandbox and was done in it, even after its end.",
    SCOPE_SANDBOX_READ,
    logs_fields,
    sizeof(struct logs_args),
};

int sandbox_logs(struct call *call, const struct logs_args *args, struct sandbox_event **out,
                 size_t *count, struct error *err)
{
    struct sandbox sandbox;
    if (sandbox_recall(call, args->sandbox_id, &sandbox, err) < 0)
        return -1;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db)
        return -1;
    bool is_backward = args->direction.value == LOGS_BACKWARD;
    struct event_range range = { VALUE_OR(args->start_ms, is_backward ? LATEST_UNIX_MS : 0),
                                 is_backward, VALUE_OR(args->limit, MAX_LOG_LINES) };
    return store_events_list(db, sandbox.tenant_id, sandbox.id, range, call->arena, out, count,
                             err);
}
