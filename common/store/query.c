#include "store/query.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/encoding.h"
#include "base/log.h"
#include "base/text.h"

/* Long enough to find a statement at once, and never full: the statements are a fixed set. */
#define STATEMENT_SLOTS 1021

struct statement {
    const char *sql;
};

struct arguments {
    const char **values;
    int *lengths, *binary;
};

void result_release(PGresult **result)
{
    PQclear(*result);
}

static const char *encode_texts(struct arena *arena, const char *const *texts, size_t count)
{
    auto_buffer struct buffer array = { 0 };
    for (size_t i = 0; i < count; i++) {
        buffer_puts(&array, i ? ",\"" : "\"");
        for (const char *at = texts[i]; *at; at++) {
            if (*at == '"' || *at == '\\')
                buffer_puts(&array, "\\");
            buffer_append(&array, at, 1);
        }
        buffer_puts(&array, "\"");
    }
    return arena_printf(arena, "{%s}", buffer_text(&array));
}

static const char *encode_pairs(struct arena *arena, const struct pairs *pairs)
{
    auto_buffer struct buffer object = { 0 };
    for (size_t i = 0; i < pairs->count; i++) {
        buffer_puts(&object, i ? "," : "");
        json_quote(&object, pairs->items[i].key, strlen(pairs->items[i].key));
        buffer_puts(&object, ":");
        json_quote(&object, pairs->items[i].value, strlen(pairs->items[i].value));
    }
    return arena_printf(arena, "{%s}", buffer_text(&object));
}

/* Postgres refuses text that is not UTF-8, and messages from nodes may be cut anywhere. */
static const char *encode_text(struct arena *arena, const char *text)
{
    if (!text || utf8_is_valid(text, strlen(text)))
        return text;
    auto_buffer struct buffer repaired = { 0 };
    utf8_repair(&repaired, text, strlen(text));
    return arena_strdup(arena, repaired.data);
}

static struct bytes encode_param(struct arena *arena, const struct param *param)
{
    switch (param->type) {
    case PARAM_TEXT:
        return (struct bytes){ encode_text(arena, param->data) };
    case PARAM_INT:
        return (struct bytes){ arena_printf(arena, "%" PRId64, param->number) };
    case PARAM_BYTES:
        return (struct bytes){ param->data, param->number };
    case PARAM_MESSAGE:
        return param->data ? message_pack(arena, param->data) : (struct bytes){ 0 };
    case PARAM_TEXTS:
        return (
            struct bytes){ encode_text(arena, encode_texts(arena, param->data, param->number)) };
    case PARAM_PAIRS:
        return (struct bytes){ param->data ? encode_pairs(arena, param->data) : NULL };
    }
    abort();
}

static struct arguments encode_params(struct arena *arena, const struct param *params, size_t count)
{
    struct arguments out = { ARENA_NEW(arena, const char *, count), ARENA_NEW(arena, int, count),
                             ARENA_NEW(arena, int, count) };
    for (size_t i = 0; i < count; i++) {
        struct bytes value = encode_param(arena, &params[i]);
        out.values[i] = value.data;
        out.lengths[i] = (int)value.len;
        out.binary[i] = params[i].type == PARAM_BYTES || params[i].type == PARAM_MESSAGE;
    }
    return out;
}

static bool is_passing_failure(const char *sqlstate)
{
    /* Connection, read-only standby, deadlock, out of resources, shutdown or cancel. */
    static const char *const classes[] = { "08", "25006", "40", "53", "57" };
    for (size_t i = 0; sqlstate && i < ARRAY_LEN(classes); i++) {
        if (text_after(sqlstate, classes[i]))
            return true;
    }
    return !sqlstate;
}

/* Takes the result. The server's own words may quote other tenants' rows: they go to the log. */
static PGresult *checked(struct store *db, PGresult *result, struct error *err)
{
    ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK)
        return result;

    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (text_equal(sqlstate, "23505"))
        error_format(err, ERR_EXISTS, "that exists already");
    else if (is_passing_failure(sqlstate) || PQstatus(db->connection) != CONNECTION_OK)
        error_format(err, ERR_UNAVAILABLE, "the database is unavailable");
    else
        error_format(err, ERR_INTERNAL, "the database refused a statement (SQLSTATE %s)", sqlstate);
    if (err->code != ERR_EXISTS)
        log_error("database: %s", message ? message : PQerrorMessage(db->connection));
    PQclear(result);
    return NULL;
}

static size_t statement_slot(struct store *db, const char *sql)
{
    if (!db->statements)
        db->statements = xcalloc(STATEMENT_SLOTS, sizeof *db->statements);
    size_t slot = (uintptr_t)sql % STATEMENT_SLOTS;
    while (db->statements[slot].sql && db->statements[slot].sql != sql)
        slot = (slot + 1) % STATEMENT_SLOTS;
    return slot;
}

