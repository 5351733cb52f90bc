/* Calls into a sandbox, in the protocol of E2B's envd: Connect with JSON, and /files. */
#pragma once

#include "client/rest.h"

struct envd {
    struct client *client;
    const char *sandbox; /* id or name */
    const char *user;    /* NULL is the template's default */
};

int envd_init(struct envd *envd, struct client *client, const char *sandbox, const char *user,
              struct error *err);
/* Adds the headers that lead an exchange into the sandbox. */
void envd_route(const struct envd *envd, struct exchange *exchange);

/* These block. `method` is such as "/process.Process/List"; `reply` may be NULL. */
int envd_call(const struct envd *envd, const char *method, const json_t *request, json_t **reply,
              struct error *err);
/* Returns the Entry. Follows a link. */
int envd_stat(const struct envd *envd, const char *path, json_t **entry, struct error *err);
/* Makes parents too. Succeeds if it exists. */
int envd_make_folder(const struct envd *envd, const char *path, struct error *err);
int envd_download(const struct envd *envd, const char *path, int fd, struct error *err);
int envd_upload(const struct envd *envd, const char *path, int fd, struct error *err);
