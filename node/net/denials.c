#include "net/denials.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netlink/msg.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>

#include "base/fd.h"
#include "base/text.h"
#include "base/thread.h"
#include "egress/launch.h"
#include "net/netfilter.h"
#include "net/packet.h"
#include "net/plan.h"
#include "policy/denial.h"

struct history {
    char *instance;
    struct denial_filter filter;
};

struct denials {
    struct denials_config config;
    struct nl_sock *packets;
    int pipe, stop;
    pthread_t thread;
    struct history histories[SLOT_LAST + 1];
};

/* `claimed` is the instance that the message is about, or NULL for whichever has the slot. */
static void consider(struct denials *denials, unsigned slot, const char *claimed,
                     const char *message)
{
    const struct denials_config *config = &denials->config;
    auto_free char *owner = slot <= SLOT_LAST ? owners_copy_id(config->owners, slot) : NULL;
    if (!owner || (claimed && !text_equal(claimed, owner)))
        return;

    struct history *history = &denials->histories[slot];
    if (!text_equal(history->instance, owner)) {
        free(history->instance);
        *history = (struct history){ .instance = xstrdup(owner) };
    }

    enum denial_verdict verdict = denial_judge(&history->filter, message, clock_steady_ms());
    if (verdict == DENIAL_REPORT) {
        config->report(config->context, owner, message);
    } else if (verdict == DENIAL_OVERFLOW) {
        auto_free char *notice =
            xasprintf("denied more: only %d different denials in %d minutes are listed",
                      DENIALS_PER_PERIOD, DENIAL_PERIOD_MINUTES);
        config->report(config->context, owner, notice);
    }
}

static int hear_router(struct nl_msg *logged, void *denials)
{
    struct nlmsghdr *header = nlmsg_hdr(logged);
    struct nlattr *mark = nlmsg_find_attr(header, sizeof(struct nfgenmsg), NFULA_MARK);
    struct nlattr *reason = nlmsg_find_attr(header, sizeof(struct nfgenmsg), NFULA_PREFIX);
    struct nlattr *packet = nlmsg_find_attr(header, sizeof(struct nfgenmsg), NFULA_PAYLOAD);

    auto_buffer struct buffer message = { 0 };
    buffer_puts(&message, "denied ");
    if (!mark || !packet || !packet_describe(nla_data(packet), nla_len(packet), &message))
        return NL_OK;
    if (reason && *nla_get_string(reason))
        buffer_printf(&message, ": %s", nla_get_string(reason));
    consider(denials, ntohl(nla_get_u32(mark)), NULL, message.data);
    return NL_OK;
}

/* That program reads what guests send, so its words are not trusted either. */
static void hear_egress(struct denials *denials)
{
    struct egress_denial denial;
    if (read(denials->pipe, &denial, sizeof denial) != sizeof denial)
        return;
    denial.instance[sizeof denial.instance - 1] = '\0';
    denial.message[sizeof denial.message - 1] = '\0';
    for (char *c = denial.message; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = '?';
    consider(denials, denial.slot, denial.instance, denial.message);
}

static void *listen_for_denials(void *argument)
{
    struct denials *denials = argument;
    struct pollfd ready[] = { { denials->stop, POLLIN },
                              { nl_socket_get_fd(denials->packets), POLLIN },
                              { denials->pipe, POLLIN } };
    while (!ready[0].revents) {
        if (poll(ready, ARRAY_LEN(ready), -1) < 0)
            continue;
        if (ready[1].revents)
            nl_recvmsgs_default(denials->packets); /* an overrun only loses some of a flood */
        if (ready[2].revents)
            hear_egress(denials);
    }
    return NULL;
}

static void denials_free(struct denials *denials)
{
    for (unsigned slot = 0; slot <= SLOT_LAST; slot++)
        free(denials->histories[slot].instance);
    netlink_release(&denials->packets);
    fd_release(&denials->pipe);
    fd_release(&denials->stop);
    free(denials);
}

static int open_sources(struct denials *denials, struct error *err)
{
    auto_free char *path = xasprintf("%s/" DENIALS_FILE, denials->config.dir);
    denials->pipe = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    denials->stop = denials->pipe < 0 ? -1 : eventfd(0, EFD_CLOEXEC);
    if (denials->stop < 0)
        return error_system(err, "listen at %s", path);
    denials->packets =
        netfilter_open_log(denials->config.router, DENIAL_LOG_GROUP, hear_router, denials, err);
    return denials->packets ? 0 : -1;
}

struct denials *denials_start(const struct denials_config *config, struct error *err)
{
    struct denials *denials = xcalloc(1, sizeof *denials);
    denials->config = *config;
    if (open_sources(denials, err) < 0) {
        denials_free(denials);
        return NULL;
    }
    denials->thread = thread_start("denials", listen_for_denials, denials);
    return denials;
}

void denials_stop(struct denials *denials)
{
    if (!denials)
        return;
    eventfd_write(denials->stop, 1);
    pthread_join(denials->thread, NULL);
    denials_free(denials);
}
