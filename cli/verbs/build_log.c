#include "verbs/build_log.h"

#include <poll.h>
#include <signal.h>

#include "base/clock.h"
#include "base/text.h"
#include "client/rest.h"
#include "client/signals.h"
#include "output.h"

#define POLL_INTERVAL_MS 200
#define OUTAGE_PATIENCE_MS 60000

static void show_log(const json_t *lines)
{
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const json_t *line = json_array_get(lines, i);
        auto_buffer struct buffer text = { 0 };
        output_escape(&text, json_text_at(line, "message"));
        if (!text_equal(json_text_at(line, "level"), "error"))
            fprintf(stderr, "%s\n", buffer_text(&text));
    }
}

/* Waits a moment, and cancels the build if the user interrupts that. */
static int rest(struct client *client, const char *build, int signals, struct error *err)
{
    poll(&(struct pollfd){ signals, POLLIN }, 1, POLL_INTERVAL_MS);
    int number = signals_next();
    if (number == 0 || number == SIGWINCH)
        return 0;
    if (rest_call(client, "DELETE", build, NULL, NULL, err) < 0)
        return error_wrap(err, "cancel the build");
    return error_set(err, ERR_CANCELLED, "the build was cancelled");
}

static int follow(struct client *client, const char *build, int signals, json_t **failure,
                  struct error *err)
{
    int64_t patience = deadline_in(OUTAGE_PATIENCE_MS);
    for (size_t seen = 0;;) {
        auto_json json_t *status = NULL;
        auto_free char *path = xasprintf("%s/status?limit=1000&logsOffset=%zu", build, seen);
        if (rest_call(client, "GET", path, NULL, &status, err) == 0)
            patience = deadline_in(OUTAGE_PATIENCE_MS);
        else if ((err->code != ERR_UNAVAILABLE && err->code != ERR_LIMIT) ||
                 deadline_left_ms(patience) == 0)
            return error_wrap(err, "the build goes on, but cannot be followed");

        const json_t *lines = json_object_get(status, "logEntries");
        const char *state = json_array_size(lines) ? "" : json_text_at(status, "status");
        show_log(lines);
        seen += json_array_size(lines);
        if (text_equal(state, "error"))
            *failure = json_incref(json_object_get(status, "reason")) ?: json_object();
        if (text_equal(state, "ready") || *failure)
            return 0;
        if (rest(client, build, signals, err) < 0)
            return -1;
    }
}

int build_log_follow(struct client *client, const char *build, json_t **failure, struct error *err)
{
    int signals;
    if (signals_catch(&signals, err) < 0)
        return -1;
    int result = follow(client, build, signals, failure, err);
    signals_release();
    return result;
}
