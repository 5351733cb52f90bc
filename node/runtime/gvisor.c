#include "runtime/gvisor.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "disk/admission.h"
#include "disk/image.h"
#include "runtime/oci.h"
#include "runtime/runsc.h"

#define OLDEST_RELEASE 20240729
#define LAYER_FILE "layer.tar"
#define PID_FILE "pid"

/* Files in the machine's folder, made before the step that they name and removed once it is undone.
 */
#define MARK_PAUSED "paused"   /* gVisor's kernel */
#define MARK_STOPPED "stopped" /* the processes inside, by paddock-boot */

static struct gvisor *gvisor_of(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct gvisor, runtime);
}

/* ---- Opening ---- */

/* Versions look like "release-20250101.0" or "0.0~20240729.0". */
static long release_date(const char *version)
{
    const char *date = strstr(version, "20");
    return date ? strtol(date, NULL, 10) : 0;
}

/* The cached one comes first: it does not change under paused sandboxes when the host is updated.
 */
static int find_runsc(struct gvisor *gvisor, const char *cache_dir, struct error *err)
{
    gvisor->runsc = xasprintf("%s/tools/runsc", cache_dir);
    if (access(gvisor->runsc, X_OK) < 0) {
        free(gvisor->runsc);
        gvisor->runsc = spawn_find_program("runsc");
    }
    if (!gvisor->runsc)
        return error_set(err, ERR_UNSUPPORTED, "runsc is neither in %s/tools nor on PATH",
                         cache_dir);

    if (runtime_read_version(&gvisor->runtime, gvisor->runsc, err) < 0)
        return -1;
    if (release_date(gvisor->runtime.version) < OLDEST_RELEASE)
        return error_set(err, ERR_UNSUPPORTED, "%s is older than %d", gvisor->runtime.version,
                         OLDEST_RELEASE);
    return 0;
}

static int load_program(const char *bin_dir, const char *name, int *out, struct error *err)
{
    auto_free char *path = xasprintf("%s/%s", bin_dir, name);
    auto_fd int file = open(path, O_RDONLY | O_CLOEXEC);
    auto_fd int copy = file < 0 ? -1 : memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (copy < 0)
        return error_system(err, "load %s", path);

    ssize_t copied = 0;
    while ((copied = sendfile(copy, file, NULL, 16 * MIB)) > 0)
        ;
    if (copied < 0 || fcntl(copy, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) < 0)
        return error_system(err, "load %s", path);

    auto_free char *link = xasprintf("/proc/self/fd/%d", copy);
    *out = open(link, O_RDONLY | O_CLOEXEC);
    return *out < 0 ? error_system(err, "load %s", path) : 0;
}

static void gvisor_close(struct runtime *runtime)
{
    struct gvisor *gvisor = gvisor_of(runtime);
    fd_release(&gvisor->boot_fd);
    fd_release(&gvisor->guest_fd);
    free(gvisor->runsc);
    free(gvisor);
}

static struct runtime *gvisor_open(const struct runtime_config *config, const char **remedy,
                                   struct error *err)
{
    struct gvisor *gvisor = xmalloc(sizeof *gvisor);
    *gvisor = (struct gvisor){ .runtime.ops = &gvisor_ops, .boot_fd = -1, .guest_fd = -1 };

    if (find_runsc(gvisor, config->cache_dir, err) < 0)
        *remedy = "run 'sudo paddock prepare'";
    else if (runtime_check_user_namespaces(err) < 0)
        *remedy = RUNTIME_USER_NAMESPACE_REMEDY;
    else if (load_program(config->bin_dir, "paddock-boot", &gvisor->boot_fd, err) < 0 ||
             load_program(config->bin_dir, "paddock-guest", &gvisor->guest_fd, err) < 0)
        *remedy = "keep paddock-boot and paddock-guest beside paddock-node";
    else
        return &gvisor->runtime;

