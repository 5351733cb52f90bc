/* Getting a bundle back. Nothing that the store sends is believed until its hash is right. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <zstd.h>

#include "base/file.h"
#include "base/text.h"
#include "blob/parts.h"

/* Damage may have happened on the way, or in one of the store's replicas. */
#define READINGS 3

struct download {
    const struct bundle *bundle;
    struct index index;
};

static int get_blob(const struct bundle *bundle, const char *name, size_t max_len,
                    struct buffer *out, struct error *err)
{
    auto_free char *key = xasprintf("%s/%s", bundle->key, name);
    if (blob_get(bundle->store, key, max_len, out, bundle->cancel, err) == 0)
        return 0;
    err->code = err->code == ERR_TOO_LARGE ? ERR_BAD_REPLY : err->code;
    return -1;
}

static int get_index(const struct bundle *bundle, struct index *out, struct error *err)
{
    auto_buffer struct buffer encoded = { 0 };
    for (int reading = 1;; reading++) {
        if (get_blob(bundle, INDEX_NAME, INDEX_MAX_BYTES, &encoded, err) == 0 &&
            index_decode((struct bytes){ encoded.data, encoded.len }, out, err) == 0)
            return 0;
        index_release(out);
        if (err->code != ERR_BAD_REPLY || reading == READINGS)
            return -1;
    }
}

int bundle_exists(const struct bundle *bundle, struct error *err)
{
    auto_index struct index index = { 0 };
    if (get_index(bundle, &index, err) == 0)
        return 1;
    return err->code == ERR_NOT_FOUND || err->code == ERR_BAD_REPLY ? 0 : -1;
}

static int get_part(const struct bundle *bundle, const struct part *part, struct buffer *packed,
                    char *out, struct error *err)
{
    if (get_blob(bundle, part->digest.text, ZSTD_compressBound(part->len), packed, err) < 0)
        return err->code != ERR_NOT_FOUND
                   ? -1
                   : error_set(err, ERR_BAD_REPLY, "a part is missing from the object store");
    if (ZSTD_decompress(out, part->len, buffer_text(packed), packed->len) != part->len ||
        !text_equal(digest_of(out, part->len).text, part->digest.text))
        return error_set(err, ERR_BAD_REPLY, "a part in the object store is damaged");
    return 0;
}

static int write_sparsely(const struct bundle_file *file, const struct part *part, const char *data,
                          struct error *err)
{
    for (size_t at = 0; at < part->len;) {
        bool is_zeros;
        size_t end = at + page_run(data + at, part->len - at, &is_zeros);
        for (ssize_t written; !is_zeros && at < end; at += written) {
            written = pwrite(file->fd, data + at, end - at, (off_t)(part->offset + at));
            if (written < 0)
                return error_system(err, "write %s", file->name);
        }
        at = end;
    }
    /* So that the disk works while the next parts arrive. */
    sync_file_range(file->fd, (off_t)part->offset, (off_t)part->len, SYNC_FILE_RANGE_WRITE);
    return 0;
}

static int receive_part(void *context, struct part *part, struct workbench *bench,
                        struct error *err)
{
    const struct download *download = context;
    char *plain = buffer_reserve(&bench->plain, part->len);
    for (int reading = 1; get_part(download->bundle, part, &bench->packed, plain, err) < 0;
         reading++)
        if (err->code != ERR_BAD_REPLY || reading == READINGS)
            return -1;
    return write_sparsely(&download->index.files[part->file], part, plain, err);
}

static int check_room(const struct index *index, const char *dir, uint64_t spare_bytes,
                      struct error *err)
{
    uint64_t needed_bytes = 0;
    for (size_t i = 0; i < index->part_count; i++)
        needed_bytes += index->parts[i].used_bytes;
    struct statvfs disk;
    if (statvfs(dir, &disk) < 0)
        return error_system(err, "measure %s", dir);
    if ((uint64_t)disk.f_bavail * disk.f_frsize < needed_bytes + spare_bytes)
        return error_set(err, ERR_NO_SPACE, "the node's disk has no room for its %" PRIu64 " MiB",
                         howmany(needed_bytes, MIB));
    return 0;
}

static int create_files(struct index *index, const char *dir, struct error *err)
{
    for (struct bundle_file *file = index->files; file < index->files + index->file_count; file++) {
        file->fd = open(arena_printf(&index->arena, "%s/%s", dir, file->name),
                        O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (file->fd < 0 || fchmod(file->fd, file->mode) < 0 ||
            ftruncate(file->fd, (off_t)file->size) < 0)
            return error_system(err, "create %s", file->name);
    }
    return 0;
}

static void download_release(struct download *download)
{
    index_release(&download->index);
}

int bundle_download(const struct bundle *bundle, const char *dir, uint64_t spare_bytes,
                    struct error *err)
{
    __attribute__((cleanup(download_release))) struct download download = { bundle };
    struct index *index = &download.index;
    if (get_index(bundle, index, err) < 0 || check_room(index, dir, spare_bytes, err) < 0 ||
        create_files(index, dir, err) < 0 ||
        parts_for_each(index, receive_part, &download, err) < 0)
        return -1;

    for (size_t i = 0; i < index->file_count; i++)
        if (fsync(index->files[i].fd) < 0)
            return error_system(err, "flush %s", index->files[i].name);
    return file_sync(AT_FDCWD, dir, err);
}
