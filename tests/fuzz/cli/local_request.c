/* A request to the local MCP server. */
#include "base/clock.h"
#include "fuzz.h"
#include "mcp/http_request.h"

#define MAX_BODY 64

void fuzz(struct bytes input, struct arena *arena)
{
    struct http_request request = { arena, socket_of(input, arena), NO_DEADLINE };
    struct error err = { 0 };
    if (succeeds(http_request_read_head(&request, &err), &err)) {
        assert(request.method && request.path && !strpbrk(request.path, "? \n"));
        for (size_t i = 0; i < request.header_count; i++)
            assert(!strchr(request.headers[i].value, '\n'));
        succeeds(http_request_read_body(&request, MAX_BODY, &err), &err);
    }
    assert(request.body.len <= MAX_BODY);
    buffer_release(&request.unread);
    buffer_release(&request.body);
}
