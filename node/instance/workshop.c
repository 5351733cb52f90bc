#include "instance/workshop.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/id.h"
#include "base/log.h"
#include "base/text.h"
#include "disk/image.h"
#include "disk/mount.h"
#include "instance/internal.h"
#include "process/spawn.h"
#include "runtime/userns.h"

#define MAX_OUTPUT_BYTES (4 * MIB)
#define USERNS_FD 3
#define INERT (MS_NOSUID | MS_NODEV)

struct workshop {
    struct instance_host *host;
    struct patience patience;
    struct arena arena;
    char id[INSTANCE_ID_SIZE];
    const char *dir;
    struct instance_record record;
    struct private_disk disk;
    int userns;
};

/* ---- Between fork and exec, in the workshop's folder ---- */

struct cell {
    const char *device;
    const char *program, *program_inside;
    bool is_online;
};

/* What is there of these is lent read-only, under the same name. */
static const struct {
    const char *source, *target;
} loans[] = {
    { "/usr", "root/usr" },
    { "/lib", "root/lib" },
    { "/lib64", "root/lib64" },
    { "etc", "root/etc" },
    { "/etc/ssl/certs", "root/etc/ssl/certs" },
    { "/dev/null", "root/dev/null" },
    { "/dev/urandom", "root/dev/urandom" },
};

static int lend(const char *source, const char *target)
{
    struct stat file;
    if (stat(source, &file) < 0)
        return errno == ENOENT ? 0 : -1;
    int made = S_ISDIR(file.st_mode) ? mkdir(target, 0755) : mknod(target, S_IFREG | 0644, 0);
    if ((made < 0 && access(target, F_OK) < 0) || mount(source, target, NULL, MS_BIND, NULL) < 0)
        return -1;
    return mount(NULL, target, NULL, MS_BIND | MS_REMOUNT | MS_RDONLY | MS_NOSUID, NULL);
}

static const char *furnish(const struct cell *cell)
{
    if (mount("tmpfs", "root", "tmpfs", INERT, "size=64k,mode=755") < 0 ||
        mkdir("root/dev", 0755) < 0 || mkdir("root/proc", 0755) < 0 ||
        mkdir("root" WORKSHOP_DISK, 0755) < 0)
        return "make a root";
    for (size_t i = 0; i < ARRAY_LEN(loans); i++) {
        if (lend(loans[i].source, loans[i].target) < 0)
            return "lend the host's programs";
    }
    if (mount(cell->device, "root" WORKSHOP_DISK, "ext4", INERT, NULL) < 0 ||
        mount("proc", "root/proc", "proc", INERT | MS_NOEXEC, "subset=pid") < 0)
        return "mount the disk and /proc";
    if (chdir("root") < 0 || lend(cell->program, cell->program_inside + 1) < 0 ||
        syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 ||
        chdir(WORKSHOP_DISK) < 0)
        return "switch to the root";
    return NULL;
}

