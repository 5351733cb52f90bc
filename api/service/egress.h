/* What sandboxes may reach. No MCP tool has these actions or lists: a model must not widen them. */
#pragma once

#include "policy/egress.h"
#include "service/sandbox.h"

struct egress_args {
    struct maybe_bool allow_internet;
    struct texts allow, deny;
};

/* Rows of a field table, for the struct egress_args at `base`. */
#define EGRESS_FIELDS(base)                                                                        \
    { "allowOut", FIELD_LIST, (base) + offsetof(struct egress_args, allow),                        \
      "Addresses, ranges, domains and *.domains that may be reached despite denyOut.",             \
      .max = EGRESS_LIST_MAX },                                                                    \
        { "denyOut", FIELD_LIST, (base) + offsetof(struct egress_args, deny),                      \
          "Addresses and ranges that may not be reached; " EGRESS_EVERYWHERE " is all.",           \
          .max = EGRESS_LIST_MAX },                                                                \
        { "dnsServers", FIELD_UNBUILT }, { "egressProxy", FIELD_UNBUILT },                         \
    {                                                                                              \
        "rules", FIELD_UNBUILT                                                                     \
    }

struct egress_change_args {
    const char *sandbox_id; /* not for the default */
    struct egress_args egress;
};

extern const struct action egress_change_action, egress_default_get_action,
    egress_default_set_action;

/* The policy for a new sandbox. *out is NULL if it is to get its tenant's default. */
int egress_choose(struct call *call, const struct egress_args *args, const Control__Egress **out,
                  struct error *err);
/* Replaces a sandbox's whole policy. Blocks until its node enforces the new one. */
int egress_change(struct call *call, const struct egress_change_args *args, struct error *err);

/* NULL on failure. */
const Control__Egress *egress_default_get(struct call *call, struct error *err);
/* For the sandboxes that the tenant makes from now on. */
int egress_default_set(struct call *call, const struct egress_change_args *args, struct error *err);
