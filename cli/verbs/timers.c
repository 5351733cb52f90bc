#include "verbs/timers.h"

#include "base/text.h"
#include "verbs/common.h"

static int put_action(json_t *body, const char *member, const char *action, const char *flag,
                      struct error *err)
{
    if (text_equal(action, "pause-disk"))
        action = "pause_disk";
    return json_put_text(body, member, action, flag, err);
}

int timers_put(json_t *body, const struct timer_options *options, struct error *err)
{
    if (options->auto_resume && options->no_auto_resume)
        return error_set(err, ERR_INVALID, "--auto-resume and --no-auto-resume contradict");
    if (options->auto_resume || options->no_auto_resume)
        json_object_set_new(body, "autoResume", json_boolean(options->auto_resume));

    const char *keep = text_equal(options->keep_paused, "forever") ? "0" : options->keep_paused;
    if (put_duration(body, "timeout", options->timeout, "--timeout", err) < 0 ||
        put_duration(body, "idleTimeoutSeconds", options->idle_timeout, "--idle-timeout", err) <
            0 ||
        put_duration(body, "maxLifetimeSeconds", options->max_lifetime, "--max-lifetime", err) <
            0 ||
        put_duration(body, "pausedRetentionSeconds", keep, "--keep-paused", err) < 0 ||
        put_action(body, "onTimeout", options->on_timeout, "--on-timeout", err) < 0)
        return -1;
    return put_action(body, "onIdle", options->on_idle, "--on-idle", err);
}
