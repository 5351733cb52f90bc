/* OCI bundles, for runsc, crun and runc. A machine's folder is its bundle. */
#pragma once

#include <jansson.h>

#include "runtime/runtime.h"

#define OCI_ROOT "rootfs" /* in the machine's folder */

/* A configuration that runs `args` as root with `capabilities`. Both lists end with NULL. */
json_t *oci_config_new(const char *hostname, const char *const *args,
                       const char *const *capabilities);

/* `options` is comma-separated. */
void oci_add_mount(json_t *config, const char *destination, const char *type, const char *source,
                   const char *options);
/* A new namespace, or with `path` one to join. */
void oci_add_namespace(json_t *config, const char *type, const char *path);
void oci_annotate(json_t *config, const char *key, const char *value);
/* Sets a member of the `linux` object, taking `value`. */
void oci_set_linux(json_t *config, const char *key, json_t *value);

/* A JSON list of strings, from a list that ends with NULL. */
json_t *oci_strings(const char *const *strings);

/* Writes config.json. Blocks. */
int oci_write(const json_t *config, const struct machine *machine, struct error *err);
