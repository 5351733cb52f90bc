#include "handoff/report.h"

#include <stdio.h>

#include "output.h"

#define START_PATIENCE_S 5

static void gather_line(void *lines, const char *line)
{
    json_array_append_new(lines, json_repaired(line));
}

static void print_line(UNUSED void *context, const char *line)
{
    output_line("%s", line);
    fflush(stdout);
}

static json_t *view_turn(const struct remote *remote, int status, json_t *lines)
{
    const char *state = status == TURN_UNDER_WAY ? "working" : status ? "failed" : "finished";
    return json_pack("{ss ss ss ss ss so* sO}", "sandboxID", remote->envd.sandbox, "agent",
                     remote->agent->name, "sessionID", remote->conversation_id, "repository",
                     remote->top, "state", state, "exitCode",
                     status == TURN_UNDER_WAY ? NULL : json_integer(status), "output", lines);
}

int report_turn(struct call *call, const struct remote *remote, struct error *err)
{
    auto_json json_t *lines = json_array();
    const struct audience audience = { call->json ? gather_line : print_line, lines };
    int status;
    if (turn_follow(remote, 0, &audience, &status, err) < 0)
        return -1;
    auto_json json_t *result = view_turn(remote, status, lines);
    if (call->json)
        json_print(result);
    else if (status)
        output_notice("%s failed, with status %d", remote->agent->title, status);
    call->exit_status = status;
    return 0;
}

int report_start(struct call *call, const struct remote *remote, const char *warning,
                 struct error *err)
{
    auto_json json_t *lines = json_array();
    const struct audience audience = { call->json ? gather_line : print_line, lines };
    const char *name = remote->name, *title = remote->agent->title;
    int status;
    if (turn_follow(remote, START_PATIENCE_S, &audience, &status, err) < 0)
        return error_wrap(err, "%s was started in sandbox %s", title, name);

    const char *attach = arena_printf(call->arena, "paddock handoff attach %s", name);
    const char *pull = arena_printf(call->arena, "paddock handoff pull %s", name);
    if (call->json) {
        auto_json json_t *result = view_turn(remote, status, lines);
        json_object_update_new(
            result, json_pack("{ss ss ss*}", "attach", attach, "pull", pull, "warning", warning));
        json_print(result);
    } else if (status <= 0) {
        output_line("%s %s in sandbox %s.", title, status ? "is at work" : "has finished", name);
        output_line("  Look in:              %s", attach);
        output_line("  Bring the work back:  %s", pull);
    }
    if (status <= 0)
        return 0;
    return error_set(err, ERR_INTERNAL,
                     "%s failed at once, with status %d. The sandbox has the work, so try again "
                     "with 'paddock handoff prompt %s --credential NAME', or kill it",
                     title, status, name);
}
