#include "up/postgres.h"

#include <dirent.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "up/process.h"

#define UNUSED_MARK POSTGRES_DATA ".unused"
#define INSTALLATIONS "/usr/lib/postgresql/"
#define SOCKETS "postgres"
#define FAST_SHUTDOWN SIGINT

static long newest_version(void)
{
    long newest = 0;
    glob_t found = { 0 };
    glob(INSTALLATIONS "*/bin/postgres", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        newest = MAX(newest, strtol(found.gl_pathv[i] + strlen(INSTALLATIONS), NULL, 10));
    globfree(&found);
    return newest;
}

int postgres_find(const struct layout *layout, const char **bin_dir, struct error *err)
{
    auto_buffer struct buffer made_by = { 0 };
    if (file_read(AT_FDCWD, layout_path(layout, POSTGRES_DATA "/PG_VERSION"), KIB, &made_by, err) <
            0 &&
        err->code != ERR_NOT_FOUND)
        return -1;

    long version = made_by.len ? strtol(made_by.data, NULL, 10) : newest_version();
    if (version == 0)
        return error_set(err, ERR_NOT_FOUND,
                         "Postgres is not installed: run 'apt-get install postgresql', or pass "
                         "--database-url");
    const char *found = arena_printf(layout->arena, INSTALLATIONS "%ld/bin", version);
    if (access(arena_printf(layout->arena, "%s/postgres", found), X_OK) < 0)
        return error_set(err, ERR_NOT_FOUND,
                         "the data in %s/" POSTGRES_DATA
                         " needs Postgres %ld: install postgresql-%ld",
                         layout->dir, version, version);
    *bin_dir = found;
    return 0;
}

const char *postgres_url(const struct layout *layout)
{
    return arena_printf(layout->arena, "postgresql:///postgres?user=" SERVICE_USER "&host=%s",
                        layout_run_path(layout, SOCKETS));
}

static bool same_file(const char *path, const struct stat *other)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == other->st_dev &&
           status.st_ino == other->st_ino;
}

/* Only what we launched has the data both as its launch folder and as its working directory. */
static bool works_on(pid_t pid, const struct stat *data)
{
    char folder[64], cwd[64];
    snprintf(folder, sizeof folder, "/proc/%d/fd/%d", pid, LAUNCH_FOLDER_FD);
    snprintf(cwd, sizeof cwd, "/proc/%d/cwd", pid);
    struct stat owner;
    return lstat(cwd, &owner) == 0 && owner.st_uid == data->st_uid && same_file(cwd, data) &&
           same_file(folder, data);
}

/*
 * Backends outlive a killed postmaster, each in a session of its own, and no new server starts
 * while one is left. Crash recovery makes killing them safe.
 */
static void kill_backends(const char *data_path)
{
    struct stat data;
    DIR *processes = stat(data_path, &data) == 0 ? opendir("/proc") : NULL;
    if (!processes)
        return;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        int64_t pid;
        if (!text_to_int(entry->d_name, &pid) || !works_on((pid_t)pid, &data))
            continue;
        auto_fd int process = process_open((pid_t)pid);
        if (process >= 0 && works_on((pid_t)pid, &data))
            process_stop(process, SIGKILL, 0);
    }
    closedir(processes);
}

/* Postgres takes a lock file for live if its pid has been reused, or is a zombie's. */
static void tidy(const struct service *service)
{
    auto_free char *data_lock = xasprintf("%s/postmaster.pid", service->launch.folder);
    auto_free char *socket_lock = xasprintf("%s/.s.PGSQL.5432.lock", service->sockets);
    kill_backends(service->launch.folder);
    unlink(data_lock);
    unlink(socket_lock);
}

void postgres_stop_orphans(const struct layout *layout)
{
    supervisor_stop_orphan(layout, "initdb", FAST_SHUTDOWN);
    supervisor_stop_orphan(layout, "postgres", FAST_SHUTDOWN);
    kill_backends(layout_path(layout, POSTGRES_DATA));
}

static struct launch launch_on(struct arena *arena, const char *program, const char *data_path,
                               const struct account *user)
{
    struct launch launch = { .user = user, .folder = data_path, .stop_signal = FAST_SHUTDOWN };
    WORDS_ADD(arena, &launch.argv, program, "-D", LAUNCH_FOLDER_PATH);
    WORDS_ADD(arena, &launch.env, "PATH=/usr/bin:/bin", "TZ=UTC");
    return launch;
}

