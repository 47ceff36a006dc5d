/* NumPy's .npy, versions 1 to 3: a mark, a length, a Python dictionary, and the elements. */
#include <stdlib.h>

#include "scenarios/updates/array.h"

#define MARK "\x93NUMPY"
#define SPACES " \t\r\n"

enum { MARK_BYTES = sizeof MARK - 1 };

static bool is_npy(const uint8_t start[SOURCE_START])
{
    return memcmp(start, MARK, MARK_BYTES) == 0;
}

/* What follows `'key':`; "" if there is no such key. */
static const char *value_of(const char *dictionary, const char *key)
{
    const char *at = strstr(dictionary, key);
    if (!at)
        return "";
    at += strlen(key);
    at += strspn(at, "'\"" SPACES);
    return *at == ':' ? at + 1 + strspn(at + 1, SPACES) : "";
}

static int read_type(struct array *array, const char *text, struct error *error)
{
    if (*text != '\'' && *text != '"')
        return FAIL(error, ST_EIO, "it is damaged: its header names no type");
    text++;
    text_format(array->type_name, sizeof array->type_name, "%.*s", (int)strcspn(text, "'\""), text);
    array->big_endian = *text == '>';
    const char *name = array->type_name + strspn(array->type_name, "<>=|");
    for (const struct float_type *type = float_types; type->size; type++)
        if (type->in_numpy && strcmp(type->in_numpy, name) == 0)
            array->type = type;
    return ST_OK;
}

/* Python 2 wrote an L after each length. */
static int read_shape(struct outline *outline, const char *text, struct error *error)
{
    bool good = *text++ == '(';
    while (good && *(text += strspn(text, SPACES)) != ')') {
        char *end;
        long long length = strtoll(text, &end, 10);
        good = end != text;
        if (good && outline_extend(outline, length, error))
            return error_code(error);
        text = end + strspn(end, "L" SPACES);
        good = good && (*text == ',' || *text == ')');
        text += *text == ',';
    }
    return good ? ST_OK : FAIL(error, ST_EIO, "it is damaged: its header has no shape");
}

static int read_dictionary(struct array *array, const char *dictionary, struct error *error)
{
    const char *type = value_of(dictionary, "descr"), *order = value_of(dictionary, "fortran_order");
    if (*type == '[') {
        text_format(array->type_name, sizeof array->type_name, "a structure");
        return ST_OK;
    }
    array->column_major = strncmp(order, "True", 4) == 0;
    if (!array->column_major && strncmp(order, "False", 5) != 0)
        return FAIL(error, ST_EIO, "it is damaged: its header has no fortran_order");
    if (read_type(array, type, error))
        return error_code(error);
    return read_shape(&array->outline, value_of(dictionary, "shape"), error);
}

int npy_read_header(struct array *array, const uint8_t *bytes, size_t size, uint64_t total,
                    struct error *error)
{
    if (size < SOURCE_START || !is_npy(bytes))
        return FAIL(error, ST_EIO, "it is damaged: it does not start as an .npy file does");
    unsigned version = bytes[MARK_BYTES];
    if (version < 1 || version > 3)
        return FAIL(error, ST_EINVAL, "it is .npy version %u, and only 1 to 3 are known", version);
    size_t start = version == 1 ? 10 : 12, length = version == 1 ? load_u16(bytes + 8) : load_u32(bytes + 8);
    array->offset = start + length;
    if (array->offset > total)
        return FAIL(error, ST_EIO, "it is damaged: it ends within its header");
    char dictionary[NPY_HEADER_BYTES] = "";
    memcpy(dictionary, bytes + start, min_size(length, min_size(size, sizeof dictionary) - start));
    if (read_dictionary(array, dictionary, error))
        return error_code(error);
    if (!array->type || array_bytes(array) == total - array->offset)
        return ST_OK;
    return FAIL(error, ST_EIO, "it is damaged%s: its shape takes %zu bytes, and it has %llu",
                array_bytes(array) < total - array->offset ? ", or has several arrays in a row" : "",
                array_bytes(array), (unsigned long long)(total - array->offset));
}

/* The files of a series differ in name, so the array cannot take its own from there. */
static int list_npy(struct source *file, struct buffer *arrays, struct error *error)
{
    struct array array = {0};
    uint8_t header[NPY_HEADER_BYTES];
    size_t size = min_size(file->size, sizeof header);
    if (source_read(file, header, size, 0, error) || outline_start(&array.outline, "x", 1, error) ||
        npy_read_header(&array, header, size, file->size, error))
        return error_code(error);
    put_bytes(arrays, &array, sizeof array);
    return ST_OK;
}

const struct array_format format_npy = {".npy", is_npy, .list = list_npy};
