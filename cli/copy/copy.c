#include "copy/copy.h"

#include <errno.h>
#include <libgen.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/id.h"
#include "base/text.h"
#include "client/command.h"
#include "copy/tree.h"

/* Packs or unpacks on a thread, at one end of a pipe whose other end is `tar` in the sandbox. */
struct tree_job {
    int (*run)(struct tree *tree, struct error *err);
    struct tree tree;
    int result;
    struct error err;
};

static bool is_folder(const json_t *entry)
{
    return text_equal(json_text_at(entry, "type"), "FILE_TYPE_DIRECTORY");
}

/* The name comes from what the user typed, never from the sandbox. */
static const char *path_within(struct arena *arena, const char *folder, const char *source)
{
    const char *name = basename(arena_strdup(arena, source));
    if (strchr("/.~", name[0]) && (!name[1] || text_equal(name, "..")))
        return folder;
    return arena_printf(arena, "%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", name);
}

/* `script` runs in `command->cwd`, with `argument` as $1. */
static int run_script(struct command *command, const char *script, const char *argument,
                      struct error *err)
{
    auto_buffer struct buffer complaints = { 0 };
    const char *const argv[] = { "/bin/sh", "-c", script, "sh", argument, NULL };
    struct command whole = *command;
    whole.argv = argv;
    whole.errors.buffer = &complaints;
    if (whole.out.fd < 0)
        whole.out.buffer = &complaints;

    int status;
    if (command_run(&whole, &status, err) < 0)
        return -1;
    const char *text = buffer_text(&complaints);
    if (status != 0)
        return error_set(err, ERR_INTERNAL, "in the sandbox: %.*s (status %d)",
                         (int)MIN(strcspn(text, "\n"), 400), text, status);
    return 0;
}

static void *run_tree_job(void *argument)
{
    struct tree_job *job = argument;
    job->result = job->run(&job->tree, &job->err);

    /* tar pads its archive, and must be able to write all of that. */
    char rest[4 * KIB];
    while (job->run == tree_unpack && job->result == 0 &&
           read(job->tree.stream, rest, sizeof rest) > 0)
        continue;
    fd_release(&job->tree.stream);
    return NULL;
}

static int copy_tree(struct copy *copy, const char *local, const char *remote, bool is_inward,
                     struct error *err)
{
    int ends[2];
    if (fd_pipe(ends, err) < 0)
        return -1;
    signal(SIGPIPE, SIG_IGN);
    auto_fd int ours = ends[is_inward ? 0 : 1];
    struct tree_job job = {
        .run = is_inward ? tree_pack : tree_unpack,
        .tree = { local, ends[is_inward ? 1 : 0], copy->keeps_all_links },
    };
    struct command command = {
        .envd = copy->envd,
        .cwd = remote,
        .input = is_inward ? ours : -1,
        .out.fd = is_inward ? -1 : ours,
    };

    pthread_t thread;
    if ((errno = pthread_create(&thread, NULL, run_tree_job, &job)) != 0) {
        fd_release(&job.tree.stream);
        return error_system(err, "start a thread");
    }
    const char *unpack = copy->keeps_all_modes ? "tar -xpof -" : "tar -xof -";
    int result = run_script(&command, is_inward ? unpack : "tar -cf - .", NULL, err);
    fd_release(&ours);
    pthread_join(thread, NULL);

    copy->entries = job.tree.entries;
    copy->left_out = job.tree.left_out;
    /* When one end fails, the other sees only the pipe break. Report the cause. */
    bool failed_here_first =
        result == 0 || (is_inward ? job.err.code != ERR_CLOSED : err->code == ERR_CLOSED);
    if (job.result < 0 && failed_here_first) {
        *err = job.err;
        return -1;
    }
    return result;
}

static int send_folder(struct copy *copy, struct error *err)
{
    auto_json json_t *entry = NULL;
    if (envd_make_folder(copy->envd, copy->destination, err) < 0 ||
        envd_stat(copy->envd, copy->destination, &entry, err) < 0)
        return -1;
    return copy_tree(copy, copy->local, json_text_at(entry, "path"), true, err);
}

/* An upload cannot carry a mode. */
static int send_mode(const struct copy *copy, mode_t mode, struct error *err)
{
    auto_json json_t *entry = NULL;
    if (envd_stat(copy->envd, copy->destination, &entry, err) < 0)
        return -1;
    mode = mode & 0755;
    if ((mode_t)json_number_at(entry, "mode") == mode)
        return 0;
    auto_free char *script = xasprintf("chmod %o \"$1\"", mode);
    struct command command = { copy->envd, .input = -1, .out.fd = -1 };
    return run_script(&command, script, json_text_at(entry, "path"), err);
}

