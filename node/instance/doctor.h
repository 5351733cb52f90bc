/* What `paddock-node doctor` reports about runtimes, cgroups and disks. */
#pragma once

#include <stdbool.h>

#include "instance/instance.h"

struct instance_check {
    const char *name; /* "cgroups", "disk", or a runtime's */
    bool is_runtime;
    bool ok;
    char detail[256]; /* what was found, or why it cannot work */
    char remedy[256]; /* empty when ok */
};

typedef void instance_check_fn(const struct instance_check *check, void *context);

/* Calls `report` once for each check. Uses only the folders of `config`; `dir` need not exist.
 * May start programs, and leaves nothing behind. */
void instance_doctor(const struct instance_host_config *config, instance_check_fn *report,
                     void *context);
