/* Sandboxes under gVisor's runsc, one process each.
 *
 * gVisor reads the template's erofs image itself and keeps the writable layer in a sparse file of
 * its own format, so there is no file server, mount or loop device. A checkpoint holds that layer
 * and the memory together. A disk-only save is a tar file of the layer, which paddock-boot packs
 * and unpacks inside the sandbox: the host never reads it. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_ops gvisor_ops;
