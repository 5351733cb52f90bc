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

/* The interpreter's port treats browsers the same way. */
extern const struct action envd_preflight_action;
/* Any page may call, as no cookie counts here. Nothing from a guest may act as our origin's page.
 */
void envd_add_common_headers(struct request *req);
int envd_reply_preflight(struct request *req, const char *methods);