/* Only a child enters a new pid namespace. This process stays to pass its end on. */
static int fork_and_follow(void)
{
    pid_t child = _Fork();
    if (child <= 0)
        return child;
    int status = 0;
    if (waitpid(child, &status, 0) < 0)
        _exit(127);
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

static const char *confine(const void *context)
{
    const struct cell *cell = context;
    int namespaces = CLONE_NEWPID | CLONE_NEWIPC | (cell->is_online ? 0 : CLONE_NEWNET);
    if (unshare(namespaces) < 0 || fork_and_follow() < 0)
        return "make namespaces";
    const char *failed = furnish(cell);
    if (failed)
        return failed;
    if (setns(USERNS_FD, CLONE_NEWUSER) < 0 || close(USERNS_FD) < 0 || spawn_become_user(0) < 0 ||
        prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return "give up root";
    return NULL;
}

/* ---- In the agent ---- */

static const char *path_in(struct workshop *workshop, const char *name)
{
    return arena_printf(&workshop->arena, "%s/%s", workshop->dir, name);
}

int workshop_configure(struct workshop *workshop, const char *name, const char *text,
                       struct error *err)
{
    const char *path = path_in(workshop, arena_printf(&workshop->arena, "etc/%s", name));
    if (file_publish(path, text, 0644, err) < 0)
        return -1;
    return chmod(path, 0644) < 0 ? error_system(err, "share %s", path) : 0;
}

static int make_folders(struct workshop *workshop, struct error *err)
{
    static const char *const folders[] = { "root", "etc", "etc/ssl", "etc/ssl/certs" };
    for (size_t i = 0; i < ARRAY_LEN(folders); i++) {
        const char *path = path_in(workshop, folders[i]);
        if (mkdir(path, 0755) < 0 || chmod(path, 0755) < 0)
            return error_system(err, "make %s", path);
    }
    if (workshop_configure(workshop, "passwd", "root:x:0:0::" WORKSHOP_DISK ":/\n", err) < 0)
        return -1;
    return workshop_configure(workshop, "resolv.conf", "nameserver " NETWORK_RESOLVER_ADDRESS "\n",
                              err);
}

static int make_disk(struct workshop *workshop, struct error *err)
{
    const char *image = path_in(workshop, "disk.img");
    if (image_create_ext4(workshop->host->paths.node_dir, image,
                          workshop->record.resources.disk_mib, workshop->patience, err) < 0 ||
        mount_ext4_privately(image, &workshop->disk, err) < 0)
        return -1;
    if (fchownat(workshop->disk.root, ".", USERNS_HOST_BASE, USERNS_HOST_BASE, 0) < 0)
        return error_system(err, "hand the workshop's disk over");
    return 0;
}

static int equip(struct workshop *workshop, const struct egress_policy *egress, struct error *err)
{
    const struct resources *resources = &workshop->record.resources;
    const struct cgroup_limits limits = { resources->cpu_count, resources->memory_mib,
                                          resources->max_processes };
    if (mkdir(workshop->dir, 0700) < 0)
        return error_system(err, "make a workshop's folder");
    if (instance_record_write(workshop->dir, &workshop->record, false, err) < 0 ||
        cgroup_create(&workshop->record.cgroup, &limits, err) < 0 ||
        network_create(workshop->host->network, workshop->id, NETWORK_VETH, egress, err) < 0 ||
        userns_open(&workshop->userns, err) < 0 || make_folders(workshop, err) < 0)
        return -1;
    return make_disk(workshop, err);
}

struct workshop *workshop_open(struct instance_host *host, const struct resources *resources,
                               const struct egress_policy *egress, struct patience patience,
                               struct error *err)
{
    if (admission_reserve(&host->admission, resources->disk_mib, err) < 0)
        return NULL;

    auto_workshop struct workshop *workshop = xmalloc(sizeof *workshop);
    *workshop = (struct workshop){
        host,
        patience,
        .record = { .runtime = "workshop", .resources = *resources },
        .disk.root = -1,
        .userns = -1,
    };
    random_hex(workshop->id, sizeof workshop->id - 1);
    workshop->dir = arena_printf(&workshop->arena, "%s/%s", host->instances_dir, workshop->id);
    cgroup_name_child(&host->cgroup_parent,
                      arena_printf(&workshop->arena, "paddock-%s", workshop->id),
                      &workshop->record.cgroup);
    return equip(workshop, egress, err) < 0 ? NULL : TAKE(workshop);
}

void workshop_release(struct workshop **holder)
{
    struct workshop *workshop = TAKE(*holder);
    if (!workshop)
        return;

    struct instance_host *host = workshop->host;
    struct error err;
    fd_release(&workshop->disk.root);
    fd_release(&workshop->userns);
    if (instance_remove(host->instances_dir, workshop->id, host->network, &err) < 0)
        log_error("%s", err.message);
    admission_return(&host->admission, workshop->record.resources.disk_mib);
    arena_release(&workshop->arena);
    free(workshop);
}

int workshop_create(struct workshop *workshop, const char *name, int *out, struct error *err)
{
    auto_fd int fd =
        openat(workshop->disk.root, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || fchown(fd, USERNS_HOST_BASE, USERNS_HOST_BASE) < 0)
        return error_system(err, "create %s in a workshop", name);
    *out = fd_take(&fd);
    return 0;
}

static const char *path_of_fd(struct workshop *workshop, int fd)
{
    return arena_printf(&workshop->arena, "/proc/self/fd/%d", fd);
}

int workshop_export(struct workshop *workshop, const char *name, const char *path,
                    struct error *err)
{
    struct stat file;
    auto_fd int fd = openat(workshop->disk.root, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &file) < 0 || !S_ISREG(file.st_mode))
        return error_set(err, ERR_INTERNAL, "the workshop has made no file %s", name);
    return image_copy(path_of_fd(workshop, fd), path, 0444, workshop->patience, err);
}

int workshop_run(struct workshop *workshop, const struct workshop_job *job, struct error *err)
{
    size_t count = 1;
    while (job->argv[count])
        count++;
    const char **argv = arena_memdup(&workshop->arena, job->argv, (count + 1) * sizeof *argv);
    argv[0] = strrchr(job->argv[0], '/');

    auto_fd int output = memfd_create("output", MFD_CLOEXEC);
    if (output < 0)
        return error_system(err, "make room for a program's output");
    auto_free char *netns = network_namespace_path(workshop->host->network, workshop->id);
    const struct cell cell = { workshop->disk.device, job->argv[0], argv[0], job->is_online };
    const struct spawn spawn = {
        .argv = argv,
        .dir = workshop->dir,
        .patience = workshop->patience,
        .cgroup = &workshop->record.cgroup,
        .netns = netns,
        .prepare = confine,
        .context = &cell,
        .fds = &workshop->userns,
        .fd_count = 1,
        .output_fd = output,
        .output_max_bytes = MAX_OUTPUT_BYTES,
        .text = job->text,
    };
    if (spawn_run(&spawn, err) < 0)
        return -1;
    if (!job->output)
        return 0;
    return file_read(AT_FDCWD, path_of_fd(workshop, output), MAX_OUTPUT_BYTES, job->output, err);
}
