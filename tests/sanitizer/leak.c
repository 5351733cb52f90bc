#include "leak.h"

#include <stdlib.h>

void leak_plant(void)
{
    static void *volatile lost;

    /* Several, since a stale register may still point to one. */
    for (int i = 0; i < 8; i++)
        lost = malloc(4242);
    if (lost)
        lost = NULL;
}
