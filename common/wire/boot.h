/* How the node starts the guest of a virtual machine, before guest.proto applies.
 *
 * The guest boots as far as all sandboxes have in common, says BOOT_WAITING on the second serial
 * port and is saved. Each copy is then sent a boot_order, mounts its disk and says BOOT_DONE.
 * Templates are made anew for each build of the guest, so none of this need stay compatible. */
#pragma once

#include <stdint.h>

/* The initramfs. */
#define BOOT_GUEST_FOLDER "/.paddock"
#define BOOT_MODULES_FOLDER "/modules" /* loaded in the order of their names */

/* The guest's arguments are this, then its IPv4 address, prefix length and gateway. */
#define BOOT_VERB "boot"

enum {
    BOOT_WAITING = 'W',
    BOOT_DONE = 'D',
};

struct boot_order {
    int64_t time_ns;
    uint8_t entropy[32];
    char secret_hash[72]; /* as for --secret-hash */
};
