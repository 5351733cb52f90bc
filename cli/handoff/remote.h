/* A conversation that has moved to a sandbox. All of it blocks. */
#pragma once

#include "client/envd.h"
#include "handoff/agent.h"
#include "verb.h"

/* The sandbox's metadata say all this, so any machine can carry on with it. */
struct remote {
    struct envd envd; /* by id */
    const char *name; /* what a person calls the sandbox */
    const struct agent *agent;
    const char *conversation_id;
    const char *top;    /* of the repository */
    const char *within; /* "" or "/a/b": where in it the conversation is held */
};

/* Adds the metadata that remote_open reads. */
int remote_label(const struct remote *remote, json_t *metadata, struct error *err);
/* Fills in the id and name from the API's description of the sandbox. */
void remote_bind(struct remote *remote, struct client *client, const json_t *sandbox);
/* Of the sandbox that the call's first operand names. Any command wakes it. */
int remote_open(const struct call *call, struct remote *out, struct error *err);
/* Writes a private file. `path` is within the user's home. */
int remote_write(const struct remote *remote, const char *path, const struct buffer *content,
                 struct error *err);
