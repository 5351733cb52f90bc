/* A target, then NAME:VALUE lines. What goes into the sandbox is one head, without our tokens. */
#include "fuzz.h"
#include "preview/rewrite.h"
#include "service/port.h"

void fuzz(struct bytes input, struct arena *arena)
{
    struct outgoing request = { "GET", take_line(&input, arena), .host = "box", .client = "::1" };
    while (input.len > 0) {
        char *value = take_line(&input, arena);
        const char *name = strsep(&value, ":");
        pairs_add(arena, &request.headers, name, value ? text_trim(value) : "");
    }
    request.is_upgrade = connection_lists(&request.headers, "upgrade");

    auto_buffer struct buffer head = { 0 };
    struct error err = { 0 };
    if (!succeeds(rewrite_request(&request, arena, &head, &err), &err))
        return;
    assert(strstr(head.data, "\r\n\r\n") == head.data + head.len - 4);
    assert(!strcasestr(strcasestr(head.data, "\nHost:") + 1, "\nHost:"));
    assert(!strcasestr(head.data, "\n" PREVIEW_TOKEN_HEADER ":"));

    struct pairs sent = { 0 };
    for (char *rest = strchr(head.data, '\n') + 1, *value; (value = strsep(&rest, "\n"));) {
        const char *name = strsep(&value, ":");
        pairs_add(arena, &sent, name, value ? text_trim(value) : "");
    }
    assert(!cookie_find_ours(arena, &sent));
    const char *target = target_without_token(arena, request.target);
    assert(target_without_token(arena, target) == target);
}
