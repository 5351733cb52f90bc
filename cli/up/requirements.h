/* What `up` needs of the machine. Each failure is one line that ends with the remedy. */
#pragma once

#include "base/error.h"

int require_root(const char *verb, struct error *err);
/* Root acts on what is in a cluster's folder, so no other user may have been able to put it there.
 * `dir` is absolute and free of links. */
int require_trusted_folder(const char *dir, struct error *err);
int require_cgroups(struct error *err);
int require_disk_space(const char *dir, struct error *err);
int require_template(const char *cache_dir, struct error *err);
/* Each port and the next one. A `metrics_port` of 0 is none. */
int require_free_ports(int port, int metrics_port, struct error *err);
