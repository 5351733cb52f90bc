#include "verbs/recipe.h"

#include "base/clock.h"
#include "client/rest.h"
#include "output.h"
#include "script.h"

/* A node looks at its cache with every heartbeat. */
#define NOTICE_PATIENCE_MS 60000
#define NOTICE_INTERVAL_MS 200

static int run_builder(struct arena *arena, const char *name, struct error *err)
{
    const char *const argv[] = { script_find(arena, "templates/build"), name, NULL };
    if (!argv[0])
        return error_set(err, ERR_NOT_FOUND,
                         "'%s' is built in: build it on a node, where all of Paddock is installed",
                         name);
    return script_run(argv, err) < 0 ? error_wrap(err, "template '%s' was not built", name) : 0;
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
    if (run_builder(call->arena, name, err) < 0 ||
        await_template(call->client, name, &template, err) < 0)
        return -1;
    if (call->json)
        json_print(template);
    else
        output_line("%s", name);
    return 0;
}
