/* What a credential may do. */
#pragma once

#include "base/arena.h"

enum scope {
    SCOPE_NONE,   /* denies everybody, so that a forgotten column fails closed */
    SCOPE_PUBLIC, /* needs no credential */
    SCOPE_SANDBOX_READ,
    SCOPE_SANDBOX_CREATE,
    SCOPE_SANDBOX_WRITE, /* timers, pause, resume, rollback, ports, kill */
    SCOPE_EXEC,
    SCOPE_FILE_READ,
    SCOPE_FILE_WRITE,
    SCOPE_TEMPLATE_WRITE, /* snapshots too */
    SCOPE_BOUND,          /* stands for WORK_SCOPES, but only in MCP's bound toolset */
    SCOPE_EGRESS_WRITE,   /* what sandboxes may reach */
    SCOPE_ADMIN,          /* of one tenant: its keys, its settings, its whole audit trail */
    SCOPE_FLEET,          /* of all: tenants, quotas, sizes, nodes */
    SCOPE_COUNT,
};

#define SCOPE_BIT(scope) (UINT32_C(1) << (scope))
#define ALL_SCOPES (SCOPE_BIT(SCOPE_COUNT) - SCOPE_BIT(SCOPE_PUBLIC + 1))
/* Traffic into a sandbox: all that its token allows. */
#define TRAFFIC_SCOPES                                                                             \
    (SCOPE_BIT(SCOPE_EXEC) | SCOPE_BIT(SCOPE_FILE_READ) | SCOPE_BIT(SCOPE_FILE_WRITE))
/* All that work with sandboxes needs. */
#define WORK_SCOPES                                                                                \
    (TRAFFIC_SCOPES | SCOPE_BIT(SCOPE_SANDBOX_READ) | SCOPE_BIT(SCOPE_SANDBOX_CREATE) |            \
     SCOPE_BIT(SCOPE_SANDBOX_WRITE) | SCOPE_BIT(SCOPE_TEMPLATE_WRITE))

const char *scope_name(enum scope scope);
/* Names joined by commas, as a set of SCOPE_BIT. `*` is all of them; unknown names give nothing. */
uint32_t scopes_parse(const char *names);
const char *scopes_format(struct arena *arena, uint32_t scopes);
