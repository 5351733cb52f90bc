#include "relay/guest_call.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <time.h>

#include "base/id.h"
#include "base/log.h"
#include "net/network.h"
#include "relay/dialogue.h"

#define PREPARE_TIMEOUT_MS 30000
#define CLOCK_TIMEOUT_MS 5000
#define CLOCK_STALE_MS 250
#define JOBS_TIMEOUT_MS 10000
#define RUN_GRACE_MS 2000
#define RUN_MAX_OUTPUT (16 * KIB) /* less than a guest sends before it wants an Ack */

struct call {
    int fd, cancel_fd;
    int64_t deadline;
};

static int await(const struct call *call, short events, struct error *err)
{
    struct pollfd fds[] = { { call->fd, events }, { call->cancel_fd, POLLIN } };
    int ready = poll(fds, ARRAY_LEN(fds), deadline_left_ms(call->deadline));
    if (ready < 0 && errno != EINTR)
        return error_system(err, "wait for the guest");
    if (fds[1].revents)
        return error_set(err, ERR_CANCELLED, "cancelled");
    if (ready == 0 || deadline_left_ms(call->deadline) == 0)
        return error_set(err, ERR_TIMEOUT, "the guest did not answer in time");
    return 0;
}

static int send_all(const struct call *call, struct buffer *outbox, struct error *err)
{
    int sent;
    while ((sent = dialogue_send(call->fd, outbox, err)) == 0)
        if (await(call, POLLOUT, err) < 0)
            return -1;
    return sent < 0 ? -1 : 0;
}

/* NULL on failure, and if the guest refuses. Waiting comes first, or a guest that never pauses
 * could outlast the deadline. */
static Guest__Reply *receive(const struct call *call, struct arena *arena, struct error *err)
{
    auto_buffer struct buffer inbox = { 0 };
    Guest__Reply *reply;
    int received;
    do {
        if (await(call, POLLIN, err) < 0)
            return NULL;
    } while ((received = dialogue_receive_reply(call->fd, &inbox, arena, &reply, err)) == 0);
    if (received < 0)
        error_format(err, ERR_INTERNAL, "the guest did not answer: %s", err->message);
    else if (reply->fault)
        error_format(err, ERR_INTERNAL, "the guest refused: %s",
                     guest_words(reply->fault->message).text);
    return received < 0 || reply->fault ? NULL : reply;
}

static int expect_consent(const struct call *call, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    return receive(call, &arena, err) ? 0 : -1;
}

/* Greets and asks. The request's replies are left to be read. */
static int ask(const struct call *call, struct instance *instance, const Guest__Request *request,
               struct error *err)
{
    char secret[INSTANCE_SECRET_SIZE];
    instance_secret(instance, secret);
    auto_buffer struct buffer outbox = { 0 };
    dialogue_queue_greeting(&outbox, secret, true);
    dialogue_queue(&outbox, request);
    return send_all(call, &outbox, err) < 0 ? -1 : expect_consent(call, err);
}

static int call_guest(struct instance *instance, const Guest__Request *request, int timeout_ms,
                      int cancel_fd, struct error *err)
{
    auto_fd int fd = instance_connect(instance, 0, err);
    const struct call call = { fd, cancel_fd, deadline_in(timeout_ms) };
    return fd < 0 || ask(&call, instance, request, err) < 0 ? -1 : expect_consent(&call, err);
}

static int configure(struct instance *instance, Guest__Configure *settings, int timeout_ms,
                     int cancel_fd, struct error *err)
{
    uint8_t entropy[64];
    if (instance_runtime(instance)->virtual_machine) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        settings->time_ns = now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
        random_fill(entropy, sizeof entropy);
        settings->entropy = (ProtobufCBinaryData){ sizeof entropy, entropy };
    }
    Guest__Request request = GUEST__REQUEST__INIT;
    request.call_case = GUEST__REQUEST__CALL_CONFIGURE;
    request.configure = settings;
    int result = call_guest(instance, &request, timeout_ms, cancel_fd, err);
    settings->entropy = (ProtobufCBinaryData){ 0 };
    return result;
}

