#include "verbs/recipe.h"

#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/rest.h"
#include "output.h"

/* A node looks at its cache with every heartbeat. */
#define NOTICE_PATIENCE_MS 60000
#define NOTICE_INTERVAL_MS 200

extern char **environ; /* NOLINT(readability-redundant-declaration): only glibc declares it */

static int run_builder(const char *name, struct error *err)
{
    const char *const argv[] = { recipe_builder(), name, NULL };
    if (access(argv[0], X_OK) < 0)
        return error_set(err, ERR_NOT_FOUND,
                         "'%s' is built in: build it on a node, where Paddock's checkout is", name);

    /* All that it prints is progress. */
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t pid;
    errno = posix_spawn(&pid, argv[0], &actions, NULL, (char **)argv, environ);
    posix_spawn_file_actions_destroy(&actions);

    int status;
    if (errno || waitpid(pid, &status, 0) < 0)
        return error_system(err, "run %s", argv[0]);
    return status == 0 ? 0 : error_set(err, ERR_INTERNAL, "template '%s' was not built", name);
}

static int await_template(struct client *client, const char *name, json_t **out, struct error *err)
{
    const char *path = rest_path(client, "/templates/aliases/", name, "");
    int64_t deadline = deadline_in(NOTICE_PATIENCE_MS);
    while (rest_call(client, "GET", path, NULL, out, err) < 0) {
        if (err->code != ERR_NOT_FOUND)
            return error_wrap(err, "template '%s' was built, but asking for it failed", name);
        if (deadline_left_ms(deadline) == 0)
            return error_set(err, ERR_NOT_FOUND,
                             "template '%s' was built here, but no node of %s has it: build it on "
                             "a node, with PADDOCK_CACHE_DIR set to that node's --cache-dir",
                             name, client->url);
        clock_sleep_ms(NOTICE_INTERVAL_MS);
    }
    return 0;
}

int recipe_build(struct call *call, const char *name, struct error *err)
{
    auto_json json_t *template = NULL;
    if (run_builder(name, err) < 0 || await_template(call->client, name, &template, err) < 0)
        return -1;
    if (call->json)
        json_print(template);
    else
        output_line("%s", name);
    return 0;
}
