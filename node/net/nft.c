#include "net/nft.h"

#include <nftables/libnftables.h>
#include <string.h>

#include "base/memory.h"
#include "base/thread.h"

/* libnftables keeps symbol tables and a link cache in globals. */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

/* Returns what the commands printed, or NULL. */
static char *run(const char *commands, unsigned output_flags, struct error *err)
{
    WITH_LOCK(&library_lock);
    struct nft_ctx *nft = nft_ctx_new(NFT_CTX_DEFAULT);
    nft_ctx_output_set_flags(nft, output_flags);
    nft_ctx_buffer_output(nft);
    nft_ctx_buffer_error(nft);

    char *output = NULL;
    if (nft_run_cmd_from_buffer(nft, commands) == 0) {
        output = xstrdup(nft_ctx_get_output_buffer(nft));
    } else {
        const char *complaint = nft_ctx_get_error_buffer(nft);
        error_format(err, ERR_INTERNAL, "nftables: %.*s", (int)strcspn(complaint, "\n"), complaint);
    }

    nft_ctx_free(nft);
    return output;
}

int nft_apply(const char *commands, struct error *err)
{
    auto_free char *output = run(commands, 0, err);
    return output ? 0 : -1;
}

json_t *nft_list(const char *command, struct error *err)
{
    auto_free char *output = run(command, NFT_CTX_OUTPUT_JSON | NFT_CTX_OUTPUT_TERSE, err);
    if (!output)
        return NULL;

    json_auto_t *root = json_loads(output, 0, NULL);
    json_t *objects = json_object_get(root, "nftables");
    if (!json_is_array(objects)) {
        error_format(err, ERR_INTERNAL, "nftables: '%s' printed no JSON", command);
        return NULL;
    }
    return json_incref(objects);
}
