#include <criterion/criterion.h>
#include <pwd.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "up/account.h"

#define ROUNDS 5
#define STARTS 8

static void forget_all_users(void)
{
    struct error err;
    cr_assert(mount("tmpfs", "/etc", "tmpfs", 0, NULL) == 0);
    cr_assert(file_replace(AT_FDCWD, "/etc/passwd", "", 0, 0644, &err) == 0 &&
                  file_replace(AT_FDCWD, "/etc/group", "", 0, 0644, &err) == 0,
              "%s", err.message);
}

Test(account, clusters_that_start_at_once_on_a_new_machine_get_the_same_user)
{
    cr_assert(unshare(CLONE_NEWNS) == 0, "this test needs root");
    cr_assert(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
    uid_t *uids = mmap(NULL, STARTS * sizeof *uids, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    for (int round = 0; round < ROUNDS; round++) {
        forget_all_users();
        for (int i = 0; i < STARTS; i++) {
            if (fork() == 0) {
                struct account account = { 0 };
                uids[i] = account_for_services(&account, &(struct error){ 0 }) ? 0 : account.uid;
                _exit(0);
            }
        }
        while (wait(NULL) > 0)
            continue;
        const struct passwd *user = getpwnam(SERVICE_USER);
        cr_assert(user);
        for (int i = 0; i < STARTS; i++)
            cr_assert_eq(uids[i], user->pw_uid);
    }
}
