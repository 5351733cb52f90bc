#include "egress/dns.h"

#include <criterion/criterion.h>
#include <netdb.h>

#include "base/buffer.h"
#include "egress/resolvers.h"

TestSuite(dns, .timeout = 30);

static const uint8_t question[] = {
    0xbe, 0xef, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1, 'a', 4, 't', 'e', 's', 't', 0, 0, 1, 0, 1,
};

Test(dns, only_plain_questions_are_forwarded)
{
    static const struct {
        const char *what;
        size_t offset;
        uint8_t value;
        enum dns_code code;
    } cases[] = {
        { "type AAAA", 21, 28, DNS_NO_ERROR },
        { "an update", 2, 5 << 3, DNS_NOT_IMPLEMENTED },
        { "a zone transfer", 21, 252, DNS_REFUSED },
        { "two questions", 5, 2, DNS_FORMAT_ERROR },
        { "an answer record", 7, 1, DNS_FORMAT_ERROR },
        { "a compressed name", 12, 0xc0, DNS_FORMAT_ERROR },
        { "a label past the end", 14, 60, DNS_FORMAT_ERROR },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        auto_free uint8_t *request = xmemdup(question, sizeof question);
        request[cases[i].offset] = cases[i].value;
        cr_expect_eq(dns_judge(request, sizeof question), cases[i].code, "%s", cases[i].what);
    }
}

Test(dns, a_cut_question_gets_a_bare_error)
{
    for (size_t len = DNS_HEADER_SIZE; len < sizeof question; len++) {
        auto_free uint8_t *request = xmemdup(question, len);
        uint8_t reply[DNS_HEADER_SIZE];
        cr_assert_eq(dns_judge(request, len), DNS_FORMAT_ERROR);
        cr_assert_eq(dns_write_failure(request, len, DNS_FORMAT_ERROR, reply), sizeof reply);
        cr_assert(dns_is_reply_to(request, reply, sizeof reply));
    }
}

Test(dns, a_failure_repeats_the_question)
{
    uint8_t reply[sizeof question];
    cr_assert_eq(dns_write_failure(question, sizeof question, DNS_SERVER_FAILURE, reply),
                 sizeof reply);
    cr_expect_arr_eq(reply, "\xbe\xef\x81\x82", 4);
    cr_expect_arr_eq(reply + 4, question + 4, sizeof question - 4);
    cr_expect(!dns_is_request(reply, sizeof reply));
}

static void expect_servers(const struct resolvers *resolvers, const char *expected)
{
    auto_buffer struct buffer text = { 0 };
    for (size_t i = 0; i < resolvers->count; i++) {
        char host[NI_MAXHOST], port[NI_MAXSERV];
        getnameinfo((const struct sockaddr *)&resolvers->list[i].address,
                    resolvers->list[i].address_len, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
        buffer_printf(&text, "%s#%s ", host, port);
    }
    cr_expect_str_eq(buffer_text(&text), expected);
}

Test(dns, resolv_conf_is_read_as_the_c_library_reads_it)
{
    struct resolvers resolvers;
    resolvers_parse_conf(
        "#nameserver 10.0.0.1\nsearch a.test\nnameserver\nnameserver bad\n"
        "nameserver \t127.0.0.53 # stub\nnameserver ::1",
        &resolvers);
    expect_servers(&resolvers, "127.0.0.53#53 ::1#53 ");
    resolvers_parse_conf("", &resolvers);
    expect_servers(&resolvers, "127.0.0.1#53 ");
}

Test(dns, the_setting_takes_ports_and_names_a_bad_server)
{
    struct resolvers resolvers;
    struct error err;
    cr_assert_eq(resolvers_parse_setting("10.0.0.1, 127.0.0.1:5353,::1,[::1]:54", &resolvers, &err),
                 0);
    expect_servers(&resolvers, "10.0.0.1#53 127.0.0.1#5353 ::1#53 ::1#54 ");

    static const char *const bad[] = { "dns.test", "10.0.0.1:0", "10.0.0.1:65536", "[::1", ":53" };
    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        cr_assert_eq(resolvers_parse_setting(bad[i], &resolvers, &err), -1, "%s", bad[i]);
        cr_expect(strstr(err.message, bad[i]));
    }
}
