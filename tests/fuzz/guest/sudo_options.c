/* sudo's command line, a word to a line. Nothing is run. */
#include <getopt.h>

#include "fuzz.h"
#include "sudo/options.h"

#define MAX_WORDS 16

void fuzz(struct bytes input, struct arena *arena)
{
    char *words[MAX_WORDS + 1] = { "sudo" };
    int count = 1;
    while (input.len > 0 && count < MAX_WORDS)
        words[count++] = take_line(&input, arena);

    /* Makes getopt forget the last input, as in a new process. */
    optind = 0;
    (void)getopt(1, words, "+");

    struct sudo_command command;
    struct error err = { 0 };
    if (!succeeds(sudo_parse(count, words, &command, arena, &err), &err))
        return;
    assert(command.action != SUDO_RUN || command.start.n_argv > 0);
    for (size_t i = 0; i < command.start.n_argv; i++)
        assert(command.start.argv[i]);
    for (size_t i = 0; i < command.start.n_env; i++)
        assert(strchr(command.start.env[i], '=') > command.start.env[i]);
}
