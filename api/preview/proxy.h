/* Carries one request to a server in a sandbox and its reply back, streaming both bodies. */
#pragma once

#include "preview/visit.h"

/* For a route with BODY_STREAMED. */
int proxy_begin(struct request *req, const struct destination *destination, struct error *err);
