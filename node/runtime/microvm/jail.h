/* Where QEMU runs: in a read-only root of its own files, alone in a pid namespace, under a user id
 * that no other process has. All that it may change comes to it as descriptors. */
#pragma once

#include <stdint.h>

/* Paths inside. */
#define JAIL_MEMORY "/memory"
#define JAIL_INITRD "/initrd"

#define JAIL_PID_FILE "pid" /* in the working folder */

struct jail {
    const char *root;
    /* Files that all may read, to show at the paths above. Either may be NULL. */
    const char *memory;
    const char *initrd;
    uint64_t max_file_bytes;
};

/* A spawn.prepare whose context is a `struct jail`. The program runs on after spawn_run has
 * returned. */
const char *jail_enter(const void *context);

/* Only changes the root, for a trusted program that spawn_run waits for. */
const char *jail_enter_briefly(const void *jail);
