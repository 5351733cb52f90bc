#include "service/execution_steps.h"

#include <inttypes.h>
#include <signal.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/written.h"
#include "service/command.h"
#include "service/files.h"

#define SCRATCH "/tmp"
#define INPUT_PATH (SCRATCH "/.stdin")
#define REPORT_PATH (SCRATCH "/.report")
#define SUPERVISOR "/opt/code/supervise" /* ops/templates/code/supervise.c */
#define MAX_OUTPUT_BYTES MIB             /* of each stream */
/* The supervisor keeps the time. Code can stop that, so the guest and then we look after it. */
#define BACKSTOP_MS 3000
#define EXIT_KILLED (128 + SIGKILL)

/* How one command ended. */
struct step {
    enum execution_status status; /* a runtime error stands for any failure of its own */
    int exit_code;
    int64_t duration_ms;
};

static int save(struct program *program, const char *path, struct bytes data, struct error *err)
{
    struct file_writer *writer =
        files_write(program->call, &program->sandbox, (struct file_ref){ path, program->user },
                    (struct write_options){ 0 }, err);
    if (!writer || file_writer_write(writer, data, err) < 0)
        return -1;
    return file_writer_finish(writer, err) ? 0 : -1;
}

static int save_files(struct program *program, struct error *err)
{
    auto_buffer struct buffer source = { 0 };
    /* bash for one would take a byte-order mark and carriage returns as code. */
    written_append(&source, (struct bytes){ program->code, strlen(program->code) });
    const char *path = arena_printf(program->call->arena, SCRATCH "/%s", program->language->file);
    if (save(program, path, (struct bytes){ buffer_text(&source), source.len }, err) < 0)
        return -1;
    return program->input.len ? save(program, INPUT_PATH, program->input, err) : 0;
}

static struct step step_of_exit(const Guest__Exit *exit)
{
    struct step step = { .exit_code = (int)(exit->code & UINT8_MAX) };
    switch (exit->cause) {
    case GUEST__CAUSE__TIMED_OUT:
        step.status = EXECUTION_TIMEOUT;
        break;
    case GUEST__CAUSE__OUT_OF_MEMORY:
        step.status = EXECUTION_OUT_OF_MEMORY;
        break;
    case GUEST__CAUSE__PROCESS_LIMIT:
        step.status = EXECUTION_PROCESS_LIMIT;
        break;
    default:
        step.status = step.exit_code ? EXECUTION_RUNTIME_ERROR : EXECUTION_COMPLETED;
    }
    return step;
}

static int gather(struct attachment *job, int64_t deadline, struct buffer output[2],
                  struct step *out, struct error *err)
{
    for (struct job_event event; attachment_next(job, deadline, &event, err) == 0;) {
        const Guest__Exit *exit = attachment_job(job)->exit;
        if (event.kind == JOB_LAST && exit) {
            *out = step_of_exit(exit);
            return 0;
        }
        if (event.kind != JOB_OUTPUT || deadline_left_ms(deadline) == 0) {
            *out = (struct step){ EXECUTION_TIMEOUT, .exit_code = EXIT_KILLED };
            return 0;
        }
        struct buffer *stream = &output[event.output->stream];
        size_t room = MAX_OUTPUT_BYTES - stream->len;
        buffer_append(stream, event.output->data.data, MIN(event.output->data.len, room));
        if (event.output->data.len > room) {
            stream->len = utf8_whole_len(stream->data, stream->len);
            *out = (struct step){ EXECUTION_OUTPUT_LIMIT, .exit_code = EXIT_KILLED };
            return 0;
        }
    }
    return -1;
}

/* Its output replaces the result's. */
static int run_step(struct program *program, struct texts argv, int64_t timeout_ms,
                    struct step *out, struct error *err)
{
    struct command command = { argv, .user = program->user, .cwd = SCRATCH,
                               .timeout_ms = timeout_ms };
    int64_t started_ms = clock_steady_ms();
    struct attachment *job = command_start(program->call, &program->sandbox, &command, err);
    if (!job)
        return -1;

    struct buffer output[2] = { 0 };
    int result = gather(job, deadline_in(timeout_ms + BACKSTOP_MS), output, out, err);
    attachment_detach(job);
    out->duration_ms = clock_steady_ms() - started_ms;
    for (size_t i = 0; i < ARRAY_LEN(output); i++) {
        program->result->output[i].len = output[i].len;
        char *data = buffer_take(&output[i]);
        arena_defer(program->call->arena, free, data);
        program->result->output[i].data = data;
    }
    return result;
}

void program_blame_memory(struct program *program)
{
    uint64_t limit_mib = program->sandbox.resources->memory_mib;
    struct execution *result = program->result;
    result->status = EXECUTION_OUT_OF_MEMORY;
    result->exit_code = result->exit_code ? result->exit_code : EXIT_KILLED;
    result->message = arena_printf(
        program->call->arena, "It ran out of memory; the limit is %" PRIu64 " MiB.", limit_mib);
}