    gvisor_close(&gvisor->runtime);
    return NULL;
}

/* Reaching either limit on the host ends the whole sandbox, so the guest must get there first. The
 * margin covers gVisor's kernel, a host process for each guest one, and how far a hog can run
 * between two looks of the guest. */
static struct cgroup_limits gvisor_host_limits(const struct resources *resources)
{
    return (struct cgroup_limits){
        .cpu_count = resources->cpu_count,
        .memory_mib =
            resources->memory_mib + resources->memory_mib / 4 + resources->max_processes / 2 + 256,
        .max_tasks = ((uint64_t)resources->max_processes + GUEST_SPARE_TASKS) * 6 + 512,
    };
}

/* ---- Freezing ---- */

static bool has_mark(const struct machine *machine, const char *mark)
{
    auto_free char *path = xasprintf("%s/%s", machine->dir, mark);
    return access(path, F_OK) == 0;
}

static int set_mark(const struct machine *machine, const char *mark, bool set, struct error *err)
{
    auto_free char *path = xasprintf("%s/%s", machine->dir, mark);
    if (!set)
        return file_remove_tree(path, err);

    auto_fd int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return fd < 0 ? error_system(err, "create %s", path) : 0;
}

/* Whoever is given the descriptor holds the lock until it exits. */
static int lock_state(const struct machine *machine, int64_t deadline, int *out, struct error *err)
{
    auto_fd int lock = open(machine->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0)
        return error_system(err, "open %s", machine->dir);
    while (flock(lock, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || deadline_left_ms(deadline) == 0)
            return error_system(err, "wait for an earlier runsc");
        clock_sleep_ms(2);
    }
    *out = fd_take(&lock);
    return 0;
}

/* runsc refuses to enter the state that the sandbox is in, and names that state. It notes the state
 * only after changing it, so one that was killed in between would leave the sandbox stuck. */
static int change_state(struct gvisor *gvisor, const struct machine *machine, const char *verb,
                        const char *refusal, struct error *err)
{
    auto_fd int lock = -1;
    if (lock_state(machine, patience_brief().deadline, &lock, err) < 0)
        return -1;

    struct spawn how = {
        .patience = patience_brief(), .must_finish = true, .fds = &lock, .fd_count = 1
    };
    if (runsc_call(gvisor, machine, WORDS(verb), NULL, how, err) == 0)
        return 0;
    return strstr(err->message, refusal) ? 0 : -1;
}

static int resume_kernel(struct gvisor *gvisor, const struct machine *machine, struct error *err)
{
    if (!has_mark(machine, MARK_PAUSED))
        return 0;
    if (change_state(gvisor, machine, "resume", "in state running", err) < 0)
        return -1;
    return set_mark(machine, MARK_PAUSED, false, err);
}

static int run_boot(struct gvisor *gvisor, const struct machine *machine, const char *verb,
                    struct spawn how, struct error *err)
{
    how.fds = &gvisor->boot_fd;
    how.fd_count = 1;
    return runsc_call(gvisor, machine, WORDS("exec", "--exec-fd=3"), WORDS("paddock-boot", verb),
                      how, err);
}

static int gvisor_freeze(struct runtime *runtime, const struct machine *machine, struct error *err)
{
    if (set_mark(machine, MARK_PAUSED, true, err) < 0)
        return -1;
    return change_state(gvisor_of(runtime), machine, "pause", "in state paused", err);
}

static int gvisor_thaw(struct runtime *runtime, const struct machine *machine, struct error *err)
{
    struct gvisor *gvisor = gvisor_of(runtime);
    struct spawn how = { .patience = patience_brief() };

    if (resume_kernel(gvisor, machine, err) < 0)
        return -1;
    if (has_mark(machine, MARK_STOPPED) && run_boot(gvisor, machine, "continue", how, err) < 0)
        return -1;
    return set_mark(machine, MARK_STOPPED, false, err);
}

