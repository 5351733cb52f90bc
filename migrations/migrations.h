/* The SQL files of this folder. A released one is never edited: add another. */
#pragma once

struct migration {
    int version; /* 0 ends the table */
    const char *name;
    const char *sql;
};

extern const struct migration migrations[];
