#include "egress/server.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/fd.h"
#include "base/memory.h"
#include "egress/forwarder.h"
#include "egress/launch.h"
#include "egress/proxy.h"

#define STACK_SIZE (256 * KIB)
#define EXHAUSTED_PAUSE_MS 10

/* Beyond its limits a question is dropped and a connection closed. Only one thread adds jobs. */
struct budget {
    unsigned limit, limit_per_sandbox;
    atomic_uint jobs, jobs_of[EGRESS_SLOTS];
};

/* Never freed, as jobs may outlive server_run. */
static struct server_config settings;
static struct budget questions = { 2048, 128 }, tunnels = { 16384, 512 };

struct job {
    void (*serve)(const struct job *job);
    struct budget *budget;
    struct sockaddr_in client;
    int connection; /* -1 for a datagram */
    size_t len;
    uint8_t datagram[];
};

static unsigned slot_of(const struct job *job)
{
    return ntohl(job->client.sin_addr.s_addr) % EGRESS_SLOTS;
}

static void serve_dns_datagram(const struct job *job)
{
    uint8_t reply[DNS_MESSAGE_MAX];
    size_t len = forwarder_answer(&settings.resolvers, slot_of(job), SOCK_DGRAM, job->datagram,
                                  job->len, reply);
    sendto(EGRESS_FD_DNS_UDP, reply, len, 0, (const struct sockaddr *)&job->client,
           sizeof job->client);
}

static void serve_dns_connection(const struct job *job)
{
    forwarder_serve(&settings.resolvers, slot_of(job), job->connection);
}

static void serve_tunnel(const struct job *job)
{
    proxy_serve(&settings, slot_of(job), job->connection);
}

static void job_finish(struct job *job)
{
    job->budget->jobs_of[slot_of(job)]--;
    job->budget->jobs--;
    fd_release(&job->connection);
    free(job);
}

static void *job_run(void *argument)
{
    struct job *job = argument;
    job->serve(job);
    job_finish(job);
    return NULL;
}

static void job_start(struct job model, const uint8_t *datagram, const pthread_attr_t *attributes)
{
    struct job *job = xmalloc(sizeof *job + model.len);
    *job = model;
    if (datagram)
        memcpy(job->datagram, datagram, model.len);

    struct budget *budget = job->budget;
    unsigned all = ++budget->jobs, own = ++budget->jobs_of[slot_of(job)];
    pthread_t thread;
    if (all > budget->limit || own > budget->limit_per_sandbox ||
        pthread_create(&thread, attributes, job_run, job) != 0)
        job_finish(job);
}

static void take_datagram(const pthread_attr_t *attributes)
{
    struct job job = { serve_dns_datagram, &questions, .connection = -1 };
    uint8_t datagram[DNS_QUERY_MAX];
    ssize_t got = recvfrom(EGRESS_FD_DNS_UDP, datagram, sizeof datagram, MSG_TRUNC,
                           (struct sockaddr *)&job.client, &(socklen_t){ sizeof job.client });
    job.len = got < 0 ? 0 : (size_t)got;
    if (job.len <= sizeof datagram && dns_is_request(datagram, job.len))
        job_start(job, datagram, attributes);
}

static void take_connection(int listener, struct job job, const pthread_attr_t *attributes)
{
    job.connection = accept4(listener, (struct sockaddr *)&job.client,
                             &(socklen_t){ sizeof job.client }, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (job.connection >= 0)
        job_start(job, NULL, attributes);
    else if (errno == EMFILE || errno == ENFILE)
        clock_sleep_ms(EXHAUSTED_PAUSE_MS);
}

void server_run(const struct server_config *config, int stop)
{
    settings = *config;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);

    enum {
        STOP,
        DNS_UDP,
        DNS_TCP,
        PROXY
    };
    struct pollfd ready[] = {
        [STOP] = { stop, POLLIN },
        [DNS_UDP] = { EGRESS_FD_DNS_UDP, POLLIN },
        [DNS_TCP] = { EGRESS_FD_DNS_TCP, POLLIN },
        [PROXY] = { EGRESS_FD_PROXY, POLLIN },
    };
    while (!ready[STOP].revents) {
        if (poll(ready, ARRAY_LEN(ready), -1) < 0)
            continue;
        if (ready[DNS_UDP].revents)
            take_datagram(&attributes);
        if (ready[DNS_TCP].revents)
            take_connection(EGRESS_FD_DNS_TCP, (struct job){ serve_dns_connection, &questions },
                            &attributes);
        if (ready[PROXY].revents)
            take_connection(EGRESS_FD_PROXY, (struct job){ serve_tunnel, &tunnels }, &attributes);
    }
    pthread_attr_destroy(&attributes);
}
