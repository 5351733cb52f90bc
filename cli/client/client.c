#include "client/client.h"

#include <arpa/inet.h>

#include "base/text.h"
#include "client/local.h"
#include "client/login.h"

bool client_fits_header(const char *text)
{
    for (const char *at = text; *at; at++) {
        if (*at < ' ' || *at > '~')
            return false;
    }
    return *text != '\0';
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
    return text_equal(host, "[::1]") || text_equal(host, "localhost") ||
           text_ends_with(host, ".localhost");
}

/* NULL if the URL is malformed or lacks that part. */
static const char *url_part(struct arena *arena, const char *url, CURLUPart which)
{
    CURLU *parsed = curl_url();
    char *part = NULL;
    if (curl_url_set(parsed, CURLUPART_URL, url, CURLU_DEFAULT_SCHEME) == CURLUE_OK)
        curl_url_get(parsed, which, &part, 0);
    const char *copy = arena_strdup(arena, part);
    curl_free(part);
    curl_url_cleanup(parsed);
    return copy;
}

static int set_url(struct client *client, const char *given, struct error *err)
{
    char *url = text_trim(arena_strdup(client->arena, given));
    const char *host = url_part(client->arena, url, CURLUPART_HOST);
    const char *scheme = url_part(client->arena, url, CURLUPART_SCHEME);
    if (!host || strpbrk(url, "?#") || !(text_equal(scheme, "http") || text_equal(scheme, "https")))
        return error_set(err, ERR_INVALID, "'%s' is not a URL like http://127.0.0.1:7070", url);
    for (size_t len = strlen(url); url[len - 1] == '/'; len--)
        url[len - 1] = '\0';

    /* A key leaves this machine in the clear only if the URL says so. */
    client->is_loopback = is_loopback(host);
    const char *implied = client->is_loopback ? "http://" : "https://";
    client->url = arena_printf(client->arena, "%s%s", strstr(url, "://") ? "" : implied, url);
    return 0;
}

struct client *client_clone(const struct client *client, struct arena *arena)
{
    struct client *clone = arena_memdup(arena, client, sizeof *client);
    clone->arena = arena;
    clone->curl = curl_easy_init();
    if (!clone->curl)
        abort();
    arena_defer(arena, curl_easy_cleanup, clone->curl);
    return clone;
}

/* A saved key goes only to the URL that it was saved for. */
static int fill_in(struct client *client, bool needs_no_key, struct error *err)
{
    struct client_settings saved = { 0 };
    if (login_read(client->arena, &saved, err) < 0)
        return -1;
    struct client of_login = { client->arena };
    if (saved.url && set_url(&of_login, saved.url, err) < 0)
        return error_wrap(err, "the login");
    if (saved.url && text_equal(client->url ?: of_login.url, of_login.url)) {
        client->api_key = client->api_key ?: saved.api_key;
        client->ca_file = client->ca_file ?: saved.ca_file;
        return set_url(client, saved.url, err);
    }
    struct local_cluster local;
    if (local_cluster_find(client->arena, client->url, &local, err) < 0)
        return client->url && needs_no_key ? 0 : -1;
    client->api_key = client->api_key ?: local.api_key;
    return set_url(client, local.url, err);
}

int client_open(struct arena *arena, const struct client_settings *settings, struct client **out,
                struct error *err)
{
    struct client client = { arena, .api_key = settings->api_key, .ca_file = settings->ca_file };
    if (settings->url && set_url(&client, settings->url, err) < 0)
        return -1;
    if ((!client.url || !client.api_key) && fill_in(&client, settings->needs_no_key, err) < 0)
        return -1;
    if (client.api_key && !client_fits_header(client.api_key))
        return error_set(err, ERR_INVALID, "the API key is empty, or not plain text on one line");
    *out = client_clone(&client, arena);
    return 0;
}
