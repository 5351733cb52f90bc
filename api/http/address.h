/* Which port of which sandbox a request is meant for. */
#pragma once

#include "http/request.h"

struct port_address {
    const char *sandbox_id; /* NULL if the request names none */
    uint16_t port;
};

/* From a Host of `<port>-<id>.[<region>.]<domain>`. Ports in `host` and `domain` do not count. */
struct port_address address_of_host(struct arena *arena, const char *host, const char *domain);
/* From a Host of `<slug>.[<region>.]<domain>`, else NULL. */
const char *slug_of_host(struct arena *arena, const char *host, const char *domain);
/* From Host, else from E2b-Sandbox-Id and E2b-Sandbox-Port, which defaults to envd's. */
struct port_address address_of_request(struct request *req);

/* Refuses a --domain under which no host could ever be, such as a URL or *.example.com. */
int domain_check(const char *domain, struct error *err);
