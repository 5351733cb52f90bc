#include "up/cluster.h"

#include <curl/curl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "up/certificate.h"
#include "up/postgres.h"

#define READY_TIMEOUT_S 120
#define NODE_SOCKETS "node"

static const char *control_address(const struct layout *layout)
{
    return arena_printf(layout->arena, "ipc://%s/" NODE_SOCKETS "/control", layout->run);
}

static const char *stream_address(const struct layout *layout)
{
    return arena_printf(layout->arena, "unix:%s/" NODE_SOCKETS "/stream", layout->run);
}

/* Secrets go by environment, since every user can read a command line. */
static void add_secret(struct arena *arena, struct service *service, const char *name,
                       const char *value)
{
    WORDS_ADD(arena, &service->launch.env, arena_printf(arena, "PADDOCK_%s=%s", name, value));
}

static int describe(struct arena *arena, const char *name, const char *program,
                    struct service *service, struct error *err)
{
    const char *path;
    if (layout_program(arena, program, &path, err) < 0)
        return -1;
    *service = service_of(arena, name, path);
    return 0;
}

/* The services that use the database are the ones that run unprivileged. */
static void give_database(const struct cluster *cluster, struct service *service)
{
    struct arena *arena = cluster->layout->arena;
    service->launch.user = &cluster->user;
    WORDS_ADD(arena, &service->launch.argv, "--region", CLUSTER_REGION);
    add_secret(arena, service, "DATABASE_URL", cluster->database_url);
    if (!cluster->postgres_bin_dir)
        launch_inherit(arena, &service->launch.env, "PG");
}

/* Also when there is none: both would inherit the same PADDOCK_METRICS_LISTEN. */
static void give_metrics_port(const struct cluster *cluster, int shift, struct service *service)
{
    struct arena *arena = cluster->layout->arena;
    int port = cluster->metrics_port;
    WORDS_ADD(arena, &service->launch.argv, "--metrics-listen",
              port ? arena_printf(arena, "127.0.0.1:%d", port + shift) : "");
}

static int start_node(const struct cluster *cluster, struct supervisor *supervisor,
                      struct error *err)
{
    const struct layout *layout = cluster->layout;
    struct arena *arena = layout->arena;
    struct service node;
    if (describe(arena, "node", "paddock-node", &node, err) < 0)
        return -1;
    WORDS_ADD(arena, &node.launch.argv, "--dir", layout_path(layout, "node"), "--id",
              cluster->secrets.node_id, "--control", control_address(layout), "--stream",
              stream_address(layout), "--socket-group",
              arena_printf(arena, "%u", cluster->user.gid), "--cache-dir", cluster->cache_dir);
    if (cluster->runtime)
        WORDS_ADD(arena, &node.launch.argv, "--runtime", cluster->runtime);
    give_metrics_port(cluster, 1, &node);
    add_secret(arena, &node, "CREDENTIAL", cluster->secrets.node_credential);
    return supervisor_start(supervisor, &node, err);
}

static int run_bootstrap(const struct cluster *cluster, struct supervisor *supervisor,
                         struct error *err)
{
    const struct layout *layout = cluster->layout;
    struct arena *arena = layout->arena;
    struct service task;
    if (describe(arena, "bootstrap", "paddock-api", &task, err) < 0)
        return -1;
    task.is_task = true;
    WORDS_ADD(arena, &task.launch.argv, "bootstrap", "--node-id", cluster->secrets.node_id,
              "--node-control", control_address(layout), "--node-stream", stream_address(layout));
    give_database(cluster, &task);
    add_secret(arena, &task, "SECRET", cluster->secrets.secret);
    add_secret(arena, &task, "API_KEY", cluster->secrets.api_key);
    add_secret(arena, &task, "NODE_CREDENTIAL", cluster->secrets.node_credential);
    return supervisor_run_task(supervisor, &task, err);
}

static int start_scheduler(const struct cluster *cluster, struct supervisor *supervisor,
                           struct error *err)
{
    struct service scheduler;
    if (describe(cluster->layout->arena, "scheduler", "paddock-scheduler", &scheduler, err) < 0)
        return -1;
    give_database(cluster, &scheduler);
    give_metrics_port(cluster, 0, &scheduler);
    return supervisor_start(supervisor, &scheduler, err);
}

