#include "up/archive.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "client/json.h"

#define FORMAT 1
#define TAR "/usr/bin/tar"
#define ZSTD "/usr/bin/zstd"
#define ZSTD_ON_ALL_CORES (ZSTD " -T0")
/* Also when only a file's number of links has, as when the node lets go of a snapshot. */
#define TAR_SAW_A_CHANGE 1

static int require_zstd(struct error *err)
{
    if (access(ZSTD, X_OK) < 0)
        return error_set(err, ERR_NOT_FOUND, "zstd is missing: run 'apt-get install zstd'");
    return 0;
}

static struct service tar_on(struct arena *arena, const char *file, const char *folder)
{
    struct service tar = task_of(arena, "tar", TAR);
    WORDS_ADD(arena, &tar.launch.argv, "--use-compress-program", ZSTD_ON_ALL_CORES, "--force-local",
              "--numeric-owner", "--file", file, "--directory", folder);
    return tar;
}

static int write_manifest(struct arena *arena, const char *folder, struct error *err)
{
    const char *text =
        arena_printf(arena, "{\"format\": %d, \"version\": \"%s\", \"time\": \"%s\"}\n", FORMAT,
                     PADDOCK_VERSION, time_format(clock_unix_ms()).text);
    return file_publish(arena_printf(arena, "%s/" ARCHIVE_MANIFEST, folder), text, 0600, err);
}

static int fill_draft(struct supervisor *supervisor, const char *folder, const char *draft,
                      struct error *err)
{
    struct arena *arena = supervisor->layout->arena;
    struct service tar = tar_on(arena, draft, folder);
    tar.harmless_status = TAR_SAW_A_CHANGE;
    WORDS_ADD(arena, &tar.launch.argv, "--create", "--sparse", "--dereference", "--sort=name", ".");
    if (supervisor_run_task(supervisor, &tar, err) < 0)
        return -1;
    return file_sync(AT_FDCWD, draft, err);
}

int archive_pack(struct supervisor *supervisor, const char *folder, const char *file,
                 struct error *err)
{
    struct arena *arena = supervisor->layout->arena;
    if (require_zstd(err) < 0 || write_manifest(arena, folder, err) < 0)
        return -1;
    char *draft = arena_printf(arena, "%s.XXXXXX", file);
    auto_fd int made = mkostemp(draft, O_CLOEXEC);
    if (made < 0)
        return error_system(err, "write %s", file);

    int result = fill_draft(supervisor, folder, draft, err);
    struct account owner = account_of_caller();
    if (result == 0 && (fchown(made, owner.uid, owner.gid) < 0 || rename(draft, file) < 0))
        result = error_system(err, "write %s", file);
    if (result < 0) {
        unlink(draft);
        return -1;
    }
    strrchr(draft, '/')[1] = '\0';
    return file_sync(AT_FDCWD, draft, err);
}

int archive_check_manifest(const char *file, struct bytes text, struct error *err)
{
    auto_json json_t *manifest = json_loadb(text.data, text.len, 0, NULL);
    json_int_t format = json_integer_value(json_object_get(manifest, "format"));
    if (format < 1)
        return error_set(err, ERR_CONFLICT, "%s is no backup from 'paddock backup'", file);
    if (format > FORMAT)
        return error_set(err, ERR_UNSUPPORTED,
                         "%s has format %" JSON_INTEGER_FORMAT
                         ", from Paddock %.32s, and this version reads up to %d: "
                         "upgrade",
                         file, format, json_text_at(manifest, "version"), FORMAT);
    return 0;
}

int archive_unpack(struct supervisor *supervisor, const char *file, const char *folder,
                   struct error *err)
{
    struct arena *arena = supervisor->layout->arena;
    /* By itself, since tar fails alike on damage and on a full disk. */
    struct service check = task_of(arena, "zstd", ZSTD), tar = tar_on(arena, file, folder);
    WORDS_ADD(arena, &check.launch.argv, "--test", "--quiet", file);
    WORDS_ADD(arena, &tar.launch.argv, "--extract", "--no-overwrite-dir");

    if (require_zstd(err) < 0)
        return -1;
    if (access(file, R_OK) < 0)
        return error_system(err, "open %s", file);
    if (supervisor_run_task(supervisor, &check, err) < 0)
        return err->code == ERR_CANCELLED ? -1
                                          : error_wrap(err, "the backup is damaged, or is none");
    if (supervisor_run_task(supervisor, &tar, err) < 0)
        return -1;

    auto_buffer struct buffer text = { 0 };
    if (file_read(AT_FDCWD, arena_printf(arena, "%s/" ARCHIVE_MANIFEST, folder), MIB, &text, err) <
            0 &&
        err->code != ERR_NOT_FOUND)
        return -1;
    return archive_check_manifest(file, (struct bytes){ buffer_text(&text), text.len }, err);
}
