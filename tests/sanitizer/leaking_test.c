#include <criterion/criterion.h>

#include "leak.h"

/* Criterion itself finds nothing wrong with this test. */
Test(planted, leak, .timeout = 30)
{
    leak_plant();
}
