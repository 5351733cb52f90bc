#include "runtime/runsc.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>

#include "base/fd.h"
#include "base/file.h"
#include "runtime/oci.h"

#define MAX_ARGS 32
#define MEMINFO "meminfo"

static const char *const flags[] = {
    "--root",
    RUNSC_STATE,
    "--panic-log",
    RUNTIME_CRASH_LOG,
    "--ignore-cgroups",    /* it starts in ours */
    "--directfs=false",    /* so the sandbox runs as nobody, and cannot open host files at all */
    "--overlay2=none",     /* paddock-boot makes the overlay, with a size */
    "--network=sandbox",   /* gVisor's own network stack */
    "--net-disconnect-ok", /* a checkpoint resets outside connections instead of failing */
    "--net-raw",           /* for ping; the packets meet the same filter as any */
    NULL,
};

/* Root's usual ones. They mean something only to gVisor's kernel. */
static const char *const capabilities[] = {
    "CAP_AUDIT_WRITE",
    "CAP_CHOWN",
    "CAP_DAC_OVERRIDE",
    "CAP_DAC_READ_SEARCH",
    "CAP_FOWNER",
    "CAP_FSETID",
    "CAP_IPC_LOCK",
    "CAP_IPC_OWNER",
    "CAP_KILL",
    "CAP_MKNOD",
    "CAP_NET_ADMIN",
    "CAP_NET_BIND_SERVICE",
    "CAP_NET_RAW",
    "CAP_SETFCAP",
    "CAP_SETGID",
    "CAP_SETPCAP",
    "CAP_SETUID",
    "CAP_SYS_ADMIN",
    "CAP_SYS_CHROOT",
    "CAP_SYS_NICE",
    "CAP_SYS_PTRACE",
    "CAP_SYS_RESOURCE",
    NULL,
};

static const char **append_words(const char **end, const char *const *words)
{
    while (words && *words)
        *end++ = *words++;
    return end;
}

int runsc_call(const struct gvisor *gvisor, const struct machine *machine, const char *const *words,
               const char *const *operands, struct spawn how, struct error *err)
{
    const char *argv[MAX_ARGS] = { gvisor->runsc };
    const char **end = append_words(append_words(argv + 1, flags), words);
    *end++ = RUNSC_NAME;
    append_words(end, operands);

    how.argv = argv;
    how.dir = machine->dir;
    return spawn_run(&how, err);
}

/* A bind mount that these annotations describe becomes a tmpfs whose pages lie in a file. */
static void add_disk(json_t *config, const struct machine *machine)
{
    auto_free char *source = xasprintf("%s/" RUNSC_DISK, machine->dir);
    auto_free char *options = xasprintf("rw,size=%" PRIu64, machine->resources.disk_mib * MIB);

    oci_add_mount(config, "/.paddock", "bind", source, options);
    oci_annotate(config, "dev.gvisor.spec.mount.disk.source", source);
    oci_annotate(config, "dev.gvisor.spec.mount.disk.type", "tmpfs");
    oci_annotate(config, "dev.gvisor.spec.mount.disk.share", "container");
    oci_annotate(config, "dev.gvisor.spec.mount.disk.options", options);
}

static int write_bundle(const struct machine *machine, const struct launch *launch,
                        const char *netns, struct error *err)
{
    auto_free char *max_tasks =
        xasprintf("%" PRIu32, machine->resources.max_processes + GUEST_SPARE_TASKS);
    const char *args[] = { "paddock-boot",   "enter",           max_tasks,
                           GUEST_PATH,       "--secret-hash",   launch->secret_hash,
                           "--provide-sudo", "--share-session", NULL };
    auto_free char *shm_options =
        xasprintf("mode=1777,size=%" PRIu64, machine->resources.memory_mib * MIB / 2);
    json_auto_t *config = oci_config_new(launch->hostname, args, capabilities);

    json_object_set(json_object_get(config, "root"), "readonly", json_true());
    oci_annotate(config, "dev.gvisor.spec.rootfs.type", "erofs");
    oci_annotate(config, "dev.gvisor.spec.rootfs.source", launch->root_image);
    add_disk(config, machine);
    oci_add_mount(config, "/dev/shm", "tmpfs", "shm", shm_options);
    oci_add_namespace(config, "network", netns);
    return oci_write(config, machine, err);
}

static int write_meminfo(const struct machine *machine, struct error *err)
{
    auto_free char *path = xasprintf("%s/" MEMINFO, machine->dir);
    auto_fd int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd < 0 ||
        dprintf(fd, "MemTotal: %" PRIu64 " kB\n", machine->resources.memory_mib * KIB) < 0)
        return error_system(err, "write %s", path);
    return 0;
}

/* Narrows the caller's CPUs to `count`, beginning where the scheduler has put it. */
static int keep_cpus(uint32_t count)
{
    cpu_set_t allowed, kept;
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return -1;

    CPU_ZERO(&kept);
    size_t first = (size_t)MAX(sched_getcpu(), 0);
    for (size_t i = 0; i < CPU_SETSIZE && (uint32_t)CPU_COUNT(&kept) < count; i++) {
        if (CPU_ISSET((first + i) % CPU_SETSIZE, &allowed))
            CPU_SET((first + i) % CPU_SETSIZE, &kept);
    }
    return sched_setaffinity(0, sizeof kept, &kept);
}

/* gVisor tells its guests the memory and the CPUs that runsc saw when it started. */
static const char *show_small_host(const void *context)
{
    const struct machine *machine = context;

    if (mount(MEMINFO, "/proc/meminfo", NULL, MS_BIND, NULL) < 0)
        return "replace /proc/meminfo";
    if (keep_cpus(machine->resources.cpu_count) < 0)
        return "narrow the CPU affinity";
    /* runsc takes a file in here as proof that it is about to seize the host's own network, but
     * new kernels show that file in every namespace. We have just entered the sandbox's. */
    if (mount("tmpfs", "/proc/sys/net", "tmpfs", MS_RDONLY, NULL) < 0)
        return "cover /proc/sys/net";
    return NULL;
}

int runsc_launch(const struct gvisor *gvisor, const struct machine *machine,
                 const struct launch *launch, const char *const *words, struct spawn how,
                 struct error *err)
{
    auto_free char *netns = network_namespace_path(machine->network, machine->id);
    auto_free char *root = xasprintf("%s/" OCI_ROOT, machine->dir);
    auto_free char *disk = xasprintf("%s/" RUNSC_DISK, machine->dir);
    if (folder_make(root, 0755, err) < 0 || folder_make(disk, 0700, err) < 0 ||
        write_meminfo(machine, err) < 0 || write_bundle(machine, launch, netns, err) < 0)
        return -1;

    how.patience = launch->patience;
    how.cgroup = machine->cgroup;
    how.netns = netns;
    how.console = machine->console;
    how.prepare = show_small_host;
    how.context = machine;
    if (runsc_call(gvisor, machine, words, NULL, how, err) < 0)
        return -1;
    return cgroup_unpin(machine->cgroup, err);
}
