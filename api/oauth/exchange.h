/* What the OAuth handlers share. */
#pragma once

#include "http/router.h"
#include "store/oauth.h"

/* The front's state of one request. */
struct exchange {
    const char *origin;      /* the issuer, and the audience of what it issues */
    const char *oauth_error; /* in place of the one that the error's code implies */
};

static inline struct exchange *exchange_of(const struct request *req)
{
    return req->front_state;
}

/* Fails with ERR_INVALID under an OAuth error's name. */
#define oauth_fail(req, name, err, ...)                                                            \
    (exchange_of(req)->oauth_error = (name), error_set(err, ERR_INVALID, __VA_ARGS__))

/* "https://host", in lower case. NULL if the Host is not ours, or plain HTTP is not good enough. */
const char *oauth_origin(struct request *req, struct error *err);
/* The `error` that a client is told. */
const char *oauth_error_name(const struct request *req, const struct error *err);

/* Scope names joined by spaces. */
const char *oauth_scope_text(struct arena *arena, uint32_t scopes);
/* A parameter that is empty is absent. */
const char *oauth_parameter(const struct pairs *parameters, const char *name);
/* Refuses a repeated parameter, and a `resource` that is not ours. */
int oauth_check_parameters(struct request *req, const struct pairs *parameters, struct error *err);

/* Takes the name and redirect URIs from a registration or a metadata document. */
int client_metadata_read(struct request *req, json_t *metadata, struct oauth_client *out,
                         struct error *err);
/* Finds a registered client, or fetches its document. */
int client_resolve(struct request *req, const char *id, struct oauth_client *out,
                   struct error *err);

extern const struct route discovery_routes[], register_routes[], authorize_routes[], token_routes[];
