/* A virtual machine's file systems, in the order in which they are mounted. */
#pragma once

#include "base/error.h"

/* /proc, /sys and /dev. */
int root_mount_kernel(struct error *err);

/* Also reads the programs that most commands run, so that all sandboxes share those pages. */
int root_mount_image(struct error *err);

/* Lays the writable disk over the image, and makes that the root. */
int root_enter(struct error *err);
