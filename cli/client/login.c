#include "client/login.h"

#include <errno.h>
#include <libgen.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/written.h"
#include "client/json.h"

#define FORMAT 1

/* NULL if we have no home. */
static const char *login_path(struct arena *arena)
{
    const char *config = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
    if (config && *config == '/')
        return arena_printf(arena, "%s/paddock/login.json", config);
    return text_is_empty(home) ? NULL : arena_printf(arena, "%s/.config/paddock/login.json", home);
}

static const char *copy_of(struct arena *arena, const json_t *login, const char *member)
{
    char *copy = arena_strdup(arena, json_string_value(json_object_get(login, member)));
    return copy ? text_trim(copy) : NULL;
}

int login_parse(struct arena *arena, const char *path, const char *text,
                struct client_settings *saved, struct error *err)
{
    json_error_t problem;
    auto_json json_t *login = json_loads(text, 0, &problem);
    if (!login)
        return error_set(err, ERR_CONFLICT,
                         "%s is damaged (line %d: %s): run 'paddock login' or 'paddock logout'",
                         path, problem.line, problem.text);
    if (json_number_at(login, "format") > FORMAT)
        return error_set(err, ERR_UNSUPPORTED, "%s was written by a newer paddock: upgrade", path);
    const struct client_settings found = { copy_of(arena, login, "url"),
                                           copy_of(arena, login, "apiKey"),
                                           copy_of(arena, login, "caFile") };
    if (text_is_empty(found.url) || text_is_empty(found.api_key))
        return error_set(err, ERR_CONFLICT,
                         "%s is damaged: run 'paddock login' or 'paddock logout'", path);
    *saved = found;
    return 0;
}

int login_read(struct arena *arena, struct client_settings *saved, struct error *err)
{
    const char *path = login_path(arena);
    auto_buffer struct buffer text = { 0 };
    /* Under sudo or a service account, HOME may be someone else's. */
    if (!path || access(path, F_OK) < 0)
        return 0;
    if (written_file_read(path, 64 * KIB, &text, err) < 0)
        return -1;
    return login_parse(arena, path, buffer_text(&text), saved, err);
}

int login_save(const struct client *client, const char **path, struct error *err)
{
    const char *file = login_path(client->arena);
    if (!file)
        return error_set(err, ERR_NOT_FOUND, "there is nowhere to save the login: set HOME");
    auto_free char *ca_file = client->ca_file ? realpath(client->ca_file, NULL) : NULL;
    if (client->ca_file && !ca_file)
        return error_system(err, "find %s", client->ca_file);

    auto_json json_t *login = json_pack("{si ss}", "format", FORMAT, "apiKey", client->api_key);
    if (json_put_text(login, "url", client->url, "the URL", err) < 0 ||
        json_put_text(login, "caFile", ca_file, "the path of --ca-file", err) < 0)
        return -1;
    auto_free char *text = json_dumps(login, JSON_INDENT(2));
    if (folder_make(dirname(arena_strdup(client->arena, file)), 0700, err) < 0 ||
        file_replace(AT_FDCWD, file, text, strlen(text), 0600, err) < 0)
        return -1;
    *path = file;
    return 0;
}

int login_forget(struct arena *arena, struct error *err)
{
    const char *path = login_path(arena);
    return path && unlink(path) < 0 && errno != ENOENT ? error_system(err, "remove %s", path) : 0;
}
