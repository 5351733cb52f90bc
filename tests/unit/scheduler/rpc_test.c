#include <criterion/criterion.h>
#include <nng/nng.h>
#include <nng/protocol/reqrep0/rep.h>
#include <poll.h>
#include <signal.h>

#include "base/fd.h"
#include "base/id.h"
#include "base/thread.h"
#include "line.h"
#include "rpc.h"

#define STOPS 100
#define CALLS 40

TestSuite(rpc, .timeout = 300);

/* An empty reply is a valid one. */
static void *answer_two_in_three(void *socket)
{
    nng_msg *message;
    for (int count = 0; nng_recvmsg(*(nng_socket *)socket, &message, 0) == 0; count++) {
        nng_msg_clear(message);
        if (count % 3 == 0 || nng_sendmsg(*(nng_socket *)socket, message, 0) != 0)
            nng_msg_free(message);
    }
    return NULL;
}

static void send_call(struct rpc *rpc, const struct line *line, int64_t timeout_ms)
{
    struct rpc_call *call = xcalloc(1, sizeof *call);
    control__request__init(&call->request);
    call->timeout_ms = timeout_ms;
    rpc_send(rpc, line->socket, call);
}

/* Returns how many calls were answered before the stop. */
static int stop_amid_calls(const char *url, int stop)
{
    struct rpc rpc;
    struct line line = { 0 };
    struct error err;
    cr_assert(rpc_init(&rpc, &err) == 0 && line_aim(&line, url, &err) == 0, "%s", err.message);
    for (int i = 0; i < CALLS; i++)
        send_call(&rpc, &line, i % 2 ? 1 + i % 5 : 60000);

    int answered = 0;
    for (int left = stop % (CALLS / 2 + 5); left > 0;) {
        struct rpc_call *call = rpc_next_finished(&rpc);
        if (!call) {
            fd_wait(rpc.finished_fd, POLLIN, NO_DEADLINE, &err);
            continue;
        }
        cr_assert(call->reply || call->failure.code == ERR_UNAVAILABLE);
        answered += call->reply != NULL;
        left--;
        rpc_call_free(call);
    }
    if (stop % 2)
        line_redial(&line);
    rpc_fini(&rpc);
    cr_assert(!rpc.in_flight && !rpc.finished);
    line_release(&line);
    return answered;
}

Test(rpc, it_stops_while_calls_are_sent_answered_cut_off_and_timed_out)
{
    signal(SIGPIPE, SIG_IGN);
    auto_free char *name = xasprintf("paddock-test-%s", id_new().text),
                   *listening = xasprintf("abstract://%s", name),
                   *url = xasprintf("unix:@%s", name);
    static nng_socket node;
    cr_assert(nng_rep0_open(&node) == 0 && nng_listen(node, listening, NULL, 0) == 0);
    pthread_detach(thread_start("node", answer_two_in_three, &node));

    int answered = 0;
    for (int stop = 0; stop < STOPS; stop++)
        answered += stop_amid_calls(url, stop);
    cr_expect_gt(answered, 0);
}