/* Made aside and then renamed, so that an interrupted start leaves no half of a database. */
static int make_data(struct supervisor *supervisor, const char *bin_dir, const struct account *user,
                     struct error *err)
{
    const struct layout *layout = supervisor->layout;
    struct arena *arena = layout->arena;
    const char *draft = layout_path(layout, POSTGRES_DATA ".new");
    struct service initdb = {
        .name = "initdb",
        .launch = launch_on(arena, arena_printf(arena, "%s/initdb", bin_dir), draft, user),
        .is_task = true,
    };
    WORDS_ADD(arena, &initdb.launch.argv, "--username", SERVICE_USER, "--auth-local=trust",
              "--auth-host=reject", "--encoding=UTF8", "--locale=C", "--no-instructions");

    if (file_remove_tree(draft, err) < 0 || account_make_folder(*user, draft, err) < 0 ||
        supervisor_run_task(supervisor, &initdb, err) < 0)
        return -1;
    if (rename(draft, layout_path(layout, POSTGRES_DATA)) < 0)
        return error_system(err, "rename %s", draft);
    return file_sync(AT_FDCWD, layout->dir, err);
}

/* The last line of the lock file is the server's state, which is what pg_ctl waits for too. */
static bool is_ready(const char *lock_path)
{
    auto_buffer struct buffer lock = { 0 };
    return file_read(AT_FDCWD, lock_path, 8 * KIB, &lock, &(struct error){ 0 }) == 0 &&
           strstr(buffer_text(&lock), "\nready");
}

int postgres_start(struct supervisor *supervisor, const char *bin_dir, const struct account *user,
                   struct error *err)
{
    const struct layout *layout = supervisor->layout;
    struct arena *arena = layout->arena;
    const char *data_path = layout_path(layout, POSTGRES_DATA);
    const char *lock_path = layout_path(layout, POSTGRES_DATA "/postmaster.pid");
    struct service server = {
        .name = "postgres",
        .launch = launch_on(arena, arena_printf(arena, "%s/postgres", bin_dir), data_path, user),
        .stops_last = true,
        .tidy = tidy,
        .sockets = layout_run_path(layout, SOCKETS),
    };
    /* With mmap, a killed server leaves nothing in /dev/shm. */
    WORDS_ADD(arena, &server.launch.argv, "-k", server.sockets, "--listen_addresses=", "--fsync=on",
              "--synchronous_commit=on", "--dynamic_shared_memory_type=mmap");

    if (!postgres_has_data(layout) && make_data(supervisor, bin_dir, user, err) < 0)
        return -1;
    if (account_make_folder(*user, server.sockets, err) < 0 ||
        supervisor_start(supervisor, &server, err) < 0)
        return -1;
    while (!is_ready(lock_path)) {
        if (supervisor_pause(supervisor, err) < 0)
            return -1;
    }
    return 0;
}

bool postgres_has_data(const struct layout *layout)
{
    return access(layout_path(layout, POSTGRES_DATA), F_OK) == 0;
}

int postgres_note_use(const struct layout *layout, bool is_used, struct error *err)
{
    const char *mark = layout_path(layout, UNUSED_MARK);
    return is_used || !postgres_has_data(layout) ? file_remove_tree(mark, err)
                                                 : file_replace(AT_FDCWD, mark, "", 0, 0644, err);
}

bool postgres_is_used(const struct layout *layout)
{
    return postgres_has_data(layout) && access(layout_path(layout, UNUSED_MARK), F_OK) < 0;
}

int postgres_start_alone(struct supervisor *supervisor, const char *bin_dir, struct error *err)
{
    const struct layout *layout = supervisor->layout;
    struct account *user = ARENA_NEW(layout->arena, struct account, 1);
    postgres_stop_orphans(layout);
    if (account_for_services(user, err) < 0 || folder_make(layout->run, 0755, err) < 0)
        return -1;
    return postgres_start(supervisor, bin_dir, user, err);
}

int postgres_stop_alone(struct supervisor *supervisor, int result, struct error *err)
{
    if (supervisor_stop(supervisor, result < 0 ? &(struct error){ 0 } : err) < 0)
        result = -1;
    file_remove_tree(layout_run_path(supervisor->layout, SOCKETS), &(struct error){ 0 });
    rmdir(supervisor->layout->run);
    return result;
}
