/*
 * Puts an instance's egress policy into force on its slot: addresses in the router's rules, names
 * in a file for paddock-egress, and the kind of policy in the link's group. Safe from any thread,
 * for different slots.
 */
#pragma once

#include "base/buffer.h"
#include "policy/egress.h"

#define RULES_FOLDER "rules"

struct restriction_target {
    int router; /* its namespace */
    int rules;  /* RULES_FOLDER */
    unsigned slot;
};

/* For a new link. An open policy costs one unlink beyond naming the link. */
int restriction_begin(struct restriction_target target, const char *id,
                      const struct egress_policy *policy, struct error *err);
/* Also ends the connections that are now forbidden. A failure leaves the link closed. */
int restriction_change(struct restriction_target target, const char *id,
                       const struct egress_policy *policy, struct error *err);
/* For a link that has gone: ends what paddock-egress still does for it. */
int restriction_end(struct restriction_target target, struct error *err);

/* Appends the commands that give a new ruleset the address rules that a slot has. */
void restriction_recall(int rules, unsigned slot, struct buffer *commands);
