#include "ledger/pool.h"

#include <string.h>
#include <urcu/list.h>

#include "base/lock.h"
#include "base/memory.h"

/* The size classes are 1 to 8 cache lines, and then four for each doubling. */
enum { SIZE_CLASSES = 41 };

/* Small pieces get small slabs, because each size class keeps one slab that is partly empty. */
enum { SMALL_SLAB = 32 * 1024, LARGE_SLAB = 256 * 1024, MOST_SMALL_LINES = 80 };

struct slab {
    struct cds_list_head link; /* in its size class's list while it has room */
    void *free_pieces;         /* each starts with a pointer to the next */
    void *mapping;
    uint32_t carved;  /* bytes cut into pieces so far, this header included */
    uint32_t touched; /* the most that was ever carved: the resident part */
    uint32_t pieces_out;
    uint32_t lines;
    uint32_t lists_version;
};
_Static_assert(sizeof(struct slab) <= MW_LINE_SIZE, "a slab's header takes one line");

static struct mw_lock pool_lock;
static struct cds_list_head slabs_with_room[SIZE_CLASSES];
static struct slab *spares[2]; /* empty slabs, kept for reuse: a small one and a large one */
static uint32_t lists_version;
static _Atomic size_t bytes_resident;
static _Atomic size_t bytes_taken;

static unsigned step_shift(unsigned lines)
{
    return lines <= 8 ? 0 : 29 - (unsigned)__builtin_clz(lines - 1);
}

unsigned mw_pool_round(unsigned lines)
{
    return (unsigned)mw_round_up(MW_MAX(lines, 1), (size_t)1 << step_shift(lines));
}

static struct cds_list_head *class_of(unsigned lines)
{
    unsigned shift = step_shift(lines);
    return &slabs_with_room[4 * shift + (lines >> shift)];
}

/*
 * A fork may have stopped a thread half-way through changing the lists, so the child starts new
 * ones. Slabs of the old lists are never reused.
 */
static void lock_pool(void)
{
    if (mw_lock(&pool_lock) && lists_version != 0)
        return;
    for (unsigned i = 0; i < SIZE_CLASSES; i++)
        CDS_INIT_LIST_HEAD(&slabs_with_room[i]);
    spares[0] = spares[1] = NULL;
    lists_version++;
}

static size_t slab_size(unsigned lines)
{
    return lines <= MOST_SMALL_LINES ? SMALL_SLAB : LARGE_SLAB;
}

static struct slab *slab_of(const void *piece, unsigned lines)
{
    return (struct slab *)((const char *)piece - (uintptr_t)piece % slab_size(lines));
}

static bool has_room(const struct slab *slab)
{
    return slab->free_pieces || slab->carved + slab->lines * MW_LINE_SIZE <= slab_size(slab->lines);
}

static void count_resident(ptrdiff_t bytes)
{
    MW_STORE(bytes_resident, MW_LOAD(bytes_resident) + (size_t)bytes);
    mw_memory_count(bytes);
}

/*
 * A slab is aligned to its size, within a mapping of twice that. The rest is never touched, and it
 * cannot be unmapped, because a page may be larger than a slab.
 */
static struct slab *map_slab(size_t size)
{
    char *mapping = mw_memory_map(2 * size);
    struct slab *slab = (struct slab *)mw_round_up((uintptr_t)mapping, size);

    if (slab)
        slab->mapping = mapping;
    return slab;
}

static struct slab *open_slab(unsigned lines)
{
    struct slab **spare = &spares[slab_size(lines) == LARGE_SLAB];
    struct slab *slab = *spare ? *spare : map_slab(slab_size(lines));
    if (!slab)
        return NULL;

    *spare = NULL;
    *slab = (struct slab){.mapping = slab->mapping,
                          .carved = MW_LINE_SIZE,
                          .touched = slab->touched,
                          .lines = lines,
                          .lists_version = lists_version};
    cds_list_add(&slab->link, class_of(lines));
    return slab;
}

static void close_slab(struct slab *slab)
{
    struct slab **spare = &spares[slab_size(slab->lines) == LARGE_SLAB];

    cds_list_del(&slab->link);
    if (*spare) {
        count_resident(-(ptrdiff_t)slab->touched);
        mw_memory_unmap(slab->mapping, 2 * slab_size(slab->lines));
    } else {
        *spare = slab;
    }
}

static void *cut_piece(struct slab *slab)
{
    void *piece = slab->free_pieces;

    if (piece) {
        slab->free_pieces = *(void **)piece;
    } else {
        piece = (char *)slab + slab->carved;
        slab->carved += slab->lines * MW_LINE_SIZE;
    }
    if (slab->carved > slab->touched) {
        count_resident(slab->carved - slab->touched);
        slab->touched = slab->carved;
    }
    slab->pieces_out++;
    MW_STORE(bytes_taken, MW_LOAD(bytes_taken) + slab->lines * MW_LINE_SIZE);
    if (!has_room(slab))
        cds_list_del(&slab->link);
    return piece;
}

void *mw_pool_take(unsigned lines)
{
    struct cds_list_head *list = class_of(lines);
    size_t size = (size_t)lines * MW_LINE_SIZE;
    void *piece = NULL;

    MW_ASSERT(lines == mw_pool_round(lines) && lines <= MW_POOL_MAX_LINES);
    lock_pool();
    struct slab *slab =
        cds_list_empty(list) ? open_slab(lines) : cds_list_entry(list->next, struct slab, link);
    if (slab)
        piece = cut_piece(slab);
    mw_unlock(&pool_lock);
    return piece ? memset(piece, 0, size) : NULL;
}

void mw_pool_give_back(void *piece, unsigned lines)
{
    struct slab *slab = slab_of(piece, lines);

    lock_pool();
    MW_STORE(bytes_taken, MW_LOAD(bytes_taken) - lines * MW_LINE_SIZE);
    if (slab->lists_version == lists_version) {
        MW_ASSERT(slab->lines == lines && slab->pieces_out > 0);
        if (!has_room(slab))
            cds_list_add_tail(&slab->link, class_of(slab->lines));
        *(void **)piece = slab->free_pieces;
        slab->free_pieces = piece;
        if (--slab->pieces_out == 0)
            close_slab(slab);
    }
    mw_unlock(&pool_lock);
}

bool mw_pool_should_move(const void *piece, unsigned lines)
{
    const struct slab *slab = slab_of(piece, lines);

    if (8 * MW_LOAD(bytes_taken) > 7 * MW_LOAD(bytes_resident))
        return false;
    lock_pool();

    const struct cds_list_head *first = class_of(lines)->next;
    bool is_sparse = slab->lists_version == lists_version &&
                     3 * slab->pieces_out * lines * MW_LINE_SIZE < 2 * slab->touched;
    /*
     * New pieces come from the first slab of the list, so moving a piece out of that slab would
     * gain nothing.
     */
    bool wanted = is_sparse && first != &slab->link;
    mw_unlock(&pool_lock);
    return wanted;
}

size_t mw_pool_bytes_resident(void)
{
    return MW_LOAD(bytes_resident);
}
