#include "control.h"

#include <linux/random.h>
#include <sha2.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/id.h"
#include "base/text.h"
#include "file/path.h"
#include "guest.h"
#include "proc.h"
#include "wire/guest.h"

enum {
    NS_PER_S = 1000000000,
    ENTROPY_MAX = 512
};

static void hash_secret(ProtobufCBinaryData secret, uint8_t out[SECRET_HASH_LEN])
{
    SHA2_CTX context;

    SHA256Init(&context);
    SHA256Update(&context, secret.data, secret.len);
    SHA256Final(out, &context);
}

int handle_greet(struct session *session, const Guest__Request *request, struct error *err)
{
    const Guest__Greet *greet = request->greet;
    uint8_t hash[SECRET_HASH_LEN];

    if (session->rank != RANK_STRANGER)
        return error_set(err, ERR_CONFLICT, "this connection has been greeted already");
    hash_secret(greet->secret, hash);
    if (!secret_equal(hash, sizeof(hash), session->guest->secret_hash, SECRET_HASH_LEN)) {
        session->last_request = true;
        return error_set(err, ERR_UNAUTHENTICATED, "wrong secret");
    }

    session->rank = greet->as_node ? RANK_NODE : RANK_CLIENT;
    session->reply.result_case = GUEST__REPLY__RESULT_GREETED;
    session->reply.greeted = MESSAGE_NEW(&session->arena, guest__greeted);
    session->reply.greeted->version = GUEST_VERSION;
    return 0;
}

int control_set_clock(int64_t time_ns, struct error *err)
{
    struct timespec now = { .tv_sec = time_ns / NS_PER_S, .tv_nsec = time_ns % NS_PER_S };

    if (time_ns && clock_settime(CLOCK_REALTIME, &now) < 0)
        return error_system(err, "set the clock");
    return 0;
}

/* Adding entropy is not enough: forks would share their random bytes until the next reseed. */
int control_reseed(struct arena *arena, ProtobufCBinaryData entropy, struct error *err)
{
    if (entropy.len == 0)
        return 0;
    if (entropy.len > ENTROPY_MAX)
        return error_set(err, ERR_INVALID, "entropy is limited to %d bytes", ENTROPY_MAX);

    struct rand_pool_info *pool = arena_alloc(arena, sizeof(*pool) + entropy.len);
    pool->buf_size = (int)entropy.len;
    pool->entropy_count = pool->buf_size * CHAR_BIT;
    memcpy(pool->buf, entropy.data, entropy.len);

    auto_fd int fd = open("/dev/urandom", O_WRONLY | O_CLOEXEC);
    if (fd < 0 || ioctl(fd, RNDADDENTROPY, pool) < 0 || ioctl(fd, RNDRESEEDCRNG) < 0)
        return error_system(err, "reseed the random pool");
    return 0;
}

static int set_hostname(const char *name, struct error *err)
{
    struct utsname system;

    if (!*name || (uname(&system) == 0 && text_equal(system.nodename, name)))
        return 0;
    return sethostname(name, strlen(name)) < 0 ? error_system(err, "set the host name") : 0;
}

static bool holds(const char *path, ProtobufCBinaryData content)
{
    auto_buffer struct buffer present = { 0 };
    struct error ignored;
    struct stat status;

    return lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           file_read(AT_FDCWD, path, content.len, &present, &ignored) == 0 &&
           present.len == content.len &&
           (content.len == 0 || memcmp(present.data, content.data, content.len) == 0);
}

