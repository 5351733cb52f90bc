#include "handoff/agent.h"

#include <ctype.h>
#include <time.h>

#include "base/text.h"

static bool has_type(const json_t *object, const char *type)
{
    return text_equal(json_text_at(object, "type"), type);
}

static void say(struct buffer *out, const char *prefix, const char *text)
{
    if (*text)
        buffer_printf(out, "%s%s\n", prefix, text);
}

/* ---- Claude Code ---- */

static const char *claude_folder_of(const json_t *line)
{
    return json_string_value(json_object_get(line, "cwd"));
}

/* It puts a dash for each UTF-16 unit of the folder that is no letter or digit. */
static const char *claude_transcript_path(const char *folder, const char *id, struct arena *arena)
{
    auto_buffer struct buffer project = { 0 };
    for (const unsigned char *at = (const unsigned char *)folder; *at; at++) {
        if (isalnum(*at))
            buffer_append(&project, at, 1);
        else if ((*at & 0xc0) != 0x80)
            buffer_puts(&project, *at >= 0xf0 ? "--" : "-");
    }
    return arena_printf(arena, "projects/%s/%s.jsonl", buffer_text(&project), id);
}

static void claude_narrate_call(const json_t *call, struct buffer *out)
{
    const json_t *input = json_object_get(call, "input");
    if (*json_text_at(input, "command"))
        say(out, "$ ", json_text_at(input, "command"));
    else
        buffer_printf(out, "[%s] %s\n", json_text_at(call, "name"),
                      json_text_at(input, "file_path"));
}

static void claude_narrate(const json_t *event, struct buffer *out)
{
    if (has_type(event, "system") && text_equal(json_text_at(event, "subtype"), "api_retry"))
        say(out, "[trying the model again] ", json_text_at(event, "error"));
    if (!has_type(event, "assistant"))
        return;
    size_t index;
    json_t *block;
    json_array_foreach (json_object_get(json_object_get(event, "message"), "content"), index,
                        block) {
        if (has_type(block, "tool_use"))
            claude_narrate_call(block, out);
        else
            say(out, "", json_text_at(block, "text"));
    }
}

/* ---- Codex ---- */

/* The transcript of a subagent has an object for its source. */
static const char *codex_folder_of(const json_t *line)
{
    const json_t *payload = json_object_get(line, "payload");
    if (!has_type(line, "session_meta"))
        return NULL;
    return json_is_object(json_object_get(payload, "source")) ? "" : json_text_at(payload, "cwd");
}

static const char *codex_transcript_path(UNUSED const char *folder, const char *id,
                                         struct arena *arena)
{
    char start[64];
    struct tm now;
    gmtime_r(&(time_t){ time(NULL) }, &now);
    (void)strftime(start, sizeof start, "%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S", &now);
    return arena_printf(arena, "sessions/%s-%s.jsonl", start, id);
}

static void codex_narrate(const json_t *event, struct buffer *out)
{
    const json_t *item = json_object_get(event, "item");
    if (has_type(event, "error"))
        say(out, "", json_text_at(event, "message"));
    if (has_type(event, "item.started") && has_type(item, "command_execution"))
        say(out, "$ ", json_text_at(item, "command"));
    if (!has_type(event, "item.completed"))
        return;
    if (has_type(item, "agent_message"))
        say(out, "", json_text_at(item, "text"));
    size_t index;
    json_t *change;
    json_array_foreach (json_object_get(item, "changes"), index, change)
        say(out, "[Edit] ", json_text_at(change, "path"));
}

/* Nobody is there to approve anything, and the sandbox is the boundary. */
const struct agent agents[] = {
    {
        .name = "claude",
        .title = "Claude Code",
        .home_variable = "CLAUDE_CONFIG_DIR",
        .home = ".claude",
        .session_variable = "CLAUDE_CODE_SESSION_ID",
        .transcripts = "projects/*/*.jsonl",
        .login_file = ".credentials.json",
        .credentials = { { "ANTHROPIC_API_KEY" },
                         { "ANTHROPIC_AUTH_TOKEN" },
                         { "CLAUDE_CODE_OAUTH_TOKEN" } },
        .resume = "[ -z \"$2\" ] || export ANTHROPIC_BASE_URL=\"$2\"\n"
                  "exec claude --print --resume \"$1\" --dangerously-skip-permissions"
                  " --output-format stream-json --verbose",
        .folder_of = claude_folder_of,
        .transcript_path = claude_transcript_path,
        .narrate = claude_narrate,
    },
    {
        .name = "codex",
        .title = "Codex",
        .home_variable = "CODEX_HOME",
        .home = ".codex",
        .session_variable = "CODEX_THREAD_ID",
        .transcripts = "sessions/*/*/*/rollout-*.jsonl",
        .login_file = "auth.json",
        .credentials = { { "CODEX_API_KEY" }, { "OPENAI_API_KEY", "CODEX_API_KEY" } },
        .resume =
            "exec codex exec --cd \"$PWD\" resume ${2:+--config \"openai_base_url=$2\"} --json"
            " --dangerously-bypass-approvals-and-sandbox \"$1\" -",
        .folder_of = codex_folder_of,
        .transcript_path = codex_transcript_path,
        .narrate = codex_narrate,
    },
    { 0 },
};

const struct agent *agent_find(const char *name, struct error *err)
{
    for (const struct agent *agent = agents; agent->name; agent++) {
        if (text_equal(agent->name, name))
            return agent;
    }
    error_format(err, ERR_INVALID, "the agent must be claude or codex, not '%s'", name);
    return NULL;
}

const char *agent_home(const struct agent *agent, struct arena *arena)
{
    const char *chosen = getenv(agent->home_variable);
    return text_is_empty(chosen) ? arena_printf(arena, "%s/%s", getenv("HOME") ?: "", agent->home)
                                 : chosen;
}
