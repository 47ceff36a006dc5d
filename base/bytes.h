/* Writing and reading little-endian bytes. Failure sticks, so a run of calls needs one check at its end. */
#ifndef BASE_BYTES_H
#define BASE_BYTES_H

#include <string.h>

#include "base/base.h"

/* Grows as needed. All zeros is an empty buffer. */
struct buffer {
    uint8_t *data;
    size_t size, capacity;
    bool failed; /* memory ran out, and something was dropped */
};

/* Room for `size` more bytes at the end, not yet counted in buffer->size; NULL if memory ran out. */
void *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_drop_front(struct buffer *buffer, size_t size);
void buffer_free(struct buffer *buffer);

void put_bytes(struct buffer *buffer, const void *bytes, size_t size);
void put_varint(struct buffer *buffer, uint64_t number);
void put_u64(struct buffer *buffer, uint64_t number);
void put_double(struct buffer *buffer, double x);
void put_text(struct buffer *buffer, const char *text);
void put_buffer(struct buffer *buffer, const struct buffer *part); /* its bytes, after their count */

struct reader {
    const uint8_t *at;
    size_t left;
    bool failed; /* something was missing or out of range; reads since then gave zeros */
};

static inline struct reader reader_of(const void *bytes, size_t size)
{
    struct reader reader = {(const uint8_t *)bytes, size, false};
    return reader;
}

/* Everything was read, and nothing more. */
static inline bool reader_done(const struct reader *reader)
{
    return !reader->failed && reader->left == 0;
}

/* The next `size` bytes, in place; NULL if there are fewer. */
const uint8_t *get_bytes(struct reader *reader, size_t size);
uint64_t get_varint(struct reader *reader, uint64_t most);
uint64_t get_u64(struct reader *reader);

/* Fails on NaN and infinity. */
float get_float(struct reader *reader);
double get_double(struct reader *reader); /* does not */

/* Fails on text that does not fit or that holds a zero byte. */
void get_text(struct reader *reader, char *out, size_t size);

/* What put_buffer wrote: in place, or appended to `part`. */
struct reader get_part(struct reader *reader);
void get_buffer(struct reader *reader, struct buffer *part);

enum { VARINT_MAX_BYTES = 10 };

/* These write where the caller has made room, and return the end. */
ANYWHERE uint8_t *store_varint(uint8_t *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *out++ = (uint8_t)(number | 0x80);
    *out++ = (uint8_t)number;
    return out;
}

ANYWHERE uint8_t *store_float(uint8_t *out, float x)
{
    memcpy(out, &x, sizeof x);
    return out + sizeof x;
}

ANYWHERE float load_float(const uint8_t *in)
{
    float x;
    memcpy(&x, in, sizeof x);
    return x;
}

ANYWHERE uint16_t load_u16(const uint8_t *in)
{
    uint16_t x;
    memcpy(&x, in, sizeof x);
    return x;
}

static inline uint32_t load_u32(const uint8_t *in)
{
    uint32_t x;
    memcpy(&x, in, sizeof x);
    return x;
}

static inline uint64_t load_u64(const uint8_t *in)
{
    uint64_t x;
    memcpy(&x, in, sizeof x);
    return x;
}

ANYWHERE uint32_t bits_of_float(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

ANYWHERE float float_of_bits(uint32_t bits)
{
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* XXH3: fast, and no defence against an adversary. */
uint64_t hash_bytes(const void *bytes, size_t size);

#endif
