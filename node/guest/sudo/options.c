#include "sudo/options.h"

#include <ctype.h>
#include <getopt.h>
#include <unistd.h>

#include "base/text.h"

enum {
    OPTION_KEEP_ENV = 256
};

struct options {
    enum sudo_action action;
    const char *user, *group, *folder;
    bool keep_all, set_home, login, shell, forget;
    const char *kept_names; /* each between commas */
    char **assignments;
    size_t assignment_count;
    char **words;
    size_t word_count;
};

static const struct option long_options[] = {
    { "chdir", required_argument, NULL, 'D' },
    { "group", required_argument, NULL, 'g' },
    { "help", no_argument, NULL, 'h' },
    { "list", no_argument, NULL, 'l' },
    { "login", no_argument, NULL, 'i' },
    { "non-interactive", no_argument, NULL, 'n' },
    { "preserve-env", optional_argument, NULL, OPTION_KEEP_ENV },
    { "prompt", required_argument, NULL, 'p' },
    { "remove-timestamp", no_argument, NULL, 'K' },
    { "reset-timestamp", no_argument, NULL, 'k' },
    { "set-home", no_argument, NULL, 'H' },
    { "shell", no_argument, NULL, 's' },
    { "stdin", no_argument, NULL, 'S' },
    { "user", required_argument, NULL, 'u' },
    { "validate", no_argument, NULL, 'v' },
    { "version", no_argument, NULL, 'V' },
    { 0 },
};

static bool take_option(struct options *options, int letter, struct arena *arena)
{
    switch (letter) {
    case 'u':
        options->user = optarg + (optarg[0] == '#');
        return true;
    case 'g':
        options->group = optarg + (optarg[0] == '#');
        return true;
    case 'D':
        options->folder = optarg;
        return true;
    case 'E':
    case OPTION_KEEP_ENV:
        if (letter == OPTION_KEEP_ENV && optarg)
            options->kept_names = arena_printf(arena, "%s%s,", options->kept_names, optarg);
        else
            options->keep_all = true;
        return true;
    case 'H':
        return options->set_home = true;
    case 'i':
        return options->login = true;
    case 's':
        return options->shell = true;
    case 'k':
    case 'K':
        return options->forget = true;
    case 'v':
        options->action = SUDO_VALIDATE;
        return true;
    case 'l':
        options->action = SUDO_LIST;
        return true;
    case 'h':
        options->action = SUDO_HELP;
        return true;
    case 'V':
        options->action = SUDO_VERSION;
        return true;
    default: /* these are about the password, which is never asked for */
        return strchr("nSApB", letter) != NULL;
    }
}

static bool is_assignment(const char *word)
{
    size_t name_len = strcspn(word, "=/");

    return name_len > 0 && word[name_len] == '=';
}

/* Options and assignments may be mixed, up to the command or `--`. */
static int read_options(int argc, char **argv, struct options *options, struct arena *arena,
                        struct error *err)
{
    options->assignments = ARENA_NEW(arena, char *, (size_t)argc);
    opterr = 0;
    for (bool ended = false; optind < argc;) {
        const char *word = argv[optind];
        if (is_assignment(word) && word[0] != '-') {
            options->assignments[options->assignment_count++] = argv[optind++];
            continue;
        }
        int letter =
            ended ? -1 : getopt_long(argc, argv, "+:ABD:EHKSVg:hiklnp:su:v", long_options, NULL);
        if (letter == -1 && (ended || !text_equal(word, "--")))
            break;
        ended = letter == -1;
        if (letter == ':')
            return error_set(err, ERR_INVALID, "%s needs a value", word);
        if (!ended && !take_option(options, letter, arena))
            return error_set(err, ERR_UNSUPPORTED, "%s is not supported here: see sudo --help",
                             word);
    }
    options->words = argv + optind;
    options->word_count = (size_t)(argc - optind);
    return 0;
}

