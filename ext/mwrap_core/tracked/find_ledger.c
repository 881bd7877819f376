#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "../file/contents.h"
#include "../file/output.h"
#include "import.h"

#define CUT_OFF "the core is cut short, and mwrap's ledger is in the missing part"

struct mw_anchor mc_anchor;

static const char *absence;

static void note_other_build(const struct mw_anchor_head *head)
{
    static char reason[200];
    int length = 0;

    while (length < (int)sizeof(head->version) && isgraph((unsigned char)head->version[length]))
        length++;
    snprintf(reason, sizeof(reason),
             "its ledger is that of another build of mwrap (%.*s, and this is " MW_VERSION
             "), which only that build can read",
             length, head->version);
    absence = reason;
}

/* A process may have loaded two copies of mwrap.so, of which one tracks. */
static bool is_anchor(uintptr_t address, uintptr_t word)
{
    struct mw_anchor_head *head = &mc_anchor.head;
    struct mw_tracking tracking;

    if (memcmp(&word, MW_ANCHOR_MAGIC, sizeof(word)) != 0 ||
        !mc_read(address, head, sizeof(*head)) ||
        memcmp(head->magic, MW_ANCHOR_MAGIC, sizeof(MW_ANCHOR_MAGIC)) != 0 ||
        (uintptr_t)head->self != address)
        return false;
    if (head->build != MW_BUILD || strncmp(head->version, MW_VERSION, sizeof(head->version)) != 0) {
        note_other_build(head);
        return false;
    }
    if (!mc_read(address, &mc_anchor, sizeof(mc_anchor)) ||
        !mc_read((uintptr_t)mc_anchor.mw_tracking, &tracking, sizeof(tracking)))
        return false;
    if (*(const char *)&tracking.has_ledger && !*(const char *)&tracking.is_disabled)
        return true;
    absence = absence ?: "mwrap was loaded into the process, but was not tracking";
    return false;
}

static bool maps_mwrap(void)
{
    for (size_t i = 0; i < mc_core.file_count; i++) {
        if (strstr(mc_core.files[i].path, "/mwrap.so"))
            return true;
    }
    return false;
}

static bool was_cut(uintptr_t start, uintptr_t end)
{
    for (const struct mc_segment *one = mc_segment_from(start);
         one < mc_segments_end() && one->range.start < end; one++) {
        if (one->writable && one->present < one->stored)
            return true;
    }
    return false;
}

static bool ledger_was_cut(void)
{
    struct mw_mapping_node node = {.next = {(struct mw_mapping_node *)mc_anchor.mw_mapping_head}};

    if (!mc_core.cut_bytes)
        return false;
    for (size_t left = MW_MAX_MAPPINGS; node.next[0] && left > 0; left--) {
        if (!mc_read((uintptr_t)node.next[0], &node, sizeof(node)) ||
            (node.mapping.owner == MW_OWNER_LEDGER &&
             was_cut(node.mapping.start, node.mapping.end)))
            return true;
    }
    return was_cut((uintptr_t)mc_anchor.own_start, (uintptr_t)mc_anchor.own_end);
}

const char *mc_find_ledger(void)
{
    if (mc_each_static_word(is_anchor))
        return ledger_was_cut() ? CUT_OFF : NULL;
    if (absence)
        return absence;
    if (mc_core.cut_bytes && !mc_core.file_count)
        return "the core is cut short, and what is left has no ledger of mwrap's";
    if (!maps_mwrap())
        return "the process did not run under mwrap";
    return mc_core.cut_bytes ? CUT_OFF
                             : "the process ran under an older mwrap, whose ledger cannot be found";
}

void mc_check(bool is_sound, const char *part)
{
    if (!is_sound)
        mc_fail(
            "mwrap's ledger in the core is damaged, in its %s. The program may have written over "
            "it",
            part);
}

void mc_copy(const void *in_core, void *bytes, size_t size)
{
    mc_check(mc_read((uintptr_t)in_core, bytes, size), "pointers");
}

void mc_copy_buffer(struct mw_buffer *buffer, size_t element_size)
{
    struct mw_buffer copy = {0};
    size_t length = buffer->length / element_size * element_size;

    mc_check(length <= mc_core.size, "lists");
    mc_copy(buffer->bytes, mw_buffer_reserve(&copy, length), length);
    copy.length = length;
    *buffer = copy;
}
