/*
 * paddock-guest is the first process of every sandbox, and serves proto/guest.proto.
 *
 * A runtime starts it as pid 1 and root, with /proc, /dev and /dev/pts mounted:
 *
 *     /.paddock/paddock-guest --secret-hash HEX [--provide-sudo] [--share-session]
 *
 * It is given only the SHA-256 of its first secret, so its command line tells the sandbox nothing.
 * After every start and restore, the node greets it and sends Configure.
 *
 * With --provide-sudo it links /usr/local/bin/sudo to itself, and acts as sudo under that name.
 * Without, it removes that link, which a disk may have brought from another runtime.
 *
 * With --share-session a command without a terminal gets a process group but no session of its own.
 * That keeps its group from being an orphaned one, in which gVisor deadlocks for good as soon as a
 * process that has children calls setsid.
 *
 * In a virtual machine the kernel starts it, with the arguments of wire/boot.h.
 */
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "base/daemon.h"
#include "base/log.h"
#include "base/settings.h"
#include "guest.h"
#include "sudo/client.h"
#include "vm/boot.h"

static const struct setting settings[] = {
    { .name = "secret-hash",
      .type = SETTING_TEXT,
      .offset = offsetof(struct guest_settings, secret_hash),
      .required = true,
      .value_name = "HEX",
      .help = "SHA-256 of the secret that the node will greet with" },
    { .name = "port",
      .type = SETTING_INT,
      .offset = offsetof(struct guest_settings, port),
      .min = 1,
      .max = UINT16_MAX,
      .value_name = "PORT",
      .help = "Control port, if not the protocol's own" },
    { .name = "hold",
      .type = SETTING_DURATION,
      .offset = offsetof(struct guest_settings, hold_ms),
      .fallback = "1m",
      .value_name = "TIME",
      .help = "How long a job waits for a reader whose connection broke" },
    { .name = "share-session",
      .type = SETTING_SWITCH,
      .offset = offsetof(struct guest_settings, share_session),
      .help = "Keep commands that have no terminal in the guest's session" },
    { .name = "provide-sudo",
      .type = SETTING_SWITCH,
      .offset = offsetof(struct guest_settings, provide_sudo),
      .help = "Stand in for sudo, where the runtime ignores the setuid bit" },
    { 0 },
};

static const struct usage usage = {
    .command = "paddock-guest",
    .summary = "The first process of a Paddock sandbox. The node starts it.",
    .settings = settings,
};

static int serve(int argc, char **argv)
{
    /* Static, because worker threads may use it until the process is gone. */
    static struct guest guest;
    auto_arena struct arena arena = { 0 };
    struct error err;

    log_init("guest", LOG_LEVEL_INFO);
    int result = settings_parse(&usage, argc, argv, &arena, &guest.settings, NULL, &err);
    if (result == 0)
        result = guest_run(&guest, &err);
    return daemon_exit_status(usage.command, result, &err);
}

static int boot_and_serve(int argc, char **argv)
{
    struct boot_order order;
    struct error err;
    char *arguments[] = { argv[0], "--secret-hash", order.secret_hash, NULL };

    int status = vm_boot(argc - 2, argv + 2, &order, &err) < 0
                     ? daemon_exit_status(usage.command, -1, &err)
                     : serve(ARRAY_LEN(arguments) - 1, arguments);
    tcdrain(STDERR_FILENO); /* the kernel stops as soon as we do */
    return status;
}

int main(int argc, char **argv)
{
    if (argc > 0 && strcmp(basename(argv[0]), "sudo") == 0)
        return sudo_main(argc, argv);
    if (argc > 1 && strcmp(argv[1], BOOT_VERB) == 0)
        return boot_and_serve(argc, argv);
    return serve(argc, argv);
}
