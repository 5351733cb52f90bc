#include "runtime/microvm/qmp.h"

#include <jansson.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"

#define SOCKET_NAME "qmp"
#define LINE_MAX_BYTES (64 * KIB)
#define DEVICES_MAX_BYTES (16 * MIB)

/* ---- Connecting ---- */

/* Through the folder's descriptor, as its path may be too long for a socket's address. */
static int open_socket(const char *dir, bool listening, int *out, struct error *err)
{
    auto_fd int folder = open(dir, O_PATH | O_CLOEXEC);
    auto_fd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (folder < 0 || fd < 0)
        return error_system(err, "open QEMU's control socket");

    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_NAME, folder);
    if (listening) {
        unlink(address.sun_path);
        if (bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, 8) < 0)
            return error_system(err, "make QEMU's control socket");
    } else if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0) {
        return error_set(err, ERR_CLOSED, "connect to QEMU: %m");
    }
    *out = fd_take(&fd);
    return 0;
}

int qmp_listen(const char *dir, int *out, struct error *err)
{
    return open_socket(dir, true, out, err);
}

int qmp_connect(struct qmp *qmp, const char *dir, struct patience patience, struct error *err)
{
    qmp->patience = patience;
    /* A late reply to an earlier connection must not pass for one to this. */
    qmp->last_id = clock_steady_ms() * 1000;
    if (open_socket(dir, false, &qmp->fd, err) < 0)
        return -1;
    return qmp_call(qmp, "qmp_capabilities", err);
}

void qmp_close(struct qmp *qmp)
{
    fd_release(&qmp->fd);
    buffer_release(&qmp->input);
}

/* ---- Commands ---- */

