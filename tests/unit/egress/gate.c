#include "egress/gate.h"

#include <criterion/criterion.h>

#include "base/text.h"

#define GET(host) "GET / HTTP/1.1\r\nHost: " host "\r\n\r\n"
#define POST(headers) "POST / HTTP/1.1\r\nHost: a.test\r\n" headers "\r\n"
#define CHUNKED POST("Transfer-Encoding: chunked\r\n")
#define UPGRADE                                                                                    \
    "GET / HTTP/1.1\r\nHost: a.test\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n"
#define SWITCH(protocol) "HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: " protocol "\r\n\r\n"
#define FRAME "\x81\x01x\r\n\r\n"

/* Each name that bytes were cleared for, then "!" for a refusal or "?" if some are held back. */
static char *outcome_new(struct gate *gate, struct bytes stream, size_t step)
{
    struct buffer outcome = { 0 };
    struct domain last = { 0 };
    size_t cleared = 0;
    for (size_t arrived = 0; arrived < stream.len;) {
        arrived = MIN(arrived + step, stream.len);
        ssize_t len;
        do {
            /* An exact copy, so that the sanitizer sees a read past the end. */
            auto_free char *pending = xmalloc(MAX(arrived - cleared, 1));
            memcpy(pending, (const char *)stream.data + cleared, arrived - cleared);
            len = gate_clear(gate, (struct bytes){ pending, arrived - cleared });
            if (len == GATE_REFUSED) {
                buffer_puts(&outcome, "!");
                return buffer_take(&outcome);
            }
            cleared += (size_t)len;
            if (len > 0 && !text_equal(last.text, gate->name.text))
                buffer_printf(&outcome, "%s ", (last = gate->name).text);
        } while (len > 0);
    }
    buffer_puts(&outcome, cleared < stream.len ? "?" : "");
    return buffer_take(&outcome);
}

static void expect_outcome(enum gate_state first, struct bytes stream, const char *expected)
{
    const size_t steps[] = { 1, 7, stream.len };
    for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
        struct gate gate;
        gate_init(&gate, first);
        auto_free char *outcome = outcome_new(&gate, stream, steps[i]);
        cr_expect_str_eq(outcome, expected, "'%s', not '%s', in steps of %zu for %.*s", outcome,
                         expected, steps[i], (int)stream.len, (const char *)stream.data);
    }
}

static struct bytes bytes_of(const char *text)
{
    return (struct bytes){ text, strlen(text) };
}

