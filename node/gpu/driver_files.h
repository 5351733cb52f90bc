/* What a CDI file would say of a card, for a host that has none. */
#pragma once

#include <jansson.h>

#include "gpu/nvml.h"

/* As cdi_edits gives them. `root` is as for nvml_open. NULL on failure. */
json_t *driver_files_edits(const struct nvml *nvml, const struct nvml_card *card, const char *root,
                           struct error *err);
