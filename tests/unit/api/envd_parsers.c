#include <criterion/criterion.h>
#include <zlib.h>

#include "base/text.h"
#include "envd/connect.h"
#include "envd/gunzip.h"
#include "envd/media.h"
#include "envd/signature.h"
#include "http/address.h"

TestSuite(envd, .timeout = 30);

Test(envd, a_host_names_a_port_only_under_our_domain)
{
    static const struct {
        const char *host, *id;
        uint16_t port;
    } cases[] = {
        { "49983-abc1.paddock.test", "abc1", 49983 },
        { "80-ABC.eu.Paddock.Test:7070", "abc", 80 },
        { "80-abc.notpaddock.test" },
        { "80-abc.paddock.test.example" },
        { "0-abc.paddock.test" },
        { "65536-abc.paddock.test" },
        { "80-.paddock.test" },
        { "80-a-b.paddock.test" },
        { "80.paddock.test" },
        { "api.paddock.test" },
        { "127.0.0.1:7070" },
        { NULL },
    };
    auto_arena struct arena arena = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct port_address found = address_of_host(&arena, cases[i].host, "paddock.test:7071");
        cr_assert(cases[i].id ? text_equal(found.sandbox_id, cases[i].id) : !found.sandbox_id,
                  "case %zu", i);
        cr_assert_eq(found.port, cases[i].port, "case %zu", i);
    }
}

Test(envd, parameters_are_unquoted)
{
    static const char *const cases[][2] = {
        { "t; name=plain; x=1", "plain" },
        { "t;NAME=\"a; b\"", "a; b" },
        { "t; filename=\"x; name=no\"; name=yes", "yes" },
        { "t; flag; name=\"q\\\"\\\\ \\d\"", "q\"\\ \\d" },
        { "t; name=", "" },
        { "t; name=\"open" },
        { "t; name=\"open\\" },
        { "t; names=x;" },
    };
    auto_arena struct arena arena = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const char *found = media_parameter(&arena, cases[i][0], "name");
        cr_assert(cases[i][1] ? text_equal(found, cases[i][1]) : !found, "%s", cases[i][0]);
    }
}

Test(envd, only_one_well_formed_range_counts)
{
    struct file_range range;
    cr_assert(range_parse("bytes=0-0", &range) && range.offset == 0 && range.length == 1);
    cr_assert(range_parse("bytes=5-", &range) && range.offset == 5 && range.length == 0);
    cr_assert(range_parse("bytes=-5", &range) && range.offset == -5 && range.length == 0);
    cr_assert(range_parse("bytes=0-9223372036854775807", &range) && range.length > INT64_MAX);

    static const char *const ignored[] = {
        NULL,        "bytes=",     "bytes=-",       "bytes=5",   "bytes=5-4",
        "bytes=--5", "bytes=+1-2", "bytes=0-1,3-4", "lines=0-1", "bytes=0-99999999999999999999",
    };
    for (size_t i = 0; i < ARRAY_LEN(ignored); i++)
        cr_assert_not(range_parse(ignored[i], &range), "%s", ignored[i]);
}

Test(envd, a_message_is_found_with_its_last_byte_and_refused_by_its_header)
{
    auto_buffer struct buffer frame = { 0 };
    envelope_append(&frame, "{}");
    struct bytes message;
    struct error err;
    for (size_t len = 0; len <= frame.len; len++)
        cr_assert_eq(envelope_find((struct bytes){ frame.data, len }, 2, &message, &err),
                     len == frame.len);
    cr_assert_str_eq(message.data, "{}");
    cr_assert_eq(envelope_find((struct bytes){ frame.data, 5 }, 1, &message, &err), -1);
    cr_assert_eq(err.code, ERR_TOO_LARGE);
}

/* The signature is what the Python SDK makes of these values. */
Test(envd, a_signature_fits_one_token_even_with_its_plus_unescaped)
{
    struct signed_url url = { "/file0", "read", NULL, "2000000000" };
    cr_assert(signature_decode("v1_ cngGdNuP5lkmRqeYV5cpI7QE8gzfhiCp SOgU43T7w", url.digest));
    cr_assert(signature_matches(&url, "token"));
    cr_assert_not(signature_matches(&url, "other"));
    cr_assert_not(signature_decode("v1_c2hvcnQ", url.digest));
}

static int keep_plain(void *plain, const char *data, size_t len, UNUSED struct error *err)
{
    buffer_append(plain, data, len);
    return 0;
}

static int finish_plain(UNUSED void *plain, UNUSED struct request *req, UNUSED struct error *err)
{
    return 0;
}

static void append_member(struct buffer *packed, const struct buffer *plain)
{
    z_stream stream = { .next_in = (Bytef *)plain->data, .avail_in = plain->len };
    cr_assert_eq(deflateInit2(&stream, 6, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY), Z_OK);
    stream.avail_out = deflateBound(&stream, plain->len);
    stream.next_out = (Bytef *)buffer_reserve(packed, stream.avail_out);
    cr_assert_eq(deflate(&stream, Z_FINISH), Z_STREAM_END);
    buffer_commit(packed, stream.total_out);
    deflateEnd(&stream);
}

Test(envd, gzip_members_that_fill_the_output_exactly_come_out_whole)
{
    auto_buffer struct buffer plain = { 0 }, packed = { 0 };
    buffer_printf(&plain, "%*s", 128 * 1024, "end");
    append_member(&packed, &plain);
    append_member(&packed, &plain);

    for (size_t step = 1; step < packed.len + 9; step += 9) {
        auto_arena struct arena arena = { 0 };
        auto_buffer struct buffer out = { 0 };
        struct error err;
        struct upload upload =
            gunzip_upload(&arena, (struct upload){ keep_plain, finish_plain, &out });
        for (size_t at = 0; at < packed.len; at += step)
            cr_assert_eq(
                upload.write(upload.context, packed.data + at, MIN(step, packed.len - at), &err),
                0);
        cr_assert_eq(upload.finish(upload.context, NULL, &err), 0);
        cr_assert_eq(out.len, 2 * plain.len);
        cr_assert_str_eq(out.data + plain.len, plain.data);
    }
}
