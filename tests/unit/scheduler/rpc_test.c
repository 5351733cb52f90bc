#include <criterion/criterion.h>
#include <nng/nng.h>
#include <nng/protocol/reqrep0/rep.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>

#include "base/fd.h"
#include "base/id.h"
#include "base/thread.h"
#include "line.h"
#include "rpc.h"

#define STOPS 100
#define CUTS 100
#define CALLS 40

static char url[64];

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

static void start_node(void)
{
    signal(SIGPIPE, SIG_IGN);
    snprintf(url, sizeof url, "unix:@paddock-test-%s", id_new().text);
    static struct tls_gateway *gateway;
    static nng_socket node;
    struct error err;
    cr_assert(gateway = tls_gateway_inward(url, NULL, &err), "%s", err.message);
    auto_free char *listening = xasprintf("abstract://%s", tls_gateway_name(gateway));
    cr_assert(nng_rep0_open(&node) == 0 && nng_listen(node, listening, NULL, 0) == 0);
    pthread_detach(thread_start("node", answer_two_in_three, &node));
}

TestSuite(rpc, .init = start_node, .timeout = 300);

static void send_call(struct rpc *rpc, const struct line *line, int64_t timeout_ms)
{
    struct rpc_call *call = xcalloc(1, sizeof *call);
    control__request__init(&call->request);
    call->timeout_ms = timeout_ms;
    rpc_send(rpc, line->socket, call);
}

/* Waits for a call to finish, and returns whether it was answered. */
static bool take_call(struct rpc *rpc)
{
    struct rpc_call *call;
    while (!(call = rpc_next_finished(rpc)))
        fd_wait(rpc->finished_fd, POLLIN, NO_DEADLINE, &(struct error){ 0 });
    bool is_answered = call->reply;
    cr_assert(is_answered || call->failure.code == ERR_UNAVAILABLE);
    rpc_call_free(call);
    return is_answered;
}

/* Returns how many calls were answered before the stop. */
static int stop_amid_calls(int stop)
{
    struct rpc rpc;
    struct line line = { 0 };
    struct error err;
    cr_assert(rpc_init(&rpc, &err) == 0 && line_aim(&line, url, &err) == 0, "%s", err.message);
    for (int i = 0; i < CALLS; i++)
        send_call(&rpc, &line, i % 2 ? 1 + i % 5 : 60000);

    int answered = 0;
    for (int left = stop % (CALLS / 2 + 5); left > 0; left--)
        answered += take_call(&rpc);
    if (stop % 2)
        line_redial(&line);
    rpc_fini(&rpc);
    cr_assert(!rpc.in_flight && !rpc.finished);
    line_release(&line);
    return answered;
}

Test(rpc, it_stops_while_calls_are_sent_answered_cut_off_and_timed_out)
{
    int answered = 0;
    for (int stop = 0; stop < STOPS; stop++)
        answered += stop_amid_calls(stop);
    cr_expect_gt(answered, 0);
}

/* If a send fails while a reply is half read, NNG 1.5 never makes another connection. */
Test(rpc, a_line_that_is_cut_amid_calls_comes_back)
{
    struct rpc rpc;
    struct line line = { 0 };
    struct error err;
    cr_assert(rpc_init(&rpc, &err) == 0 && line_aim(&line, url, &err) == 0, "%s", err.message);
    nng_socket_set_ms(line.socket, NNG_OPT_RECONNMINT, 1);

    for (int cut = 0; cut < CUTS; cut++) {
        for (int i = 0; i < 4 * CALLS; i++)
            send_call(&rpc, &line, 2000);
        for (int answered = 0; answered <= cut % 20;) {
            answered += take_call(&rpc);
            send_call(&rpc, &line, 2000);
        }
        line_redial(&line);
        rpc_fini(&rpc);
        cr_assert(rpc_init(&rpc, &err) == 0);
    }
    rpc_fini(&rpc);
    line_release(&line);
}
