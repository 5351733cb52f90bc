#include "build/startup.h"

#include "build/console.h"
#include "build/probe.h"

#define BUILD_PATIENCE_MS (5 * 60 * 1000)
#define REPLAY_PATIENCE_MS (2 * 60 * 1000)
#define FIRST_PAUSE_MS 10
#define LONGEST_PAUSE_MS 500
#define EXIT_NOT_FOUND 127

/* Returns 1 if it is ready, 0 if not yet, or -1. `remarks` is left with what the command said. */
static int check_ready(struct console *console, const Build__Startup *startup,
                       struct transcript *remarks, struct error *err)
{
    const struct probe probe = probe_of(startup->ready);
    if (!*startup->ready || probe_succeeds(&probe, console))
        return 1;

    struct console_job job = { SHELL_COMMAND(startup->ready), startup->context,
                               .transcript = remarks };
    transcript_begin(remarks, STEP_FINALIZE);
    if (console_start(console, &job, err) < 0 || console_finish(console, &job, err) < 0)
        return -1;
    if (job.exit_code == EXIT_NOT_FOUND && !probe.port)
        return error_set(err, ERR_BAD_REPLY, "the ready command cannot be run");
    return job.failure.code == 0;
}

static int await_ready(struct console *console, const Build__Startup *startup,
                       struct console_job *server, struct transcript *remarks, struct error *err)
{
    for (int64_t pause_ms = FIRST_PAUSE_MS;; pause_ms = MIN(pause_ms * 3 / 2, LONGEST_PAUSE_MS)) {
        int ready = check_ready(console, startup, remarks, err);
        if (ready < 0 || console_peek(console, server, err) < 0)
            return -1;
        if (server->failure.code) {
            transcript_begin(remarks, STEP_FINALIZE);
            return error_set(err, ERR_BAD_REPLY, "the start command ended: %s",
                             server->failure.message);
        }
        if (ready)
            return 0;
        clock_sleep_ms(pause_ms);
    }
}

static int run(struct instance *instance, const Build__Startup *startup, struct patience patience,
               struct transcript *transcript, struct error *err)
{
    auto_console struct console console = CONSOLE_CLOSED;
    auto_transcript struct transcript remarks = { 0 };
    struct console_job server = { SHELL_COMMAND(startup->command), startup->context,
                                  .transcript = transcript, .has_ended = !*startup->command };
    if (console_open(&console, instance, patience, err) < 0 ||
        (!server.has_ended && console_start(&console, &server, err) < 0))
        return -1;
    if (await_ready(&console, startup, &server, &remarks, err) == 0)
        return 0;

    auto_buffer struct buffer said = { 0 };
    transcript_tail(&remarks, &said);
    transcript_print(transcript, GUEST__STREAM__STDERR,
                     (struct bytes){ buffer_text(&said), said.len });
    if (err->code == ERR_TIMEOUT)
        return error_set(err, ERR_BAD_REPLY, "the ready command did not succeed in time");
    return -1;
}

int startup_run(struct instance *instance, const Build__Startup *startup, struct patience patience,
                struct transcript *transcript, struct error *err)
{
    patience.deadline = MIN(patience.deadline, deadline_in(BUILD_PATIENCE_MS));
    return run(instance, startup, patience, transcript, err);
}

int startup_replay(struct instance *instance, const Build__Startup *startup, int cancel_fd,
                   struct error *err)
{
    auto_transcript struct transcript transcript = { 0 };
    const struct patience patience = { deadline_in(REPLAY_PATIENCE_MS), cancel_fd };
    if (!startup || instance_was_restored(instance) ||
        run(instance, startup, patience, &transcript, err) == 0)
        return 0;

    auto_buffer struct buffer said = { 0 };
    transcript_tail(&transcript, &said);
    return error_set(err, err->code, "%s%s", err->message, buffer_text(&said));
}
