/* How store functions run a statement and read its rows. Only this folder includes it. */
#pragma once

#include <libpq-fe.h>

#include "base/pairs.h"
#include "store/store.h"
#include "wire/message.h"

struct store {
    PGconn *connection;
    struct statement *statements;
    size_t queued; /* statements whose results are yet to be read */
    struct store_pool *pool;
    struct store *next_idle;
};

/* A NULL text, bytes or message is SQL's NULL. */
struct param {
    enum {
        PARAM_TEXT,
        PARAM_INT,
        PARAM_BYTES,
        PARAM_MESSAGE,
        PARAM_TEXTS,
        PARAM_PAIRS
    } type;
    const void *data;
    int64_t number; /* or the length of `data` */
};

/* clang-format off */
#define P_TEXT(text) { PARAM_TEXT, (text) }
#define P_INT(number) { PARAM_INT, NULL, (int64_t)(number) }
#define P_BOOL(truth) P_TEXT((truth) ? "t" : "f")
#define P_BYTES(bytes) { PARAM_BYTES, (bytes).data, (int64_t)(bytes).len }
#define P_MESSAGE(message) { PARAM_MESSAGE, (message) }
#define P_TEXTS(texts, count) { PARAM_TEXTS, (texts), (int64_t)(count) } /* as text[] */
#define P_PAIRS(pairs) { PARAM_PAIRS, (pairs) }                          /* as jsonb */
#define PARAMS(...) \
    (const struct param[]){ __VA_ARGS__ }, ARRAY_LEN(((const struct param[]){ __VA_ARGS__ }))
#define NO_PARAMS NULL, 0
/* clang-format on */

#define auto_result __attribute__((cleanup(result_release)))
void result_release(PGresult **result);

/*
 * `sql` must be static: it is prepared once per connection and found again by its address. NULL on
 * failure; a broken unique constraint is ERR_EXISTS.
 */
PGresult *store_query(struct store *db, const char *sql, const struct param *params, size_t count,
                      struct error *err);
/* Plans for these very values, so that optional filters fold away and indexes are used. */
PGresult *store_query_planned(struct store *db, const char *sql, const struct param *params,
                              size_t count, struct error *err);
/* store_query that returns how many rows were changed or found, or -1. */
int store_run(struct store *db, const char *sql, const struct param *params, size_t count,
              struct error *err);
/* store_query that returns 0 or -1. */
int store_change(struct store *db, const char *sql, const struct param *params, size_t count,
                 struct error *err);
/*
 * store_change that, in a transaction, spares a round trip: it goes with the next statement that is
 * waited for, which also reports its failure.
 */
int store_defer(struct store *db, const char *sql, const struct param *params, size_t count,
                struct error *err);
/* The same in any case, for BEGIN. */
int store_queue(struct store *db, const char *sql, const struct param *params, size_t count,
                struct error *err);
/* Waits for what was deferred. */
int store_settle(struct store *db, struct error *err);
/* Any number of statements, without parameters. */
int store_script(struct store *db, const char *sql, struct error *err);

/* Reads a row's columns from left to right, copying into the arena. NULL reads as zero. */
struct row {
    const PGresult *result;
    int index;
    struct arena *arena;
    int column;
};

const char *row_text(struct row *row);
int64_t row_int(struct row *row);
bool row_bool(struct row *row);
struct bytes row_bytes(struct row *row);
struct pairs row_pairs(struct row *row);
/* NULL or damaged bytes read as the empty message. */
void *row_message(struct row *row, const ProtobufCMessageDescriptor *type);

/*
 * Fills an array in the arena, by `void read(struct row, ITEM *out)` for each row. Yields 0, or -1
 * for the NULL of a query that failed.
 */
#define ROWS_READ(rows, read, arena, out, count)                                                   \
    ({                                                                                             \
        if (rows) {                                                                                \
            *(count) = PQntuples(rows);                                                            \
            *(out) = arena_array(arena, *(count), sizeof **(out));                                 \
            for (size_t i_ = 0; i_ < *(count); i_++)                                               \
                read((struct row){ rows, i_, arena }, &(*(out))[i_]);                              \
        }                                                                                          \
        (rows) ? 0 : -1;                                                                           \
    })
/* The same for the text in each row's first column. */
int rows_texts(const PGresult *rows, struct arena *arena, const char ***out, size_t *count);
/* The first of those alone, or NULL if there is no row. */
int rows_first_text(const PGresult *rows, struct arena *arena, const char **out);
