#include "dockerfile/parcel.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "copy/tar.h"
#include "copy/tree.h"
#include "output.h"
#include "path.h"

/* FNV-1a of 128 bits. It need only tell one template's own uploads apart. */
__extension__ typedef unsigned __int128 fingerprint;
#define FNV_BASIS ((fingerprint)0x6c62272e07bb0142 << 64 | 0x62b821756295c58d)
#define FNV_PRIME ((fingerprint)1 << 88 | 0x13b)

struct packing {
    const char *top; /* a real path */
    const struct ignore_rules *ignored;
    struct parcel *parcel;
    fingerprint hash;
    size_t entries;
};

static void mix(fingerprint *hash, const void *data, size_t len)
{
    for (size_t i = 0; i < len; i++)
        *hash = (*hash ^ ((const uint8_t *)data)[i]) * FNV_PRIME;
}

/* Leaves the file at its start. */
static int mix_file(fingerprint *hash, int fd, const char *path, struct error *err)
{
    char block[64 * KIB];
    ssize_t got;
    for (off_t offset = 0; (got = pread(fd, block, sizeof block, offset)) > 0; offset += got)
        mix(hash, block, (size_t)got);
    return got < 0 ? error_system(err, "read %s", path) : 0;
}

static void name_parcel(struct parcel *parcel, fingerprint hash)
{
    snprintf(parcel->hash, sizeof parcel->hash, "%016" PRIx64 "%016" PRIx64, (uint64_t)(hash >> 64),
             (uint64_t)hash);
}

static int add_entry(struct packing *packing, const char *file, const char *path,
                     const struct stat *status, struct error *err)
{
    char target[PATH_MAX] = "";
    struct tar_entry entry = { TAR_FOLDER, path, .mode = status->st_mode,
                               .modified_s = status->st_mtime };
    auto_fd int content = -1;
    if (S_ISLNK(status->st_mode)) {
        entry.type = TAR_SYMLINK;
        entry.target = target;
        if (readlink(file, target, sizeof target - 1) < 0)
            return error_system(err, "read %s", path);
    } else if (S_ISREG(status->st_mode)) {
        entry.type = TAR_FILE;
        entry.size = status->st_size;
        if ((content = open(file, O_RDONLY | O_CLOEXEC)) < 0)
            return error_system(err, "read %s", path);
    } else if (!S_ISDIR(status->st_mode)) {
        output_notice("left out %s: " NOT_ORDINARY, path);
        return 0;
    }

    auto_free char *facts = xasprintf("%o %" PRId64 " %s", entry.mode, entry.size, target);
    mix(&packing->hash, path, strlen(path) + 1);
    mix(&packing->hash, facts, strlen(facts) + 1);
    if (content >= 0 && mix_file(&packing->hash, content, path, err) < 0)
        return -1;
    packing->entries++;
    return tar_write(fileno(packing->parcel->file), &entry, content, err);
}

/* A link that the source itself names is followed, as far as it stays in the folder. */
static int examine(const struct packing *packing, const char *file, const char *path, bool is_named,
                   struct stat *out, struct error *err)
{
    if ((is_named ? stat(file, out) : lstat(file, out)) < 0)
        return error_system(err, "read %s", path);
    auto_free char *real = is_named ? realpath(file, NULL) : NULL;
    if (is_named && (!real || !path_below(real, packing->top)))
        return error_set(err, ERR_INVALID, "the link %s leads out of the build's folder", path);
    return 0;
}

static int walk(struct packing *packing, const char *folder, const char *pattern,
                struct error *err);

/* NOLINTNEXTLINE(misc-no-recursion): bounded by the length of a path */
static int visit(struct packing *packing, const char *folder, const char *name, const char *pattern,
                 struct error *err)
{
    size_t part_len = strcspn(pattern, "/");
    auto_free char *wanted = xmemdup(pattern, part_len);
    if (text_equal(name, ".") || text_equal(name, "..") ||
        (*wanted && !text_equal(wanted, name) && fnmatch(wanted, name, 0) != 0))
        return 0;

    const char *below = pattern + part_len + (pattern[part_len] == '/');
    auto_free char *path = xasprintf("%s%s%s", folder, *folder ? "/" : "", name);
    auto_free char *file = xasprintf("%s/%s", packing->top, path);
    bool is_ignored = ignore_covers(packing->ignored, path);
    if (is_ignored && !packing->ignored->has_exceptions)
        return 0;
    struct stat status;
    size_t entries_before = packing->entries;
    if (examine(packing, file, path, *wanted, &status, err) < 0 ||
        (!*below && !is_ignored && add_entry(packing, file, path, &status, err) < 0) ||
        (S_ISDIR(status.st_mode) && walk(packing, path, below, err) < 0))
        return -1;
    bool is_match = *wanted && !*below && packing->entries > entries_before;
    if (is_match && packing->parcel->matches++ == 0)
        packing->parcel->first_match = xstrdup(path);
    return 0;
}

/* In order of name, for the hash's sake. An empty pattern takes everything. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static int walk(struct packing *packing, const char *folder, const char *pattern, struct error *err)
{
    auto_free char *file = xasprintf("%s/%s", packing->top, folder);
    struct dirent **children;
    int count = scandir(file, &children, NULL, alphasort), result = 0;
    if (count < 0)
        return error_system(err, "list %s", file);
    for (int i = 0; i < count; i++) {
        if (result == 0)
            result = visit(packing, folder, children[i]->d_name, pattern, err);
        free(children[i]);
    }
    free(children);
    return result;
}

int parcel_pack(const char *folder, const char *source, const struct ignore_rules *ignored,
                struct parcel *out, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    auto_free char *top = realpath(folder, NULL);
    if (!top)
        return error_system(err, "enter %s", folder);
    const char *pattern = path_tidy(source, &arena);
    if (!pattern)
        return error_set(err, ERR_INVALID, "%s leads out of the build's folder", source);
    if (!(out->file = stream_scratch(err)))
        return -1;

    struct packing packing = { top, ignored, out, FNV_BASIS };
    if (walk(&packing, "", pattern, err) < 0 || tar_write_end(fileno(out->file), err) < 0)
        return -1;
    if (packing.entries == 0 && strpbrk(pattern, "*?["))
        return 0;
    if (packing.entries == 0)
        return error_set(err, ERR_NOT_FOUND, "nothing in %s matches '%s'%s", folder, source,
                         ignored->count ? " and gets past .dockerignore" : "");
    name_parcel(out, packing.hash);
    return lseek(fileno(out->file), 0, SEEK_SET) < 0 ? error_system(err, "rewind the upload") : 0;
}

int parcel_open(const char *path, struct parcel *out, struct error *err)
{
    fingerprint hash = FNV_BASIS;
    if (!(out->file = fopen(path, "rbe")))
        return error_system(err, "read %s", path);
    if (mix_file(&hash, fileno(out->file), path, err) < 0)
        return -1;
    name_parcel(out, hash);
    return 0;
}

void parcel_release(struct parcel *parcel)
{
    stream_release(&parcel->file);
    free(TAKE(parcel->first_match));
}
