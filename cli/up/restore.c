/* All is unpacked, loaded and checked aside. Only then is it moved into place, the database last.
 */
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/text.h"
#include "client/local.h"
#include "output.h"
#include "path.h"
#include "up/archive.h"
#include "up/cluster.h"
#include "up/postgres.h"
#include "up/requirements.h"
#include "up/verbs.h"

#define STAGE "restore.new"
#define NODE_RECORDS "node/sandboxes"

struct restore_options {
    const char *dir;
};

static const struct setting settings[] = {
    { "dir", SETTING_TEXT, offsetof(struct restore_options, dir), DEFAULT_CLUSTER_DIR,
      .value_name = "DIR", .help = "The folder to give 'paddock up' afterwards" },
    { 0 },
};

static bool has(const struct layout *layout, const char *name)
{
    return access(layout_path(layout, name), F_OK) == 0;
}

static int check_secret(const struct layout *stage, const struct layout *target, struct error *err)
{
    auto_buffer struct buffer saved = { 0 }, present = { 0 };
    if (file_read(AT_FDCWD, layout_path(stage, SECRET_FILE), KIB, &saved, err) < 0)
        return error_set(err, ERR_NOT_FOUND,
                         "the backup lacks " SECRET_FILE ", without which its data cannot be used");
    if (file_read(AT_FDCWD, layout_path(target, SECRET_FILE), KIB, &present, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    if (!text_equal(text_trim(arena_strdup(stage->arena, buffer_text(&saved))),
                    text_trim(arena_strdup(stage->arena, buffer_text(&present)))))
        return error_set(err, ERR_CONFLICT,
                         "%s has another secret than the backup, so is another cluster's: choose "
                         "another --dir",
                         target->dir);
    return 0;
}

/* The tools run under `outer`, whose logs stay when the stage is gone. */
static int load(struct supervisor *outer, const struct layout *stage, const char *bin_dir,
                struct error *err)
{
    struct arena *arena = stage->arena;
    const char *api;
    if (layout_program(arena, "paddock-api", &api, err) < 0)
        return -1;
    struct service load =
        task_of(arena, "pg_restore", arena_printf(arena, "%s/pg_restore", bin_dir));
    WORDS_ADD(arena, &load.launch.argv, "--single-transaction", "--no-owner", "--no-privileges",
              "--dbname", postgres_url(stage), layout_path(stage, ARCHIVE_DATABASE));
    struct service check = task_of(arena, "restored", api);
    WORDS_ADD(arena, &check.launch.argv, "restored", "--database-url", postgres_url(stage),
              "--secret", arena_printf(arena, "@%s", layout_path(stage, SECRET_FILE)));
    if (supervisor_run_task(outer, &load, err) < 0)
        return -1;
    return supervisor_run_task(outer, &check, err);
}

static int make_database(struct supervisor *outer, const struct layout *stage, struct error *err)
{
    const char *bin_dir;
    if (layout_make_folders(stage, err) < 0 || postgres_find(stage, &bin_dir, err) < 0)
        return -1;
    struct supervisor inner;
    supervisor_init(&inner, stage);
    int result = postgres_start_alone(&inner, bin_dir, err);
    if (result == 0)
        result = load(outer, stage, bin_dir, err);
    return postgres_stop_alone(&inner, result, err);
}

/* Unless the target has its own. */
static int move(const struct layout *stage, const struct layout *target, const char *name,
                struct error *err)
{
    if (has(stage, name) && !has(target, name) &&
        rename(layout_path(stage, name), layout_path(target, name)) < 0)
        return error_system(err, "make %s", layout_path(target, name));
    return 0;
}

static int move_each(const struct layout *stage, const struct layout *target, const char *folder,
                     struct error *err)
{
    char **names = folder_names(stage->arena, layout_path(stage, folder), err);
    for (; names && *names; names++)
        if (move(stage, target, arena_printf(stage->arena, "%s/%s", folder, *names), err) < 0)
            return -1;
    return names ? 0 : -1;
}

static int flush(const struct layout *layout, struct error *err)
{
    auto_fd int dir = open(layout->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return dir < 0 || syncfs(dir) < 0 ? error_system(err, "flush %s", layout->dir) : 0;
}

static int install(const struct layout *stage, const struct layout *target, struct error *err)
{
    if (has(target, "node"))
        output_notice("%s/node stays as it is; sandboxes that the backup lacks will be quarantined",
                      target->dir);
    if (flush(stage, err) < 0 || move_each(stage, target, "secrets", err) < 0 ||
        move_each(stage, target, "tls", err) < 0 || move(stage, target, "node", err) < 0 ||
        move(stage, target, POSTGRES_DATA, err) < 0)
        return -1;
    return flush(target, err);
}

static int restore(struct supervisor *supervisor, const char *file, struct error *err)
{
    const struct layout *target = supervisor->layout;
    const char *stage_dir = layout_path(target, STAGE);
    struct layout stage;
    if (file_remove_tree(stage_dir, err) < 0 || folder_make(stage_dir, 0700, err) < 0 ||
        layout_init(&stage, target->arena, stage_dir, err) < 0 ||
        archive_unpack(supervisor, file, stage.dir, err) < 0 ||
        check_secret(&stage, target, err) < 0)
        return -1;
    if (!has(&stage, ARCHIVE_DATABASE))
        output_notice(
            "the backup holds no database: restore that by itself, and give its URL to 'up'");
    else if (make_database(supervisor, &stage, err) < 0)
        return -1;
    return install(&stage, target, err);
}

/* A folder that no node has run in would pass for one that survived, and get none of the backup. */
static int make_way_for_node(const struct layout *target, struct error *err)
{
    const char *path = layout_path(target, "node");
    if (has(target, NODE_RECORDS) || rmdir(path) == 0 || errno == ENOENT)
        return 0;
    return error_set(err, ERR_EXISTS,
                     "%s is no node's folder, and is in the way of the backup's: move it away",
                     path);
}

static int run_restore(struct call *call, struct error *err)
{
    const struct restore_options *options = call->options;
    struct layout layout;
    const char *file;
    auto_fd int lock = -1;
    umask(022);
    if (require_root("restore", err) < 0 ||
        path_absolute(call->arena, call->operands[0], &file, err) < 0 ||
        folder_make(options->dir, 0755, err) < 0 ||
        layout_init(&layout, call->arena, options->dir, err) < 0 ||
        require_trusted_folder(layout.dir, err) < 0 || layout_make_folders(&layout, err) < 0 ||
        layout_lock_for_up(&layout, &lock, err) < 0)
        return -1;
    if (postgres_has_data(&layout))
        return error_set(err, ERR_EXISTS,
                         "%s has a database, which a restore never replaces: move its "
                         "'" POSTGRES_DATA "' away, or choose another --dir",
                         layout.dir);
    if (make_way_for_node(&layout, err) < 0)
        return -1;

    struct supervisor supervisor;
    supervisor_init(&supervisor, &layout);
    int result = restore(&supervisor, file, err);
    supervisor_stop(&supervisor, &(struct error){ 0 });
    if (file_remove_tree(layout_path(&layout, STAGE), result < 0 ? &(struct error){ 0 } : err) <
            0 ||
        result < 0)
        return -1;
    output_line("Restored. Start 'paddock up' with --dir %s.", layout.dir);
    return 0;
}

const struct verb verb_restore = {
    .name = "restore",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary =
        "Make a cluster's folder from a backup\n\n"
        "Replaces nothing. In a folder that has lost only its database, the node keeps what it "
        "has.",
    .settings = settings,
    .options_size = sizeof(struct restore_options),
    .local = true,
    .run = run_restore,
};
