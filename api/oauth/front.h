/* OAuth 2.1 for MCP clients: this API is the authorization server and the resource alike. */
#pragma once

#include "http/router.h"

extern const struct front oauth_front;
/* Connected apps, for the REST front. */
extern const struct route app_routes[];

/* Takes an API key or an access token. `asked` is what the credential itself does not rule out. */
int oauth_authenticate(struct request *req, uint32_t *asked, struct error *err);
/* Adds the WWW-Authenticate header that starts a sign-in. `problem` may be NULL. */
void oauth_challenge(struct request *req, const char *problem, uint32_t scopes);
