#include "dockerfile/dockerfile.h"

#include <criterion/criterion.h>

#include "base/text.h"
#include "dockerfile/ignore.h"

/* The base, each step as TYPE(arg|arg), and any start and ready commands; or else the error. */
static const char *describe(struct arena *arena, const char *text, const char *argument)
{
    const struct setting_list arguments = { &argument, argument != NULL };
    auto_dockerfile struct dockerfile parsed = { 0 };
    struct error err;
    if (dockerfile_parse("F", (struct bytes){ text, strlen(text) }, &arguments, arena, &parsed,
                         &err))
        return arena_strdup(arena, err.message);

    auto_buffer struct buffer out = { 0 };
    buffer_puts(&out, parsed.base);
    for (size_t i = 0; i < json_array_size(parsed.steps); i++) {
        const json_t *step = json_array_get(parsed.steps, i), *args = json_object_get(step, "args");
        buffer_printf(&out, " %s", json_text_at(step, "type"));
        for (size_t j = 0; j < json_array_size(args); j++)
            buffer_printf(&out, "%c%s", j ? '|' : '(', json_string_value(json_array_get(args, j)));
        buffer_puts(&out, ")");
    }
    if (parsed.start)
        buffer_printf(&out, " start(%s)", parsed.start);
    if (parsed.ready)
        buffer_printf(&out, " ready(%s)", parsed.ready);
    return arena_strdup(arena, out.data);
}

struct example {
    const char *text, *wanted, *argument;
};

static void check(const struct example *examples, size_t count)
{
    auto_arena struct arena arena = { 0 };
    for (size_t i = 0; i < count; i++) {
        const char *got = describe(&arena, examples[i].text, examples[i].argument);
        cr_expect_str_eq(got, examples[i].wanted, "%s\ngave: %s", examples[i].text, got);
    }
}

Test(dockerfile, lines_are_joined_as_docker_joins_them)
{
    static const struct example examples[] = {
        { "# Zo\xeb, in Latin-1\nfrom a as b\n\n  run x\n", "a RUN(x|root)" },
        { "# syntax=x\n# escape=\\\n# note\n# escape=`\nFROM a", "a" },
        { "FROM a\nRUN x \\  \n  # note\n\n  y # kept\nRUN z\\",
          "a RUN(x   y # kept|root) RUN(z|root)" },
        { "FROM a\nRUN <<-EOF\n\tx\n\t# y\n\tEOF\nUSER u\nRUN z",
          "a RUN(x\n# y\n|root) USER(u) RUN(z|)" },
        { "FROM a\nRUN cat <<'A' <<B\n1\nA\n2\nB", "a RUN(cat <<'A' <<B\n1\nA\n2\nB\n|root)" },
        { "FROM a\nRUN echo $((1<<N)) ' <<X' <<<w", "a RUN(echo $((1<<N)) ' <<X' <<<w|root)" },
    };
    check(examples, ARRAY_LEN(examples));
}

Test(dockerfile, a_here_document_begins_where_the_shell_sees_one)
{
    static const struct example examples[] = {
        { "FROM a\nRUN cat << EOF\nx\nEOF", "a RUN(cat << EOF\nx\nEOF\n|root)" },
        { "FROM a\nRUN << EOF\nx\nEOF", "a RUN(x\n|root)" },
        { "FROM a\nRUN cat <<- 'E F' >f\n\tx\n\tE F", "a RUN(cat <<- 'E F' >f\nx\nE F\n|root)" },
        { "FROM a\nRUN cat>f<<\\E-1;y\nx\nE-1", "a RUN(cat>f<<\\E-1;y\nx\nE-1\n|root)" },
        { "FROM a\nRUN x $(( (1) << N )) <<E\nE", "a RUN(x $(( (1) << N )) <<E\nE\n|root)" },
        { "FROM a\nRUN x <<< w # y << z", "a RUN(x <<< w # y << z|root)" },
        { "FROM a\nCOPY << EOF /f\nx\nEOF", "F:2: COPY: a here-document is supported only in RUN" },
    };
    check(examples, ARRAY_LEN(examples));
}

Test(dockerfile, arguments_are_resolved_and_variables_are_left_to_the_node)
{
    static const struct example examples[] = {
        { "FROM a\nENV A=\"x y\" B='$1' C=\\ $PATH D=", "a ENV(A|x y|B|\\$1|C| $PATH|D|)" },
        { "FROM a\nENV A  x \"y\"=z", "a ENV(A|x y=z)" },
        { "ARG V=1\nFROM a:$V\nWORKDIR /$V\nARG V\nWORKDIR /${V}", "a:2 WORKDIR(/$V) WORKDIR(/2)",
          "V=2" },
        { "ARG V\nFROM a:${V:-latest}", "a:latest" },
        { "FROM --platform=$BUILDPLATFORM a:$TARGETOS\nARG TARGETARCH\nRUN x",
          "a:linux RUN(export TARGETARCH=\"amd64\"; x|root)" },
        { "FROM a\nARG V\nRUN x", "a RUN(export V=\"\\$y \\`\\\" \\\\\"; x|root)", "V=$y `\" \\" },
        { "FROM a\nARG V=1\nENV V=$V.2\nRUN x\nCOPY $V $V",
          "a ENV(V|1.2) RUN(x|root) COPY(1.2|$V|0:0|)" },
    };
    check(examples, ARRAY_LEN(examples));
}

