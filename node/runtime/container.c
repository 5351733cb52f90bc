#include "runtime/container.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/log.h"
#include "base/thread.h"
#include "disk/image.h"
#include "disk/mount.h"
#include "process/spawn.h"
#include "runtime/devices.h"
#include "runtime/oci.h"
#include "runtime/seccomp.h"
#include "runtime/userns.h"
#include "wire/guest.h"

/* In the machine's folder. */
#define IMAGE_FILE "disk.img"
#define DISK_DIR "disk"
#define GUEST_DIR "guest"
#define PID_FILE "pid"

/* Where the engine sees that folder: the container's root may be unable to enter those above it. */
#define BUNDLE "/tmp"

static const struct engine {
    const char *name;
    const char *no_cgroups_flag; /* it starts in ours */
    bool mounts_in_proc;
} engines[] = {
    { "crun", "--cgroup-manager=disabled", .mounts_in_proc = true },
    { "runc", "--rootless=true" }, /* lets it go on without */
};

struct container {
    struct runtime runtime;
    struct runtime_config config;
    const struct engine *engine;
    char *engine_path;
    int userns;
    pthread_mutex_t copying;
    bool has_copied_guest;
};

static const char *const capabilities[] = {
    "CAP_AUDIT_WRITE", "CAP_CHOWN",      "CAP_DAC_OVERRIDE", "CAP_FOWNER",
    "CAP_FSETID",      "CAP_KILL",       "CAP_SETFCAP",      "CAP_SETGID",
    "CAP_SETUID",      "CAP_SYS_CHROOT", "CAP_SYS_PTRACE",   NULL,
};

/* What tells of the host, or of other sandboxes. */
static const char *const masked_paths[] = {
    "/proc/acpi",
    "/proc/kallsyms",
    "/proc/kcore",
    "/proc/keys",
    "/proc/partitions",
    "/proc/diskstats",
    "/proc/scsi",
    "/proc/timer_list",
    "/proc/fs",
    "/sys/firmware",
    "/sys/fs",
    "/sys/devices/virtual/block",
    "/sys/devices/virtual/powercap",
    NULL,
};

static const char *const read_only_paths[] = {
    "/proc/bus", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger", NULL,
};

static struct container *container_of(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct container, runtime);
}

static const char *path_in(struct arena *arena, const struct machine *machine, const char *name)
{
    return arena_printf(arena, "%s/%s", machine->dir, name);
}

/* ---- Opening ---- */

static int find_engine(struct container *container, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(engines); i++) {
        container->engine_path = spawn_find_program(engines[i].name);
        container->engine = &engines[i];
        if (container->engine_path)
            return runtime_read_version(&container->runtime, container->engine_path, err);
    }
    return error_set(err, ERR_UNSUPPORTED, "neither crun nor runc is installed");
}

static void container_close(struct runtime *runtime)
{
    struct container *container = container_of(runtime);
    fd_release(&container->userns);
    free(container->engine_path);
    free(container);
}

static struct runtime *container_open(const struct runtime_config *config, const char **remedy,
                                      struct error *err)
{
    struct container *container = xmalloc(sizeof *container);
    *container = (struct container){ .runtime.ops = &container_ops,
                                     .config = *config,
                                     .userns = -1,
                                     .copying = PTHREAD_MUTEX_INITIALIZER };

    if (find_engine(container, err) < 0)
        *remedy = "run `apt-get install crun`";
    else if (mount_check_kernel(err) < 0)
        *remedy = "as root, run `modprobe -a loop erofs ext4 overlay`";
    else if (userns_open(&container->userns, err) < 0)
        *remedy = RUNTIME_USER_NAMESPACE_REMEDY;
    else
        return &container->runtime;

    container_close(&container->runtime);
    return NULL;
}

/* The host's kernel kills the hog or refuses the fork by itself. The margin is for the guest. */
static struct cgroup_limits container_host_limits(const struct resources *resources)
{
    return (struct cgroup_limits){
        .cpu_count = resources->cpu_count,
        .memory_mib = resources->memory_mib + 16,
        .max_tasks = (uint64_t)resources->max_processes + GUEST_SPARE_TASKS,
    };
}

