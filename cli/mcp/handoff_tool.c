/* Each argument is a flag of `paddock handoff`, which does the work and the checking. */
#include "mcp/handoff_tool.h"

#include "base/text.h"
#include "mcp/child.h"

static const char description[] =
    "Move this conversation and its git repository (commits, dirty and untracked files) into a new "
    "sandbox, and resume the agent there, detached, so that this machine can be closed. Nothing "
    "changes here. Afterwards stop working locally, and tell the user the commands in the result.";

/* Not --model-url or --env, by which a model could send a credential elsewhere. */
static const struct argument {
    const char *name, *flag, *help;
} arguments[] = {
    { "directory", "dir", "A folder in the repository (default: where this server was started)." },
    { "agent", "agent", "claude or codex (default: whichever spoke there last)." },
    { "session_id", "session", "The conversation (default: this one, else the newest there)." },
    { "prompt", "prompt", "What the agent is to do in the sandbox." },
    { "credential", "credential",
      "The model credential to send, only if the user has named one: ANTHROPIC_API_KEY, "
      "ANTHROPIC_AUTH_TOKEN, CLAUDE_CODE_OAUTH_TOKEN, CODEX_API_KEY, OPENAI_API_KEY, or login for "
      "the agent's saved sign-in. Without it none is sent." },
    { "name", "name", "A name for the sandbox." },
    { "type", "type", "The sandbox's size." },
};

json_t *handoff_tool_describe(void)
{
    json_t *properties = json_object();
    for (size_t i = 0; i < ARRAY_LEN(arguments); i++)
        json_object_set_new(
            properties, arguments[i].name,
            json_pack("{ss ss}", "type", "string", "description", arguments[i].help));
    return json_pack("{ss ss ss s{ss so} s{sb sb sb sb}}", "name", HANDOFF_TOOL, "title",
                     "Hand this session off", "description", description, "inputSchema", "type",
                     "object", "properties", properties, "annotations", "readOnlyHint", false,
                     "destructiveHint", false, "idempotentHint", false, "openWorldHint", true);
}

static const struct argument *find_argument(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(arguments); i++) {
        if (text_equal(arguments[i].name, name))
            return &arguments[i];
    }
    return NULL;
}

/* As --flag=value, so that no value can pass for a flag. */
static int put_flags(struct arena *arena, json_t *given, const char **words, struct error *err)
{
    const char *name;
    const json_t *value;
    json_object_foreach (given, name, value) {
        const struct argument *argument = find_argument(name);
        const char *text = json_string_value(value);
        if (!argument)
            return error_set(err, ERR_INVALID, "there is no argument '%s': leave it out", name);
        if (json_is_null(value) || text_equal(text, ""))
            continue;
        if (!text || strlen(text) != json_string_length(value))
            return error_set(err, ERR_INVALID, "`%s` must be a string without NUL", name);
        *words++ = arena_printf(arena, "--%s=%s", argument->flag, text);
    }
    return 0;
}

json_t *handoff_tool_call(const struct bridge *bridge, const struct letter *letter)
{
    auto_arena struct arena arena = { 0 };
    auto_buffer struct buffer output = { 0 };
    const char *argv[ARRAY_LEN(arguments) + 5] = { bridge->program, "handoff", "--json" };
    const char **flags = argv + 3;
    if (bridge->default_type)
        *flags++ = arena_printf(&arena, "--type=%s", bridge->default_type);

    json_t *given = json_object_get(json_object_get(letter->message, "params"), "arguments");
    struct error err;
    if (put_flags(&arena, given, flags, &err) < 0 ||
        child_run(bridge, letter, argv, &output, &err) < 0) {
        /* An agent that failed at once still has a sandbox, which the output names. */
        const char *message = arena_printf(&arena, "%s\n%s", err.message, buffer_text(&output));
        return err.code == ERR_CANCELLED ? NULL : mcp_tool_failure(message);
    }
    return json_pack("{s[{ss so}] so*}", "content", "type", "text", "text",
                     json_repaired(buffer_text(&output)), "structuredContent",
                     json_loadb(buffer_text(&output), output.len, 0, NULL));
}
