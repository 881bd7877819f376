/* libzstd is loaded only for traces, so that neither it nor its headers are needed otherwise. */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

#define MW_ZSTD_MISSING "libzstd 1.4 or later is not installed (Debian: libzstd1)"

enum { MW_ZSTD_LEVEL = 100, MW_ZSTD_CHECKSUM = 201 };

struct mw_zstd {
    unsigned (*is_error)(size_t result);
    size_t (*packer_size)(int level);
    void *(*place_packer)(void *memory, size_t size);
    size_t (*set)(void *packer, int parameter, int value);
    size_t (*pack)(void *packer, void *to, size_t room, const void *from, size_t length);
    size_t (*unpacker_size)(void);
    void *(*place_unpacker)(void *memory, size_t size);
    size_t (*unpack)(void *unpacker, void *to, size_t room, const void *from, size_t length);
};

static inline bool mw_zstd_load(struct mw_zstd *zstd)
{
    void *library = dlopen("libzstd.so.1", RTLD_NOW | RTLD_LOCAL);

    if (library)
        *zstd = (struct mw_zstd){
            dlsym(library, "ZSTD_isError"),        dlsym(library, "ZSTD_estimateCCtxSize"),
            dlsym(library, "ZSTD_initStaticCCtx"), dlsym(library, "ZSTD_CCtx_setParameter"),
            dlsym(library, "ZSTD_compress2"),      dlsym(library, "ZSTD_estimateDCtxSize"),
            dlsym(library, "ZSTD_initStaticDCtx"), dlsym(library, "ZSTD_decompressDCtx"),
        };
    return library && zstd->pack && zstd->place_packer && zstd->place_unpacker;
}