/* ---- Starting ---- */

static int make_owned_folder(const char *path, struct error *err)
{
    if (mkdir(path, 0755) < 0)
        return errno == EEXIST ? 0 : error_system(err, "make %s", path);
    if (chmod(path, 0755) < 0 || chown(path, USERNS_HOST_BASE, USERNS_HOST_BASE) < 0)
        return error_system(err, "hand over %s", path);
    return 0;
}

static int make_image(const struct container *container, const struct machine *machine,
                      const struct launch *launch, const char *image, struct error *err)
{
    if (!launch->saved)
        return image_create_ext4(container->config.node_dir, image, machine->resources.disk_mib,
                                 launch->patience, err);

    auto_free char *saved = xasprintf("%s/" IMAGE_FILE, launch->saved->dir);
    return image_copy(saved, image, 0600, launch->patience, err);
}

static int make_root(const struct container *container, const struct machine *machine,
                     const struct launch *launch, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    const char *image = path_in(&arena, machine, IMAGE_FILE);
    const char *upper = path_in(&arena, machine, DISK_DIR "/upper");
    const char *work = path_in(&arena, machine, DISK_DIR "/work");

    auto_free char *lower = mount_root(container->config.node_dir, launch->template->id,
                                       launch->root_image, container->userns, err);
    if (!lower || make_image(container, machine, launch, image, err) < 0 ||
        mount_ext4(image, path_in(&arena, machine, DISK_DIR), err) < 0 ||
        make_owned_folder(upper, err) < 0 || make_owned_folder(work, err) < 0)
        return -1;
    return mount_overlay(lower, upper, work, path_in(&arena, machine, OCI_ROOT), err);
}

/* A copy, so that an upgrade does not write over a program that runs. */
static int copy_guest(struct container *container, const char *copy, struct patience patience,
                      struct error *err)
{
    WITH_LOCK(&container->copying);
    if (container->has_copied_guest)
        return 0;
    auto_free char *program = xasprintf("%s/paddock-guest", container->config.bin_dir);
    unlink(copy);
    container->has_copied_guest = image_copy(program, copy, 0755, patience, err) == 0;
    return container->has_copied_guest ? 0 : -1;
}

/* By a hard link, so that all share its pages. */
static int install_guest(struct container *container, const struct machine *machine,
                         struct patience patience, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    const char *copy = arena_printf(&arena, "%s/paddock-guest", container->config.node_dir);
    if (make_owned_folder(path_in(&arena, machine, GUEST_DIR), err) < 0 ||
        copy_guest(container, copy, patience, err) < 0)
        return -1;
    if (link(copy, path_in(&arena, machine, GUEST_DIR "/paddock-guest")) < 0)
        return error_system(err, "give the sandbox its guest");
    return 0;
}

static json_t *id_mapping(void)
{
    return json_pack("[{si si si}]", "containerID", 0, "hostID", USERNS_HOST_BASE, "size",
                     USERNS_ID_COUNT);
}

/* Programs tell a new boot by this id, so each start has its own instead of the host's. */
static int add_boot_id(json_t *config, const struct machine *machine, struct error *err)
{
    auto_buffer struct buffer uuid = { 0 };
    if (file_read(AT_FDCWD, "/proc/sys/kernel/random/uuid", KIB, &uuid, err) < 0)
        return -1;

    auto_free char *path = xasprintf("%s/boot_id", machine->dir);
    auto_fd int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0444);
    if (fd < 0 || fchmod(fd, 0444) < 0)
        return error_system(err, "create %s", path);

    oci_add_mount(config, "/proc/sys/kernel/random/boot_id", "bind", BUNDLE "/boot_id", "bind,ro");
    return fd_write_all(fd, uuid.data, uuid.len, NO_DEADLINE, err);
}

