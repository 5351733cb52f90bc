/* A method and a target find the route, and the captures, that a model on libcurl's unescaping
 * does. */
#include <curl/curl.h>

#include "fuzz.h"
#include "http/router.h"

/* One of each shape that the API's tables have. */
static const struct route routes[] = {
    { "GET", "/boxes" },          { "POST", "/boxes/cleanup" },
    { "POST", "/boxes/{id}" },    { "PUT", "/boxes/{id}/ports/{port}" },
    { "GET", "/pages" },          { "GET", "/pages/*" },
    { "*", "/any.Service/Call" }, { 0 },
};

static const struct front front = { .tables = (const struct route *const[]){ routes, NULL } };
const struct front *const fronts[] = { &front, NULL };

/* NULL if it holds a NUL. */
static const char *unescaped(const char *segment, struct arena *arena)
{
    int len;
    char *plain = curl_easy_unescape(NULL, segment, 0, &len);
    arena_defer(arena, curl_free, plain);
    return strlen(plain) == (size_t)len ? plain : NULL;
}

static bool model_matches(const char *pattern, const char *path, struct pairs *captures,
                          struct arena *arena)
{
    char *more_wanted, *more_given;
    char *wanted = strtok_r(arena_strdup(arena, pattern), "/", &more_wanted);
    char *given = strtok_r(arena_strdup(arena, path), "/", &more_given);
    while (wanted && given && *wanted != '*') {
        if (*wanted == '{' ? !unescaped(given, arena) : !text_equal(wanted, given))
            return false;
        if (*wanted == '{')
            pairs_add(arena, captures, arena_memdup(arena, wanted + 1, strlen(wanted) - 2),
                      unescaped(given, arena));
        wanted = strtok_r(NULL, "/", &more_wanted);
        given = strtok_r(NULL, "/", &more_given);
    }
    return *path == '/' && (wanted ? *wanted == '*' : !given);
}

static void check_found(const struct request *req, const struct route *route,
                        const struct pairs *captures)
{
    assert(req->route == route && req->captures.count == captures->count);
    for (size_t i = 0; i < captures->count; i++)
        assert(text_equal(pairs_get(&req->captures, captures->items[i].key),
                          captures->items[i].value));
}

static void check(const struct request *req, const struct error *err, struct arena *arena)
{
    const char *path = arena_memdup(arena, req->target, strcspn(req->target, "?"));
    auto_buffer struct buffer allowed = { 0 };
    for (const struct route *route = routes; route->method; route++) {
        struct pairs captures = { 0 };
        if (!model_matches(route->path, path, &captures, arena))
            continue;
        if (*route->method == '*' || text_equal(route->method, req->method)) {
            check_found(req, route, &captures);
            assert(err->code == (strstr(req->target + strlen(path), "%00") ? ERR_INVALID : 0));
            return;
        }
        if (!strstr(buffer_text(&allowed), route->method))
            buffer_printf(&allowed, "%s%s", allowed.len ? ", " : "", route->method);
    }
    assert(!req->route && err->code == (allowed.len ? ERR_METHOD : ERR_NOT_FOUND));
    assert(text_equal(pairs_get(&req->reply_headers, "Allow") ?: "", buffer_text(&allowed)));
}

void fuzz(struct bytes input, struct arena *arena)
{
    struct request req = { .method = take_line(&input, arena) };
    req.target = take_text(&input, arena);
    struct error err = { 0 };
    assert(succeeds(router_find(&req, &err), &err) == !err.code);
    check(&req, &err, arena);
    arena_release(&req.arena);
}
