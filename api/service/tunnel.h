/*
 * A sandbox's one public URL, which leads to one port whatever that port's own access. It is a slug
 * on our own edge, or, with --cloudflared, a quick tunnel to that slug (preview/relay.h).
 */
#pragma once

#include "service/port.h"

enum tunnel_state {
    TUNNEL_INACTIVE,
    TUNNEL_STARTING,
    TUNNEL_ACTIVE,
    TUNNEL_FAILED, /* and being tried again */
};

struct tunnel_report {
    enum tunnel_state state;
    uint16_t port;
    bool is_relayed;
    const char *url, *local_url, *fault; /* each may be NULL */
};

extern const struct action tunnel_enable_action, tunnel_disable_action, tunnel_get_action;

/* One to the same port is kept, and one to another replaced. Waits a while for a relay to start. */
int tunnel_enable(struct call *call, const struct sandbox *sandbox, uint16_t port,
                  struct tunnel_report *out, struct error *err);
int tunnel_get(struct call *call, const struct sandbox *sandbox, struct tunnel_report *out,
               struct error *err);
/* Ends the tunnel and its connections, if it leads to that port; 0 is any. */
int tunnel_close(struct call *call, const char *sandbox_id, uint16_t port, struct error *err);
