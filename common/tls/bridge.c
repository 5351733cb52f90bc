#include "tls/bridge.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/crowd.h"
#include "base/log.h"
#include "base/socket.h"
#include "base/text.h"
#include "base/thread.h"
#include "tls/pump.h"

#define PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:-GROUP-ALL:+GROUP-X25519"
#define HANDSHAKE_MS 10000
#define MAX_CALLERS 64
#define STACK_SIZE (256 * KIB)

#define auto_bridge __attribute__((cleanup(bridge_release)))

struct tls_bridges {
    gnutls_certificate_credentials_t credentials;
    gnutls_priority_t priorities;
    bool has_identity;
    int stop_fd;
    struct crowd callers; /* of tls_accept_for */
    pthread_mutex_t lock;
    pthread_cond_t emptied;
    size_t count; /* of threads */
};

struct bridge {
    struct tls_bridges *owner;
    gnutls_session_t session;
    int secure, plain;
    bool is_greeted, drains;
    struct seat seat;
};

static int load_credentials(struct tls_bridges *bridges, const struct tls_pem *own)
{
    TLS_TRY(gnutls_priority_init(&bridges->priorities, PRIORITIES, NULL));
    TLS_TRY(gnutls_certificate_allocate_credentials(&bridges->credentials));
    if (!own)
        return 0;
    auto_tls_identity struct tls_identity identity = { 0 };
    TLS_TRY(tls_identity_import(&identity, own->certificate, own->key));
    return gnutls_certificate_set_x509_key(bridges->credentials, &identity.certificate, 1,
                                           identity.key);
}

struct tls_bridges *tls_bridges_new(const struct tls_pem *own, struct error *err)
{
    struct tls_bridges *bridges = xmalloc(sizeof *bridges);
    *bridges = (struct tls_bridges){ .has_identity = own,
                                     .stop_fd = eventfd(0, EFD_CLOEXEC),
                                     .callers.limit = MAX_CALLERS,
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .emptied = PTHREAD_COND_INITIALIZER };
    if ((bridges->stop_fd < 0 && error_system(err, "eventfd") < 0) ||
        tls_check(load_credentials(bridges, own), "set TLS up", err) < 0)
        tls_bridges_free(TAKE(bridges));
    return bridges;
}

void tls_bridges_free(struct tls_bridges *bridges)
{
    if (!bridges)
        return;
    eventfd_write(bridges->stop_fd, 1);
    pthread_mutex_lock(&bridges->lock);
    while (bridges->count > 0)
        pthread_cond_wait(&bridges->emptied, &bridges->lock);
    pthread_mutex_unlock(&bridges->lock);

    if (bridges->credentials)
        gnutls_certificate_free_credentials(bridges->credentials);
    gnutls_priority_deinit(bridges->priorities);
    fd_release(&bridges->stop_fd);
    free(bridges);
}

static void count_threads(struct tls_bridges *bridges, int change)
{
    WITH_LOCK(&bridges->lock);
    bridges->count += change;
    if (bridges->count == 0)
        pthread_cond_signal(&bridges->emptied);
}

/* ---- One bridge ---- */

static void bridge_release(struct bridge **holder)
{
    struct bridge *bridge = TAKE(*holder);
    if (!bridge)
        return;
    crowd_leave(&bridge->owner->callers, &bridge->seat);
    gnutls_deinit(bridge->session);
    fd_release(&bridge->secure);
    fd_release(&bridge->plain);
    free(bridge);
}

static struct bridge *bridge_new(struct tls_bridges *owner, int secure, int plain)
{
    return xmemdup(&(struct bridge){ owner, NULL, secure, plain }, sizeof(struct bridge));
}

static int begin_session(struct bridge *bridge, unsigned role)
{
    const struct tls_bridges *owner = bridge->owner;
    TLS_TRY(gnutls_init(&bridge->session,
                        role | GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL | GNUTLS_NO_TICKETS));
    gnutls_transport_set_int(bridge->session, bridge->secure);
    TLS_TRY(gnutls_priority_set(bridge->session, owner->priorities));
    return gnutls_credentials_set(bridge->session, GNUTLS_CRD_CERTIFICATE, owner->credentials);
}

