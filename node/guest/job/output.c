#include "job/output.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 * 1024,
    /* Left free in the window, so that sealing can empty a pipe and cut no reader short. */
    SEAL_RESERVE = 256 * 1024,
    LEAD_MAX = WINDOW_SIZE - SEAL_RESERVE,
};

/* How many more bytes may be taken from the pipe. */
static size_t room_of(const struct stream *stream)
{
    const struct output *output = stream->output;
    size_t index = (size_t)(stream - output->streams);
    bool paced = output->hold.armed;
    uint64_t fastest = paced ? stream->held_at : 0;
    const struct reader *reader;

    LIST_FOREACH (reader, &output->readers, link) {
        if (reader->follows) {
            paced = true;
            fastest = MAX(fastest, reader->cursors[index].acked);
        }
    }
    if (!paced || output->sealed)
        return SIZE_MAX;
    uint64_t lead = stream->window.end - fastest;
    return lead < LEAD_MAX ? LEAD_MAX - lead : 0;
}

void output_pace(struct output *output)
{
    for (size_t i = 0; i < STREAM_COUNT; i++)
        source_want(&output->streams[i].pipe, room_of(&output->streams[i]) > 0 ? EPOLLIN : 0);
}

static void wake_readers(const struct output *output)
{
    const struct reader *reader;

    LIST_FOREACH (reader, &output->readers, link)
        session_wake(reader->session);
}

/* Returns how many bytes came. */
static size_t take_in(struct stream *stream, size_t limit)
{
    char chunk[READ_SIZE];

    if (stream->pipe.fd < 0 || limit == 0)
        return 0;
    ssize_t got = read(stream->pipe.fd, chunk, MIN(limit, sizeof(chunk)));
    if (got <= 0) {
        if (got == 0 || errno != EAGAIN) /* a terminal ends with EIO */
            source_close(&stream->pipe);
        return 0;
    }
    if (!stream->output->sealed)
        window_append(&stream->window, chunk, (size_t)got);
    return (size_t)got;
}

static void on_readable(struct source *source, UNUSED uint32_t events)
{
    struct stream *stream = CONTAINER_OF(source, struct stream, pipe);
    struct output *output = stream->output;

    if (take_in(stream, room_of(stream)) > 0)
        wake_readers(output);
    output_pace(output);
    if (source->fd < 0)
        output->stream_closed(output);
}

static void on_hold_over(struct timer *timer)
{
    output_pace(CONTAINER_OF(timer, struct output, hold));
}

void output_init(struct output *output, struct loop *loop, const int fds[STREAM_COUNT],
                 void (*stream_closed)(struct output *))
{
    *output = (struct output){ .stream_closed = stream_closed };
    timer_init(&output->hold, loop, on_hold_over);
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        output->streams[i].output = output;
        source_init(&output->streams[i].pipe, loop, fds[i], on_readable);
    }
    output_pace(output);
}

void output_release(struct output *output)
{
    timer_stop(&output->hold);
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        source_close(&output->streams[i].pipe);
        window_release(&output->streams[i].window);
    }
}

void output_add_reader(struct output *output, struct reader *reader)
{
    LIST_INSERT_HEAD(&output->readers, reader, link);
    if (reader->follows)
        output_drop_hold(output);
}

void output_remove_reader(struct output *output, struct reader *reader, int64_t hold_ms)
{
    LIST_REMOVE(reader, link);
    if (hold_ms > 0) {
        for (size_t i = 0; i < STREAM_COUNT; i++) {
            struct stream *stream = &output->streams[i];
            uint64_t earlier = output->hold.armed ? stream->held_at : 0;
            stream->held_at = MAX(earlier, reader->cursors[i].acked);
        }
        timer_start(&output->hold, hold_ms);
    }
    output_pace(output);
}

void output_drop_hold(struct output *output)
{
    timer_stop(&output->hold);
    output_pace(output);
}

/* Bounded, as a process left behind may write for ever. A terminal understates what it holds. */
static void drain(struct stream *stream)
{
    int queued = 0;

    if (stream->pipe.fd >= 0)
        ioctl(stream->pipe.fd, FIONREAD, &queued);
    size_t left = (size_t)MAX(queued, SEAL_RESERVE);
    for (size_t got; (got = take_in(stream, left)) > 0;)
        left -= got;
}

void output_seal(struct output *output)
{
    for (size_t i = 0; i < STREAM_COUNT; i++)
        drain(&output->streams[i]);
    output->sealed = true;
    output_pace(output);
    wake_readers(output);
}

bool output_is_open(const struct output *output)
{
    return output->streams[0].pipe.fd >= 0 || output->streams[1].pipe.fd >= 0;
}

bool output_is_wanted(const struct output *output)
{
    return !LIST_EMPTY(&output->readers) || output->hold.armed;
}

uint64_t output_size(const struct output *output)
{
    return output->streams[0].window.end + output->streams[1].window.end;
}

size_t output_footprint(const struct output *output)
{
    return output->streams[0].window.capacity + output->streams[1].window.capacity;
}
