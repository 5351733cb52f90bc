#include "sudo/sudoers.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "file/path.h"

#define BLANKS " \t\r"

enum {
    INCLUDE_DEPTH_MAX = 8
};

enum match {
    MATCH_NO,
    MATCH_MAYBE,
    MATCH_YES
};

struct inquiry {
    const struct accounts *accounts;
    const struct account *asker, *target;
    bool with_group;
    bool allowed;
};

static enum match match_item(const struct inquiry *inquiry, const char *item,
                             const struct account *account)
{
    int64_t uid;

    if (text_equal(item, "ALL") || text_equal(item, account->name))
        return MATCH_YES;
    if (item[0] == '#' && text_to_int(item + 1, &uid))
        return uid == account->uid ? MATCH_YES : MATCH_NO;
    if (item[0] == '%' && item[1] != ':' && !strpbrk(item, "\"\\"))
        return account_in_group(inquiry->accounts, account, item + 1 + (item[1] == '#')) ? MATCH_YES
                                                                                         : MATCH_NO;
    bool plain_name = (islower((unsigned char)item[0]) || item[0] == '_') && !strchr(item, '\\');
    return plain_name ? MATCH_NO : MATCH_MAYBE;
}

static enum match match_list(const struct inquiry *inquiry, char *list,
                             const struct account *account)
{
    enum match result = MATCH_NO;

    while (list) {
        const char *item = text_trim(strsep(&list, ","));
        bool negated = item[0] == '!';
        enum match match = match_item(inquiry, item + negated, account);

        if (negated && match != MATCH_NO)
            result = match == MATCH_YES ? MATCH_NO : MIN(result, MATCH_MAYBE);
        else if (!negated)
            result = MAX(result, match);
    }
    return result;
}

/* Consumes "(users : groups)". Without it, a rule is about root. */
static enum match match_run_as(const struct inquiry *inquiry, char **rest)
{
    if (**rest != '(')
        return inquiry->target->uid == 0 && !inquiry->with_group ? MATCH_YES : MATCH_NO;

    ++*rest;
    char *groups = strsep(rest, ")");
    char *users = strsep(&groups, ":");
    enum match match = match_list(inquiry, users, inquiry->target);
    if (inquiry->with_group && !(groups && text_equal(text_trim(groups), "ALL")))
        return MIN(match, MATCH_MAYBE);
    return match;
}

/* Consumes tags such as "NOPASSWD: SETENV:", and says whether they waive the password. */
static bool waives_password(char **rest)
{
    bool waived = false;

    while (*rest && strchr(*rest, ':') && isupper((unsigned char)(*rest)[strspn(*rest, BLANKS)])) {
        const char *tag = text_trim(strsep(rest, ":"));
        if (text_equal(tag, "NOPASSWD"))
            waived = true;
        else if (!text_equal(tag, "SETENV"))
            return false;
    }
    return waived;
}

/* users hosts = (run as) TAGS: commands */
static void apply_rule(struct inquiry *inquiry, char *rest)
{
    char *users = text_trim(strsep(&rest, "="));
    char *hosts = users + strlen(users);

    while (hosts > users && !strchr(BLANKS, hosts[-1]))
        hosts--;
    if (!rest || hosts == users)
        return;
    hosts[-1] = '\0';

    /* In "alice, bob host1, host2", the first hosts are left among the users. */
    bool simple_hosts = text_equal(hosts, "ALL") && !text_ends_with(text_trim(users), ",");
    if (!simple_hosts && !strchr(users, ','))
        users[strcspn(users, BLANKS)] = '\0';
    enum match who = !simple_hosts && strchr(users, ',')
                         ? MATCH_MAYBE
                         : match_list(inquiry, users, inquiry->asker);
    rest = text_trim(rest);
    enum match as = match_run_as(inquiry, &rest);
    bool compound = !rest || strpbrk(rest, "(=!");
    if (who == MATCH_NO || (as == MATCH_NO && !compound))
        return;

    if (compound || !waives_password(&rest))
        inquiry->allowed = false;
    else if (who == MATCH_YES && as == MATCH_YES && simple_hosts && rest &&
             text_equal(text_trim(rest), "ALL"))
        inquiry->allowed = true;
}

static bool is_definition(const char *line)
{
    static const char *const keywords[] = { "Defaults",   "User_Alias", "Runas_Alias",
                                            "Host_Alias", "Cmnd_Alias", "Cmd_Alias" };

    for (size_t i = 0; i < ARRAY_LEN(keywords); i++)
        if (text_after(line, keywords[i]))
            return true;
    return false;
}

/* A # before a digit is a uid. */
static void cut_comment(char *line)
{
    for (char *hash = strchr(line, '#'); hash; hash = strchr(hash + 1, '#')) {
        if (!isdigit((unsigned char)hash[1])) {
            *hash = '\0';
            return;
        }
    }
}

/* Like sudo, this ignores a file that is not root's alone to write. */
static char *load(const char *path, struct arena *arena)
{
    auto_buffer struct buffer file = { 0 };
    struct error ignored;
    struct stat status;

    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_uid != 0 ||
        (status.st_mode & S_IWOTH) || ((status.st_mode & S_IWGRP) && status.st_gid != 0) ||
        file_read(AT_FDCWD, path, MIB, &file, &ignored) < 0)
        return NULL;

    char *text = arena_strdup(arena, buffer_text(&file));
    for (char *joint = text; (joint = strstr(joint, "\\\n"));)
        memset(joint, ' ', 2);
    return text;
}

/* The path after "@word" or "#word", or NULL if the line is no such directive. */
static const char *directive(char *line, const char *word, const char *file, struct arena *arena)
{
    const char *rest = line[0] == '@' || line[0] == '#' ? text_after(line + 1, word) : NULL;

    if (!rest || !isblank((unsigned char)*rest))
        return NULL;
    rest += strspn(rest, BLANKS);
    return rest[0] == '/' ? rest : path_join(path_parent(file, arena), rest, arena);
}

static void read_rules(struct inquiry *inquiry, const char *path, int depth)
{
    auto_arena struct arena arena = { 0 };
    char *rest = depth < INCLUDE_DEPTH_MAX ? load(path, &arena) : NULL;

    while (rest) {
        char *line = text_trim(strsep(&rest, "\n"));
        const char *file = directive(line, "include", path, &arena);
        const char *folder = directive(line, "includedir", path, &arena);
        struct names names = { 0 };
        struct error ignored;

        if (file) {
            read_rules(inquiry, file, depth + 1);
        } else if (folder) {
            path_list(folder, &names, &arena, &ignored);
            for (size_t i = 0; i < names.count; i++)
                if (!strchr(names.items[i], '.') && !text_ends_with(names.items[i], "~"))
                    read_rules(inquiry, path_join(folder, names.items[i], &arena), depth + 1);
        } else if (!is_definition(line)) {
            cut_comment(line);
            apply_rule(inquiry, line);
        }
    }
}

bool sudoers_allow(const char *path, const struct accounts *accounts, const struct account *asker,
                   const struct account *target, bool with_group)
{
    struct inquiry inquiry = { accounts, asker, target, with_group, .allowed = false };

    read_rules(&inquiry, path, 0);
    return inquiry.allowed;
}
