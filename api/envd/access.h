/* Which sandbox a request to the envd front may use, and as whom. */
#pragma once

#include "http/request.h"
#include "service/sandbox.h"

struct access {
    struct sandbox sandbox;
    const char *user; /* NULL: the sandbox's default */
};

/*
 * Sets the caller from the first of: X-Access-Token, an API key, a signed URL. A sandbox that was
 * made without a token needs none of them. One that is not there is ERR_GONE.
 */
int access_check(struct request *req, struct access *out, struct error *err);
