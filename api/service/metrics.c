#include "service/metrics.h"

#include "base/clock.h"
#include "service/link.h"

#define LATEST_S (LATEST_UNIX_MS / 1000)

static const struct field metrics_fields[] = {
    SANDBOX_FIELD(struct metrics_args),
    { "start", FIELD_INT, offsetof(struct metrics_args, start_s),
      "Only samples from this Unix second on.", .max = LATEST_S },
    { "end", FIELD_INT, offsetof(struct metrics_args, end_s),
      "Only samples up to this Unix second.", .max = LATEST_S },
    { 0 },
};

const struct action sandbox_metrics_action = {
    "sandbox.metrics",           "A sandbox's use of CPU, memory and disk over time.",
    SCOPE_SANDBOX_READ,          metrics_fields,
    sizeof(struct metrics_args),
};

int sandbox_metrics(struct call *call, const struct metrics_args *args, struct metrics *out,
                    struct error *err)
{
    int64_t start_s = VALUE_OR(args->start_s, 0), end_s = VALUE_OR(args->end_s, LATEST_S);
    if (start_s > end_s)
        return error_set(err, ERR_INVALID, "start must not lie after end");
    *out = (struct metrics){ 0 };
    if (sandbox_find(call, args->sandbox_id, &out->sandbox, err) < 0)
        return -1;

    struct link link;
    struct link_request request = { STREAM__PURPOSE__METRICS, .leave_paused = true };
    if (link_open(call, &out->sandbox, request, &link, err) < 0)
        return err->code == ERR_GONE ? error_set(err, ERR_NOT_FOUND, "%s", err->message) : -1;
    fd_release(&link.fd);

    out->samples = ARENA_NEW(call->arena, const Stream__Sample *, link.opened->n_samples);
    for (size_t i = 0; i < link.opened->n_samples; i++) {
        const Stream__Sample *sample = link.opened->samples[i];
        if (sample->time_ms / 1000 >= start_s && sample->time_ms / 1000 <= end_s)
            out->samples[out->count++] = sample;
    }
    return 0;
}
