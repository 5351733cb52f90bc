#include "core/tether.h"

#include <sys/socket.h>
#include <utlist.h>

#include "base/text.h"
#include "base/thread.h"

static void cut(struct tether *tether)
{
    tether->is_cut = true;
    shutdown(tether->fd, SHUT_RDWR);
}

static bool was_just_revoked(const struct tethers *tethers, const char *subject)
{
    for (size_t i = 0; i < MIN(tethers->recent_count, ARRAY_LEN(tethers->recent)); i++) {
        if (text_equal(tethers->recent[i], subject))
            return true;
    }
    return false;
}

void tether_tie(struct tether *tether, struct tethers *owner, const char *subject, int fd)
{
    *tether = (struct tether){ .fd = fd, .owner = owner };
    text_copy(tether->subject, sizeof tether->subject, subject);

    WITH_LOCK(&owner->lock);
    DL_APPEND(owner->tied, tether);
    if (owner->all_cut || was_just_revoked(owner, tether->subject))
        cut(tether);
}

void tether_untie(struct tether *tether)
{
    struct tethers *owner = TAKE(tether->owner);
    if (!owner)
        return;
    WITH_LOCK(&owner->lock);
    DL_DELETE(owner->tied, tether);
}

void tethers_cut(struct tethers *tethers, const char *subject)
{
    WITH_LOCK(&tethers->lock);
    char *slot = tethers->recent[tethers->recent_count++ % ARRAY_LEN(tethers->recent)];
    text_copy(slot, SUBJECT_SIZE, subject);
    for (struct tether *tether = tethers->tied; tether; tether = tether->next) {
        if (text_equal(tether->subject, slot))
            cut(tether);
    }
}

void tethers_cut_all(struct tethers *tethers)
{
    WITH_LOCK(&tethers->lock);
    tethers->all_cut = true;
    for (struct tether *tether = tethers->tied; tether; tether = tether->next)
        cut(tether);
}
