#include <criterion/criterion.h>
#include <semaphore.h>

#include "base/id.h"
#include "base/socket.h"
#include "base/text.h"
#include "metrics/endpoint.h"

static char *address;
static struct endpoint *endpoint;
static struct buffer reply;
static struct error err;
static sem_t scrape_has_begun, scrape_may_end;
static _Atomic bool is_stuck;

static void expose_slowly(UNUSED void *context, struct buffer *out)
{
    sem_post(&scrape_has_begun);
    sem_wait(&scrape_may_end);
    buffer_puts(out, "slow 1\n");
}

static int check_health(UNUSED void *context, struct error *failure)
{
    return is_stuck ? error_set(failure, ERR_TIMEOUT, "it is stuck") : 0;
}

static void set_up(void)
{
    sem_init(&scrape_has_begun, 0, 0);
    sem_init(&scrape_may_end, 0, 0);
    address = xasprintf("unix:@paddock-test-%s", id_new().text);
    const struct endpoint_source source = { expose_slowly, check_health };
    cr_assert_eq(endpoint_start(address, source, &endpoint, &err), 0, "%s", err.message);
}

static void tear_down(void)
{
    endpoint_release(&endpoint);
    buffer_release(&reply);
    free(address);
}

TestSuite(endpoint, .init = set_up, .fini = tear_down, .timeout = 60);

static int ask(const char *path)
{
    int fd = -1;
    auto_free char *request = xasprintf("GET %s HTTP/1.0\r\n\r\n", path);
    cr_assert(socket_dial(address, NO_DEADLINE, &fd, &err) == 0 &&
              fd_write_all(fd, request, strlen(request), NO_DEADLINE, &err) == 0);
    return fd;
}

static void expect_reply(int asked, const char *status, const char *ending)
{
    auto_fd int fd = asked;
    buffer_release(&reply);
    for (ssize_t got;
         (got = fd_read_some(fd, buffer_reserve(&reply, KIB), KIB, NO_DEADLINE, &err)) > 0;)
        buffer_commit(&reply, got);
    buffer_commit(&reply, 0);
    cr_expect(strstr(reply.data, status) && text_ends_with(reply.data, ending), "%s", reply.data);
}

Test(endpoint, a_probe_says_what_is_wrong_for_as_long_as_it_is)
{
    is_stuck = true;
    expect_reply(ask("/healthz"), " 503 ", "\r\nit is stuck\n");
    is_stuck = false;
    expect_reply(ask("/healthz"), " 200 ", "\r\nok\n");
}

Test(endpoint, a_probe_does_not_wait_for_a_scrape)
{
    int scrape = ask("/metrics");
    sem_wait(&scrape_has_begun);
    expect_reply(ask("/healthz"), " 200 ", "\r\nok\n");
    sem_post(&scrape_may_end);
    expect_reply(scrape, " 200 ", "\nslow 1\n");
}
