/* Reading the columns of a result, in their order. */
#include <jansson.h>

#include "base/log.h"
#include "base/text.h"
#include "store/query.h"

static const char *next_value(struct row *row)
{
    int column = row->column++;
    return PQgetisnull(row->result, row->index, column)
               ? NULL
               : PQgetvalue(row->result, row->index, column);
}

const char *row_text(struct row *row)
{
    return arena_strdup(row->arena, next_value(row));
}

int64_t row_int(struct row *row)
{
    const char *value = next_value(row);
    return value ? strtoll(value, NULL, 10) : 0;
}

bool row_bool(struct row *row)
{
    return text_equal(next_value(row), "t");
}

struct bytes row_bytes(struct row *row)
{
    const char *value = next_value(row);
    struct bytes bytes = { 0 };
    unsigned char *data = value ? PQunescapeBytea((const unsigned char *)value, &bytes.len) : NULL;
    if (data)
        bytes.data = arena_memdup(row->arena, data, bytes.len);
    PQfreemem(data);
    return bytes;
}

struct pairs row_pairs(struct row *row)
{
    const char *text = next_value(row), *key;
    json_auto_t *object = text ? json_loads(text, 0, NULL) : NULL;
    json_t *value;
    struct pairs pairs = { 0 };
    json_object_foreach (object, key, value) {
        if (json_is_string(value))
            pairs_add(row->arena, &pairs, arena_strdup(row->arena, key),
                      arena_strdup(row->arena, json_string_value(value)));
    }
    return pairs;
}

void *row_message(struct row *row, const ProtobufCMessageDescriptor *type)
{
    struct error err;
    void *message = message_unpack(row->arena, type, row_bytes(row), &err);
    if (!message)
        log_error("database: %s", err.message);
    return message ? message : message_new(row->arena, type);
}

static void read_text(struct row row, const char **out)
{
    *out = row_text(&row);
}

int rows_texts(const PGresult *rows, struct arena *arena, const char ***out, size_t *count)
{
    return ROWS_READ(rows, read_text, arena, out, count);
}

int rows_first_text(const PGresult *rows, struct arena *arena, const char **out)
{
    if (!rows)
        return -1;
    *out = PQntuples(rows) ? row_text(&(struct row){ rows, 0, arena }) : NULL;
    return 0;
}
