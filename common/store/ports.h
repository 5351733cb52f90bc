/* Who may reach a sandbox's ports. */
#pragma once

#include "store/store.h"

enum port_access {
    PORT_PUBLIC,
    PORT_TOKEN,
    PORT_SLUG,
    PORT_CLOSED
};

/* Ends with NULL. */
extern const char *const port_access_names[];

struct port_rule {
    const char *sandbox_id;
    uint16_t port;
    enum port_access access;
    const char *grant_id;
};

/* In order of port. A `port` of 0 asks for all. */
int store_ports_list(struct store *db, const char *sandbox_id, uint16_t port, struct arena *arena,
                     struct port_rule **out, size_t *count, struct error *err);
/* ERR_NOT_FOUND unless a port has that slug. */
int store_port_by_slug(struct store *db, const char *slug, struct arena *arena,
                       struct port_rule *out, struct error *err);
int store_port_put(struct store *db, const struct port_rule *rule, struct error *err);
