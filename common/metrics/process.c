#include "metrics/process.h"

#include <dirent.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "metrics/exposition.h"

static int64_t started_ms;

__attribute__((constructor)) static void note_start(void)
{
    started_ms = clock_unix_ms();
}

static void expose_cpu(struct buffer *out)
{
    static const struct family cpu = { METRIC_COUNTER, "process_cpu_seconds_total",
                                       "CPU time, in user and kernel mode." };
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    expose_family(out, &cpu);
    expose_sample(out, &cpu, NO_LABELS, (double)used.tv_sec + (double)used.tv_nsec / 1e9);
}

static void expose_status(struct buffer *out)
{
    static const struct {
        const char *line, *name, *help;
        double unit;
    } figures[] = {
        { "\nVmRSS:", "process_resident_memory_bytes", "Memory in use.", KIB },
        { "\nThreads:", "process_threads", "Threads.", 1 },
    };
    auto_buffer struct buffer status = { 0 };
    file_read(AT_FDCWD, "/proc/self/status", 64 * KIB, &status, &(struct error){ 0 });
    for (size_t i = 0; i < ARRAY_LEN(figures); i++) {
        const char *line = strstr(buffer_text(&status), figures[i].line);
        if (line)
            expose_gauge(out, figures[i].name, figures[i].help,
                         strtod(line + strlen(figures[i].line), NULL) * figures[i].unit);
    }
}

static void expose_descriptors(struct buffer *out)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        expose_gauge(out, "process_max_fds", "The limit on open descriptors.",
                     (double)limit.rlim_cur);

    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    int count = -1; /* that of the folder itself */
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    expose_gauge(out, "process_open_fds", "Open descriptors.", count);
}

void expose_process(struct buffer *out)
{
    static const struct family build = {
        METRIC_GAUGE, "paddock_build_info", "Always 1; names the release.", { "version" }
    };
    expose_family(out, &build);
    expose_sample(out, &build, LABELS(PADDOCK_VERSION), 1);
    expose_gauge(out, "process_start_time_seconds", "When the process started, in Unix time.",
                 (double)started_ms / 1000);
    expose_cpu(out);
    expose_status(out);
    expose_descriptors(out);
}
