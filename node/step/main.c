/*
 * paddock-step does the parts of a template's build that change files, so that an image needs no
 * shell, tar or useradd. The node runs it as root inside the build's sandbox, or for `prepare` in
 * the workshop where the image was unpacked.
 */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "step.h"

static int run_prepare(char **operands, struct error *err)
{
    return image_prepare(operands[0], err);
}

static int run_user(char **operands, struct error *err)
{
    return user_ensure(operands[0], err);
}

static int run_workdir(char **operands, struct error *err)
{
    struct owner user;
    if (owner_find(operands[1], &user, err) < 0)
        return -1;
    return folder_make_for(operands[0], &user, err);
}

static int run_copy(char **operands, struct error *err)
{
    const char *destination = operands[1], *owner = operands[2], *mode = operands[3];
    const char *user = operands[4], *workdir = operands[5];
    struct copy copy = { operands[0], destination, .mode = -1 };
    struct owner current;
    if (owner_find(user, &current, err) < 0 ||
        owner_find(*owner ? owner : user, &copy.owner, err) < 0)
        return -1;

    auto_free char *absolute = NULL;
    if (destination[0] != '/')
        copy.destination = absolute =
            xasprintf("%s/%s", *workdir ? workdir : current.home, destination);
    if (*mode)
        copy.mode = (int)strtol(mode, NULL, 8);
    return copy_unpack(&copy, STDIN_FILENO, err);
}

static const struct verb {
    const char *name, *operands;
    int operand_count;
    int (*run)(char **operands, struct error *err);
} verbs[] = {
    { "prepare", "ROOT", 1, run_prepare },
    { "user", "NAME", 1, run_user },
    { "workdir", "FOLDER USER", 2, run_workdir },
    { "copy", "SOURCE DESTINATION OWNER MODE USER WORKDIR <TAR", 6, run_copy },
};

int main(int argc, char **argv)
{
    umask(022);
    for (const struct verb *verb = verbs; verb < verbs + ARRAY_LEN(verbs); verb++) {
        struct error err;
        if (argc != 2 + verb->operand_count || !text_equal(argv[1], verb->name))
            continue;
        if (verb->run(argv + 2, &err) == 0)
            return 0;
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    for (size_t i = 0; i < ARRAY_LEN(verbs); i++)
        fprintf(stderr, "usage: paddock-step %s %s\n", verbs[i].name, verbs[i].operands);
    return 2;
}
