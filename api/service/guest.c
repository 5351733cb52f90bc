#include "service/guest.h"

#include <errno.h>
#include <poll.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/log_fields.h"
#include "base/text.h"
#include "wire/bulk.h"

#define MAX_ATTEMPTS 3
#define READ_SIZE (16 * KIB)
/* Unpacked, so these also bound a small frame that is made to unpack large. */
#define MAX_KEPT_BYTES (128 * MIB)
#define MAX_PASSING_BYTES (16 * MIB)
/* As long as the guest holds a reader's place. */
#define RETURN_PATIENCE_MS 60000
#define GLANCE_PATIENCE_MS 15000

/* ---- Links ---- */

static void drop_link(struct guest *guest)
{
    tether_untie(&guest->tether);
    fd_release(&guest->link.fd);
    buffer_release(&guest->inbox);
    guest->inbox_used = 0;
}

static int link_broke(struct guest *guest, struct error *err)
{
    drop_link(guest);
    return error_set(err, ERR_CLOSED, "the connection to sandbox '%s' broke", guest->sandbox->id);
}

static int open_link(struct guest *guest, struct link_request request, struct error *err)
{
    struct link link;
    request.purpose = STREAM__PURPOSE__GUEST;
    if (link_open(guest->call, guest->sandbox, request, &link, err) < 0)
        return -1;
    guest->link.fd = link.fd;
    text_copy(guest->link.sandbox_id, LINK_NAME_SIZE, guest->sandbox->id);
    text_copy(guest->link.instance_id, LINK_NAME_SIZE, link.opened->instance_id);
    text_copy(guest->link.opened_by, LINK_NAME_SIZE, guest->call->request_id);
    return 0;
}

/* A pooled link with anything to read has been cut. */
static void take_pooled_link(struct guest *guest)
{
    while (link_pool_take(guest->call->app->links, guest->sandbox->id, &guest->link) &&
           poll(&(struct pollfd){ guest->link.fd, POLLIN }, 1, 0) != 0)
        fd_release(&guest->link.fd);
    if (guest->link.fd >= 0)
        log_with(LOG_LEVEL_DEBUG, LOG_FIELDS({ "stream_request_id", guest->link.opened_by }),
                 "an open stream is used again");
}

static void finish_request(struct guest *guest)
{
    if (guest->inbox_used == guest->inbox.len && !guest->is_passive)
        link_pool_put(guest->call->app->links, &guest->link);
    drop_link(guest);
}

void guest_hang_up(struct guest *guest)
{
    Guest__Cancel cancel = GUEST__CANCEL__INIT;
    if (guest->link.fd >= 0)
        frame_send(guest->link.fd, &GUEST_REQUEST(CANCEL, cancel, &cancel)->base, clock_steady_ms(),
                   &(struct error){ 0 });
    drop_link(guest);
}

static void release(void *argument)
{
    struct guest *guest = argument;
    guest_hang_up(guest);
    arena_release(&guest->passing);
}

static struct guest *guest_new(struct call *call, struct sandbox *sandbox)
{
    struct guest *guest = ARENA_NEW(call->arena, struct guest, 1);
    *guest = (struct guest){ call, sandbox, GUEST_PATIENCE_MS, .link.fd = -1 };
    arena_defer(call->arena, release, guest);
    return guest;
}

struct guest *guest_begin(struct call *call, struct sandbox *sandbox, const char *subject,
                          struct error *err)
{
    return call_audit(call, NULL, sandbox->id, subject, err) < 0 ? NULL : guest_new(call, sandbox);
}

/* ---- Sending ---- */

static int64_t patience_deadline(const struct guest *guest)
{
    return guest->patience_ms ? deadline_in(guest->patience_ms) : NO_DEADLINE;
}

static int frame_request(const struct guest *guest, const Guest__Request *request,
                         struct buffer *frame, struct error *err)
{
    if (!guest->root || request->call_case == GUEST__REQUEST__CALL_CHUNK)
        return frame_append(frame, &request->base, err);
    Guest__Confined confined = GUEST__CONFINED__INIT;
    confined.root = (char *)guest->root;
    confined.request = (Guest__Request *)request;
    return frame_append(frame, &GUEST_REQUEST(CONFINED, confined, &confined)->base, err);
}

