/* Exposing a sandbox's ports, and deciding who gets through to one. */
#pragma once

#include "service/link.h"
#include "store/ports.h"

/* How a port's token travels in a URL. */
#define PORT_TOKEN_PARAMETER "paddock_token"

struct port_args {
    const char *sandbox_id;
    struct maybe_int port;
    struct maybe_int access; /* enum port_access */
    /* Set by the front: a public or token URL is ERR_FORBIDDEN to change, and a tunnel stays. */
    bool slugs_only;
};

/* clang-format off */
#define PORT_FIELD(args_type)                                                                      \
    { "port", FIELD_INT, offsetof(args_type, port), "A TCP port in the sandbox.", .min = 1,        \
      .max = UINT16_MAX, .required = true }
/* clang-format on */

struct exposure {
    uint16_t port;
    enum port_access access;
    const char *token;     /* these three are NULL where there is none */
    const char *url;       /* holds the token */
    const char *local_url; /* the same over plain HTTP, on a domain under localhost */
};

extern const struct action port_expose_action, port_revoke_action, port_list_action;
extern const struct action port_tunnel_action;

/* The same access again keeps the URL. Another ends the old URL and its connections. */
int port_expose(struct call *call, const struct port_args *args, struct exposure *out,
                struct error *err);
/* Closes the port, exposed or not, until it is exposed again, and ends its tunnel and connections.
 */
int port_revoke(struct call *call, const struct port_args *args, struct error *err);
int port_list(struct call *call, const struct sandbox_args *args, struct exposure **out,
              size_t *count, struct error *err);
/* A raw stream to any port, for the sandbox's owner. */
int port_tunnel(struct call *call, const struct port_args *args, struct link *out,
                struct error *err);

/* ERR_INVALID for a port that Paddock itself serves. */
int port_check_offered(int64_t port, struct error *err);
struct exposure port_exposure(struct call *call, const char *region, const struct port_rule *rule);
/* What is revoked when the rule ends. */
const char *port_subject(struct arena *arena, const struct port_rule *rule);

/* What a preview's URL leads to. */
struct port_route {
    struct sandbox sandbox;
    const Stored__Config *config;
    uint16_t port;
    const char *subject;   /* that is revoked when this ceases to hold */
    const char *tokens[2]; /* either lets a request in; with none, all do */
};

/* ERR_GONE if there is no such sandbox or slug; ERR_FORBIDDEN if the port is not offered so. */
int port_route_by_id(struct call *call, const char *sandbox_id, uint16_t port,
                     struct port_route *out, struct error *err);
int port_route_by_slug(struct call *call, const char *slug, struct port_route *out,
                       struct error *err);
