/* Port mappings: forwards where the client is the local server, and preview URLs otherwise. */
#pragma once

#include "mcp/tool.h"

#define MAX_MAPPINGS 32

struct mapping {
    uint16_t host_port, sandbox_port;
};

struct mappings {
    struct mapping items[MAX_MAPPINGS];
    size_t count;
};

extern const struct shape mapping_shape[];

/* Each is HOST:SANDBOX or one port for both, perhaps with /tcp. */
int mappings_parse(struct texts given, struct mappings *out, struct error *err);
/* As PORTS_KEY holds them. */
const char *mappings_format(const struct mappings *mappings, struct arena *arena);
/* None if PORTS_KEY holds something else. */
struct mappings mappings_of(const struct sandbox *sandbox, struct arena *arena);

/* An array of mapping_shape, or NULL. */
json_t *mappings_open(struct call *call, const struct sandbox *sandbox, struct error *err);
void mappings_close(struct call *call, const struct sandbox *sandbox);
