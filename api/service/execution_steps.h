/* What service/execution.c has done in the sandbox that it made: save, compile, run. */
#pragma once

#include "service/execution.h"
#include "service/sandbox.h"

#define COMPILE_TIMEOUT_S 60

struct program {
    struct call *call;
    struct sandbox sandbox;
    const struct language *language;
    const char *user;
    const char *code;
    struct bytes input;
    int64_t timeout_s;
    struct execution *result;
};

/* On failure the result has the output so far. Processes may be left: end the sandbox. */
int program_carry_out(struct program *program, struct error *err);
/* Gives the result of a program that ran out of memory. */
void program_blame_memory(struct program *program);
