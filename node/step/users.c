/* Straight from /etc/passwd and /etc/group, since a static program has no NSS. */
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "step.h"

#define FIRST_ID 1000
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define NO_ID (-1)

/* To chown, the highest id means "leave it as it is". */
static int64_t id_in(const char *text)
{
    int64_t id;
    return text_to_int(text, &id) && id >= 0 && id < UINT32_MAX ? id : NO_ID;
}

/* These two match by name or number. What they return lasts until the next call. */
static const struct passwd *user_named(const char *name)
{
    const struct passwd *user = NULL;
    FILE *file = fopen("/etc/passwd", "re");
    if (!file)
        return NULL;
    while ((user = fgetpwent(file)) && !text_equal(user->pw_name, name) &&
           user->pw_uid != id_in(name))
        continue;
    fclose(file);
    return user;
}

static const struct group *group_named(const char *name)
{
    const struct group *group = NULL;
    FILE *file = fopen("/etc/group", "re");
    if (!file)
        return NULL;
    while ((group = fgetgrent(file)) && !text_equal(group->gr_name, name) &&
           group->gr_gid != id_in(name))
        continue;
    fclose(file);
    return group;
}

int owner_find(const char *who, struct owner *out, struct error *err)
{
    auto_free char *name = xstrdup(*who ? who : "0");
    char *group_name = name;
    strsep(&group_name, ":");

    const struct passwd *user = user_named(name);
    if (!user && id_in(name) == NO_ID)
        return error_set(err, ERR_INVALID, "there is no user '%s'", name);
    *out = user ? (struct owner){ user->pw_uid, user->pw_gid, xstrdup(user->pw_dir) }
                : (struct owner){ (uid_t)id_in(name), (gid_t)id_in(name), "/" };
    if (!group_name)
        return 0;

    const struct group *group = group_named(group_name);
    if (!group && id_in(group_name) == NO_ID)
        return error_set(err, ERR_INVALID, "there is no group '%s'", group_name);
    out->gid = group ? group->gr_gid : (gid_t)id_in(group_name);
    return 0;
}

static unsigned free_id(void)
{
    for (unsigned id = FIRST_ID;; id++) {
        auto_free char *number = xasprintf("%u", id);
        if (!user_named(number) && !group_named(number))
            return id;
    }
}

static int add_user(const char *name, struct error *err)
{
    bool is_root = text_equal(name, "root");
    unsigned id = is_root ? 0 : free_id();
    const struct group *group = group_named(name);
    auto_free char *home = is_root ? xstrdup("/root") : xasprintf("/home/%s", name);
    const struct owner owner = { id, group ? group->gr_gid : id }, root = { 0 };

    /* To PAM, an x that no /etc/shadow explains is a broken account. */
    bool has_shadow = access("/etc/shadow", F_OK) == 0;
    auto_free char *group_line = xasprintf("%s:x:%u:", name, id);
    auto_free char *shadow_line = xasprintf("%s:*:::::::", name);
    auto_free char *user_line =
        xasprintf("%s:%s:%u:%u::%s:%s", name, has_shadow ? "x" : "*", id, owner.gid, home,
                  access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh");
    if ((!group && file_add_line("/etc/group", group_line, 0644, err) < 0) ||
        (has_shadow && file_add_line("/etc/shadow", shadow_line, 0, err)) ||
        file_add_line("/etc/passwd", user_line, 0644, err) < 0 ||
        folder_make_for("/home", &root, err) < 0)
        return -1;
    return folder_make_for(home, &owner, err);
}

int user_ensure(const char *who, struct error *err)
{
    auto_free char *name = xmemdup(who, strcspn(who, ":"));
    if (!*name || name[strspn(name, NAME_CHARACTERS)] || strchr("-.", name[0]))
        return error_set(err, ERR_INVALID, "'%s' cannot name a user", name);
    bool is_number = !name[strspn(name, "0123456789")];
    if (!is_number && !user_named(name) && add_user(name, err) < 0)
        return -1;
    return owner_find(who, &(struct owner){ 0 }, err);
}