static int shake_hands(struct bridge *bridge, unsigned role, int64_t deadline)
{
    TLS_TRY(begin_session(bridge, role));
    int status;
    while ((status = gnutls_handshake(bridge->session)) < 0 && !gnutls_error_is_fatal(status)) {
        struct pollfd fds[] = {
            { bridge->owner->stop_fd, POLLIN },
            { bridge->secure, gnutls_record_get_direction(bridge->session) ? POLLOUT : POLLIN },
        };
        int left_ms = deadline_left_ms(deadline);
        if (left_ms == 0 || poll(fds, ARRAY_LEN(fds), left_ms) == 0 || fds[0].revents)
            return GNUTLS_E_TIMEDOUT;
    }
    bridge->is_greeted = status == 0;
    return status;
}

static void *run(void *argument)
{
    struct bridge *bridge = argument;
    struct tls_bridges *owner = bridge->owner;
    int status =
        bridge->is_greeted ? 0 : shake_hands(bridge, GNUTLS_SERVER, deadline_in(HANDSHAKE_MS));
    if (status == 0)
        pump_run(bridge->session, bridge->secure, bridge->plain, owner->stop_fd, bridge->drains);
    else
        log_debug("TLS handshake: %s", gnutls_strerror(status));
    bridge_release(&bridge);
    count_threads(owner, -1);
    return NULL;
}

/* Hands the bridge to its thread. */
static int launch(struct bridge **holder, struct error *err)
{
    struct tls_bridges *owner = (*holder)->owner;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    count_threads(owner, +1);
    int failure = pthread_create(&(pthread_t){ 0 }, &attributes, run, *holder);
    pthread_attr_destroy(&attributes);
    if (failure) {
        count_threads(owner, -1);
        return error_set(err, ERR_UNAVAILABLE, "start a thread: %s", strerror(failure));
    }
    *holder = NULL;
    return 0;
}

static int make_pair(int *near, int *far, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(err, "make a socket pair");
    *near = ends[0];
    *far = ends[1];
    return 0;
}

int tls_accept_for(struct tls_bridges *bridges, int fd, int plain, struct error *err)
{
    auto_bridge struct bridge *bridge = bridge_new(bridges, fd, plain);
    bridge->is_greeted = !bridges->has_identity;
    bridge->drains = true;
    crowd_enter(&bridges->callers, &bridge->seat, fd);
    return launch(&bridge, err);
}

int tls_accept(struct tls_bridges *bridges, int fd, int *out, struct error *err)
{
    auto_bridge struct bridge *bridge = bridge_new(bridges, fd, -1);
    auto_fd int near = -1;
    if (make_pair(&near, &bridge->plain, err) < 0 || launch(&bridge, err) < 0)
        return -1;
    *out = fd_take(&near);
    return 0;
}

static bool shows(gnutls_session_t session, const char *pin)
{
    const gnutls_datum_t *chain = gnutls_certificate_get_peers(session, &(unsigned){ 0 });
    return chain && text_equal(tls_fingerprint_of(chain).text, pin);
}

const char *tls_address_place(const char *address)
{
    const char *at = text_after(address, TLS_ADDRESS_PREFIX) ? strchr(address, '@') : NULL;
    return at ? at + 1 : address;
}

static int dial(struct tls_bridges *bridges, const char *address, int64_t deadline, int plain,
                bool drains, struct error *err)
{
    auto_bridge struct bridge *bridge = bridge_new(bridges, -1, plain);
    bridge->drains = drains;
    const char *place = tls_address_place(address);
    if (socket_dial(place, deadline, &bridge->secure, err) < 0)
        return -1;
    if (place == address) {
        bridge->is_greeted = true;
        return launch(&bridge, err);
    }
    int status = shake_hands(bridge, GNUTLS_CLIENT, deadline);
    if (status < 0)
        return error_set(err, ERR_UNAVAILABLE, "TLS with %s: %s", place, gnutls_strerror(status));

    const char *start = address + strlen(TLS_ADDRESS_PREFIX);
    auto_free char *pin = xmemdup(start, place - 1 - start);
    if (!shows(bridge->session, pin))
        return error_set(err, ERR_UNAVAILABLE, "%s showed another certificate than it joined with",
                         place);
    return launch(&bridge, err);
}

int tls_dial_for(struct tls_bridges *bridges, const char *address, int64_t deadline, int plain,
                 struct error *err)
{
    return dial(bridges, address, deadline, plain, true, err);
}

int tls_dial(struct tls_bridges *bridges, const char *address, int64_t deadline, int *out,
             struct error *err)
{
    if (tls_address_place(address) == address)
        return socket_dial(address, deadline, out, err);

    auto_fd int near = -1;
    int far = -1;
    if (make_pair(&near, &far, err) < 0 || dial(bridges, address, deadline, far, false, err) < 0)
        return -1;
    *out = fd_take(&near);
    return 0;
}
