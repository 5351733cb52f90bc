/* How a node joins a fleet, and who it is from then on. Blocks. */
#pragma once

#include "agent/agent.h"
#include "base/arena.h"

#define ENROLMENT_FILE "enrolment.json" /* in the node's folder */

/* The settings of paddock-node; main.c explains each. */
struct join_config {
    const char *url, *token, *ca_file;
    const char *name, *listen, *advertise;
};

/*
 * Fills in the config's id, credential, addresses and certificate. A new node makes them up, keeps
 * them in its folder and tells the API. One that has joined tells it only what has changed, and
 * starts even if the API is away. Text lives in `arena`.
 */
int enrolment_apply(const struct join_config *join, struct agent_config *config,
                    struct arena *arena, struct error *err);
/* For a node that was given its id and addresses instead, which must be of this machine. */
int enrolment_check_local(const struct join_config *join, const struct agent_config *config,
                          struct error *err);
