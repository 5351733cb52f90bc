#include <sys/socket.h>

#include "base/bucket.h"
#include "base/crowd.h"
#include "base/fd.h"
#include "base/thread.h"
#include "throng.h"

static const struct rate rate = { .per_second = 1, .burst = 1000 };
static struct bucket bucket;
static atomic_int tokens;

static void take_token(size_t thread, size_t round)
{
    bool is_taken = bucket_take(&bucket, rate, 1, 1);
    if (is_taken && (thread + round) % 3 == 0)
        bucket_return(&bucket, rate, 1);
    else
        tokens += is_taken;
}

static struct crowd crowd = { .limit = THRONG_SIZE / 2 };

static void check_crowd(void)
{
    WITH_LOCK(&crowd.lock);
    assert(crowd.served.count <= crowd_most_served(&crowd));
    assert(crowd.served.count + crowd.waiting.count <= crowd.limit);
}

static void visit(size_t thread, size_t round)
{
    auto_fd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct seat seat;
    crowd_enter(&crowd, &seat, fd);
    seat.deadline = (int64_t)round % 4;
    crowd_expire(&crowd, 0);
    if (crowd_serve(&crowd, &seat, thread == 0 ? "one" : "the others") && round % 2)
        crowd_dismiss(&crowd, &seat);
    check_crowd();
    crowd_leave(&crowd, &seat);
}

int main(void)
{
    throng(1000, take_token);
    assert(tokens == rate.burst);

    throng(2000, visit);
    assert(!crowd.waiting.parties && !crowd.served.parties);
    return 0;
}
