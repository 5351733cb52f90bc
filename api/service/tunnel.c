#include "service/tunnel.h"

#include "base/clock.h"
#include "base/id.h"
#include "store/revocations.h"
#include "store/tunnels.h"

#define MAX_RELAYS 16 /* for a tenant: each is a process beside an API */
#define RELAY_PATIENCE_MS 30000
#define RECHECK_MS 100

const struct action tunnel_enable_action = { "tunnel.enable", "Give a sandbox a public URL.",
                                             SCOPE_SANDBOX_WRITE };
const struct action tunnel_disable_action = { "tunnel.disable", "End a sandbox's public URL.",
                                              SCOPE_SANDBOX_WRITE };
/* The URL lets anybody in, so reading alone does not earn it. */
const struct action tunnel_get_action = { "tunnel.get", "Show a sandbox's public URL.",
                                          SCOPE_SANDBOX_WRITE };

static struct port_rule rule_of(const struct tunnel_row *row)
{
    return (struct port_rule){ row->sandbox_id, row->port, PORT_SLUG, row->slug };
}

static struct tunnel_report report_of(struct call *call, const char *region,
                                      const struct tunnel_row *row)
{
    if (row->is_relayed)
        return (struct tunnel_report){ row->relay_url     ? TUNNEL_ACTIVE
                                       : row->relay_fault ? TUNNEL_FAILED
                                                          : TUNNEL_STARTING,
                                       row->port, true, row->relay_url, .fault = row->relay_fault };
    struct port_rule rule = rule_of(row);
    struct exposure exposure = port_exposure(call, region, &rule);
    return (struct tunnel_report){ TUNNEL_ACTIVE, row->port, false, exposure.url,
                                   exposure.local_url };
}

int tunnel_get(struct call *call, const struct sandbox *sandbox, struct tunnel_report *out,
               struct error *err)
{
    struct tunnel_row row;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    int found = db ? store_tunnel_find(db, sandbox->id, call->arena, &row, err) : -1;
    if (found < 0)
        return -1;
    *out =
        found ? report_of(call, sandbox->region, &row) : (struct tunnel_report){ TUNNEL_INACTIVE };
    return 0;
}

int tunnel_close(struct call *call, const char *sandbox_id, uint16_t port, struct error *err)
{
    struct tunnel_row row;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0 || call_audit(call, db, sandbox_id, NULL, err) < 0)
        return -1;
    int found = store_tunnel_delete(db, sandbox_id, port, call->arena, &row, err);
    if (found <= 0)
        return found < 0 ? -1 : store_commit(db, err);

    struct port_rule rule = rule_of(&row);
    const char *ended = port_subject(call->arena, &rule);
    if (store_revocation_add(db, ended, call->caller.tenant_id, call_region(call), err) ||
        store_commit(db, err) < 0)
        return -1;
    tethers_cut(&call->app->tethers, ended);
    return 0;
}

static int add_row(struct call *call, const struct tunnel_row *row, struct error *err)
{
    auto_store struct store *db = store_acquire(call->app->pool, err);
    int others = db ? store_relays_count(db, call->caller.tenant_id, row->sandbox_id, err) : -1;
    if (others < 0)
        return -1;
    if (row->is_relayed && others >= MAX_RELAYS)
        return error_set(err, ERR_LIMIT, "a tenant can have %d tunnels: disable one", MAX_RELAYS);
    return store_tunnel_add(db, row, err);
}

int tunnel_enable(struct call *call, const struct sandbox *sandbox, uint16_t port,
                  struct tunnel_report *out, struct error *err)
{
    struct id slug = id_new();
    struct tunnel_row row = { sandbox->id, port, slug.text, call->app->settings.cloudflared };
    if (port_check_offered(port, err) < 0 ||
        call_audit(call, NULL, sandbox->id, arena_printf(call->arena, "%u", port), err) < 0 ||
        tunnel_get(call, sandbox, out, err) < 0)
        return -1;

    bool differs = out->port != port || out->is_relayed != row.is_relayed;
    if (differs && (tunnel_close(call, sandbox->id, 0, err) < 0 || add_row(call, &row, err) < 0))
        return -1;
    for (int64_t deadline = deadline_in(RELAY_PATIENCE_MS);;) {
        if (tunnel_get(call, sandbox, out, err) < 0)
            return -1;
        if (out->state != TUNNEL_STARTING || deadline_left_ms(deadline) == 0)
            return 0;
        if (call_sleep(call, RECHECK_MS, err) < 0)
            return -1;
    }
}
