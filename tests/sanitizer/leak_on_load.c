#include "leak.h"

__attribute__((constructor)) static void leak_on_load(void)
{
    leak_plant();
}
