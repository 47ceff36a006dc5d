#include "codecs/plugin.h"

#include "base/shared_object.h"

int plugin_adopt(struct codec *codec, const st_codec *about, struct error *error)
{
    if (!about)
        return FAIL(error, ST_EINVAL, "st_codec_plugin returned NULL");
    if (about->abi != ST_CODEC_ABI)
        return FAIL(error, ST_EINVAL, "it was built for codec interface %u, and this is %d", about->abi,
                    ST_CODEC_ABI);
    if (!about->name || !about->name[0] || strlen(about->name) > PLUGIN_NAME_MAX)
        return FAIL(error, ST_EINVAL, "its name must have 1 to %d bytes", PLUGIN_NAME_MAX);
    if (!about->encode || !about->decode)
        return FAIL(error, ST_EINVAL, "it lacks encode or decode");
    if (about->span > ST_CODEC_MAX_SPAN)
        return FAIL(error, ST_EINVAL, "its span is over %d chunks", ST_CODEC_MAX_SPAN);

    /* The name gives the number, so members need not agree on one, and it fits in a varint of three bytes. */
    uint64_t number = hash_bytes(about->name, strlen(about->name)) % ((1U << 21) - PLUGIN_FIRST_ID);
    *codec = (struct codec){.about = *about, .id = PLUGIN_FIRST_ID + (uint32_t)number};
    if (!codec->about.summary)
        codec->about.summary = "";
    return ST_OK;
}

int plugin_load(struct codec *codec, const char *path, struct error *error)
{
    const st_codec *(*describe)(void);
    if (shared_object_find(path, "st_codec_plugin", &describe, error))
        return error_code(error);
    return plugin_adopt(codec, describe(), error) ? FAIL_IN(error, "%s is no codec plug-in", path) : ST_OK;
}
