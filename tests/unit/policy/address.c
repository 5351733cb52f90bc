#include "policy/address.h"

#include <arpa/inet.h>
#include <criterion/criterion.h>

#include "base/buffer.h"

TestSuite(address, .timeout = 30);

static bool permits(const char *allow, const char *deny, const char *address)
{
    struct address_policy policy;
    struct error err;
    cr_assert_eq(address_policy_init(&policy, allow, deny, &err), 0, "%s", err.message);
    return address_policy_permits(&policy, ntohl(inet_addr(address)));
}

Test(address, special_ranges_are_closed_to_their_edges)
{
    static const char *const closed[] = {
        "0.0.0.0",       "10.0.0.0",        "10.255.255.255",  "100.64.0.0",  "100.100.100.200",
        "127.0.0.53",    "100.127.255.255", "168.63.129.16",   "169.254.0.1", "169.254.169.254",
        "169.254.170.2", "172.16.0.0",      "172.31.255.255",  "192.0.0.192", "192.88.99.1",
        "192.168.0.1",   "198.18.0.0",      "198.19.255.255",  "224.0.0.251", "239.255.255.255",
        "240.0.0.1",     "255.255.255.255", "192.168.255.255",
    };
    static const char *const open[] = {
        "1.0.0.0",     "9.255.255.255",  "11.0.0.0",    "100.63.255.255",  "100.128.0.0",
        "128.0.0.0",   "172.15.255.255", "169.255.0.0", "169.253.255.255", "172.32.0.0",
        "192.169.0.0", "198.20.0.0",     "203.0.113.7", "223.255.255.255",
    };
    for (size_t i = 0; i < ARRAY_LEN(closed); i++)
        cr_expect(!permits(NULL, NULL, closed[i]), "%s is open", closed[i]);
    for (size_t i = 0; i < ARRAY_LEN(open); i++)
        cr_expect(permits(NULL, NULL, open[i]), "%s is closed", open[i]);
}

Test(address, deny_beats_allow_which_beats_the_defaults)
{
    static const struct {
        const char *allow, *deny, *address;
        bool open;
    } cases[] = {
        { "10.1.0.0/16, 192.168.7.7", "", "10.1.255.255", true },
        { "10.1.0.0/16, 192.168.7.7", "", "192.168.7.7", true },
        { "10.1.0.0/16, 192.168.7.7", "", "10.2.0.0", false },
        { "10.1.0.0/16, 192.168.7.7", "", "192.168.7.8", false },
        { "10.1.2.3", "10.0.0.0/8", "10.1.2.3", false },
        { "", "203.0.113.0/24", "203.0.113.9", false },
        { "", "0.0.0.0/0", "203.0.113.9", false },
        { "0.0.0.0/0", "", "127.0.0.1", false },
        { "169.254.0.0/16", "", "169.254.64.1", false },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        cr_expect_eq(permits(cases[i].allow, cases[i].deny, cases[i].address), cases[i].open,
                     "case %zu", i);
}

Test(address, a_bad_range_is_refused_by_name)
{
    static const char *const bad[] = {
        "10.0.0",       "10.0.0.0/33",  "10.0.0.0/", "10.0.0.0/-1", "10.0.0.1/8", "010.0.0.0/8",
        "10.0.0.0/8/8", "example.test", "fd00::/8",  "/8",          "127.0.0.1",  "224.0.0.0/8",
    };
    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        struct address_policy policy;
        struct error err;
        cr_assert_eq(address_policy_init(&policy, bad[i], NULL, &err), -1, "%s", bad[i]);
        cr_expect_eq(err.code, ERR_INVALID);
        cr_expect(strstr(err.message, bad[i]), "%s", err.message);
    }
}

Test(address, an_overlong_list_is_refused_and_not_cut)
{
    auto_buffer struct buffer list = { 0 };
    for (int i = 0; i <= ADDRESS_LIST_MAX; i++)
        buffer_printf(&list, "10.0.%d.%d,", i / 256, i % 256);
    struct address_policy policy;
    struct error err;
    cr_assert_eq(address_policy_init(&policy, NULL, list.data, &err), -1);
    cr_expect(strstr(err.message, "more than"));
}