static int send_frame(struct guest *guest, struct bytes head, struct bytes tail, struct error *err)
{
    while (head.len + tail.len > 0) {
        struct iovec parts[] = { { (void *)head.data, head.len }, { (void *)tail.data, tail.len } };
        ssize_t wrote = writev(guest->link.fd, parts, ARRAY_LEN(parts));
        if (wrote >= 0) {
            size_t of_head = MIN((size_t)wrote, head.len);
            head = bytes_after(head, of_head);
            tail = bytes_after(tail, wrote - of_head);
        } else if (errno != EAGAIN) {
            return link_broke(guest, err);
        } else if (call_wait(guest->call, guest->link.fd, POLLOUT, patience_deadline(guest), err)) {
            drop_link(guest); /* a Cancel cannot follow half a frame */
            return -1;
        }
    }
    return 0;
}

int guest_send(struct guest *guest, const Guest__Request *request, struct error *err)
{
    auto_buffer struct buffer frame = { 0 };
    if (frame_request(guest, request, &frame, err) < 0)
        return -1;
    if (guest->link.fd < 0 && open_link(guest, (struct link_request){ 0 }, err) < 0)
        return -1;

    if (!guest->tether.owner)
        tether_tie(&guest->tether, &guest->call->app->tethers, guest->sandbox->id,
                   guest->call->client_fd);
    return send_frame(guest, (struct bytes){ frame.data, frame.len }, (struct bytes){ "", 0 }, err);
}

int guest_send_chunk(struct guest *guest, struct bytes data, struct error *err)
{
    struct bulk_head head = bulk_head(BULK_CHUNK, data.len);
    return send_frame(guest, (struct bytes){ head.bytes, head.len }, data, err);
}

/* ---- Receiving ---- */

struct allowance {
    struct arena *arena;
    size_t *spent;
    size_t limit;
};

static void *allocate(void *context, size_t size)
{
    struct allowance *allowance = context;
    *allowance->spent += roundup(size, sizeof(max_align_t));
    return *allowance->spent > allowance->limit ? NULL : arena_alloc(allowance->arena, size);
}

static void keep(UNUSED void *context, UNUSED void *memory)
{
}

static Guest__Reply *reply_in_place(struct arena *arena, struct bytes data)
{
    Guest__Reply *reply = MESSAGE_NEW(arena, guest__reply);
    reply->more = true;
    reply->result_case = GUEST__REPLY__RESULT_DATA;
    reply->data = (ProtobufCBinaryData){ data.len, (uint8_t *)data.data };
    return reply;
}

static Guest__Reply *unpack(struct guest *guest, struct bytes body, enum reply_life life,
                            struct error *err)
{
    arena_release(&guest->passing);
    struct bytes data;
    if (life == REPLY_PASSING && bulk_find(BULK_DATA, body, &data))
        return reply_in_place(&guest->passing, data);

    struct allowance allowance =
        life == REPLY_KEPT
            ? (struct allowance){ guest->call->arena, &guest->call->guest_bytes, MAX_KEPT_BYTES }
            : (struct allowance){ &guest->passing, &(size_t){ 0 }, MAX_PASSING_BYTES };
    ProtobufCAllocator allocator = { allocate, keep, &allowance };

    Guest__Reply *reply = guest__reply__unpack(&allocator, body.len, body.data);
    if (!reply && *allowance.spent > allowance.limit)
        error_format(err, ERR_TOO_LARGE, "the sandbox's answer is too large");
    else if (!reply)
        error_format(err, ERR_INTERNAL, "the sandbox's answer is malformed");
    return reply;
}

static int check_fault(const Wire__Fault *fault, struct error *err)
{
    if (fault_check(fault, err) == 0)
        return 0;
    enum error_code code = err->code;
    if (code == ERR_GONE || code == ERR_PAUSED || code == ERR_PORT_CLOSED || code == ERR_CLOSED)
        err->code = ERR_INTERNAL;
    return -1;
}

/* Returns 1 once more bytes have come, 0 at the deadline, or -1. */
static int fill_inbox(struct guest *guest, int64_t deadline, struct error *err)
{
    buffer_consume(&guest->inbox, guest->inbox_used);
    guest->inbox_used = 0;
    for (;;) {
        struct bytes begun = { guest->inbox.data, guest->inbox.len };
        size_t room = frame_read_size(begun, READ_SIZE, GUEST_DATA_MAX + READ_SIZE);
        ssize_t got = read(guest->link.fd, buffer_reserve(&guest->inbox, room), room);
        if (got > 0) {
            buffer_commit(&guest->inbox, got);
            return 1;
        }
        if (got == 0 || errno != EAGAIN)
            return link_broke(guest, err);
        if (call_wait(guest->call, guest->link.fd, POLLIN, deadline, err) < 0)
            return err->code == ERR_TIMEOUT ? 0 : -1;
    }
}

