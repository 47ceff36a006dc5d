/* Text to train on, as a sequence of symbols: one for each byte value that occurs. */
#ifndef SCENARIOS_WORKLOADS_CORPUS_H
#define SCENARIOS_WORKLOADS_CORPUS_H

#include <limits.h>

#include "base/bytes.h"
#include "base/keys.h"

struct corpus {
    struct buffer train, held_out; /* the last twentieth of each file is held out */
    size_t symbols;
    char alphabet[256];
    char name[2 * KEY_TEXT];
    char sha256[65]; /* of the text of the files, in order of path */
};

/* Gives the path of the default text, and returns its name. */
const char *corpus_default(char path[PATH_MAX]);

/* `path` is a text file, a folder of them, or "" for the default. Free the corpus whatever the result. */
int corpus_load(struct corpus *corpus, const char *path, struct error *error);
void corpus_free(struct corpus *corpus);

#endif
