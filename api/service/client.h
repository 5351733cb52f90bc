/* The apps that may ask a person for an OAuth grant. Anybody can become one. */
#pragma once

#include "core/call.h"
#include "store/oauth.h"

/* Whether the id is the URL of a metadata document, rather than one that we gave out. */
bool client_is_document(const char *id);

/* Strangers cause registrations and fetches, so all replicas share one rate for each `deed`. */
int client_pace(struct call *call, const char *deed, struct error *err);
/* Gives the client an id. With `secret`, it gets one of those too. */
int client_register(struct call *call, struct oauth_client *client, const char **secret,
                    struct error *err);
/* Keeps what a document said, for a while. */
int client_remember(struct call *call, const struct oauth_client *client, struct error *err);
/* ERR_NOT_FOUND for an unknown client, and for a document that must be fetched again. */
int client_find(struct call *call, const char *id, struct oauth_client *out, struct error *err);
/* ERR_UNAUTHENTICATED unless the client is known and `secret`, which may be NULL, is right. */
int client_authenticate(struct call *call, const char *id, const char *secret, struct error *err);
