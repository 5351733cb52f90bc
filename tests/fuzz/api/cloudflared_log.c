/* What cloudflared prints yields only a quick tunnel's URL, and words that are fit to show. */
#include "base/fd.h"
#include "fuzz.h"
#include "preview/cloudflared.h"

void fuzz(struct bytes input, UNUSED struct arena *arena)
{
    struct cloudflared process = { .output = file_of(input) };
    while (cloudflared_listen(&process))
        continue;
    fd_release(&process.output);

    assert(utf8_is_valid(process.last_words, strlen(process.last_words)));
    if (!*process.url)
        return;
    const char *host = text_after(process.url, "https://");
    assert(host && text_ends_with(host, ".trycloudflare.com") && !strpbrk(host, "/:@ "));
    assert(memmem(input.data, input.len, process.url, strlen(process.url)));
}
