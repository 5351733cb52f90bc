/* The settings of paddock-node that concern builds; main.c explains each. */
#pragma once

#include <stdint.h>

struct build_settings {
    int64_t at_once;
    int64_t cache_mib;
    int64_t import_mib;
    const char *insecure_registries, *registry_ca;
};
