#include "mcp/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

#define BLOCK_LEN (4 * KIB)
#define TICK_MS 500

extern char **environ; // NOLINT(readability-redundant-declaration): macOS does not declare it

struct child {
    const struct letter *letter;
    pid_t pid;
    int out, errors; /* the reading ends */
    struct buffer notices;
    char last_notice[sizeof((struct error *)NULL)->message];
    int notice_count;
};

/* The first of two variables with one name wins. */
static char **environment_for(struct arena *arena, const struct client *client)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **all = ARENA_NEW(arena, char *, count + 4), **at = all;
    *at++ = arena_printf(arena, "PADDOCK_URL=%s", client->url);
    *at++ = arena_printf(arena, "PADDOCK_API_KEY=%s", client->api_key);
    if (client->ca_file)
        *at++ = arena_printf(arena, "PADDOCK_CA_FILE=%s", client->ca_file);
    memcpy(at, environ, count * sizeof *at);
    return all;
}

static int start(struct child *child, const struct client *client, const char *const *argv,
                 struct error *err)
{
    int out[2] = { -1, -1 }, errors[2] = { -1, -1 };
    int result = fd_pipe(out, err) < 0 ? -1 : fd_pipe(errors, err);
    child->out = out[0];
    child->errors = errors[0];
    auto_fd int its_out = out[1];
    auto_fd int its_errors = errors[1];
    if (result < 0)
        return -1;

    auto_arena struct arena arena = { 0 };
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, its_out, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, its_errors, STDERR_FILENO);
    int failure = posix_spawnp(&child->pid, argv[0], &actions, NULL, (char *const *)argv,
                               environment_for(&arena, client));
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    return failure ? error_system(err, "run %s", argv[0]) : 0;
}

static void report_notices(struct child *child)
{
    const json_t *params = json_object_get(child->letter->message, "params");
    json_t *token = json_object_get(json_object_get(params, "_meta"), "progressToken");
    struct buffer *notices = &child->notices;
    for (char *end; (end = memchr(buffer_text(notices), '\n', notices->len));) {
        *end = '\0';
        text_copy(child->last_notice, sizeof child->last_notice,
                  text_after(notices->data, "paddock: ") ?: notices->data);
        buffer_consume(notices, (size_t)(end + 1 - notices->data));
        if (!token)
            continue;
        auto_json json_t *progress =
            json_pack("{ss ss s{sO si so}}", "jsonrpc", "2.0", "method", "notifications/progress",
                      "params", "progressToken", token, "progress", ++child->notice_count,
                      "message", json_repaired(child->last_notice));
        child->letter->notify(child->letter->context, progress);
    }
}

static void drain(int *fd, short revents, struct buffer *into)
{
    if (!revents)
        return;
    ssize_t got = read(*fd, buffer_reserve(into, BLOCK_LEN), BLOCK_LEN);
    if (got > 0)
        buffer_commit(into, (size_t)got);
    else if (got == 0 || errno != EINTR)
        fd_release(fd);
}

static int follow(struct child *child, struct buffer *output, struct error *err)
{
    bool is_cancelled = false;
    while (child->out >= 0 || child->errors >= 0) {
        struct pollfd watched[] = { { child->out, POLLIN }, { child->errors, POLLIN } };
        poll(watched, ARRAY_LEN(watched), TICK_MS);
        drain(&child->out, watched[0].revents, output);
        drain(&child->errors, watched[1].revents, &child->notices);
        report_notices(child);
        if (!is_cancelled && (is_cancelled = child->letter->is_abandoned(child->letter->context)))
            kill(child->pid, SIGTERM);
    }
    int status = 0;
    while (waitpid(child->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    if (is_cancelled)
        return error_set(err, ERR_CANCELLED, "the request was cancelled");
    if (WIFSIGNALED(status))
        return error_set(err, ERR_INTERNAL, "it was ended by signal %d", WTERMSIG(status));
    return status == 0 ? 0 : error_set(err, ERR_INTERNAL, "%s", child->last_notice);
}

int child_run(const struct bridge *bridge, const struct letter *letter, const char *const *argv,
              struct buffer *output, struct error *err)
{
    struct child child = { letter };
    int result = start(&child, bridge->client, argv, err) < 0 ? -1 : follow(&child, output, err);
    fd_release(&child.out);
    fd_release(&child.errors);
    buffer_release(&child.notices);
    return result;
}
