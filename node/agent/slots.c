#include "agent/slots.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/seal.h"
#include "base/fd.h"
#include "base/file.h"

#define SMALLEST_SLOT (4 * KIB)
#define LARGEST_SLOT MIB

/* Write number n, counted from 0, goes to slot n % 2. Each slot is half of the file. */
struct slots {
    size_t size;
    const uint8_t *second;
    bool has_value;
    uint64_t number;
    struct bytes value;
};

static int load(int fd, const char *name, struct arena *arena, struct slots *slots,
                struct error *err)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_system(err, "read %s", name);
    size_t size = MIN(MAX((size_t)status.st_size / 2, SMALLEST_SLOT), LARGEST_SLOT);
    uint8_t *bytes = arena_alloc(arena, 2 * size);
    if (pread(fd, bytes, 2 * size, 0) < 0)
        return error_system(err, "read %s", name);

    *slots = (struct slots){ size, bytes + size };
    for (size_t i = 0; i < 2; i++) {
        uint64_t number;
        struct bytes value;
        if (seal_open((struct bytes){ bytes + i * size, size }, &number, &value) &&
            (!slots->has_value || number > slots->number)) {
            slots->has_value = true;
            slots->number = number;
            slots->value = value;
        }
    }
    return 0;
}

/* Starts over in a larger file, with as much room to spare as a new one has. */
static int grow(int dir, const char *name, struct bytes value, struct error *err)
{
    size_t size = roundup(value.len + SMALLEST_SLOT, SMALLEST_SLOT);
    if (size > LARGEST_SLOT)
        return error_set(err, ERR_TOO_LARGE, "write %s: %zu bytes do not fit", name, value.len);
    auto_buffer struct buffer sealed = { 0 };
    seal_append(&sealed, 0, value);
    sodium_memzero(buffer_reserve(&sealed, 2 * size), 2 * size);
    return file_replace(dir, name, sealed.data, 2 * size, 0600, err);
}

int slots_write(int dir, const char *name, struct bytes value, struct error *err)
{
    auto_fd int fd = openat(dir, name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_system(err, "open %s", name);
    auto_arena struct arena arena = { 0 };
    struct slots slots;
    if (load(fd, name, &arena, &slots, err) < 0)
        return -1;
    if (value.len > slots.size - SEAL_OVERHEAD)
        return grow(dir, name, value, err);

    /* The first write also claims the room for all later ones. */
    uint64_t number = slots.has_value ? slots.number + 1 : 0;
    size_t len = slots.has_value ? slots.size : 2 * slots.size;
    auto_buffer struct buffer sealed = { 0 };
    seal_append(&sealed, number, value);
    sodium_memzero(buffer_reserve(&sealed, len), len);

    errno = ENOSPC; /* what a short write means */
    if (pwrite(fd, sealed.data, len, (off_t)(number % 2 * slots.size)) != (ssize_t)len ||
        fdatasync(fd) < 0 || (!slots.has_value && fsync(dir) < 0))
        return error_system(err, "write %s", name);
    return 0;
}

int slots_read(int dir, const char *name, struct arena *arena, struct bytes *value,
               struct error *err)
{
    auto_fd int fd = openat(dir, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return error_set(err, ERR_NOT_FOUND, "%s does not exist", name);
    if (fd < 0)
        return error_system(err, "open %s", name);
    struct slots slots;
    if (load(fd, name, arena, &slots, err) < 0)
        return -1;

    if (!slots.has_value && sodium_is_zero(slots.second, slots.size))
        return error_set(err, ERR_NOT_FOUND, "%s was never written in full", name);
    if (!slots.has_value)
        return error_set(err, ERR_INTERNAL, "%s is damaged", name);
    *value =
        (struct bytes){ arena_memdup(arena, slots.value.data, slots.value.len), slots.value.len };
    return 0;
}
