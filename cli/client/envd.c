#include "client/envd.h"

#include "base/encoding.h"
#include "base/fd.h"
#include "base/text.h"

int envd_init(struct envd *envd, struct client *client, const char *sandbox, const char *user,
              struct error *err)
{
    if (!client_fits_header(sandbox))
        return error_set(err, ERR_INVALID, "'%s' is not a sandbox's id or name", sandbox);
    if (user && (!*user || strchr(user, ':')))
        return error_set(err, ERR_INVALID, "--user: '%s' is not a user's name", user);
    *envd = (struct envd){ client, sandbox, user };
    return 0;
}

void envd_route(const struct envd *envd, struct exchange *exchange)
{
    exchange_add_header(exchange, "E2b-Sandbox-Id: %s", envd->sandbox);
    exchange_add_header(exchange, "E2b-Sandbox-Port: 49983");
    if (!envd->user)
        return;
    auto_free char *credentials = xasprintf("%s:", envd->user);
    auto_buffer struct buffer encoded = { 0 };
    base64_encode(&encoded, credentials, strlen(credentials));
    exchange_add_header(exchange, "Authorization: Basic %s", encoded.data);
}

int envd_call(const struct envd *envd, const char *method, const json_t *request, json_t **reply,
              struct error *err)
{
    auto_exchange struct exchange exchange = { envd->client, "POST", method };
    envd_route(envd, &exchange);
    return rest_perform(&exchange, request, reply, err);
}

static int call_on_path(const struct envd *envd, const char *method, const char *path,
                        json_t **reply, struct error *err)
{
    auto_json json_t *request = json_object();
    if (json_put_text(request, "path", path, "the path in the sandbox", err) < 0)
        return -1;
    return envd_call(envd, method, request, reply, err);
}

int envd_stat(const struct envd *envd, const char *path, json_t **entry, struct error *err)
{
    auto_json json_t *reply = NULL;
    if (call_on_path(envd, "/filesystem.Filesystem/Stat", path, &reply, err) < 0)
        return -1;
    *entry = json_incref(json_object_get(reply, "entry"));
    return 0;
}

int envd_make_folder(const struct envd *envd, const char *path, struct error *err)
{
    if (call_on_path(envd, "/filesystem.Filesystem/MakeDir", path, NULL, err) < 0 &&
        err->code != ERR_CONFLICT)
        return -1;
    return 0;
}

static const char *file_path(const struct envd *envd, const char *path)
{
    auto_buffer struct buffer query = { 0 };
    buffer_puts(&query, "/files");
    rest_add_parameter(&query, "path", path);
    rest_add_parameter(&query, "username", envd->user);
    return arena_strdup(envd->client->arena, query.data);
}

static int write_to(void *fd, const char *data, size_t len, struct error *err)
{
    return fd_write_all(*(const int *)fd, data, len, NO_DEADLINE, err);
}

int envd_download(const struct envd *envd, const char *path, int fd, struct error *err)
{
    auto_exchange struct exchange exchange = {
        envd->client, "GET", file_path(envd, path), .sink = write_to, .context = &fd,
    };
    envd_route(envd, &exchange);
    return exchange_perform(&exchange, err);
}

static ssize_t read_from(void *fd, char *data, size_t capacity, struct error *err)
{
    return fd_read_some(*(const int *)fd, data, capacity, NO_DEADLINE, err);
}

int envd_upload(const struct envd *envd, const char *path, int fd, struct error *err)
{
    auto_exchange struct exchange exchange = {
        envd->client,        "POST",         file_path(envd, path),
        .source = read_from, .context = &fd, .may_idle = true,
    };
    envd_route(envd, &exchange);
    exchange_add_header(&exchange, "Content-Type: application/octet-stream");
    return exchange_perform(&exchange, err);
}