/* The guest's folder is read-only inside, so the engine could not make the mount point. */
static int add_memory_events(json_t *config, const struct machine *machine, struct error *err)
{
    auto_free char *source = cgroup_oom_file(machine->cgroup);
    auto_free char *point =
        xasprintf("%s/" GUEST_DIR "/%s", machine->dir, basename(GUEST_MEMORY_EVENTS));
    if (mknod(point, S_IFREG | 0444, 0) < 0)
        return error_system(err, "create %s", point);
    oci_add_mount(config, GUEST_MEMORY_EVENTS, "bind", source, "bind,ro,nosuid,nodev,noexec");
    return 0;
}

static int write_bundle(const struct engine *engine, const struct machine *machine,
                        const struct launch *launch, struct error *err)
{
    /* It keeps the network namespace that the engine starts in, and has no rights over it. */
    static const char *const namespaces[] = { "user", "mount", "pid", "ipc", "uts", "cgroup" };

    const char *args[] = { GUEST_PATH, "--secret-hash", launch->secret_hash, NULL };
    auto_free char *shm_options =
        xasprintf("nosuid,nodev,mode=1777,size=%" PRIu64 "m", machine->resources.memory_mib / 2);
    json_auto_t *config = oci_config_new(launch->hostname, args, capabilities);

    for (size_t i = 0; i < ARRAY_LEN(namespaces); i++)
        oci_add_namespace(config, namespaces[i], NULL);
    oci_add_mount(config, "/proc", "proc", "proc", "nosuid,nodev,noexec");
    oci_add_mount(config, "/dev", "tmpfs", "tmpfs", "nosuid,mode=755,size=1m");
    oci_add_mount(config, "/dev/pts", "devpts", "devpts",
                  "nosuid,noexec,newinstance,ptmxmode=0666,mode=0620,gid=5,max=256");
    oci_add_mount(config, "/dev/shm", "tmpfs", "shm", shm_options);
    oci_add_mount(config, "/sys", "bind", BUNDLE "/sys", "bind,ro,nosuid,nodev,noexec");
    oci_add_mount(config, "/.paddock", "bind", BUNDLE "/" GUEST_DIR, "bind,ro,nosuid,nodev");
    oci_set_linux(config, "uidMappings", id_mapping());
    oci_set_linux(config, "gidMappings", id_mapping());
    oci_set_linux(config, "maskedPaths", oci_strings(masked_paths));
    oci_set_linux(config, "readonlyPaths", oci_strings(read_only_paths));
    oci_set_linux(config, "seccomp", seccomp_profile_new());
    if (add_memory_events(config, machine, err) < 0 ||
        devices_apply(config, launch->devices, err) < 0 ||
        (engine->mounts_in_proc && add_boot_id(config, machine, err) < 0))
        return -1;
    return oci_write(config, machine, err);
}

static int set_sysctl(const char *path, const char *value)
{
    auto_fd int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd < 0 || write(fd, value, strlen(value)) < 0 ? -1 : 0;
}

