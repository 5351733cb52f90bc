/* The archive of the guest and the kernel's modules that a machine boots from. Blocks. */
#pragma once

#include "runtime/microvm/kit.h"

int initramfs_write(const struct kit *kit, const char *path, struct error *err);
