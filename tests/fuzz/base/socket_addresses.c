/* host:port, as in --listen: the two parts make up the whole again. Nothing is resolved. */
#include "base/socket.h"
#include "fuzz.h"

void fuzz(struct bytes input, struct arena *arena)
{
    const char *address = take_text(&input, arena), *port;
    auto_free char *host = NULL;
    struct error err = { 0 };
    if (!succeeds(socket_address_split(address, &host, &port, &err), &err))
        return;
    assert(*port && !port[strspn(port, "0123456789")] && strtoul(port, NULL, 10) <= UINT16_MAX);
    assert(text_equal(address, arena_printf(arena, "%s:%s", host, port)) ||
           text_equal(address, arena_printf(arena, "[%s]:%s", host, port)));
}
