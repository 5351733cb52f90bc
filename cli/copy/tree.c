#include "copy/tree.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "output.h"

#define BLOCK_LEN (64 * KIB)

/* Without _PERM and _OWNER, files are ours, the umask applies and set-id bits are dropped. */
#define UNPACK_FLAGS                                                                               \
    (ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_SAFE_WRITES | ARCHIVE_EXTRACT_SECURE_SYMLINKS |        \
     ARCHIVE_EXTRACT_SECURE_NODOTDOT | ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS)

#define auto_archive __attribute__((cleanup(release_archive)))

static void release_archive(struct archive **archive)
{
    archive_free(*archive);
}

static int fail(struct archive *archive, const char *path, struct error *err)
{
    const char *message = archive_error_string(archive) ?: "failed";
    int number = archive_errno(archive);
    bool adds_cause = number > 0 && number != EILSEQ;
    return error_set(err, number == EPIPE ? ERR_CLOSED : ERR_INTERNAL, "%s: %s%s%s", path, message,
                     adds_cause ? ": " : "", adds_cause ? strerror(number) : "");
}

static void leave_out(struct tree *tree, const char *path, const char *reason)
{
    output_notice("left out %s: %s", path, reason);
    tree->left_out++;
}

static bool is_ordinary(struct archive_entry *entry)
{
    mode_t type = archive_entry_filetype(entry);
    return type == AE_IFREG || type == AE_IFDIR || type == AE_IFLNK;
}

static int copy_entry(struct tree *tree, struct archive *from, struct archive *to,
                      struct archive_entry *entry, struct error *err)
{
    const char *path = archive_entry_pathname(entry);
    if (archive_write_header(to, entry) < ARCHIVE_OK)
        return fail(to, path, err);

    /* Holes come as zeros, but for one at the end, which the writer fills in. */
    char block[BLOCK_LEN];
    for (la_ssize_t len; archive_entry_size(entry) > 0 &&
                         (len = archive_read_data(from, block, sizeof block)) != 0;) {
        if (len < 0)
            return fail(from, path, err);
        if (archive_write_data(to, block, (size_t)len) < 0)
            return fail(to, path, err);
    }
    if (archive_write_finish_entry(to) < ARCHIVE_OK)
        return fail(to, path, err);
    tree->entries++;
    return 0;
}

/* Its own mode and time are not the stream's business. */
static bool is_top(const char *path)
{
    return path[strspn(path, "./")] == '\0' && !strstr(path, "..");
}

int tree_pack(struct tree *tree, struct error *err)
{
    auto_archive struct archive *disk = archive_read_disk_new();
    auto_archive struct archive *tar = archive_write_new();
    if (chdir(tree->folder) < 0)
        return error_system(err, "enter %s", tree->folder);
    archive_read_disk_set_behavior(disk, ARCHIVE_READDISK_NO_XATTR | ARCHIVE_READDISK_NO_ACL |
                                             ARCHIVE_READDISK_NO_FFLAGS);
    /* Unlike pax, this format takes names as bytes, whatever their encoding. */
    archive_write_set_format_gnutar(tar);
    if (archive_write_open_fd(tar, tree->stream) < ARCHIVE_OK)
        return fail(tar, tree->folder, err);
    if (archive_read_disk_open(disk, ".") < ARCHIVE_OK)
        return fail(disk, tree->folder, err);

    struct archive_entry *entry;
    for (int status; (status = archive_read_next_header(disk, &entry)) != ARCHIVE_EOF;) {
        if (status < ARCHIVE_OK)
            return fail(disk, tree->folder, err);
        archive_read_disk_descend(disk);
        const char *path = archive_entry_pathname(entry);
        if (!is_ordinary(entry))
            leave_out(tree, path, "not a file, a folder or a link");
        else if (!is_top(path) && copy_entry(tree, disk, tar, entry, err) < 0)
            return -1;
    }
    return archive_write_close(tar) < ARCHIVE_OK ? fail(tar, tree->folder, err) : 0;
}

bool tree_link_stays_inside(const char *path, const char *target)
{
    auto_free char *path_copy = xstrdup(path);
    auto_free char *target_copy = xstrdup(target);
    int depth = -1;
    char *rest = path_copy;
    for (const char *part; (part = strsep(&rest, "/"));)
        depth += *part && !text_equal(part, ".");

    /* After a name, which may be a link itself, there is no telling where ".." leads. */
    bool has_descended = false;
    rest = target_copy;
    for (const char *part; (part = strsep(&rest, "/"));) {
        if (!text_equal(part, ".."))
            has_descended |= *part && !text_equal(part, ".");
        else if (has_descended || --depth < 0)
            return false;
    }
    return target[0] != '/';
}

/* Why the entry must not be made, or NULL. Names are libarchive's to check. */
static const char *objection_to(const struct tree *tree, struct archive_entry *entry)
{
    const char *original = archive_entry_hardlink(entry), *target = archive_entry_symlink(entry);
    struct stat status;
    /* A second name for a symbolic link would move it to another depth. */
    if (original)
        return lstat(original, &status) == 0 && S_ISREG(status.st_mode) &&
                       archive_entry_size(entry) == 0
                   ? NULL
                   : "a hard link to something other than a file";
    if (!is_ordinary(entry))
        return "not a file, a folder or a link";
    if (target && !tree->keeps_all_links &&
        !tree_link_stays_inside(archive_entry_pathname(entry), target))
        return "a link that may lead out of the folder (--all-links keeps it)";
    return NULL;
}

int tree_unpack(struct tree *tree, struct error *err)
{
    auto_archive struct archive *tar = archive_read_new();
    auto_archive struct archive *disk = archive_write_disk_new();
    if (chdir(tree->folder) < 0)
        return error_system(err, "enter %s", tree->folder);
    archive_write_disk_set_options(disk, UNPACK_FLAGS);
    archive_read_support_format_tar(tar);
    if (archive_read_open_fd(tar, tree->stream, BLOCK_LEN) < ARCHIVE_OK)
        return fail(tar, "the sandbox's archive", err);

    struct archive_entry *entry;
    for (int status; (status = archive_read_next_header(tar, &entry)) != ARCHIVE_EOF;) {
        const char *path = status == ARCHIVE_OK ? archive_entry_pathname(entry) : NULL;
        if (!path)
            return fail(tar, "the sandbox's archive", err);
        if (is_top(path))
            continue;
        const char *objection = objection_to(tree, entry);
        if (objection)
            leave_out(tree, path, objection);
        else if (copy_entry(tree, tar, disk, entry, err) < 0)
            return -1;
    }
    return archive_write_close(disk) < ARCHIVE_OK ? fail(disk, tree->folder, err) : 0;
}
