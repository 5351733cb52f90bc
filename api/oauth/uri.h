/* The rules for redirect URIs and resources. Pure. */
#pragma once

#include "base/settings.h"

/* `host` may end in a port. */
bool host_is_plain(const char *host);
bool host_is_loopback(const char *host);

/* HTTPS, HTTP to loopback, or one of an app's own `schemes`. */
int redirect_check(const char *uri, const struct setting_list *schemes, struct error *err);
/* `registered` is joined by spaces. Only on loopback may the port differ. */
bool redirect_is_registered(const char *registered, const char *uri);
/* What a person should be told of where a checked URI leads: its host, or its scheme. */
const char *redirect_place(struct arena *arena, const char *uri);
bool redirect_is_local(const char *uri);

/* Whether the URL names the MCP server at `origin`. */
bool resource_is_ours(const char *resource, const char *origin);
