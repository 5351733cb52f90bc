#include "agent/egress.h"

#include "agent/figures.h"
#include "agent/tasks.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "net/network.h"

void sandbox_keep_egress(struct sandbox *sandbox)
{
    struct arena old = sandbox->egress_arena;
    const Control__Egress *egress = sandbox->record.egress;
    sandbox->egress_arena = (struct arena){ 0 };
    bool is_open = !egress || !(egress->off || egress->n_allow || egress->n_deny);
    sandbox->record.egress = is_open ? NULL : message_copy(&sandbox->egress_arena, &egress->base);
    arena_release(&old);
}

/* Without a machine there is nothing to do, since the next one starts under the record's policy. */
static int enforce(struct sandbox *sandbox, const Control__Egress *egress, struct error *err)
{
    struct egress_policy policy = EGRESS_POLICY_OF(egress);
    if (!sandbox->instance)
        return egress_compile(&policy, &(struct egress_rules){ 0 }, err);
    return network_set_egress(sandbox->agent->network, instance_id(sandbox->instance), &policy,
                              err);
}

void sandbox_restore_egress(struct sandbox *sandbox)
{
    struct error err;
    if (enforce(sandbox, sandbox->record.egress, &err) == 0)
        return;
    error_format_wrap(&err, "its egress policy could not be set, so it reaches nothing");
    log_error("sandbox %s: %s", sandbox->record.id, err.message);
    journal_add_notice(sandbox->agent->folder->journal, sandbox->record.id, "error",
                       "egress_failed", err.message);
}

static int change(struct task *task, struct error *err)
{
    task->draft.egress = task->order->operation->egress;
    if (enforce(task->sandbox, task->draft.egress, err) == 0 && task_commit(task, err) == 0)
        return 0;
    sandbox_restore_egress(task->sandbox);
    return -1;
}

const struct task_kind task_egress = { "change the egress of", LANE_PROMPT, .run = change };

static bool find_sandbox_of(struct agent *agent, const char *instance_id, char out[SANDBOX_ID_SIZE])
{
    WITH_LOCK(&agent->lock);
    for (const struct sandbox *sandbox = agent->sandboxes; sandbox; sandbox = sandbox->hh.next)
        if (text_equal(sandbox->record.instance_id, instance_id))
            return text_copy(out, SANDBOX_ID_SIZE, sandbox->record.id);
    return false;
}

void agent_note_denial(void *agent, const char *instance_id, const char *message)
{
    struct journal *journal = ((struct agent *)agent)->folder->journal;
    char id[SANDBOX_ID_SIZE];
    figures_note_limit("egress_denied");
    if (find_sandbox_of(agent, instance_id, id))
        journal_add_notice(journal, id, "warn", "egress_denied", message);
}
