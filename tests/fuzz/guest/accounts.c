/* A line of /etc/passwd or /etc/group. What we and the C library both read of it is the same. */
#include <grp.h>
#include <pwd.h>
#include <stdio.h>

#include "account.h"
#include "fuzz.h"

#define UID 1000

static void close_stream(void *stream)
{
    (void)fclose(stream);
}

static FILE *stream_of(const char *line, struct arena *arena)
{
    char *text = arena_printf(arena, "%s\n", line);
    FILE *stream = fmemopen(text, strlen(text), "r");
    arena_defer(arena, close_stream, stream);
    return stream;
}

static void check_user(const char *line, struct arena *arena)
{
    const struct accounts accounts = accounts_parse(line, "", arena);
    const struct passwd *theirs = fgetpwent(stream_of(line, arena));
    if (!accounts.users || !theirs)
        return;

    struct account ours;
    assert(account_find(&accounts, theirs->pw_name, &ours, &(struct error){ 0 }) == 0);
    assert(ours.uid == theirs->pw_uid && ours.uid != (uid_t)-1 && ours.gid != (gid_t)-1);
    assert(ours.gid == theirs->pw_gid || ours.gid == ours.uid);
    assert(text_equal(accounts_user_name(&accounts, ours.uid, arena), theirs->pw_name));
    assert(!*theirs->pw_dir || text_equal(ours.home, theirs->pw_dir));
    assert(!*theirs->pw_shell || text_equal(ours.shell, theirs->pw_shell));
}

/* We grant no group that it would not. */
static void check_group(const char *line, struct arena *arena)
{
    const struct accounts accounts = accounts_parse("user:x:1000:1000", line, arena);
    const struct group *theirs = fgetgrent(stream_of(line, arena));
    if (!accounts.groups)
        return;
    assert(theirs);
    assert(text_equal(accounts_group_name(&accounts, theirs->gr_gid, arena), theirs->gr_name));

    const struct account user = account_of_uid(&accounts, UID);
    bool is_member = theirs->gr_gid == user.gid;
    for (char *const *member = theirs->gr_mem; *member; member++)
        is_member |= text_equal(*member, user.name);
    assert(account_in_group(&accounts, &user, theirs->gr_name) == is_member);
}

/* Whatever the files hold, a number or root can run commands. */
static void check_files(const char *text, struct arena *arena)
{
    const struct accounts accounts = accounts_parse(text, text, arena);
    for (const char *const *who = (const char *[]){ "", "1000", "7:root", NULL }; *who; who++) {
        struct account found;
        assert(account_find(&accounts, *who, &found, &(struct error){ 0 }) == 0);
        assert(*found.name && *found.home && *found.shell && found.groups[0] == found.gid);
    }
}

void fuzz(struct bytes input, struct arena *arena)
{
    check_files(take_text(&(struct bytes){ input.data, input.len }, arena), arena);
    const char *line = take_line(&input, arena);
    check_user(line, arena);
    check_group(line, arena);
}
