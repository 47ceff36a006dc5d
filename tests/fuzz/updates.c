/* Any bytes, as a recording or a file of arrays. */
#include "scenarios/updates/updates.h"

#include <sys/mman.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"

enum { MOST_ELEMENTS = 1 << 20 }; /* a header may promise more than is worth the time */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int file = memfd_create("updates", 0);
    require(file >= 0 && write(file, data, size) == (ssize_t)size);
    struct updates_choice choice = {0};
    text_format(choice.file, sizeof choice.file, "/proc/self/fd/%d", file);
    struct updates updates;
    struct error error = {0};
    char sha256[65];
    int status = updates_open(&updates, &choice, &error);
    if (status == ST_OK && updates.elements <= MOST_ELEMENTS)
        status = updates_verify(&updates, updates.steps, sha256, &error);
    require(status == ST_OK || (status != ST_ERANGE && strstr(error.text, choice.file)));
    updates_close(&updates);
    close(file);
    return 0;
}
