#include "client/connect.h"

#include <criterion/criterion.h>

#include "client/command.h"

TestSuite(connect, .timeout = 30);

Test(connect, a_message_comes_with_its_last_byte)
{
    auto_json json_t *sent = json_pack("{s:s}", "event", "x");
    auto_json json_t *received = NULL;
    auto_buffer struct buffer frame = { 0 };
    struct connect_reader reader = { 0 };
    struct error err;
    connect_frame(&frame, sent);

    for (size_t i = 0; i < frame.len; i++) {
        buffer_append(&reader.pending, frame.data + i, 1);
        cr_assert_eq(connect_next(&reader, &received, &err), i + 1 == frame.len);
    }
    cr_expect(json_equal(sent, received));
    buffer_release(&reader.pending);
}

#define BYTES(text) text, sizeof(text) - 1

Test(connect, bad_streams_are_errors)
{
    static const struct {
        struct bytes stream;
        enum error_code code;
    } cases[] = {
        { { BYTES("<html>") }, ERR_INTERNAL },
        { { BYTES("\0\xff\xff\xff\xff") }, ERR_INTERNAL },
        { { BYTES("\0\0\0\0\1{") }, ERR_INTERNAL },
        { { BYTES("\2\0\0\0\x26{\"error\":{\"code\":\"deadline_exceeded\"}}") }, ERR_TIMEOUT },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct connect_reader reader = { 0 };
        json_t *message;
        struct error err = { 0 };
        buffer_append(&reader.pending, cases[i].stream.data, cases[i].stream.len);
        cr_expect_eq(connect_next(&reader, &message, &err), -1, "case %zu", i);
        cr_expect_eq(err.code, cases[i].code, "case %zu", i);
        buffer_release(&reader.pending);
    }
}

Test(connect, only_a_success_exits_with_zero)
{
    static const struct {
        const char *end;
        int status;
    } cases[] = {
        { "{\"exited\":true}", 0 },
        { "{\"exitCode\":7}", 7 },
        { "{\"exitCode\":256}", 255 },
        { "{\"exitCode\":-1,\"status\":\"signal: killed\"}", 137 },
        { "{\"exitCode\":-1,\"status\":\"signal: segmentation fault (core dumped)\"}", 139 },
        { "{\"exitCode\":-1}", 255 },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        auto_json json_t *end = json_loads(cases[i].end, 0, NULL);
        cr_expect_eq(command_exit_status(end), cases[i].status, "%s", cases[i].end);
    }
}
