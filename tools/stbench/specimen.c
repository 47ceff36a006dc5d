#include "tools/stbench/specimen.h"

enum { USUAL_ELEMENTS = 2 << 20, MOST_ELEMENTS = 1 << 30 };

static int check_flags(const struct arguments *arguments, struct error *error)
{
    if (!arguments->input[0] && (arguments->step || arguments->tensors[0] || arguments->series))
        return FAIL(error, ST_EINVAL, "--step, --series and --tensors need --input");
    if (arguments->input[0] && (arguments->elements || arguments->distribution || arguments->verify))
        return FAIL(error, ST_EINVAL, "--input goes with none of --elements, --distribution and --verify");
    return ST_OK;
}

static int read_step(struct specimen *specimen, size_t step, struct error *error)
{
    struct updates *updates = &specimen->updates;
    if (step > updates->steps)
        return FAIL(error, ST_EINVAL, "there is no step %zu among %zu", step, updates->steps);
    if (updates->elements > MOST_ELEMENTS)
        return FAIL(error, ST_EINVAL,
                    "%.500s has %zu elements, and the limit is %d; pick some with --tensors",
                    updates->choice.file, updates->elements, MOST_ELEMENTS);
    if (!(specimen->values = floats_new(updates->elements)))
        return FAIL_NO_MEMORY(error);
    if (updates_read(updates, 0, step - 1, specimen->values, error))
        return error_code(error);
    if (kernels_best()->peak(specimen->values, updates->elements) == 0)
        return FAIL(error, ST_EINVAL, "update %zu of %.500s is all zeros", step, updates->choice.file);
    updates_lay_out(updates, specimen->values);
    return ST_OK;
}

/* The first steps of a job are not typical of it, and nor are the last. */
static int take_input(struct specimen *specimen, const struct arguments *arguments, struct error *error)
{
    struct updates *updates = &specimen->updates;
    struct updates_choice choice = {.series = arguments->series};
    memcpy(choice.file, arguments->input, sizeof choice.file);
    memcpy(choice.tensors, arguments->tensors, sizeof choice.tensors);
    if (updates_open(updates, &choice, error))
        return error_code(error);
    size_t step = arguments->step ? arguments->step : divide_up(updates->steps, 2);
    if (read_step(specimen, step, error))
        return error_code(error);
    fprintf(stderr, "%s: %s; measuring step %zu: %zu elements in %zu tensor%s\n", choice.file, updates->about,
            step, updates->elements, updates->tensor_count, updates->tensor_count == 1 ? "" : "s");
    specimen->tensors = updates->tensors;
    specimen->count = updates->tensor_count;
    return ST_OK;
}

int specimen_make(struct specimen *specimen, const struct arguments *arguments, struct error *error)
{
    if (check_flags(arguments, error))
        return error_code(error);
    if (arguments->input[0])
        return take_input(specimen, arguments, error);
    specimen->tensors = &specimen->drawn.tensor;
    specimen->count = 1;
    return distribution_draw(&specimen->drawn, arguments->distribution,
                             arguments->elements ? arguments->elements : USUAL_ELEMENTS, error);
}

void specimen_free(struct specimen *specimen)
{
    floats_free(specimen->drawn.values);
    floats_free(specimen->values);
    updates_close(&specimen->updates);
}
