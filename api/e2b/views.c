#include "e2b/views.h"

#include "base/clock.h"
#include "policy/cleanup.h"
#include "service/lifecycle.h"
#include "service/region.h"
#include "service/token.h"

static json_t *seconds_or_null(uint32_t seconds)
{
    return seconds ? json_integer(seconds) : json_null();
}

/* The SDKs insist on a time, so one with no deadline gets the last that they can read. */
static int64_t end_ms_of(const Control__Status *status)
{
    if (status->state == CONTROL__STATE__PAUSED || status->state == CONTROL__STATE__ENDED)
        return status->changed_ms;
    return status->deadline_ms ? status->deadline_ms : LATEST_UNIX_MS - 24 * 3600 * 1000;
}

static json_t *pause_mode_of(const Control__Status *status)
{
    if (status->state != CONTROL__STATE__PAUSED)
        return NULL;
    return json_string(status->memory_kept ? "full" : "filesystem");
}

static json_t *expiry_of(const Control__Status *status)
{
    int64_t retention_s = status->policy->paused_retention_s;
    bool expires = status->state == CONTROL__STATE__PAUSED && retention_s && !status->policy->kept;
    return expires ? json_of_time(status->changed_ms + retention_s * 1000) : json_null();
}

static bool is_overdue(const struct sandbox *sandbox)
{
    return sandbox->status->state != CONTROL__STATE__ENDED &&
           metadata_is_overdue(&sandbox->metadata, clock_unix_ms());
}

json_t *view_listed(const struct sandbox *sandbox)
{
    const Control__Status *status = sandbox->status;
    int64_t recovered_ms = status->work ? status->work->recovered_ms : 0;
    const struct member members[] = {
        { "sandboxID", json_string(sandbox->id) },
        { "name", json_of_text(sandbox->name) },
        { "state", json_string(sandbox_state_name(status->state)) },
        { "unreachableSince",
          sandbox->unreachable_ms ? json_of_time(sandbox->unreachable_ms) : NULL },
        { "templateID", json_string(sandbox->template_id) },
        { "alias", json_of_text(sandbox->template_name) },
        { "runtime", json_of_text(status->runtime) },
        { "type", json_string(sandbox->type) },
        { "cpuCount", json_integer(sandbox->resources->cpu_count) },
        { "memoryMB", json_integer((json_int_t)sandbox->resources->memory_mib) },
        { "gpuCount",
          sandbox->resources->gpu_count ? json_integer(sandbox->resources->gpu_count) : NULL },
        { "diskSizeMB", json_integer((json_int_t)sandbox->resources->disk_mib) },
        { "metadata", json_of_pairs(&sandbox->metadata) },
        { "kept", metadata_is_kept(&sandbox->metadata) ? json_true() : NULL },
        { "overdue", is_overdue(sandbox) ? json_true() : NULL },
        { "recoveredAt", recovered_ms ? json_of_time(recovered_ms) : NULL },
        { "region", json_of_text(sandbox->region) },
        { "clientID", json_of_text(sandbox->node_id ? sandbox->node_id : "") },
        { "createdBy", json_string(sandbox->created_by) },
        { "startedAt", json_of_time(sandbox->created_us / 1000) },
        { "endAt", json_of_time(end_ms_of(status)) },
        { "safeFromNodeLoss",
          status->state == CONTROL__STATE__PAUSED ? json_boolean(sandbox->is_stored) : NULL },
        { "pauseMode", pause_mode_of(status) },
        { "warmStart", status->was_warm ? json_true() : NULL },
        { "frozen", status->frozen ? json_true() : NULL },
        { "pausedRetentionSeconds", seconds_or_null(status->policy->paused_retention_s) },
        { "expiresAt", expiry_of(status) },
        { "endReason", json_unless_empty(status->end_reason) },
        { "killedBy", json_of_text(sandbox->killed_by) },
        { "detail", json_unless_empty(status->detail) },
        { "envdVersion", json_string(ENVD_VERSION) },
        { "volumeMounts", json_array() },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

static json_t *lifecycle_of(const Control__Policy *policy)
{
    const struct member members[] = {
        { "onTimeout",
          json_string(policy->on_deadline == CONTROL__EXPIRY__KILL ? "kill" : "pause") },
        { "autoPauseMemory", json_boolean(policy->on_deadline != CONTROL__EXPIRY__PAUSE_DISK) },
        { "autoResume", json_boolean(policy->auto_resume) },
        { "idleTimeoutSeconds", json_integer(policy->idle_timeout_s) },
        { "onIdle", json_string(expiry_name(policy->on_idle)) },
        { "idleWaitsForCommands", policy->idle_waits_for_commands ? json_true() : NULL },
        { "maxLifetimeSeconds", json_integer(policy->max_lifetime_s) },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

static json_t *texts_or_absent(char **texts, size_t count)
{
    json_t *array = count ? json_array() : NULL;
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_of_text(texts[i]));
    return array;
}

json_t *view_egress_lists(const Control__Egress *egress)
{
    return json_pack("{so* so*}", "allowOut", texts_or_absent(egress->allow, egress->n_allow),
                     "denyOut", texts_or_absent(egress->deny, egress->n_deny));
}

static json_t *network_of(const Stored__Config *config, const Control__Egress *egress)
{
    json_t *ports = config->n_https_ports ? json_array() : NULL;
    for (size_t i = 0; i < config->n_https_ports; i++)
        json_array_append_new(ports, json_integer(config->https_ports[i]));
    json_t *network =
        json_pack("{sb so* so*}", "allowPublicTraffic", !*config->traffic_token, "maskRequestHost",
                  json_unless_empty(config->mask_request_host), "httpsPorts", ports);
    json_object_update_new(network, view_egress_lists(egress));
    return network;
}

json_t *view_detail(struct call *call, const struct sandbox *sandbox, struct error *err)
{
    const Stored__Config *config = sandbox_config(call, sandbox, err);
    if (!config)
        return NULL;

    const char *token;
    if (token_issue(call, sandbox, config, &token, err) < 0)
        return NULL;

    bool trusted = token_is_due(&call->caller, sandbox);
    const struct member members[] = {
        { "domain", json_of_text(region_domain(call, sandbox->region)) },
        { "envdAccessToken", json_of_text(token) },
        { "trafficAccessToken", trusted ? json_unless_empty(config->traffic_token) : NULL },
        { "allowInternetAccess", json_boolean(!sandbox->egress->off) },
        { "network", network_of(config, sandbox->egress) },
        { "lifecycle", lifecycle_of(sandbox->status->policy) },
    };
    json_t *view = view_listed(sandbox);
    json_object_update_new(view, json_of_members(members, ARRAY_LEN(members)));
    return view;
}