/* ---- Saving ---- */

static int pack_layer(struct gvisor *gvisor, const struct machine *machine, int file,
                      struct patience patience, struct error *err)
{
    /* Headers come on top of the data, and the inodes that they stand for took memory. */
    const struct resources *resources = &machine->resources;
    struct spawn how = {
        .patience = patience,
        .output_fd = file,
        .output_max_bytes = (resources->disk_mib + 4 * resources->memory_mib) * MIB,
    };

    if (set_mark(machine, MARK_STOPPED, true, err) < 0 || resume_kernel(gvisor, machine, err) < 0)
        return -1;
    return run_boot(gvisor, machine, "pack", how, err);
}

static int checkpoint(struct gvisor *gvisor, const struct machine *machine, const char *dir,
                      struct spawn how, struct error *err)
{
    return runsc_call(
        gvisor, machine,
        WORDS("checkpoint", "--leave-running", "--compression=none", "--image-path", dir), NULL,
        how, err);
}

static const char *mount_tiny_disk(UNUSED const void *context)
{
    return mount("tmpfs", OCI_ROOT, "tmpfs", 0, "size=4k") < 0 ? "mount a tmpfs" : NULL;
}

/* gVisor resets outside connections in the middle of a checkpoint. That changes epoll's lists after
 * a part of them is saved, and a restored program then gets events for descriptors that it has
 * closed. So a first checkpoint does the resetting, and runs out of room before it gets to memory.
 */
static int reset_connections(struct gvisor *gvisor, const struct machine *machine,
                             struct patience patience, struct error *err)
{
    struct spawn how = { .patience = patience, .prepare = mount_tiny_disk };

    /* The failure takes several forms. Any that is not the expected one will come again. */
    if (checkpoint(gvisor, machine, OCI_ROOT, how, err) == 0)
        return 0;
    return strstr(err->message, "checkpoint failed") ? 0 : -1;
}

static int save_memory(struct gvisor *gvisor, const struct machine *machine, const char *dir,
                       struct patience patience, struct error *err)
{
    /* Paused, so that it opens no connection between the two checkpoints. */
    if (!has_mark(machine, MARK_PAUSED) && gvisor_freeze(&gvisor->runtime, machine, err) < 0)
        return -1;
    if (reset_connections(gvisor, machine, patience, err) < 0)
        return -1;
    if (checkpoint(gvisor, machine, dir, (struct spawn){ .patience = patience }, err) == 0)
        return 0;

    /* runsc may report a full disk as a stack trace. */
    uint64_t free_mib = 0;
    if (err->code == ERR_INTERNAL && disk_free_mib(dir, &free_mib, err) == 0 && free_mib == 0)
        return error_set(err, ERR_NO_SPACE, "no space left on the node's disk");
    return -1;
}

static int gvisor_save(struct runtime *runtime, const struct machine *machine, const char *dir,
                       bool memory, struct patience patience, struct error *err)
{
    if (memory)
        return save_memory(gvisor_of(runtime), machine, dir, patience, err);

    auto_free char *path = xasprintf("%s/" LAYER_FILE, dir);
    auto_fd int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return error_system(err, "create the disk's archive");
    return pack_layer(gvisor_of(runtime), machine, file, patience, err);
}

static uint64_t gvisor_disk_bytes(const struct machine *machine)
{
    auto_free char *path =
        xasprintf("%s/" RUNSC_DISK "/.gvisor.filestore." RUNSC_NAME, machine->dir);
    return image_used_bytes(path);
}

/* ---- Starting ---- */

static int restore(struct gvisor *gvisor, const struct machine *machine,
                   const struct launch *launch, struct error *err)
{
    if (!text_equal(launch->saved->runtime_version, gvisor->runtime.version))
        return error_set(err, ERR_CONFLICT, "it was saved by %s, and this node has %s",
                         launch->saved->runtime_version, gvisor->runtime.version);
    return runsc_launch(
        gvisor, machine, launch,
        WORDS("restore", "--detach", "--pid-file", PID_FILE, "--image-path", launch->saved->dir),
        (struct spawn){ 0 }, err);
}

