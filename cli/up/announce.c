#include "up/announce.h"

#include <libgen.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "client/env_file.h"
#include "client/local.h"
#include "output.h"
#include "up/certificate.h"

static int register_locally(const struct layout *layout, const char *env, int *lock,
                            struct error *err)
{
    const char *path = layout_run_path(layout, LOCAL_ENV);
    char network[64] = "";
    if (readlink(OWN_NETWORK, network, sizeof network - 1) < 0 ||
        symlink(network, layout_run_path(layout, LOCAL_NETWORK_LINK)) < 0 ||
        symlink(layout->dir, layout_run_path(layout, LOCAL_DIR_LINK)) < 0)
        return error_system(err, "describe the cluster in %s", layout->run);
    if (account_write_file(account_of_caller(), path, env, err) < 0)
        return -1;

    auto_fd int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || fcntl(fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK }) < 0)
        return error_system(err, "lock %s", path);
    *lock = fd_take(&fd);
    return 0;
}

static void print_next_steps(const struct layout *layout, const char *url, int port,
                             const char *program)
{
    auto_buffer struct buffer text = { 0 };
    buffer_printf(&text, "Paddock is ready at %s. In another terminal:\n\n  source ", url);
    shell_quote(&text, layout_path(layout, "env"));
    buffer_puts(&text, "\n  export PATH=");
    shell_quote(&text, dirname(arena_strdup(layout->arena, program)));
    buffer_printf(&text,
                  ":\"$PATH\"\n"
                  "  paddock exec \"$(paddock create)\" uname -a\n"
                  "  claude mcp add --transport http paddock %s/mcp"
                  " --header \"Authorization: Bearer $PADDOCK_API_KEY\"\n\n"
                  "The dashboard is at %s/dashboard.\n"
                  "HTTPS is on port %d, signed by %s.\n"
                  "Ctrl-C stops the services and leaves sandboxes running; 'paddock down",
                  url, url, port + 1, layout_path(layout, AUTHORITY_FILE));
    if (!text_equal(layout->dir, DEFAULT_CLUSTER_DIR)) {
        buffer_puts(&text, " --dir ");
        shell_quote(&text, layout->dir);
    }
    buffer_puts(&text, "' ends them.\n");
    /* A cluster goes on when nobody reads this. */
    fd_write_all(STDOUT_FILENO, text.data, text.len, NO_DEADLINE, &(struct error){ 0 });
}

/* sd_notify(3), for a unit of Type=notify. */
static int notify_service_manager(struct error *err)
{
    static const char ready[] = "READY=1";
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    if (text_is_empty(path))
        return 0;
    text_copy(address.sun_path, sizeof address.sun_path, path);
    socklen_t len = offsetof(struct sockaddr_un, sun_path) + strlen(address.sun_path);
    if (*path == '@')
        address.sun_path[0] = '\0';

    auto_fd int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || sendto(fd, ready, strlen(ready), 0, (struct sockaddr *)&address, len) < 0)
        return error_system(err, "notify the service manager at %s", path);
    return 0;
}

int announce_ready(const struct layout *layout, int port, const char *api_key, int *lock,
                   struct error *err)
{
    const char *url = arena_printf(layout->arena, "http://127.0.0.1:%d", port);
    const char *env = env_file_text(layout->arena, url, api_key, CLUSTER_DOMAIN);
    const char *program;
    if (layout_program(layout->arena, "paddock-api", &program, err) < 0 ||
        register_locally(layout, env, lock, err) < 0 ||
        account_write_file(account_of_caller(), layout_path(layout, "env"), env, err) < 0)
        return -1;
    print_next_steps(layout, url, port, program);
    struct error unheard;
    if (notify_service_manager(&unheard) < 0)
        output_notice("%s", unheard.message);
    return 0;
}

int announce_withdraw(const struct layout *layout, struct error *err)
{
    const char *path = layout_path(layout, "env");
    auto_buffer struct buffer env = { 0 };
    if (file_read(AT_FDCWD, path, MIB, &env, err) < 0 && err->code == ERR_NOT_FOUND)
        return 0;
    if (!env_file_is_ours(buffer_text(&env)))
        return error_set(err, ERR_EXISTS, "%s is not Paddock's: move it, or choose another --dir",
                         path);
    return unlink(path) < 0 ? error_system(err, "remove %s", path) : 0;
}
