#include "client/forward.h"

#include "base/text.h"
#include "output.h"
#include "verbs/common.h"

struct forward {
    int local_port, remote_port;
};

static void close_listener(void *listener)
{
    listener_close(listener);
}

static int parse_ports(const char *text, struct forward *forward, struct error *err)
{
    auto_free char *local = xstrdup(text);
    char *remote = local;
    strsep(&remote, ":");
    if (parse_port(remote ?: local, &forward->remote_port, err) < 0 ||
        (!text_equal(local, "0") && parse_port(local, &forward->local_port, err) < 0))
        return error_wrap(err, "'%s' is not LOCAL:REMOTE", text);
    return 0;
}

static void announce(const struct call *call, const struct forward *forwards, size_t count)
{
    auto_json json_t *list = json_array();
    for (const struct forward *forward = forwards; forward < forwards + count; forward++) {
        json_array_append_new(list, json_pack("{s:i,s:i}", "localPort", forward->local_port, "port",
                                              forward->remote_port));
        if (!call->json)
            output_line(LISTENER_HOST ":%d -> %s:%d", forward->local_port, call->operands[0],
                        forward->remote_port);
    }
    if (call->json)
        json_print(list);
    fflush(stdout);
}

static int run_forward(struct call *call, struct error *err)
{
    size_t count = call->operand_count - 1;
    struct forward *forwards = ARENA_NEW(call->arena, struct forward, count);
    for (size_t i = 0; i < count; i++) {
        if (parse_ports(call->operands[i + 1], &forwards[i], err) < 0)
            return -1;
    }
    if (call_sandbox(call, "GET", "", NULL, NULL, err) < 0)
        return -1;
    for (struct forward *forward = forwards; forward < forwards + count; forward++) {
        struct listener *listener;
        if (forward_open(call->client, call->operands[0], &forward->local_port,
                         forward->remote_port, &listener, err) < 0)
            return -1;
        arena_defer(call->arena, close_listener, listener);
    }
    announce(call, forwards, count);
    listeners_serve();
}

const struct verb verb_forward = {
    .name = "forward",
    .operands = "SANDBOX [LOCAL:]REMOTE...",
    .min_operands = 2,
    .max_operands = ANY_NUMBER,
    .summary = "Reach a sandbox's TCP ports on " LISTENER_HOST
               ", until Ctrl-C\n\n"
               "LOCAL is the same port as REMOTE unless it is given; 0 picks a free one.",
    .run = run_forward,
};
