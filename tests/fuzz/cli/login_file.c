/* A saved login is refused by its name, or gives a URL and a key that are safe in a request. */
#include "client/login.h"
#include "fuzz.h"

void fuzz(struct bytes input, struct arena *arena)
{
    struct client_settings saved = { 0 };
    struct error err = { 0 };
    if (!succeeds(login_parse(arena, "login.json", take_text(&input, arena), &saved, &err), &err)) {
        assert(text_after(err.message, "login.json ") && !saved.url && !saved.api_key);
        return;
    }
    assert(!text_is_empty(saved.url) && !text_is_empty(saved.api_key));

    /* With both given, it reads no file and sends nothing. */
    struct client *client;
    if (!succeeds(client_open(arena, &saved, &client, &err), &err))
        return;
    assert(strstr(client->url, "://") && !text_ends_with(client->url, "/"));
    assert(!strpbrk(client->url, " \r\n?#") && !strpbrk(client->api_key, "\r\n"));
    assert(client->is_loopback || strstr(saved.url, "://") || text_after(client->url, "https://"));
}
