#include "up/supervisor.h"

#include <assert.h>
#include <string.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "output.h"
#include "up/process.h"
#include "up/service_log.h"

#define PAUSE_MS 10
#define STOP_GRACE_MS 15000
#define LOG_CHECK_MS 60000
#define FIRST_DELAY_MS 100
#define LONGEST_DELAY_MS 5000
#define STEADY_RUN_MS 2000 /* after this long, an end is no longer part of a crash loop */

struct service service_of(struct arena *arena, const char *name, const char *program)
{
    struct service service = {
        .name = name,
        .launch = { .env = launch_environment(arena), .stop_signal = SIGTERM },
    };
    WORDS_ADD(arena, &service.launch.argv, program);
    return service;
}

struct service task_of(struct arena *arena, const char *name, const char *program)
{
    struct service task = service_of(arena, name, program);
    task.is_task = true;
    return task;
}

void supervisor_init(struct supervisor *supervisor, const struct layout *layout)
{
    *supervisor = (struct supervisor){ .layout = layout };
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);

    sigemptyset(&supervisor->signals);
    sigaddset(&supervisor->signals, SIGCHLD);
    sigaddset(&supervisor->signals, SIGINT);
    sigaddset(&supervisor->signals, SIGTERM);
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    if (hangup.sa_handler != SIG_IGN) /* as it is under nohup */
        sigaddset(&supervisor->signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &supervisor->signals, NULL);
}

/* Returns at the deadline or when a child ends; false if we are told to stop. */
static bool await_event(const struct supervisor *supervisor, int64_t deadline)
{
    int left_ms = deadline_left_ms(deadline);
    struct timespec timeout = { left_ms / 1000, left_ms % 1000 * 1000000L };
    int number = sigtimedwait(&supervisor->signals, NULL, &timeout);
    return number < 0 || number == SIGCHLD;
}

static const char *pid_stem(const struct layout *layout, const char *name)
{
    return arena_printf(layout->arena, "%s/run/%s", layout->dir, name);
}

static int service_start(struct service *service, struct error *err)
{
    auto_fd int log = -1;
    service->started_at = clock_steady_ms();
    if (service->tidy)
        service->tidy(service);
    if (service_log_open(service->log_path, &log, &service->log_start, err) < 0 ||
        launch_start(&service->launch, log, &service->pid, err) < 0)
        return -1;
    return pid_file_write(service->pid_stem, service->pid, err);
}

/* Whether it has ended since the last call. */
static bool service_reap(struct service *service, int wait_flags)
{
    if (!service->pid || waitpid(service->pid, &service->wait_status, wait_flags) <= 0)
        return false;
    service->pid = 0;
    pid_file_remove(service->pid_stem);
    return true;
}

static int service_explain_end(const struct service *service, struct error *err)
{
    int status = service->wait_status;
    if (WIFSIGNALED(status))
        return error_set(err, ERR_INTERNAL, "%s was killed by SIG%s (see %s)", service->name,
                         sigabbrev_np(WTERMSIG(status)) ?: "RT", service->log_path);

    auto_buffer struct buffer cause = { 0 };
    service_log_cause(service->log_path, service->log_start, &cause);
    return error_set(err, ERR_INTERNAL, "%s ended with status %d%s%.380s (see %s)", service->name,
                     WEXITSTATUS(status), cause.len ? ": " : "", buffer_text(&cause),
                     service->log_path);
}

int supervisor_start(struct supervisor *supervisor, const struct service *service,
                     struct error *err)
{
    const struct layout *layout = supervisor->layout;
    assert(supervisor->count < MAX_SERVICES);
    struct service *added = &supervisor->services[supervisor->count++];

    *added = *service;
    added->pid_stem = pid_stem(layout, service->name);
    added->log_path = arena_printf(layout->arena, "%s/log/%s.log", layout->dir, service->name);
    return service_start(added, err);
}

static bool has_succeeded(const struct service *service)
{
    int status = service->wait_status;
    return service->is_task && (status == 0 || status == W_EXITCODE(service->harmless_status, 0));
}

