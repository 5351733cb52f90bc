#include "client/http.h"

#include <criterion/criterion.h>

Test(http, a_refusal_says_whether_to_try_again)
{
    static const char ours[] = "{\"message\":\"no\"}", foreign[] = "<html>";
    static const struct {
        long status;
        const char *body;
        enum error_code code;
    } cases[] = {
        { 400, ours, ERR_INTERNAL }, /* ERR_INVALID would blame the command line */
        { 404, ours, ERR_NOT_FOUND },   { 429, ours, ERR_LIMIT },
        { 502, ours, ERR_INTERNAL },    { 503, ours, ERR_UNAVAILABLE },
        { 404, foreign, ERR_INTERNAL }, { 502, foreign, ERR_UNAVAILABLE },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        auto_buffer struct buffer body = { 0 };
        struct error err;
        buffer_puts(&body, cases[i].body);
        http_refusal(cases[i].status, &body, &err);
        cr_expect_eq(err.code, cases[i].code, "case %zu", i);
    }
}
