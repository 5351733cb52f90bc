/* OAuth grants: a person lets an app use a part of an API key. A grant ends with that key. */
#pragma once

#include "core/call.h"
#include "store/oauth.h"

/* All that MCP needs, and so the most that an app can be given. */
#define GRANTABLE_SCOPES WORK_SCOPES

#define ACCESS_TOKEN_PREFIX "pdk_access_"
#define ACCESS_LIFE_S 3600

/* The caller consents. `grant` names the client, redirect, audience, scopes and challenge. */
int grant_give(struct call *call, struct grant grant, const char **code, struct error *err);

struct redemption {
    const char *client_id; /* already authenticated */
    const char *audience;
    const char *token;        /* a code, or else a refresh token */
    const char *verifier;     /* NULL for a refresh token */
    const char *redirect_uri; /* may be NULL */
};

struct token_pair {
    const char *access, *refresh;
    uint32_t scopes;
};

/* Spends the token. ERR_FORBIDDEN if it is no good; a reuse that looks like theft ends the grant.
 */
int grant_redeem(struct call *call, const struct redemption *redemption, struct token_pair *out,
                 struct error *err);
/* Ends the grant behind one of the client's tokens. Any other token is no error. */
int grant_give_up(struct call *call, const char *client_id, const char *token, struct error *err);

/* As call_authenticate. `asked` gets the grant's own scopes, some of which its key may lack. */
int grant_authenticate(struct call *call, const char *token, const char *audience, uint32_t *asked,
                       struct error *err);

struct app_args {
    const char *app_id;
};

/* A key sees and ends its own grants; an admin's, the whole tenant's. */
extern const struct action app_list_action, app_disconnect_action;

int grant_list(struct call *call, struct grant **out, size_t *count, struct error *err);
/* Also ends its open connections. */
int grant_disconnect(struct call *call, const struct app_args *args, struct error *err);
