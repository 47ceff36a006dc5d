#include "base/shared_object.h"

#include <dlfcn.h>
#include <string.h>

#include "base/keys.h"

int shared_object_find(const char *path, const char *name, void *function, struct error *error)
{
    char file[KEY_TEXT + 2]; /* without a slash, dlopen would search the system's folders */
    text_format(file, sizeof file, "%s%s", strchr(path, '/') ? "" : "./", path);
    void *object = dlopen(file, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!object)
        return FAIL(error, ST_EINVAL, "cannot load the plug-in: %s", dlerror());
    void *symbol = dlsym(object, name);
    memcpy(function, &symbol, sizeof symbol);
    dlclose(object);
    return symbol ? ST_OK : FAIL(error, ST_EINVAL, "%.500s does not define %s", path, name);
}
