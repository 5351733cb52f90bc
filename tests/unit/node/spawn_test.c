#include <sys/eventfd.h>
#include <unistd.h>

#include "base/fd.h"
#include "process/spawn.h"
#include "scratch.h"

static struct error err;

TestSuite(spawn, .init = scratch_begin, .fini = scratch_end, .timeout = 60);

static int shell(const char *script, struct spawn spawn)
{
    spawn.argv = (const char *[]){ "/bin/sh", "-c", script, NULL };
    if (!spawn.patience.deadline)
        spawn.patience = patience_brief();
    return spawn_run(&spawn, &err);
}

Test(spawn, a_failure_quotes_the_program_on_one_printable_line)
{
    assert_fails(shell("printf 'no\\n\\033[2Jway' >&2; exit 3", (struct spawn){ 0 }) < 0,
                 ERR_INTERNAL, "sh failed: no  [2Jway");
}

Test(spawn, a_failure_before_exec_names_the_step)
{
    assert_fails(shell("true", (struct spawn){ .dir = "missing" }) < 0, ERR_INTERNAL,
                 "cannot enter the working folder: No such file");
}

Test(spawn, only_the_given_descriptors_are_passed)
{
    auto_fd int stray = open("/dev/null", O_RDONLY);
    auto_fd int high = fcntl(stray, F_DUPFD, 100);
    auto_fd int file = open("out", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    auto_free char *script = xasprintf("echo hello >&3; test ! -e /proc/self/fd/%d", high);

    assert_ok(shell(script, (struct spawn){ .fds = &file, .fd_count = 1 }));
    scratch_expect("out", "hello\n");
}

Test(spawn, output_arrives_whole_up_to_its_bound)
{
    auto_fd int file = open("out", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    struct spawn spawn = { .output_fd = file, .output_max_bytes = 3 * MIB };

    assert_ok(shell("head -c 3M /dev/zero", spawn));
    cr_assert_eq(lseek(file, 0, SEEK_END), 3 * MIB);
    assert_fails(shell("exec cat /dev/zero", spawn) < 0, ERR_TOO_LARGE, "output");
}

Test(spawn, it_is_given_up_when_patience_ends)
{
    auto_fd int cancel = eventfd(1, EFD_CLOEXEC);
    struct spawn cancelled = { .patience = { .deadline = NO_DEADLINE, .cancel_fd = cancel } };
    struct spawn late = { .patience = { .deadline = deadline_in(20), .cancel_fd = -1 } };

    assert_fails(shell("exec sleep 600", cancelled) < 0, ERR_CANCELLED, "sh");
    assert_fails(shell("exec sleep 600", late) < 0, ERR_TIMEOUT, "sh");
}
