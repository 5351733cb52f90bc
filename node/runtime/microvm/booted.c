#include "runtime/microvm/booted.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/log.h"
#include "runtime/microvm/initramfs.h"
#include "runtime/microvm/pages.h"
#include "wire/boot.h"

#define FOLDER "booted"
#define CONTENT "ready" /* appears whole, by a rename */
#define DRAFT "draft"
#define UNUSED_FOR_S (3 * 24 * 3600)
#define LOCK_POLL_MS 10

/* ---- Booting ---- */

static int boot_and_save(const struct qemu_plan *plan, const char *draft, struct error *err)
{
    auto_free char *base = xasprintf("%s/" BOOTED_BASE, draft);
    auto_free char *devices = xasprintf("%s/" BOOTED_DEVICES, draft);
    auto_qemu struct qemu qemu = QEMU_CLOSED;
    auto_pages struct pages pages = PAGES_CLOSED;

    if (qemu_launch(&qemu, plan, err) < 0 || qmp_call(&qemu.qmp, "cont", err) < 0 ||
        qemu_await_word(&qemu, BOOT_WAITING, err) < 0 ||
        qmp_save_devices(&qemu.qmp, devices, err) < 0 ||
        pages_open(&pages, plan->machine, plan->memory, plan->patience, err) < 0 ||
        pages_make_base(&pages, base, err) < 0 || cgroup_kill(plan->machine->cgroup, err) < 0 ||
        file_sync(AT_FDCWD, base, err) < 0 || file_sync(AT_FDCWD, devices, err) < 0)
        return -1;
    return file_sync(AT_FDCWD, draft, err);
}

static int boot_blank(const struct qemu_plan *sandbox, const char *draft, struct error *err)
{
    const struct machine *machine = sandbox->machine;
    auto_free char *zeros = xasprintf("%s/zeros", machine->dir);
    auto_free char *initrd = xasprintf("%s/initrd", machine->dir);

    /* Not the sandbox's own disk, of which the kernel would read a little for all to see. */
    auto_fd int disk = memfd_create("disk", MFD_CLOEXEC);
    if (disk < 0 || ftruncate(disk, (off_t)(machine->resources.disk_mib * MIB)) < 0)
        return error_system(err, "make an empty disk");

    struct qemu_plan plan = *sandbox;
    plan.memory = zeros;
    plan.initrd = initrd;
    plan.disk = disk;
    if (pages_make_zeros(zeros, qemu_memory_mib(&machine->resources) * MIB, err) < 0 ||
        initramfs_write(plan.kit, initrd, err) < 0 || boot_and_save(&plan, draft, err) < 0)
        return -1;
    unlink(zeros);
    unlink(initrd);
    return 0;
}

static int build(const struct qemu_plan *plan, const char *dir, struct error *err)
{
    auto_free char *draft = xasprintf("%s/" DRAFT, dir);
    auto_free char *content = xasprintf("%s/" CONTENT, dir);

    if (file_remove_tree(draft, err) < 0 || file_remove_tree(content, err) < 0 ||
        folder_make(draft, 0700, err) < 0)
        return -1;
    if (boot_blank(plan, draft, err) < 0) {
        file_remove_tree(draft, &(struct error){ 0 });
        return error_wrap(err, "boot the template");
    }
    return rename(draft, content) < 0 ? error_system(err, "keep the booted template") : 0;
}

/* ---- The cache ---- */

static uint64_t mount_of(const char *path)
{
    struct statx file;
    return statx(AT_FDCWD, path, 0, STATX_MNT_ID, &file) < 0 ? 0 : file.stx_mnt_id;
}

/* Machines and snapshots hold a template by hard links, which do not cross mounts. */
static const char *find_folder(struct arena *arena, const struct kit *kit)
{
    bool in_reach = mount_of(kit->cache_dir) == mount_of(kit->node_dir);
    return arena_printf(arena, "%s/" FOLDER, in_reach ? kit->cache_dir : kit->node_dir);
}

static const char *name_template(struct arena *arena, const struct qemu_plan *plan,
                                 const char *image_id)
{
    auto_buffer struct buffer facts = { 0 };

    buffer_printf(&facts, "%s %s %s %" PRIu64 "\n", image_id, plan->kit->id, plan->kit->guest_id,
                  plan->machine->resources.disk_mib);
    qemu_describe_boot(plan, &facts);
    return kit_digest(arena, facts.data, facts.len);
}

/* Every new guest or image leaves a template behind. */
static void remove_unused(const char *folder)
{
    auto_arena struct arena arena = { 0 };
    struct error err;

    for (char **name = folder_names(&arena, folder, &err); name && *name; name++) {
        struct stat status;
        const char *path = arena_printf(&arena, "%s/%s", folder, *name);
        auto_fd int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (dir >= 0 && flock(dir, LOCK_EX | LOCK_NB) == 0 && fstat(dir, &status) == 0 &&
            status.st_mtime < clock_unix_ms() / 1000 - UNUSED_FOR_S &&
            file_remove_tree(path, &err) < 0)
            log_warn("%s", err.message);
    }
}

/* Polls, so that the wait can be cancelled. */
static int lock_template(const char *path, struct patience patience, int *out, struct error *err)
{
    for (;; clock_sleep_ms(LOCK_POLL_MS)) {
        if (patience_check(patience, err) < 0 || folder_make(path, 0700, err) < 0)
            return error_wrap(err, "wait for the booted template");

        struct stat status;
        auto_fd int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (dir < 0 || flock(dir, LOCK_EX | LOCK_NB) < 0 || fstat(dir, &status) < 0) {
            if (errno != EWOULDBLOCK && errno != ENOENT)
                return error_system(err, "lock the booted template");
        } else if (status.st_nlink > 0) { /* or else it was just removed as unused */
            *out = fd_take(&dir);
            return 0;
        }
    }
}

/* Both come from one open folder, and so from the same boot. ERR_NOT_FOUND if either is missing. */
static int link_content(const char *dir, const struct machine *machine, struct error *err)
{
    auto_free char *path = xasprintf("%s/" CONTENT, dir);
    auto_free char *base = xasprintf("%s/" BOOTED_BASE, machine->dir);
    auto_free char *devices = xasprintf("%s/" BOOTED_DEVICES, machine->dir);
    auto_fd int content = open(path, O_PATH | O_CLOEXEC);

    if (content >= 0 && linkat(content, BOOTED_BASE, AT_FDCWD, base, 0) == 0 &&
        linkat(content, BOOTED_DEVICES, AT_FDCWD, devices, 0) == 0) {
        utimensat(AT_FDCWD, dir, NULL, 0);
        return 0;
    }
    /* A file can have only so many links, and then a new boot takes over. */
    error_format(err,
                 errno == ENOENT || errno == EMLINK ? ERR_NOT_FOUND : error_code_of_errno(errno),
                 "link the booted template: %m");
    unlink(base);
    return -1;
}

int booted_link(const struct qemu_plan *plan, const char *image_id, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    const char *folder = find_folder(&arena, plan->kit);
    const char *dir = arena_printf(&arena, "%s/%s", folder, name_template(&arena, plan, image_id));
    if (link_content(dir, plan->machine, err) == 0)
        return 0;

    auto_fd int lock = -1;
    if (lock_template(dir, plan->patience, &lock, err) < 0)
        return -1;
    if (link_content(dir, plan->machine, err) == 0)
        return 0;
    if (err->code != ERR_NOT_FOUND)
        return -1;

    remove_unused(folder);
    if (build(plan, dir, err) < 0)
        return -1;
    return link_content(dir, plan->machine, err);
}
