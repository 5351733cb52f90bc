#include "base/id.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

static const char alphabet[] = "abcdefghijklmnopqrstuvwxyz0123456789";

void random_fill(void *data, size_t len)
{
#ifdef __APPLE__
    arc4random_buf(data, len);
#else
    for (size_t done = 0; done < len;) {
        ssize_t got = getrandom((char *)data + done, len - done, 0);
        if (got >= 0)
            done += got;
        else if (errno != EINTR)
            abort();
    }
#endif
}

struct id id_new(void)
{
    uint32_t draws[ID_LEN];
    random_fill(draws, sizeof draws);

    struct id id = { "" };
    for (size_t i = 0; i < ID_LEN; i++)
        id.text[i] = alphabet[draws[i] % (i == 0 ? 26 : 36)];
    return id;
}

bool id_is_valid(const char *text)
{
    size_t len = strspn(text, alphabet);
    return len >= 1 && len <= 63 && !text[len];
}

void random_hex(char *out, size_t digits)
{
    random_fill(out, digits);
    for (size_t i = 0; i < digits; i++)
        out[i] = "0123456789abcdef"[out[i] & 15];
    out[digits] = '\0';
}

bool secret_equal(const void *a, size_t a_len, const void *b, size_t b_len)
{
    if (a_len != b_len)
        return false;
    volatile uint8_t difference = 0;
    for (size_t i = 0; i < a_len; i++)
        difference |= ((const uint8_t *)a)[i] ^ ((const uint8_t *)b)[i];
    return difference == 0;
}
