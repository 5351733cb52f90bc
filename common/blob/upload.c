/* Putting a bundle into the store, and taking it out. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "base/folder.h"
#include "base/text.h"
#include "blob/parts.h"

/* Higher levels save a tenth of the bytes for half the speed, and a drain waits for this. */
#define ZSTD_LEVEL 1

struct upload {
    const struct bundle *bundle;
    struct index index;
    struct buffer present; /* the names of the parts that the store has, each with a newline */
};

static void upload_release(struct upload *upload)
{
    index_release(&upload->index);
    buffer_release(&upload->present);
}

static int list_blobs(const struct bundle *bundle, struct buffer *out, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct blob_names page = { 0 };
    do {
        if (blob_list(bundle->store, bundle->key, page.next, &arena, &page, bundle->cancel, err))
            return -1;
        for (size_t i = 0; i < page.count; i++)
            buffer_printf(out, "%s\n", page.items[i]);
    } while (page.next);
    return 0;
}

/* Each part begins where the file next has data, so a mostly empty disk is mostly skipped. */
static int cut_into_parts(struct index *index, size_t number, struct error *err)
{
    const struct bundle_file *file = &index->files[number];
    for (off_t at = 0; (uint64_t)at < file->size; at += PART_MAX_BYTES) {
        at = lseek(file->fd, at, SEEK_DATA);
        if (at < 0)
            return errno == ENXIO ? 0 : error_system(err, "read %s", file->name);
        index_add_part(index, (struct part){ number, at, MIN(file->size - at, PART_MAX_BYTES) });
    }
    return 0;
}

static int open_files(const char *dir, struct index *index, struct error *err)
{
    char **names = folder_names(&index->arena, dir, err);
    if (!names)
        return -1;
    size_t count = 0;
    while (names[count])
        count++;
    if (count == 0)
        return error_set(err, ERR_NOT_FOUND, "there is nothing to upload");

    index->files = ARENA_NEW(&index->arena, struct bundle_file, count);
    for (size_t i = 0; i < count; i++) {
        struct bundle_file *file = &index->files[index->file_count++];
        struct stat status;
        file->name = names[i];
        file->fd = open(arena_printf(&index->arena, "%s/%s", dir, file->name),
                        O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (file->fd < 0 || fstat(file->fd, &status) < 0)
            return error_system(err, "read %s", file->name);
        if (!S_ISREG(status.st_mode) || !utf8_is_valid(file->name, strlen(file->name)))
            return error_set(err, ERR_INVALID, "%s holds something other than plain files", dir);
        file->size = status.st_size;
        file->mode = status.st_mode & 0666;
        if (cut_into_parts(index, i, err) < 0)
            return -1;
    }
    return 0;
}

static int read_part(const struct bundle_file *file, struct part *part, char *out,
                     struct error *err)
{
    for (size_t done = 0; done < part->len;) {
        ssize_t got = pread(file->fd, out + done, part->len - done, (off_t)(part->offset + done));
        if (got < 0)
            return error_system(err, "read %s", file->name);
        if (got == 0)
            return error_set(err, ERR_INTERNAL, "%s has shrunk", file->name);
        done += got;
    }

    /* Zeros at the end become a hole. */
    size_t len = part->len;
    for (size_t at = 0, run; at < len; at += run) {
        bool is_zeros;
        run = page_run(out + at, len - at, &is_zeros);
        part->used_bytes += is_zeros ? 0 : run;
        part->len = is_zeros && at + run == len ? at : len;
    }
    return 0;
}

static int send_part(void *context, struct part *part, struct workbench *bench, struct error *err)
{
    const struct upload *upload = context;
    const struct bundle *bundle = upload->bundle;
    char *plain = buffer_reserve(&bench->plain, part->len);
    if (blob_check_cancel(bundle->cancel, err) < 0 ||
        read_part(&upload->index.files[part->file], part, plain, err) < 0)
        return -1;
    part->digest = digest_of(plain, part->len);
    if (!part->used_bytes || strstr(buffer_text(&upload->present), part->digest.text))
        return 0;

    size_t capacity = ZSTD_compressBound(part->len);
    char *packed = buffer_reserve(&bench->packed, capacity);
    size_t len = ZSTD_compress(packed, capacity, plain, part->len, ZSTD_LEVEL);
    if (ZSTD_isError(len))
        return error_set(err, ERR_INTERNAL, "compress: %s", ZSTD_getErrorName(len));
    auto_free char *key = xasprintf("%s/%s", bundle->key, part->digest.text);
    return blob_put(bundle->store, key, (struct bytes){ packed, len }, bundle->cancel, err);
}

int bundle_upload(const struct bundle *bundle, const char *dir, bool overwrite, struct error *err)
{
    __attribute__((cleanup(upload_release))) struct upload upload = { bundle };
    if (open_files(dir, &upload.index, err) < 0 ||
        (!overwrite && list_blobs(bundle, &upload.present, err) < 0) ||
        parts_for_each(&upload.index, send_part, &upload, err) < 0)
        return -1;

    auto_buffer struct buffer encoded = { 0 };
    auto_free char *key = xasprintf("%s/" INDEX_NAME, bundle->key);
    index_encode(&upload.index, &encoded);
    return blob_put(bundle->store, key, (struct bytes){ encoded.data, encoded.len }, bundle->cancel,
                    err);
}

static int delete_blob(const struct bundle *bundle, const char *name, struct error *err)
{
    auto_free char *key = xasprintf("%s/%s", bundle->key, name);
    return blob_delete(bundle->store, key, bundle->cancel, err);
}

int bundle_erase(const struct bundle *bundle, struct error *err)
{
    /* The index goes first, so that what is left after a failure is not taken for a whole. */
    auto_buffer struct buffer names = { 0 };
    if (delete_blob(bundle, INDEX_NAME, err) < 0 || list_blobs(bundle, &names, err) < 0)
        return -1;
    for (char *rest = names.data; !text_is_empty(rest);)
        if (delete_blob(bundle, strsep(&rest, "\n"), err) < 0)
            return -1;
    return 0;
}
