#include "preview/relay.h"

#include <poll.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/id.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "preview/cloudflared.h"
#include "store/tunnels.h"

#define ROUND_MS 500
#define LEASE_MS 10000
#define FIRST_RETRY_MS 1000
#define LONGEST_RETRY_MS 300000

struct relay {
    struct id slug;
    struct cloudflared process;
    struct error fault; /* of the latest process; code 0 if none has ended */
    int64_t next_start, retry_ms;
    struct relay *next;
};

struct relays {
    struct app *app;
    struct id keeper;
    pthread_t thread;
    atomic_bool is_stopping;
    struct relay *kept;
};

static void drop_all(struct relay *list)
{
    for (struct relay *next; list; list = next) {
        next = list->next;
        cloudflared_stop(&list->process);
        free(list);
    }
}

static struct relay *take_or_make(struct relay **list, const char *slug)
{
    for (struct relay **link = list; *link; link = &(*link)->next) {
        struct relay *relay = *link;
        if (text_equal(relay->slug.text, slug)) {
            *link = relay->next;
            return relay;
        }
    }
    struct relay *relay = xcalloc(1, sizeof *relay);
    text_copy(relay->slug.text, sizeof relay->slug.text, slug);
    return relay;
}

/* With the database away, what runs goes on running. */
static int renew_leases(struct relays *relays, int64_t lease_ms, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    const char **slugs;
    size_t count;
    auto_store struct store *db = store_acquire(relays->app->pool, err);
    if (!db || store_relays_keep(db, relays->app->settings.region, relays->keeper.text, lease_ms,
                                 &arena, &slugs, &count, err) < 0)
        return -1;

    struct relay *unwanted = TAKE(relays->kept);
    for (size_t i = 0; i < count; i++) {
        struct relay *relay = take_or_make(&unwanted, slugs[i]);
        LL_PREPEND(relays->kept, relay);
    }
    drop_all(unwanted);

    for (struct relay *relay = relays->kept; relay; relay = relay->next) {
        const char *url = *relay->process.url ? relay->process.url : NULL;
        struct tunnel_row row = { .slug = relay->slug.text,
                                  .relay_url = url,
                                  .relay_fault =
                                      !url && relay->fault.code ? relay->fault.message : NULL };
        if (store_relay_report(db, relays->keeper.text, &row, err) < 0)
            return -1;
    }
    return 0;
}

static void put_off(struct relay *relay)
{
    log_warn("%s", relay->fault.message);
    relay->retry_ms = MIN(MAX(2 * relay->retry_ms, FIRST_RETRY_MS), LONGEST_RETRY_MS);
    relay->next_start = deadline_in(relay->retry_ms);
}

static void tend(struct relays *relays, struct relay *relay)
{
    struct cloudflared *process = &relay->process;
    if (process->pid && !cloudflared_listen(process)) {
        bool has_lasted = clock_steady_ms() - relay->next_start > LONGEST_RETRY_MS;
        relay->retry_ms = has_lasted ? 0 : relay->retry_ms;
        error_format(&relay->fault, ERR_UNAVAILABLE, "cloudflared ended: %s", process->last_words);
        cloudflared_stop(process);
        put_off(relay);
    }
    if (process->pid || deadline_left_ms(relay->next_start) > 0)
        return;
    relay->next_start = clock_steady_ms();
    if (cloudflared_start(process, &relays->app->settings, relay->slug.text, &relay->fault) < 0)
        put_off(relay);
}

static void tend_until(struct relays *relays, int64_t deadline)
{
    do {
        auto_buffer struct buffer fds = { 0 };
        for (struct relay *relay = relays->kept; relay; relay = relay->next) {
            tend(relays, relay);
            struct pollfd output = { relay->process.pid ? relay->process.output : -1, POLLIN };
            buffer_append(&fds, &output, sizeof output);
        }
        poll((void *)fds.data, fds.len / sizeof(struct pollfd), deadline_left_ms(deadline));
    } while (deadline_left_ms(deadline) > 0);
}

static void *keep_relays(void *context)
{
    struct relays *relays = context;
    struct error err;
    while (!relays->is_stopping) {
        if (renew_leases(relays, LEASE_MS, &err) < 0)
            log_debug("tunnels: %s", err.message);
        tend_until(relays, deadline_in(ROUND_MS));
    }
    renew_leases(relays, 0, &err);
    drop_all(TAKE(relays->kept));
    return NULL;
}

struct relays *relays_start(struct app *app)
{
    if (!app->settings.cloudflared)
        return NULL;
    struct relays *relays = xmemdup(&(struct relays){ app, id_new() }, sizeof *relays);
    relays->thread = thread_start("relays", keep_relays, relays);
    return relays;
}

void relays_release(struct relays **holder)
{
    struct relays *relays = TAKE(*holder);
    if (!relays)
        return;
    relays->is_stopping = true;
    pthread_join(relays->thread, NULL);
    free(relays);
}
