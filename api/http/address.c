#include "http/address.h"

#include "base/id.h"
#include "base/text.h"
#include "wire/guest.h"

static char *bare_name(struct arena *arena, const char *host)
{
    return text_lower(arena_memdup(arena, host, strcspn(host, ":")));
}

/* The first label of a host under the domain, else NULL. */
static char *first_label(struct arena *arena, const char *host, const char *domain)
{
    char *name = bare_name(arena, host ? host : "");
    if (!text_ends_with(name, arena_printf(arena, ".%s", bare_name(arena, domain))))
        return NULL;
    return strsep(&name, ".");
}

int domain_check(const char *domain, struct error *err)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    size_t len = strspn(domain, allowed);
    const char *port = text_after(domain + len, ":");
    if (len == 0 || domain[0] == '.' || domain[len - 1] == '.' ||
        (domain[len] && !(port && text_to_port(port, &(uint16_t){ 0 }))))
        return error_set(err, ERR_INVALID,
                         "--domain must be a bare name, like example.com or example.com:8443, "
                         "not '%s'",
                         domain);
    return 0;
}

struct port_address address_of_host(struct arena *arena, const char *host, const char *domain)
{
    struct port_address address = { 0 };
    char *id = first_label(arena, host, domain);
    const char *port = strsep(&id, "-");
    if (id && id_is_valid(id) && text_to_port(port, &address.port))
        address.sandbox_id = id;
    return address;
}

const char *slug_of_host(struct arena *arena, const char *host, const char *domain)
{
    const char *label = first_label(arena, host, domain);
    return label && strlen(label) == ID_LEN && id_is_valid(label) ? label : NULL;
}

struct port_address address_of_request(struct request *req)
{
    struct port_address address =
        address_of_host(&req->arena, request_header(req, "Host"), req->call.app->settings.domain);
    if (address.sandbox_id)
        return address;

    const char *id = request_header(req, "E2b-Sandbox-Id");
    const char *port = request_header(req, "E2b-Sandbox-Port");
    address.port = GUEST_PORT;
    if (text_is_empty(id) || !utf8_is_valid(id, strlen(id)) ||
        (port && !text_to_port(port, &address.port)))
        return (struct port_address){ 0 };
    address.sandbox_id = id;
    return address;
}