int supervisor_pause(struct supervisor *supervisor, struct error *err)
{
    if (!await_event(supervisor, deadline_in(PAUSE_MS)))
        return error_set(err, ERR_CANCELLED, "interrupted");
    for (size_t i = 0; i < supervisor->count; i++) {
        struct service *service = &supervisor->services[i];
        if (service_reap(service, WNOHANG) && !has_succeeded(service))
            return service_explain_end(service, err);
    }
    return 0;
}

int supervisor_run_task(struct supervisor *supervisor, const struct service *task,
                        struct error *err)
{
    const struct service *running = &supervisor->services[supervisor->count];
    if (supervisor_start(supervisor, task, err) < 0)
        return -1;
    while (running->pid) {
        if (supervisor_pause(supervisor, err) < 0)
            return -1;
    }
    return 0;
}

static void schedule_restart(struct service *service, const struct error *cause)
{
    bool was_steady = clock_steady_ms() - service->started_at >= STEADY_RUN_MS;
    int64_t longer_ms = MIN(MAX(2 * service->delay_ms, FIRST_DELAY_MS), LONGEST_DELAY_MS);
    service->delay_ms = was_steady ? 0 : longer_ms;
    service->restart_at = deadline_in(service->delay_ms);
    output_notice("%s; restarting it", cause->message);
}

static void service_tend(struct service *service)
{
    struct error err;
    service_log_trim(service->log_path);
    if (service_reap(service, WNOHANG)) {
        service_explain_end(service, &err);
        schedule_restart(service, &err);
    }
    if (!service->pid && clock_steady_ms() >= service->restart_at &&
        service_start(service, &err) < 0) {
        /* On a full disk it may well be running, only without its pid file. */
        if (service->pid)
            output_notice("%s", err.message);
        else
            schedule_restart(service, &err);
    }
}

void supervisor_keep_running(struct supervisor *supervisor)
{
    int64_t wake_at;
    do {
        wake_at = deadline_in(LOG_CHECK_MS);
        for (size_t i = 0; i < supervisor->count; i++) {
            struct service *service = &supervisor->services[i];
            if (service->is_task)
                continue;
            service_tend(service);
            if (!service->pid)
                wake_at = MIN(wake_at, service->restart_at);
        }
    } while (await_event(supervisor, wake_at));
}

/* Returns whether it ended cleanly. */
static bool service_await_end(struct supervisor *supervisor, struct service *service,
                              int64_t deadline)
{
    while (!service_reap(service, WNOHANG) && deadline_left_ms(deadline) > 0)
        await_event(supervisor, deadline);
    if (service->pid) {
        kill(service->pid, SIGKILL);
        service_reap(service, 0);
    }
    int status = service->wait_status;
    return service->is_task || status == 0 ||
           (WIFSIGNALED(status) && WTERMSIG(status) == service->launch.stop_signal);
}

static int stop_group(struct supervisor *supervisor, bool last, struct error *err)
{
    for (size_t i = 0; i < supervisor->count; i++) {
        struct service *service = &supervisor->services[i];
        service_reap(service, WNOHANG);
        if (service->pid && service->stops_last == last) {
            /* In this order: a late SIGCONT would cancel the stop that a leak check waits for. */
            kill(service->pid, SIGCONT);
            kill(service->pid, service->launch.stop_signal);
        }
    }

    int64_t deadline = deadline_in(STOP_GRACE_MS);
    int result = 0;
    for (size_t i = 0; i < supervisor->count; i++) {
        struct service *service = &supervisor->services[i];
        if (service->stops_last != last)
            continue;
        if (service->pid && !service_await_end(supervisor, service, deadline))
            result = service_explain_end(service, err);
        if (service->tidy)
            service->tidy(service);
    }
    return result;
}

int supervisor_stop(struct supervisor *supervisor, struct error *err)
{
    int result = stop_group(supervisor, false, err);
    return stop_group(supervisor, true, err) < 0 ? -1 : result;
}

void supervisor_stop_orphan(const struct layout *layout, const char *name, int stop_signal)
{
    const char *stem = pid_stem(layout, name);
    auto_fd int process = pid_file_open(stem);
    if (process >= 0)
        process_stop(process, stop_signal, STOP_GRACE_MS);
    pid_file_remove(stem);
}