/* As sudo does it, which leaves $ for the shell to expand. */
static char *join_words(const struct options *options, bool for_shell, struct arena *arena)
{
    auto_buffer struct buffer text = { 0 };

    for (size_t i = 0; i < options->word_count; i++) {
        buffer_puts(&text, i > 0 ? " " : "");
        buffer_puts(&text, for_shell && !*options->words[i] ? "''" : "");
        for (const char *c = options->words[i]; *c; c++) {
            if (for_shell && !isalnum((unsigned char)*c) && !strchr("_-$", *c))
                buffer_puts(&text, "\\");
            buffer_append(&text, c, 1);
        }
    }
    return arena_strdup(arena, buffer_text(&text));
}

static void build_argv(const struct options *options, const struct account *target,
                       Guest__Start *start, struct arena *arena)
{
    if (!options->login && !options->shell) {
        start->argv = options->words;
        start->n_argv = options->word_count;
        return;
    }

    const char *shell = options->login ? NULL : getenv("SHELL");
    start->argv = ARENA_NEW(arena, char *, 4);
    start->argv[start->n_argv++] =
        arena_strdup(arena, text_is_empty(shell) ? target->shell : shell);
    if (options->login)
        start->argv[start->n_argv++] = "-l";
    if (options->word_count > 0) {
        start->argv[start->n_argv++] = "-c";
        start->argv[start->n_argv++] = join_words(options, true, arena);
    }
}

static bool is_kept(const struct options *options, const char *item, struct arena *arena)
{
    static const char always[] = ",TERM,COLORTERM,DISPLAY,LANG,LANGUAGE,LS_COLORS,TZ,";
    static const char the_targets[] = ",PATH,USER,LOGNAME,";
    const char *name = arena_printf(arena, ",%.*s,", (int)strcspn(item, "="), item);

    if (!is_assignment(item))
        return false;
    if (strstr(always, name) || strstr(options->kept_names, name) || text_after(item, "LC_"))
        return true;
    return options->keep_all && !options->login && !strstr(the_targets, name) &&
           !(options->set_home && text_equal(name, ",HOME,"));
}

static void build_env(const struct options *options, const struct account *asker,
                      Guest__Start *start, struct arena *arena)
{
    char *const about_sudo[] = {
        arena_printf(arena, "SUDO_USER=%s", asker->name),
        arena_printf(arena, "SUDO_UID=%u", asker->uid),
        arena_printf(arena, "SUDO_GID=%u", getgid()),
        arena_printf(arena, "SUDO_COMMAND=%.4096s", join_words(options, false, arena)),
    };
    size_t inherited = 0;

    while (environ[inherited])
        inherited++;
    start->env =
        ARENA_NEW(arena, char *, inherited + ARRAY_LEN(about_sudo) + options->assignment_count);
    for (size_t i = 0; i < inherited; i++)
        if (is_kept(options, environ[i], arena))
            start->env[start->n_env++] = environ[i];
    for (size_t i = 0; i < ARRAY_LEN(about_sudo); i++)
        start->env[start->n_env++] = about_sudo[i];
    for (size_t i = 0; i < options->assignment_count; i++)
        start->env[start->n_env++] = options->assignments[i];
}

int sudo_parse(int argc, char **argv, struct sudo_command *out, struct arena *arena,
               struct error *err)
{
    struct options options = { .kept_names = "," };
    struct accounts accounts = accounts_load(arena);
    struct account asker = account_of_uid(&accounts, getuid());
    struct account target;

    if (read_options(argc, argv, &options, arena, err) < 0)
        return -1;
    if (options.login && options.shell)
        return error_set(err, ERR_INVALID, "-i and -s cannot be combined");

    *out = (struct sudo_command){ options.action, GUEST__START__INIT };
    if (options.group)
        out->start.user =
            arena_printf(arena, "%s:%s", options.user ? options.user : asker.name, options.group);
    else
        out->start.user = arena_strdup(arena, options.user ? options.user : "root");
    if (account_find(&accounts, out->start.user, &target, err) < 0)
        return -1;
    if (options.folder || options.login)
        out->start.cwd = arena_strdup(arena, options.folder ? options.folder : target.home);
    build_argv(&options, &target, &out->start, arena);
    build_env(&options, &asker, &out->start, arena);

    if (out->action == SUDO_RUN && out->start.n_argv == 0) {
        if (!options.forget)
            return error_set(err, ERR_INVALID, "no command was given: see sudo --help");
        out->action = SUDO_FORGET;
    }
    return 0;
}
