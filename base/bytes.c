#include "base/bytes.h"

#include <math.h>
#include <stdlib.h>

#ifndef __clang_analyzer__ /* which would spend its time, and find its faults, inside xxHash */
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

void *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (buffer->data && size <= buffer->capacity - buffer->size)
        return buffer->data + buffer->size;
    size_t capacity = max_size(64, max_size(buffer->size + size, buffer->capacity + buffer->capacity / 2));
    uint8_t *data = size <= SIZE_MAX / 4 ? realloc(buffer->data, capacity) : NULL;
    if (!data) {
        buffer->failed = true;
        return NULL;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return data + buffer->size;
}

void buffer_drop_front(struct buffer *buffer, size_t size)
{
    buffer->size -= size;
    if (size > 0 && buffer->size > 0)
        memmove(buffer->data, buffer->data + size, buffer->size);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void put_bytes(struct buffer *buffer, const void *bytes, size_t size)
{
    void *room = size > 0 ? buffer_reserve(buffer, size) : NULL;
    if (!room)
        return;
    memcpy(room, bytes, size);
    buffer->size += size;
}

void put_varint(struct buffer *buffer, uint64_t number)
{
    uint8_t bytes[VARINT_MAX_BYTES];
    put_bytes(buffer, bytes, (size_t)(store_varint(bytes, number) - bytes));
}

void put_u64(struct buffer *buffer, uint64_t number)
{
    put_bytes(buffer, &number, sizeof number);
}

void put_text(struct buffer *buffer, const char *text)
{
    put_varint(buffer, strlen(text));
    put_bytes(buffer, text, strlen(text));
}

void put_double(struct buffer *buffer, double x)
{
    put_bytes(buffer, &x, sizeof x);
}

void put_buffer(struct buffer *buffer, const struct buffer *part)
{
    put_varint(buffer, part->size);
    put_bytes(buffer, part->data, part->size);
    buffer->failed |= part->failed;
}

const uint8_t *get_bytes(struct reader *reader, size_t size)
{
    if (reader->failed || size > reader->left) {
        reader->failed = true;
        return NULL;
    }
    reader->at += size;
    reader->left -= size;
    return reader->at - size;
}

uint64_t get_varint(struct reader *reader, uint64_t most)
{
    uint64_t number = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        const uint8_t *byte = get_bytes(reader, 1);
        if (!byte || (shift == 63 && *byte > 1))
            break;
        number |= (uint64_t)(*byte & 0x7f) << shift;
        if (number > most)
            break;
        if (*byte < 0x80)
            return number;
    }
    reader->failed = true;
    return 0;
}

uint64_t get_u64(struct reader *reader)
{
    const uint8_t *bytes = get_bytes(reader, sizeof(uint64_t));
    return bytes ? load_u64(bytes) : 0;
}

float get_float(struct reader *reader)
{
    const uint8_t *bytes = get_bytes(reader, sizeof(float));
    if (bytes && isfinite(load_float(bytes)))
        return load_float(bytes);
    reader->failed = true;
    return 0;
}

void get_text(struct reader *reader, char *out, size_t size)
{
    size_t length = get_varint(reader, size - 1);
    const uint8_t *bytes = get_bytes(reader, length);
    out[0] = '\0';
    if (!bytes || memchr(bytes, 0, length)) {
        reader->failed = true;
        return;
    }
    memcpy(out, bytes, length);
    out[length] = '\0';
}

double get_double(struct reader *reader)
{
    uint64_t bits = get_u64(reader);
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

struct reader get_part(struct reader *reader)
{
    size_t size = get_varint(reader, reader->left);
    const uint8_t *bytes = get_bytes(reader, size);
    return reader_of(bytes, bytes ? size : 0);
}

void get_buffer(struct reader *reader, struct buffer *part)
{
    struct reader bytes = get_part(reader);
    put_bytes(part, bytes.at, bytes.left);
    reader->failed |= part->failed;
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
    return XXH3_64bits(bytes, size);
}
