/* The operator's lists, allowed and then denied: no text opens loopback, and denial wins. */
#include <netinet/in.h>

#include "fuzz.h"
#include "policy/address.h"

void fuzz(struct bytes input, struct arena *arena)
{
    const char *allow = take_line(&input, arena), *deny = take_line(&input, arena);
    struct address_policy policy, both;
    struct error err = { 0 };
    if (!succeeds(address_policy_init(&policy, allow, deny, &err), &err))
        return;
    assert(!address_policy_permits(&policy, INADDR_LOOPBACK));
    assert(!address_policy_permits(&policy, INADDR_BROADCAST));

    bool fits = address_policy_init(&both, allow, allow, &err) == 0;
    for (size_t i = 0; i < policy.opened.count; i++) {
        uint32_t first = policy.opened.ranges[i].first;
        assert(address_policy_permits(&policy, first) !=
               address_list_contains(&policy.denied, first));
        assert(!fits || !address_policy_permits(&both, first));
    }
}
