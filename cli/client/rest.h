/* The API's JSON routes. Every call blocks; replies are the caller's to release. */
#pragma once

#include "client/http.h"
#include "client/json.h"

/* `prefix`, the encoded `segment` and `suffix`, in the client's arena. */
const char *rest_path(struct client *client, const char *prefix, const char *segment,
                      const char *suffix);
const char *rest_sandbox_path(struct client *client, const char *sandbox, const char *suffix);
/* Adds to the query of `path`, unless `value` is NULL. */
void rest_add_parameter(struct buffer *path, const char *name, const char *value);

/* `body` and `reply` may be NULL. */
int rest_call(struct client *client, const char *method, const char *path, const json_t *body,
              json_t **reply, struct error *err);
/* One array of all the pages. */
int rest_list(struct client *client, const char *path, json_t **items, struct error *err);
/* rest_call, on an exchange that has its method, path and headers. */
int rest_perform(struct exchange *exchange, const json_t *body, json_t **reply, struct error *err);
