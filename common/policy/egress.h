/*
 * What one sandbox's owner lets it reach. The operator's rules (policy/address.h) apply besides,
 * and nothing here opens what they close. Pure functions, safe from any thread.
 */
#pragma once

#include "policy/address.h"
#include "policy/domain.h"

#define EGRESS_LIST_MAX ADDRESS_LIST_MAX
#define EGRESS_TEXT_MAX 16384 /* of all entries together */
#define EGRESS_EVERYWHERE "0.0.0.0/0"

/* As the owner wrote it; the texts are borrowed. Zeroed, it is open. */
struct egress_policy {
    bool off;                 /* beats the lists */
    const char *const *allow; /* addresses, ranges, domains, *.domains; beats `deny` */
    size_t allow_count;
    const char *const *deny; /* addresses and ranges */
    size_t deny_count;
};

/* The policy in a control.Egress, or in NULL, which is open. */
#define EGRESS_POLICY_OF(message)                                                                  \
    ((message) ? (struct egress_policy){ (message)->off, (const char *const *)(message)->allow,    \
                                         (message)->n_allow, (const char *const *)(message)->deny, \
                                         (message)->n_deny }                                       \
               : (struct egress_policy){ 0 })

enum egress_mode {
    EGRESS_OFF,
    EGRESS_OPEN,
    EGRESS_BY_ADDRESS,
    EGRESS_BY_NAME, /* and by address */
};

struct egress_rules {
    enum egress_mode mode;
    bool resolves_any_name;
    struct address_list allowed, denied;
    const char *domains[EGRESS_LIST_MAX]; /* borrowed from the policy */
    size_t domain_count;
};

/* ERR_INVALID names the entry at fault, and its list as allowOut or denyOut. */
int egress_compile(const struct egress_policy *policy, struct egress_rules *out, struct error *err);

bool egress_permits_address(const struct egress_rules *rules, uint32_t address);
/* Whether a domain rule has it. */
bool egress_permits_name(const struct egress_rules *rules, const struct domain *name);
/* A question carries its name to that name's servers, so an allow list limits DNS too. */
bool egress_resolves_name(const struct egress_rules *rules, const struct domain *name);

struct address_span {
    uint32_t first, last;
};

#define EGRESS_SPANS_MAX (2 * EGRESS_LIST_MAX + 1)

/* All permitted addresses, in rising spans that do not touch. Returns how many. */
size_t egress_permitted_spans(const struct egress_rules *rules,
                              struct address_span out[EGRESS_SPANS_MAX]);
