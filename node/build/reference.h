/* The name of an image in a registry: [HOST/]PATH[:TAG][@DIGEST]. Pure. */
#pragma once

#include "base/arena.h"

struct reference {
    const char *registry;   /* docker.io, unless the name begins with a host */
    const char *repository; /* the name without tag and digest */
    const char *exact;      /* with the digest, or else the tag: skopeo refuses both at once */
};

/* Takes any text, and leaves it to skopeo to refuse a malformed one. */
struct reference reference_split(const char *text, struct arena *arena);
