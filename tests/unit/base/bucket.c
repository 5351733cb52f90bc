#include "base/bucket.h"

#include <criterion/criterion.h>

Test(bucket, gives_its_burst_and_then_its_rate, .timeout = 30)
{
    struct bucket bucket = { 0 };
    const struct rate rate = { .per_second = 10, .burst = 5 };
    cr_assert_not(bucket_take(&bucket, rate, 6, 1000));
    cr_assert(bucket_take(&bucket, rate, 5, 1000));
    cr_assert_not(bucket_take(&bucket, rate, 1, 1099));
    cr_assert(bucket_take(&bucket, rate, 1, 1100));
    cr_assert(bucket_take(&bucket, rate, 5, 60000));
    cr_assert_not(bucket_take(&bucket, rate, 1, 60000));
    bucket_return(&bucket, rate, 2);
    cr_assert_not(bucket_take(&bucket, rate, 3, 60000));
    cr_assert(bucket_take(&bucket, rate, 2, 60000));
}
