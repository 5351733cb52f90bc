#include "net/restriction.h"

#include "base/log.h"
#include "egress/rules_file.h"
#include "net/flows.h"
#include "net/netns.h"
#include "net/nft.h"
#include "net/plan.h"
#include "net/ruleset.h"
#include "net/slot.h"

static const uint32_t groups[] = {
    [EGRESS_OFF] = GROUP_CLOSED,
    [EGRESS_OPEN] = GROUP_INTERNET,
    [EGRESS_BY_ADDRESS] = GROUP_BY_ADDRESS,
    [EGRESS_BY_NAME] = GROUP_BY_NAME,
};

static bool needs_chain(const struct egress_rules *rules)
{
    return rules->mode == EGRESS_BY_ADDRESS || rules->mode == EGRESS_BY_NAME;
}

static int load_chain(struct restriction_target target, const struct egress_rules *rules,
                      struct error *err)
{
    auto_buffer struct buffer commands = { 0 };
    ruleset_slot(&commands, target.slot, rules);
    auto_netns int way_back = netns_enter(target.router, err);
    return way_back < 0 ? -1 : nft_apply(commands.data, err);
}

/*
 * The file follows the chain, so a file that is right vouches for it. The group comes last, so no
 * packet is judged by rules that are not there yet, and none that both policies permit is refused.
 */
static int enforce(struct restriction_target target, const char *id,
                   const struct egress_policy *policy, const struct egress_rules *rules,
                   struct error *err)
{
    bool is_written =
        (rules->mode == EGRESS_OPEN && !rules_file_exists(target.rules, target.slot)) ||
        rules_file_holds(target.rules, target.slot, id, policy);
    if (!is_written && ((needs_chain(rules) && load_chain(target, rules, err) < 0) ||
                        rules_file_write(target.rules, target.slot, id, policy, err) < 0))
        return -1;
    return slot_assign(target.router, target.slot, id, groups[rules->mode], err);
}

int restriction_begin(struct restriction_target target, const char *id,
                      const struct egress_policy *policy, struct error *err)
{
    struct egress_rules rules;
    if (egress_compile(policy, &rules, err) < 0 ||
        rules_file_remove(target.rules, target.slot, err) < 0)
        return -1;
    return enforce(target, id, policy, &rules, err);
}

static void fail_closed(struct restriction_target target, const char *id)
{
    struct error err;
    if (slot_assign(target.router, target.slot, id, GROUP_CLOSED, &err) < 0 ||
        restriction_end(target, &err) < 0)
        log_error("close the link of instance %s: %s", id, err.message);
}

int restriction_change(struct restriction_target target, const char *id,
                       const struct egress_policy *policy, struct error *err)
{
    struct egress_rules rules;
    if (egress_compile(policy, &rules, err) < 0)
        return -1;
    if (enforce(target, id, policy, &rules, err) < 0) {
        fail_closed(target, id);
        return -1;
    }

    /* They carry nothing more either way. */
    struct error untold;
    if (rules.mode != EGRESS_OPEN &&
        flows_reset_forbidden(target.router, target.slot, &rules, &untold) < 0)
        log_warn("reset the forbidden connections of instance %s: %s", id, untold.message);
    return 0;
}

/* With no file at all, the questions that the guest left in the queue would count as open. */
int restriction_end(struct restriction_target target, struct error *err)
{
    const struct egress_policy off = { .off = true };
    if (!rules_file_exists(target.rules, target.slot) ||
        rules_file_write(target.rules, target.slot, "", &off, err) == 0)
        return 0;
    return rules_file_remove(target.rules, target.slot, err); /* which a full disk allows */
}

/* Without its chain a slot reaches nothing, until the agent sets its policy again. */
void restriction_recall(int rules, unsigned slot, struct buffer *commands)
{
    auto_rules_file struct rules_file *file = rules_file_read(rules, slot, &(struct error){ 0 });
    if (file && needs_chain(&file->rules))
        ruleset_slot(commands, slot, &file->rules);
}
