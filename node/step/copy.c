/*
 * Entries are named as in the client's folder. What `source` matched goes to the destination: a
 * folder's content, or a file. The destination is made the root, so no entry or link leads out.
 */
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fnmatch.h>
#include <libgen.h>
#include <sys/stat.h>

#include "base/text.h"
#include "step.h"

#define BLOCK_SIZE (256 * KIB)

struct unpacking {
    const struct copy *copy;
    struct archive *tar, *disk;
    char *source;
    bool is_pattern;
    bool has_entered;
    char *new_name; /* of the one file, if the destination is not a folder */
};

/* Without `.`, `..` and spare slashes. NULL if it leads out of the folder that it starts in. */
static char *tidy(const char *path)
{
    auto_buffer struct buffer out = { 0 };
    auto_free char *copy = xstrdup(path);
    for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
        if (text_equal(part, "..")) {
            if (out.len == 0)
                return NULL;
            const char *slash = strrchr(out.data, '/');
            out.len = slash ? (size_t)(slash - out.data) : 0;
            out.data[out.len] = '\0';
        } else if (*part && !text_equal(part, ".")) {
            buffer_printf(&out, "%s%s", out.len ? "/" : "", part);
        }
    }
    return buffer_take(&out);
}

static bool matches(const struct unpacking *job, const char *path)
{
    int flags = strstr(job->source, "**") ? 0 : FNM_PATHNAME;
    return text_equal(job->source, path) ||
           (job->is_pattern && fnmatch(job->source, path, flags) == 0);
}

/* What follows the folder that `source` matched; NULL if it matched the entry itself. */
static const char *below_match(const struct unpacking *job, const char *path)
{
    if (!*job->source)
        return *path ? path : NULL;
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        auto_free char *folder = xmemdup(path, (size_t)(slash - path));
        if (matches(job, folder))
            return slash + 1;
    }
    return NULL;
}

static const char *name_in_destination(const struct unpacking *job, const char *path)
{
    const char *below = below_match(job, path), *slash = strrchr(path, '/');
    if (below)
        return below;
    return job->new_name ? job->new_name : slash ? slash + 1 : path;
}

static int enter_destination(struct unpacking *job, bool is_lone_file, struct error *err)
{
    auto_free char *folder = xstrdup(job->copy->destination);
    struct stat existing;
    bool is_folder = text_ends_with(folder, "/") || text_ends_with(folder, "/.") ||
                     (stat(folder, &existing) == 0 && S_ISDIR(existing.st_mode));
    if (is_lone_file && !is_folder) {
        char *name = strrchr(folder, '/') + 1;
        job->new_name = xstrdup(name);
        *name = '\0';
    }
    job->has_entered = true;
    if (folder_make_for(folder, &job->copy->owner, err) < 0)
        return -1;
    return root_enter(folder, err);
}

static int refuse(struct archive *archive, const char *what, struct error *err)
{
    bool is_full = archive_errno(archive) == ENOSPC;
    return error_set(err, ERR_INVALID, "%s: %s", what,
                     is_full ? strerror(ENOSPC) : archive_error_string(archive));
}

static int write_entry(struct unpacking *job, struct archive_entry *entry, const char *path,
                       struct error *err)
{
    if (archive_write_header(job->disk, entry) < ARCHIVE_WARN)
        return refuse(job->disk, path, err);
    for (;;) {
        const void *block;
        size_t len;
        la_int64_t offset;
        int result = archive_read_data_block(job->tar, &block, &len, &offset);
        if (result == ARCHIVE_EOF)
            break;
        if (result < ARCHIVE_OK)
            return refuse(job->tar, "the upload is damaged", err);
        if (archive_write_data_block(job->disk, block, len, offset) < ARCHIVE_OK)
            return refuse(job->disk, path, err);
    }
    return archive_write_finish_entry(job->disk) < ARCHIVE_OK ? refuse(job->disk, path, err) : 0;
}

static int check_inside(const char *name, char **tidied, struct error *err)
{
    if (!name || name[0] == '/' || !(*tidied = tidy(name)))
        return error_set(err, ERR_INVALID, "the upload's entry '%s' leads out of its folder",
                         name ? name : "");
    return 0;
}

static int unpack_entry(struct unpacking *job, struct archive_entry *entry, struct error *err)
{
    const struct copy *copy = job->copy;
    auto_free char *path = NULL;
    auto_free char *twin = NULL;
    const char *hard_link = archive_entry_hardlink(entry);
    if (check_inside(archive_entry_pathname(entry), &path, err) < 0 ||
        (hard_link && check_inside(hard_link, &twin, err) < 0))
        return -1;

    mode_t type = archive_entry_filetype(entry);
    if (!twin && type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK && type != AE_IFIFO)
        return error_set(err, ERR_INVALID, "%s is a device, which cannot be copied", path);
    bool is_match = !below_match(job, path);
    bool is_lone_file = is_match && type != AE_IFDIR && text_equal(path, job->source);
    if (!job->has_entered && enter_destination(job, is_lone_file, err) < 0)
        return -1;
    if (is_match && type == AE_IFDIR)
        return 0;

    const char *name = name_in_destination(job, path);
    auto_free char *parent = xstrdup(name);
    if (folder_make_for(dirname(parent), &copy->owner, err) < 0)
        return -1;
    archive_entry_copy_pathname(entry, name);
    if (twin)
        archive_entry_copy_hardlink(entry, name_in_destination(job, twin));
    archive_entry_set_uid(entry, copy->owner.uid);
    archive_entry_set_gid(entry, copy->owner.gid);
    if (copy->mode >= 0 && type != AE_IFLNK)
        archive_entry_set_perm(entry, (mode_t)copy->mode);
    return write_entry(job, entry, path, err);
}

static int unpack_all(struct unpacking *job, int stream, struct error *err)
{
    archive_read_support_filter_gzip(job->tar);
    archive_read_support_format_tar(job->tar);
    archive_write_disk_set_options(job->disk, ARCHIVE_EXTRACT_OWNER | ARCHIVE_EXTRACT_PERM |
                                                  ARCHIVE_EXTRACT_TIME);
    if (archive_read_open_fd(job->tar, stream, BLOCK_SIZE) < ARCHIVE_OK)
        return refuse(job->tar, "the upload is not a tar file", err);

    for (;;) {
        /* It warns of names that are not ASCII, and keeps their bytes. */
        struct archive_entry *entry;
        int result = archive_read_next_header(job->tar, &entry);
        if (result == ARCHIVE_EOF)
            break;
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
            return refuse(job->tar, "the upload is damaged", err);
        if (unpack_entry(job, entry, err) < 0)
            return -1;
    }
    if (!job->has_entered)
        return error_set(err, ERR_INVALID, "the upload holds no files");
    return archive_write_close(job->disk) < ARCHIVE_OK ? refuse(job->disk, "finish", err) : 0;
}

int copy_unpack(const struct copy *copy, int stream, struct error *err)
{
    auto_free char *source = tidy(copy->source);
    if (!source)
        return error_set(err, ERR_INVALID, "%s leads out of the build's folder", copy->source);

    struct unpacking job = { copy, archive_read_new(), archive_write_disk_new(), source,
                             .is_pattern = strpbrk(source, "*?[") != NULL };
    int result = unpack_all(&job, stream, err);
    archive_write_free(job.disk);
    archive_read_free(job.tar);
    free(job.new_name);
    return result;
}
