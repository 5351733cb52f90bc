#include "leak.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void leak_plant(void)
{
    static void *volatile lost;

    /* Several, since a stale register may still point to one. */
    for (int i = 0; i < 8; i++)
        lost = malloc(4242);
    if (lost)
        lost = NULL;
}

__attribute__((constructor)) static void leak_if_named(void)
{
    const char *victim = getenv("PLANT_LEAK_IN");
    if (victim && strcmp(victim, program_invocation_short_name) == 0)
        leak_plant();
}
