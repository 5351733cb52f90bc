#include "runtime/microvm/microvm.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/id.h"
#include "base/text.h"
#include "disk/image.h"
#include "runtime/microvm/accelerator.h"
#include "runtime/microvm/booted.h"
#include "runtime/microvm/jail.h"
#include "runtime/microvm/pages.h"
#include "wire/boot.h"

/* Beside those of booted.h. */
#define DISK_FILE "disk.ext4"
#define PAGES_FILE ARTIFACT_MEMORY_PREFIX ".pages"

#define QEMU_OWN_MIB 128
#define QEMU_OWN_THREADS 96 /* up to 64 do the disks' work */

struct microvm {
    struct runtime runtime;
    struct kit kit;
};

static struct kit *kit_of(struct runtime *runtime)
{
    return &CONTAINER_OF(runtime, struct microvm, runtime)->kit;
}

/* Gives the file `name` of one folder to another. Only for files that never change. */
static int share(const char *from, const char *to, const char *name, struct patience patience,
                 struct error *err)
{
    auto_free char *source = xasprintf("%s/%s", from, name);
    auto_free char *target = xasprintf("%s/%s", to, name);

    if (link(source, target) == 0)
        return 0;
    if (errno == EMLINK || errno == EXDEV)
        return image_copy(source, target, 0444, patience, err);
    return error_system(err, "share the machine's %s", name);
}

static int copy_disk(const char *from, const char *to, struct patience patience, struct error *err)
{
    auto_free char *source = xasprintf("%s/" DISK_FILE, from);
    auto_free char *target = xasprintf("%s/" DISK_FILE, to);
    return image_copy(source, target, 0600, patience, err);
}

/* ---- Opening ---- */

static void microvm_close(struct runtime *runtime)
{
    kit_release(kit_of(runtime));
    free(CONTAINER_OF(runtime, struct microvm, runtime));
}

static struct runtime *microvm_open(const struct runtime_config *config, const char **remedy,
                                    struct error *err)
{
    struct microvm *microvm = xcalloc(1, sizeof *microvm);
    struct runtime *runtime = &microvm->runtime;
    struct kit *kit = &microvm->kit;

    runtime->ops = &microvm_ops;
    if (kit_open(kit, config, remedy, err) < 0) {
        microvm_close(runtime);
        return NULL;
    }
    if (access("/dev/net/tun", F_OK) < 0) {
        *remedy = "run `modprobe tun`";
        error_format(err, ERR_UNSUPPORTED, "/dev/net/tun is missing");
        microvm_close(runtime);
        return NULL;
    }

    struct error no_kvm;
    kit->kvm = accelerator_check_kvm(kit, &no_kvm) == 0;
    if (!kit->kvm)
        runtime->slow_because = arena_strdup(&kit->arena, no_kvm.message);
    snprintf(runtime->version, sizeof runtime->version, "QEMU %s %s, layout %d", kit->series,
             kit->kvm ? "with KVM" : "emulating", QEMU_LAYOUT);
    return runtime;
}

/* The guest cannot exceed its memory or make host processes: these only hold QEMU itself. */
static struct cgroup_limits microvm_host_limits(const struct resources *resources)
{
    uint64_t memory_mib = qemu_memory_mib(resources);
    return (struct cgroup_limits){
        .cpu_count = resources->cpu_count,
        .memory_mib = memory_mib + memory_mib / 64 + QEMU_CODE_CACHE_MIB + QEMU_OWN_MIB,
        .max_tasks = resources->cpu_count + QEMU_OWN_THREADS,
    };
}

/* ---- Starting ---- */

static int restore_saved(const struct qemu_plan *plan, const char *saved, struct error *err)
{
    auto_free char *changed = xasprintf("%s/" PAGES_FILE, saved);
    auto_free char *devices = xasprintf("%s/" BOOTED_DEVICES, saved);
    auto_qemu struct qemu qemu = QEMU_CLOSED;
    auto_pages struct pages pages = PAGES_CLOSED;

    /* Memory comes first, since the devices look at their queues in it. */
    if (share(saved, plan->machine->dir, BOOTED_BASE, plan->patience, err) < 0 ||
        qemu_launch(&qemu, plan, err) < 0 ||
        pages_open(&pages, plan->machine, plan->memory, plan->patience, err) < 0 ||
        pages_restore(&pages, changed, err) < 0 || qmp_load_devices(&qemu.qmp, devices, err) < 0)
        return -1;
    return qmp_call(&qemu.qmp, "cont", err);
}

static int send_order(struct qemu *qemu, const struct launch *launch, struct error *err)
{
    struct boot_order order = { .time_ns = clock_unix_ms() * 1000000 };

    random_fill(order.entropy, sizeof order.entropy);
    text_copy(order.secret_hash, sizeof order.secret_hash, launch->secret_hash);
    return fd_write_all(qemu->port, &order, sizeof order, launch->patience.deadline, err);
}

static int restore_booted(const struct qemu_plan *plan, const struct launch *launch,
                          struct error *err)
{
    auto_free char *devices = xasprintf("%s/" BOOTED_DEVICES, plan->machine->dir);
    auto_qemu struct qemu qemu = QEMU_CLOSED;

