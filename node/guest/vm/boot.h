/* The guest as a virtual machine's init: it sets up what other runtimes do from outside. */
#pragma once

#include "base/error.h"
#include "wire/boot.h"

/* `argv` follows BOOT_VERB. Returns in a restored copy of the machine, on the sandbox's root. */
int vm_boot(int argc, char **argv, struct boot_order *order, struct error *err);
