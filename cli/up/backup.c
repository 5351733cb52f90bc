#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "client/local.h"
#include "output.h"
#include "path.h"
#include "up/archive.h"
#include "up/cluster.h"
#include "up/postgres.h"
#include "up/requirements.h"
#include "up/verbs.h"

#define STAGE "backup.new"
#define NODE_COPY "node/export" /* in there, since it is made of hard links */

struct backup_options {
    const char *dir, *cache_dir;
    bool leaves_out_cache;
};

#define OPTION(member) offsetof(struct backup_options, member)

static const struct setting settings[] = {
    { "dir", SETTING_TEXT, OPTION(dir), DEFAULT_CLUSTER_DIR, .value_name = "DIR",
      .help = "The folder that 'paddock up' was given" },
    { "cache-dir", SETTING_TEXT, OPTION(cache_dir), DEFAULT_CACHE_DIR, .value_name = "DIR",
      .help = "Its built images" },
    { "without-cache", SETTING_SWITCH, OPTION(leaves_out_cache),
      .help =
          "Leave out the images there that snapshots stand on; a restore then needs that cache" },
    { 0 },
};

static int dump_database(struct supervisor *supervisor, const char *bin_dir, struct error *err)
{
    const struct layout *layout = supervisor->layout;
    struct arena *arena = layout->arena;
    struct service dump = task_of(arena, "pg_dump", arena_printf(arena, "%s/pg_dump", bin_dir));
    WORDS_ADD(arena, &dump.launch.argv, "--format=custom", "--compress=0", "--no-sync", "--file",
              layout_path(layout, STAGE "/" ARCHIVE_DATABASE), postgres_url(layout));
    return supervisor_run_task(supervisor, &dump, err);
}

/* Of a cluster that is stopped, Postgres alone is started for it. */
static int take_database(const struct layout *layout, struct error *err)
{
    const char *bin_dir;
    if (postgres_find(layout, &bin_dir, err) < 0)
        return -1;
    struct supervisor supervisor;
    supervisor_init(&supervisor, layout);
    auto_fd int lock = -1;
    if (layout_lock_for_up(layout, &lock, err) < 0)
        return err->code == ERR_CONFLICT ? dump_database(&supervisor, bin_dir, err) : -1;

    int result = postgres_start_alone(&supervisor, bin_dir, err);
    if (result == 0)
        result = dump_database(&supervisor, bin_dir, err);
    return postgres_stop_alone(&supervisor, result, err);
}

static int take_node(struct supervisor *supervisor, const struct backup_options *options,
                     struct error *err)
{
    const struct layout *layout = supervisor->layout;
    struct arena *arena = layout->arena;
    const char *program, *cache_dir;
    if (layout_program(arena, "paddock-node", &program, err) < 0 ||
        path_absolute(arena, options->cache_dir, &cache_dir, err) < 0)
        return -1;
    struct service export = task_of(arena, "export", program);
    WORDS_ADD(arena, &export.launch.argv, "export", "--dir", layout_path(layout, "node"), "--to",
              layout_path(layout, NODE_COPY), "--cache-dir", cache_dir,
              options->leaves_out_cache ? "--without-cache" : NULL);
    return supervisor_run_task(supervisor, &export, err);
}

static int clear_stage(const struct layout *layout, struct error *err)
{
    if (file_remove_tree(layout_path(layout, STAGE), err) < 0)
        return -1;
    return file_remove_tree(layout_path(layout, NODE_COPY), err);
}

/* The database comes first: a node that is ahead of it loses nothing, but one behind it would. */
static int gather(struct supervisor *supervisor, const struct backup_options *options,
                  struct error *err)
{
    const struct layout *layout = supervisor->layout;
    if (clear_stage(layout, err) < 0 || folder_make(layout_path(layout, STAGE), 0700, err) < 0)
        return -1;
    if (symlink("../secrets", layout_path(layout, STAGE "/secrets")) < 0 ||
        symlink("../tls", layout_path(layout, STAGE "/tls")) < 0 ||
        symlink("../" NODE_COPY, layout_path(layout, STAGE "/node")) < 0)
        return error_system(err, "prepare %s", layout_path(layout, STAGE));

    if (!postgres_is_used(layout))
        output_notice("the cluster uses no Postgres of its own, so the backup holds no database");
    else if (take_database(layout, err) < 0)
        return -1;
    return take_node(supervisor, options, err);
}

static int run_backup(struct call *call, struct error *err)
{
    const struct backup_options *options = call->options;
    struct layout layout;
    const char *file;
    umask(022);
    if (require_root("backup", err) < 0)
        return -1;
    if (layout_init(&layout, call->arena, options->dir, err) < 0)
        return error_wrap(err, "give the --dir that 'paddock up' has");
    if (require_trusted_folder(layout.dir, err) < 0 ||
        path_absolute(call->arena, call->operands[0], &file, err) < 0)
        return -1;

    struct stat target;
    if (stat(file, &target) == 0 && !S_ISREG(target.st_mode))
        return error_set(err, ERR_INVALID, "%s is not a plain file", file);
    auto_fd int secret = open(layout_path(&layout, SECRET_FILE), O_RDONLY | O_CLOEXEC);
    if (secret < 0)
        return error_set(err, ERR_NOT_FOUND, "%s is no cluster's folder, or has lost " SECRET_FILE,
                         layout.dir);
    if (flock(secret, LOCK_EX | LOCK_NB) < 0)
        return error_set(err, ERR_CONFLICT, "another backup of %s is under way", layout.dir);

    struct supervisor supervisor;
    supervisor_init(&supervisor, &layout);
    bool failed = gather(&supervisor, options, err) < 0 ||
                  archive_pack(&supervisor, layout_path(&layout, STAGE), file, err) < 0;
    supervisor_stop(&supervisor, &(struct error){ 0 });
    return clear_stage(&layout, failed ? &(struct error){ 0 } : err) < 0 || failed ? -1 : 0;
}

const struct verb verb_backup = {
    .name = "backup",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary =
        "Save the cluster on this machine to one file\n\n"
        "Holds the database, every secret, templates, snapshots and paused sandboxes, but no\n"
        "running one. The cluster may be up or stopped. Guard the file as you would the keys.",
    .settings = settings,
    .options_size = sizeof(struct backup_options),
    .local = true,
    .run = run_backup,
};
