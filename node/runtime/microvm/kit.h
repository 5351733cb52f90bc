/* What this host makes virtual machines from. Read-only once open, and so safe from any thread. */
#pragma once

#include "base/buffer.h"
#include "runtime/runtime.h"

/* Below `root`. */
#define KIT_QEMU "/usr/bin/qemu-system-x86_64"
#define KIT_KERNEL "/kernel"

struct kit {
    struct arena arena;
    const char *node_dir;
    const char *cache_dir;
    const char *root;   /* QEMU and the kernel, from ops/fetch-microvm */
    const char *id;     /* changes with any file in `root` */
    const char *series; /* QEMU's, such as "10.0" */
    struct buffer guest;
    const char *guest_id;
    uint64_t tsc_khz;
    bool kvm;
};

/* Fills a zeroed kit, but for `kvm`. Release it after a failure too. */
int kit_open(struct kit *kit, const struct runtime_config *config, const char **remedy,
             struct error *err);
void kit_release(struct kit *kit);

/* A short hash, fit for a file name. */
const char *kit_digest(struct arena *arena, const void *data, size_t len);
