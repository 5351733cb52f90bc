#include "mcp/named/mappings.h"

#include "base/text.h"
#include "mcp/named/tools.h"
#include "service/port.h"

/* What asks the local server (cli/mcp/mappings.c) to open or close forwards. */
#define FORWARDS_KEY "paddock/forwards"

const struct shape mapping_shape[] = {
    { "host_port", SHAPE_INT, OPTIONAL },
    { "sandbox_port", SHAPE_INT },
    { "url", SHAPE_TEXT },
    { "local_url", SHAPE_TEXT, OPTIONAL },
    { 0 },
};

static int parse_one(const char *given, struct mapping *out, struct error *err)
{
    auto_free char *copy = xstrdup(given);
    char *second = text_trim(copy);
    if (text_ends_with(second, "/tcp"))
        *strrchr(second, '/') = '\0';
    const char *first = strsep(&second, ":");
    if (!text_to_port(first, &out->host_port) || !text_to_port(second ?: first, &out->sandbox_port))
        return error_set(err, ERR_INVALID, "ports must be such as 8080:3000, not '%s'", given);
    return port_check_offered(out->sandbox_port, err);
}

int mappings_parse(struct texts given, struct mappings *out, struct error *err)
{
    if (given.count > MAX_MAPPINGS)
        return error_set(err, ERR_INVALID, "ports can hold at most %d", MAX_MAPPINGS);
    for (out->count = 0; out->count < given.count; out->count++) {
        struct mapping *mapping = &out->items[out->count];
        if (parse_one(given.items[out->count], mapping, err) < 0)
            return -1;
        for (const struct mapping *earlier = out->items; earlier < mapping; earlier++) {
            if (earlier->host_port == mapping->host_port)
                return error_set(err, ERR_INVALID, "ports maps %u twice", mapping->host_port);
        }
    }
    return 0;
}

const char *mappings_format(const struct mappings *mappings, struct arena *arena)
{
    auto_buffer struct buffer text = { 0 };
    for (size_t i = 0; i < mappings->count; i++)
        buffer_printf(&text, "%s%u:%u", i ? "," : "", mappings->items[i].host_port,
                      mappings->items[i].sandbox_port);
    return arena_strdup(arena, buffer_text(&text));
}

struct mappings mappings_of(const struct sandbox *sandbox, struct arena *arena)
{
    const char *items[MAX_MAPPINGS];
    struct texts given = { items };
    char *rest = arena_strdup(arena, pairs_get(&sandbox->metadata, PORTS_KEY));
    while (rest && given.count < MAX_MAPPINGS)
        items[given.count++] = strsep(&rest, ",");

    struct mappings mappings;
    if (mappings_parse(given, &mappings, &(struct error){ 0 }) < 0)
        mappings.count = 0;
    return mappings;
}

static json_t *open_forwards(struct call *call, const struct sandbox *sandbox,
                             const struct mappings *mappings)
{
    json_t *views = json_array(), *wanted = json_array();
    for (const struct mapping *at = mappings->items; at < mappings->items + mappings->count; at++) {
        json_array_append_new(wanted,
                              json_pack("{ss si si}", "sandbox_id", sandbox->id, "host_port",
                                        at->host_port, "sandbox_port", at->sandbox_port));
        json_array_append_new(views, json_pack("{si si so}", "host_port", at->host_port,
                                               "sandbox_port", at->sandbox_port, "url",
                                               json_sprintf("http://127.0.0.1:%u", at->host_port)));
    }
    tool_set_meta(call, FORWARDS_KEY, json_pack("{so}", "open", wanted));
    return views;
}

json_t *mappings_open(struct call *call, const struct sandbox *sandbox, struct error *err)
{
    struct mappings mappings = mappings_of(sandbox, call->arena);
    if (tool_client(call)->is_local)
        return open_forwards(call, sandbox, &mappings);

    json_auto_t *views = json_array();
    for (size_t i = 0; i < mappings.count; i++) {
        struct port_args args = { sandbox->id, { true, mappings.items[i].sandbox_port } };
        struct exposure exposure;
        if (CALL_PART(call, &port_expose_action, err, port_expose, &args, &exposure) < 0)
            return NULL;
        json_array_append_new(views, json_pack("{si ss ss*}", "sandbox_port", exposure.port, "url",
                                               exposure.url, "local_url", exposure.local_url));
    }
    return json_incref(views);
}

void mappings_close(struct call *call, const struct sandbox *sandbox)
{
    if (tool_client(call)->is_local)
        tool_set_meta(call, FORWARDS_KEY, json_pack("{s[s]}", "close", sandbox->id));
}
