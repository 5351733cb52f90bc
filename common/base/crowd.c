#include "base/crowd.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <uthash.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"

#define IPV6_NETWORK_BYTES 8

/* It exists while it has a seat. */
struct party {
    char name[PARTY_NAME_SIZE];
    struct room *room;
    struct seat *seats; /* oldest first */
    size_t count;
    UT_hash_handle hh;
};

/* One IPv6 host has a whole /64 to choose from. All local peers are "". */
static void name_peer(int fd, char name[PARTY_NAME_SIZE])
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } peer = { .v6 = { 0 } };
    *name = '\0';
    getpeername(fd, &peer.any, &(socklen_t){ sizeof peer });
    if (peer.any.sa_family == AF_INET)
        inet_ntop(AF_INET, &peer.v4.sin_addr, name, PARTY_NAME_SIZE);
    if (peer.any.sa_family != AF_INET6)
        return;
    struct in6_addr *address = &peer.v6.sin6_addr;
    if (!IN6_IS_ADDR_V4MAPPED(address))
        memset(address->s6_addr + IPV6_NETWORK_BYTES, 0, sizeof *address - IPV6_NETWORK_BYTES);
    inet_ntop(AF_INET6, address, name, PARTY_NAME_SIZE);
}

static struct party *find_party(const struct room *room, const char *name)
{
    struct party *party;
    HASH_FIND(hh, room->parties, name, strnlen(name, PARTY_NAME_SIZE - 1), party);
    return party;
}

/* Of equals, the one that came first. The room is not empty. */
static struct party *largest_party(const struct room *room)
{
    struct party *largest = room->parties;
    for (struct party *party = largest; party; party = party->hh.next)
        largest = party->count > largest->count ? party : largest;
    return largest;
}

static void sit(struct room *room, struct seat *seat, const char *name)
{
    struct party *party = find_party(room, name);
    if (!party) {
        party = xcalloc(1, sizeof *party);
        party->room = room;
        text_copy(party->name, sizeof party->name, name);
        HASH_ADD_STR(room->parties, name, party);
    }
    DL_APPEND(party->seats, seat);
    party->count++;
    room->count++;
    seat->party = party;
}

/* Returns whether it had a seat. */
static bool rise(struct seat *seat)
{
    struct party *party = TAKE(seat->party);
    if (!party)
        return false;
    DL_DELETE(party->seats, seat);
    party->room->count--;
    if (--party->count == 0) {
        HASH_DEL(party->room->parties, party);
        free(party);
    }
    return true;
}

static void evict(struct seat *seat)
{
    rise(seat);
    shutdown(seat->fd, SHUT_RDWR);
}

size_t crowd_most_served(const struct crowd *crowd)
{
    return crowd->limit - howmany(crowd->limit, 8);
}

void crowd_enter(struct crowd *crowd, struct seat *seat, int fd)
{
    *seat = (struct seat){ .deadline = NO_DEADLINE, .fd = fd };
    name_peer(fd, seat->address);

    WITH_LOCK(&crowd->lock);
    sit(&crowd->waiting, seat, seat->address);
    if (crowd->waiting.count + crowd->served.count > crowd->limit)
        evict(largest_party(&crowd->waiting)->seats);
}

void crowd_leave(struct crowd *crowd, struct seat *seat)
{
    WITH_LOCK(&crowd->lock);
    rise(seat);
}

static bool make_room(struct crowd *crowd, const char *name)
{
    if (crowd->served.count < crowd_most_served(crowd))
        return true;
    const struct party *own = find_party(&crowd->served, name),
                       *largest = largest_party(&crowd->served);
    if (largest->count <= (own ? own->count : 0) + 1)
        return false;
    evict(largest->seats);
    return true;
}

bool crowd_serve(struct crowd *crowd, struct seat *seat, const char *party)
{
    WITH_LOCK(&crowd->lock);
    if (!seat->party)
        return false;
    if (seat->party->room == &crowd->served)
        return true;
    if (!make_room(crowd, party))
        return false;
    rise(seat);
    sit(&crowd->served, seat, party);
    return true;
}

void crowd_dismiss(struct crowd *crowd, struct seat *seat)
{
    WITH_LOCK(&crowd->lock);
    if (rise(seat))
        sit(&crowd->waiting, seat, seat->address);
}

void crowd_expire(struct crowd *crowd, int64_t now)
{
    WITH_LOCK(&crowd->lock);
    struct party *party, *next_party;
    HASH_ITER (hh, crowd->waiting.parties, party, next_party) {
        struct seat *seat, *next;
        DL_FOREACH_SAFE (party->seats, seat, next) {
            if (seat->deadline <= now)
                evict(seat);
        }
    }
}
