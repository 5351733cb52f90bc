#include "store/store.h"

#include <errno.h>

#include "base/log.h"
#include "base/text.h"
#include "store/query.h"

static void log_notice(UNUSED void *context, const char *message)
{
    log_debug("database: %s", message);
}

/* A bare / or @ in the password makes a part of it the port or the host, which errors quote. */
static bool has_stray_password(const PQconninfoOption *options)
{
    for (const PQconninfoOption *option = options; option->keyword; option++) {
        const char *value = option->val ?: "", *at = strchr(value, '@');
        if (text_equal(option->keyword, "port") && value[strspn(value, "0123456789, ")])
            return true;
        /* A Unix socket's name may have an @. */
        if (text_equal(option->keyword, "host") && at && at != value && !strchr(value, '/'))
            return true;
    }
    return false;
}

/* libpq's complaints end in a quotation, which may be the password or the whole URL. */
static int check_syntax(const char *url, struct error *err)
{
    char *why = NULL;
    PQconninfoOption *options = PQconninfoParse(url, &why);
    bool is_sound = options != NULL;
    if (!is_sound) {
        const char *said = why ?: "", *quote = strstr(said, ": \"");
        bool is_harmless = !quote || strstr(said, "query parameter");
        error_format(err, ERR_INVALID, "the database's URL is malformed: %.*s",
                     (int)(is_harmless ? strcspn(said, "\n") : (size_t)(quote - said)), said);
    } else if (has_stray_password(options)) {
        is_sound = false;
        error_format(err, ERR_INVALID,
                     "the database's URL has no valid host and port: "
                     "in a password, write / as %%2F and @ as %%40");
    }
    PQconninfoFree(options);
    PQfreemem(why);
    return is_sound ? 0 : -1;
}

static int check_url(const char *url, struct error *err)
{
    if (text_after(url, "postgres://") || text_after(url, "postgresql://"))
        return check_syntax(url, err);

    /* libpq takes any other URL for a database's name, and quotes it, password and all. */
    const char *end = strstr(url, "://");
    if (!end || end > url + strcspn(url, "= "))
        return 0;
    return error_set(err, ERR_INVALID, "a database's URL begins with postgresql://, not %.*s://",
                     (int)(end - url), url);
}

int store_connect(const char *url, struct store **out, struct error *err)
{
    if (check_url(url, err) < 0)
        return -1;

    /* The URL comes after the defaults, so that it may override them. */
    const char *const keys[] = {
        "connect_timeout",
        "tcp_user_timeout",
        "keepalives_idle",
        "keepalives_interval",
        "fallback_application_name",
        "target_session_attrs",
        "dbname",
        "client_encoding",
        NULL,
    };
    const char *const values[] = {
        "3", "10000", "5", "2", program_invocation_short_name, "read-write", url, "UTF8", NULL,
    };

    PGconn *connection = PQconnectdbParams(keys, values, true);
    if (PQstatus(connection) != CONNECTION_OK) {
        const char *why = PQerrorMessage(connection);
        error_format(err, ERR_UNAVAILABLE, "database: %.*s", (int)strcspn(why, "\n"), why);
        PQfinish(connection);
        return -1;
    }
    PQsetNoticeProcessor(connection, log_notice, NULL);

    /* Plans are kept, and one made for an empty table must still do after a burst has filled it. */
    struct store *db = xmemdup(&(struct store){ connection }, sizeof *db);
    if (store_script(db, "SET enable_seqscan = off; SET jit = off", err) < 0) {
        store_free(db);
        return -1;
    }
    *out = db;
    return 0;
}

void store_free(struct store *db)
{
    if (!db)
        return;
    PQfinish(db->connection);
    free(db->statements);
    free(db);
}

int store_begin(struct store *db, struct error *err)
{
    static const char sql[] = "BEGIN";
    return store_queue(db, sql, NO_PARAMS, err);
}

int store_commit(struct store *db, struct error *err)
{
    static const char sql[] = "COMMIT";
    auto_result PGresult *result = store_query(db, sql, NO_PARAMS, err);
    /* That of a failed transaction reports success under another tag. */
    if (result && !text_equal(PQcmdStatus(result), "COMMIT"))
        return error_set(err, ERR_INTERNAL, "the transaction was rolled back");
    return result ? 0 : -1;
}

int store_limit_stalls(struct store *db, int64_t limit_ms, struct error *err)
{
    static const char sql[] = "SELECT set_config('idle_in_transaction_session_timeout', $1, false)";
    return store_change(db, sql, PARAMS(P_INT(limit_ms)), err);
}

int store_keep_plans(struct store *db, struct error *err)
{
    return store_script(db, "SET plan_cache_mode = force_generic_plan", err);
}

int store_listen(struct store *db, const char *channel, struct error *err)
{
    auto_free char *sql = xasprintf("LISTEN %s", channel);
    return store_script(db, sql, err);
}

int store_fd(const struct store *db)
{
    return PQsocket(db->connection);
}

int store_drain(struct store *db, store_woken_fn *woken, void *context, struct error *err)
{
    if (!PQconsumeInput(db->connection))
        return error_set(err, ERR_UNAVAILABLE, "the connection to the database broke");
    for (PGnotify *notice; (notice = PQnotifies(db->connection)); PQfreemem(notice))
        woken(context, notice->relname, notice->extra);
    return 0;
}
