#include <curl/curl.h>
#include <poll.h>
#include <signal.h>

#include "base/daemon.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "bootstrap.h"
#include "http/address.h"
#include "http/certificates.h"
#include "http/server.h"
#include "preview/relay.h"
#include "restored.h"
#include "service/name.h"

#define PROGRAM "paddock-api"
/* With no request for this long, none is on its way over a connection that was just made. */
#define QUIET_MS 50
#define RETRY_MS 250
#define EXPIRY_MS 1000
#define AT(member) offsetof(struct api_settings, member)

static const struct setting settings[] = {
    DATABASE_SETTINGS(0, true),
    { "database-connections", SETTING_INT, AT(database_connections), "16",
      "The most that requests use at once", .min = 1, .max = 1000 },
    { "listen", SETTING_TEXT, AT(listen), "127.0.0.1:7070", "Where to serve HTTP", "HOST:PORT" },
    { "tls-listen", SETTING_TEXT, AT(tls_listen), NULL, "Where to serve HTTPS", "HOST:PORT" },
    { "tls-cert", SETTING_LIST, AT(tls_chains), NULL,
      "A PEM certificate chain, read again when it changes; repeat for more names", "FILE" },
    { "tls-key", SETTING_LIST, AT(tls_keys), NULL, "The PEM key of each --tls-cert", "FILE" },
    { "domain", SETTING_TEXT, AT(domain), "paddock.localhost",
      "Hosts are api.REGION.DOMAIN and <port>-<id>.REGION.DOMAIN; it may end in :PORT", "DOMAIN" },
    { "max-connections", SETTING_INT, AT(max_connections), "16384",
      "Of clients; beyond it, whoever has the most gives way", .min = 16, .max = 1000000 },
    { "head-timeout", SETTING_SECONDS, AT(head_timeout_s), "60",
      "How long a client may take over a request's line and headers", "TIME", .min = 1,
      .max = 86400 },
    /* Above the idle time of load balancers and of the SDKs' pools. */
    { "client-timeout", SETTING_SECONDS, AT(client_timeout_s), "620",
      "How long a client may keep the API waiting, within a request or between two", "TIME",
      .min = 1, .max = 86400 },
    { "preview-keepalive", SETTING_SECONDS, AT(preview_keepalive_s), "60",
      "How long a preview's connection stays open between requests", "TIME", .min = 1,
      .max = 3600 },
    { "cloudflared", SETTING_TEXT, AT(cloudflared), NULL,
      "Makes tunnels Cloudflare quick tunnels, through this program", "PROGRAM" },
    { "allowed-hosts", SETTING_LIST, AT(allowed_hosts), NULL,
      "Further host names under which MCP is served, as behind a proxy", "NAME" },
    { "allowed-origins", SETTING_LIST, AT(allowed_origins), NULL,
      "Web origins whose pages may call MCP", "URL" },
    { "oauth-schemes", SETTING_LIST, AT(oauth_schemes), "cursor,vscode,vscode-insiders,windsurf",
      "Apps' own URI schemes to which a sign-in may return", "SCHEME" },
    { "oauth-documents", SETTING_SWITCH, AT(fetches_client_documents), "true",
      "Fetch OAuth clients' metadata documents from the internet" },
    { "oauth-ca", SETTING_PEM_FILE, AT(oauth_ca), NULL,
      "The authorities to trust for those, in place of the system's", "FILE" },
    { "shutdown-notice", SETTING_DURATION, AT(shutdown_notice_ms), "0s",
      "How long after SIGTERM it still takes connections, while /readyz fails" },
    { "shutdown-grace", SETTING_DURATION, AT(shutdown_grace_ms), "25s",
      "How long it then waits for requests in flight" },
    { "verbose", SETTING_SWITCH, AT(verbose), NULL, "Log every request" },
    { 0 },
};

static const struct usage usage = {
    .command = PROGRAM,
    .summary =
        "Serves the E2B API, MCP and previews. It keeps no state: run as many as you like.\n"
        "To set a database up, see '" PROGRAM
        " bootstrap --help'; after loading a backup,\n'" PROGRAM " restored --help'.",
    .settings = settings,
};

