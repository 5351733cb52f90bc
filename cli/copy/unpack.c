/* Every name is resolved one step at a time, by descriptor, and never through a link. */
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/id.h"
#include "base/text.h"
#include "copy/tar.h"
#include "copy/tree.h"

#define OPEN_FOLDER (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#define auto_place __attribute__((cleanup(place_release)))

/* A folder's time and any lack of permission apply only once it is filled. */
struct made_folder {
    struct made_folder *earlier;
    struct tar_entry entry;
};

struct unpacking {
    struct tree *tree;
    struct arena *arena;
    struct tar_reader *reader;
    int top;
    struct made_folder *folders;
};

/* The last name of a path, and the folder that holds it. */
struct place {
    int folder;
    char *name;
};

static void place_release(struct place *place)
{
    fd_release(&place->folder);
    free(place->name);
}

static int find_place(int top, const char *path, bool makes_parents, struct place *place,
                      struct error *err)
{
    auto_free char *copy = xstrdup(path);
    auto_fd int folder = openat(top, ".", OPEN_FOLDER);
    const char *name = NULL;
    char *rest = copy;
    for (const char *part; folder >= 0 && (part = strsep(&rest, "/"));) {
        if (*path == '/' || text_equal(part, ".."))
            return error_set(err, ERR_BAD_REPLY, "%s would lie outside the folder", path);
        if (!*part || text_equal(part, "."))
            continue;
        if (name) {
            auto_fd int parent = fd_take(&folder);
            if (!makes_parents || mkdirat(parent, name, 0777) == 0 || errno == EEXIST)
                folder = openat(parent, name, OPEN_FOLDER);
        }
        name = part;
    }
    if (folder < 0)
        return error_system(err, "reach %s without following a link", path);
    *place = (struct place){ fd_take(&folder), xstrdup(name ?: ".") };
    return 0;
}

static int set_time(const struct place *place, const char *name, const struct tar_entry *entry)
{
    const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, { (time_t)entry->modified_s } };
    return utimensat(place->folder, name, times, AT_SYMLINK_NOFOLLOW);
}

static int make_folder(struct unpacking *job, const struct place *place,
                       const struct tar_entry *entry, struct error *err)
{
    struct stat old;
    bool exists = fstatat(place->folder, place->name, &old, AT_SYMLINK_NOFOLLOW) == 0;
    if (exists && S_ISDIR(old.st_mode))
        return 0;
    if ((exists && unlinkat(place->folder, place->name, 0) < 0) ||
        mkdirat(place->folder, place->name, (entry->mode & 0777) | S_IRWXU) < 0)
        return error_system(err, "make %s", entry->path);

    struct made_folder *made = ARENA_NEW(job->arena, struct made_folder, 1);
    *made = (struct made_folder){ job->folders, *entry };
    made->entry.path = arena_strdup(job->arena, entry->path);
    job->folders = made;
    return 0;
}

static int finish_folder(int top, const struct tar_entry *entry, struct error *err)
{
    auto_place struct place place = { .folder = -1 };
    if (find_place(top, entry->path, false, &place, err) < 0)
        return -1;
    auto_fd int fd = openat(place.folder, place.name, OPEN_FOLDER);
    struct stat made;
    if (fd < 0 || fstat(fd, &made) < 0 || set_time(&place, place.name, entry) < 0 ||
        fchmod(fd, made.st_mode & 07777 & (entry->mode | ~(mode_t)S_IRWXU)) < 0)
        return error_system(err, "finish %s", entry->path);
    return 0;
}

/* Files are ours, the umask applies and set-id bits are dropped. */
static int make_draft(struct unpacking *job, const struct place *place, const char *draft,
                      const struct tar_entry *entry, const struct place *original,
                      struct error *err)
{
    if (entry->type == TAR_HARD_LINK)
        return linkat(original->folder, original->name, place->folder, draft, 0) < 0
                   ? error_system(err, "make %s", entry->path)
                   : 0;
    if (entry->type == TAR_SYMLINK) {
        if (symlinkat(entry->target, place->folder, draft) < 0)
            return error_system(err, "make %s", entry->path);
    } else {
        auto_fd int fd = openat(place->folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                entry->mode & 0777);
        if (fd >= 0 && tar_read_content(job->reader, fd, err) < 0)
            return error_wrap(err, "%s", entry->path);
        if (fd < 0 || close(fd_take(&fd)) < 0)
            return error_system(err, "write %s", entry->path);
    }
    return set_time(place, draft, entry) < 0 ? error_system(err, "date %s", entry->path) : 0;
}

/* What was there stays until its successor is whole. */
static int replace_entry(struct unpacking *job, const struct place *place,
                         const struct tar_entry *entry, const struct place *original,
                         struct error *err)
{
    auto_free char *draft = xasprintf(".paddock-%s", id_new().text);
    int result = make_draft(job, place, draft, entry, original, err);
    if (result == 0 && renameat(place->folder, draft, place->folder, place->name) < 0)
        result = error_system(err, "write %s", entry->path);
    /* Renaming does nothing if both are names of one file already. */
    if (result < 0 || entry->type == TAR_HARD_LINK)
        unlinkat(place->folder, draft, 0);
    return result;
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

/* A second name for a symbolic link would move it to another depth. */
static bool find_original(int top, const char *path, struct place *original)
{
    struct stat status;
    return find_place(top, path, false, original, &(struct error){ 0 }) == 0 &&
           fstatat(original->folder, original->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISREG(status.st_mode);
}

/* Why the entry must not be made, or NULL. */
static const char *objection_to(const struct unpacking *job, const struct tar_entry *entry,
                                struct place *original)
{
    if (entry->type == TAR_OTHER)
        return NOT_ORDINARY;
    if (entry->type == TAR_HARD_LINK && !find_original(job->top, entry->target, original))
        return "a hard link to something other than a file";
    if (entry->type == TAR_SYMLINK && !job->tree->keeps_all_links &&
        !tree_link_stays_inside(entry->path, entry->target))
        return "a link that may lead out of the folder (--all-links keeps it)";
    return NULL;
}

static int unpack_entry(struct unpacking *job, const struct tar_entry *entry, struct error *err)
{
    auto_place struct place place = { .folder = -1 };
    auto_place struct place original = { .folder = -1 };
    const char *objection = objection_to(job, entry, &original);
    if (objection) {
        tree_leave_out(job->tree, entry->path, objection);
        return 0;
    }
    if (find_place(job->top, entry->path, true, &place, err) < 0)
        return -1;
    /* The top folder's own mode and time are not the stream's business. */
    if (text_equal(place.name, "."))
        return 0;
    job->tree->entries++;
    return entry->type == TAR_FOLDER ? make_folder(job, &place, entry, err)
                                     : replace_entry(job, &place, entry, &original, err);
}

int tree_unpack(struct tree *tree, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    auto_tar_reader struct tar_reader reader = { tree->stream };
    auto_fd int top = open(tree->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (top < 0)
        return error_system(err, "enter %s", tree->folder);

    struct unpacking job = { tree, &arena, &reader, top };
    struct tar_entry entry;
    for (int found; (found = tar_next(&reader, &entry, err)) != 0;) {
        if (found < 0)
            return error_wrap(err, "the sandbox's archive");
        if (unpack_entry(&job, &entry, err) < 0)
            return -1;
    }
    for (const struct made_folder *made = job.folders; made; made = made->earlier) {
        if (finish_folder(top, &made->entry, err) < 0)
            return -1;
    }
    return 0;
}
