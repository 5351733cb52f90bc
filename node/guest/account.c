#include "account.h"

#include "base/file.h"
#include "base/text.h"

#define WHITE_SPACE " \t\v\f\r"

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

/* NULL for a comment, an NIS entry or junk. As in the C library, the last column is the rest. */
static struct account_row *parse_row(char *line, int column_count, struct arena *arena)
{
    struct account_row row = { 0 };

    line += strspn(line, WHITE_SPACE);
    if (strchr("#+-:", *line))
        return NULL;
    for (int i = 0; i < column_count; i++)
        row.columns[i] = line ? strsep(&line, i + 1 < column_count ? ":" : "") : "";
    return parse_id(row.columns[COLUMN_ID], &row.id) ? arena_memdup(arena, &row, sizeof(row))
                                                     : NULL;
}

static struct account_row *parse_rows(const char *text, int column_count, struct arena *arena)
{
    struct account_row *first = NULL;
    struct account_row **last = &first;

    for (char *rest = arena_strdup(arena, text); rest;) {
        *last = parse_row(strsep(&rest, "\n"), column_count, arena);
        if (*last)
            last = &(*last)->next;
    }
    return first;
}

struct accounts accounts_parse(const char *passwd, const char *group, struct arena *arena)
{
    return (struct accounts){
        .arena = arena,
        .users = parse_rows(passwd, COLUMN_COUNT, arena),
        .groups = parse_rows(group, COLUMN_MEMBERS + 1, arena),
    };
}

static const char *text_of_file(const char *path, struct buffer *file)
{
    struct error ignored;

    return file_read(AT_FDCWD, path, 4 * MIB, file, &ignored) < 0 ? "" : buffer_text(file);
}

struct accounts accounts_load(struct arena *arena)
{
    auto_buffer struct buffer passwd = { 0 }, group = { 0 };

    return accounts_parse(text_of_file("/etc/passwd", &passwd), text_of_file("/etc/group", &group),
                          arena);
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
    for (const char *at = group->columns[COLUMN_MEMBERS]; *at; at += strcspn(at, ",")) {
        at += strspn(at, "," WHITE_SPACE);
        const char *rest = text_after(at, name);
        if (rest && (*rest == ',' || *rest == '\0'))
            return true;
    }
    return false;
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
