#include "chunks.h"

#include <string.h>
#include <unistd.h>

#include "no_malloc.h"

enum { MAX_PACKED = 2 * MW_MAX_CHUNK };

static const char *check_header(const struct mw_trace_header *header, ssize_t length)
{
    size_t magic = strlen(MW_TRACE_MAGIC);

    if (length <= 0)
        return length ? "cannot be read" : "is empty, and no trace";
    if (memcmp(header->first_line, MW_TRACE_MAGIC,
               (size_t)length < magic ? (size_t)length : magic) != 0)
        return "is not an mwrap trace. Make one with `mwrap --trace DIR COMMAND`";
    if (length < (ssize_t)sizeof(*header))
        return "is cut short inside its header";
    if (memcmp(header->first_line, MW_TRACE_FIRST_LINE, sizeof(MW_TRACE_FIRST_LINE)) != 0)
        return "has a newer format than this mwrap reads. Use a newer mwrap";
    return header->ending > MW_TRACE_NO_MEMORY ? "is damaged in its header" : NULL;
}

const char *mr_chunks_open(struct mr_chunks *chunks, int fd)
{
    *chunks = (struct mr_chunks){fd, .offset = sizeof(chunks->header)};

    const char *problem =
        check_header(&chunks->header, pread(fd, &chunks->header, sizeof(chunks->header), 0));
    if (problem)
        return problem;
    if (!mw_zstd_load(&chunks->zstd))
        return "cannot be read: " MW_ZSTD_MISSING;

    size_t size = chunks->zstd.unpacker_size();
    chunks->packed = mr_map(MAX_PACKED + MW_MAX_CHUNK + size);
    if (!chunks->packed)
        return "cannot be read: there is no memory";
    chunks->plain = chunks->packed + MAX_PACKED;
    chunks->unpacker = chunks->zstd.place_unpacker(chunks->plain + MW_MAX_CHUNK, size);
    return NULL;
}

const char *mr_chunks_next(struct mr_chunks *chunks, size_t *length)
{
    struct mw_chunk_header header;
    ssize_t got = pread(chunks->fd, &header, sizeof(header), (off_t)chunks->offset);

    *length = 0;
    chunks->ends_mid_chunk = got > 0;
    if (got < (ssize_t)sizeof(header))
        return got < 0 ? "cannot be read" : NULL;
    if (header.packed_length > MAX_PACKED || header.length > MW_MAX_CHUNK ||
        header.length < sizeof(struct mw_chunk_start))
        return "is damaged: a chunk has an impossible length";
    got = pread(chunks->fd, chunks->packed, header.packed_length,
                (off_t)(chunks->offset + sizeof(header)));
    if (got < (ssize_t)header.packed_length)
        return got < 0 ? "cannot be read" : NULL;
    if (chunks->zstd.unpack(chunks->unpacker, chunks->plain, MW_MAX_CHUNK, chunks->packed,
                            header.packed_length) != header.length)
        return "is damaged: a chunk does not match its checksum";
    chunks->ends_mid_chunk = false;
    chunks->offset += sizeof(header) + header.packed_length;
    chunks->count++;
    *length = header.length;
    return NULL;
}
