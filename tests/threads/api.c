#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "base/text.h"
#include "core/link_pool.h"
#include "core/tether.h"
#include "throng.h"

static struct tethers tethers;

static void tie_and_revoke(size_t thread, size_t round)
{
    char subject[SUBJECT_SIZE];
    snprintf(subject, sizeof subject, "%zu of %zu", round, thread % 2);
    auto_fd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct tether revoked, spared;
    tether_tie(&revoked, &tethers, subject, fd);
    tether_tie(&spared, &tethers, "spared", fd);
    tethers_cut(&tethers, subject);
    assert(revoked.is_cut && !spared.is_cut);
    tether_untie(&revoked);
    tether_untie(&spared);
}

static struct link_pool *links;

/* A link is a counter here, which is 0 unless two threads have it at once. */
static void borrow_link(size_t thread, size_t round)
{
    const char *sandbox_id = (thread + round) % 2 ? "odd" : "even";
    struct guest_link link = { 0 };
    if (!link_pool_take(links, sandbox_id, &link)) {
        link.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        text_copy(link.sandbox_id, sizeof link.sandbox_id, sandbox_id);
    }
    eventfd_t users = 0;
    eventfd_write(link.fd, 1);
    eventfd_read(link.fd, &users);
    assert(users == 1 && text_equal(link.sandbox_id, sandbox_id));
    link_pool_put(links, &link);
}

int main(void)
{
    throng(500, tie_and_revoke);
    assert(!tethers.tied);

    links = link_pool_new();
    throng(2000, borrow_link);
    link_pool_free(links);
    return 0;
}
