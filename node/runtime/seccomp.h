/* The system calls that a container is refused. */
#pragma once

#include <jansson.h>

/* The `linux.seccomp` object of an OCI configuration. */
json_t *seccomp_profile_new(void);