static int start_api(const struct cluster *cluster, struct supervisor *supervisor,
                     struct error *err)
{
    const struct layout *layout = cluster->layout;
    struct arena *arena = layout->arena;
    struct service api;
    if (describe(arena, "api", "paddock-api", &api, err) < 0)
        return -1;
    WORDS_ADD(arena, &api.launch.argv, "--listen",
              arena_printf(arena, "127.0.0.1:%d", cluster->port), "--domain",
              arena_printf(arena, CLUSTER_DOMAIN ":%d", cluster->port + 1));
    /* Somebody at a terminal is waiting, and no other replica takes over. */
    WORDS_ADD(arena, &api.launch.argv, "--shutdown-grace", "2s");
    WORDS_ADD(arena, &api.launch.env,
              arena_printf(arena, "PADDOCK_TLS_LISTEN=127.0.0.1:%d", cluster->port + 1),
              arena_printf(arena, "PADDOCK_TLS_CERT=%s/" SERVER_CERTIFICATE_FILE, layout->run),
              arena_printf(arena, "PADDOCK_TLS_KEY=%s/" SERVER_KEY_FILE, layout->run));
    give_database(cluster, &api);
    add_secret(arena, &api, "SECRET", cluster->secrets.secret);
    return supervisor_start(supervisor, &api, err);
}

static int make_run_folder(const struct cluster *cluster, struct error *err)
{
    const struct layout *layout = cluster->layout;
    const char *sockets = layout_run_path(layout, NODE_SOCKETS);
    if (folder_make(sockets, 0750, err) < 0)
        return -1;
    if (chown(sockets, 0, cluster->user.gid) < 0 ||
        symlink(layout->run, layout_path(layout, "run/sockets")) < 0)
        return error_system(err, "prepare %s", layout->run);
    return file_replace(AT_FDCWD, layout_path(layout, "run/database-url"), cluster->database_url,
                        strlen(cluster->database_url), 0600, err);
}

static size_t collect(char *data, UNUSED size_t size, size_t len, void *buffer)
{
    buffer_append(buffer, data, len);
    return len;
}

/* If it is not, `why` says what is missing. */
static bool is_ready(const char *url, struct buffer *why)
{
    long status = 0;
    buffer_consume(why, why->len);
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, 2L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, why);
    CURLcode result = curl_easy_perform(curl);
    if (result == CURLE_OK)
        curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    else
        buffer_puts(why, curl_easy_strerror(result));
    curl_easy_cleanup(curl);
    return status == 200;
}

static int await_ready(const struct cluster *cluster, struct supervisor *supervisor,
                       struct error *err)
{
    auto_free char *url = xasprintf("http://127.0.0.1:%d/readyz", cluster->port);
    auto_buffer struct buffer why = { 0 };
    int64_t deadline = deadline_in(READY_TIMEOUT_S * 1000);
    while (!is_ready(url, &why)) {
        if (deadline_left_ms(deadline) == 0)
            return error_set(err, ERR_TIMEOUT, "not ready after %d s: %.300s (see %s/log)",
                             READY_TIMEOUT_S, buffer_text(&why), cluster->layout->dir);
        if (supervisor_pause(supervisor, err) < 0)
            return -1;
    }
    return 0;
}

int cluster_start(const struct cluster *cluster, struct supervisor *supervisor, struct error *err)
{
    /* The node needs no database, so it adopts its sandboxes while that starts. */
    if (make_run_folder(cluster, err) < 0 || start_node(cluster, supervisor, err) < 0 ||
        certificate_issue(cluster->layout, cluster->user, err) < 0)
        return -1;
    if (cluster->postgres_bin_dir &&
        postgres_start(supervisor, cluster->postgres_bin_dir, &cluster->user, err) < 0)
        return -1;
    if (run_bootstrap(cluster, supervisor, err) < 0 ||
        start_scheduler(cluster, supervisor, err) < 0 || start_api(cluster, supervisor, err) < 0)
        return -1;
    return await_ready(cluster, supervisor, err);
}

int cluster_clear(const struct layout *layout, struct error *err)
{
    static const char *const names[] = { "api", "scheduler", "bootstrap", "node", "purge" };
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        supervisor_stop_orphan(layout, names[i], SIGTERM);
    postgres_stop_orphans(layout);

    unlink(layout_path(layout, "run/sockets"));
    unlink(layout_path(layout, "run/database-url"));
    return file_remove_tree(layout->run, err);
}

int cluster_purge(struct supervisor *supervisor, struct error *err)
{
    const struct layout *layout = supervisor->layout;
    const char *node_dir = layout_path(layout, "node");
    struct service task;
    if (access(node_dir, F_OK) < 0)
        return 0;
    if (describe(layout->arena, "purge", "paddock-node", &task, err) < 0)
        return -1;
    task.is_task = true;
    WORDS_ADD(layout->arena, &task.launch.argv, "purge", "--dir", node_dir);
    return supervisor_run_task(supervisor, &task, err);
}