/* Only gVisor can read the disk in a checkpoint, so the sandbox comes back for long enough to pack
 * it. runsc takes the addresses off the link that it uses, which is why the network is made anew.
 */
static int extract_layer(struct gvisor *gvisor, const struct machine *machine,
                         const struct launch *launch, int file, struct error *err)
{
    const struct egress_policy off = { .off = true };
    if (network_set_egress(machine->network, machine->id, &off, err) < 0 ||
        restore(gvisor, machine, launch, err) < 0 ||
        pack_layer(gvisor, machine, file, launch->patience, err) < 0 ||
        cgroup_kill(machine->cgroup, err) < 0)
        return -1;

    const char *const leftovers[] = { RUNSC_STATE, RUNSC_DISK, MARK_STOPPED };
    for (size_t i = 0; i < ARRAY_LEN(leftovers); i++) {
        auto_free char *path = xasprintf("%s/%s", machine->dir, leftovers[i]);
        if (file_remove_tree(path, err) < 0)
            return -1;
    }
    return network_create(machine->network, machine->id, gvisor_ops.device, launch->egress, err);
}

/* A read-only tar file of the writable layer to begin with, which is empty for a new disk. */
static int open_layer(struct gvisor *gvisor, const struct machine *machine,
                      const struct launch *launch, int *out, struct error *err)
{
    if (launch->saved) {
        auto_free char *path = xasprintf("%s/" LAYER_FILE, launch->saved->dir);
        if ((*out = open(path, O_RDONLY | O_CLOEXEC)) >= 0)
            return 0;
        if (errno != ENOENT)
            return error_system(err, "open the saved disk");
    }

    auto_free char *path = xasprintf("%s/" LAYER_FILE, machine->dir);
    auto_fd int writer = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    auto_fd int reader = open(path, O_RDONLY | O_CLOEXEC);
    if (writer < 0 || reader < 0 || unlink(path) < 0)
        return error_system(err, "create %s", path);
    if (launch->saved && extract_layer(gvisor, machine, launch, writer, err) < 0)
        return -1;
    *out = fd_take(&reader);
    return 0;
}

static int boot(struct gvisor *gvisor, const struct machine *machine, const struct launch *launch,
                struct error *err)
{
    auto_fd int layer = -1;
    if (open_layer(gvisor, machine, launch, &layer, err) < 0)
        return -1;

    /* The numbers inside are those of boot/boot.h. */
    const int fds[] = { gvisor->guest_fd, layer, gvisor->boot_fd };
    return runsc_launch(gvisor, machine, launch,
                        WORDS("run", "--detach", "--pid-file", PID_FILE, "--pass-fd=3:3",
                              "--pass-fd=4:4", "--exec-fd=5"),
                        (struct spawn){ .fds = fds, .fd_count = ARRAY_LEN(fds) }, err);
}

static int gvisor_start(struct runtime *runtime, const struct machine *machine,
                        const struct launch *launch, pid_t *pid, struct error *err)
{
    if ((launch->restore_memory ? restore : boot)(gvisor_of(runtime), machine, launch, err) < 0)
        return -1;
    return runtime_read_pid(machine, PID_FILE, pid, err);
}

const struct runtime_ops gvisor_ops = {
    .name = "gvisor",
    .saves_memory = true,
    .is_restless = true, /* systrap retunes itself on a timer */
    .device = NETWORK_VETH,
    .open = gvisor_open,
    .close = gvisor_close,
    .host_limits = gvisor_host_limits,
    .start = gvisor_start,
    .freeze = gvisor_freeze,
    .thaw = gvisor_thaw,
    .save = gvisor_save,
    .disk_bytes = gvisor_disk_bytes,
};
