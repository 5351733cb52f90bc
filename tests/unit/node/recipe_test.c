/* The parts of a recipe's text that the node itself reads. */
#include <criterion/criterion.h>

#include "build/probe.h"
#include "build/reference.h"

#define SS(port) "[ -n \"$(ss -Htuln sport = :" port ")\" ]"
#define CURL(url) "curl -s -o /dev/null -w \"%{http_code}\" " url " | grep -q \"204\""

TestSuite(recipe, .timeout = 60);

Test(recipe, only_the_sdks_own_ready_commands_are_probed)
{
    static const struct {
        const char *command;
        uint16_t port;
        const char *path;
    } cases[] = {
        { SS("8080"), 8080, "" },
        { SS("65616"), 0, "" },
        { SS("80") " && test -e /ready", 0, "" },
        { CURL("http://localhost:80"), 80, "/" },
        { CURL("'http://0.0.0.0:3000/up?a=1&b'"), 3000, "/up?a=1&b" },
        { CURL("'http://127.0.0.1:3000?a'"), 3000, "/?a" },
        { CURL("http://localhost:65616/"), 0, "" },
        { CURL("http://localhost:80@example.com/"), 0, "" },
        { CURL("https://localhost:443/"), 0, "" },
        { "", 0, "" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct probe probe = probe_of(cases[i].command);
        cr_expect_eq(probe.port, cases[i].port, "%s", cases[i].command);
        cr_expect_str_eq(probe.path, cases[i].path, "%s", cases[i].command);
        cr_expect_str_eq(probe.status, *probe.path ? "204" : "", "%s", cases[i].command);
    }
}

Test(recipe, an_images_name_is_split_as_docker_splits_it)
{
    static const char *const cases[][4] = {
        { "debian", "docker.io", "debian", "debian" },
        { "a/b:1.2", "docker.io", "a/b", "a/b:1.2" },
        { "localhost/b", "localhost", "localhost/b", "localhost/b" },
        { "r:5000/a/b:1", "r:5000", "r:5000/a/b", "r:5000/a/b:1" },
        { "r.test/b:1@sha256:00", "r.test", "r.test/b", "r.test/b@sha256:00" },
    };
    auto_arena struct arena arena = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct reference parts = reference_split(cases[i][0], &arena);
        cr_expect_str_eq(parts.registry, cases[i][1]);
        cr_expect_str_eq(parts.repository, cases[i][2]);
        cr_expect_str_eq(parts.exact, cases[i][3]);
    }
}
