#include "net/network.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/arena.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/log.h"
#include "base/text.h"
#include "net/denials.h"
#include "net/egress_process.h"
#include "net/keeper.h"
#include "net/netns.h"
#include "net/owners.h"
#include "net/restriction.h"
#include "net/router.h"
#include "net/slot.h"
#include "net/uplink.h"

#define ROUTER_FILE "router"
#define GUESTS_FOLDER "guests"
#define ID_MAX 63

struct network {
    struct arena arena;
    struct network_config config; /* its text is in the arena, and never NULL */
    struct address_policy policy;
    int router, rules;
    struct uplink *uplink;
    struct keeper *keeper;
    struct denials *denials;
    struct owners owners;
};

static int check_id(const char *id, struct error *err)
{
    size_t len = strspn(id, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-");
    if (len == 0 || len > ID_MAX || id[len] != '\0')
        return error_set(err, ERR_INVALID, "an instance id is 1 to %d of A-Z a-z 0-9 _ -", ID_MAX);
    return 0;
}

static struct restriction_target target_of(const struct network *net, unsigned slot)
{
    return (struct restriction_target){ net->router, net->rules, slot };
}

static int free_slot(struct network *net, unsigned slot, struct error *err)
{
    if (slot_detach(net->router, slot, err) < 0 || restriction_end(target_of(net, slot), err) < 0)
        return -1;
    owners_vacate(&net->owners, slot);
    return 0;
}

static void note_owner(unsigned slot, const char *id, void *owners)
{
    owners_inherit(owners, slot, id);
}

static int adopt_slots(struct network *net, struct buffer *slot_rules, struct error *err)
{
    if (slot_each(net->router, note_owner, &net->owners, err) < 0)
        return -1;
    for (unsigned slot = SLOT_FIRST; slot <= SLOT_LAST; slot++) {
        auto_free char *id = owners_copy_id(&net->owners, slot);
        if (text_equal(id, "") && free_slot(net, slot, err) < 0)
            return -1;
        if (!text_is_empty(id))
            restriction_recall(net->rules, slot, slot_rules);
    }
    return 0;
}

/* paddock-egress cannot enter the network's folder, and gets that of the rules by descriptor. */
static int prepare_folder(struct network *net, struct error *err)
{
    const char *dir = net->config.dir;
    const char *rules = arena_printf(&net->arena, "%s/" RULES_FOLDER, dir);
    if (folder_make(arena_printf(&net->arena, "%s/" GUESTS_FOLDER, dir), 0700, err) < 0 ||
        folder_make(rules, 0700, err) < 0)
        return -1;

    net->rules = open(rules, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (net->rules < 0 || chmod(dir, 0700) < 0 || fchmod(net->rules, 0711) < 0 ||
        (mkfifo(arena_printf(&net->arena, "%s/" DENIALS_FILE, dir), 0600) < 0 && errno != EEXIST))
        return error_system(err, "prepare %s", dir);
    return 0;
}

static int bring_up(struct network *net, struct error *err)
{
    const struct network_config *config = &net->config;
    if (address_policy_init(&net->policy, config->allow, config->deny, err) < 0)
        return error_wrap(err, "--egress-allow or --egress-deny");
    if (prepare_folder(net, err) < 0)
        return -1;

    net->router = router_open(arena_printf(&net->arena, "%s/" ROUTER_FILE, config->dir), err);
    auto_buffer struct buffer slot_rules = { 0 };
    if (net->router < 0 || adopt_slots(net, &slot_rules, err) < 0)
        return -1;
    net->uplink =
        uplink_open(config->dir, net->router, &net->policy, buffer_text(&slot_rules), err);
    if (!net->uplink)
        return -1;
    net->keeper = keeper_start(config, net->router, net->uplink, err);
    return net->keeper ? 0 : -1;
}

static const char *keep_text(struct network *net, const char *text)
{
    return arena_strdup(&net->arena, text ? text : "");
}

int network_open(const struct network_config *config, struct network **out, struct error *err)
{
    struct network *net = xcalloc(1, sizeof *net);
    net->router = net->rules = -1;
    net->config = (struct network_config){
        .dir = keep_text(net, config->dir),
        .egress_program = keep_text(net, config->egress_program),
        .allow = keep_text(net, config->allow),
        .deny = keep_text(net, config->deny),
        .resolvers = keep_text(net, config->resolvers),
        .on_egress_start = config->on_egress_start,
        .context = config->context,
    };

    if (bring_up(net, err) < 0) {
        network_close(net);
        return -1;
    }
    *out = net;
    return 0;
}

void network_close(struct network *net)
{
    if (!net)
        return;
    denials_stop(net->denials);
    keeper_stop(net->keeper);
    uplink_close(net->uplink);
    fd_release(&net->router);
    fd_release(&net->rules);
    owners_release(&net->owners);
    arena_release(&net->arena);
    free(net);
}

static int remove_guest_namespaces(const char *dir, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    const char *path = arena_printf(&arena, "%s/" GUESTS_FOLDER, dir);
    char **ids = folder_names(&arena, path, err);
    for (; ids && *ids; ids++) {
        if (netns_remove(arena_printf(&arena, "%s/%s", path, *ids), err) < 0)
            return -1;
    }
    return ids ? 0 : -1;
}

/* The instances' links and the router's tables end with the router's namespace. */
int network_purge(const char *dir, struct error *err)
{
    auto_free char *router = xasprintf("%s/" ROUTER_FILE, dir);
    if (uplink_purge(dir, err) < 0 || egress_process_stop(dir, err) < 0 ||
        remove_guest_namespaces(dir, err) < 0 || netns_remove(router, err) < 0)
        return -1;
    return file_remove_tree(dir, err);
}

char *network_namespace_path(const struct network *net, const char *id)
{
    return xasprintf("%s/" GUESTS_FOLDER "/%s", net->config.dir, id);
}

static int make_instance(struct network *net, const char *id, enum network_device device,
                         const struct egress_policy *policy, struct error *err)
{
    unsigned slot = owners_take(&net->owners, id, err);
    if (slot == NO_SLOT)
        return -1;
    auto_free char *path = network_namespace_path(net, id);
    auto_fd int guest = netns_create(path, err);
    if (guest < 0 || slot_attach(net->router, slot, guest, device, err) < 0)
        return -1;
    return restriction_begin(target_of(net, slot), id, policy, err);
}

int network_create(struct network *net, const char *id, enum network_device device,
                   const struct egress_policy *policy, struct error *err)
{
    if (network_destroy(net, id, err) < 0)
        return -1;
    if (make_instance(net, id, device, policy, err) == 0)
        return 0;

    struct error undo_err = { 0 };
    if (network_destroy(net, id, &undo_err) < 0)
        log_error("remove the half-made network of instance %s: %s", id, undo_err.message);
    return -1;
}

int network_adopt(struct network *net, const char *id, struct error *err)
{
    if (owners_find(&net->owners, id, err) == NO_SLOT)
        return -1;
    auto_free char *path = network_namespace_path(net, id);
    auto_fd int guest = netns_open(path, err);
    return guest < 0 ? -1 : 0;
}

int network_destroy(struct network *net, const char *id, struct error *err)
{
    if (check_id(id, err) < 0)
        return -1;
    unsigned slot = owners_find(&net->owners, id, err);
    if (slot != NO_SLOT && free_slot(net, slot, err) < 0)
        return -1;
    auto_free char *path = network_namespace_path(net, id);
    return netns_remove(path, err);
}

int network_set_egress(struct network *net, const char *id, const struct egress_policy *policy,
                       struct error *err)
{
    unsigned slot = owners_find(&net->owners, id, err);
    return slot == NO_SLOT ? -1 : restriction_change(target_of(net, slot), id, policy, err);
}

int network_watch_denials(struct network *net, network_denial_fn *report, void *context,
                          struct error *err)
{
    const struct denials_config config = {
        net->config.dir, net->router, &net->owners, report, context,
    };
    net->denials = denials_start(&config, err);
    return net->denials ? 0 : -1;
}

void network_unwatch_denials(struct network *net)
{
    if (net)
        denials_stop(TAKE(net->denials));
}

int network_open_tap(struct network *net, const char *id, int *out_fd, struct error *err)
{
    unsigned slot = owners_find(&net->owners, id, err);
    int tap = slot == NO_SLOT ? -1 : slot_open_tap(net->router, slot, err);
    if (tap < 0)
        return -1;
    *out_fd = tap;
    return 0;
}

static int finish_connecting(int fd, int timeout_ms, struct error *err)
{
    int failure = ETIMEDOUT;
    socklen_t size = sizeof failure;
    if (fd_wait(fd, POLLOUT, deadline_in(timeout_ms), err) == 0)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &size);
    if (failure != 0)
        return error_set(err, ERR_UNAVAILABLE, "connect to the guest: %s", strerror(failure));
    return fd_set_nonblocking(fd, false, err);
}

int network_connect(struct network *net, const char *id, uint16_t port, int timeout_ms, int *out_fd,
                    struct error *err)
{
    unsigned slot = owners_find(&net->owners, id, err);
    auto_fd int fd = slot == NO_SLOT ? -1 : slot_dial(net->router, slot, port, err);
    if (fd < 0 || (timeout_ms > 0 && finish_connecting(fd, timeout_ms, err) < 0))
        return -1;
    *out_fd = fd_take(&fd);
    return 0;
}
