#include "mcp/clients.h"

#include "base/encoding.h"
#include "base/text.h"
#include "client/json.h"

#define NAME "paddock"
#define ANY_ROUTE (1 << BY_KEY | 1 << BY_OAUTH | 1 << BY_LOCAL)
#define SHELL "Run this in a shell."
#define CODEX_TOOL_TIMEOUT_S 600

static json_t *headers_of(const struct setup *setup)
{
    const char *bearer = setup->key ? arena_printf(setup->arena, "Bearer %s", setup->key) : NULL;
    if (!bearer && !setup->sandbox)
        return NULL;
    return json_pack("{ss* ss*}", "Authorization", bearer, "X-Sandbox-Name", setup->sandbox);
}

static json_t *array_of(const char *const *words)
{
    json_t *array = json_array();
    while (*words)
        json_array_append_new(array, json_string(*words++));
    return array;
}

/* The entry that most clients take. They differ in a `type`, and in their word for the URL. */
static json_t *entry_of(const struct setup *setup, const char *type, const char *url_member)
{
    if (setup->route == BY_LOCAL)
        return json_pack("{ss* ss so}", "type", type ? "stdio" : NULL, "command", setup->command[0],
                         "args", array_of(setup->command + 1));
    return json_pack("{ss* ss so*}", "type", type, url_member, setup->url, "headers",
                     headers_of(setup));
}

/* Takes `value`. */
static void put_json(struct buffer *out, json_t *value, size_t flags)
{
    auto_json json_t *taken = value;
    auto_free char *text = json_dumps(taken, flags | JSON_ENCODE_ANY);
    buffer_puts(out, text);
}

static void put_file(struct buffer *out, const char *member, json_t *entry)
{
    put_json(out, json_pack("{s{so}}", member, NAME, entry), JSON_INDENT(2));
}

static void put_word(struct buffer *out, const char *word)
{
    buffer_puts(out, " ");
    shell_quote(out, word);
}

static void put_header_flags(struct buffer *out, const struct setup *setup)
{
    auto_json json_t *headers = headers_of(setup);
    const char *name;
    const json_t *value;
    json_object_foreach (headers, name, value) {
        buffer_puts(out, " --header");
        put_word(out, arena_printf(setup->arena, "%s: %s", name, json_string_value(value)));
    }
}

/* The name and URL come first, because some clients' --header swallows all that follows. */
static void put_add_command(struct buffer *out, const struct setup *setup, const char *start,
                            const char *transport_flag)
{
    buffer_printf(out, "%s " NAME, start);
    if (setup->route == BY_LOCAL) {
        buffer_puts(out, " --");
        for (const char *const *word = setup->command; *word; word++)
            put_word(out, *word);
        return;
    }
    put_word(out, setup->url);
    buffer_printf(out, " %s http", transport_flag);
    put_header_flags(out, setup);
}

static void write_claude_code(struct buffer *out, const struct setup *setup)
{
    put_add_command(out, setup, "claude mcp add --scope user", "--transport");
}

static void write_connector(struct buffer *out, const struct setup *setup)
{
    buffer_printf(out, "Name: Paddock\nURL: %s\nAuthentication: OAuth", setup->url);
}

static void write_plain(struct buffer *out, const struct setup *setup)
{
    put_file(out, "mcpServers", entry_of(setup, NULL, "url"));
}

/* JSON's strings and arrays are TOML too. */
static void write_codex(struct buffer *out, const struct setup *setup)
{
    buffer_puts(out, "[mcp_servers." NAME "]\n");
    if (setup->route == BY_LOCAL) {
        buffer_puts(out, "command = ");
        put_json(out, json_string(setup->command[0]), 0);
        buffer_puts(out, "\nargs = ");
        put_json(out, array_of(setup->command + 1), 0);
        buffer_puts(out, "\nenv_vars = [\"" KEY_VARIABLE "\"]");
    } else {
        buffer_puts(out, "url = ");
        put_json(out, json_string(setup->url), 0);
        if (setup->key)
            buffer_printf(out, "\nbearer_token_env_var = \"%s\"", setup->key);
        if (setup->sandbox)
            buffer_printf(out, "\nhttp_headers = { X-Sandbox-Name = \"%s\" }", setup->sandbox);
    }
    buffer_printf(out, "\ntool_timeout_sec = %d", CODEX_TOOL_TIMEOUT_S);
}

