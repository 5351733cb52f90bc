#include "world.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/memory.h"
#include "net/netlink.h"
#include "net/netns.h"

struct world world;
static bool isolated;

static void set_up_link(int ns, const char *link, const char *public, const char *private)
{
    auto_netlink struct nl_sock *sock = netlink_open(ns, &(struct error){ 0 });
    cr_assert(sock);
    MUST(netlink_set_link_up(sock, "lo", (struct link_change){ 0 }, &err));
    MUST(netlink_set_link_up(sock, link, (struct link_change){ 0 }, &err));
    MUST(netlink_add_address(sock, link, public, 0, &err));
    MUST(netlink_add_address(sock, link, private, 0, &err));
}

void world_begin(void)
{
    cr_assert_eq(unshare(CLONE_NEWNET | CLONE_NEWNS), 0, "these tests need root");
    cr_assert_eq(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
    cr_assert_eq(mount("tmpfs", "/run", "tmpfs", 0, NULL), 0);
    isolated = true;

    /* A new namespace copies the machine's settings. Only a change resets every link's. */
    MUST(netns_sysctl_set("ipv4/ip_forward", "1", &err));
    MUST(netns_sysctl_set("ipv4/ip_forward", "0", &err));
    world.host = MUST(netns_open("/proc/thread-self/ns/net", &err));
    world.outside = MUST(netns_create("/run/outside", &err));

    auto_netlink struct nl_sock *sock = netlink_open(NETLINK_HERE, &(struct error){ 0 });
    MUST(netlink_add_veth(sock, (struct veth_end){ HOST_LINK }, (struct veth_end){ "eth0" },
                          world.outside, &err));
    set_up_link(world.host, HOST_LINK, HOST_PUBLIC "/24", HOST_PRIVATE "/24");
    set_up_link(world.outside, "eth0", OUTSIDE_PUBLIC "/24", OUTSIDE_PRIVATE "/24");
    MUST(netlink_await_carrier(sock, HOST_LINK, &err));
}

void world_end(void)
{
    if (!isolated)
        return;
    network_close(TAKE(world.net));
    MUST(network_purge(NODE_DIR, &err));
    MUST(network_purge(OTHER_NODE_DIR, &err));
}

struct network *node_open(struct network_config config)
{
    config.dir = config.dir ? config.dir : NODE_DIR;
    config.egress_program = PADDOCK_BIN_DIR "/paddock-egress";
    config.resolvers = config.resolvers ? config.resolvers : "127.0.0.1:5353";
    struct network *net = NULL;
    MUST(network_open(&config, &net, &err));
    return net;
}

void world_start(struct network_config config)
{
    network_close(TAKE(world.net));
    world.net = node_open(config);
}

int guest_new(struct network *net, const char *id, bool internet)
{
    MUST(network_create(net, id, NETWORK_VETH, internet ? OPEN : OFF, &err));
    auto_free char *path = network_namespace_path(net, id);
    return MUST(netns_open(path, &err));
}

static struct sockaddr_in endpoint(const char *address, uint16_t port)
{
    return (struct sockaddr_in){ AF_INET, htons(port), { inet_addr(address) } };
}

int socket_in(int ns, int type, const char *address, uint16_t port)
{
    auto_netns int way_back = MUST(netns_enter(ns, &err));
    int fd = socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_in local = endpoint(address ? address : "0.0.0.0", port);
    cr_assert_eq(bind(fd, (struct sockaddr *)&local, sizeof local), 0, "%s", strerror(errno));
    if (type == SOCK_STREAM && port != 0)
        cr_assert_eq(listen(fd, SOMAXCONN), 0);
    return fd;
}

int socket_connect(int fd, const char *address, uint16_t port, int timeout_ms)
{
    struct sockaddr_in peer = endpoint(address, port);
    if (connect(fd, (struct sockaddr *)&peer, sizeof peer) < 0 && errno != EINPROGRESS)
        return errno;
    int failure = ETIMEDOUT;
    if (poll(&(struct pollfd){ fd, POLLOUT }, 1, timeout_ms) == 1)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){ sizeof failure });
    return failure;
}

int socket_accept(int listener)
{
    MUST(fd_wait(listener, POLLIN, deadline_in(PATIENCE_MS), &err));
    return MUST(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

int try_tcp(int ns, const char *address, uint16_t port)
{
    auto_fd int fd = socket_in(ns, SOCK_STREAM, NULL, 0);
    return socket_connect(fd, address, port, PATIENCE_MS);
}

void say(int fd, const char *text)
{
    MUST(fd_write_all(fd, text, strlen(text), deadline_in(PATIENCE_MS), &err));
}

void hear(int fd, const char *text)
{
    char heard[256] = "";
    MUST(fd_read_some(fd, heard, sizeof heard - 1, deadline_in(PATIENCE_MS), &err));
    cr_assert_str_eq(heard, text);
}

void hear_and_turn(int fd, const char *text)
{
    struct sockaddr_in sender;
    socklen_t size = sizeof sender;
    MUST(fd_wait(fd, POLLIN, deadline_in(PATIENCE_MS), &err));
    MUST(recvfrom(fd, NULL, 0, MSG_PEEK, (struct sockaddr *)&sender, &size));
    hear(fd, text);
    MUST(connect(fd, (struct sockaddr *)&sender, size));
}

bool is_silent(int fd)
{
    return poll(&(struct pollfd){ fd, POLLIN }, 1, 200) == 0;
}
