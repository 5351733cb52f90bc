/*
 * What the E2B SDKs expect of envd, the daemon inside E2B's sandboxes: commands and files. Here the
 * API answers in its place, and the guest never sees HTTP or a token.
 */
#pragma once

#include "http/router.h"
#include "service/sandbox.h"

extern const struct front envd_front;

/* For handlers: the sandbox that the request was authorised for, and the user it acts as or NULL.
 */
struct sandbox *envd_sandbox(const struct request *req);
const char *envd_user(const struct request *req);

/* Takes the buffer's contents, which are JSON. */
int envd_reply(struct request *req, struct buffer *json);
