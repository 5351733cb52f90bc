#include "agent/folder.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

/* A predecessor that was just killed may take a moment to die. */
#define LOCK_TIMEOUT_MS 5000

/* A POSIX lock, because children do not inherit those. */
static int take_lock(struct node_folder *folder, struct error *err)
{
    folder->lock = openat(folder->dir, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (folder->lock < 0)
        return error_system(err, "lock %s", folder->path);

    int64_t deadline = deadline_in(LOCK_TIMEOUT_MS);
    while (fcntl(folder->lock, F_SETLK, &(struct flock){ .l_type = F_WRLCK }) < 0) {
        if (errno != EAGAIN && errno != EACCES)
            return error_system(err, "lock %s", folder->path);
        if (deadline_left_ms(deadline) == 0)
            return error_set(err, ERR_CONFLICT, "another paddock-node is using %s: stop it first",
                             folder->path);
        clock_sleep_ms(20);
    }
    return 0;
}

/* 0 if it names none. */
static int read_format(const char *path, int64_t *format, struct error *err)
{
    auto_free char *file = xasprintf("%s/" FOLDER_FORMAT_FILE, path);
    auto_buffer struct buffer text = { 0 };
    *format = 0;
    if (file_read(AT_FDCWD, file, KIB, &text, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    if (!text.len || !text_to_int(text_trim(text.data), format))
        return error_set(err, ERR_INTERNAL, "%s is damaged", file);
    if (*format > FOLDER_FORMAT)
        return error_set(err, ERR_UNSUPPORTED,
                         "%s has format %" PRId64 ", and this version reads up to %d: upgrade",
                         path, *format, FOLDER_FORMAT);
    return 0;
}

int node_folder_check_format(const char *path, struct error *err)
{
    return read_format(path, &(int64_t){ 0 }, err);
}

static int claim_format(struct node_folder *folder, struct error *err)
{
    int64_t format;
    if (read_format(folder->path, &format, err) < 0)
        return -1;
    if (format == FOLDER_FORMAT)
        return 0;
    auto_free char *text = xasprintf("%d\n", FOLDER_FORMAT);
    return file_replace(folder->dir, FOLDER_FORMAT_FILE, text, strlen(text), 0600, err);
}

static int open_parts(struct node_folder *folder, const char *path, const char *cache_dir,
                      struct error *err)
{
    if (folder_make(path, 0700, err) < 0)
        return -1;
    folder->path = realpath(path, NULL);
    folder->dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!folder->path || folder->dir < 0)
        return error_system(err, "open %s", path);
    folder->network_path = xasprintf("%s/net", folder->path);
    if (take_lock(folder, err) < 0 || claim_format(folder, err) < 0)
        return -1;

    if (mkdirat(folder->dir, RECORDS_FOLDER, 0700) < 0 && errno != EEXIST)
        return error_system(err, "make %s/sandboxes", path);
    folder->records = openat(folder->dir, RECORDS_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->records < 0 || fsync(folder->dir) < 0)
        return error_system(err, "open %s/sandboxes", path);

    folder->journal = journal_open(folder->dir, err);
    if (!folder->journal)
        return error_wrap(err, "%s", path);
    folder->artifacts = artifact_store_new(folder->path, cache_dir, err);
    return folder->artifacts ? 0 : -1;
}

struct node_folder *node_folder_open(const char *path, const char *cache_dir, struct error *err)
{
    struct node_folder *folder = xmalloc(sizeof *folder);
    *folder = (struct node_folder){ .dir = -1, .lock = -1, .records = -1 };
    if (open_parts(folder, path, cache_dir, err) < 0) {
        node_folder_close(folder);
        return NULL;
    }
    return folder;
}

void node_folder_close(struct node_folder *folder)
{
    if (!folder)
        return;
    artifact_store_free(folder->artifacts);
    journal_close(folder->journal);
    fd_release(&folder->records);
    fd_release(&folder->lock);
    fd_release(&folder->dir);
    free(folder->network_path);
    free(folder->path);
    free(folder);
}

static void write_or_log(struct node_folder *folder, const struct record *record)
{
    struct error err;
    if (record_write(folder->records, record, &err) < 0)
        log_error("%s", err.message);
}

void node_folder_report(struct node_folder *folder, struct record *record)
{
    auto_arena struct arena arena = { 0 };
    record->is_unreported = true;
    write_or_log(folder, record);
    journal_add_status(folder->journal, record_status(record, &arena));
    journal_flush(folder->journal);
    record->is_unreported = false;
    write_or_log(folder, record);
}

int node_folder_collect(struct node_folder *folder,
                        bool (*is_wanted)(const char *image_id, void *context), void *context,
                        struct error *err)
{
    struct artifact_list saved = { 0 };
    int result = artifact_list_saved(folder->artifacts, &saved, err);
    for (size_t i = 0; i < saved.count; i++) {
        const char *id = saved.items[i]->id;
        if (text_after(id, PAUSE_IMAGE_PREFIX) && !(is_wanted && is_wanted(id, context)) &&
            artifact_discard(folder->artifacts, id, err) < 0)
            result = -1;
    }
    artifact_list_clear(&saved);
    return result;
}