Test(dockerfile, commands_come_in_both_forms)
{
    static const struct example examples[] = {
        { "FROM a\nRUN [\"x\", \"y z\"]\nRUN [ -e f ]", "a RUN(x 'y z'|root) RUN([ -e f ]|root)" },
        { "FROM a\nSHELL [\"s\", \"-c\"]\nRUN x y", "a RUN(s -c 'x y'|root)" },
        { "FROM a\nCMD w\nCMD x y\nHEALTHCHECK --retries=1 CMD z", "a start(x y) ready(z)" },
        { "FROM a\nENTRYPOINT [\"x\"]\nCMD [\"y\"]", "a start(x y)" },
        { "FROM a\nENTRYPOINT [\"x\"]\nCMD y", "a start(x /bin/sh -c y)" },
        { "FROM a\nENTRYPOINT x\nCMD [\"y\"]", "a start(x)" },
        { "FROM a\nCMD x\nCMD []", "a" },
        { "FROM a\nHEALTHCHECK cmd\tz\nCOPY --link=true x y", "a COPY(x|y|0:0|) ready(z)" },
        { "FROM a\nADD --chown=u:g --chmod=755 [\"x y\", \"z\", \"d/\"]",
          "a COPY(x y|d/|u:g|755) COPY(z|d/|u:g|755)" },
    };
    check(examples, ARRAY_LEN(examples));
}

Test(dockerfile, what_cannot_be_honoured_is_refused_with_its_line)
{
    static const struct example examples[] = {
        { "# nothing", "F has no FROM" },
        { "FROM \xff", "F:1: FROM: it is not UTF-8" },
        { "FROM a\nRUN <<E\n\xff\nE", "F:2: RUN: it is not UTF-8" },
        { "#syntax=x\n# Escape = `\nFROM a", "F:2: only \\ can be the escape character" },
        { "# escape=`\nFROM a", "F:1: only \\ can be the escape character" },
        { "FROM --platform=linux/arm64 a", "F:1: FROM: the platform can only be linux/amd64" },
        { "RUN x", "F:1: RUN: FROM must come first" },
        { "FROM a\n\nFROM b", "F:3: FROM: builds in several stages are not supported" },
        { "FROM a\nCOPY --from=b x y", "F:2: COPY: --from is not supported" },
        { "FROM a\nRUN --mount=type=cache x", "F:2: RUN: --mount is not supported" },
        { "FROM a\nONBUILD RUN x", "F:2: ONBUILD: no such instruction is supported" },
        { "FROM a\nADD x.tar /", "F:2: ADD: it cannot fetch or unpack x.tar: use RUN" },
        { "FROM a\nCOPY x y z", "F:2: COPY: with several sources, the destination must end in /" },
        { "FROM a\nENV A=\"x", "F:2: ENV: a quote is not closed" },
        { "FROM a\nENV A", "F:2: ENV: 'A' is not NAME=value" },
        { "FROM a\nUSER", "F:2: USER: it needs an argument" },
        { "FROM a\nRUN <<E\nx\nE ",
          "F:2: RUN: no line that is just E, without spaces, ends its here-document" },
        { "FROM\u00a0a", "F:1: FROM\u00a0A: it has a no-break space in place of a space" },
        { "FROM a", "F has no ARG V, which --build-arg sets", "V=1" },
    };
    check(examples, ARRAY_LEN(examples));
}

Test(dockerfile, the_last_ignore_rule_that_matches_decides)
{
    static const struct {
        const char *path;
        bool is_ignored;
    } examples[] = {
        { "a.log", true },        { "sub/a.log", false }, { "keep.log", false },
        { "build/x/y", true },    { "builder", false },   { "a/b/node_modules/c", true },
        { "node_modules", true }, { "# note", false },    { "a/b/x.pem", true },
        { "x.pem", true },        { "a/pem", false },
    };
    auto_arena struct arena arena = { 0 };
    struct ignore_rules rules =
        ignore_parse("# note\r\n*.log\r\n! keep.log\n\n/./build/\n**/node_modules\n**.pem", &arena);
    for (size_t i = 0; i < ARRAY_LEN(examples); i++)
        cr_expect_eq(ignore_covers(&rules, examples[i].path), examples[i].is_ignored, "%s",
                     examples[i].path);
}
