/* NumPy's .npz: a zip archive of .npy files, stored or deflated. */
#include <zip.h>

#include "scenarios/updates/array.h"

static bool is_zip(const uint8_t start[SOURCE_START])
{
    return memcmp(start, "PK\3\4", 4) == 0 || memcmp(start, "PK\5\6", 4) == 0;
}

/* The archive takes the file over. */
static int open_archive(struct source *file, zip_t **archive, struct error *error)
{
    int code = 0;
    if ((*archive = zip_fdopen(file->file, 0, &code))) {
        file->file = -1;
        return ST_OK;
    }
    zip_error_t cause;
    zip_error_init_with_code(&cause, code);
    error_set(error, ST_EIO, "it is damaged: %s",
              code == ZIP_ER_NOZIP ? "it starts as a zip archive, and does not end as one"
                                   : zip_error_strerror(&cause));
    zip_error_fini(&cause);
    return ST_EIO;
}

static int read_next(zip_file_t *member, void *out, size_t size, struct error *error)
{
    zip_int64_t got = zip_fread(member, out, size);
    if (got == (zip_int64_t)size)
        return ST_OK;
    return FAIL(error, ST_EIO, "it is damaged: %s", got < 0 ? zip_file_strerror(member) : "it ends too soon");
}

/* Asking for a byte beyond the end has libzip compare the checksum. */
static int read_end(zip_file_t *member, struct error *error)
{
    uint8_t beyond;
    zip_int64_t got = zip_fread(member, &beyond, 1);
    if (got == 0)
        return ST_OK;
    return FAIL(error, ST_EIO, "it is damaged: %s", got < 0 ? zip_file_strerror(member) : "it is too long");
}

static int read_member(zip_t *archive, size_t index, size_t skip, void *out, size_t size, bool to_end,
                       struct error *error)
{
    uint8_t skipped[NPY_HEADER_BYTES];
    zip_file_t *member = zip_fopen_index(archive, index, 0);
    int status = member ? ST_OK : FAIL(error, ST_EIO, "%s", zip_strerror(archive));
    for (; status == ST_OK && skip > 0; skip -= min_size(skip, sizeof skipped))
        status = read_next(member, skipped, min_size(skip, sizeof skipped), error);
    if (status == ST_OK)
        status = read_next(member, out, size, error);
    if (status == ST_OK && to_end)
        status = read_end(member, error);
    if (member)
        zip_fclose(member);
    return status;
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* What will be left out is read through here, in case it is damage that makes it look so. */
static int read_header(zip_t *archive, struct array *array, uint64_t total, bool *is_array,
                       struct error *error)
{
    uint8_t header[NPY_HEADER_BYTES] = {0};
    size_t size = min_size(total, sizeof header);
    if (read_member(archive, array->member, 0, header, size, false, error))
        return error_code(error);
    *is_array = format_npy.recognises(header);
    if (*is_array && npy_read_header(array, header, size, total, error))
        return error_code(error);
    return array->type ? ST_OK : read_member(archive, array->member, total, header, 0, true, error);
}

static int list_member(zip_t *archive, size_t index, struct buffer *arrays, struct error *error)
{
    zip_stat_t about;
    if (zip_stat_index(archive, index, 0, &about) != 0)
        return FAIL(error, ST_EIO, "it is damaged: %s", zip_strerror(archive));
    if (ends_with(about.name, "data.pkl"))
        return FAIL(error, ST_EINVAL, PICKLE_ADVICE);
    struct array array = {.member = index};
    size_t extension = ends_with(about.name, format_npy.extension) ? strlen(format_npy.extension) : 0;
    if (outline_start(&array.outline, about.name, strlen(about.name) - extension, error))
        return error_code(error);
    bool is_array;
    if (read_header(archive, &array, about.size, &is_array, error))
        return FAIL_IN(error, "\"%s\"", array.outline.name);
    if (is_array)
        put_bytes(arrays, &array, sizeof array);
    return ST_OK;
}

static int list_npz(struct source *file, struct buffer *arrays, struct error *error)
{
    zip_t *archive;
    if (open_archive(file, &archive, error))
        return error_code(error);
    int status = ST_OK;
    for (zip_int64_t i = 0; status == ST_OK && i < zip_get_num_entries(archive, 0); i++)
        status = list_member(archive, (size_t)i, arrays, error);
    zip_discard(archive);
    return status;
}

static int fetch_npz(struct array_reader *reader, const struct array *array, void *out, struct error *error)
{
    zip_t *archive = reader->archive;
    if (!archive && open_archive(&reader->file, &archive, error))
        return error_code(error);
    reader->archive = archive;
    if (read_member(archive, array->member, array->offset, out, array_bytes(array), true, error))
        return FAIL_IN(error, "\"%s\"", array->outline.name);
    return ST_OK;
}

static void close_npz(void *archive)
{
    zip_discard(archive);
}

const struct array_format format_npz = {".npz", is_zip, list_npz, fetch_npz, close_npz};
