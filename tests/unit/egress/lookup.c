#include "egress/lookup.h"

#include <criterion/criterion.h>

#include "base/text.h"

#define MESSAGE(text) (const uint8_t *)(text), sizeof(text) - 1
#define ASKING "\x12\x34\1\0\0\1\0\0\0\0\0\0"
#define A_TEST "\1a\4test\0"
#define TYPE_A "\0\1\0\1"

Test(lookup, the_question_that_leaves_holds_only_the_name)
{
    struct domain name;
    bool wants_addresses = false;
    cr_assert(lookup_read_request(MESSAGE(ASKING "\1A\4tEsT\0" TYPE_A "secret"), &name,
                                  &wants_addresses));
    cr_expect(wants_addresses);

    static const char expected[] = "\0\7\1\0\0\1\0\0\0\0\0\0" A_TEST TYPE_A;
    uint8_t request[LOOKUP_MESSAGE_MAX];
    cr_assert_eq(lookup_write_request(&name, 7, request), sizeof expected - 1);
    cr_expect_arr_eq(request, expected, sizeof expected - 1);

    cr_assert(lookup_read_request(MESSAGE(ASKING A_TEST "\0\20\0\1"), &name, &wants_addresses));
    cr_expect_not(wants_addresses);
}

Test(lookup, a_label_cannot_pose_as_several)
{
    struct domain name;
    bool wants;
    cr_expect_not(lookup_read_request(MESSAGE(ASKING "\3x.a\4test\0" TYPE_A), &name, &wants));
    cr_expect_not(lookup_read_request(MESSAGE(ASKING "\1a\5test\0\0" TYPE_A), &name, &wants));
    cr_expect_not(lookup_read_request(MESSAGE(ASKING "\0" TYPE_A), &name, &wants));
}

Test(lookup, a_reply_gives_the_addresses_behind_an_alias_and_a_cut_one_none)
{
    static const char reply[] = "\0\7\x81\x80\0\1\0\2\0\0\0\0" A_TEST TYPE_A
                                "\xc0\x0c\0\5\0\1\0\0\0\x1e\0\4\1b\xc0\x0e"
                                "\xc0\x24" TYPE_A "\0\0\0\x3c\0\4\xcb\0\x71\2";
    struct lookup found = lookup_read_reply(MESSAGE(reply));
    cr_expect(found.code == DNS_NO_ERROR && found.count == 1 && found.ttl_s == 30);
    cr_expect_eq(found.addresses[0], 0xcb007102);

    for (size_t len = DNS_HEADER_SIZE; len < sizeof reply - 1; len++) {
        found = lookup_read_reply((const uint8_t *)reply, len);
        cr_expect(found.code == DNS_SERVER_FAILURE && found.count == 0, "%zu bytes", len);
    }
}

Test(lookup, the_longest_name_and_the_most_addresses_fit_a_datagram)
{
    struct domain name = { 0 };
    memset(name.text, 'a', DOMAIN_SIZE - 1);
    name.text[60] = name.text[120] = name.text[180] = name.text[240] = '.';
    struct lookup found = { .count = LOOKUP_ADDRESSES_MAX,
                            .addresses[LOOKUP_ADDRESSES_MAX - 1] = 9 };

    uint8_t request[LOOKUP_MESSAGE_MAX], reply[LOOKUP_MESSAGE_MAX];
    size_t len =
        lookup_write_reply(request, lookup_write_request(&name, 7, request), &found, reply);
    cr_assert_leq(len, LOOKUP_MESSAGE_MAX);
    struct lookup read = lookup_read_reply(reply, len);
    cr_assert_eq(read.count, found.count);
    cr_expect_arr_eq(read.addresses, found.addresses, sizeof found.addresses);
}
