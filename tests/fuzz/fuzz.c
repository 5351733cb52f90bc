#include "fuzz.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
    log_init("fuzz", LOG_LEVEL_ERROR);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    auto_arena struct arena arena = { 0 };
    fuzz((struct bytes){ data, size }, &arena);
    return 0;
}

static struct bytes take(struct bytes *input, size_t len)
{
    struct bytes taken = { input->data, MIN(len, input->len) };
    *input = (struct bytes){ (const char *)input->data + taken.len, input->len - taken.len };
    return taken;
}

uint8_t take_byte(struct bytes *input)
{
    struct bytes taken = take(input, 1);
    return taken.len ? *(const uint8_t *)taken.data : 0;
}

struct bytes take_bytes(struct bytes *input, size_t len, struct arena *arena)
{
    struct bytes taken = take(input, len);
    return (struct bytes){ memcpy(arena_alloc(arena, taken.len), taken.data, taken.len),
                           taken.len };
}

char *take_line(struct bytes *input, struct arena *arena)
{
    const char *end = memchr(input->data, '\n', input->len);
    struct bytes line = take(input, end ? (size_t)(end - (const char *)input->data) : input->len);
    take(input, 1);
    return take_text(&line, arena);
}

char *take_text(struct bytes *input, struct arena *arena)
{
    struct bytes all = take(input, input->len);
    return arena_memdup(arena, all.data, strnlen(all.data, all.len));
}

bool holds(const struct buffer *buffer, const void *data, size_t len)
{
    return buffer->len == len && (len == 0 || memcmp(buffer->data, data, len) == 0);
}

int file_of(struct bytes content)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    if (pwrite(fd, content.data, content.len, 0) != (ssize_t)content.len)
        abort();
    return fd;
}

static void close_ends(void *ends)
{
    close(((int *)ends)[0]);
    close(((int *)ends)[1]);
}

int socket_of(struct bytes content, struct arena *arena)
{
    int *ends = ARENA_NEW(arena, int, 2);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0 ||
        write(ends[1], content.data, content.len) != (ssize_t)content.len)
        abort();
    shutdown(ends[1], SHUT_WR);
    arena_defer(arena, close_ends, ends);
    return ends[0];
}
