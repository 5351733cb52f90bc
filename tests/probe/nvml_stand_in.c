/* Answers as NVIDIA's management library would on a host with three cards. */
#include <stdio.h>

#define MIB (1ULL << 20)
#define EXPORTED __attribute__((visibility("default")))

static struct card {
    unsigned minor;
    unsigned long long memory_mib;
    const char *name;
} cards[] = { { 2, 81559, "Large" }, { 0, 15360, "Small" }, { 1, 15360, "Small" } };

EXPORTED const char *nvmlErrorString(int status)
{
    return status ? "Unknown Error" : "Success";
}

EXPORTED int nvmlInit_v2(void)
{
    return 0;
}

EXPORTED int nvmlShutdown(void)
{
    return 0;
}

EXPORTED int nvmlDeviceGetCount_v2(unsigned *out)
{
    *out = sizeof cards / sizeof *cards;
    return 0;
}

EXPORTED int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct card **out)
{
    *out = &cards[index];
    return 0;
}

EXPORTED int nvmlDeviceGetUUID(const struct card *card, char *out, unsigned size)
{
    return snprintf(out, size, "GPU-%08td-0000-0000-0000-000000000000", card - cards) < 0;
}

EXPORTED int nvmlDeviceGetName(const struct card *card, char *out, unsigned size)
{
    return snprintf(out, size, "%s", card->name) < 0;
}

EXPORTED int nvmlDeviceGetMinorNumber(const struct card *card, unsigned *out)
{
    *out = card->minor;
    return 0;
}

EXPORTED int nvmlDeviceGetMemoryInfo(const struct card *card, unsigned long long out[3])
{
    out[0] = card->memory_mib * MIB;
    out[2] = 100 * MIB;
    out[1] = out[0] - out[2];
    return 0;
}

EXPORTED int nvmlDeviceGetUtilizationRates(const struct card *card, unsigned out[2])
{
    out[0] = out[1] = 10 * (card->minor + 1);
    return 0;
}