/* Does what the container has no right to, from inside its network namespace. */
static const char *prepare_engine(UNUSED const void *context)
{
    if (set_sysctl("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0") < 0 ||
        set_sysctl("/proc/sys/net/ipv4/ping_group_range", "0 2147483647") < 0)
        return "allow low ports and ping";
    /* The guest needs a turn during a fork bomb, and cannot take one. Its jobs do not inherit it.
     */
    setpriority(PRIO_PROCESS, 0, PRIO_MIN);
    if (chmod(".", 0711) < 0 || mount(".", BUNDLE, NULL, MS_BIND | MS_REC, NULL) < 0 ||
        chdir(BUNDLE) < 0)
        return "move the bundle";
    if (mkdir("sys", 0755) < 0 ||
        mount("sysfs", "sys", "sysfs", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
        return "mount sysfs";

    /* runc leaves cgroups alone only if it cannot write them, and crun refuses a hybrid layout. */
    struct mount_attr read_only = { .attr_set = MOUNT_ATTR_RDONLY };
    umount2(CGROUP_ROOT "/unified", MNT_DETACH);
    if (mount_setattr(AT_FDCWD, CGROUP_ROOT, AT_RECURSIVE, &read_only, sizeof read_only) < 0)
        return "protect the cgroups";
    return NULL;
}

static int container_start(struct runtime *runtime, const struct machine *machine,
                           const struct launch *launch, pid_t *pid, struct error *err)
{
    struct container *container = container_of(runtime);
    if (make_root(container, machine, launch, err) < 0 ||
        install_guest(container, machine, launch->patience, err) < 0 ||
        write_bundle(container->engine, machine, launch, err) < 0)
        return -1;

    const char *argv[] = {
        container->engine_path,
        "--root=" BUNDLE "/state",
        container->engine->no_cgroups_flag,
        "run",
        "--detach",
        "--no-new-keyring",
        "--pid-file=" PID_FILE,
        machine->id,
        NULL,
    };
    auto_free char *netns = network_namespace_path(machine->network, machine->id);
    struct spawn spawn = {
        .argv = argv,
        .dir = machine->dir,
        .patience = launch->patience,
        .cgroup = machine->cgroup,
        .netns = netns,
        .prepare = prepare_engine,
        .console = machine->console,
    };
    if (spawn_run(&spawn, err) < 0)
        return -1;
    return runtime_read_pid(machine, PID_FILE, pid, err);
}

/* ---- The rest of its life ---- */

static int flush_disk(const struct machine *machine, struct error *err)
{
    auto_free char *path = xasprintf("%s/" DISK_DIR, machine->dir);
    return mount_settle_ext4(path, err);
}

/* This is a container's pause, so its files must outlast the host from here on. But a deadline
 * must stop it even when its disk has failed. */
static int container_freeze(UNUSED struct runtime *runtime, const struct machine *machine,
                            struct error *err)
{
    if (cgroup_freeze(machine->cgroup, err) < 0)
        return -1;
    if (flush_disk(machine, err) < 0)
        log_error("instance %s: %s", machine->id, err->message);
    return 0;
}

static int container_thaw(UNUSED struct runtime *runtime, const struct machine *machine,
                          struct error *err)
{
    return cgroup_thaw(machine->cgroup, err);
}

static int container_save(UNUSED struct runtime *runtime, const struct machine *machine,
                          const char *dir, UNUSED bool memory, struct patience patience,
                          struct error *err)
{
    auto_arena struct arena arena = { 0 };
    if (cgroup_freeze(machine->cgroup, err) < 0 || flush_disk(machine, err) < 0)
        return -1;
    return image_copy(path_in(&arena, machine, IMAGE_FILE),
                      arena_printf(&arena, "%s/" IMAGE_FILE, dir), 0600, patience, err);
}

static int container_clean(const struct machine *machine, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    if (mount_remove(path_in(&arena, machine, OCI_ROOT), err) < 0)
        return -1;
    return mount_remove(path_in(&arena, machine, DISK_DIR), err);
}

/* After a reboot, the next mount replays the journal. */
static int container_salvage(const struct machine *machine, const char *dir, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    if (container_clean(machine, err) < 0)
        return -1;
    if (link(path_in(&arena, machine, IMAGE_FILE), arena_printf(&arena, "%s/" IMAGE_FILE, dir)) < 0)
        return error_system(err, "keep the sandbox's disk");
    return 0;
}

static uint64_t container_disk_bytes(const struct machine *machine)
{
    auto_free char *path = xasprintf("%s/" DISK_DIR, machine->dir);
    struct statvfs disk;
    return statvfs(path, &disk) < 0 ? 0 : (uint64_t)(disk.f_blocks - disk.f_bfree) * disk.f_frsize;
}

const struct runtime_ops container_ops = {
    .name = "container",
    .shares_kernel = true,
    .device = NETWORK_VETH,
    .open = container_open,
    .close = container_close,
    .host_limits = container_host_limits,
    .start = container_start,
    .freeze = container_freeze,
    .thaw = container_thaw,
    .save = container_save,
    .salvage = container_salvage,
    .disk_bytes = container_disk_bytes,
    .clean = container_clean,
};
