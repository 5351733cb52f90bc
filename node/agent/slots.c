#include "agent/slots.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>

#include "agent/seal.h"
#include "base/fd.h"

#define SLOT_SIZE 4096

/* Write number n, counted from 0, goes to slot n % 2. */
struct slots {
    uint8_t bytes[2][SLOT_SIZE];
    bool has_value;
    uint64_t number;
    struct bytes value;
};

static int load(int fd, const char *name, struct slots *slots, struct error *err)
{
    *slots = (struct slots){ 0 };
    if (pread(fd, slots->bytes, sizeof slots->bytes, 0) < 0)
        return error_system(err, "read %s", name);

    for (size_t i = 0; i < ARRAY_LEN(slots->bytes); i++) {
        uint64_t number;
        struct bytes value;
        if (seal_open((struct bytes){ slots->bytes[i], SLOT_SIZE }, &number, &value) &&
            (!slots->has_value || number > slots->number)) {
            slots->has_value = true;
            slots->number = number;
            slots->value = value;
        }
    }
    return 0;
}

int slots_write(int dir, const char *name, struct bytes value, struct error *err)
{
    if (value.len > SLOT_SIZE - SEAL_OVERHEAD)
        return error_set(err, ERR_TOO_LARGE, "write %s: %zu bytes do not fit", name, value.len);
    auto_fd int fd = openat(dir, name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_system(err, "open %s", name);
    struct slots slots;
    if (load(fd, name, &slots, err) < 0)
        return -1;

    /* The first write also claims the room for all later ones. */
    uint64_t number = slots.has_value ? slots.number + 1 : 0;
    size_t len = slots.has_value ? SLOT_SIZE : sizeof slots.bytes;
    auto_buffer struct buffer sealed = { 0 };
    seal_append(&sealed, number, value);
    sodium_memzero(buffer_reserve(&sealed, len), len);

    errno = ENOSPC; /* what a short write means */
    if (pwrite(fd, sealed.data, len, (off_t)(number % 2) * SLOT_SIZE) != (ssize_t)len ||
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
    if (load(fd, name, &slots, err) < 0)
        return -1;

    if (!slots.has_value && sodium_is_zero(slots.bytes[1], SLOT_SIZE))
        return error_set(err, ERR_NOT_FOUND, "%s was never written in full", name);
    if (!slots.has_value)
        return error_set(err, ERR_INTERNAL, "%s is damaged", name);
    *value =
        (struct bytes){ arena_memdup(arena, slots.value.data, slots.value.len), slots.value.len };
    return 0;
}
