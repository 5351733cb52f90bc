#include <signal.h>

#include "client.h"

GUEST_SUITE(sudo);

Test(sudo, runs_with_the_callers_descriptors_folder_and_status)
{
    expect_output(
        "cd /tmp; echo in | sudo -n sh -c 'id -un; pwd; cat; echo e >&2; exit 5'; echo $?",
        "root\n/tmp\nin\n5\ne\n");
    expect_output("sudo -u other id -un; sudo -u '#1001' -g sudo id -gn", "other\nsudo\n");
    expect_output("sudo sudo -u user sudo whoami <&-", "root\n");
}

Test(sudo, environment_flags)
{
    expect_output(
        "export A=1 B=2; show='echo $A,$B,$HOME,$USER,$SUDO_USER';"
        "for flags in '' -E -EH --preserve-env=B 'A=3 -n --'; do"
        "  sudo $flags sh -c \"$show\"; done",
        ",,/root,root,user\n"
        "1,2,/home/user,root,user\n"
        "1,2,/root,root,user\n"
        ",2,/root,root,user\n"
        "3,,/root,root,user\n");
}

Test(sudo, shells)
{
    expect_output(
        "sudo -i pwd; sudo -s printf '[%s]' 'a b;' '' '$USER'; echo pwd | sudo -D /etc -s",
        "/root\n[a b;][][root]/etc\n");
}

Test(sudo, refusals_are_named)
{
    expect_output("sudo nil; echo $?", "1\nsudo: nil: command not found\n");
    expect_output("sudo -e f", "sudo: -e is not supported here: see sudo --help\n");
    expect_output("sudo -u nemo id", "sudo: invalid username: 'nemo'\n");
    expect_output("sudo -v && sudo -k && sudo -u other sudo -v; echo $?",
                  "1\nsudo: /etc/sudoers does not let other run every command as root without a "
                  "password\n");
}

Test(sudo, signals_reach_the_command_and_its_death_comes_back)
{
    expect_output(
        "mkfifo up; sudo sh -c 'trap \"exit 9\" TERM; echo > up; while sleep 0.05; do :; done; "
        "sleep 99' 2>&- &"
        "read < up; kill $!; wait $!; echo $?",
        "9\n");
    cr_expect_eq(
        run(NEW(Start, start, BASH("exec sudo sh -c 'kill -USR1 $$'")))->last->exit->signal,
        SIGUSR1);
}

Test(sudo, a_terminal_stays_a_terminal)
{
    struct transcript *transcript = transcript_new();
    int reader = connect_as(false);

    post(reader, NEW(Start, start, .id = "a", .user = "user", .attach = true,
                     .terminal = NEW(Size, size, 80, 24),
                     BASH("sudo sh -c 'stty size; read a < /dev/tty; echo [$a]'; stty -a | grep -o "
                          "' icanon'")));
    transcript_await(transcript, reader, "24 80\r\n");
    call_ok(client, NEW(Input, input, BY_ID("a"), binary_of_text("key\r")));
    cr_expect_str_eq(stdout_of(transcript_finish(transcript, reader)),
                     "24 80\r\nkey\r\n[key]\r\n icanon\r\n");
}

/* Unpacking recurses, and a guest.Request can hold another. */
Test(sudo, a_message_that_nests_without_end_is_refused)
{
    static char script[] =
        "import socket, struct\n"
        "def head(n):\n"
        "    return bytes([n & 127 | 128, n >> 7 & 127 | 128, n >> 14])\n"
        "levels = range(200000, 0, -1)\n"
        "body = b''.join(b'\\xc2\\2' + head(9 * n - 5) + b'\\x12' + head(9 * n - 9) for n in "
        "levels)\n"
        "guest = socket.socket(socket.AF_UNIX)\n"
        "guest.connect('\\0paddock-sudo')\n"
        "socket.send_fds(guest, [b'\\0'], [0, 1, 2, 0])\n"
        "guest.sendall(struct.pack('>I', len(body)) + body)\n"
        "print(b'does not let other' in guest.recv(1000))\n";
    const struct transcript *ran = run(NEW(Start, start, .user = "other", .n_argv = 3,
                                           .argv = (char *[]){ "python3", "-c", script }));

    cr_expect_str_eq(stdout_of(ran), "True\n", "%s%s", stdout_of(ran), stderr_of(ran));
}

Test(sudo, sudoers_decides)
{
#define GRANT "user ALL=(ALL) NOPASSWD:ALL\n"
    static const struct {
        char *rules;
        bool allowed;
    } cases[] = {
        { GRANT, true },
        { "%sudo ALL = NOPASSWD: SETENV: ALL # why\n", true },
        { "other, #1000 ALL=(root) \\\n NOPASSWD: ALL\n", true },
        { "ALL ALL=(ALL:ALL) NOPASSWD: ALL\n", true },
        { GRANT "other ALL=(ALL) ALL\nDefaults:user x=1\nuser ALL=NOPASSWD: /bin/ls\n", true },
        { "", false },
        { "# " GRANT, false },
        { "user ALL=(ALL) ALL\n", false },
        { "user ALL=(other) NOPASSWD: ALL\n", false },
        { "user ALL=(ALL, !root) NOPASSWD: ALL\n", false },
        { "user ALL=(ALL) NOPASSWD: /bin/ls\n", false },
        { "user ALL=(ALL) NOPASSWD: ALL, !/bin/true\n", false },
        { "user ALL=(ALL) NOPASSWD: NOEXEC: ALL\n", false },
        { "user elsewhere=(ALL) NOPASSWD: ALL\n", false },
        { "ALL, !user ALL=(ALL) NOPASSWD: ALL\n", false },
        { "users ALL=(ALL) NOPASSWD: ALL\n", false },
        { "ADMINS ALL=(ALL) NOPASSWD: ALL\n", false },
        { "user ALL=(ALL NOPASSWD: ALL\n", false },
        { GRANT "%sudo ALL=(ALL) ALL\n", false },
        { GRANT "ADMINS ALL=(ALL) ALL\n", false },
        { GRANT "user a, ALL=(ALL) ALL\n", false },
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        call_ok(client, NEW(Write, write, "/etc/sudoers", .data = binary_of_text(cases[i].rules)));
        cr_expect_eq(!*shell("sudo true"), cases[i].allowed, "%s", cases[i].rules);
    }

    call_ok(client, NEW(Write, write, "/etc/sudoers", .data = binary_of_text(GRANT)));
    cr_expect(strstr(shell("sudo chown user /etc/sudoers && sudo true"), "does not let"));
}
