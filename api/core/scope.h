/* What a credential may do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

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
    SCOPE_FLEET,
    SCOPE_COUNT,
};

#define SCOPE_BIT(scope) (UINT32_C(1) << (scope))

const char *scope_name(enum scope scope);
/* Names joined by commas, as a set of SCOPE_BIT. `*` is all of them; unknown names give nothing. */
uint32_t scopes_parse(const char *names);
