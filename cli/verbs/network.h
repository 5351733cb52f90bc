/* The flags for an egress policy, which `create` and `network` share. */
#pragma once

#include "client/json.h"

struct egress_options {
    struct setting_list allow, deny;
    bool no_internet;
};

#define EGRESS_OPTION(base, member)                                                                \
    (base) + offsetof(struct egress_options, member), .flag_only = true

/* clang-format off */
#define EGRESS_SETTINGS(base)                                                                      \
    { "allow", SETTING_LIST, EGRESS_OPTION(base, allow), .value_name = "WHERE",                    \
      .help = "Addresses, ranges, domains or *.domains; without --deny, all else is closed" },     \
    { "deny", SETTING_LIST, EGRESS_OPTION(base, deny), .value_name = "WHERE",                      \
      .help = "Addresses or ranges to close, unless --allow has them" },                           \
    { "no-internet", SETTING_SWITCH, EGRESS_OPTION(base, no_internet),                             \
      .help = "Allow no outbound traffic" }
/* clang-format on */

/* Sets allow_internet_access in `body`, and the lists in `lists`, which may be the same. */
int egress_put(json_t *body, json_t *lists, const struct egress_options *options,
               struct error *err);