/* Sends all that is queued. Returns the result of the first statement that failed, or the last. */
static PGresult *collect(struct store *db, struct error *err)
{
    PGresult *kept = NULL;
    bool is_connected = PQpipelineSync(db->connection);
    for (; is_connected && db->queued > 0; db->queued--) {
        for (PGresult *result; (result = PQgetResult(db->connection));) {
            bool has_failed = kept && PQresultStatus(kept) == PGRES_FATAL_ERROR;
            PQclear(has_failed ? result : kept);
            kept = has_failed ? kept : result;
        }
        is_connected = PQstatus(db->connection) == CONNECTION_OK;
    }
    db->queued = 0;

    /* Outside a transaction it is the sync that commits, which may yet fail. */
    auto_result PGresult *sync = is_connected ? PQgetResult(db->connection) : NULL;
    if (PQresultStatus(sync) != PGRES_PIPELINE_SYNC || !PQexitPipelineMode(db->connection)) {
        PQclear(kept);
        kept = NULL;
    }
    return checked(db, kept, err);
}

int store_settle(struct store *db, struct error *err)
{
    if (!db->queued)
        return 0;
    auto_result PGresult *last = collect(db, err);
    return last ? 0 : -1;
}

/* NULL on failure. */
static const char *prepare(struct store *db, const char *sql, struct arena *arena,
                           struct error *err)
{
    size_t slot = statement_slot(db, sql);
    const char *name = arena_printf(arena, "s%zu", slot);
    if (db->statements[slot].sql)
        return name;
    if (store_settle(db, err) < 0)
        return NULL;
    auto_result PGresult *prepared =
        checked(db, PQprepare(db->connection, name, sql, 0, NULL), err);
    db->statements[slot].sql = prepared ? sql : NULL;
    return prepared ? name : NULL;
}

int store_queue(struct store *db, const char *sql, const struct param *params, size_t count,
                struct error *err)
{
    auto_arena struct arena arena = { 0 };
    const char *name = prepare(db, sql, &arena, err);
    if (!name)
        return -1;
    struct arguments args = encode_params(&arena, params, count);
    if (!PQenterPipelineMode(db->connection) ||
        !PQsendQueryPrepared(db->connection, name, (int)count, args.values, args.lengths,
                             args.binary, 0))
        return checked(db, NULL, err) ? 0 : -1;
    db->queued++;
    return 0;
}

PGresult *store_query(struct store *db, const char *sql, const struct param *params, size_t count,
                      struct error *err)
{
    if (db->queued && db->statements[statement_slot(db, sql)].sql)
        return store_queue(db, sql, params, count, err) < 0 ? NULL : collect(db, err);

    auto_arena struct arena arena = { 0 };
    const char *name = prepare(db, sql, &arena, err);
    if (!name)
        return NULL;
    struct arguments args = encode_params(&arena, params, count);
    PGresult *result =
        PQexecPrepared(db->connection, name, (int)count, args.values, args.lengths, args.binary, 0);
    return checked(db, result, err);
}

int store_defer(struct store *db, const char *sql, const struct param *params, size_t count,
                struct error *err)
{
    bool is_in_transaction = db->queued || PQtransactionStatus(db->connection) == PQTRANS_INTRANS;
    return (is_in_transaction ? store_queue : store_change)(db, sql, params, count, err);
}

PGresult *store_query_planned(struct store *db, const char *sql, const struct param *params,
                              size_t count, struct error *err)
{
    /* Undoes store_keep_plans to the end of the transaction, or else of this statement. */
    static const char replan[] = "SELECT set_config('plan_cache_mode', 'auto', true)";
    if (store_queue(db, replan, NO_PARAMS, err) < 0)
        return NULL;
    auto_arena struct arena arena = { 0 };
    struct arguments args = encode_params(&arena, params, count);
    if (!PQsendQueryParams(db->connection, sql, (int)count, NULL, args.values, args.lengths,
                           args.binary, 0))
        return checked(db, NULL, err);
    db->queued++;
    return collect(db, err);
}

int store_run(struct store *db, const char *sql, const struct param *params, size_t count,
              struct error *err)
{
    auto_result PGresult *result = store_query(db, sql, params, count, err);
    return result ? (int)strtol(PQcmdTuples(result), NULL, 10) : -1;
}

int store_change(struct store *db, const char *sql, const struct param *params, size_t count,
                 struct error *err)
{
    return store_run(db, sql, params, count, err) < 0 ? -1 : 0;
}

int store_script(struct store *db, const char *sql, struct error *err)
{
    if (store_settle(db, err) < 0)
        return -1;
    auto_result PGresult *result = checked(db, PQexec(db->connection, sql), err);
    return result ? 0 : -1;
}
