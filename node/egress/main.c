/* paddock-egress: what sandboxes need from the host's network, done without privileges. */
#include <fcntl.h>
#include <grp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/daemon.h"
#include "base/log.h"
#include "base/settings.h"
#include "egress/dialer.h"
#include "egress/launch.h"
#include "egress/server.h"

#define PROGRAM "paddock-egress"

/* Debian reserves this id and gives it to no account. `nobody` would be shared with others. */
#define UNPRIVILEGED_ID 65533

struct options {
    const char *dns, *allow, *deny;
};

static const struct setting settings[] = {
    { .name = "dns",
      .type = SETTING_TEXT,
      .offset = offsetof(struct options, dns),
      .value_name = "SERVERS",
      .help = "Resolvers as ADDRESS[:PORT], comma-separated; default /etc/resolv.conf" },
    { "egress-allow", SETTING_TEXT, offsetof(struct options, allow), .value_name = "RANGES",
      .help = "As for paddock-node" },
    { "egress-deny", SETTING_TEXT, offsetof(struct options, deny), .value_name = "RANGES",
      .help = "As for paddock-node" },
    { 0 },
};

static const struct usage usage = {
    .command = PROGRAM,
    .summary = "Serves the sandboxes' DNS and domain rules. paddock-node starts it.",
    .settings = settings,
};

static int drop_privileges(struct error *err)
{
    /* This flag is a thread's own, and inherited. The C library changes the ids of all threads. */
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_system(err, "forgo new privileges");
    if (dialer_start(EGRESS_FD_ROUTER, err) < 0)
        return -1;
    close(EGRESS_FD_ROUTER);

    if (chdir("/") < 0 || setgroups(0, NULL) < 0 ||
        setresgid(UNPRIVILEGED_ID, UNPRIVILEGED_ID, UNPRIVILEGED_ID) < 0 ||
        setresuid(UNPRIVILEGED_ID, UNPRIVILEGED_ID, UNPRIVILEGED_ID) < 0)
        return error_system(err, "drop privileges");
    return 0;
}

/* Returns in an orphan of a session of its own, which holds the lock. */
static int detach(struct error *err)
{
    if (fcntl(EGRESS_FD_END - 1, F_GETFD) < 0)
        return error_set(err, ERR_INVALID, "only paddock-node can start this program");

    pid_t child = fork();
    if (child < 0)
        return error_system(err, "fork");
    if (child > 0)
        _exit(0);

    struct flock whole_file = { .l_type = F_WRLCK };
    if (setsid() < 0 || fcntl(EGRESS_FD_LOCK, F_SETLK, &whole_file) < 0)
        return error_system(err, "take the lock");
    return 0;
}

static int run(int argc, char **argv, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct options options = { 0 };
    int parsed = settings_parse(&usage, argc, argv, &arena, &options, NULL, err);
    if (parsed != 0)
        return parsed;

    struct server_config config;
    int signals = -1;
    if (resolvers_parse_setting(options.dns ? options.dns : "", &config.resolvers, err) < 0 ||
        address_policy_init(&config.addresses, options.allow, options.deny, err) < 0 ||
        detach(err) < 0 || daemon_begin(PROGRAM, false, &signals, err) < 0 ||
        drop_privileges(err) < 0)
        return -1;

    log_info("forwarding DNS to %s",
             config.resolvers.count > 0 ? options.dns : "the host's resolvers");
    dup2(STDERR_FILENO, STDOUT_FILENO); /* tells the agent that we are serving */
    server_run(&config, signals);
    return 0;
}

int main(int argc, char **argv)
{
    struct error err = { 0 };
    if (run(argc, argv, &err) >= 0)
        return 0;
    printf(PROGRAM ": %s\n", err.message);
    return 1;
}
