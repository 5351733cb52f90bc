/* Keeps web pages, sandboxes' previews among them, from using a browser to reach the API. */
#pragma once

#include "core/app.h"

/* Whether a page from `origin` was served by `host`, which may be NULL. */
bool origin_is_host(const char *origin, const char *host);
/*
 * ERR_FORBIDDEN unless `host` is a name of ours, and `origin` is that same host or a listed origin.
 * Either header may be NULL.
 */
int origin_check(const struct api_settings *settings, const char *host, const char *origin,
                 struct error *err);
