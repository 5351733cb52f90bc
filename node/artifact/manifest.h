/* manifest.json, for the rest of artifact/. */
#pragma once

#include <jansson.h>

#include "artifact/artifact.h"

/* Reads the artifact in `dir`. ERR_NOT_FOUND if it has no manifest. */
struct artifact *manifest_read(const char *dir, struct error *err);

/* Writes, durably, the manifest of a snapshot or pause image into `dir`. */
int manifest_write(const char *dir, const char *id, const struct artifact *artifact,
                   struct error *err);

/* Resources look the same in an instance's record. */
json_t *resources_to_json(const struct resources *resources);
bool resources_from_json(json_t *json, struct resources *out);
