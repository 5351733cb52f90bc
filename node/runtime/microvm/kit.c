#include "runtime/microvm/kit.h"

#include <sodium.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "runtime/microvm/tsc.h"

#define PROGRAM_MAX_BYTES (64 * MIB)

const char *kit_digest(struct arena *arena, const void *data, size_t len)
{
    uint8_t hash[crypto_generichash_BYTES_MIN];
    size_t size = 2 * sizeof hash + 1;

    crypto_generichash(hash, sizeof hash, data, len, NULL, 0);
    return sodium_bin2hex(arena_alloc(arena, size), size, hash, sizeof hash);
}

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
    if (!(kit->tsc_khz = tsc_measure_khz()))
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