    if (booted_link(plan, launch->template->id, err) < 0 || qemu_launch(&qemu, plan, err) < 0 ||
        qmp_load_devices(&qemu.qmp, devices, err) < 0 || qmp_call(&qemu.qmp, "cont", err) < 0 ||
        send_order(&qemu, launch, err) < 0)
        return -1;
    return qemu_await_word(&qemu, BOOT_DONE, err);
}

static int open_disk(const struct kit *kit, const struct machine *machine,
                     const struct launch *launch, int *out, struct error *err)
{
    auto_free char *path = xasprintf("%s/" DISK_FILE, machine->dir);

    if ((launch->saved ? copy_disk(launch->saved->dir, machine->dir, launch->patience, err)
                       : image_create_ext4(kit->node_dir, path, machine->resources.disk_mib,
                                           launch->patience, err)) < 0)
        return -1;
    *out = open(path, O_RDWR | O_CLOEXEC);
    return *out < 0 ? error_system(err, "open the sandbox's disk") : 0;
}

static int microvm_start(struct runtime *runtime, const struct machine *machine,
                         const struct launch *launch, pid_t *pid, struct error *err)
{
    auto_free char *base = xasprintf("%s/" BOOTED_BASE, machine->dir);
    auto_fd int disk = -1;
    auto_fd int tap = -1;
    auto_fd int image = open(launch->root_image, O_RDONLY | O_CLOEXEC);
    if (image < 0)
        return error_system(err, "open the template's image");
    if (open_disk(kit_of(runtime), machine, launch, &disk, err) < 0 ||
        network_open_tap(machine->network, machine->id, &tap, err) < 0)
        return -1;

    struct qemu_plan plan = {
        .kit = kit_of(runtime),
        .machine = machine,
        .memory = base,
        .image = image,
        .disk = disk,
        .tap = tap,
        .patience = launch->patience,
    };
    if ((launch->restore_memory ? restore_saved(&plan, launch->saved->dir, err)
                                : restore_booted(&plan, launch, err)) < 0)
        return qemu_explain(machine, err);
    return runtime_read_pid(machine, JAIL_PID_FILE, pid, err);
}

/* ---- Freezing and saving ---- */

static int command(const struct machine *machine, const char *name, struct error *err)
{
    auto_qmp struct qmp qmp = QMP_CLOSED;
    return qmp_connect(&qmp, machine->dir, patience_brief(), err) < 0 ? -1
                                                                      : qmp_call(&qmp, name, err);
}

static int microvm_freeze(UNUSED struct runtime *runtime, const struct machine *machine,
                          struct error *err)
{
    return command(machine, "stop", err);
}

static int microvm_thaw(UNUSED struct runtime *runtime, const struct machine *machine,
                        struct error *err)
{
    return command(machine, "cont", err);
}

static int save_memory(struct qmp *qmp, const struct machine *machine, const char *dir,
                       struct error *err)
{
    auto_free char *base = xasprintf("%s/" BOOTED_BASE, machine->dir);
    auto_free char *changed = xasprintf("%s/" PAGES_FILE, dir);
    auto_free char *devices = xasprintf("%s/" BOOTED_DEVICES, dir);
    auto_pages struct pages pages = PAGES_CLOSED;

    if (qmp_save_devices(qmp, devices, err) < 0 ||
        pages_open(&pages, machine, base, qmp->patience, err) < 0 ||
        pages_save(&pages, changed, err) < 0)
        return -1;
    return share(machine->dir, dir, BOOTED_BASE, qmp->patience, err);
}

/* QEMU finishes the writes under way before it says that it has stopped. */
static int microvm_save(UNUSED struct runtime *runtime, const struct machine *machine,
                        const char *dir, bool memory, struct patience patience, struct error *err)
{
    auto_qmp struct qmp qmp = QMP_CLOSED;

    if (qmp_connect(&qmp, machine->dir, patience, err) < 0 || qmp_call(&qmp, "stop", err) < 0 ||
        (memory && save_memory(&qmp, machine, dir, err) < 0))
        return -1;
    return copy_disk(machine->dir, dir, patience, err);
}

/* The next guest replays the journal. */
static int microvm_salvage(const struct machine *machine, const char *dir, struct error *err)
{
    return share(machine->dir, dir, DISK_FILE, patience_brief(), err);
}

static uint64_t microvm_disk_bytes(const struct machine *machine)
{
    auto_free char *path = xasprintf("%s/" DISK_FILE, machine->dir);
    return image_used_bytes(path);
}

const struct runtime_ops microvm_ops = {
    .name = "microvm",
    .virtual_machine = true,
    .saves_memory = true,
    .device = NETWORK_TAP,
    .open = microvm_open,
    .close = microvm_close,
    .host_limits = microvm_host_limits,
    .start = microvm_start,
    .freeze = microvm_freeze,
    .thaw = microvm_thaw,
    .save = microvm_save,
    .salvage = microvm_salvage,
    .disk_bytes = microvm_disk_bytes,
};
