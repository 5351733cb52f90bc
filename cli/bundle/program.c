#include "bundle/program.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "client/command.h"

#define MAX_COMPLAINT 400

extern char **environ; /* NOLINT(readability-redundant-declaration): only glibc declares it */

static volatile sig_atomic_t was_signalled;

static void note_signal(UNUSED int number)
{
    was_signalled = 1;
}

void program_defer_signals(void)
{
    static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        struct sigaction before;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &(struct sigaction){ .sa_handler = note_signal }, NULL);
    }
}

/* Fails with ERR_CANCELLED once a deferred signal has come. */
static int check_signals(struct error *err)
{
    return was_signalled ? error_set(err, ERR_CANCELLED, "interrupted") : 0;
}

int stream_copy(FILE *from, int to, int64_t len, struct error *err)
{
    char block[64 * KIB];
    while (len > 0) {
        size_t got = fread(block, 1, MIN(sizeof block, (uint64_t)len), from);
        if (check_signals(err) < 0)
            return -1;
        if (got == 0)
            return error_set(err, ERR_INTERNAL, "the data is cut short");
        if (fd_write_all(to, block, got, NO_DEADLINE, err) < 0)
            return -1;
        len -= (int64_t)got;
    }
    return 0;
}

static void read_back(FILE *stream, struct buffer *out)
{
    rewind(stream);
    for (size_t got; (got = fread(buffer_reserve(out, 64 * KIB), 1, 64 * KIB, stream));)
        buffer_commit(out, got);
}

/* `*scratch` is the caller's to close, if one was needed. */
static FILE *open_input(const struct program *program, FILE **scratch, struct error *err)
{
    FILE *input = program->input_file ?: (*scratch = stream_scratch(err));
    if (!input)
        return NULL;
    if (program->input)
        fwrite(buffer_text(program->input), 1, program->input->len, input);
    if (fflush(input) != 0 || ferror(input) || lseek(fileno(input), 0, SEEK_SET) < 0) {
        error_format_system(err, "write a temporary file");
        return NULL;
    }
    return input;
}

static int judge(const struct program *program, int status, struct buffer *complaints,
                 struct error *err)
{
    if (status == 0)
        return 0;
    char *text = complaints->data ? text_trim(complaints->data) : NULL;
    if (text_is_empty(text))
        return error_set(err, ERR_INTERNAL, "%s ended with status %d", program->argv[0], status);
    for (char *end = text; (end = strchr(end, '\n'));)
        *end = ' ';
    size_t len = strlen(text);
    return error_set(err, ERR_INTERNAL, "%s", text + len - MIN(len, MAX_COMPLAINT));
}

struct bounded_file {
    int fd;
    int64_t room;
};

static int write_within_bound(void *context, const char *data, size_t len, struct error *err)
{
    struct bounded_file *file = context;
    if ((file->room -= (int64_t)len) < 0)
        return error_set(err, ERR_TOO_LARGE, "the sandbox sent too much");
    return fd_write_all(file->fd, data, len, NO_DEADLINE, err);
}

static int run_in_sandbox(const struct program *program, struct error *err)
{
    auto_stream FILE *scratch = NULL;
    auto_buffer struct buffer complaints = { 0 };
    auto_buffer struct buffer unwanted = { 0 };
    struct command command = {
        .envd = program->sandbox,
        .argv = program->argv,
        .input = -1,
        .out.buffer = program->output ?: &unwanted,
        .errors.buffer = &complaints,
    };
    struct bounded_file file = { .room = program->max_output };
    if (program->output_file) {
        file.fd = fileno(program->output_file);
        command.out = (struct outlet){ .sink = write_within_bound, .context = &file };
    }
    if (program->input || program->input_file) {
        FILE *input = open_input(program, &scratch, err);
        if (!input)
            return -1;
        command.input = fileno(input);
    }

    int status;
    if (command_run(&command, &status, err) < 0)
        return -1;
    if (judge(program, status, &complaints, err) < 0)
        return error_wrap(err, "in the sandbox");
    return 0;
}

static int spawn(const struct program *program, int output, FILE *errors, pid_t *pid,
                 struct error *err)
{
    auto_stream FILE *scratch = NULL;
    FILE *input = open_input(program, &scratch, err);
    if (!input)
        return -1;

    auto_free char *path = xasprintf("PATH=%s", getenv("PATH") ?: "/usr/bin:/bin");
    auto_free char *temporary = xasprintf("TMPDIR=%s", stream_scratch_folder());
    const char *const isolated[] = {
        path,
        temporary,
        "GIT_CONFIG_NOSYSTEM=1",
        "GIT_ALLOC_LIMIT=2g",
        "GIT_NO_LAZY_FETCH=1",
        "GIT_ALLOW_PROTOCOL=none",
        NULL,
    };
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(input), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(errors), STDERR_FILENO);
    int failure = posix_spawnp(pid, program->argv[0], &actions, NULL, (char *const *)program->argv,
                               program->is_isolated ? (char *const *)isolated : environ);
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    return failure ? error_system(err, "run %s", program->argv[0]) : 0;
}

static int await(const struct program *program, pid_t pid, FILE *errors, struct error *err)
{
    int status = 0;
    do {
        if (was_signalled)
            kill(pid, SIGTERM);
    } while (waitpid(pid, &status, 0) < 0 && errno == EINTR);
    if (check_signals(err) < 0)
        return -1;

    auto_buffer struct buffer complaints = { 0 };
    read_back(errors, &complaints);
    return judge(program,
                 WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_BY_SIGNAL + WTERMSIG(status),
                 &complaints, err);
}

int program_run(const struct program *program, struct error *err)
{
    if (check_signals(err) < 0)
        return -1;
    if (program->sandbox)
        return run_in_sandbox(program, err);

    auto_stream FILE *errors = stream_scratch(err);
    auto_stream FILE *scratch = NULL;
    FILE *output = program->output_file ?: (scratch = stream_scratch(err));
    pid_t pid;
    if (!errors || !output || spawn(program, fileno(output), errors, &pid, err) < 0 ||
        await(program, pid, errors, err) < 0)
        return -1;
    if (program->output)
        read_back(output, program->output);
    return 0;
}

const char *program_ask(const struct envd *sandbox, const char *const *argv, struct arena *arena,
                        struct error *err)
{
    auto_buffer struct buffer output = { 0 };
    if (program_run(&(struct program){ sandbox, argv, .output = &output }, err) < 0)
        return NULL;
    const char *text = buffer_text(&output);
    return arena_memdup(arena, text, output.len - (output.len && text[output.len - 1] == '\n'));
}

int program_read(const struct program *program, program_reader *read, void *context,
                 struct error *err)
{
    auto_stream FILE *errors = stream_scratch(err);
    int ends[2];
    if (!errors || fd_pipe(ends, err) < 0)
        return -1;
    auto_fd int theirs = ends[1];
    auto_stream FILE *output = fdopen(ends[0], "r");
    if (!output)
        abort();

    pid_t pid;
    if (spawn(program, theirs, errors, &pid, err) < 0)
        return -1;
    fd_release(&theirs);
    int result = read(context, output, err);

    /* Whichever of the two failed first has the cause. */
    bool ended_first = feof(output);
    fclose(TAKE(output));
    struct error failure;
    if (await(program, pid, errors, &failure) < 0 && (result == 0 || ended_first)) {
        *err = failure;
        return -1;
    }
    return result;
}