static int send_line(struct qmp *qmp, char *line, int attached, struct error *err)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } control = { .header = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
    struct iovec data = { line, strlen(line) };
    struct msghdr message = { .msg_iov = &data, .msg_iovlen = 1 };

    if (attached >= 0) {
        memcpy(CMSG_DATA(&control.header), &attached, sizeof attached);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    if (sendmsg(qmp->fd, &message, MSG_NOSIGNAL) != (ssize_t)data.iov_len)
        return error_set(err, ERR_CLOSED, "QEMU takes no commands");
    return 0;
}

static json_t *read_message(struct qmp *qmp, struct error *err)
{
    struct buffer *input = &qmp->input;
    const char *end;

    while (!(end = memchr(buffer_text(input), '\n', input->len)) && input->len < LINE_MAX_BYTES) {
        if (patience_wait(qmp->patience, qmp->fd, err) < 0)
            return NULL;
        ssize_t len = read(qmp->fd, buffer_reserve(input, 4 * KIB), 4 * KIB);
        if (len <= 0) {
            error_format(err, ERR_CLOSED, "QEMU has ended");
            return NULL;
        }
        buffer_commit(input, (size_t)len);
    }

    size_t len = end ? (size_t)(end - input->data) + 1 : input->len;
    json_t *message = json_loadb(input->data, len, 0, NULL);
    buffer_consume(input, len);
    if (!message)
        error_format(err, ERR_INTERNAL, "QEMU's reply is not JSON");
    return message;
}

/* Passes over the greeting and events. */
static json_t *await_result(struct qmp *qmp, struct error *err)
{
    for (;;) {
        json_auto_t *message = read_message(qmp, err);
        if (!message)
            return NULL;
        if (json_integer_value(json_object_get(message, "id")) != qmp->last_id)
            continue;

        json_t *result = json_incref(json_object_get(message, "return"));
        json_t *reason = json_object_get(json_object_get(message, "error"), "desc");
        if (!result) {
            auto_free char *quoted = json_dumps(reason, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
            error_format(err, ERR_INTERNAL, "QEMU says %s", quoted ? quoted : "no");
        }
        return result;
    }
}

/* Takes over `arguments`, which may be NULL. `attached` is a descriptor to pass, or -1. */
static json_t *execute(struct qmp *qmp, const char *command, json_t *arguments, int attached,
                       struct error *err)
{
    json_auto_t *request = json_pack("{ss so* sI}", "execute", command, "arguments", arguments,
                                     "id", (json_int_t)++qmp->last_id);
    auto_free char *line = json_dumps(request, JSON_COMPACT);

    json_t *result = send_line(qmp, line, attached, err) < 0 ? NULL : await_result(qmp, err);
    if (!result)
        error_format_wrap(err, "%s", command);
    return result;
}

static int call(struct qmp *qmp, const char *command, json_t *arguments, struct error *err)
{
    json_auto_t *result = execute(qmp, command, arguments, -1, err);
    return result ? 0 : -1;
}

int qmp_call(struct qmp *qmp, const char *command, struct error *err)
{
    return call(qmp, command, NULL, err);
}

/* ---- Device state ---- */

/* QEMU can open no file, so it is lent a descriptor, which it finds as /dev/fdset/SET. */
static int lend(struct qmp *qmp, int file, json_int_t *set, struct error *err)
{
    json_auto_t *lent = execute(qmp, "add-fd", NULL, file, err);
    *set = json_integer_value(json_object_get(lent, "fdset-id"));
    return lent ? 0 : -1;
}

static int take_back(struct qmp *qmp, json_int_t set, struct error *err)
{
    return call(qmp, "remove-fd", json_pack("{sI}", "fdset-id", set), err);
}

/* Unlike a migration, this command leaves memory out. It needs no Xen, and with `live` it keeps the
 * disks. */
static int write_devices(struct qmp *qmp, int file, struct error *err)
{
    json_int_t set = 0;
    if (lend(qmp, file, &set, err) < 0 ||
        call(qmp, "xen-save-devices-state",
             json_pack("{so sb}", "filename", json_sprintf("/dev/fdset/%lld", set), "live", 1),
             err) < 0)
        return -1;
    return take_back(qmp, set, err);
}

int qmp_save_devices(struct qmp *qmp, const char *path, struct error *err)
{
    /* Not the file itself: QEMU could keep the descriptor, and change a snapshot later. */
    auto_fd int scratch = memfd_create("devices", MFD_CLOEXEC);
    auto_free char *scratch_path = xasprintf("/proc/self/fd/%d", scratch);
    auto_fd int writer = scratch < 0 ? -1 : open(scratch_path, O_WRONLY | O_CLOEXEC);
    if (writer < 0)
        return error_system(err, "make room for the devices' state");

    auto_buffer struct buffer state = { 0 };
    if (qmp_call(qmp, "stop", err) < 0 || write_devices(qmp, writer, err) < 0 ||
        file_read(AT_FDCWD, scratch_path, DEVICES_MAX_BYTES, &state, err) < 0)
        return -1;

    auto_fd int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    if (file < 0)
        return error_system(err, "create the file of the devices' state");
    return fd_write_all(file, state.data, state.len, NO_DEADLINE, err);
}

/* QEMU exits if it cannot load the state. */
static int await_loaded(struct qmp *qmp, struct error *err)
{
    for (;; clock_sleep_ms(1)) {
        json_auto_t *state = execute(qmp, "query-status", NULL, -1, err);
        if (!state)
            return -1;
        if (!text_equal(json_string_value(json_object_get(state, "status")), "inmigrate"))
            return 0;
    }
}

int qmp_load_devices(struct qmp *qmp, const char *path, struct error *err)
{
    auto_fd int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return error_system(err, "open the devices' saved state");

    json_int_t set = 0;
    if (lend(qmp, file, &set, err) < 0 ||
        call(qmp, "migrate-incoming",
             json_pack("{so}", "uri", json_sprintf("file:/dev/fdset/%lld", set)), err) < 0 ||
        await_loaded(qmp, err) < 0)
        return -1;
    return take_back(qmp, set, err);
}
