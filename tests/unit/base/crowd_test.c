#include "base/crowd.h"

#include <criterion/criterion.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/memory.h"

TestSuite(crowd, .timeout = 10);

static struct crowd crowd = { .limit = 8 };
static struct seat seats[16];
static size_t seat_count;

/* A socket that is connected to 127.0.0.`host`, which for UDP sends nothing. */
static struct seat *arrive(uint8_t host)
{
    struct sockaddr_in peer = { AF_INET, htons(9), { htonl(IN_LOOPBACKNET << 24 | host) } };
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    cr_assert_eq(connect(fd, (struct sockaddr *)&peer, sizeof peer), 0);
    crowd_enter(&crowd, &seats[seat_count], fd);
    return &seats[seat_count++];
}

/* One letter for each arrival: x if it was shut down. */
static const char *fates(void)
{
    static char text[ARRAY_LEN(seats) + 1];
    for (size_t i = 0; i < seat_count; i++) {
        struct pollfd watched = { seats[i].fd, POLLRDHUP };
        text[i] = poll(&watched, 1, 0) > 0 ? 'x' : '.';
    }
    return text;
}

Test(crowd, the_address_with_the_most_loses_its_oldest)
{
    arrive(1);
    for (int i = 0; i < 7; i++)
        arrive(2);
    cr_expect_str_eq(fates(), "........");
    arrive(2);
    arrive(3);
    cr_expect_str_eq(fates(), ".xx.......");
    cr_expect_not(crowd_serve(&crowd, &seats[1], "too late"));

    crowd_leave(&crowd, &seats[0]);
    arrive(2);
    cr_expect_str_eq(fates(), ".xx........");
}

Test(crowd, those_who_are_served_never_give_way_to_those_who_wait)
{
    for (int i = 0; i < 7; i++)
        cr_assert(crowd_serve(&crowd, arrive(1), "tenant"));
    arrive(1);
    arrive(1);
    cr_expect_str_eq(fates(), ".......x.");
    crowd_dismiss(&crowd, &seats[0]);
    arrive(1);
    arrive(1);
    cr_expect_str_eq(fates(), "x......xx..");
}

Test(crowd, a_party_takes_from_the_largest_until_they_are_even)
{
    for (int i = 0; i < 7; i++)
        cr_assert(crowd_serve(&crowd, arrive(1), "first"));
    cr_expect_not(crowd_serve(&crowd, arrive(1), "first"));
    cr_expect(crowd_serve(&crowd, &seats[7], "second"));
    cr_expect(crowd_serve(&crowd, arrive(1), "second"));
    cr_expect(crowd_serve(&crowd, arrive(1), "second"));
    cr_expect_not(crowd_serve(&crowd, arrive(1), "second"));
    cr_expect_str_eq(fates(), "xxx........");
}

Test(crowd, only_those_who_wait_have_a_deadline)
{
    arrive(1)->deadline = 10;
    arrive(1)->deadline = 11;
    arrive(2)->deadline = 10;
    arrive(2);
    cr_assert(crowd_serve(&crowd, &seats[2], "tenant"));
    crowd_expire(&crowd, 10);
    cr_expect_str_eq(fates(), "x...");
}