static void write_vscode(struct buffer *out, const struct setup *setup)
{
    put_file(out, "servers", entry_of(setup, "http", "url"));
}

static void write_windsurf(struct buffer *out, const struct setup *setup)
{
    put_file(out, "mcpServers", entry_of(setup, NULL, "serverUrl"));
}

static void write_gemini(struct buffer *out, const struct setup *setup)
{
    put_file(out, "mcpServers", entry_of(setup, NULL, "httpUrl"));
}

static void write_opencode(struct buffer *out, const struct setup *setup)
{
    json_t *entry = setup->route == BY_LOCAL
                        ? json_pack("{ss so}", "type", "local", "command", array_of(setup->command))
                        : entry_of(setup, "remote", "url");
    if (setup->route == BY_KEY)
        json_object_set_new(entry, "oauth", json_false());
    put_file(out, "mcp", entry);
}

static void write_zcode(struct buffer *out, const struct setup *setup)
{
    put_json(out, json_pack("{s{s{so}}}", "mcp", "servers", NAME, entry_of(setup, "http", "url")),
             JSON_INDENT(2));
}

static void write_droid(struct buffer *out, const struct setup *setup)
{
    put_add_command(out, setup, "droid mcp add", "--type");
    if (setup->route == BY_KEY)
        buffer_puts(out, " --no-oauth");
}

static void write_devin(struct buffer *out, const struct setup *setup)
{
    put_add_command(out, setup, "devin mcp add --scope user", "--transport");
}

static void write_openclaw(struct buffer *out, const struct setup *setup)
{
    json_t *entry = entry_of(setup, NULL, "url");
    if (setup->route != BY_LOCAL)
        json_object_update_new(entry, json_pack("{ss ss*}", "transport", "streamable-http", "auth",
                                                setup->route == BY_OAUTH ? "oauth" : NULL));
    auto_buffer struct buffer text = { 0 };
    put_json(&text, entry, JSON_COMPACT);
    buffer_puts(out, "openclaw mcp set " NAME);
    put_word(out, text.data);
}

const struct mcp_client mcp_clients[] = {
    { "claude-code", "claude", SHELL, "${" KEY_VARIABLE "}", ANY_ROUTE,
      .write = write_claude_code },
    { "claude-desktop", NULL,
      "Merge this into claude_desktop_config.json (Settings > Developer > Edit Config).", NULL,
      1 << BY_LOCAL, .write = write_plain },
    { "claude-web", NULL, "Enter this under Customize > Connectors > Add custom connector.", NULL,
      1 << BY_OAUTH, .connects_from_afar = true, .write = write_connector },
    { "chatgpt", NULL, "Turn on developer mode under Settings > Apps, and create an app of this.",
      NULL, 1 << BY_OAUTH, .connects_from_afar = true, .write = write_connector },
    { "codex", NULL, "Append this to ~/.codex/config.toml.", KEY_VARIABLE, ANY_ROUTE,
      .write = write_codex },
    { "cursor", NULL, "Merge this into ~/.cursor/mcp.json.", "${env:" KEY_VARIABLE "}", ANY_ROUTE,
      .write = write_plain },
    { "vscode", "vs-code", "Merge this into .vscode/mcp.json.", "${env:" KEY_VARIABLE "}",
      ANY_ROUTE, .write = write_vscode },
    { "windsurf", NULL, "Merge this into ~/.codeium/windsurf/mcp_config.json.",
      "${env:" KEY_VARIABLE "}", ANY_ROUTE, .write = write_windsurf },
    { "gemini", "gemini-cli", "Merge this into ~/.gemini/settings.json.", "${" KEY_VARIABLE "}",
      ANY_ROUTE, .write = write_gemini },
    { "opencode", NULL, "Merge this into ~/.config/opencode/opencode.json.",
      "{env:" KEY_VARIABLE "}", ANY_ROUTE, .write = write_opencode },
    { "zcode", NULL, "Merge this into ~/.zcode/cli/config.json.", NULL, 1 << BY_KEY,
      .write = write_zcode },
    { "droid", NULL, SHELL, NULL, 1 << BY_KEY | 1 << BY_OAUTH, .write = write_droid },
    { "devin", NULL, SHELL, NULL, 1 << BY_KEY | 1 << BY_OAUTH, .write = write_devin },
    { "openclaw", NULL, "Run this in a shell, with OpenClaw's gateway stopped.",
      "${" KEY_VARIABLE "}", ANY_ROUTE, .write = write_openclaw },
    { 0 },
};
