#include "account.h"

#include "base/file.h"
#include "base/text.h"

enum column {
    COLUMN_NAME,
    COLUMN_ID = 2,
    COLUMN_MEMBERS = 3, /* of a group */
    COLUMN_GID = 3,     /* of a user, like those below */
    COLUMN_HOME = 5,
    COLUMN_SHELL,
    COLUMN_COUNT,
};

struct account_row {
    struct account_row *next;
    const char *columns[COLUMN_COUNT];
    uint32_t id;
};

static bool parse_id(const char *text, uint32_t *id)
{
    int64_t number;

    /* To setresuid, the highest id means "leave it as it is", which would be root. */
    if (!text_to_int(text, &number) || number < 0 || number >= UINT32_MAX)
        return false;
    *id = (uint32_t)number;
    return true;
}

static struct account_row *load_rows(struct arena *arena, const char *path)
{
    auto_buffer struct buffer file = { 0 };
    struct account_row *first = NULL;
    struct account_row **last = &first;
    struct error ignored;

    if (file_read(AT_FDCWD, path, 4 * MIB, &file, &ignored) < 0)
        return NULL;
    for (char *rest = arena_strdup(arena, buffer_text(&file)); rest;) {
        char *line = strsep(&rest, "\n");
        struct account_row *row = ARENA_NEW(arena, struct account_row, 1);

        for (int i = 0; i < COLUMN_COUNT; i++)
            row->columns[i] = line ? strsep(&line, ":") : "";
        if (parse_id(row->columns[COLUMN_ID], &row->id)) {
            *last = row;
            last = &row->next;
        }
    }
    return first;
}

struct accounts accounts_load(struct arena *arena)
{
    return (struct accounts){
        .arena = arena,
        .users = load_rows(arena, "/etc/passwd"),
        .groups = load_rows(arena, "/etc/group"),
    };
}

static const struct account_row *row_by_id(const struct account_row *row, uint32_t id)
{
    while (row && row->id != id)
        row = row->next;
    return row;
}

/* A number needs no row, and neither does root: an image may have no accounts at all. */
static bool resolve(const struct account_row *rows, const char *name, uint32_t *id,
                    const struct account_row **found)
{
    for (const struct account_row *row = rows; row; row = row->next) {
        if (text_equal(row->columns[COLUMN_NAME], name)) {
            *id = row->id;
            *found = row;
            return true;
        }
    }
    if (!parse_id(text_equal(name, "root") ? "0" : name, id))
        return false;
    *found = row_by_id(rows, *id);
    return true;
}

static bool has_member(const struct account_row *group, const char *name)
{
    return text_lists(group->columns[COLUMN_MEMBERS], name, strlen(name));
}

static void collect_groups(const struct accounts *accounts, struct account *account)
{
    size_t capacity = 1;

    for (const struct account_row *row = accounts->groups; row; row = row->next)
        capacity++;
    account->groups = ARENA_NEW(accounts->arena, gid_t, capacity);
    account->groups[account->group_count++] = account->gid;
    for (const struct account_row *row = accounts->groups; row; row = row->next)
        if (row->id != account->gid && has_member(row, account->name))
            account->groups[account->group_count++] = row->id;
}

static const char *column_or(const struct account_row *row, enum column column,
                             const char *fallback)
{
    return row && *row->columns[column] ? row->columns[column] : fallback;
}

static struct account account_of_row(const struct accounts *accounts, const struct account_row *row,
                                     uid_t uid)
{
    const char *nameless = uid == 0 ? "root" : arena_printf(accounts->arena, "%u", uid);
    struct account account = {
        .uid = uid,
        .name = column_or(row, COLUMN_NAME, nameless),
        .home = column_or(row, COLUMN_HOME, uid == 0 ? "/root" : "/"),
        .shell = column_or(row, COLUMN_SHELL, "/bin/sh"),
    };

    if (!parse_id(column_or(row, COLUMN_GID, ""), &account.gid))
        account.gid = uid;
    return account;
}

struct account account_of_uid(const struct accounts *accounts, uid_t uid)
{
    struct account account = account_of_row(accounts, row_by_id(accounts->users, uid), uid);

    collect_groups(accounts, &account);
    return account;
}

int account_find(const struct accounts *accounts, const char *who, struct account *out,
                 struct error *err)
{
    char *group = arena_strdup(accounts->arena, *who ? who : "root");
    const char *name = strsep(&group, ":");
    const struct account_row *row = NULL;
    uid_t uid;

    if (!resolve(accounts->users, name, &uid, &row))
        return error_set(err, ERR_UNAUTHENTICATED, "invalid username: '%s'", name);
    struct account account = account_of_row(accounts, row, uid);
    if (group && !resolve(accounts->groups, group, &account.gid, &row))
        return error_set(err, ERR_UNAUTHENTICATED, "invalid group: '%s'", group);

    collect_groups(accounts, &account);
    *out = account;
    return 0;
}

bool account_in_group(const struct accounts *accounts, const struct account *account,
                      const char *group)
{
    const struct account_row *row;
    gid_t gid;

    if (!resolve(accounts->groups, group, &gid, &row))
        return false;
    for (size_t i = 0; i < account->group_count; i++)
        if (account->groups[i] == gid)
            return true;
    return false;
}

static char *name_of(const struct account_row *rows, uint32_t id, struct arena *arena)
{
    const struct account_row *row = row_by_id(rows, id);

    return row ? arena_strdup(arena, row->columns[COLUMN_NAME]) : arena_printf(arena, "%u", id);
}

char *accounts_user_name(const struct accounts *accounts, uid_t uid, struct arena *arena)
{
    return name_of(accounts->users, uid, arena);
}

char *accounts_group_name(const struct accounts *accounts, gid_t gid, struct arena *arena)
{
    return name_of(accounts->groups, gid, arena);
}
