#include "base/text.h"
#include "copy/copy.h"
#include "verbs/verbs.h"

struct cp_options {
    const char *user;
    bool all_links, recursive;
};

#define OPTION(member) offsetof(struct cp_options, member), .flag_only = true

static const struct setting settings[] = {
    { "user", SETTING_TEXT, OPTION(user), .letter = 'u', .value_name = "NAME",
      .help = "Act as this user in the sandbox (default: the template's)" },
    { "all-links", SETTING_SWITCH, OPTION(all_links),
      .help = "From a sandbox, also copy links that lead out of the folder" },
    { "recursive", SETTING_SWITCH, OPTION(recursive), .letter = 'r',
      .help = "Copy folders whole, as happens without this flag too" },
    { 0 },
};

/* As for scp, a colon before any slash. NULL for a local path. */
static const char *sandbox_colon(const char *operand)
{
    const char *stop = operand + strcspn(operand, ":/");
    return *stop == ':' && stop > operand ? stop : NULL;
}

static int run_cp(struct call *call, struct error *err)
{
    const struct cp_options *options = call->options;
    bool is_inward = !sandbox_colon(call->operands[0]);
    const char *remote = call->operands[is_inward], *local = call->operands[!is_inward];
    const char *colon = sandbox_colon(remote);
    if (!colon || sandbox_colon(local))
        return error_set(err, ERR_INVALID,
                         "exactly one path must be SANDBOX:PATH (write ./a:b for a local a:b)");
    if (call->json && !is_inward && text_equal(local, "-"))
        return error_set(err, ERR_INVALID, "--json and the file cannot both go to stdout");

    struct envd envd;
    struct copy copy = { &envd, local, colon[1] ? colon + 1 : "~", options->all_links };
    const char *sandbox = arena_memdup(call->arena, remote, (size_t)(colon - remote));
    if (envd_init(&envd, call->client, sandbox, options->user, err) < 0 ||
        (is_inward ? copy_in : copy_out)(&copy, err) < 0)
        return -1;

    if (call->json) {
        auto_json json_t *result = json_pack("{s:I,s:I}", "entries", (json_int_t)copy.entries,
                                             "leftOut", (json_int_t)copy.left_out);
        json_object_set_new(result, "destination", json_string(copy.destination));
        json_print(result);
    }
    call->exit_status = copy.left_out > 0;
    return 0;
}

const struct verb verb_cp = {
    .name = "cp",
    .operands = "SOURCE DESTINATION",
    .min_operands = 2,
    .max_operands = 2,
    .summary =
        "Copy a file or a folder to or from a sandbox\n\n"
        "One side is SANDBOX:PATH, where a relative path starts at the user's home.\n"
        "The other is a local path, or - for stdin or stdout.",
    .settings = settings,
    .options_size = sizeof(struct cp_options),
    .run = run_cp,
};
