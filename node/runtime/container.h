/* Sandboxes that share the host's kernel, under crun or else runc.
 *
 * Root inside is an unprivileged user outside. The root is an overlay, mounted by the host, of the
 * template and an ext4 image. Memory cannot be saved: a pause freezes the cgroup in place. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_ops container_ops;
