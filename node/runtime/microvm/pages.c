#include "runtime/microvm/pages.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "runtime/microvm/jail.h"

#define PAGE_BYTES (4 * KIB)
#define STEP_PAGES 256
#define STEP_BYTES (STEP_PAGES * PAGE_BYTES) /* a machine's memory is a multiple of this */
#define MAPS_MAX_BYTES (4 * MIB)

/* Bits of a pagemap entry. */
#define IS_PRESENT (UINT64_C(1) << 63)
#define IS_SWAPPED (UINT64_C(1) << 62)
#define IS_OF_FILE (UINT64_C(1) << 61)

/* Adjacent pages within one step. A saved file is a series of these, each followed by its bytes. */
struct run {
    uint64_t offset;
    uint64_t len;
};

typedef int run_writer(int file, struct run run, const char *data, struct error *err);

/* ---- Opening ---- */

/* Lines read "START-END PERMISSIONS OFFSET DEVICE INODE PATH", and the first is the lowest. */
static int find_mapping(int process, uint64_t *address, struct error *err)
{
    auto_buffer struct buffer maps = { 0 };
    if (file_read(process, "maps", MAPS_MAX_BYTES, &maps, err) < 0)
        return -1;

    char *rest = maps.data;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (text_ends_with(line, " " JAIL_MEMORY) ||
            text_ends_with(line, " " JAIL_MEMORY " (deleted)")) {
            *address = strtoull(line, NULL, 16);
            return 0;
        }
    }
    return error_set(err, ERR_INTERNAL, "QEMU does not hold the machine's memory");
}

int pages_open(struct pages *pages, const struct machine *machine, const char *base,
               struct patience patience, struct error *err)
{
    struct stat file;
    if (stat(base, &file) < 0)
        return error_system(err, "examine the machine's memory");
    pages->size = (uint64_t)file.st_size;
    pages->patience = patience;

    pid_t pid = 0;
    if (runtime_read_pid(machine, JAIL_PID_FILE, &pid, err) < 0)
        return -1;

    /* The descriptor stays with the process, should its number go to another after the check. */
    auto_free char *path = xasprintf("/proc/%d", pid);
    auto_fd int process = open(path, O_PATH | O_CLOEXEC);
    if (process < 0 || !cgroup_has_process(machine->cgroup, pid))
        return error_set(err, ERR_CLOSED, "QEMU has ended");
    if ((pages->map = openat(process, "pagemap", O_RDONLY | O_CLOEXEC)) < 0 ||
        (pages->memory = openat(process, "mem", O_RDWR | O_CLOEXEC)) < 0)
        return error_system(err, "open the machine's memory");
    return find_mapping(process, &pages->address, err);
}

void pages_close(struct pages *pages)
{
    fd_release(&pages->map);
    fd_release(&pages->memory);
}

/* ---- Saving ---- */

static bool is_changed(uint64_t entry)
{
    return (entry & (IS_PRESENT | IS_SWAPPED)) && !(entry & IS_OF_FILE);
}

static int write_step(const struct pages *pages, uint64_t offset, char *data, run_writer *write_run,
                      int file, struct error *err)
{
    uint64_t entries[STEP_PAGES];
    off_t position = (off_t)((pages->address + offset) / PAGE_BYTES * sizeof *entries);
    if (pread(pages->map, entries, sizeof entries, position) != sizeof entries)
        return error_set(err, ERR_INTERNAL, "cannot tell which pages the machine changed");

    for (size_t first = 0, end = 0; first < STEP_PAGES; first = ++end) {
        while (end < STEP_PAGES && is_changed(entries[end]))
            end++;
        struct run run = { offset + first * PAGE_BYTES, (end - first) * PAGE_BYTES };
        if (run.len == 0)
            continue;
        if (pread(pages->memory, data, run.len, (off_t)(pages->address + run.offset)) !=
            (ssize_t)run.len)
            return error_set(err, ERR_INTERNAL, "cannot read the machine's memory");
        if (write_run(file, run, data, err) < 0)
            return -1;
    }
    return 0;
}

static int write_changed(const struct pages *pages, run_writer *write_run, int file,
                         struct error *err)
{
    auto_free char *data = xmalloc(STEP_BYTES);

    for (uint64_t offset = 0; offset < pages->size; offset += STEP_BYTES) {
        if (patience_check(pages->patience, err) < 0 ||
            write_step(pages, offset, data, write_run, file, err) < 0)
            return error_wrap(err, "save memory");
    }
    return 0;
}

static int append_run(int file, struct run run, const char *data, struct error *err)
{
    if (fd_write_all(file, &run, sizeof run, NO_DEADLINE, err) < 0)
        return -1;
    return fd_write_all(file, data, run.len, NO_DEADLINE, err);
}

int pages_save(const struct pages *pages, const char *path, struct error *err)
{
    auto_fd int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    if (file < 0)
        return error_system(err, "create the file of changed pages");

    /* An empty run ends the file, so that one which was cut short is noticed. */
    if (write_changed(pages, append_run, file, err) < 0)
        return -1;
    return append_run(file, (struct run){ 0 }, "", err);
}

static int place_run(int file, struct run run, const char *data, struct error *err)
{
    if (data[0] == 0 && memcmp(data, data + 1, run.len - 1) == 0)
        return 0;
    if (lseek(file, (off_t)run.offset, SEEK_SET) < 0)
        return error_system(err, "seek");
    return fd_write_all(file, data, run.len, NO_DEADLINE, err);
}

/* Returns its descriptor, or -1. */
static int create_base(const char *path, uint64_t size, struct error *err)
{
    auto_fd int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    if (file < 0 || fchmod(file, 0444) < 0 || ftruncate(file, (off_t)size) < 0)
        return error_system(err, "create %s", path);
    return fd_take(&file);
}

int pages_make_zeros(const char *path, uint64_t size, struct error *err)
{
    auto_fd int file = create_base(path, size, err);
    return file < 0 ? -1 : 0;
}

int pages_make_base(const struct pages *pages, const char *path, struct error *err)
{
    auto_fd int file = create_base(path, pages->size, err);
    return file < 0 ? -1 : write_changed(pages, place_run, file, err);
}

/* ---- Restoring ---- */

static bool read_run(int file, uint64_t size, struct run *run, char *data)
{
    return read(file, run, sizeof *run) == sizeof *run && run->len <= STEP_BYTES &&
           run->offset <= size - run->len && read(file, data, run->len) == (ssize_t)run->len;
}

int pages_restore(const struct pages *pages, const char *path, struct error *err)
{
    auto_free char *data = xmalloc(STEP_BYTES);
    auto_fd int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return error_system(err, "open the saved memory");

    for (struct run run; read_run(file, pages->size, &run, data);) {
        if (run.len == 0)
            return 0;
        if (patience_check(pages->patience, err) < 0)
            return error_wrap(err, "restore memory");
        if (pwrite(pages->memory, data, run.len, (off_t)(pages->address + run.offset)) !=
            (ssize_t)run.len)
            return error_set(err, ERR_INTERNAL, "cannot write the machine's memory");
    }
    return error_set(err, ERR_CONFLICT, "its saved memory is damaged");
}
