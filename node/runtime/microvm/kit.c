#include "runtime/microvm/kit.h"

#include <sodium.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/text.h"
#include "wire/boot.h"

#define PROGRAM_MAX_BYTES (64 * MIB)
#define TSC_SAMPLE_MS 20

const char *kit_digest(struct arena *arena, const void *data, size_t len)
{
    uint8_t hash[crypto_generichash_BYTES_MIN];
    size_t size = 2 * sizeof hash + 1;

    crypto_generichash(hash, sizeof hash, data, len, NULL, 0);
    return sodium_bin2hex(arena_alloc(arena, size), size, hash, sizeof hash);
}

/* ---- The time stamp counter ---- */

#ifdef __x86_64__
struct instant {
    uint64_t ticks;
    uint64_t ns;
};

/* Of several readings, the one that was interrupted least. */
static struct instant read_instant(void)
{
    struct instant best = { 0 };
    uint64_t least = UINT64_MAX;

    for (int i = 0; i < 16; i++) {
        struct timespec now;
        uint64_t before = __builtin_ia32_rdtsc();
        clock_gettime(CLOCK_MONOTONIC, &now);
        uint64_t spent = __builtin_ia32_rdtsc() - before;
        if (spent < least) {
            least = spent;
            best = (struct instant){ before + spent / 2, now.tv_sec * 1000000000 + now.tv_nsec };
        }
    }
    return best;
}

/* An emulated guest reads the host's counter, but is too slow to find its rate. */
static uint64_t measure_tsc_khz(void)
{
    struct instant start = read_instant();
    clock_sleep_ms(TSC_SAMPLE_MS);
    struct instant end = read_instant();
    return (end.ticks - start.ticks) * 1000000 / (end.ns - start.ns);
}
#else
static uint64_t measure_tsc_khz(void)
{
    return 0;
}
#endif

/* ---- Opening ---- */

static int read_label(struct kit *kit, const char *name, const char **out, struct error *err)
{
    auto_buffer struct buffer text = { 0 };
    const char *path = arena_printf(&kit->arena, "%s/%s", kit->root, name);

    if (file_read(AT_FDCWD, path, 64, &text, err) < 0)
        return error_set(err, ERR_UNSUPPORTED, "%s holds no QEMU and kernel", kit->root);
    *out = text_trim(arena_strdup(&kit->arena, buffer_text(&text)));
    return 0;
}

int kit_open(struct kit *kit, const struct runtime_config *config, const char **remedy,
             struct error *err)
{
    kit->node_dir = config->node_dir;
    kit->cache_dir = config->cache_dir;
    kit->root = arena_printf(&kit->arena, "%s/tools/microvm", config->cache_dir);

    *remedy = "use the gvisor runtime";
    if (!(kit->tsc_khz = measure_tsc_khz()))
        return error_set(err, ERR_UNSUPPORTED, "it needs an x86-64 host");

    *remedy = "run 'sudo paddock prepare'";
    if (read_label(kit, "id", &kit->id, err) < 0 ||
        read_label(kit, "series", &kit->series, err) < 0)
        return -1;

    *remedy = "delete that folder and run 'sudo paddock prepare'";
    if (access(arena_printf(&kit->arena, "%s" KIT_QEMU, kit->root), F_OK) < 0 ||
        access(arena_printf(&kit->arena, "%s" KIT_KERNEL, kit->root), F_OK) < 0)
        return error_set(err, ERR_UNSUPPORTED, "%s is incomplete", kit->root);

    /* Read now, so that the guest stays the one that was built with this node. */
    *remedy = "keep paddock-guest beside paddock-node";
    const char *guest = arena_printf(&kit->arena, "%s/paddock-guest", config->bin_dir);
    if (file_read(AT_FDCWD, guest, PROGRAM_MAX_BYTES, &kit->guest, err) < 0)
        return -1;
    kit->guest_id = kit_digest(&kit->arena, kit->guest.data, kit->guest.len);
    return 0;
}

void kit_release(struct kit *kit)
{
    buffer_release(&kit->guest);
    arena_release(&kit->arena);
}

/* ---- The initramfs, a cpio archive in the "newc" format ---- */

static void append_padded(struct buffer *archive, const void *data, size_t len)
{
    buffer_append(archive, data, len);
    buffer_append(archive, "\0\0\0", -archive->len % 4);
}

static void add_entry(struct buffer *archive, const char *path, mode_t mode,
                      const struct buffer *content)
{
    size_t len = content ? content->len : 0;

    /* Inode, mode, owner, group, links, time, size, four device numbers, name size, checksum. */
    buffer_printf(archive, "070701%08x%08x%016x%08x%08x%08zx%032x%08zx%08x", 0, mode, 0, 1, 0, len,
                  0, strlen(path) + 1, 0);
    append_padded(archive, path, strlen(path) + 1);
    if (len)
        append_padded(archive, content->data, len);
}

static int add_modules(const struct kit *kit, struct buffer *archive, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    char **names = folder_names(&arena, arena_printf(&arena, "%s/modules", kit->root), err);
    if (!names)
        return -1;

    add_entry(archive, BOOT_MODULES_FOLDER, S_IFDIR | 0755, NULL);
    for (; *names; names++) {
        auto_buffer struct buffer module = { 0 };
        const char *path = arena_printf(&arena, "%s/modules/%s", kit->root, *names);
        if (file_read(AT_FDCWD, path, PROGRAM_MAX_BYTES, &module, err) < 0)
            return -1;
        add_entry(archive, arena_printf(&arena, BOOT_MODULES_FOLDER "/%s", *names), S_IFREG | 0644,
                  &module);
    }
    return 0;
}

int kit_write_initramfs(const struct kit *kit, const char *path, struct error *err)
{
    auto_buffer struct buffer archive = { 0 };

    add_entry(&archive, BOOT_GUEST_FOLDER, S_IFDIR | 0755, NULL);
    add_entry(&archive, GUEST_PATH, S_IFREG | 0755, &kit->guest);
    if (add_modules(kit, &archive, err) < 0)
        return -1;
    add_entry(&archive, "TRAILER!!!", 0, NULL);

    auto_fd int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    if (file < 0 || fchmod(file, 0444) < 0)
        return error_system(err, "create %s", path);
    return fd_write_all(file, archive.data, archive.len, NO_DEADLINE, err);
}
