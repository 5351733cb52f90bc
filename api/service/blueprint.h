/* A sandbox that is fully decided but not yet asked for. Create and fork both end here. */
#pragma once

#include "service/operation.h"
#include "service/sandbox.h"

struct blueprint {
    /* Its name, template, artifact, type, resources, egress and metadata; the rest is filled in. */
    struct sandbox sandbox;
    Stored__Config config; /* tokens are made afresh, as the two below say */
    bool has_access_token;
    bool has_traffic_token;
    const char *runtime;           /* empty: the artifact's, else the node's default */
    const char *home_region;       /* of the artifact; NULL: the sandbox's */
    const Build__Startup *startup; /* or NULL */
    Control__Policy policy;
    uint32_t timeout_s;
    const char *idempotency_key; /* or NULL */
    struct bytes request_hash;
};

struct launch {
    const char *sandbox_id;
    struct pending pending;
};

/* ERR_FORBIDDEN if such a sandbox is beyond the caller's key. A launch checks this too. */
int blueprint_check(const struct caller *caller, const struct blueprint *blueprint,
                    struct error *err);
/* Commits a new sandbox and its start. ERR_EXISTS if its name or idempotency key is taken. */
int blueprint_launch(struct call *call, const struct blueprint *blueprint, struct launch *out,
                     struct error *err);
/* Blocks until it runs. *out may be a sandbox that has ended since. */
int launch_await(struct call *call, const struct launch *launch, struct sandbox *out,
                 struct error *err);
