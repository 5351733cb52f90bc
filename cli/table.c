#include "table.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "output.h"

#define COLUMN_GAP 2
#define CENTURY_MS (INT64_C(100) * 365 * 24 * 3600 * 1000)

static void format_leaf(struct buffer *out, const json_t *value)
{
    if (json_is_string(value)) {
        buffer_puts(out, json_string_value(value));
        return;
    }
    auto_free char *text =
        json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(6));
    buffer_puts(out, text);
}

static void format_plain(struct buffer *out, const json_t *value)
{
    const char *key;
    size_t index;
    json_t *item;
    if (json_is_array(value)) {
        json_array_foreach (value, index, item) {
            buffer_puts(out, index ? ", " : "");
            format_leaf(out, item);
        }
    } else if (json_is_object(value)) {
        json_object_foreach ((json_t *)value, key, item) {
            buffer_printf(out, "%s%s=", out->len ? ", " : "", key);
            format_leaf(out, item);
        }
    } else if (!json_is_null(value)) {
        format_leaf(out, value);
    }
}

static const char *cell_text(struct arena *arena, const struct column *column, const json_t *row)
{
    auto_buffer struct buffer raw = { 0 };
    auto_buffer struct buffer escaped = { 0 };
    const json_t *value = json_object_get(row, column->member);
    if (value && !json_is_null(value))
        (column->format ?: format_plain)(&raw, value);
    output_escape(&escaped, buffer_text(&raw));
    return arena_strdup(arena, buffer_text(&escaped));
}

static size_t count_characters(const char *text)
{
    size_t count = 0;
    for (const char *at = text; *at; at++)
        count += (*at & 0xc0) != 0x80;
    return count;
}

/* A column of width 0 is left out. */
static void print_row(const char **cells, const size_t *widths, size_t count)
{
    int padding = 0;
    for (size_t i = 0; i < count; i++) {
        if (widths[i] == 0)
            continue;
        const char *text = *cells[i] ? cells[i] : "-";
        printf("%*s%s", padding, "", text);
        padding = (int)(widths[i] - count_characters(text) + COLUMN_GAP);
    }
    putchar('\n');
}

void table_print(const struct column *columns, const json_t *rows, const char *if_empty)
{
    size_t height = json_array_size(rows), count = 0;
    if (height == 0) {
        puts(if_empty);
        return;
    }
    while (columns[count].title)
        count++;

    auto_arena struct arena arena = { 0 };
    const char **cells = ARENA_NEW(&arena, const char *, (height + 1) * count);
    size_t *widths = ARENA_NEW(&arena, size_t, count);
    for (size_t x = 0; x < count; x++) {
        cells[x] = columns[x].title;
        for (size_t y = 0; y < height; y++) {
            const char *text = cell_text(&arena, &columns[x], json_array_get(rows, y));
            cells[(y + 1) * count + x] = text;
            widths[x] = MAX(widths[x], count_characters(text));
        }
        if (widths[x])
            widths[x] = MAX(widths[x], strlen(columns[x].title));
    }
    for (size_t y = 0; y <= height; y++)
        print_row(cells + y * count, widths, count);
}

void table_print_members(json_t *object)
{
    const char *key;
    json_t *value;
    size_t width = 0;
    json_object_foreach (object, key, value)
        width = MAX(width, strlen(key));
    json_object_foreach (object, key, value) {
        auto_buffer struct buffer text = { 0 };
        format_plain(&text, value);
        if (text.len)
            output_line("%-*s%s", (int)(width + COLUMN_GAP), key, text.data);
    }
}

static void format_size(struct buffer *out, double bytes)
{
    static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB" };
    size_t unit = 0;
    /* From here on, three digits would round to 1e+03. */
    for (; bytes >= 999.5 && unit + 1 < ARRAY_LEN(units); unit++)
        bytes /= 1024;
    buffer_printf(out, "%.3g %s", bytes, units[unit]);
}

void table_mebibytes(struct buffer *out, const json_t *value)
{
    format_size(out, json_number_value(value) * (double)MIB);
}

void table_bytes(struct buffer *out, const json_t *value)
{
    format_size(out, json_number_value(value));
}

void table_percent(struct buffer *out, const json_t *value)
{
    buffer_printf(out, "%.1f%%", json_number_value(value));
}

void table_relative_time(struct buffer *out, const json_t *value)
{
    static const struct {
        int64_t seconds;
        char letter;
    } units[] = { { 86400, 'd' }, { 3600, 'h' }, { 60, 'm' }, { 1, 's' } };

    int64_t unix_ms;
    if (time_parse(json_string_value(value) ?: "", &unix_ms, &(struct error){ 0 }) < 0) {
        format_plain(out, value);
        return;
    }
    int64_t ahead_ms = unix_ms - clock_unix_ms(), seconds = imaxabs(ahead_ms) / 1000;
    if (ahead_ms > CENTURY_MS) {
        buffer_puts(out, "no deadline");
        return;
    }
    size_t first = 0;
    while (first + 1 < ARRAY_LEN(units) && seconds < units[first].seconds)
        first++;

    buffer_puts(out, ahead_ms > 0 ? "in " : "");
    for (size_t i = first; i < MIN(first + 2, ARRAY_LEN(units)); i++) {
        if (i == first || seconds >= units[i].seconds)
            buffer_printf(out, "%" PRId64 "%c", seconds / units[i].seconds, units[i].letter);
        seconds %= units[i].seconds;
    }
    buffer_puts(out, ahead_ms > 0 ? "" : " ago");
}
