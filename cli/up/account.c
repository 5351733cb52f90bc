#include "up/account.h"

#include <pwd.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"

static void run_useradd(void)
{
    char *const argv[] = {
        "/usr/sbin/useradd", "--system",          "--user-group", "--home-dir", "/nonexistent",
        "--shell",           "/usr/sbin/nologin", SERVICE_USER,   NULL,
    };
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t pid;
    if (posix_spawn(&pid, argv[0], &actions, NULL, argv, environ) == 0)
        waitpid(pid, NULL, 0);
    posix_spawn_file_actions_destroy(&actions);
}

/*
 * useradd looks for the name before it takes its own lock, so a second one would give the user
 * another uid. Only root can open this file, and flock does not meet useradd's fcntl on it.
 */
static void make_user_once(void)
{
    auto_fd int lock = open("/etc/.pwd.lock", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (lock >= 0 && flock(lock, LOCK_EX) == 0 && !getpwnam(SERVICE_USER))
        run_useradd();
}

int account_for_services(struct account *out, struct error *err)
{
    if (!getpwnam(SERVICE_USER))
        make_user_once();
    const struct passwd *user = getpwnam(SERVICE_USER);
    if (!user)
        return error_set(err, ERR_INTERNAL,
                         "cannot make the user for the services: run 'useradd --system "
                         "--user-group " SERVICE_USER "'");
    if (user->pw_uid == 0 || user->pw_gid == 0)
        return error_set(err, ERR_FORBIDDEN,
                         "the user " SERVICE_USER " has root's uid or gid: give it its own");
    *out = (struct account){ user->pw_uid, user->pw_gid };
    return 0;
}

struct account account_of_caller(void)
{
    const char *uid_text = getenv("SUDO_UID"), *gid_text = getenv("SUDO_GID");
    int64_t uid, gid;
    if (uid_text && gid_text && text_to_int(uid_text, &uid) && text_to_int(gid_text, &gid))
        return (struct account){ (uid_t)uid, (gid_t)gid };
    return (struct account){ 0, 0 };
}

int account_write_file(struct account owner, const char *path, const char *text, struct error *err)
{
    auto_free char *draft = xasprintf("%s.draft", path);
    if (file_replace(AT_FDCWD, draft, text, strlen(text), 0600, err) < 0)
        return -1;
    if (lchown(draft, owner.uid, owner.gid) < 0 || rename(draft, path) < 0)
        return error_system(err, "write %s", path);
    return 0;
}

int account_make_folder(struct account owner, const char *path, struct error *err)
{
    if (folder_make(path, 0700, err) < 0)
        return -1;
    if (lchown(path, owner.uid, owner.gid) < 0)
        return error_system(err, "hand over %s", path);
    return 0;
}
