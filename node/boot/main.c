#include <err.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "boot.h"

/* gVisor runs this program from a descriptor, so /proc/self/exe is no path, and glibc 2.36 aborts
 * on that before main. The link step puts this in the place of its look-up: -1 means "unknown". */
intptr_t unknown_origin(void) __asm__("__wrap__dl_get_origin");
intptr_t unknown_origin(void)
{
    return -1;
}

int main(int argc, char **argv)
{
    if (argc > 3 && strcmp(argv[1], "enter") == 0)
        root_enter(argv[2], argv + 3);

    if (argc == 2 && strcmp(argv[1], "pack") == 0) {
        processes_stop();
        if (chdir(BOOT_LAYER_DIR) < 0)
            err(1, "enter the writable layer");
        layer_pack(STDOUT_FILENO);
        return 0;
    }
    if (argc == 2 && strcmp(argv[1], "continue") == 0) {
        processes_continue();
        return 0;
    }
    errx(2, "paddock-node runs this program inside sandboxes");
}