static int listen_securely(struct app *app, struct server **out, struct error *err)
{
    const struct api_settings *chosen = &app->settings;
    if (!chosen->tls_listen && (chosen->tls_chains.count || chosen->tls_keys.count))
        return error_set(err, ERR_INVALID, "--tls-cert and --tls-key need --tls-listen");
    if (!chosen->tls_listen)
        return 0;
    if (certificates_open(&chosen->tls_chains, &chosen->tls_keys, err) < 0)
        return -1;
    return server_start(app, chosen->tls_listen, SERVE_HTTPS, out, err);
}

static bool is_told_to_stop(int signals, int64_t deadline)
{
    while (fd_wait(signals, POLLIN, deadline, &(struct error){ 0 }) == 0) {
        if (daemon_next_signal(signals) != SIGHUP)
            return true;
    }
    return false;
}

/* Lets the requests in flight finish. A second signal cuts that short. */
static void take_leave(struct app *app, struct server *plain, struct server *secure, int signals)
{
    app->is_leaving = true;
    if (is_told_to_stop(signals, deadline_in(app->settings.shutdown_notice_ms)))
        return;
    server_stop_listening(plain);
    server_stop_listening(secure);

    int64_t deadline = deadline_in(app->settings.shutdown_grace_ms);
    size_t ended;
    do {
        ended = app->requests_ended;
    } while (!is_told_to_stop(signals, deadline_in(QUIET_MS)) && app->requests_begun > ended &&
             deadline_left_ms(deadline) > 0);

    ended = app->requests_ended;
    if (app->requests_begun > ended)
        log_warn("cutting %zu requests short", app->requests_begun - ended);
}

/* Returns 1 once it is open, 0 if told to stop first, or -1. */
static int open_patiently(struct app *app, int signals, struct error *err)
{
    struct error reported = { 0 };
    while (app_open(app, err) < 0) {
        if (err->code != ERR_UNAVAILABLE)
            return -1;
        if (!text_equal(err->message, reported.message))
            log_warn("waiting: %s", err->message);
        reported = *err;
        if (is_told_to_stop(signals, deadline_in(RETRY_MS)))
            return 0;
    }
    return 1;
}

static int serve(struct app *app, int signals, struct error *err)
{
    int opened = open_patiently(app, signals, err);
    if (opened <= 0)
        return opened;

    struct server *plain = NULL, *secure = NULL;
    app->crowd.limit = server_capacity(&app->settings);
    bool failed = listen_securely(app, &secure, err) < 0 ||
                  server_start(app, app->settings.listen, SERVE_HTTP, &plain, err) < 0;
    if (!failed) {
        UNUSED auto_relays struct relays *relays = relays_start(app);
        log_info("serving region %s on %s", app->settings.region, app->settings.listen);
        while (!is_told_to_stop(signals, deadline_in(EXPIRY_MS)))
            crowd_expire(&app->crowd, clock_steady_ms());
        take_leave(app, plain, secure, signals);
    }
    app_wind_down(app);
    server_stop(plain);
    server_stop(secure);
    certificates_close();
    return failed ? -1 : 0;
}

static int run(int argc, char **argv, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct app app = { 0 };
    int result = settings_parse(&usage, argc, argv, &arena, &app.settings, NULL, err);
    if (result != 0)
        return result;

    if (domain_check(app.settings.domain, err) < 0 ||
        name_check_label("--region", app.settings.region, err) < 0)
        return -1;
    auto_fd int signals = -1;
    if (daemon_refuse_root(err) < 0 || daemon_begin(PROGRAM, app.settings.verbose, &signals, err))
        return -1;
    curl_global_init(CURL_GLOBAL_DEFAULT);
    result = serve(&app, signals, err);
    app_close(&app);
    curl_global_cleanup();
    return result;
}

int main(int argc, char **argv)
{
    struct error err;
    int result = text_equal(argv[1], "bootstrap")  ? bootstrap_run(argc - 1, argv + 1, &err)
                 : text_equal(argv[1], "restored") ? restored_run(argc - 1, argv + 1, &err)
                                                   : run(argc, argv, &err);
    return daemon_exit_status(PROGRAM, result, &err);
}
