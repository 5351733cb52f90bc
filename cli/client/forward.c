#include "client/forward.h"

#include "base/text.h"
#include "client/rest.h"
#include "client/tunnel.h"
#include "output.h"

struct target {
    const struct client *client;
    int port;
    char sandbox[256];
};

static void serve_connection(int fd, const void *context)
{
    const struct target *target = context;
    auto_arena struct arena arena = { 0 };
    struct client *client = client_clone(target->client, &arena);
    const char *path = rest_sandbox_path(client, target->sandbox,
                                         arena_printf(&arena, "/ports/%d/tunnel", target->port));
    struct error err;
    if (tunnel_run(client, path, fd, &err) < 0)
        output_notice("port %d: %s", target->port, err.message);
}

int forward_open(const struct client *client, const char *sandbox, int *local_port, int remote_port,
                 struct listener **out, struct error *err)
{
    struct target target = { client, remote_port };
    if (!text_copy(target.sandbox, sizeof target.sandbox, sandbox))
        return error_set(err, ERR_INVALID, "'%s' is too long to name a sandbox", sandbox);
    return listener_open(local_port, serve_connection, (struct bytes){ &target, sizeof target },
                         out, err);
}
