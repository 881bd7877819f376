/* Names, sites and stacks. Each is added in the core's order, and so keeps its number. */
#include "../file/output.h"
#include "import.h"

/* From the address of a file's name in the core to its copy. */
static struct mw_address_map *files;

static void import_names(struct mw_names *names, const void *in_core)
{
    uint32_t count = mc_number_at(mc_offset(in_core, offsetof(struct mw_names, count)));
    const void *next = mc_pointer_at(mc_offset(in_core, offsetof(struct mw_names, first)));

    for (uint32_t number = 1; number <= count; number++) {
        struct mw_name name;
        char bytes[MW_MAX_NAME_LENGTH];

        mc_copy(next, &name, offsetof(struct mw_name, bytes));
        mc_check(name.number == number && name.length <= sizeof(bytes), "names");
        mc_copy(mc_offset(next, offsetof(struct mw_name, bytes)), bytes, name.length);

        struct mw_name *copy = mw_name_intern(names, bytes, name.length);

        mc_check(copy, "names");
        copy->build_id = MW_LOAD(name.build_id);
        if (names == &mw_files)
            mw_map_put(&files, (struct mw_map_entry){(uintptr_t)next, (uintptr_t)copy});
        next = name.next;
    }
}

/* Reads one item of an array that is kept in pages. Items must be asked for in order. */
struct paged {
    const void *pages;
    size_t items_in_page;
    size_t item_size;
    size_t offset; /* of the array in each page */
    char *page;
};

static const void *item_of(struct paged *paged, uint32_t number)
{
    size_t page_size = paged->items_in_page * paged->item_size;

    if (!paged->page || number % paged->items_in_page == 0) {
        const void *slot = mc_offset(paged->pages, number / paged->items_in_page * sizeof(void *));

        paged->page = paged->page ?: mc_array(page_size, 1);
        mc_copy(mc_offset(mc_pointer_at(slot), paged->offset), paged->page, page_size);
    }
    return paged->page + number % paged->items_in_page * paged->item_size;
}

static bool is_place(uint32_t site)
{
    return site != MW_SITE_NONE && site < mw_sites_end() && !mw_site(site)->is_detail;
}

static uint32_t add_site(const struct mw_site *site)
{
    if (*(const char *)&site->is_detail) {
        mc_check(is_place(site->detail.place), "sites");
        return mw_site_for_detail(site->detail);
    }

    struct mw_site_key key = site->key;
    const struct mw_map_entry *file = key.file ? mw_map_find(files, (uintptr_t)key.file) : NULL;

    mc_check(file || !key.file, "sites");
    key.file = file ? (const struct mw_name *)file->number : NULL;
    return mw_site_intern(key);
}

static void import_sites(void)
{
    struct paged sites = {mc_anchor.mw_site_pages, MW_PAGE_SITES, sizeof(struct mw_site)};
    struct paged carried = {mc_anchor.mw_site_pages, MW_PAGE_SITES, sizeof(struct mw_carried),
                            offsetof(struct mw_site_page, carried)};
    uint32_t end = mc_number_at(mc_anchor.mw_end_of_sites);

    for (uint32_t number = MW_SITE_DROPPED; number < end; number++) {
        const struct mw_site *site = item_of(&sites, number);

        mc_check(number < MW_FIRST_SITE || add_site(site) == number, "sites");

        struct mw_site *copy = mw_site(number);

        copy->allocated_before_reset = *(const char *)&site->allocated_before_reset;
        copy->most_kept = site->most_kept;
        *mw_carried(number) = *(const struct mw_carried *)item_of(&carried, number);
    }
}

static uint32_t add_frame(uint32_t site, uint32_t label)
{
    mc_check(site == MW_SITE_NONE || is_place(site) || site >= MW_CORE_METHOD, "stacks");
    return mw_frame_intern(site, label);
}

static void import_pairs(const void *in_core, uint32_t (*add)(uint32_t first, uint32_t second))
{
    struct paged pairs = {mc_offset(in_core, offsetof(struct mw_pairs, pages)), MW_PAGE_PAIRS,
                          sizeof(uint64_t)};
    uint32_t count = mc_number_at(mc_offset(in_core, offsetof(struct mw_pairs, count)));

    for (uint32_t number = 1; number <= count; number++) {
        uint64_t both = *(const uint64_t *)item_of(&pairs, number);

        mc_check(add((uint32_t)(both >> 32), (uint32_t)both) == number, "stacks");
    }
}

void mc_import_sites(void)
{
    import_names(&mw_files, mc_anchor.mw_files);
    import_names(&mw_labels, mc_anchor.mw_labels);
    import_names(&mw_tags, mc_anchor.mw_tags);
    import_sites();
    import_pairs(mc_anchor.mw_frames, add_frame);
    import_pairs(mc_anchor.mw_nodes, mw_node_intern);
}
