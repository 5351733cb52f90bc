#include "stream.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

const char *stream_scratch_folder(void)
{
    const char *chosen = getenv("TMPDIR");
    return text_is_empty(chosen) ? "/tmp" : chosen;
}

/* Not tmpfile, which ignores TMPDIR: a bundle may be too large for /tmp. */
FILE *stream_scratch(struct error *err)
{
    auto_free char *path = xasprintf("%s/paddock-XXXXXX", stream_scratch_folder());
    auto_fd int fd = mkostemp(path, O_CLOEXEC);
    FILE *stream = fd >= 0 && unlink(path) == 0 ? fdopen(fd, "r+") : NULL;
    if (stream)
        fd_take(&fd);
    else
        error_format_system(err, "make a temporary file in %s", stream_scratch_folder());
    return stream;
}