/* Not file_replace, whose fsync would slow every start. The node sends these again after a boot. */
static int place_file(struct arena *arena, const Guest__SystemFile *file, struct error *err)
{
    if (file->path[0] != '/')
        return error_set(err, ERR_INVALID, "%s is not an absolute path", file->path);
    if (holds(file->path, file->content))
        return 0;
    if (path_make_parents(file->path, &(struct account){ 0 }, err) < 0)
        return -1;

    const char *draft = arena_printf(arena, "%s.%s", file->path, id_new().text);
    auto_fd int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0)
        return error_system(err, "write %s", file->path);
    int result = fd_write_all(fd, file->content.data, file->content.len, NO_DEADLINE, err);
    if (result == 0 && rename(draft, file->path) < 0)
        result = error_system(err, "replace %s", file->path);
    if (result < 0)
        unlink(draft);
    return result;
}

/* Whoever knew the old secret spoke to another sandbox, or to this one's past. */
static void change_secret(struct session *session, ProtobufCBinaryData secret)
{
    struct guest *guest = session->guest;

    hash_secret(secret, guest->secret_hash);
    session_evict_others(session);
    tunnels_close(&guest->tunnels);
    job_table_drop_holds(&guest->jobs);
    notices_forget(&guest->notices);
}

int handle_configure(struct session *session, const Guest__Request *request, struct error *err)
{
    const Guest__Configure *configure = request->configure;

    if (configure->secret.len > GUEST_SECRET_MAX)
        return error_set(err, ERR_INVALID, "a secret is limited to %d bytes", GUEST_SECRET_MAX);
    if (control_set_clock(configure->time_ns, err) < 0 ||
        control_reseed(&session->arena, configure->entropy, err) < 0 ||
        set_hostname(configure->hostname, err) < 0)
        return -1;

    for (size_t i = 0; i < configure->n_files; i++) {
        if (place_file(&session->arena, configure->files[i], err) == 0)
            continue;
        /* A sandbox that filled its disk must still resume, so that its user can make room. */
        if (err->code != ERR_NO_SPACE)
            return -1;
    }
    if (configure->limits)
        monitor_set_limits(&session->guest->monitor, configure->limits);
    if (configure->secret.len > 0)
        change_secret(session, configure->secret);
    return 0;
}

int handle_sync(UNUSED struct session *session, UNUSED const Guest__Request *request,
                struct error *err)
{
    /* Not sync(), which in a container would flush every disk of the host. */
    auto_fd int root = open("/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return root < 0 || syncfs(root) < 0 ? error_system(err, "sync the disk") : 0;
}

static uint64_t cpu_busy_ms(void)
{
    enum {
        USER,
        NICE,
        SYSTEM,
        IDLE,
        IO_WAIT,
        IRQ,
        SOFT_IRQ,
        COLUMNS
    };
    struct proc_text stat;
    uint64_t ticks = 0;

    proc_read(&stat, "/proc/stat");
    char *cursor = stat.text + strcspn(stat.text, " ");
    for (int column = 0; column < COLUMNS; column++) {
        uint64_t value = strtoull(cursor, &cursor, 10);
        if (column != IDLE && column != IO_WAIT)
            ticks += value;
    }
    return ticks * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
}

int handle_measure(struct session *session, UNUSED const Guest__Request *request, struct error *err)
{
    Guest__Usage *usage = MESSAGE_NEW(&session->arena, guest__usage);
    struct proc_text memory;
    struct statvfs disk;

    if (!proc_read(&memory, "/proc/meminfo") || statvfs("/", &disk) < 0)
        return error_system(err, "measure the sandbox");
    usage->cpu_busy_ms = cpu_busy_ms();
    usage->memory_total = proc_value(&memory, "MemTotal:") * KIB;
    usage->memory_used = usage->memory_total - proc_value(&memory, "MemAvailable:") * KIB;
    usage->memory_cache = (proc_value(&memory, "Cached:") + proc_value(&memory, "Buffers:")) * KIB;
    usage->disk_total = disk.f_blocks * disk.f_frsize;
    usage->disk_used = (disk.f_blocks - disk.f_bfree) * disk.f_frsize;

    session->reply.result_case = GUEST__REPLY__RESULT_USAGE;
    session->reply.usage = usage;
    return 0;
}
