#include "handoff/remote.h"

#include "base/text.h"
#include "bundle/program.h"
#include "handoff/conversation.h"
#include "verbs/common.h"

int remote_label(const struct remote *remote, json_t *metadata, struct error *err)
{
    if (json_put_text(metadata, "handoff_agent", remote->agent->name, "the agent", err) < 0 ||
        json_put_text(metadata, "handoff_session", remote->conversation_id, "the id", err) < 0 ||
        json_put_text(metadata, "handoff_repo", remote->top, "the repository's name", err) < 0)
        return -1;
    const char *within = *remote->within ? remote->within : NULL;
    return json_put_text(metadata, "handoff_within", within, "the conversation's folder", err);
}

void remote_bind(struct remote *remote, struct client *client, const json_t *sandbox)
{
    const char *id = arena_strdup(client->arena, json_text_at(sandbox, "sandboxID"));
    const char *name = arena_strdup(client->arena, json_text_at(sandbox, "name"));
    remote->envd = (struct envd){ client, id };
    remote->name = *name ? name : id;
}

int remote_open(const struct call *call, struct remote *out, struct error *err)
{
    auto_json json_t *sandbox = NULL;
    if (call_sandbox(call, "GET", "", NULL, &sandbox, err) < 0)
        return -1;
    const json_t *metadata = json_object_get(sandbox, "metadata");
    *out = (struct remote){
        .agent = agent_find(json_text_at(metadata, "handoff_agent"), err),
        .conversation_id = arena_strdup(call->arena, json_text_at(metadata, "handoff_session")),
        .top = arena_strdup(call->arena, json_text_at(metadata, "handoff_repo")),
        .within = arena_strdup(call->arena, json_text_at(metadata, "handoff_within")),
    };
    if (!out->agent || !conversation_id_is_valid(out->conversation_id) || *out->top != '/')
        return error_set(err, ERR_CONFLICT, "sandbox '%s' was not made by 'paddock handoff'",
                         call->operands[0]);
    remote_bind(out, call->client, sandbox);
    return 0;
}

int remote_write(const struct remote *remote, const char *path, const struct buffer *content,
                 struct error *err)
{
    static const char script[] = "cd; umask 077; mkdir -p \"${1%/*}\"; exec cat >\"$1\"";
    const char *const argv[] = { "sh", "-ec", script, "sh", path, NULL };
    return program_run(&(struct program){ &remote->envd, argv, .input = content }, err);
}
