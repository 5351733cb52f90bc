#include "envd/multipart.h"

#include <criterion/criterion.h>
#include <string.h>

#include "base/buffer.h"

#define PART(name) "--b\r\nContent-Disposition: form-data; name=" name "\r\n\r\n"

TestSuite(multipart, .timeout = 30);

static int note_begin(void *log, const char *name, const char *filename, UNUSED struct error *err)
{
    buffer_printf(log, "<%s|%s>", name, filename ? filename : "-");
    return 0;
}

static int note_data(void *log, const char *data, size_t len, UNUSED struct error *err)
{
    buffer_append(log, data, len);
    return 0;
}

static int note_end(void *log, UNUSED struct error *err)
{
    buffer_puts(log, "</>");
    return 0;
}

static int parse(const char *body, size_t step, struct buffer *log, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct part_handler handler = { note_begin, note_data, note_end, log };
    struct multipart *parser =
        multipart_new(&arena, "multipart/form-data; boundary=\"b\"", handler, err);
    for (size_t at = 0, len = strlen(body); at < len; at += step) {
        if (multipart_write(parser, body + at, MIN(step, len - at), err) < 0)
            return -1;
    }
    return multipart_finish(parser, err);
}

Test(multipart, parts_are_the_same_however_the_body_is_split)
{
    static const char *const cases[][2] = {
        { PART("f") "one\r\n" PART("g") "\r\n--b--\r\n", "<f|->one</><g|-></>" },
        { "preamble\r\n" PART("f") "x\r\n--b--epilogue\r\n" PART("g"), "<f|->x</>" },
        { PART("f") "\r\n--\r\n--c\n--b\r\r\n--b--", "<f|->\r\n--\r\n--c\n--b\r</>" },
        { PART("\"f\"; filename=\"/a/%22é%0A;%41\"") "\r\n--b--", "<f|/a/\"é\n;%41></>" },
        { "--b \r\nContent-Type: x\r\ncontent-disposition:a;name=f\r\nX: "
          ";filename=n\r\n\r\n\r\n--b--",
          "<f|-></>" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        for (size_t step = 1; step <= strlen(cases[i][0]); step++) {
            auto_buffer struct buffer log = { 0 };
            struct error err;
            cr_assert_eq(parse(cases[i][0], step, &log, &err), 0, "%zu: %s", i, err.message);
            cr_assert_str_eq(log.data, cases[i][1]);
        }
    }
}

Test(multipart, a_part_that_is_cut_short_never_ends)
{
    static const char whole[] = PART("f") "content\r\n--b";
    for (size_t len = 0; len < strlen(whole); len++) {
        auto_free char *body = xmemdup(whole, len);
        auto_buffer struct buffer log = { 0 };
        struct error err;
        cr_assert_eq(parse(body, 7, &log, &err), -1);
        cr_assert_null(strstr(buffer_text(&log), "</>"));
    }
}

Test(multipart, bad_headers_are_refused)
{
    auto_free char *endless = xasprintf("--b\r\nX: %100000s", "");
    const char *const cases[][2] = {
        { "--b\r\n\r\nx\r\n--b--", "no name" },
        { PART("\"open") "x\r\n--b--", "no name" },
        { "--bb\r\n\r\n", "malformed" },
        { endless, "longer than" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        auto_buffer struct buffer log = { 0 };
        struct error err;
        cr_assert_eq(parse(cases[i][0], 1000, &log, &err), -1);
        cr_assert_not_null(strstr(err.message, cases[i][1]), "%s", err.message);
    }
}
