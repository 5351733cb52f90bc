#include <criterion/criterion.h>

#include "oauth/uri.h"

TestSuite(oauth_uri, .timeout = 10);

struct verdict {
    const char *text;
    bool holds;
};

Test(oauth_uri, only_safe_redirects_can_be_registered)
{
    static const struct verdict cases[] = {
        { "https://app.test/back?a=1", true },
        { "http://localhost/back", true },
        { "http://[::1]:9/back", true },
        { "cursor://anysphere/back", true },
        { "http://app.test/back" },
        { "http://localhost.app.test/back" },
        { "http://localhost:80@app.test/" },
        { "https://app.test\\@other.test/" },
        { "https://app.test/back#part" },
        { "https://app.test/a b" },
        { "javascript://x/%0aalert(1)" },
        { "cursors://anysphere/back" },
        { "https:///back" },
        { "" },
    };
    struct setting_list schemes = { (const char *[]){ "cursor" }, 1 };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        cr_expect_eq(redirect_check(cases[i].text, &schemes, &(struct error){ 0 }) == 0,
                     cases[i].holds, "%s", cases[i].text);
}

Test(oauth_uri, a_redirect_matches_exactly_but_for_a_loopback_port)
{
    static const struct verdict cases[] = {
        { "https://app.test/back", true },      { "http://localhost:5555/back", true },
        { "https://app.test:444/back" },        { "https://app.test/back/" },
        { "http://localhost:5555/back?x" },     { "http://127.0.0.1:5555/back" },
        { "http://localhost:1@app.test/back" }, { "https://app.test/back http://localhost/back" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        cr_expect_eq(
            redirect_is_registered("https://app.test/back http://localhost/back", cases[i].text),
            cases[i].holds, "%s", cases[i].text);
}

Test(oauth_uri, a_resource_is_our_mcp_server_or_foreign)
{
    static const struct verdict cases[] = {
        { "https://us.test", true }, { "HTTPS://US.test/mcp/v1", true },
        { "https://us.test/mcpx" },  { "https://us.test.them.test/mcp" },
        { "https://us.test:8/mcp" }, { "http://us.test/mcp" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        cr_expect_eq(resource_is_ours(cases[i].text, "https://us.test"), cases[i].holds, "%s",
                     cases[i].text);
}