Test(gate, every_http_request_shows_its_host_or_is_refused)
{
    static const char *const cases[][2] = {
        { GET("A.test.:80") GET("b.test"), "a.test b.test " },
        { "GET / HTTP/1.0\r\nhOsT:\ta.test \r\n\r\n", "a.test " },
        { "GET http://a.test/x HTTP/1.1\r\nHost: a.test\r\n\r\n", "a.test " },
        { POST("Content-Length: 32\r\n") GET("b.test") GET("c.test"), "a.test c.test " },
        { POST("Content-Length: 1\r\n") "x\r\n" GET("b.test"), "a.test b.test " },
        { CHUNKED "20;x=y\r\n" GET("b.test") "\r\n0\r\nSum: 1\r\n\r\n" GET("c.test"),
          "a.test c.test " },
        { UPGRADE GET("b.test"), "a.test b.test " },
        { GET("a.test") "GET / HTTP/1.1\r\nHost: a.test\r\n", "a.test ?" },
        { UPGRADE FRAME, "a.test !" },
        { GET("203.0.113.2"), "!" },
        { GET("a.test:x"), "!" },
        { GET("a.test, b.test"), "!" },
        { GET("a.test\r\nHost: b.test"), "!" },
        { GET("a.test\r\nHost : b.test"), "!" },
        { GET("a.test\r\n b.test"), "!" },
        { GET("a.test\r\nX: y\nHost: b.test"), "!" },
        { GET("a.test\r\nX: y\rHost: b.test"), "!" },
        { "GET / HTTP/1.1\nHost: a.test\n\n", "!" },
        { "GET / HTTP/1.0\r\n\r\n", "!" },
        { "\r\n\r\n", "!" },
        { "GET http://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", "!" },
        { "GET http://a.test:80@b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", "!" },
        { "CONNECT b.test:443 HTTP/1.1\r\nHost: a.test\r\n\r\n", "!" },
        { "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "!" },
        { "POST / HTTP/1.0\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\n", "!" },
        { POST("Content-Length: 1\r\nTransfer-Encoding: chunked\r\n"), "!" },
        { POST("Content-Length: 1\r\nContent-Length: 2\r\n"), "!" },
        { POST("Content-Length: +1\r\n"), "!" },
        { POST("Content-Length: 18446744073709551617\r\n"), "!" },
        { POST("Transfer-Encoding: gzip, chunked\r\n"), "!" },
        { CHUNKED "0x1\r\n", "a.test !" },
        { CHUNKED "10000000000000001\r\n", "a.test !" },
        { CHUNKED "1;x\ny\r\n", "a.test !" },
        { CHUNKED "1;x=\"\r\n", "a.test !" },
        { CHUNKED "1\r\nxy\r\n", "a.test !" },
        { CHUNKED "0\r\nHost: b.test\r\n\r\n", "a.test !" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_outcome(GATE_HTTP_HEAD, bytes_of(cases[i][0]), cases[i][1]);
}

Test(gate, only_the_servers_switch_to_websocket_ends_the_checks)
{
    static const struct {
        const char *requests, *replies;
        bool switches;
    } cases[] = {
        { UPGRADE, SWITCH("WebSocket"), true },
        { "HEAD / HTTP/1.1\r\nHost: a.test\r\n\r\n" UPGRADE,
          "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n" SWITCH("websocket"), true },
        { UPGRADE, SWITCH("h2c"), false },
        { UPGRADE, "HTTP/1.1 200 OK\r\nUpgrade: websocket\r\nContent-Length: 0\r\n\r\n", false },
        { GET("a.test") UPGRADE,
          "HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n" SWITCH("websocket"), false },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct gate gate;
        gate_init(&gate, GATE_HTTP_HEAD);
        free(outcome_new(&gate, bytes_of(cases[i].requests), 1));
        for (const char *at = cases[i].replies; *at; at++)
            gate_observe(&gate, (struct bytes){ at, 1 });
        cr_expect_eq(gate_clear(&gate, bytes_of(FRAME)) > 0, cases[i].switches, "case %zu", i);
    }
}

static void put_vector(struct buffer *out, size_t length_size, struct bytes content)
{
    while (length_size-- > 0)
        buffer_append(out, &(uint8_t){ (uint8_t)(content.len >> 8 * length_size) }, 1);
    buffer_append(out, content.data, content.len);
}

static struct buffer hello_with(struct bytes extensions, size_t record_size)
{
    static const uint8_t start[] = { 3, 3, [35] = 0, 2, 0x13, 1, 1, 0 };
    auto_buffer struct buffer body = { 0 }, message = { 0 };
    buffer_append(&body, start, sizeof start);
    put_vector(&body, 2, extensions);
    buffer_puts(&message, "\1");
    put_vector(&message, 3, (struct bytes){ body.data, body.len });

    struct buffer records = { 0 };
    for (size_t at = 0; at < message.len; at += record_size) {
        buffer_puts(&records, "\x16\3\1");
        put_vector(&records, 2,
                   (struct bytes){ message.data + at, MIN(record_size, message.len - at) });
    }
    return records;
}

#define LITERAL(text)                                                                              \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }
#define NAME(six_letters) "\0\0\6" six_letters
#define SERVER_NAME(six_letters) "\0\0\0\13\0\11" NAME(six_letters)
#define PADDING "\0\25\0\2\0\0"

Test(gate, a_tls_hello_needs_exactly_one_name_however_it_is_split)
{
    static const struct {
        struct bytes extensions;
        const char *outcome;
    } cases[] = {
        { LITERAL(PADDING SERVER_NAME("A.test") PADDING), "a.test " },
        { LITERAL(""), "!" },
        { LITERAL(PADDING), "!" },
        { LITERAL(SERVER_NAME("a.test") SERVER_NAME("b.test")), "!" },
        { LITERAL("\0\0\0\24\0\22" NAME("a.test") NAME("b.test")), "!" },
        { LITERAL(SERVER_NAME("a\0test")), "!" },
        { LITERAL(SERVER_NAME("a.test") "\0\25\0\3\0"), "!" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        for (size_t record_size = 1; record_size < 1000; record_size *= 9) {
            auto_buffer struct buffer hello = hello_with(cases[i].extensions, record_size);
            expect_outcome(GATE_TLS_HELLO, (struct bytes){ hello.data, hello.len },
                           cases[i].outcome);
        }
    }
    expect_outcome(GATE_TLS_HELLO, bytes_of(GET("a.test")), "!");
}

static void expect_no_byte_without_a_name(enum gate_state first, char *stream, size_t len)
{
    for (size_t at = 0; at < len; at++) {
        for (int flip = 1; flip < 256; flip++) {
            struct gate gate;
            gate_init(&gate, first);
            stream[at] = (char)(stream[at] ^ flip);
            auto_free char *outcome = outcome_new(&gate, (struct bytes){ stream, len }, len);
            stream[at] = (char)(stream[at] ^ flip);
            if (!*outcome || *outcome == ' ')
                cr_assert_fail("byte %zu changed by %d passed without a name", at, flip);
        }
    }
}

Test(gate, no_changed_byte_gets_anything_through_without_a_name)
{
    auto_buffer struct buffer hello = hello_with((struct bytes)LITERAL(SERVER_NAME("a.test")), 40);
    expect_no_byte_without_a_name(GATE_TLS_HELLO, hello.data, hello.len);
    char request[] = CHUNKED "1\r\nx\r\n0\r\nA: b\r\n\r\n";
    expect_no_byte_without_a_name(GATE_HTTP_HEAD, request, strlen(request));
}
