#include <strings.h>
#include <unistd.h>

#include "base/text.h"
#include "client/client.h"
#include "client/json.h"
#include "mcp/clients.h"
#include "mcp/toolset.h"
#include "mcp/verbs.h"
#include "output.h"
#include "path.h"

struct options {
    const char *toolset, *sandbox;
    bool oauth, local;
};

static const struct setting settings[] = {
    TOOLSET_FLAG(struct options),
    SANDBOX_FLAG(struct options),
    { "oauth", SETTING_SWITCH, offsetof(struct options, oauth), .flag_only = true,
      .help = "Sign in with a browser rather than a key" },
    { "local", SETTING_SWITCH, offsetof(struct options, local), .flag_only = true,
      .help = "Go through 'paddock mcp', which adds hand-off and port forwards" },
    { 0 },
};

static int find_client(const char *name, const struct mcp_client **out, struct error *err)
{
    auto_buffer struct buffer names = { 0 };
    for (const struct mcp_client *client = mcp_clients; client->name; client++) {
        if (strcasecmp(name, client->name) == 0 || strcasecmp(name, client->alias ?: "") == 0) {
            *out = client;
            return 0;
        }
        buffer_printf(&names, "%s%s", names.len ? ", " : "", client->name);
    }
    return error_set(err, ERR_INVALID, "'%s' is none of %s", name, names.data);
}

static int choose_route(const struct options *options, const struct mcp_client *client,
                        enum route *route, struct error *err)
{
    if (options->oauth && options->local)
        return error_set(err, ERR_INVALID, "--oauth and --local exclude each other");
    *route = options->oauth ? BY_OAUTH : options->local ? BY_LOCAL : __builtin_ctz(client->routes);
    if (!(client->routes & 1U << *route))
        return error_set(err, ERR_INVALID, "%s has no set-up with %s", client->name,
                         options->oauth ? "--oauth" : "--local");
    if (options->sandbox && client->connects_from_afar)
        return error_set(err, ERR_INVALID,
                         "%s cannot send a sandbox's name: use --toolset bound, whose sandbox is "
                         "'default'",
                         client->name);
    return 0;
}

static const char *find_program(struct arena *arena, const char *program)
{
    char *folders = strchr(program, '/') ? NULL : arena_strdup(arena, getenv("PATH"));
    for (const char *folder; (folder = strsep(&folders, ":"));) {
        const char *path = arena_printf(arena, "%s/%s", *folder ? folder : ".", program);
        if (access(path, X_OK) == 0)
            return path;
    }
    return program;
}

/* Desktop clients start us from another folder, and with a PATH of their own. */
static int local_command(const struct call *call, const char *const **out, struct error *err)
{
    const struct options *options = call->options;
    const char *program = find_program(call->arena, call->program);
    const char *ca_file = call->client->ca_file;
    if ((strchr(program, '/') && path_absolute(call->arena, program, &program, err) < 0) ||
        (ca_file && path_absolute(call->arena, ca_file, &ca_file, err) < 0))
        return -1;
    const char *const pairs[][2] = {
        { program, "mcp" },
        { "--url", call->client->url },
        { "--ca-file", ca_file },
        { "--toolset", options->toolset },
        { "--sandbox", options->sandbox },
    };
    const char **words = ARENA_NEW(call->arena, const char *, 2 * ARRAY_LEN(pairs) + 1);
    for (size_t i = 0, count = 0; i < ARRAY_LEN(pairs); i++) {
        for (size_t half = 0; pairs[i][1] && half < 2; half++) {
            const char *word = words[count++] = pairs[i][half];
            if (!utf8_is_valid(word, strlen(word)))
                return error_set(err, ERR_INVALID, "'%s' is not UTF-8", word);
        }
    }
    *out = words;
    return 0;
}

static const char *advice_for(const struct call *call, const struct mcp_client *client,
                              enum route route)
{
    const struct client *api = call->client;
    if (client->connects_from_afar && (api->is_loopback || !text_after(api->url, "https://")))
        return "It connects from its maker's servers, so this URL will not do: give --url a "
               "public https:// one.";
    if (route == BY_OAUTH)
        return "The client opens a page on which you paste a key once.";
    if (route == BY_LOCAL)
        return "The key is that of 'paddock login', of a local cluster, or in " KEY_VARIABLE ".";
    return client->key_reference ? "Start the client with the key in " KEY_VARIABLE "."
                                 : "This holds the key itself, so keep it private.";
}

static int prepare(const struct call *call, const struct mcp_client *client, struct setup *setup,
                   struct error *err)
{
    const struct options *options = call->options;
    const struct toolset *toolset;
    if (toolset_choose(options->toolset, options->sandbox, &toolset, err) < 0 ||
        choose_route(options, client, &setup->route, err) < 0)
        return -1;
    setup->url = arena_printf(call->arena, "%s%s", call->client->url, toolset->path);
    setup->sandbox = options->sandbox;
    if (!client_fits_header(setup->url))
        return error_set(err, ERR_INVALID, "the URL must be plain ASCII");
    if (setup->route == BY_KEY && !(setup->key = client->key_reference ?: call->client->api_key))
        return error_set(err, ERR_NOT_FOUND, "%s needs the key itself: set " KEY_VARIABLE,
                         client->name);
    return setup->route == BY_LOCAL ? local_command(call, &setup->command, err) : 0;
}

static int run_config(struct call *call, struct error *err)
{
    const struct mcp_client *client;
    struct setup setup = { call->arena };
    if (find_client(call->operands[0], &client, err) < 0 || prepare(call, client, &setup, err) < 0)
        return -1;

    auto_buffer struct buffer text = { 0 };
    client->write(&text, &setup);
    const char *advice = advice_for(call, client, setup.route);
    if (call->json) {
        auto_json json_t *all = json_pack("{ss ss ss ss}", "client", client->name, "setup",
                                          text.data, "place", client->place, "advice", advice);
        json_print(all);
    } else {
        output_notice("%s %s", client->place, advice);
        puts(text.data);
    }
    return 0;
}

const struct verb verb_mcp_config = {
    .name = "mcp config",
    .operands = "CLIENT",
    .min_operands = 1,
    .max_operands = 1,
    .summary =
        "Print the set-up for an MCP client\n\n"
        "CLIENT is claude-code, claude-desktop, claude-web, chatgpt, codex, cursor, vscode,\n"
        "windsurf, gemini, opencode, zcode, droid, devin or openclaw.",
    .settings = settings,
    .options_size = sizeof(struct options),
    .needs_no_key = true,
    .run = run_config,
};