/* `who` is the program or the compiler. */
static void conclude(struct program *program, struct step step, const char *who, int64_t timeout_s)
{
    struct arena *arena = program->call->arena;
    struct execution *result = program->result;
    result->status = step.status;
    result->exit_code = step.exit_code;
    switch (step.status) {
    case EXECUTION_COMPILE_ERROR:
        result->message = "It does not compile: see stderr.";
        break;
    case EXECUTION_RUNTIME_ERROR:
        result->message = arena_printf(arena, "%s exited with status %d.", who, step.exit_code);
        break;
    case EXECUTION_TIMEOUT:
        result->message = arena_printf(arena, "%s was killed after %" PRId64 " s.", who, timeout_s);
        break;
    case EXECUTION_OUT_OF_MEMORY:
        program_blame_memory(program);
        break;
    case EXECUTION_OUTPUT_LIMIT:
        result->message =
            arena_printf(arena, "%s was killed for writing over 1 MiB to stdout or stderr.", who);
        break;
    case EXECUTION_PROCESS_LIMIT:
        result->message =
            arena_printf(arena, "%s was killed for having over %u processes and threads.", who,
                         program->sandbox.resources->max_processes);
        break;
    default:
        break;
    }
}

/* Compilers differ on where they complain, so all that they say goes to stderr. */
static int compile(struct program *program, bool *has_compiled, struct error *err)
{
    const char *script =
        arena_printf(program->call->arena, "exec >&2; %s", program->language->compile);
    const char *argv[] = { "/bin/sh", "-c", script };
    struct step step = { 0 };
    if (run_step(program, (struct texts){ argv, ARRAY_LEN(argv) },
                 COMPILE_TIMEOUT_S * INT64_C(1000), &step, err) < 0)
        return -1;

    program->result->compile_ms = step.duration_ms;
    *has_compiled = step.status == EXECUTION_COMPLETED;
    if (step.status == EXECUTION_RUNTIME_ERROR || step.status == EXECUTION_OUTPUT_LIMIT)
        step.status = EXECUTION_COMPILE_ERROR;
    if (!*has_compiled)
        conclude(program, step, "The compiler", COMPILE_TIMEOUT_S);
    return 0;
}

struct report {
    int64_t timed_out, signal, duration_ms, peak_kib;
};

/* False if the program has spoilt it, which harms only its own result. */
static bool read_report(struct program *program, struct report *out)
{
    char text[128];
    struct error ignored;
    struct file_reader *reader =
        files_read(program->call, &program->sandbox, (struct file_ref){ REPORT_PATH },
                   (struct file_range){ .length = sizeof text - 1 }, &ignored);
    size_t len = 0;
    for (ssize_t got;
         reader && len < sizeof text - 1 &&
         (got = file_reader_read(reader, text + len, sizeof text - 1 - len, &ignored)) > 0;)
        len += got;
    text[len] = '\0';

    char *rest = text;
    int64_t *numbers[] = { &out->timed_out, &out->signal, &out->duration_ms, &out->peak_kib };
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        if (!rest || !text_to_int(strsep(&rest, " \n"), numbers[i]))
            return false;
    }
    return true;
}

static bool has_said_out_of_memory(const struct program *program)
{
    const char *words = program->language->out_of_memory;
    struct bytes errors = program->result->output[GUEST__STREAM__STDERR];
    return words && memmem(errors.data, errors.len, words, strlen(words));
}

/* Under gVisor a shell costs as much as many a program, so plain words go without. */
static struct texts supervised(const struct program *program, int64_t timeout_ms)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 ./@_+-";
    struct arena *arena = program->call->arena;
    char *line = arena_strdup(arena, program->language->run);
    struct texts argv = { ARENA_NEW(arena, const char *, strlen(line) + 8) };
    argv.items[argv.count++] = SUPERVISOR;
    argv.items[argv.count++] = arena_printf(arena, "%" PRId64, timeout_ms);
    argv.items[argv.count++] = program->input.len ? INPUT_PATH : "/dev/null";
    argv.items[argv.count++] = REPORT_PATH;
    if (line[strspn(line, plain)]) {
        argv.items[argv.count++] = "/bin/sh";
        argv.items[argv.count++] = "-c";
        argv.items[argv.count++] = arena_printf(arena, "exec %s", line);
        return argv;
    }
    for (const char *word; (word = strsep(&line, " "));) {
        if (*word)
            argv.items[argv.count++] = word;
    }
    return argv;
}

static int run(struct program *program, struct error *err)
{
    struct arena *arena = program->call->arena;
    int64_t timeout_ms = program->timeout_s * 1000;
    struct step step = { 0 };
    if (run_step(program, supervised(program, timeout_ms), timeout_ms + BACKSTOP_MS, &step, err) <
        0)
        return -1;

    struct report report;
    bool has_exited = step.status == EXECUTION_COMPLETED || step.status == EXECUTION_RUNTIME_ERROR;
    if (!has_exited || !read_report(program, &report))
        report = (struct report){ .duration_ms = step.duration_ms };
    if (report.timed_out)
        step.status = EXECUTION_TIMEOUT;
    else if (step.status == EXECUTION_RUNTIME_ERROR && has_said_out_of_memory(program))
        step.status = EXECUTION_OUT_OF_MEMORY;

    struct execution *result = program->result;
    conclude(program, step, "The program", program->timeout_s);
    result->run_ms = report.duration_ms;
    result->peak_memory_kib = report.peak_kib;
    const char *signal_name = sigdescr_np((int)report.signal);
    if (result->status == EXECUTION_RUNTIME_ERROR && report.signal && signal_name)
        result->message = arena_printf(arena, "The program died of signal %d (%s).",
                                       (int)report.signal, signal_name);
    return 0;
}

int program_carry_out(struct program *program, struct error *err)
{
    bool has_compiled = true;
    if (save_files(program, err) < 0 ||
        (program->language->compile && compile(program, &has_compiled, err) < 0))
        return -1;
    return has_compiled ? run(program, err) : 0;
}
