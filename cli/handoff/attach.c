/* Looking in on the agent, and giving it more to do. */
#include "handoff/report.h"
#include "handoff/verbs.h"
#include "verbs/common.h"

static int run_attach(struct call *call, struct error *err)
{
    struct remote remote;
    return remote_open(call, &remote, err) < 0 ? -1 : report_turn(call, &remote, err);
}

const struct verb verb_handoff_attach = {
    .name = "handoff attach",
    ONE_SANDBOX,
    .summary =
        "Follow what a handed-off agent says and does\n\n"
        "Ends with the agent's turn, and with its status. Ctrl-C leaves the agent at work.",
    .run = run_attach,
};

static const struct setting prompt_settings[] = { TURN_SETTINGS(0), { 0 } };

static int run_prompt(struct call *call, struct error *err)
{
    const char *prompt = call->operand_count > 1 ? call->operands[1] : "Carry on with the task.";
    struct remote remote;
    struct turn turn;
    if (remote_open(call, &remote, err) < 0 ||
        turn_prepare(remote.agent, call->options, call->arena, &turn, err) < 0 ||
        turn_start(&remote, &turn, prompt, err) < 0)
        return -1;
    return report_start(call, &remote, NULL, err);
}

const struct verb verb_handoff_prompt = {
    .name = "handoff prompt",
    .operands = "SANDBOX [TEXT]",
    .min_operands = 1,
    .max_operands = 2,
    .summary =
        "Give a handed-off agent another turn\n\n"
        "A variable is not stored, so name the credential again.",
    .settings = prompt_settings,
    .options_size = sizeof(struct turn_options),
    .run = run_prompt,
};