int guest_prepare(struct instance *instance, bool is_first_boot, int cancel_fd, struct error *err)
{
    Guest__Limits limits = GUEST__LIMITS__INIT;
    limits.memory_bytes = instance_resources(instance)->memory_mib * MIB;
    limits.processes = instance_resources(instance)->max_processes;
    limits.own_kernel = instance_runtime(instance)->own_kernel;
    Guest__Configure settings = GUEST__CONFIGURE__INIT;
    settings.limits = &limits;

    Guest__SystemFile resolver = GUEST__SYSTEM_FILE__INIT, *files[] = { &resolver };
    if (is_first_boot) {
        resolver.path = "/etc/resolv.conf";
        resolver.content = binary_of_text("nameserver " NETWORK_RESOLVER_ADDRESS "\n");
        settings.files = files;
        settings.n_files = ARRAY_LEN(files);
        settings.hostname = GUEST_HOSTNAME;
    }

    /* A boot comes with a secret of its own. All that are restored from one image share its. */
    char secret[INSTANCE_SECRET_SIZE];
    bool is_restored = instance_was_restored(instance);
    if (is_restored) {
        random_hex(secret, sizeof secret - 1);
        settings.secret = binary_of_text(secret);
    }
    int64_t stale_at = deadline_in(CLOCK_STALE_MS);
    if (configure(instance, &settings, PREPARE_TIMEOUT_MS, cancel_fd, err) < 0)
        return error_wrap(err, "configure the guest");
    if (is_restored && instance_set_secret(instance, secret, err) < 0)
        return -1;

    /* An emulated guest is slow at its first call, and its clock is then behind by that much. */
    struct error late;
    if (deadline_left_ms(stale_at) == 0 && guest_set_clock(instance, cancel_fd, &late) < 0)
        log_warn("set the clock of instance %s again: %s", instance_id(instance), late.message);
    return 0;
}

int guest_set_clock(struct instance *instance, int cancel_fd, struct error *err)
{
    if (!instance_runtime(instance)->virtual_machine)
        return 0;
    Guest__Configure settings = GUEST__CONFIGURE__INIT;
    return configure(instance, &settings, CLOCK_TIMEOUT_MS, cancel_fd, err);
}

int guest_sync(struct instance *instance, int timeout_ms, int cancel_fd, struct error *err)
{
    Guest__Sync sync = GUEST__SYNC__INIT;
    Guest__Request request = GUEST__REQUEST__INIT;
    request.call_case = GUEST__REQUEST__CALL_SYNC;
    request.sync = &sync;
    return call_guest(instance, &request, timeout_ms, cancel_fd, err);
}

int guest_has_jobs(struct instance *instance, int cancel_fd, struct error *err)
{
    Guest__ListJobs list = GUEST__LIST_JOBS__INIT;
    Guest__Request request = GUEST__REQUEST__INIT;
    request.call_case = GUEST__REQUEST__CALL_LIST_JOBS;
    request.list_jobs = &list;

    auto_arena struct arena arena = { 0 };
    auto_fd int fd = instance_connect(instance, 0, err);
    const struct call call = { fd, cancel_fd, deadline_in(JOBS_TIMEOUT_MS) };
    if (fd < 0 || ask(&call, instance, &request, err) < 0)
        return -1;
    const Guest__Reply *first = receive(&call, &arena, err);
    return first ? first->result_case == GUEST__REPLY__RESULT_JOB : -1;
}

static int check_exit(const Guest__Reply *last, const struct buffer *complaints, struct error *err)
{
    const Guest__Exit *exit =
        last->result_case == GUEST__REPLY__RESULT_JOB ? last->job->exit : NULL;
    if (exit && exit->cause == GUEST__CAUSE__TIMED_OUT)
        return error_set(err, ERR_TIMEOUT, "it took too long");
    if (complaints->len)
        return error_set(err, ERR_INTERNAL, "%.*s", (int)strcspn(complaints->data, "\n"),
                         complaints->data);
    if (!exit || exit->code)
        return error_set(err, ERR_INTERNAL, "it ended with status %u", exit ? exit->code : 0);
    return 0;
}

static int follow_job(const struct call *call, struct buffer *output, struct error *err)
{
    auto_buffer struct buffer complaints = { 0 };
    for (;;) {
        auto_arena struct arena arena = { 0 };
        const Guest__Reply *reply = receive(call, &arena, err);
        if (!reply)
            return -1;
        if (reply->result_case == GUEST__REPLY__RESULT_OUTPUT)
            buffer_append(reply->output->stream == GUEST__STREAM__STDOUT ? output : &complaints,
                          reply->output->data.data, reply->output->data.len);
        if (output->len > RUN_MAX_OUTPUT)
            return error_set(err, ERR_TOO_LARGE, "it wrote too much");
        if (!reply->more || complaints.len > RUN_MAX_OUTPUT)
            return check_exit(reply, &complaints, err);
    }
}

int guest_run(struct instance *instance, const char *const *argv, int timeout_ms, int cancel_fd,
              struct buffer *output, struct error *err)
{
    struct id id = id_new();
    Guest__Start start = GUEST__START__INIT;
    start.id = id.text;
    start.argv = (char **)argv;
    while (argv[start.n_argv])
        start.n_argv++;
    start.cwd = "/";
    start.tag = "paddock";
    start.timeout_ms = timeout_ms;
    start.attach = true;
    Guest__Request request = GUEST__REQUEST__INIT;
    request.call_case = GUEST__REQUEST__CALL_START;
    request.start = &start;

    auto_fd int fd = instance_connect(instance, 0, err);
    const struct call call = { fd, cancel_fd, deadline_in(timeout_ms + RUN_GRACE_MS) };
    return fd < 0 || ask(&call, instance, &request, err) < 0 ? -1 : follow_job(&call, output, err);
}
