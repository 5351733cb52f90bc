#include "client/login.h"

#include <unistd.h>

#include "base/written.h"
#include "client/terminal.h"
#include "output.h"
#include "verbs/verbs.h"

#define MAX_KEY 512
#define CTRL_C 3
#define CTRL_D 4
#define BACKSPACE 127

static const struct setting login_settings[] = {
    { "api-key", SETTING_SECRET, offsetof(struct client_settings, api_key), .flag_only = true,
      .help = "The key (default: asked for, or read from stdin)" },
    { "ca-file", SETTING_PEM_FILE, offsetof(struct client_settings, ca_file), .value_name = "FILE",
      .help = "Trust this CA for an https:// URL" },
    { 0 },
};

/* Raw rather than merely unechoed, so that Ctrl-C cannot leave the terminal mute. */
static int read_key(struct arena *arena, const char **key, struct error *err)
{
    char line[MAX_KEY];
    size_t len = 0;
    int byte;
    {
        auto_terminal struct terminal terminal = { 0 };
        terminal_make_raw(&terminal);
        if (terminal.is_raw)
            fputs("API key: ", stderr);
        while (len < sizeof line && (byte = getchar()) != EOF && byte != '\n' && byte != '\r' &&
               byte != CTRL_C && byte != CTRL_D) {
            if (byte == BACKSPACE)
                len -= len > 0;
            else
                line[len++] = (char)byte;
        }
        if (terminal.is_raw)
            fputs("\r\n", stderr);
    }
    if (written_is_utf16((struct bytes){ line, len }))
        return error_set(err, ERR_INVALID, "the key is UTF-16: save it as UTF-8");
    *key = written_value(arena_memdup(arena, line, len));
    if (byte == CTRL_C || !**key)
        return error_set(err, ERR_INVALID, "no key was given; 'paddock key create' makes one");
    return 0;
}

static int run_login(struct call *call, struct error *err)
{
    struct client_settings settings = *(const struct client_settings *)call->options;
    settings.url = call->operands[0];
    struct client *client;
    auto_json json_t *caller = NULL;
    const char *path;
    if ((!settings.api_key && read_key(call->arena, &settings.api_key, err) < 0) ||
        client_open(call->arena, &settings, &client, err) < 0)
        return -1;
    /* A key that may not even ask this, such as a bound one, is valid all the same. */
    if ((rest_call(client, "GET", "/whoami", NULL, &caller, err) < 0 &&
         err->code != ERR_FORBIDDEN) ||
        login_save(client, &path, err) < 0)
        return -1;

    output_notice("logged in to %s; the key is saved in %s", client->url, path);
    if (getenv("PADDOCK_URL") || getenv("PADDOCK_API_KEY"))
        output_notice("PADDOCK_URL and PADDOCK_API_KEY override the login while they are set");
    return 0;
}

static int run_logout(struct call *call, struct error *err)
{
    return login_forget(call->arena, err);
}

const struct verb verb_login = {
    .name = "login",
    .operands = "URL",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Check a key, and save it with the URL for later verbs",
    .settings = login_settings,
    .options_size = sizeof(struct client_settings),
    .local = true,
    .run = run_login,
};

const struct verb verb_logout = {
    .name = "logout",
    .summary = "Forget the saved URL and key\n\nThe key stays valid: 'paddock key revoke' ends it.",
    .local = true,
    .run = run_logout,
};
