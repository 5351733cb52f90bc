#include <curl/curl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "complete.h"
#include "handoff/verbs.h"
#include "mcp/verbs.h"
#include "output.h"
#include "up/verbs.h"
#include "verbs/verbs.h"

static const struct verb *const verbs[] = {
#ifndef PADDOCK_CLIENT_ONLY
    &verb_up,
    &verb_down,
    &verb_prepare,
    &verb_backup,
    &verb_restore,
    &verb_doctor,
#endif
    &verb_login,
    &verb_logout,
    &verb_mcp_config,
    &verb_mcp_serve, /* after the other, since it also answers to a bare `mcp` */
    &verb_create,
    &verb_list,
    &verb_get,
    &verb_exec,
    &verb_shell,
    &verb_cp,
    &verb_logs,
    &verb_metrics,
    &verb_kill,
    &verb_metadata,
    &verb_keep,
    &verb_cleanup,
    &verb_recover,
    &verb_handoff_attach,
    &verb_handoff_prompt,
    &verb_handoff_pull,
    &verb_handoff, /* after the others, whose names begin with it */
    &verb_policy_set,
    &verb_policy_list,
    &verb_policy_delete,
    &verb_expose,
    &verb_unexpose,
    &verb_ports,
    &verb_forward,
    &verb_pause,
    &verb_resume,
    &verb_timeout,
    &verb_keepalive,
    &verb_lifecycle,
    &verb_network,
    &verb_snapshot_create,
    &verb_snapshot_list,
    &verb_snapshot_delete,
    &verb_fork,
    &verb_rollback,
    &verb_run,
    &verb_languages,
    &verb_templates,
    &verb_template_build,
    &verb_template_builds,
    &verb_template_tag,
    &verb_template_untag,
    &verb_template_delete,
    &verb_types,
    &verb_app_list,
    &verb_app_disconnect,
    &verb_audit,
    &verb_usage,
    &verb_key_create,
    &verb_key_list,
    &verb_key_update,
    &verb_key_rotate,
    &verb_key_revoke,
    &verb_tenant_create,
    &verb_tenant_list,
    &verb_tenant_get,
    &verb_tenant_update,
    &verb_tenant_delete,
    &verb_node_token,
    &verb_node_list,
    &verb_node_get,
    &verb_node_cordon,
    &verb_node_uncordon,
    &verb_node_drain,
    &verb_node_remove,
    &verb_node_release,
};

/* With a `group`, only the verbs whose first word it is. Returns how many there were. */
static size_t list_verbs(FILE *out, const char *group)
{
    size_t listed = 0;
    for (size_t i = 0; i < ARRAY_LEN(verbs); i++) {
        const struct verb *verb = verbs[i];
        const char *rest = group ? text_after(verb->name, group) : " ";
        if (!rest || *rest != ' ')
            continue;
        if (listed++ == 0)
            fputs("Usage: paddock VERB [flags] [arguments]\n\n", out);
        fprintf(out, "  %-16s %.*s\n", verb->name, (int)strcspn(verb->summary, "\n"),
                verb->summary);
    }
    if (listed)
        fputs("\n'paddock VERB --help' describes one; 'paddock --version' prints the version.\n",
              out);
    return listed;
}

static bool asks_for_help(const char *word)
{
    return text_equal(word, "--help") || text_equal(word, "-h") || text_equal(word, "help");
}

static int dispatch(const char *program, int count, char **words)
{
    if (text_equal(words[0], "--complete"))
        return complete_main(verbs, ARRAY_LEN(verbs), words + 1);
    for (size_t i = 0; i < ARRAY_LEN(verbs); i++) {
        int used = verb_match(verbs[i], words);
        if (used)
            return verb_main(verbs[i], program, count - used + 1, words + used - 1);
    }
    bool help = asks_for_help(words[1]);
    if (list_verbs(help ? stdout : stderr, words[0]))
        return help ? 0 : 2;
    if (words[0][0] == '-')
        output_notice("flags such as %s go after the verb; see 'paddock --help'", words[0]);
    else
        output_notice("unknown verb '%s'; see 'paddock --help'", words[0]);
    return 2;
}

/* Or the first socket that we open would be taken for stdin or stdout. */
static void fill_standard_descriptors(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDWR);
    while (fd >= 0 && fd <= STDERR_FILENO);
    fd_release(&fd);
}

int main(int argc, char **argv)
{
    if (argc < 2 || asks_for_help(argv[1])) {
        list_verbs(argc < 2 ? stderr : stdout, NULL);
        return argc < 2 ? 2 : 0;
    }
    if (text_equal(argv[1], "--version")) {
        puts("paddock " PADDOCK_VERSION);
        return 0;
    }

    fill_standard_descriptors();
    curl_global_init(CURL_GLOBAL_DEFAULT);
    int status = dispatch(argv[0], argc - 1, argv + 1);
    curl_global_cleanup();
    return status;
}
