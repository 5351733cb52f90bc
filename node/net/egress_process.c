#include "net/egress_process.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "egress/launch.h"
#include "net/denials.h"
#include "net/netns.h"
#include "net/plan.h"
#include "net/restriction.h"

#define LOCK_FILE "egress.lock" /* holds the fingerprint of the process that has locked it */
#define LOG_FILE "egress.log"
#define START_TIMEOUT_MS 30000
#define STOP_TIMEOUT_MS 5000
#define DNS_PORT 53

static int open_in(const char *dir, const char *name, int flags, struct error *err)
{
    auto_free char *path = xasprintf("%s/%s", dir, name);
    int fd = open(path, flags | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_set(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_INTERNAL, "open %s: %m", path);
    return fd;
}

static pid_t lock_holder(int lock)
{
    struct flock query = { .l_type = F_WRLCK };
    return fcntl(lock, F_GETLK, &query) == 0 && query.l_type != F_UNLCK ? query.l_pid : 0;
}

/* Returns a pidfd, or -1. Asking twice rules out a pid that was reused in between. */
static int find_process(int lock)
{
    pid_t pid = lock_holder(lock);
    auto_fd int process = pid > 0 ? pidfd_open(pid, 0) : -1;
    return process >= 0 && lock_holder(lock) == pid ? fd_take(&process) : -1;
}

static int stop_process(int process, struct error *err)
{
    static const int signals[] = { SIGTERM, SIGKILL };
    for (size_t i = 0; i < ARRAY_LEN(signals); i++) {
        pidfd_send_signal(process, signals[i], NULL, 0);
        if (fd_wait(process, POLLIN, deadline_in(STOP_TIMEOUT_MS), err) == 0)
            return 0;
    }
    return error_wrap(err, "stop paddock-egress");
}

static char *fingerprint_new(const struct network_config *config, int router, struct error *err)
{
    struct stat program, router_ns, host_ns;
    if (stat(config->egress_program, &program) < 0 || fstat(router, &router_ns) < 0 ||
        stat("/proc/thread-self/ns/net", &host_ns) < 0) {
        error_format_system(err, "find %s", config->egress_program);
        return NULL;
    }
    return xasprintf("program=%ju@%jd router=%ju host=%ju dns=%s allow=%s deny=%s\n",
                     (uintmax_t)program.st_ino, (intmax_t)program.st_mtime,
                     (uintmax_t)router_ns.st_ino, (uintmax_t)host_ns.st_ino, config->resolvers,
                     config->allow, config->deny);
}

static bool fingerprint_matches(int lock, const char *fingerprint)
{
    size_t len = strlen(fingerprint);
    auto_free char *stored = xmalloc(len);
    return pread(lock, stored, len, 0) == (ssize_t)len && memcmp(stored, fingerprint, len) == 0;
}

static int open_socket(int router, int type, uint16_t port, struct error *err)
{
    auto_netns int way_back = netns_enter(router, err);
    if (way_back < 0)
        return -1;

    struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(port) };
    inet_pton(AF_INET, NETWORK_RESOLVER_ADDRESS, &address.sin_addr);
    int reuse = type == SOCK_STREAM; /* for UDP it would let a second program start */
    auto_fd int fd = socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof reuse) < 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        (type == SOCK_STREAM && listen(fd, SOMAXCONN) < 0))
        return error_system(err, "open port %u for paddock-egress", port);
    return fd_take(&fd);
}

/* The child's descriptor N is `fds[N]`. Its environment is empty: the agent's holds secrets. */
static int spawn(const struct network_config *config, const int fds[EGRESS_FD_END], pid_t *pid,
                 struct error *err)
{
    int spare = EGRESS_FD_END;
    for (int i = 0; i < EGRESS_FD_END; i++)
        spare = MAX(spare, fds[i] + 1);

    /* In two steps, as a source may be another's destination. */
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < EGRESS_FD_END; i++)
        posix_spawn_file_actions_adddup2(&actions, fds[i], spare + i);
    for (int i = 0; i < EGRESS_FD_END; i++)
        posix_spawn_file_actions_adddup2(&actions, spare + i, i);
    posix_spawn_file_actions_addclosefrom_np(&actions, EGRESS_FD_END);

    const char *argv[] = { config->egress_program, "--dns",       config->resolvers,
                           "--egress-allow",       config->allow, "--egress-deny",
                           config->deny,           NULL };
    char *no_environment[] = { NULL };
    errno = posix_spawn(pid, argv[0], &actions, NULL, (char **)argv, no_environment);
    int result = errno ? error_system(err, "run %s", argv[0]) : 0;
    posix_spawn_file_actions_destroy(&actions);
    return result;
}

