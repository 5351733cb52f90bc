#include "mcp/mappings.h"

#include "base/text.h"
#include "base/thread.h"
#include "client/forward.h"

#define REQUEST_KEY "paddock/forwards"

struct mapping {
    struct mapping *next;
    char *sandbox;
    int local_port, remote_port;
    struct listener *listener;
};

static void close_all_of(struct bridge *bridge, const char *sandbox)
{
    for (struct mapping **link = &bridge->mappings, *mapping; (mapping = *link);) {
        if (!text_equal(mapping->sandbox, sandbox)) {
            link = &mapping->next;
            continue;
        }
        *link = mapping->next;
        listener_close(mapping->listener);
        free(mapping->sandbox);
        free(mapping);
    }
}

static int open_one(struct bridge *bridge, const json_t *wanted, struct error *err)
{
    const char *sandbox = json_text_at(wanted, "sandbox_id");
    struct mapping mapping = {
        .next = bridge->mappings,
        .local_port = (int)json_integer_value(json_object_get(wanted, "host_port")),
        .remote_port = (int)json_integer_value(json_object_get(wanted, "sandbox_port")),
    };
    for (const struct mapping *open = bridge->mappings; open; open = open->next) {
        if (text_equal(open->sandbox, sandbox) && open->local_port == mapping.local_port &&
            open->remote_port == mapping.remote_port)
            return 0;
    }
    if (forward_open(bridge->client, sandbox, &mapping.local_port, mapping.remote_port,
                     &mapping.listener, err) < 0)
        return error_wrap(err, "port %d of sandbox %s is not forwarded", mapping.remote_port,
                          sandbox);
    mapping.sandbox = xstrdup(sandbox);
    bridge->mappings = xmemdup(&mapping, sizeof mapping);
    return 0;
}

void mappings_apply(struct bridge *bridge, json_t *result)
{
    json_t *meta = json_object_get(result, "_meta"), *request = json_object_get(meta, REQUEST_KEY);
    if (!request)
        return;
    WITH_LOCK(&bridge->lock);
    auto_buffer struct buffer failures = { 0 };
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(request, "close"), i, item)
        close_all_of(bridge, json_string_value(item));
    json_array_foreach (json_object_get(request, "open"), i, item) {
        struct error err;
        if (open_one(bridge, item, &err) < 0)
            buffer_printf(&failures, "%s. ", err.message);
    }
    json_object_del(meta, REQUEST_KEY);
    if (failures.len == 0)
        return;

    buffer_puts(&failures,
                "All else was done. Free that port on this machine and call "
                "start_sandbox, or call enable_tunnel for a URL instead.");
    json_object_del(result, "structuredContent");
    json_object_update_new(result, mcp_tool_failure(failures.data));
}