int copy_in(struct copy *copy, struct error *err)
{
    bool is_stdin = text_equal(copy->local, "-");
    auto_fd int fd = is_stdin ? -1 : open(copy->local, O_RDONLY | O_CLOEXEC);
    struct stat source = { 0 };
    if (!is_stdin && (fd < 0 || fstat(fd, &source) < 0))
        return error_system(err, "open %s", copy->local);

    auto_json json_t *existing = NULL;
    if (envd_stat(copy->envd, copy->remote, &existing, err) < 0 && err->code != ERR_NOT_FOUND)
        return -1;
    bool goes_within = is_folder(existing) || text_ends_with(copy->remote, "/");
    if (goes_within && is_stdin)
        return error_set(err, ERR_INVALID, "%s is a folder: name a file for stdin", copy->remote);
    copy->destination = goes_within
                            ? path_within(copy->envd->client->arena, copy->remote, copy->local)
                            : copy->remote;

    if (S_ISDIR(source.st_mode))
        return send_folder(copy, err);
    copy->entries = 1;
    if (envd_upload(copy->envd, copy->destination, is_stdin ? STDIN_FILENO : fd, err) < 0)
        return -1;
    return S_ISREG(source.st_mode) ? send_mode(copy, source.st_mode, err) : 0;
}

/* A device or a pipe, such as /dev/null, is written to rather than replaced. */
static int fetch_in_place(const struct copy *copy, struct error *err)
{
    auto_fd int fd = open(copy->destination, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return error_system(err, "write %s", copy->destination);
    return envd_download(copy->envd, copy->remote, fd, err);
}

/* The old file stays until the new one is whole. */
static int fetch_file(const struct copy *copy, mode_t mode, struct error *err)
{
    struct arena *arena = copy->envd->client->arena;
    const char *draft = arena_printf(
        arena, "%s/.paddock-%s", dirname(arena_strdup(arena, copy->destination)), id_new().text);
    auto_fd int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, (mode & 0777) | 0600);
    if (fd < 0)
        return error_system(err, "write %s", copy->destination);

    int result = envd_download(copy->envd, copy->remote, fd, err);
    if (result == 0 && (close(fd_take(&fd)) < 0 || rename(draft, copy->destination) < 0))
        result = error_system(err, "write %s", copy->destination);
    if (result < 0)
        unlink(draft);
    return result;
}

static int fetch_folder(struct copy *copy, const char *remote, bool is_named, struct error *err)
{
    struct stat status;
    if (folder_make(copy->destination, 0777, err) < 0)
        return -1;
    /* It may be a link that an earlier copy brought. */
    if (!is_named && lstat(copy->destination, &status) == 0 && S_ISLNK(status.st_mode))
        return error_set(err, ERR_EXISTS, "%s is a link: remove it first", copy->destination);
    return copy_tree(copy, copy->destination, remote, false, err);
}

int copy_out(struct copy *copy, struct error *err)
{
    auto_json json_t *source = NULL;
    if (envd_stat(copy->envd, copy->remote, &source, err) < 0)
        return -1;
    copy->entries = 1;
    if (text_equal(copy->local, "-") && is_folder(source))
        return error_set(err, ERR_INVALID, "%s is a folder: only a file can go to stdout",
                         copy->remote);
    if (text_equal(copy->local, "-"))
        return envd_download(copy->envd, copy->remote, STDOUT_FILENO, err);

    struct stat existing = { 0 };
    bool exists = stat(copy->local, &existing) == 0;
    bool goes_within = exists ? S_ISDIR(existing.st_mode) : text_ends_with(copy->local, "/");
    copy->destination = goes_within
                            ? path_within(copy->envd->client->arena, copy->local, copy->remote)
                            : copy->local;
    if (goes_within && folder_make(copy->local, 0777, err) < 0)
        return -1;

    if (is_folder(source))
        return fetch_folder(copy, json_text_at(source, "path"), copy->destination == copy->local,
                            err);
    if (exists && !goes_within && !S_ISREG(existing.st_mode))
        return fetch_in_place(copy, err);
    return fetch_file(copy, (mode_t)json_integer_value(json_object_get(source, "mode")), err);
}
