/* Images mounted on the host. Only for templates, and for disks that nothing but the host's own
 * kernel has written: a virtual machine's disk must never come here.
 *
 * A loop device goes away with its last mount. Blocks; safe from any thread. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Mounts a template's erofs image in `node_dir`/roots, unless it is there, with its owners shifted
 * as in the user namespace `userns`. Returns the path, for the caller to free. */
char *mount_root(const char *node_dir, const char *template_id, const char *image, int userns,
                 struct error *err);
/* These undo one mount_root, if there was any, and every one. */
int mount_forget_root(const char *node_dir, const char *template_id, struct error *err);
int mount_purge_roots(const char *node_dir, struct error *err);

/* These two make the folder `target`. */
int mount_ext4(const char *image, const char *target, struct error *err);
int mount_overlay(const char *lower, const char *upper, const char *work, const char *target,
                  struct error *err);

/* An ext4 that is mounted in no namespace, and so goes with the agent. */
struct private_disk {
    int root;        /* its top folder; closing it unmounts */
    char device[32]; /* for a child to mount it too */
};

int mount_ext4_privately(const char *image, struct private_disk *out, struct error *err);

/* Brings the image of a mounted ext4 up to date. It stays so while nobody writes. */
int mount_settle_ext4(const char *target, struct error *err);

/* Unmounts and removes `target`. Succeeds if it is gone. */
int mount_remove(const char *target, struct error *err);

/* ERR_UNSUPPORTED, naming it, if the kernel lacks loop devices or one of the file systems. */
int mount_check_kernel(struct error *err);