static int next_frame(struct guest *guest, int64_t deadline, struct bytes *body, struct error *err)
{
    for (;;) {
        struct bytes unread = { buffer_text(&guest->inbox) + guest->inbox_used,
                                guest->inbox.len - guest->inbox_used };
        int found = frame_find(unread, GUEST_FRAME_MAX, body, err);
        if (found != 0)
            return found;
        int filled = fill_inbox(guest, deadline, err);
        if (filled <= 0)
            return filled;
    }
}

int guest_poll(struct guest *guest, int64_t deadline, enum reply_life life, Guest__Reply **out,
               struct error *err)
{
    struct bytes body;
    int found = next_frame(guest, deadline, &body, err);
    if (found <= 0)
        return found;
    guest->inbox_used += FRAME_HEADER_LEN + body.len;

    Guest__Reply *reply = unpack(guest, body, life, err);
    if (!reply)
        return -1;
    if (!reply->more)
        finish_request(guest);
    *out = reply;
    return check_fault(reply->fault, err) < 0 ? -1 : 1;
}

Guest__Reply *guest_receive(struct guest *guest, enum reply_life life, struct error *err)
{
    Guest__Reply *reply = NULL;
    int received = guest_poll(guest, patience_deadline(guest), life, &reply, err);
    if (received == 0)
        error_format(err, ERR_TIMEOUT, "sandbox '%s' does not answer", guest->sandbox->id);
    return received > 0 ? reply : NULL;
}

bool guest_expect(const Guest__Reply *reply, Guest__Reply__ResultCase result, struct error *err)
{
    if (reply && reply->result_case != result)
        error_format(err, ERR_INTERNAL, "the sandbox's answer does not fit the request");
    return reply && reply->result_case == result;
}

/* ---- Asking ---- */

static Guest__Reply *exchange(struct guest *guest, const Guest__Request *request,
                              enum reply_life life, struct error *err)
{
    return guest_send(guest, request, err) < 0 ? NULL : guest_receive(guest, life, err);
}

Guest__Reply *guest_ask(struct guest *guest, const Guest__Request *request, enum reply_life life,
                        struct error *err)
{
    guest_hang_up(guest);
    take_pooled_link(guest);
    for (int attempt = 1;; attempt++) {
        Guest__Reply *reply = exchange(guest, request, life, err);
        if (reply || err->code != ERR_CLOSED || attempt == MAX_ATTEMPTS)
            return reply;
    }
}

/* It wakes nothing, or any open stream would undo a pause. */
static int return_to_machine(struct guest *guest, struct error *err)
{
    struct guest_link before = guest->link;
    struct link_request request = { .leave_paused = true, .patience_ms = RETURN_PATIENCE_MS };
    if (open_link(guest, request, err) < 0)
        return -1;
    if (text_equal(before.instance_id, guest->link.instance_id))
        return 0;
    drop_link(guest);
    return error_set(err, ERR_CONFLICT, "sandbox '%s' was paused or rolled back meanwhile",
                     guest->sandbox->id);
}

Guest__Reply *guest_ask_again(struct guest *guest, const Guest__Request *request, struct error *err)
{
    for (int attempt = 1; return_to_machine(guest, err) == 0; attempt++) {
        Guest__Reply *reply = exchange(guest, request, REPLY_PASSING, err);
        if (reply || err->code != ERR_CLOSED || attempt == MAX_ATTEMPTS)
            return reply;
    }
    return NULL;
}

Guest__Reply *guest_call(struct call *call, struct sandbox *sandbox, const char *subject,
                         const Guest__Request *request, struct error *err)
{
    struct guest *guest = guest_begin(call, sandbox, subject, err);
    return guest ? guest_ask(guest, request, REPLY_KEPT, err) : NULL;
}

Guest__Reply *guest_glance(struct call *call, struct sandbox *sandbox,
                           const Guest__Request *request, struct error *err)
{
    struct guest *guest = guest_new(call, sandbox);
    guest->patience_ms = GLANCE_PATIENCE_MS;
    guest->is_passive = true;
    struct link_request look = { .leave_paused = true, .is_passive = true };
    return open_link(guest, look, err) < 0 ? NULL : exchange(guest, request, REPLY_KEPT, err);
}

char *guest_user(struct call *call, const struct sandbox *sandbox, const char *user,
                 struct error *err)
{
    if (!text_is_empty(user))
        return (char *)user;
    const Stored__Config *config = sandbox_config(call, sandbox, err);
    return config ? config->user : NULL;
}
