/* Prints what stbench reads from a user's files, for test_updates.py: a line about them, one for each tensor,
 * an empty one, and then the floats of the initial values and of the first stream's updates.
 * Usage: dump_updates FILE checkpoints|updates TENSORS */
#include <stdio.h>

#include "scenarios/updates/updates.h"

static int dump(const struct updates *updates, float *room, struct error *error)
{
    puts(updates->about);
    for (size_t t = 0; t < updates->tensor_count; t++) {
        fputs(updates->tensors[t].name, stdout);
        for (int d = 0; d < updates->tensors[t].ndim; d++)
            printf("\t%lld", (long long)updates->tensors[t].shape[d]);
        putchar('\n');
    }
    putchar('\n');
    for (size_t i = 0; i <= updates->steps; i++) {
        if (i == 0 ? updates_initial(updates, room, error) : updates_read(updates, 0, i - 1, room, error))
            return error_code(error);
        fwrite(room, sizeof *room, updates->elements, stdout);
    }
    return ST_OK;
}

int main(int count, char **words)
{
    if (count != 4)
        return 2;
    struct updates_choice choice = {.series = strcmp(words[2], series_names[SERIES_UPDATES]) == 0};
    text_format(choice.file, sizeof choice.file, "%s", words[1]);
    text_format(choice.tensors, sizeof choice.tensors, "%s", words[3]);
    struct updates updates;
    struct error error = {0};
    float *room = updates_open(&updates, &choice, &error) ? NULL : floats_new(updates.elements);
    bool failed = !room || dump(&updates, room, &error);
    floats_free(room);
    updates_close(&updates);
    if (failed)
        fprintf(stderr, "%s\n", error.text);
    return failed;
}
