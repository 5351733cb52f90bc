#include "core/tether.h"

#include <sys/socket.h>
#include <utlist.h>

#include "base/text.h"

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

    pthread_mutex_lock(&owner->lock);
    DL_APPEND(owner->tied, tether);
    if (owner->all_cut || was_just_revoked(owner, tether->subject))
        cut(tether);
    pthread_mutex_unlock(&owner->lock);
}

void tether_untie(struct tether *tether)
{
    struct tethers *owner = TAKE(tether->owner);
    if (!owner)
        return;
    pthread_mutex_lock(&owner->lock);
    DL_DELETE(owner->tied, tether);
    pthread_mutex_unlock(&owner->lock);
}

void tethers_cut(struct tethers *tethers, const char *subject)
{
    pthread_mutex_lock(&tethers->lock);
    char *slot = tethers->recent[tethers->recent_count++ % ARRAY_LEN(tethers->recent)];
    text_copy(slot, SUBJECT_SIZE, subject);
    for (struct tether *tether = tethers->tied; tether; tether = tether->next) {
        if (text_equal(tether->subject, slot))
            cut(tether);
    }
    pthread_mutex_unlock(&tethers->lock);
}

void tethers_cut_all(struct tethers *tethers)
{
    pthread_mutex_lock(&tethers->lock);
    tethers->all_cut = true;
    for (struct tether *tether = tethers->tied; tether; tether = tether->next)
        cut(tether);
    pthread_mutex_unlock(&tethers->lock);
}