/* The program closes its standard output once it serves, or writes there why it cannot. */
static int await_start(pid_t launcher, int report, struct error *err)
{
    char complaint[sizeof err->message] = "";
    ssize_t len =
        fd_read_some(report, complaint, sizeof complaint - 1, deadline_in(START_TIMEOUT_MS), err);
    if (len < 0)
        kill(launcher, SIGKILL);
    waitpid(launcher, NULL, 0);

    if (len < 0)
        return error_wrap(err, "start paddock-egress");
    if (len > 0)
        return error_set(err, ERR_INVALID, "%s", text_trim(complaint));
    return 0;
}

static int start_process(const struct network_config *config, int router, int lock,
                         struct error *err)
{
    auto_fd int udp = open_socket(router, SOCK_DGRAM, DNS_PORT, err);
    auto_fd int tcp = udp < 0 ? -1 : open_socket(router, SOCK_STREAM, DNS_PORT, err);
    auto_fd int proxy = tcp < 0 ? -1 : open_socket(router, SOCK_STREAM, PROXY_PORT, err);
    auto_fd int rules = proxy < 0 ? -1 : open_in(config->dir, RULES_FOLDER, O_RDONLY, err);
    /* As a reader too, it keeps what it writes in the pipe while the agent is away. */
    auto_fd int denials =
        rules < 0 ? -1 : open_in(config->dir, DENIALS_FILE, O_RDWR | O_NONBLOCK, err);
    /* Not the agent's stderr: whoever reads that waits for its last writer to end. */
    auto_fd int log =
        denials < 0 ? -1 : open_in(config->dir, LOG_FILE, O_WRONLY | O_APPEND | O_CREAT, err);
    auto_fd int null = log < 0 ? -1 : open_in("/dev", "null", O_RDONLY, err);
    if (null < 0)
        return -1;

    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_system(err, "make a pipe");
    auto_fd int report = ends[0];
    const int fds[EGRESS_FD_END] = {
        [STDIN_FILENO] = null,         [STDOUT_FILENO] = ends[1],   [STDERR_FILENO] = log,
        [EGRESS_FD_LOCK] = lock,       [EGRESS_FD_DNS_UDP] = udp,   [EGRESS_FD_DNS_TCP] = tcp,
        [EGRESS_FD_PROXY] = proxy,     [EGRESS_FD_ROUTER] = router, [EGRESS_FD_RULES] = rules,
        [EGRESS_FD_DENIALS] = denials,
    };
    pid_t launcher = 0;
    int result = spawn(config, fds, &launcher, err);
    close(ends[1]);
    return result < 0 ? -1 : await_start(launcher, report, err);
}

int egress_process_ensure(const struct network_config *config, int router, struct error *err)
{
    auto_free char *fingerprint = fingerprint_new(config, router, err);
    auto_fd int lock = fingerprint ? open_in(config->dir, LOCK_FILE, O_RDWR | O_CREAT, err) : -1;
    if (lock < 0)
        return -1;

    auto_fd int running = find_process(lock);
    if (running >= 0 && fingerprint_matches(lock, fingerprint))
        return fd_take(&running);
    if (running >= 0 && stop_process(running, err) < 0)
        return -1;

    if (ftruncate(lock, 0) < 0 || pwrite(lock, fingerprint, strlen(fingerprint), 0) < 0)
        return error_system(err, "write %s/" LOCK_FILE, config->dir);
    if (start_process(config, router, lock, err) < 0)
        return -1;
    pid_t pid = lock_holder(lock);
    auto_fd int started = find_process(lock);
    if (started < 0)
        return error_set(err, ERR_INTERNAL, "paddock-egress ended at once; see %s/" LOG_FILE,
                         config->dir);
    if (config->on_egress_start && config->on_egress_start(config->context, pid, err) < 0)
        return -1;
    return fd_take(&started);
}

int egress_process_stop(const char *dir, struct error *err)
{
    auto_fd int lock = open_in(dir, LOCK_FILE, O_RDWR, err);
    if (lock < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    auto_fd int running = find_process(lock);
    return running < 0 ? 0 : stop_process(running, err);
}
