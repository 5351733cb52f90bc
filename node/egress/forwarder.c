#include "egress/forwarder.h"

#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/fd.h"
#include "base/memory.h"
#include "egress/upstream.h"

/* Beyond these a question is dropped, and its sender asks again. */
#define JOBS_MAX 2048
#define JOBS_PER_SANDBOX 128

/* The router gives each sandbox a source address of its own, out of one /20. */
#define SANDBOX_ADDRESSES 4096
#define STACK_SIZE (256 * KIB)
#define CONNECTION_IDLE_MS 10000

/* Never freed, as jobs may outlive forwarder_run. Only its thread raises the counts. */
static struct {
    struct resolvers resolvers;
    atomic_uint jobs;
    atomic_uint jobs_of[SANDBOX_ADDRESSES];
} shared;

struct job {
    struct sockaddr_in client;
    int udp;        /* borrowed, for a datagram */
    int connection; /* owned; -1 for a datagram */
    size_t len;
    uint8_t request[DNS_QUERY_MAX];
};

static atomic_uint *sandbox_jobs(const struct job *job)
{
    return &shared.jobs_of[ntohl(job->client.sin_addr.s_addr) % SANDBOX_ADDRESSES];
}

static void job_free(struct job *job)
{
    fd_release(&job->connection);
    free(job);
}

static void job_finish(struct job *job)
{
    --*sandbox_jobs(job);
    shared.jobs--;
    job_free(job);
}

static void serve_datagram(const struct job *job, uint8_t *reply)
{
    size_t len = upstream_answer(&shared.resolvers, SOCK_DGRAM, job->request, job->len, reply);
    sendto(job->udp, reply, len, 0, (const struct sockaddr *)&job->client, sizeof job->client);
}

static void serve_connection(struct job *job, uint8_t *reply)
{
    for (;;) {
        ssize_t got = dns_stream_read(job->connection, job->request, sizeof job->request,
                                      deadline_in(CONNECTION_IDLE_MS));
        if (got < 0 || !dns_is_request(job->request, (size_t)got))
            return;
        size_t len =
            upstream_answer(&shared.resolvers, SOCK_STREAM, job->request, (size_t)got, reply);
        if (dns_stream_write(job->connection, reply, len, deadline_in(CONNECTION_IDLE_MS)) < 0)
            return;
    }
}

static void *job_run(void *argument)
{
    struct job *job = argument;
    uint8_t reply[DNS_MESSAGE_MAX];
    if (job->connection >= 0)
        serve_connection(job, reply);
    else
        serve_datagram(job, reply);
    job_finish(job);
    return NULL;
}

static void job_start(struct job *job, const pthread_attr_t *attributes)
{
    bool room = shared.jobs < JOBS_MAX && *sandbox_jobs(job) < JOBS_PER_SANDBOX;
    shared.jobs++;
    ++*sandbox_jobs(job);

    pthread_t thread;
    if (!room || pthread_create(&thread, attributes, job_run, job) != 0)
        job_finish(job);
}

static void take_datagram(int udp, const pthread_attr_t *attributes)
{
    struct job *job = xmalloc(sizeof *job);
    socklen_t size = sizeof job->client;
    ssize_t got = recvfrom(udp, job->request, sizeof job->request, MSG_TRUNC,
                           (struct sockaddr *)&job->client, &size);
    job->udp = udp;
    job->connection = -1;
    job->len = got < 0 ? 0 : (size_t)got;

    if (job->len <= sizeof job->request && dns_is_request(job->request, job->len))
        job_start(job, attributes);
    else
        job_free(job);
}

static void take_connection(int tcp, const pthread_attr_t *attributes)
{
    struct job *job = xcalloc(1, sizeof *job);
    socklen_t size = sizeof job->client;
    job->connection =
        accept4(tcp, (struct sockaddr *)&job->client, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (job->connection >= 0)
        job_start(job, attributes);
    else
        job_free(job);
}

void forwarder_run(const struct resolvers *resolvers, int udp, int tcp, int stop)
{
    shared.resolvers = *resolvers;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);

    enum {
        STOP,
        DATAGRAMS,
        CONNECTIONS
    };
    struct pollfd ready[] = {
        [STOP] = { .fd = stop, .events = POLLIN },
        [DATAGRAMS] = { .fd = udp, .events = POLLIN },
        [CONNECTIONS] = { .fd = tcp, .events = POLLIN },
    };
    while (!ready[STOP].revents) {
        if (poll(ready, ARRAY_LEN(ready), -1) < 0)
            continue;
        if (ready[DATAGRAMS].revents)
            take_datagram(udp, &attributes);
        if (ready[CONNECTIONS].revents)
            take_connection(tcp, &attributes);
    }
    pthread_attr_destroy(&attributes);
}
