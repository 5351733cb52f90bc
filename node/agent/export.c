#include "agent/export.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/enrolment.h"
#include "agent/folder.h"
#include "agent/identity.h"
#include "artifact/manifest.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/id.h"
#include "base/text.h"
#include "build/cache.h"
#include "disk/image.h"

/* Each try loses to a whole resume and pause. */
#define TRIES_PER_SANDBOX 5

struct backup {
    const struct export_config *config;
    struct arena *arena;
    int records, copied_records;
};

static const char *path_in(const struct backup *backup, const char *dir, const char *name)
{
    return arena_printf(backup->arena, "%s/%s", dir, name);
}

static const char *artifact_path(const struct backup *backup, const char *dir, const char *id)
{
    return arena_printf(backup->arena, "%s/artifacts/%s", dir, id);
}

/* An artifact's files never change, so a link is as good as a copy, and outlasts their removal. */
static int share_file(const char *from, const char *to, struct error *err)
{
    struct stat file;
    if (link(from, to) == 0)
        return 0;
    if (errno != EXDEV || stat(from, &file) < 0)
        return error_system(err, "link %s", from);
    if (image_copy(from, to, file.st_mode & 0777, (struct patience){ NO_DEADLINE, -1 }, err) < 0)
        return -1;
    return file_sync(AT_FDCWD, to, err);
}

static int share_files(struct backup *backup, const char *from, const char *to, struct error *err)
{
    char **names = folder_names(backup->arena, from, err);
    if (!names || folder_make(to, 0700, err) < 0)
        return -1;
    for (; *names; names++)
        if (share_file(path_in(backup, from, *names), path_in(backup, to, *names), err) < 0)
            return -1;
    return file_sync(AT_FDCWD, to, err);
}

/* Returns 1, or 0 if `dir` has no such artifact, or -1. */
static int take_from(struct backup *backup, const char *dir, const char *id, struct error *err)
{
    const char *from = artifact_path(backup, dir, id);
    const char *to = artifact_path(backup, backup->config->to, id);
    if (access(to, F_OK) == 0)
        return 1;
    int result = share_files(backup, from, to, err);
    /* One that is discarded leaves its place first, so if it is still there, the copy is whole. */
    if (access(from, F_OK) < 0 && errno == ENOENT)
        return file_remove_tree(to, err);
    return result < 0 ? -1 : 1;
}

/* The same for one of the node's own, with the image below it. */
static int take_artifact(struct backup *backup, const char *id, struct error *err)
{
    const struct export_config *config = backup->config;
    int found = take_from(backup, config->dir, id, err);
    if (found <= 0)
        return found;
    auto_artifact struct artifact *artifact =
        manifest_read(artifact_path(backup, config->to, id), err);
    if (!artifact)
        return error_wrap(err, "artifact %s", id);

    found = take_from(backup, config->dir, artifact->template_id, err);
    if (found == 0 && !config->leaves_out_cache)
        found = take_from(backup, config->cache_dir, artifact->template_id, err);
    if (found == 0 && !config->leaves_out_cache &&
        access(artifact_path(backup, config->dir, id), F_OK) == 0)
        return error_set(err, ERR_NOT_FOUND,
                         "%s stands on the image %s, which is not in %s: give the node's "
                         "--cache-dir, or else --without-cache",
                         id, artifact->template_id, config->cache_dir);
    return found < 0 ? -1 : 1;
}

static int take_sandbox(struct backup *backup, const char *id, struct error *err)
{
    for (int tries = 1;; tries++) {
        auto_arena struct arena arena = { 0 };
        struct record record;
        if (record_read(backup->records, id, &arena, &record, err) < 0)
            return err->code == ERR_NOT_FOUND ? 0 : -1;
        int is_saved = *record.image_id ? take_artifact(backup, record.image_id, err) : 0;
        if (is_saved < 0)
            return -1;
        if (!is_saved && *record.image_id && tries < TRIES_PER_SANDBOX)
            continue;

        if (!is_saved && record.state != CONTROL__STATE__ENDED) {
            record_end(&record, "lost", "it was not saved to disk when the backup was made");
            record_revise(&record);
        }
        record.is_unreported = true; /* the journal stays behind */
        return record_write(backup->copied_records, &record, err);
    }
}

static int take_sandboxes(struct backup *backup, struct error *err)
{
    const char *from = path_in(backup, backup->config->dir, RECORDS_FOLDER);
    const char *to = path_in(backup, backup->config->to, RECORDS_FOLDER);
    char **ids = folder_names(backup->arena, from, err);
    if (!ids || folder_make(to, 0700, err) < 0)
        return -1;
    auto_fd int records = backup->records = open(from, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    auto_fd int copies = backup->copied_records = open(to, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (records < 0 || copies < 0)
        return error_system(err, "open %s", records < 0 ? from : to);
    for (; *ids; ids++)
        if (id_is_valid(*ids) && take_sandbox(backup, *ids, err) < 0)
            return error_wrap(err, "sandbox %s", *ids);
    return 0;
}

/* Not the cached steps of builds, nor pause images, which come with their sandboxes. */
static int take_snapshots(struct backup *backup, struct error *err)
{
    const char *to = artifact_path(backup, backup->config->to, "");
    char **ids = folder_names(backup->arena, artifact_path(backup, backup->config->dir, ""), err);
    if (!ids || folder_make(to, 0700, err) < 0)
        return -1;
    for (; *ids; ids++)
        if (!text_after(*ids, PAUSE_IMAGE_PREFIX) && !text_after(*ids, CACHE_KEY_PREFIX) &&
            take_artifact(backup, *ids, err) < 0)
            return -1;
    return file_sync(AT_FDCWD, to, err);
}

static int take_file(struct backup *backup, const char *name, struct error *err)
{
    auto_buffer struct buffer content = { 0 };
    if (file_read(AT_FDCWD, path_in(backup, backup->config->dir, name), MIB, &content, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    return file_replace(AT_FDCWD, path_in(backup, backup->config->to, name), content.data,
                        content.len, 0600, err);
}

int export_node(const struct export_config *config, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct backup backup = { config, &arena };
    if (access(path_in(&backup, config->dir, RECORDS_FOLDER), F_OK) < 0)
        return error_set(err, ERR_NOT_FOUND, "%s is no node's folder", config->dir);
    if (node_folder_check_format(config->dir, err) < 0)
        return -1;
    if (mkdir(config->to, 0700) < 0)
        return error_system(err, "make %s", config->to);

    if (take_sandboxes(&backup, err) == 0 && take_snapshots(&backup, err) == 0 &&
        take_file(&backup, FOLDER_FORMAT_FILE, err) == 0 &&
        take_file(&backup, IDENTITY_FILE, err) == 0 && take_file(&backup, ENROLMENT_FILE, err) == 0)
        return 0;
    file_remove_tree(config->to, &(struct error){ 0 });
    return -1;
}
