#include "build/transcript.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

#define MAX_LINE_BYTES (2 * KIB)
#define MAX_OUTPUT_BYTES (4 * MIB)
#define LINE_OVERHEAD_BYTES 100 /* about what a row costs, so that empty lines count too */
#define BATCH_BYTES (16 * KIB)
#define BATCH_LINES (BATCH_BYTES / LINE_OVERHEAD_BYTES + 1)

void transcript_report(struct transcript *transcript, Control__BuildReport *report)
{
    report->sandbox_id = (char *)transcript->sandbox_id;
    if (transcript->journal)
        journal_add_build(transcript->journal, report);
}

static void send_batch(struct transcript *transcript)
{
    Control__BuildLog log = CONTROL__BUILD_LOG__INIT;
    log.lines = TAKE(transcript->batch);
    log.n_lines = transcript->batch_count;
    Control__BuildReport report = CONTROL__BUILD_REPORT__INIT;
    report.news_case = CONTROL__BUILD_REPORT__NEWS_LOG;
    report.log = &log;
    if (log.n_lines)
        transcript_report(transcript, &report);
    arena_release(&transcript->batch_arena);
    transcript->batch_count = transcript->batch_bytes = 0;
}

static void queue(struct transcript *transcript, const char *level, const char *message)
{
    struct arena *arena = &transcript->batch_arena;
    if (!transcript->batch)
        transcript->batch = ARENA_NEW(arena, Build__Line *, BATCH_LINES);
    Build__Line *line = MESSAGE_NEW(arena, build__line);
    line->level = (char *)level;
    line->step = transcript->step;
    line->message = arena_strdup(arena, message);
    transcript->batch[transcript->batch_count++] = line;
    transcript->batch_bytes += LINE_OVERHEAD_BYTES + strlen(message);
    if (transcript->batch_bytes >= BATCH_BYTES)
        send_batch(transcript);
}

/* The length of a terminal's control sequence at the start of `text`, else 0. */
static size_t control_sequence_len(const char *text, size_t len)
{
    if (len < 2 || text[0] != '\033' || text[1] != '[')
        return 0;
    size_t end = 2;
    while (end < len && text[end] >= ' ' && text[end] < '@')
        end++;
    return end + (end < len && text[end] >= '@' && text[end] <= '~');
}

/* UTF-8 that cannot steer a terminal, for the caller to free. */
static char *printable(const char *raw, size_t raw_len)
{
    /* Repaired first, or the bytes on both sides of a dropped one could form a control. */
    auto_buffer struct buffer valid = { 0 }, plain = { 0 };
    utf8_repair(&valid, raw, raw_len);
    const char *text = buffer_text(&valid);
    for (size_t at = 0, skip; at < valid.len; at += MAX(skip, 1)) {
        unsigned char byte = (unsigned char)text[at];
        bool is_c1 = byte == 0xc2 && (unsigned char)text[at + 1] < 0xa0;
        skip = is_c1 ? 2 : control_sequence_len(text + at, valid.len - at);
        if (!skip && ((byte >= ' ' && byte != 0x7f) || byte == '\t' || byte == '\n'))
            buffer_append(&plain, &byte, 1);
    }
    return buffer_take(&plain);
}

void transcript_say(struct transcript *transcript, const char *level, const char *fmt, ...)
{
    char text[MAX_LINE_BYTES];
    va_list arguments;
    va_start(arguments, fmt);
    vsnprintf(text, sizeof text, fmt, arguments);
    va_end(arguments);

    auto_free char *message = printable(text, utf8_whole_len(text, strlen(text)));
    queue(transcript, level, message);
    send_batch(transcript);
}

static void end_line(struct transcript *transcript, struct buffer *partial, size_t len)
{
    char *line = printable(buffer_text(partial), len);
    buffer_consume(partial, len);
    if (!*line) {
        free(line);
        return;
    }
    char **slot = &transcript->tail[transcript->tail_count++ % TRANSCRIPT_TAIL_LINES];
    free(*slot);
    *slot = line;

    if (transcript->output_bytes > MAX_OUTPUT_BYTES)
        return;
    transcript->output_bytes += LINE_OVERHEAD_BYTES + strlen(line);
    queue(transcript, "info", line);
    if (transcript->output_bytes > MAX_OUTPUT_BYTES)
        queue(transcript, "warn", "The log is full: further output of commands is left out");
}

void transcript_print(struct transcript *transcript, size_t stream, struct bytes data)
{
    struct buffer *partial = &transcript->partial[stream % ARRAY_LEN(transcript->partial)];
    for (const char *at = data.data, *end = at + data.len; at < end; at++) {
        if (*at == '\n' || *at == '\r') {
            end_line(transcript, partial, partial->len);
            continue;
        }
        buffer_append(partial, at, 1);
        if (partial->len >= MAX_LINE_BYTES)
            end_line(transcript, partial, utf8_whole_len(partial->data, partial->len));
    }
    send_batch(transcript);
}

void transcript_settle(struct transcript *transcript)
{
    for (size_t stream = 0; stream < ARRAY_LEN(transcript->partial); stream++)
        transcript_print(transcript, stream, (struct bytes){ "\n", 1 });
}

void transcript_begin(struct transcript *transcript, const char *step)
{
    transcript_settle(transcript);
    text_copy(transcript->step, sizeof transcript->step, step);
    transcript->tail_count = 0;
}

void transcript_tail(struct transcript *transcript, struct buffer *out)
{
    transcript_settle(transcript);
    size_t count = transcript->tail_count;
    for (size_t i = count - MIN(count, TRANSCRIPT_TAIL_LINES); i < count; i++)
        buffer_printf(out, "\n%s", transcript->tail[i % TRANSCRIPT_TAIL_LINES]);
}

void transcript_release(struct transcript *transcript)
{
    for (size_t i = 0; i < ARRAY_LEN(transcript->partial); i++)
        buffer_release(&transcript->partial[i]);
    for (size_t i = 0; i < TRANSCRIPT_TAIL_LINES; i++)
        free(TAKE(transcript->tail[i]));
    arena_release(&transcript->batch_arena);
}
